"""The ways of deciding a bet: line bets and their odds, bets on numbers, and side bets."""

from collections.abc import Iterator
from typing import ClassVar, Final

from ..dice import ALL_THROWS, Dice
from ..errors import Refusal
from .base import Felt, Problem, Way
from .bet import ANY, LOST, MOVED, NATURALS, PUSHED, RETURNED, Bet, Hand, Price, Progress, Roll, Verdict
from .terms import BetName, TableTerms, WayName

MAX_COUNT: Final = 20  # Of a repeater's rolls, and of a sharpshooter's points.


class LineBet(Way):
    """Pass, come or a don't. Its come-out wins it, loses it or gives it a number, which then races the 7."""

    settings = "against pushes travels needs_point off_on_come_out raisable put"
    has_come_out = True

    def judge(self, rules: TableTerms, bet: Bet, roll: Roll) -> Verdict | None:
        rule = self.rule
        if number := bet.number if rule.travels else roll.point:
            if rule.off_on_come_out and roll.point is None:
                return None
            return self._race(number, roll.total, rule.prices.get(number) or rule.pays[ANY])
        if roll.total in rules.points:
            return MOVED if rule.travels else None
        if roll.total in rule.pushes:
            return PUSHED
        return ("won", rule.pays[ANY]) if (roll.total in NATURALS) != rule.against else LOST

    def check_timing(self, layout: Felt, player: str, name: BetName, bet: Bet | None) -> None:
        rule, kind = self.rule, name[0]
        if self.rides_on(name[1], layout.point) and not (rule.put or (bet and rule.raisable)):
            if rule.travels and bet is None:
                raise Refusal("not_offered", f"{kind} cannot be put straight onto a number here")
            raise Refusal("wrong_phase", f"{kind} cannot be placed or raised once its number is set")

    def is_off(self, rules: TableTerms, bet: Bet, point: int | None) -> bool:
        return point is None and self.rule.off_on_come_out and bet.number is not None

    def is_contract(self, bet: Bet, point: int | None, hand: Hand) -> bool:
        return not self.rule.against and self.rides_on(bet.number, point) is not None

    def rides_on(self, number: int | None, point: int | None) -> int | None:
        return number if self.rule.travels else point

    def best_price(self, number: int | None, dice: Dice | None, point: int | None) -> Price:
        return self.rule.best_price

    def follows_puck(self) -> bool:
        return not self.rule.travels

    def problems(self, rules: TableTerms) -> Iterator[Problem]:
        rule = self.rule
        if ANY not in rule.pays:
            yield "pays", 'a single price, such as "1:1", or one for "other" beside those by point'
        for key in rule.pays:
            if key != ANY and key not in map(str, rules.points):
                yield f"pays.{key}", f"one of {', '.join(map(str, rules.points))}"
        if set(rule.pushes) & set(rules.points):
            yield "pushes", "no total that is a point"
        for key, is_set in (("off_on_come_out", rule.off_on_come_out), ("needs_point", rule.needs_point)):
            if is_set and not rule.travels:
                yield key, "false, as this bet starts on the table's come-out"


class OddsBet(Way):
    """It stands behind a flat bet that has a number, and is decided with it. If it is off, it goes back."""

    settings = "behind cap caps off_on_come_out callable"
    needs_flat_bet = True

    def judge(self, rules: TableTerms, bet: Bet, roll: Roll) -> Verdict | None:
        number = bet.number or roll.point
        if number is None or self._flat_is_off(rules, roll.point):
            return None
        verdict = self._race(number, roll.total, self.rule.prices[number])
        return RETURNED if verdict and self.is_off(rules, bet, roll.point) else verdict

    def check_timing(self, layout: Felt, player: str, name: BetName, bet: Bet | None) -> Bet | None:
        kind, number, _ = name
        flat = layout.find(player, self.rule.behind, number)
        if flat is None:
            raise Refusal("needs_line_bet", f"{kind} needs your {self.rule.behind} {number or ''}".rstrip())
        if not (number or layout.point):
            raise Refusal("wrong_phase", f"{kind} is placed only with a point on")
        return flat

    def is_off(self, rules: TableTerms, bet: Bet, point: int | None) -> bool:
        return self._flat_is_off(rules, point) or super().is_off(rules, bet, point)

    def _flat_is_off(self, rules: TableTerms, point: int | None) -> bool:
        return point is None and rules.bets[self.rule.behind].off_on_come_out

    def rides_on(self, number: int | None, point: int | None) -> int | None:
        return number or point

    def best_price(self, number: int | None, dice: Dice | None, point: int | None) -> Price:
        return self.rule.prices[number or point or 0]

    def problems(self, rules: TableTerms) -> Iterator[Problem]:
        rule = self.rule
        yield from self._priced_by(rules.points)
        for point in rules.points:
            if point not in rule.prices:
                yield f"pays.{point}", "a price, as odds need one for every point"
            if rule.cap == "by_number" and str(point) not in rule.caps:
                yield f"caps.{point}", "a cap, as odds need one for every point"
        for key in rule.caps:
            if key not in map(str, rules.points):
                yield f"caps.{key}", f"one of {', '.join(map(str, rules.points))}"
        if rule.cap.startswith("odds_multiple") and rules.odds_multiple is None:
            yield "cap", "an odds_multiple in the rulebook, or another cap"


class NumberBet(Way):
    """The player's number races the 7: place, buy, lay, hardway."""

    settings = (
        "against stays hard needs_point off_on_come_out callable "
        "commission commission_percent win_commission_percent"
    )
    takes = "number"

    def judge(self, rules: TableTerms, bet: Bet, roll: Roll) -> Verdict | None:
        assert bet.number is not None
        if self.is_off(rules, bet, roll.point):
            return None
        if self.rule.hard and roll.total == bet.number and roll.dice[0] != roll.dice[1]:
            return LOST
        return self._race(bet.number, roll.total, self.rule.prices[bet.number])

    def problems(self, rules: TableTerms) -> Iterator[Problem]:
        rule = self.rule
        yield from self._priced_by(n for n in range(2, 13) if n != 7 and not (rule.hard and n % 2))
        if rule.hard and rule.against:
            yield "against", "false for a hard bet"
        for key, commission in rule.commission.items():
            wins, risks = rule.pays.get(key, (1, 1))
            if commission.when == "placed" and rule.stays:
                yield "stays", 'false with a commission that is paid when "placed", as that is paid only once'
            if commission.of == "stake" and commission.share[0] * risks >= commission.share[1] * wins:
                yield "commission.percent", f"less than the profit on {key}"
        if rule.commission_percent:
            if rule.stays:
                yield "stays", "false with commission_percent, which is paid once; use win_commission_percent"
            if rule.win_commission_percent:
                yield "win_commission_percent", "0 with commission_percent: a bet has one commission"
            # Otherwise a refund could cost more than the win for which the vault keeps money.
            if any(wins < risks for wins, risks in rule.pays.values()):
                yield "commission_percent", "0 for a price below 1:1; use win_commission_percent"


class OneRollBet(Way):
    """The next roll decides it: by any total that has a price, or by the total or faces that were picked."""

    settings = "takes pushes needs_point"

    def judge(self, rules: TableTerms, bet: Bet, roll: Roll) -> Verdict | None:
        if bet.dice is not None:
            if bet.dice in (roll.dice, roll.dice[::-1]):
                return "won", self.best_price(None, bet.dice, None)
        elif bet.number in (None, roll.total) and roll.total in self.rule.prices:
            return "won", self.rule.prices[roll.total]
        return PUSHED if roll.total in self.rule.pushes else LOST

    def best_price(self, number: int | None, dice: Dice | None, point: int | None) -> Price:
        return self.rule.pays[f"{dice[0]}-{dice[1]}"] if dice else super().best_price(number, dice, point)

    def problems(self, rules: TableTerms) -> Iterator[Problem]:
        rule = self.rule
        if rule.takes == "dice":
            yield from self._priced_by_key({f"{a}-{b}" for a, b in ALL_THROWS}, 'two faces, such as "2-3"')
        else:
            yield from self._priced_by(range(2, 13))
        if rule.takes == "nothing" and set(rule.pushes) & set(rule.prices):
            yield "pushes", "no total that also has a price"


class SideBet(Way):
    """It counts what happens over many rolls. It is placed before the count starts, and then has to stay."""

    spans_rolls = True
    starts: ClassVar[str] = "just after a 7"

    def has_started(self, hand: Hand) -> bool:
        return bool(hand.totals)

    def check_timing(self, layout: Felt, player: str, name: BetName, bet: Bet | None) -> None:
        if self.has_started(layout.hand):
            raise Refusal("wrong_phase", f"{name[0]} is placed only {self.starts}")

    def is_contract(self, bet: Bet, point: int | None, hand: Hand) -> bool:
        return self.has_started(hand)


class CollectBet(SideBet):
    """Each of its totals has to come before any 7: small, tall, all."""

    settings = "totals"

    def judge(self, rules: TableTerms, bet: Bet, roll: Roll) -> Verdict | None:
        if roll.total == 7:
            return LOST
        done = all(total == roll.total or total in roll.hand.totals for total in self.rule.totals)
        return ("won", self.rule.pays[ANY]) if done else None

    def progress(self, bet: Bet, hand: Hand) -> Progress:
        wanted = self.rule.totals
        return Progress(tuple(total for total in hand.totals if total in wanted), len(wanted))

    def remembered(self, bet: Bet, hand: Hand, total: int, point: int | None) -> Hand:
        return Hand(totals=hand.after(total, None).totals) if total in self.rule.totals else hand

    def problems(self, rules: TableTerms) -> Iterator[Problem]:
        if set(self.rule.pays) != {ANY}:
            yield "pays", 'a single price, such as "1:1"'
        if not self.rule.totals or 7 in self.rule.totals:
            yield "totals", "at least one total, and not 7"


class RepeaterBet(SideBet):
    """The player's number has to come so many times before any 7."""

    settings = "repeats"
    takes = "number"
    counts_repeats = True

    def judge(self, rules: TableTerms, bet: Bet, roll: Roll) -> Verdict | None:
        if roll.total == bet.number and roll.hand.count(roll.total) + 1 == self.rule.repeats[str(roll.total)]:
            return "won", self.rule.prices[roll.total]
        return LOST if roll.total == 7 else None

    def progress(self, bet: Bet, hand: Hand) -> Progress:
        assert bet.number is not None
        return Progress((bet.number,) * hand.count(bet.number), self.rule.repeats[str(bet.number)])

    def remembered(self, bet: Bet, hand: Hand, total: int, point: int | None) -> Hand:
        return hand.after(total, None, repeats=True) if total == bet.number else hand

    def problems(self, rules: TableTerms) -> Iterator[Problem]:
        yield from self._priced_by(number for number in range(2, 13) if number != 7)
        for key in sorted(self.rule.pays.keys() ^ self.rule.repeats.keys()):
            yield f"repeats.{key}", "a count for each number that has a price, and for no other"


class FireBet(SideBet):
    """It pays by the different points made in a hand: at the seven-out, or at once for its highest count."""

    starts = "before a hand's first roll"

    def judge(self, rules: TableTerms, bet: Bet, roll: Roll) -> Verdict | None:
        prices = self.rule.prices
        if roll.total == roll.point:
            made = len(self.points_made(roll.hand.after(roll.total, roll.point, repeats=True)))
            return ("won", prices[made]) if made == max(prices) else None
        if roll.total == 7 and roll.point is not None:
            reached = [count for count in prices if count <= len(self.points_made(roll.hand))]
            return ("won", prices[max(reached)]) if reached else LOST
        return None

    def points_made(self, hand: Hand) -> tuple[int, ...]:
        return hand.points

    def has_started(self, hand: Hand) -> bool:
        return hand.started

    def progress(self, bet: Bet, hand: Hand) -> Progress:
        return Progress(self.points_made(hand), max(self.rule.prices))

    def follows_puck(self) -> bool:
        return True

    def remembered(self, bet: Bet, hand: Hand, total: int, point: int | None) -> Hand:
        return Hand(points=hand.after(total, point).points)

    def problems(self, rules: TableTerms) -> Iterator[Problem]:
        yield from self._priced_by(range(1, (MAX_COUNT if self.counts_repeats else len(rules.points)) + 1))
        if rules.point_needs_line_bet:
            yield "rule", "point_needs_line_bet = false, or this bet might never be decided"


class SharpshooterBet(FireBet):
    """As fire, but a point that is made again counts again."""

    counts_repeats = True

    def points_made(self, hand: Hand) -> tuple[int, ...]:
        return hand.made

    def remembered(self, bet: Bet, hand: Hand, total: int, point: int | None) -> Hand:
        return Hand(made=(0,) * (len(hand.made) + (total == point)))  # How many, and not which.


# By the name that a rulebook's `rule` gives them.
WAYS: Final[dict[WayName, type[Way]]] = {
    "line": LineBet,
    "odds": OddsBet,
    "number": NumberBet,
    "one_roll": OneRollBet,
    "collect": CollectBet,
    "fire": FireBet,
    "repeater": RepeaterBet,
    "sharpshooter": SharpshooterBet,
}
