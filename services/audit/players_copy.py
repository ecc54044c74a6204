"""A round as one player may have it: nothing of staff's, and no other player's name or correction.

A hash link would let its holder test guesses at what was taken out, and so would every later link. So the
copy has none of the store's: its events are linked afresh, and the house signs the copy itself.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Final

from msgspec import Struct
from msgspec.structs import asdict, replace

from ...domain import events as ev
from ...domain.dice import SeedOrigin
from ...domain.subjects import PREFIX, parse_subject
from ..runtime.errors import SetupError
from ..store.codec import NO_LINK, seal
from .results import results
from .round_record import Checked, Record, check

WITHHELD: Final = "withheld"
LEFT_OUT: Final = (
    "who acted for the house, and their reasons",
    "the table's labels, but for its name",
    "other players' names, corrections and command ids",
    "the store's hash links, from which those could be guessed",
)
_NAMING: Final = ("player", "shooter", "previous")  # The fields that hold a player's id.


def players_copy(checked: Checked, player: str) -> Checked:
    """It has the verdict of the round itself. Others' bets stay, since the replay needs them."""
    if not any(one.player == player and (one.wagered or one.carried_in) for one in results(checked.events)):
        raise SetupError(f"{player} had no bet in this round", status=2)
    if checked.opened is None:
        raise SetupError("no copy can be made: the table's first event is unreadable")
    if checked.record.player == player:
        return checked
    labels = {key: text for key, text in checked.opened.labels.items() if key == "name"}
    events = [replace(checked.opened, labels=labels), *checked.events]
    events = [event for event in events if type(event) is not ev.PayoutAdjusted or event.player == player]
    aliases, ids = _aliases(names_in(events), player), dict[ev.Cause, str]()
    states: dict[int, bytes] = {}
    links, link = {}, NO_LINK
    for event in events:
        if states and (event.version == 2 or event.version - 1 not in states):
            links[event.version - 1] = link
        states[event.version], link = seal(renamed(_without_notes(event, player, ids), aliases), link)
    opened, real = states.pop(checked.opened.version, b""), checked.record
    copy = check(Record(real.table, real.round, opened, states, links, real.currency, player, LEFT_OUT))
    if checked.verdict == "failed":  # The fresh links would hide it. A problem can quote any field.
        problems = ["the round fails its checks: staff can see why by auditing it without --player"]
        return replace(checked, record=copy.record, opened=copy.opened, events=copy.events, problems=problems)
    if copy.verdict == "failed":
        raise SetupError("no copy can be made, as the round does not replay once its players are renamed")
    return replace(copy, signature=checked.signature, from_file=checked.from_file, totals=checked.totals)


def _without_notes(event: ev.TableEvent, player: str, ids: dict[ev.Cause, str]) -> ev.TableEvent:
    if (cause := event.cause) is None:
        return event
    route = parse_subject(cause.subject)
    id = cause.id if route.player == player else ids.setdefault(cause, f"{WITHHELD}-{len(ids) + 1}")
    changes: dict[str, object] = {"cause": ev.Cause(cause.subject, id, None)}
    if type(event) is ev.RoundEnded and event.note:
        changes["note"] = WITHHELD
    elif type(event) is ev.PayoutAdjusted:
        changes["reason"] = WITHHELD
    return replace(event, **changes)


def _aliases(names: list[str], player: str) -> dict[str, str]:
    """They sort as the names do, because a bust's last coins go to players in that order."""
    aliases = {player: player}
    for number, name in enumerate(sorted(set(names) - {player}), 1):
        alias = f"other-{number:03}"
        if (alias < player) != (name < player) or alias == player:
            alias = f"0-{alias}" if name < player else f"zz-{alias}"
        aliases[name] = alias
    return aliases


def names_in(events: list[ev.TableEvent]) -> list[str]:
    """Every player whom the events name, in the order that they appear."""
    met = defaultdict[str, str](str)
    renamed(tuple(events), met)
    return list(met)


def renamed(value: Any, names: Mapping[str, str]) -> Any:
    """An event, or any part of one, with each player's id replaced."""
    if isinstance(value, tuple):
        return tuple(renamed(item, names) for item in value)
    if type(value) is ev.Cause and (route := parse_subject(value.subject)).player:
        return replace(
            value, subject=f"{PREFIX}{route.role}.{names[route.player]}.{route.table}.{route.verb}"
        )
    if type(value) is SeedOrigin and value.ticket_holder:
        return replace(value, salt=names[value.salt])
    if not isinstance(value, Struct) or type(value) is ev.TableOpened:
        return value
    fields = asdict(value).items()
    return replace(value, **{k: names[v] if k in _NAMING and v else renamed(v, names) for k, v in fields})
