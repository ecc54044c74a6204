"""A rulebook as data. `TableOpened` stores it whole, so these fields and defaults are a stored format."""

from functools import cached_property
from typing import Annotated, Final, Literal

from msgspec import Struct

from ..bets.bet import ANY as ANY
from ..bets.bet import Price as Price
from ..bets.way import Way
from ..bets.ways import WAYS, WayName
from ..dice import Dice
from ..meanings import DAILY_ADJUST_LIMIT, MIN_RAISE, MIN_VAULT, UNSEAT_SECONDS, means

BetName = tuple[str, int | None, Dice | None]  # Kind, number, dice.

# The version of the rules' code. A round is played and replayed under the one that it started with, so
# to correct a rule, raise this and keep the old behaviour for rounds with a lower `rules_version`.
#   1: the first release.
#   2: a player's changes to a round are limited; a barred player rolls out contract bets that are off.
RULES_VERSION: Final = 2

# A table that lacks one of these answers "not offered"; any other name is the caller's mistake.
STANDARD_KINDS: Final = frozenset(
    """pass_line dont_pass come dont_come pass_odds come_odds dont_pass_odds dont_come_odds field place buy
    lay any_craps any_seven prop hop hardway big place_to_lose horn world c_and_e small tall all
    fire""".split()  # noqa: SIM905
)


class Commission(Struct, frozen=True, forbid_unknown_fields=True):
    """What the house charges on one number of a bet. It is reckoned on the whole stake, however that grew."""

    share: Annotated[tuple[int, int], means("As a fraction: 5% is [1, 20].")]
    of: Annotated[Literal["stake", "profit"], means("What it is a share of.")]
    when: Annotated[Literal["placed", "won"], means("Paid on top of the stake, or kept from a win.")]


class BetRule(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, dict=True):
    """One kind of bet. `rule` picks how it is decided, and the rest are its settings."""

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
    caps: Annotated[
        dict[str, int], means("With `by_number`, the cap on each number in times the flat bet.")
    ] = {}
    # Number bets.
    stays: Annotated[bool, means("It stays on the layout after a win.")] = False
    hard: Annotated[
        bool, means("It wins only on the double, and loses on its number rolled any other way.")
    ] = False
    commission_percent: Annotated[int, means("Charged on top of each amount placed.")] = 0
    win_commission_percent: Annotated[int, means("Kept from each win.")] = 0
    # Collect bets.
    totals: Annotated[
        tuple[int, ...], means("For a `collect` bet, the totals that must all be rolled before a 7.")
    ] = ()
    repeats: Annotated[dict[str, int], means("For a `repeater`, how often each number must come.")] = {}
    commission: Annotated[dict[str, Commission], means("By number, in place of the two percentages.")] = {}
    min_bet: Annotated[int | None, means("The least bet of this kind, in place of the table's.")] = None
    max_bet: Annotated[int | None, means("The largest stake of this kind, if the table allows so much.")] = (
        None
    )

    @cached_property
    def way(self) -> Way:
        return WAYS[self.rule](self)

    def odds_cap(self, rules: "Rules", flat: int, number: int) -> int | None:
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
        best = (0, 1)
        for price in self.pays.values():
            if price[0] * best[1] > best[0] * price[1]:
                best = price
        return best


class Rules(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, dict=True):
    """The rules that a table keeps for life."""

    shared: Annotated[bool, means("One layout for all, or one for each player.")]
    seats: Annotated[int, means("How many seats a shared table has.")]
    points: Annotated[tuple[int, ...], means("The totals that can be a point.")]
    point_needs_line_bet: Annotated[
        bool,
        means("The point is set only with a line bet on the layout, and goes off when the layout is empty."),
    ]
    limit_new_money: Annotated[
        bool, means("What a player adds between two rolls is at most `max_bet` in all.")
    ]
    idle: Annotated[
        Literal["forfeit", "roll"],
        means("What happens at the deadline: the stakes are forfeited, or the house rolls."),
    ]
    idle_seconds: Annotated[int, means("How long a layout may go without a roll.")]
    betting_seconds: Annotated[int, means("How long the shooter must wait before each roll.")]
    cover_bets: Annotated[bool, means("A bet that the vault could not pay is refused.")]
    take_down: Annotated[bool, means("Players may take bets down.")]
    odds_multiple: Annotated[
        int | None, means("The cap on odds, in times the flat bet; null if the rulebook caps them otherwise.")
    ]
    bets: Annotated[dict[str, BetRule], means("The bets on offer, by kind.")]
    min_raise: Annotated[int | None, MIN_RAISE] = None
    unseat_seconds: Annotated[int, UNSEAT_SECONDS] = 0
    min_vault: Annotated[int, MIN_VAULT] = 0
    daily_adjust_limit: Annotated[int | None, DAILY_ADJUST_LIMIT] = None

    @cached_property
    def offers(self) -> dict[BetName, BetRule]:
        """Every bet that can stand on this table's layout, by name."""
        return {name: rule for kind, rule in self.bets.items() for name in self._names(kind, rule)}

    @cached_property
    def line_kinds(self) -> frozenset[str]:
        """The line bets that ride on the table's point."""
        return frozenset(
            kind for kind, rule in self.bets.items() if rule.way.has_come_out and not rule.travels
        )

    @cached_property
    def follows_hand(self) -> bool:
        """Whether any bet depends on earlier rolls."""
        return any(rule.way.spans_rolls for rule in self.bets.values())

    @cached_property
    def counts_repeats(self) -> bool:
        return any(rule.way.counts_repeats for rule in self.bets.values())

    def _names(self, kind: str, rule: BetRule) -> list[BetName]:
        if rule.takes == "dice":
            return [(kind, None, (int(key[0]), int(key[2]))) for key in rule.pays]
        if rule.takes == "number":
            return [(kind, number, None) for number in sorted(rule.prices)]
        numbers = self.points if rule.travels else ()
        return [(kind, None, None), *((kind, number, None) for number in numbers)]
