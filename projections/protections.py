"""The players who have ever had a protection. What holds now depends on the clock, so the engine is asked."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Struct

from ..domain import events as ev
from ..domain.meanings import PlayerName, means
from ..domain.views import ProtectionView
from .model import Batch, Changes, Key, Latest, Reader, ReadModel, Row
from .requests import AskPage, NextPage


class ProtectedRow(Row):
    relation = "protected_players"
    player: Key[str]
    frozen: Latest[bool] = None
    ever_excluded: Latest[bool] = None
    ever_limited: Latest[bool] = None


def fold(batch: Batch) -> Iterable[Row]:
    rows = Changes(ProtectedRow)
    for event in batch.of(ev.AccountFrozen, ev.AccountUnfrozen, ev.SelfExcluded, ev.PlayerLimitSet):
        if type(event) is ev.SelfExcluded:
            rows[event.player].ever_excluded = True
        elif type(event) is ev.PlayerLimitSet:
            rows[event.player].ever_limited = True
        else:
            rows[event.player].frozen = type(event) is ev.AccountFrozen
    return rows.values()


class AskProtections(AskPage, frozen=True):
    barred: Annotated[bool, means("Only the players who are excluded or frozen.")] = False


class ProtectedPlayer(ProtectionView, frozen=True):
    """A player, with their limits, exclusion and freeze."""

    player: PlayerName


class Protections(Struct, frozen=True):
    """Each player who is excluded, frozen or limited now."""

    players: Annotated[list[ProtectedPlayer], means("By name. A page can be short, and still have a `next`.")]
    next: NextPage


def candidates(reader: Reader, ask: AskProtections, limit: int) -> list[str]:
    has = "frozen OR ever_excluded" if ask.barred else "frozen OR ever_excluded OR ever_limited"
    sql = f"SELECT player FROM protected_players WHERE player > ? AND ({has}) ORDER BY player LIMIT ?"
    return [player for (player,) in reader.select(sql, ask.after or "", limit)]


MODEL = ReadModel("protections", 1, (ProtectedRow,), fold)
