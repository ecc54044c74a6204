"""craps.domain.bets, as released."""

from ...domain.bets import bet as _bet
from ...domain.bets.bet import (
    FORFEITED,
    LOST,
    MOVED,
    NATURALS,
    NEW_HAND,
    PUSHED,
    RETURNED,
    Bet,
    Hand,
    Outcome,
    Roll,
    Verdict,
)
from ...domain.bets.payouts import commission, liability_of, payment, profit
from ...domain.rulebooks.rules import BetRule, Rules

__all__ = [
    "FORFEITED",
    "LOST",
    "MOVED",
    "NATURALS",
    "NEW_HAND",
    "PUSHED",
    "RETURNED",
    "Bet",
    "Hand",
    "Outcome",
    "Roll",
    "Verdict",
    "commission",
    "is_off",
    "judge",
    "liability_of",
    "next_point",
    "odds_cap",
    "payment",
    "profit",
    "rides_on",
]


def next_point(rules: Rules, point: int | None, total: int) -> int | None:
    return _bet.next_point(rules.points, point, total)


def is_off(rule: BetRule, bet: Bet, point: int | None) -> bool:
    if bet.working is not None:
        return not bet.working
    return point is None and rule.off_on_come_out and not (rule.travels and bet.number is None)


def rides_on(rule: BetRule, number: int | None, point: int | None) -> int | None:
    return number if rule.travels or rule.takes == "number" else point


def judge(rules: Rules, bet: Bet, roll: Roll) -> Verdict | None:
    return rules.bets[bet.kind].way.judge(rules, bet, roll)


def odds_cap(rules: Rules, rule: BetRule, flat: int, number: int) -> int | None:
    return rule.odds_cap(rules, flat, number)
