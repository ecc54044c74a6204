"""The settings that a bet is played by. `TableOpened` stores them, so the fields are a stored format."""

from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property
from typing import Annotated, Literal, Protocol

from msgspec import Struct

from ..dice import Dice
from ..meanings import means
from .bet import Price

BetName = tuple[str, int | None, Dice | None]  # Kind, number, dice.
WayName = Literal["line", "odds", "number", "one_roll", "collect", "fire", "repeater", "sharpshooter"]


class Commission(Struct, frozen=True, forbid_unknown_fields=True):
    """What the house charges on one number of a bet. It is reckoned on the whole stake, however that grew."""

    share: Annotated[tuple[int, int], means("As a fraction: 5% is [1, 20].")]
    of: Annotated[Literal["stake", "profit"], means("What it is a share of.")]
    when: Annotated[Literal["placed", "won"], means("Paid on top of the stake, or kept from a win.")]


class BetTerms(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, dict=True):
    """What a rulebook says of one kind of bet."""

    rule: Annotated[WayName, means("How it is decided.")]
    pays: Annotated[
        dict[str, Price],
        means("Profit to stake, by total (`4`), dice (`2-3`), points made (`fire`), or `*` for any other."),
    ]
    takes: Annotated[Literal["nothing", "number", "dice"], means("What a wager must name.")] = "nothing"
    multiple: Annotated[int, means("Amounts must be multiples of this.")] = 1
    against: Annotated[bool, means("The don't side: a 7 wins, and the number loses.")] = False
    pushes: Annotated[tuple[int, ...], means("The totals that return the stake.")] = ()
    needs_point: Annotated[bool, means("It is placed only with a point on.")] = False
    off_on_come_out: Annotated[bool, means("It is off on a come-out, unless called on.")] = False
    callable: Annotated[bool, means("The player may call it on or off.")] = False
    # Line bets.
    travels: Annotated[bool, means("It has its own come-out, and moves to its own number.")] = False
    raisable: Annotated[bool, means("It can be raised once it is on a number.")] = False
    put: Annotated[bool, means("It can be placed straight onto a number.")] = False
    # Odds.
    behind: Annotated[str, means("For odds, the kind of the flat bet.")] = ""
    cap: Annotated[
        Literal["max_bet", "odds_multiple", "odds_multiple_to_win", "by_number"],
        means("For odds, what caps them."),
    ] = "max_bet"
    caps: Annotated[dict[str, int], means("With `by_number`, each number's cap in times the flat bet.")] = {}
    # Number bets.
    stays: Annotated[bool, means("It stays on the layout after a win.")] = False
    hard: Annotated[bool, means("It wins only on the double, and loses on its number otherwise.")] = False
    commission_percent: Annotated[int, means("Charged on top of each amount placed.")] = 0
    win_commission_percent: Annotated[int, means("Kept from each win.")] = 0
    # Collect bets.
    totals: Annotated[tuple[int, ...], means("For `collect`, the totals that must all come before a 7.")] = ()
    repeats: Annotated[dict[str, int], means("For a `repeater`, how often each number must come.")] = {}
    commission: Annotated[dict[str, Commission], means("By number, in place of the two percentages.")] = {}
    min_bet: Annotated[int | None, means("The least bet of this kind, in place of the table's.")] = None
    max_bet: Annotated[int | None, means("The largest stake of this kind, if the table allows it.")] = None

    def odds_cap(self, rules: "TableTerms", flat: int, number: int) -> int | None:
        """The most odds that a flat bet supports, or None where only the table's maximum applies."""
        if self.cap == "max_bet":
            return None
        if self.cap == "by_number":
            return flat * self.caps[str(number)]
        most = flat * (rules.odds_multiple or 1)
        wins, risks = self.prices[number]
        return most if self.cap == "odds_multiple" else most * risks // wins

    @cached_property
    def prices(self) -> dict[int, Price]:
        """`pays` for the keys that are numbers."""
        return {int(key): price for key, price in self.pays.items() if key.isdigit()}

    @cached_property
    def best_price(self) -> Price:
        return max(self.pays.values(), key=lambda price: Fraction(*price), default=(0, 1))


class TableTerms(Protocol):
    """As much of a table's rules as a bet reads."""

    @property
    def bets(self) -> Mapping[str, BetTerms]: ...
    @property
    def points(self) -> tuple[int, ...]: ...
    @property
    def point_needs_line_bet(self) -> bool: ...
    @property
    def odds_multiple(self) -> int | None: ...
