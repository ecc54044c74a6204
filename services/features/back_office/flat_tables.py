"""Events as the rows of flat tables. No row holds a live seed or its origin."""

from collections.abc import Callable, Iterator
from typing import Any, Final, Literal

import msgspec
from msgspec.structs import asdict, replace

from ....domain import events as ev
from ....domain.account.wallet import verb_of
from ....domain.postings import postings
from ....domain.rulebooks.rules import Rules
from ....projections.analytics.stats import SCALE, expected_result

ColumnType = Literal["int", "float", "bool", "text", "time"]
Columns = dict[str, ColumnType]
Row = dict[str, Any]  # By column. It may lack some, and have other fields of its event.
Unfinished = dict[str, dict[str, list[Row]]]  # By table, and by the key that a later event finds them with.

# No name is a keyword in DuckDB, as `table` and `at` are.
_WHERE: Final = "position time table_name round"
_NAMES: Final = {
    "bets": "roll bet_id player kind number die1 die2 point stake put outcome due payout stays fee net "
    "expected_net",
    "rolls": "roll die1 die2 total point_before point_after shooter client_seed vault",
    "movements": "player movement bankroll_change vault_change bet_id reason command_id actor",
    "rounds": "player previous_round commitment ended_at reason server_seed",
    "transfers": "player verb ref amount wallet_round reason status ended_at command_id",
    "protections": "player protection kind period amount effective_at excluded_until reason command_id actor",
}
_TEXTS: Final = """table_name player kind outcome shooter client_seed movement reason command_id actor
    commitment server_seed verb ref wallet_round status protection period type event"""
_TYPES: Final[Columns] = {
    **dict.fromkeys(_TEXTS.split(), "text"),
    **dict.fromkeys(("time", "ended_at", "effective_at", "excluded_until"), "time"),
    **dict.fromkeys(("stays", "forced"), "bool"),
    "expected_net": "float",
}
_PROTECTIONS: Final[dict[type[ev.Event], str]] = {
    ev.PlayerLimitSet: "limit",
    ev.SelfExcluded: "exclusion",
    ev.AccountFrozen: "freeze",
    ev.AccountUnfrozen: "unfreeze",
}
_STATUSES: Final[dict[type[ev.Event], str]] = {
    ev.DebitTaken: "done",
    ev.TransferAccepted: "done",
    ev.DebitRefused: "refused",
    ev.RollbackRefused: "refused",
    ev.TransferWrittenOff: "written_off",
}


def tables_for(*, test_store: bool, player: str | None) -> dict[str, Columns]:
    """Only a test store can have forced dice, so only its rolls have that column."""
    names = _NAMES | ({"events": "type event"} if player else {})
    names["rolls"] += " forced" if test_store else ""
    return {
        table: {name: _TYPES.get(name, "int") for name in f"{_WHERE} {own}".split()}
        for table, own in names.items()
    }


def row_of(position: int, event: ev.Event, /, **more: object) -> Row:
    row = asdict(event)
    row.update(more, position=position, time=event.at, table_name=row.get("table"))
    if event.cause:
        row.update(command_id=event.cause.id or None, actor=event.cause.actor)
    return row


def play_rows(position: int, event: ev.Event, rules_of: Callable[[str], Rules]) -> Iterator[tuple[str, Row]]:
    """What an event adds to `bets`, `rolls` and `movements`."""
    if type(event) is ev.BetSettled:
        decided, (die1, die2) = event.outcome not in ("returned", "forfeited"), event.dice or (None, None)
        expected = -expected_result(rules_of(event.table), event)[0] / SCALE if decided else None
        yield "bets", row_of(position, event, die1=die1, die2=die2, expected_net=expected)
    elif type(event) is ev.DiceRolled:
        yield "rolls", row_of(position, event, die1=event.dice[0], die2=event.dice[1])
    for posting in postings(event):
        changes = {"bankroll_change": posting.bankroll, "vault_change": posting.vault}
        yield "movements", row_of(position, event, player=posting.player, movement=posting.kind, **changes)


def event_row(position: int, event: ev.Event) -> Row:
    """The whole event, but for what its seed is made from."""
    fields = {name: value for name, value in msgspec.to_builtins(event).items() if name != "seed_origin"}
    return row_of(position, event, type=fields["type"], event=msgspec.json.encode(fields).decode())


def is_about(event: ev.Event, player: str) -> bool:
    """Its own bets, seats, corrections and account, and the rolls that it made."""
    return player == getattr(event, "shooter" if type(event) is ev.DiceRolled else "player", None)


class Records:
    """The rows of `rounds`, `transfers` and `protections`. One event starts a row, and one finishes it."""

    TABLES: Final = ("rounds", "transfers", "protections")

    def __init__(self, unfinished: Unfinished) -> None:
        self._rounds, self._transfers = (unfinished.setdefault(name, {}) for name in self.TABLES[:2])

    def rows(self, position: int, event: ev.Event, *, may_start: bool) -> Iterator[tuple[str, Row]]:
        """The rows that this event finishes."""
        if type(event) is ev.RollbackDue and (debit := self._transfers.get(event.ref)):
            event = replace(event, wallet_round=debit[0]["wallet_round"])  # Format 2 left it out.
        yield from self._finish(event)
        if may_start:
            yield from self._start(position, event)

    def _start(self, position: int, event: ev.Event) -> Iterator[tuple[str, Row]]:
        if type(event) is ev.RoundStarted:
            self._rounds[f"{event.table} {event.round}"] = [_kept("rounds", row_of(position, event))]
        elif isinstance(event, ev.DebitRequested | ev.CreditDue | ev.RollbackDue):
            row = row_of(position, event, verb=verb_of(event), status="pending")
            self._transfers.setdefault(event.ref, []).append(_kept("transfers", row))
        elif protection := _PROTECTIONS.get(type(event)):
            until = getattr(event, "until", None)
            yield "protections", row_of(position, event, protection=protection, excluded_until=until)

    def _finish(self, event: ev.Event) -> Iterator[tuple[str, Row]]:
        if type(event) is ev.RoundEnded:
            ending = {"ended_at": event.at, "reason": event.reason, "server_seed": event.server_seed}
            for row in self._rounds.pop(f"{event.table} {event.round}", ()):
                yield "rounds", row | ending
        elif isinstance(event, ev.TransferEvent) and (status := _status_after(event)):
            for row in self._transfers.pop(event.ref, ()):
                yield "transfers", row | {"status": status, "ended_at": event.at}


def _status_after(event: ev.TransferEvent) -> str | None:
    """Of the rows under its `ref`. A debit that was never answered ends as its rollback does."""
    if type(event) is ev.RollbackDue:
        return None if event.wallet_balance is None else "done"
    return _STATUSES.get(type(event))


def _kept(table: str, row: Row) -> Row:
    """An unfinished row is saved, so it must have nothing but its columns."""
    return {name: row.get(name) for name in f"{_WHERE} {_NAMES[table]}".split()}
