"""Events as the rows of three flat tables. No row comes from an event that holds a seed or its origin."""

from collections.abc import Callable, Iterator
from typing import Final, Literal

from ...domain import events as ev
from ...domain.rulebooks.rules import Rules
from ...projections.expectation import SCALE, expected_result, pricing_of

ColumnType = Literal["int", "float", "bool", "text", "time"]
Columns = dict[str, ColumnType]
FlatRow = tuple[object, ...]

# No name is a reserved word of SQL, as `table` and `at` are.
_WHERE: Final = "position time table_name round"
_NAMES: Final = {
    "bets": "roll bet_id player kind number die1 die2 point stake put outcome due payout stays fee net "
    "expected_net",
    "rolls": "roll die1 die2 total point_before point_after shooter client_seed vault",
    "movements": "player movement bankroll_change vault_change bet_id reason command_id actor",
}
_TEXTS: Final = "table_name player kind outcome shooter client_seed movement reason command_id actor"
_TYPES: Final[Columns] = {"time": "time", "stays": "bool", "expected_net": "float"}
TABLES: Final[dict[str, Columns]] = {
    table: {
        name: "text" if name in _TEXTS.split() else _TYPES.get(name, "int")
        for name in f"{_WHERE} {names}".split()
    }
    for table, names in _NAMES.items()
}


def rows_of(
    position: int, event: ev.Event, rules_of: Callable[[str], Rules]
) -> Iterator[tuple[str, FlatRow]]:
    """Each row that an event makes, with the name of its table."""
    where = position, event.at, getattr(event, "table", None), ev.round_of(event)
    if type(event) is ev.BetSettled:
        yield "bets", (*where, *_bet(event, rules_of(event.table)))
    elif type(event) is ev.DiceRolled:
        throw = event.roll, *event.dice, event.total, event.point_before, event.point_after
        yield "rolls", (*where, *throw, event.shooter, event.client_seed, event.vault)
    if moved := _movement(event):
        about = getattr(event, "bet_id", None), getattr(event, "reason", None)
        cause = (event.cause.id, event.cause.actor) if event.cause else (None, None)
        yield "movements", (*where, getattr(event, "player", None), *moved, *about, *cause)


def _bet(bet: ev.BetSettled, rules: Rules) -> FlatRow:
    decided = bet.outcome not in ("returned", "forfeited")
    expected = -expected_result(pricing_of(rules), bet)[0] / SCALE if decided else None
    return (
        *(bet.roll, bet.bet_id, bet.player, bet.kind, bet.number, *(bet.dice or (None, None)), bet.point),
        *(bet.stake, bet.put, bet.outcome, bet.due, bet.payout, bet.stays, bet.fee, bet.net, expected),
    )


def _movement(event: ev.Event) -> tuple[str, int, int] | None:
    """What moved, and what it added to the bankroll and to the vault."""
    match event:
        case ev.BetPlaced():
            return "stake", -event.amount - event.fee, event.amount + event.fee
        case ev.BetSettled() if event.payout:
            return "refund" if event.outcome == "returned" else "payout", event.payout, -event.payout
        case ev.PayoutAdjusted():
            return "adjustment", event.amount, -event.amount
        case ev.Deposited():
            return "deposit", event.amount, 0
        case ev.Withdrawn():
            return "withdrawal", -event.amount, 0
        case ev.VaultFunded():
            return "funding", 0, event.amount
        case ev.VaultSkimmed():
            return "skim", 0, -event.amount
    return None
