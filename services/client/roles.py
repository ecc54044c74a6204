"""The commands, by who may send them. Every one takes `id` and `actor`."""

import secrets
from collections.abc import Mapping
from datetime import date
from typing import Any, Generic, TypedDict, TypeVar, Unpack

from ...domain.commands import Expect, RuleChanges, Wager
from ...domain.dice import Dice
from ...domain.events import DiceSource, LimitKind, Period
from ...domain.views import LayoutView
from ..messages.replies import PlayerLayout
from .decoding import read
from .refusals import LayoutChanged
from .results import CashierResult, DealerResult, OperatorResult, PlayerResult, Result
from .sending import Sender
from .wire import checked

_R = TypeVar("_R", bound=Result)


class Options(TypedDict, total=False):
    id: str | None  # By default a new one. One id on one subject has one outcome.
    actor: str | None  # Who is behind the command; by default the client's.


class PlayOptions(Options, total=False):
    expect: LayoutView | Expect | None  # Refuse the command if the layout has moved on from this one.


class _Role(Generic[_R]):
    """Sends the commands of one subject prefix. A new command is one method that calls `_send`."""

    def __init__(self, sender: Sender, result: type[_R], role: str, *names: str) -> None:
        self._sender, self._result, self._address = sender, result, ".".join((role, *names))

    async def _send(self, verb: str, options: Mapping[str, Any], **fields: Any) -> _R:
        if isinstance(seen := options.get("expect"), LayoutView):
            options = {**options, "expect": Expect(seen.round, seen.rolls)}
        return await self._sender.command(self._result, self._address, verb, {**fields, **options})


class Cashier(_Role[CashierResult]):
    """Moves one player's money in and out, and protects them."""

    def __init__(self, sender: Sender, player: str) -> None:
        self.player = checked("player", player)
        super().__init__(sender, CashierResult, "cashier", player)

    async def deposit(self, amount: int, **options: Unpack[Options]) -> CashierResult:
        """The first deposit creates the account."""
        return await self._send("deposit", options, amount=amount)

    async def withdraw(self, amount: int, **options: Unpack[Options]) -> CashierResult:
        return await self._send("withdraw", options, amount=amount)

    async def withdraw_all(self, **options: Unpack[Options]) -> CashierResult:
        """The amount is in the `Withdrawn` event. With nothing to withdraw there is no event."""
        return await self._send("withdraw", options, all=True)

    async def set_limit(
        self, kind: LimitKind, period: Period, amount: int | None, **options: Unpack[Options]
    ) -> CashierResult:
        """None lifts the limit. Tightening holds at once, and loosening after 24 hours."""
        return await self._send("set_limit", options, kind=kind, period=period, amount=amount)

    async def exclude(self, until: date | str, **options: Unpack[Options]) -> CashierResult:
        """Self-exclusion, which can be extended and never shortened."""
        return await self._send("exclude", options, until=until)

    async def freeze(self, reason: str, **options: Unpack[Options]) -> CashierResult:
        return await self._send("freeze", options, reason=reason)

    async def unfreeze(self, **options: Unpack[Options]) -> CashierResult:
        return await self._send("unfreeze", options)


class Operator(_Role[OperatorResult]):
    """Runs one table."""

    def __init__(self, sender: Sender, table: str) -> None:
        self.table = checked("table", table)
        super().__init__(sender, OperatorResult, "operator", table)

    async def open(
        self,
        rulebook: str,
        vault: int,
        *,
        min_bet: int = 1,
        max_bet: int = 10_000,
        dice_source: DiceSource = "fair",
        rules: RuleChanges | None = None,
        labels: Mapping[str, str] | None = None,
        **options: Unpack[Options],
    ) -> OperatorResult:
        terms = {"min_bet": min_bet, "max_bet": max_bet, "dice_source": dice_source, "rules": rules}
        labels = dict(labels or {})
        return await self._send("open", options, rulebook=rulebook, vault=vault, labels=labels, **terms)

    async def fund(self, amount: int, **options: Unpack[Options]) -> OperatorResult:
        return await self._send("fund", options, amount=amount)

    async def skim(self, amount: int, **options: Unpack[Options]) -> OperatorResult:
        return await self._send("skim", options, amount=amount)

    async def set_limits(self, min_bet: int, max_bet: int, **options: Unpack[Options]) -> OperatorResult:
        return await self._send("set_limits", options, min_bet=min_bet, max_bet=max_bet)

    async def pause(self, **options: Unpack[Options]) -> OperatorResult:
        return await self._send("pause", options)

    async def resume(self, **options: Unpack[Options]) -> OperatorResult:
        return await self._send("resume", options)

    async def void(
        self, round: int, reason: str, *, refund: bool = True, **options: Unpack[Options]
    ) -> OperatorResult:
        return await self._send("void", options, round=round, reason=reason, refund=refund)

    async def adjust(
        self, player: str, round: int, amount: int, reason: str, **options: Unpack[Options]
    ) -> OperatorResult:
        """From the vault to the bankroll, or back if the amount is negative."""
        return await self._send("adjust", options, player=player, round=round, amount=amount, reason=reason)

    async def unseat(self, player: str, **options: Unpack[Options]) -> OperatorResult:
        return await self._send("unseat", options, player=player)

    async def close(self, *, refund: bool = True, **options: Unpack[Options]) -> OperatorResult:
        """For good. Open rounds are voided."""
        return await self._send("close", options, refund=refund)


class Player(_Role[PlayerResult]):
    """One player at one table. `layout` is the last that they saw, if it is not known to be stale."""

    def __init__(self, sender: Sender, player: str, table: str) -> None:
        self.player, self.table = checked("player", player), checked("table", table)
        super().__init__(sender, PlayerResult, "player", player, table)
        self.layout: LayoutView | None = None

    async def _send(self, verb: str, options: Mapping[str, Any], **fields: Any) -> PlayerResult:
        try:
            result = await super()._send(verb, options, **fields)
        except LayoutChanged:
            self.layout = None
            raise
        if self.layout is None or self.layout.version <= result.layout.version:  # A replay can be old.
            self.layout = result.layout
        return result

    async def look(self) -> PlayerLayout:
        """The layout as it is now, and the bets that the player may place."""
        seen = read(PlayerLayout, await self._sender.wire.query(f"layout.{self.player}.{self.table}"))
        self.layout = seen.layout
        self._sender.verifier.promised(self.table, seen.layout.round, seen.layout.commitment)
        return seen

    async def bet(
        self,
        kind: str,
        amount: int,
        *,
        number: int | None = None,
        dice: Dice | None = None,
        **options: Unpack[PlayOptions],
    ) -> PlayerResult:
        return await self.bets(Wager(kind, amount, number, dice), **options)

    async def bets(self, *wagers: Wager, **options: Unpack[PlayOptions]) -> PlayerResult:
        """In order, all or none."""
        return await self._send("bet", options, bets=wagers)

    async def take_down(
        self,
        kind: str,
        amount: int | None = None,
        *,
        number: int | None = None,
        dice: Dice | None = None,
        **options: Unpack[PlayOptions],
    ) -> PlayerResult:
        """All of the bet, unless an amount is given."""
        return await self._send("take_down", options, kind=kind, amount=amount, number=number, dice=dice)

    async def set_working(
        self, kind: str, working: bool | None, *, number: int | None = None, **options: Unpack[PlayOptions]
    ) -> PlayerResult:
        """Call a bet on (True), off (False), or back to the rulebook's default (None)."""
        return await self._send("set_working", options, kind=kind, working=working, number=number)

    async def roll(self, client_seed: str | None = None, **options: Unpack[PlayOptions]) -> PlayerResult:
        """Roll with a fresh client seed, expecting the layout that was last seen."""
        id = options.get("id")
        id = self._sender.new_id() if id is None else id
        chosen = self._sender.chosen_for(self._address, id)
        if "expect" not in options:
            if "expect" not in chosen:
                # The commitment has to be in hand before the client seed goes out.
                seen = self.layout if self.layout and self.layout.round else (await self.look()).layout
                chosen.setdefault("expect", Expect(seen.round, seen.rolls))
            options["expect"] = chosen["expect"]
        if client_seed is None:
            client_seed = chosen.setdefault("client_seed", secrets.token_hex(16))
        options["id"] = id
        return await self._send("roll", options, client_seed=client_seed)

    async def join(self, seat: int | None = None, **options: Unpack[PlayOptions]) -> PlayerResult:
        return await self._send("join", options, seat=seat)

    async def leave(self, **options: Unpack[PlayOptions]) -> PlayerResult:
        return await self._send("leave", options)

    async def pass_dice(self, **options: Unpack[PlayOptions]) -> PlayerResult:
        return await self._send("pass_dice", options)


class Dealer(_Role[DealerResult]):
    """Reports the throws at one table with dealer's dice."""

    def __init__(self, sender: Sender, table: str) -> None:
        self.table = checked("table", table)
        super().__init__(sender, DealerResult, "dealer", table)

    async def close_bets(self, **options: Unpack[PlayOptions]) -> DealerResult:
        return await self._send("close_bets", options)

    async def open_bets(self, **options: Unpack[PlayOptions]) -> DealerResult:
        return await self._send("open_bets", options)

    async def roll(
        self, dice: Dice, *, player: str | None = None, **options: Unpack[PlayOptions]
    ) -> DealerResult:
        """At a solo table, say whose throw it was. At a shared one, close the bets first."""
        return await self._send("roll", options, dice=dice, player=player)
