"""A bet on the layout, what it is judged by, and how it can end."""

from typing import Annotated, Final, Literal

from msgspec import Struct

from ..dice import Dice
from ..meanings import BetId, HopDice, Kind, Number, PlayerName, Stake, Working, means

Price = tuple[int, int]  # Profit to stake: (7, 6) pays 7 for every 6.
Outcome = Literal["won", "lost", "pushed", "returned", "forfeited"]
Verdict = tuple[Outcome | Literal["moved"], Price]

ANY: Final = "*"  # The key in `pays` of a price that holds on any number.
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
    new_money: Annotated[int, means("What was added since the last roll, if the rulebook limits it.")] = 0


class Hand(Struct, frozen=True, omit_defaults=True, gc=False):
    """What the bets that span rolls need to know of the past."""

    started: Annotated[bool, means("The dice were rolled since the last seven-out.")] = False
    totals: Annotated[tuple[int, ...], means("The totals rolled since the last 7.")] = ()
    points: Annotated[tuple[int, ...], means("The points made since the last seven-out.")] = ()
    counts: Annotated[
        tuple[int, ...], means("For a repeater: how often each total from 2 to 12 came since the last 7.")
    ] = ()
    made: Annotated[
        tuple[int, ...], means("For a sharpshooter: the points made since the last seven-out, with repeats.")
    ] = ()

    def after(self, total: int, point: int | None, *, repeats: bool = False) -> "Hand":
        """`repeats` are counted only where a bet needs them, as a round's start records the hand."""
        if total == 7:
            return NEW_HAND if point else Hand(True, (), self.points, (), self.made)
        totals = tuple(sorted({*self.totals, total}))
        points = tuple(sorted({*self.points, total})) if total == point else self.points
        if not repeats:
            return Hand(True, totals, points)
        counts = tuple(self.count(each) + (each == total) for each in range(2, 13))
        return Hand(True, totals, points, counts, (*self.made, total) if total == point else self.made)

    def count(self, total: int) -> int:
        return self.counts[total - 2] if self.counts else 0


NEW_HAND: Final = Hand()


class Progress(Struct, frozen=True, gc=False):
    """How far a bet that spans rolls has come."""

    done: Annotated[tuple[int, ...], means("The totals or the points that have counted for it so far.")]
    needed: Annotated[int, means("How many it takes to win its best price.")]


class Roll(Struct, frozen=True, gc=False):
    """A throw, with the puck and the hand as they stood before it."""

    dice: Dice
    total: int
    point: int | None
    hand: Hand


def next_point(points: tuple[int, ...], point: int | None, total: int) -> int | None:
    """Where a roll leaves the puck, with a line bet on the layout."""
    if point is None:
        return total if total in points else None
    return None if total in (7, point) else point
