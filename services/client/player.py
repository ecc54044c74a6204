"""A player's commands, and the client's side of a roll: its seed, its ticket and what it expects."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, Final, Unpack

from ...domain.commands import Expect, Wager
from ...domain.dice import PERIOD_SECONDS, STALE_PERIODS, Dice
from ...domain.events import BetPlaced, DiceRolled
from ...domain.views import LayoutView
from ..messages.replies import AskLayout, AskRollReceipt, PlayerLayout
from .decoding import read
from .errors import NotAllowed
from .fairness import is_as_expected
from .refusals import IdReused, LayoutChanged, Refused
from .results import PlayerResult, Result
from .roles import PlayOptions, Role, Sender, expectation, outcome_in
from .wire import body_of, checked

_FRESH_TICKET_SECONDS: Final = PERIOD_SECONDS * (STALE_PERIODS - 2)  # An older ticket may be declined.


class BetOptions(PlayOptions, total=False):
    number: int | None
    dice: Dice | None  # The faces of a hop.


class Player(Role[PlayerResult]):
    """One player at one table. `layout` is the last that they saw, if it is not known to be stale."""

    def __init__(self, sender: Sender, player: str, table: str) -> None:
        self.player, self.table = checked("player", player), checked("table", table)
        super().__init__(sender, PlayerResult, "player", player, table)
        self.layout: LayoutView | None = None
        self._seen_at = 0.0

    async def _send(self, verb: str, options: Mapping[str, Any], **fields: Any) -> PlayerResult:
        try:
            result = await super()._send(verb, options, **fields)
        except LayoutChanged:
            self.layout = None
            raise
        return self._took(result)

    def _took(self, result: PlayerResult) -> PlayerResult:
        old, new = self.layout, result.layout
        # A replay can be old. After a restore, the version can go back while the time goes on.
        if old is None or old.version <= new.version or (old.now or "") < (new.now or ""):
            self.layout, self._seen_at = new, time.time()
        return result

    async def look(self, *, allowed: bool = True) -> PlayerLayout:
        """The layout as it is now and, unless `allowed` is false, the bets that the player may place."""
        body = body_of(AskLayout, {"allowed": allowed})
        seen = read(PlayerLayout, await self._sender.wire.query(f"layout.{self.player}.{self.table}", body))
        self.layout, self._seen_at = seen.layout, time.time()
        await self._sender.check_layout(self.table, seen.layout)
        return seen

    async def bet(self, kind: str, amount: int, **options: Unpack[BetOptions]) -> PlayerResult:
        wager = Wager(kind, amount, options.pop("number", None), options.pop("dice", None))
        return await self._send("bet", options, bets=[wager])

    async def bets(self, *wagers: Wager, **options: Unpack[PlayOptions]) -> PlayerResult:
        """In order, all or none."""
        return await self._send("bet", options, bets=wagers)

    async def take_down(
        self, kind: str, amount: int | None = None, **options: Unpack[BetOptions]
    ) -> PlayerResult:
        """All of the bet, unless an amount is given."""
        return await self._send("take_down", options, kind=kind, amount=amount)

    async def take_down_all(self, **options: Unpack[PlayOptions]) -> PlayerResult:
        """Every bet that may come down. The rest stay."""
        return await self._send("take_down", options, all=True)

    async def take_down_new(self, **options: Unpack[PlayOptions]) -> PlayerResult:
        """Undo all that was placed since the last roll, commission included."""
        return await self._send("take_down", options, new=True)

    async def set_working(
        self, kind: str, working: bool | None, *, number: int | None = None, **options: Unpack[PlayOptions]
    ) -> PlayerResult:
        """Call a bet on (True), off (False), or back to the rulebook's default (None)."""
        return await self._send("set_working", options, kind=kind, working=working, number=number)

    async def tap(self, *wagers: Wager, **options: Unpack[PlayOptions]) -> PlayerResult:
        """Place these bets and roll, in one command: all or none."""
        return await self.roll(bets=wagers, **options)

    async def roll(
        self, client_seed: str | None = None, *, bets: Sequence[Wager] = (), **options: Unpack[PlayOptions]
    ) -> PlayerResult:
        """Roll with a secret client seed, expecting the layout last seen. With `bets` it is a tap."""
        id = self._sender.id_for(options.get("id"))
        chosen = self._sender.chosen_for(self._address, id)
        if "client_seed" not in chosen:
            for name, value in (await self._choose(options, is_tap=bool(bets))).items():
                chosen.setdefault(name, value)  # Two calls with one id may have looked at once.
        given = {**options, "id": id} | ({} if client_seed is None else {"client_seed": client_seed})
        try:
            result = await self._send("roll", chosen | given, bets=tuple(bets))
        except LayoutChanged as refusal:
            if refusal.details.get("round") is None:
                self._sender.verifier.declined(self.table, self.player, chosen.get("ticket"))
            raise
        except IdReused:
            # Another process chose another seed for this id. If the rest agrees, it is the same roll.
            first = None if options.get("id") is None else await self._first_roll(id)
            if first is None or not _is_roll_of(first, bets, client_seed, expectation(options.get("expect"))):
                raise
            await self._sender.verify(self.table, self.player, first, None)
            return self._unproven(self._took(first))  # The house may have chosen that seed.
        for rolled in result.events_of(DiceRolled):
            if "ticket" not in chosen and chosen["expect"] != Expect(rolled.round, rolled.roll - 1):
                return self._unproven(result)  # The seed went out before this round's commitment was seen.
        return result

    def _unproven(self, result: PlayerResult) -> PlayerResult:
        for rolled in result.events_of(DiceRolled):
            self._sender.verifier.unproven(rolled.table, rolled.round)
        result.verified = ()
        return result

    async def _choose(self, options: PlayOptions, *, is_tap: bool) -> dict[str, Any]:
        """The fields that the caller leaves to us. The commitment is in hand before the seed goes out."""
        seen, is_fresh = self.layout, time.time() - self._seen_at < _FRESH_TICKET_SECONDS
        if isinstance(given := options.get("expect"), LayoutView):
            seen, is_fresh = given, True
            await self._sender.check_layout(self.table, given)
        if seen is None or not (seen.round or (is_tap and seen.next and is_fresh)):
            seen = (await self.look(allowed=False)).layout
        verifier = self._sender.verifier
        if is_tap and seen.next:
            next = verifier.ticket_for(self.table, self.player, seen.next)
            return {"client_seed": verifier.client_seed(next.commitment, None, 1), "ticket": next.ticket}
        seed = verifier.client_seed(seen.commitment, seen.round, seen.rolls + 1)
        return {"client_seed": seed, "expect": expectation(seen)}

    async def _first_roll(self, id: str) -> PlayerResult | None:
        """The result that this id had, or None if the login may not ask. Its refusal is raised."""
        subject, body = f"roll_receipt.{self.player}.{self.table}", body_of(AskRollReceipt, {"id": id})
        try:
            receipt = await self._sender.wire.query(subject, body)
        except (NotAllowed, Refused):
            return None
        outcome = outcome_in(PlayerResult, receipt["reply"], id)
        if isinstance(outcome, Refused):
            raise outcome from None
        return outcome

    async def join(self, seat: int | None = None, **options: Unpack[PlayOptions]) -> PlayerResult:
        return await self._send("join", options, seat=seat)

    async def leave(self, **options: Unpack[PlayOptions]) -> PlayerResult:
        return await self._send("leave", options)

    async def pass_dice(self, **options: Unpack[PlayOptions]) -> PlayerResult:
        return await self._send("pass_dice", options)


def _is_roll_of(first: Result, bets: Sequence[Wager], client_seed: str | None, expect: Expect | None) -> bool:
    """Whether an earlier result is what these arguments asked for."""
    placed = first.events_of(BetPlaced)
    if len(placed) != len(bets):
        return False
    for event, wager in zip(placed, bets, strict=True):
        asked = wager.kind, wager.amount, wager.number or event.number, sorted(wager.dice or ())
        if asked != (event.kind, event.amount, event.number, sorted(event.dice or ())):
            return False
    rolls = first.events_of(DiceRolled)
    return all(client_seed in (None, one.client_seed) and is_as_expected(one, expect) for one in rolls)
