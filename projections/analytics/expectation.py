"""What the house expects of a decided bet, in fixed point, so that sums do not depend on their order."""

from fractions import Fraction
from functools import lru_cache
from math import isqrt
from typing import Final

from ...domain.bets.edges import expectation
from ...domain.bets.payouts import commission
from ...domain.dice import Dice
from ...domain.events import BetSettled
from ...domain.rulebooks.rules import Rules

DEVIATION_SCALE: Final = 1000
SCALE: Final = DEVIATION_SCALE**2  # Of means and variances.
MAX_PRICED: Final = 32_768


def expected_result(rules: Rules, bet: BetSettled) -> tuple[int, int]:
    """The mean of the house's result (in SCALE) and its standard deviation (in DEVIATION_SCALE)."""
    held = bet.payout - bet.stake - bet.net if bet.fee and not bet.stays else 0
    return _expected_result(rules, bet.kind, bet.number or bet.point, bet.dice, bet.stake, bet.put, held)


@lru_cache(maxsize=MAX_PRICED)
def _expected_result(
    rules: Rules, kind: str, number: int | None, dice: Dice | None, stake: int, put: int, held: int
) -> tuple[int, int]:
    """`number` is the bet's own or the point that it rode on, and `held` the commission paid to place it."""
    rule = rules.bets[kind]
    # A line bet is worth what it was on its come-out, wherever it went from there; only put money is not.
    parts = [(None, stake - put), (number, put)] if rule.way.has_come_out else [(number, stake)]
    mean, deviation = Fraction(0), 0
    for on, amount in parts:
        if amount:
            gain, variance = expectation(rules, kind, on, dice, amount)
            mean -= gain
            deviation += isqrt(variance.numerator * SCALE // variance.denominator)
    if held:  # Each raise rounds its own commission up.
        mean += held - commission(rule, stake, number)
    return round(mean * SCALE), deviation
