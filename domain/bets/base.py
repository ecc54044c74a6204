"""What the table asks of any bet. Each way of deciding one is a subclass, in `ways.py`."""

from collections.abc import Container, Iterable, Iterator
from typing import ClassVar, Literal, Protocol

from ..dice import Dice
from .bet import ANY, LOST, NEW_HAND, Bet, Hand, Price, Progress, Roll, Verdict
from .terms import BetName, BetTerms, TableTerms

Problem = tuple[str, str]  # A key in a rulebook, and what was expected there.


class Felt(Protocol):
    """As much of a layout as a bet reads."""

    point: int | None
    hand: Hand

    def find(self, player: str, kind: str, number: int | None) -> Bet | None: ...


class Way:
    """The Strategy pattern: the behaviour of one kind of bet, whose settings are `rule`.

    `point` is always the table's, before the roll. `number` is the bet's own.
    """

    settings: ClassVar[str] = ""  # What a rulebook may set, besides what every bet has.
    takes: ClassVar[Literal["nothing", "number"]] = "nothing"  # Unless it is a setting.
    has_come_out: ClassVar[bool] = False  # A flat bet, which odds can go behind.
    needs_flat_bet: ClassVar[bool] = False
    spans_rolls: ClassVar[bool] = False  # It reads the hand.
    counts_repeats: ClassVar[bool] = False

    def __init__(self, rule: BetTerms) -> None:
        self.rule = rule

    def judge(self, rules: TableTerms, bet: Bet, roll: Roll) -> Verdict | None:
        """What this roll does to this bet; None leaves it standing."""
        raise NotImplementedError

    def problems(self, rules: TableTerms) -> Iterator[Problem]:
        """Settings that make sense alone, but that could not be played soundly together."""
        raise NotImplementedError

    def check_timing(self, layout: Felt, player: str, name: BetName, bet: Bet | None) -> Bet | None:
        """Refuse unless it may be placed now, or `bet` raised. Gives the flat bet, if it goes behind one."""
        return None

    def is_off(self, rules: TableTerms, bet: Bet, point: int | None) -> bool:
        if bet.working is not None:
            return not bet.working
        return point is None and self.rule.off_on_come_out

    def is_contract(self, bet: Bet, point: int | None, hand: Hand) -> bool:
        """Whether it has to stay. Taking it down after its best rolls would give the player an edge."""
        return False

    def rides_on(self, number: int | None, point: int | None) -> int | None:
        """For a line bet or its odds, the number that decides it."""
        return None

    def best_price(self, number: int | None, dice: Dice | None, point: int | None) -> Price:
        return self.rule.prices[number] if number else self.rule.best_price

    def progress(self, bet: Bet, hand: Hand) -> Progress | None:
        return None

    def follows_puck(self) -> bool:
        """Whether the puck decides it, and does not just turn it off."""
        return False

    def remembered(self, bet: Bet, hand: Hand, total: int, point: int | None) -> Hand:
        """The part of the hand after a roll that it reads. Less makes its edge quicker to work out."""
        return NEW_HAND

    def _race(self, number: int, total: int, price: Price) -> Verdict | None:
        """Its number against the 7."""
        if total != number and total != 7:
            return None
        return ("won", price) if (total == 7) == self.rule.against else LOST

    def _priced_by(self, known: Iterable[int]) -> Iterator[Problem]:
        numbers = [str(number) for number in known]
        yield from self._priced_by_key(numbers, f"one of {', '.join(numbers)}")

    def _priced_by_key(self, known: Container[str], expected: str) -> Iterator[Problem]:
        if not self.rule.pays or ANY in self.rule.pays:
            yield "pays", 'a price for each number, such as { "4, 10" = "2:1" }'
        yield from ((f"pays.{key}", expected) for key in self.rule.pays if key not in known)
