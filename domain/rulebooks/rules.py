"""A rulebook as data. `TableOpened` stores it whole, so these fields and defaults are a stored format."""

from functools import cached_property
from typing import Final, Literal

from msgspec import Struct

from ..dice import Dice

Price = tuple[int, int]  # Profit to stake: (7, 6) pays 7 for every 6.
BetName = tuple[str, int | None, Dice | None]  # Kind, number, dice.

ANY: Final = "*"  # The key in `pays` of a bet with a single price.

# A table that lacks one of these answers "not offered"; any other name is the caller's mistake.
STANDARD_KINDS: Final = frozenset(
    """pass_line dont_pass come dont_come pass_odds come_odds dont_pass_odds dont_come_odds field place buy
    lay any_craps any_seven prop hop hardway big place_to_lose horn world c_and_e small tall all
    fire""".split()  # noqa: SIM905
)


class BetRule(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, dict=True):
    """One kind of bet. `rule` picks how it is decided (see `bets.py`); the rest are its settings."""

    rule: Literal["line", "odds", "number", "one_roll", "collect", "fire"]
    # By total ("4"), by dice ("2-3"), by points made (fire), or ANY (line, collect).
    pays: dict[str, Price]
    takes: Literal["nothing", "number", "dice"] = "nothing"
    multiple: int = 1
    against: bool = False  # The don't side: a 7 wins and the number loses.
    pushes: tuple[int, ...] = ()  # Totals that return the stake (a line bet: on its come-out).
    needs_point: bool = False
    off_on_come_out: bool = False
    callable: bool = False  # The player may call it on or off.
    # Line bets.
    travels: bool = False  # It makes its own come-out and moves to its own number.
    raisable: bool = False  # It can be raised once it is on a number.
    put: bool = False  # It can be placed straight onto a number.
    # Odds.
    behind: str = ""  # The kind of its flat bet.
    cap: Literal["max_bet", "odds_multiple", "odds_multiple_to_win", "by_number"] = "max_bet"
    caps: dict[str, int] = {}  # Times the flat bet, for "by_number".
    # Number bets.
    stays: bool = False
    hard: bool = False  # It wins only on the double, and loses on the number rolled any other way.
    commission_percent: int = 0  # Of each amount placed, on top.
    win_commission_percent: int = 0  # Of each win.
    # Collect bets.
    totals: tuple[int, ...] = ()

    @cached_property
    def prices(self) -> dict[int, Price]:
        """`pays` for the keys that are numbers."""
        return {int(key): price for key, price in self.pays.items() if key.isdigit()}

    @cached_property
    def best_price(self) -> Price:
        best = (0, 1)
        for price in self.pays.values():
            if price[0] * best[1] > best[0] * price[1]:
                best = price
        return best


class Rules(Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    shared: bool  # One layout for all, or one for each player.
    seats: int
    points: tuple[int, ...]
    point_needs_line_bet: bool  # If so, the point also goes off when the layout is empty.
    limit_new_money: bool
    idle: Literal["forfeit", "roll"]
    idle_seconds: int
    betting_seconds: int
    cover_bets: bool
    take_down: bool
    odds_multiple: int | None
    bets: dict[str, BetRule]

    @cached_property
    def offers(self) -> dict[BetName, BetRule]:
        """Every bet that can stand on this table's layout, by name."""
        return {name: rule for kind, rule in self.bets.items() for name in self._names(kind, rule)}

    @cached_property
    def line_kinds(self) -> frozenset[str]:
        """The line bets that ride on the table's point."""
        return frozenset(kind for kind, rule in self.bets.items() if rule.rule == "line" and not rule.travels)

    @cached_property
    def follows_hand(self) -> bool:
        """Whether any bet depends on earlier rolls."""
        return any(rule.rule in ("collect", "fire") for rule in self.bets.values())

    def _names(self, kind: str, rule: BetRule) -> list[BetName]:
        if rule.takes == "dice":
            return [(kind, None, (int(key[0]), int(key[2]))) for key in rule.pays]
        if rule.takes == "number":
            return [(kind, number, None) for number in sorted(rule.prices)]
        numbers = self.points if rule.travels else ()
        return [(kind, None, None), *((kind, number, None) for number in numbers)]
