"""A rulebook as data. `TableOpened` stores it whole, so these fields and defaults are a stored format."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Final, Literal

import msgspec
from msgspec import Struct

from ..bets.base import Problem, Way
from ..bets.terms import BetName, BetTerms
from ..bets.ways import WAYS
from ..meanings import DAILY_ADJUST_LIMIT, MIN_RAISE, MIN_VAULT, UNSEAT_SECONDS, means

# The version of the rules' code. A round is played and replayed under the one that it started with, so
# to correct a rule, raise this and keep the old behaviour for rounds with a lower `rules_version`.
#   1: the first release.
#   2: a player's changes to a round are limited; a barred player rolls out contract bets that are off.
#   3: the first roll of a tap with a ticket does not depend on the round's number.
RULES_VERSION: Final = 3

# A table that lacks one of these answers "not offered"; any other name is the caller's mistake.
STANDARD_KINDS: Final = frozenset(
    """pass_line dont_pass come dont_come pass_odds come_odds dont_pass_odds dont_come_odds field place buy
    lay any_craps any_seven prop hop hardway big place_to_lose horn world c_and_e small tall all
    fire""".split()  # noqa: SIM905
)


class BetRule(BetTerms, frozen=True):
    """One kind of bet. `rule` picks how it is decided, and the rest are its settings."""

    @cached_property
    def way(self) -> Way:
        return WAYS[self.rule](self)


class Rules(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, dict=True):
    """The rules that a table keeps for life."""

    shared: Annotated[bool, means("One layout for all, or one for each player.")]
    seats: Annotated[int, means("How many seats a shared table has.")]
    points: Annotated[tuple[int, ...], means("The totals that can be a point.")]
    point_needs_line_bet: Annotated[
        bool,
        means("The point is set only with a line bet on the layout, and goes off when the layout is empty."),
    ]
    limit_new_money: Annotated[bool, means("A player may add at most `max_bet` in all between two rolls.")]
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

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(msgspec.json.encode(self, order="sorted"))

    @cached_property
    def offers(self) -> dict[BetName, BetRule]:
        """Every bet that can stand on this table's layout, by name."""
        return {name: rule for kind, rule in self.bets.items() for name in self._names(kind, rule)}

    @cached_property
    def line_kinds(self) -> frozenset[str]:
        """The line bets that ride on the table's point."""
        return frozenset(kind for kind, bet in self.bets.items() if bet.way.has_come_out and not bet.travels)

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


def problems(rules: Rules) -> Iterator[Problem]:
    """Settings that make sense alone, but that the engine could not play soundly together."""
    if not rules.points or 7 in rules.points:
        yield "points", "at least one total, and not 7"
    if rules.betting_seconds >= rules.idle_seconds:
        yield "betting_seconds", f"less than idle_seconds ({rules.idle_seconds})"
    if rules.shared and rules.idle == "forfeit":
        yield "idle", '"roll" at a shared table, or one idle shooter would cost everyone their stakes'
    if not rules.line_kinds:
        if rules.shared:
            yield "bets", "a line bet such as pass_line, which a shooter needs"
        if rules.point_needs_line_bet:
            yield "bets", "a line bet such as pass_line, without which no point is set"
    for kind, rule in rules.bets.items():
        least = -(-(rule.min_bet or 1) // rule.multiple) * rule.multiple
        if rule.max_bet and rule.max_bet < least:
            yield f"bets.{kind}.max_bet", f"at least {least}, the least that this bet takes"
        for key, expected in rule.way.problems(rules):
            yield f"bets.{kind}.{key}", expected
