"""What a bet costs and pays. Every fraction goes to the house."""

from ..dice import Dice
from ..rulebooks.rules import BetRule
from .bet import Bet, Price, Verdict


def profit(rule: BetRule, stake: int, price: Price) -> int:
    return stake * price[0] * (100 - rule.win_commission_percent) // (price[1] * 100)


def commission(rule: BetRule, amount: int) -> int:
    return -(-amount * rule.commission_percent // 100)


def payment(rule: BetRule, bet: Bet, verdict: Verdict) -> tuple[int, int, bool]:
    """For a whole bet: what is due to the player, the commission the house keeps, and whether it stays."""
    outcome, price = verdict
    if outcome == "won":
        won = profit(rule, bet.stake, price)
        kept = bet.stake * price[0] // price[1] - won
        return (won if rule.stays else bet.stake + won), bet.fee + kept, rule.stays
    if outcome in ("pushed", "returned"):
        return bet.stake + bet.fee, 0, False
    return 0, bet.fee, False


def liability_of(rule: BetRule, stake: int, number: int | None, dice: Dice | None, point: int | None) -> int:
    return stake + profit(rule, stake, rule.way.best_price(number, dice, point))
