"""How each rule decides a bet, and what it pays. Every fraction goes to the house."""

from collections.abc import Callable
from typing import Annotated, Final, Literal

from msgspec import Struct

from ..dice import Dice
from ..meanings import BetId, HopDice, Kind, Number, PlayerName, Stake, Working, means
from ..rulebooks.rules import ANY, BetRule, Price, Rules

Outcome = Literal["won", "lost", "pushed", "returned", "forfeited"]
Verdict = tuple[Outcome | Literal["moved"], Price]

_NO_PRICE: Final = (0, 1)
LOST: Final[Verdict] = ("lost", _NO_PRICE)
PUSHED: Final[Verdict] = ("pushed", _NO_PRICE)
RETURNED: Final[Verdict] = ("returned", _NO_PRICE)
FORFEITED: Final[Verdict] = ("forfeited", _NO_PRICE)
MOVED: Final[Verdict] = ("moved", _NO_PRICE)
NATURALS: Final = (7, 11)


class Bet(Struct, frozen=True, omit_defaults=True, gc=False):
    """A bet on the layout, with its whole state."""

    player: PlayerName
    kind: Kind
    number: Number
    dice: HopDice
    bet_id: BetId
    stake: Stake
    working: Working
    liability: Annotated[int, means("What the vault pays if it wins at its best price, the stake included.")]
    fee: Annotated[int, means("The commission held for it.")] = 0
    put: Annotated[int, means("The part of a line bet that was placed with its number already set.")] = 0
    new_money: Annotated[
        int, means("What was added since the last roll, where the rulebook limits that.")
    ] = 0


class Hand(Struct, frozen=True, omit_defaults=True, gc=False):
    """What the bets that span rolls need to know of the past."""

    started: Annotated[bool, means("The dice were rolled since the last seven-out.")] = False
    totals: Annotated[tuple[int, ...], means("The totals rolled since the last 7.")] = ()
    points: Annotated[tuple[int, ...], means("The points made since the last seven-out.")] = ()

    def after(self, total: int, point: int | None) -> "Hand":
        if total == 7:
            return NEW_HAND if point else Hand(True, (), self.points)
        totals = tuple(sorted({*self.totals, total}))
        return Hand(True, totals, tuple(sorted({*self.points, total})) if total == point else self.points)


NEW_HAND: Final = Hand()


class Roll(Struct, frozen=True, gc=False):
    """A throw, with the puck and the hand as they stood before it."""

    dice: Dice
    total: int
    point: int | None
    hand: Hand


def next_point(rules: Rules, point: int | None, total: int) -> int | None:
    """Where a roll leaves the puck, with a line bet on the layout."""
    if point is None:
        return total if total in rules.points else None
    return None if total in (7, point) else point


def is_off(rule: BetRule, bet: Bet, point: int | None) -> bool:
    if bet.working is not None:
        return not bet.working
    return point is None and rule.off_on_come_out and not (rule.travels and bet.number is None)


def rides_on(rule: BetRule, number: int | None, point: int | None) -> int | None:
    """The number that decides a line bet or its odds: its own, or else the table's point."""
    return number if rule.travels or rule.takes == "number" else point


def _race(rule: BetRule, number: int, total: int, price: Price) -> Verdict | None:
    if total != number and total != 7:
        return None
    return ("won", price) if (total == 7) == rule.against else LOST


def _line(rules: Rules, rule: BetRule, bet: Bet, roll: Roll) -> Verdict | None:
    number = bet.number if rule.travels else roll.point
    if number is not None:
        return _race(rule, number, roll.total, rule.pays[ANY])
    if roll.total in rules.points:
        return MOVED if rule.travels else None
    if roll.total in rule.pushes:
        return PUSHED
    return ("won", rule.pays[ANY]) if (roll.total in NATURALS) != rule.against else LOST


def _odds(rules: Rules, rule: BetRule, bet: Bet, roll: Roll) -> Verdict | None:
    number = bet.number or roll.point
    if number is None or (roll.point is None and rules.bets[rule.behind].off_on_come_out):
        return None
    verdict = _race(rule, number, roll.total, rule.prices[number])
    return RETURNED if verdict and is_off(rule, bet, roll.point) else verdict


def _number(_: Rules, rule: BetRule, bet: Bet, roll: Roll) -> Verdict | None:
    assert bet.number is not None
    if rule.hard and roll.total == bet.number and roll.dice[0] != roll.dice[1]:
        return LOST
    return _race(rule, bet.number, roll.total, rule.prices[bet.number])


def _one_roll(_: Rules, rule: BetRule, bet: Bet, roll: Roll) -> Verdict | None:
    if bet.dice is not None:
        price = _dice_price(rule, bet.dice) if bet.dice in (roll.dice, roll.dice[::-1]) else None
    else:
        price = rule.prices.get(roll.total) if bet.number in (None, roll.total) else None
    if price is not None:
        return "won", price
    return PUSHED if roll.total in rule.pushes else LOST


def _collect(_: Rules, rule: BetRule, __: Bet, roll: Roll) -> Verdict | None:
    if roll.total == 7:
        return LOST
    done = all(total == roll.total or total in roll.hand.totals for total in rule.totals)
    return ("won", rule.pays[ANY]) if done else None


def _fire(_: Rules, rule: BetRule, __: Bet, roll: Roll) -> Verdict | None:
    made = len(roll.hand.points)
    if roll.total == roll.point and roll.total not in roll.hand.points and made + 1 == max(rule.prices):
        return "won", rule.prices[made + 1]
    if roll.total == 7 and roll.point is not None:
        reached = [count for count in rule.prices if count <= made]
        return ("won", rule.prices[max(reached)]) if reached else LOST
    return None


_JUDGES: Final[dict[str, Callable[[Rules, BetRule, Bet, Roll], Verdict | None]]] = {
    "line": _line,
    "odds": _odds,
    "number": _number,
    "one_roll": _one_roll,
    "collect": _collect,
    "fire": _fire,
}


def judge(rules: Rules, bet: Bet, roll: Roll) -> Verdict | None:
    """What this roll does to this bet; None leaves it standing."""
    rule = rules.bets[bet.kind]
    # Odds that are off still leave with their flat bet, so their own rule sees to it.
    if (rule.off_on_come_out or rule.callable) and rule.rule != "odds" and is_off(rule, bet, roll.point):
        return None
    return _JUDGES[rule.rule](rules, rule, bet, roll)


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
    if dice is not None:
        price = _dice_price(rule, dice)
    elif rule.rule == "odds" or rule.takes == "number":
        price = rule.prices[number or point or 0]
    else:
        price = rule.best_price
    return stake + profit(rule, stake, price)


def _dice_price(rule: BetRule, dice: Dice) -> Price:
    return rule.pays[f"{dice[0]}-{dice[1]}"]


def odds_cap(rules: Rules, rule: BetRule, flat: int, number: int) -> int | None:
    """The most that a flat bet supports, or None where only the table's maximum applies."""
    if rule.cap == "max_bet":
        return None
    if rule.cap == "by_number":
        return flat * rule.caps[str(number)]
    most = flat * (rules.odds_multiple or 1)
    if rule.cap == "odds_multiple":
        return most
    wins, risks = rule.prices[number]
    return most * risks // wins
