"""What a bet costs and pays. Every fraction goes to the house."""

from ..dice import Dice
from ..rulebooks.rules import BetRule
from .bet import Bet, Price, Verdict


def profit(rule: BetRule, stake: int, price: Price, number: int | None = None) -> int:
    """What a win adds to the stake, after any commission that is kept from it."""
    wins, risks = price
    if rule.commission and (charge := rule.commission.get(str(number))) and charge.when == "won":
        part, whole = charge.share
        return stake * (wins * whole - part * (wins if charge.of == "profit" else risks)) // (risks * whole)
    return stake * wins * (100 - rule.win_commission_percent) // (risks * 100)


def commission(rule: BetRule, amount: int, number: int | None = None) -> int:
    """What is paid on top of a new bet of this amount."""
    if rule.commission and (charge := rule.commission.get(str(number))) and charge.when == "placed":
        wins, risks = rule.pays[str(number)] if charge.of == "profit" else (1, 1)
        return -(-amount * wins * charge.share[0] // (risks * charge.share[1]))
    return -(-amount * rule.commission_percent // 100)


def commission_to_add(rule: BetRule, standing: Bet | None, amount: int, number: int | None) -> int:
    """`commission_percent` rounds each raise up by itself; `commission` charges what the whole bet lacks."""
    if standing and rule.commission:
        return commission(rule, standing.stake + amount, number) - standing.fee
    return commission(rule, amount, number)


def commission_to_return(rule: BetRule, bet: Bet, amount: int) -> int:
    if rule.commission:
        return bet.fee - commission(rule, bet.stake - amount, bet.number)
    return bet.fee * amount // bet.stake


def payment(rule: BetRule, bet: Bet, verdict: Verdict) -> tuple[int, int, bool]:
    """For a whole bet: what is due to the player, the commission the house keeps, and whether it stays."""
    outcome, price = verdict
    if outcome == "won":
        won = profit(rule, bet.stake, price, bet.number)
        kept = bet.stake * price[0] // price[1] - won
        return (won if rule.stays else bet.stake + won), bet.fee + kept, rule.stays
    if outcome in ("pushed", "returned"):
        return bet.stake + bet.fee, 0, False
    return 0, bet.fee, False


def liability_of(rule: BetRule, stake: int, number: int | None, dice: Dice | None, point: int | None) -> int:
    won = profit(rule, stake, rule.way.best_price(number, dice, point), number)
    # On a tiny stake at a short price, giving the commission back can cost more than a win.
    return stake + (max(won, commission(rule, stake, number)) if rule.commission else won)
