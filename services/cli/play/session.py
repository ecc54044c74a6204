"""One player's time at a table: what they see, what they type, and what their moves do."""

import asyncio
import re
from collections import deque
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Final

from msgspec import Struct

from ....domain import events as ev
from ....domain.clock import seconds_between
from ....domain.dice import Dice
from ....domain.rulebooks.rules import BetRule
from ....domain.views import BetView, TableView
from ...client import Client, ClientError, OutcomeUnknown, PlayerResult, Unfair, Unreachable, Wager
from ...client.refusals import LayoutChanged
from ...messages.replies import PlayerLayout
from ...people.money import Currency, TypingError, parse_amount, parse_currency, parse_money, show_money
from ...runtime.clock import now
from ..output import colour_of, tell

MAX_STORY: Final = 200
_POLL_SECONDS: Final = 2  # For a login that may not see events, and for those that a watch misses.
_SETTLE_SECONDS: Final = 0.05
_OWN_ROUNDS: Final = 16  # A solo table's events are everyone's, and can lag a few rounds behind the replies.
_ALONE: Final = {
    **dict.fromkeys(("r", "roll"), "roll"),
    **dict.fromkeys(("q", "quit", "exit", "leave"), "quit"),
    **dict.fromkeys(("?", "h", "help"), "help"),
    **dict.fromkeys(("clear", "take all"), "clear"),
    **dict.fromkeys(("u", "undo", "take new"), "undo"),
    "dice": "dice",
    "sit": "sit",
}
_ON_A_BET: Final = ("bet", "take", "on", "off", "auto")
_SHORT: Final = {"pass": "pass_line", "dont": "dont_pass", "hard": "hardway"}


class Move(Struct, frozen=True):
    verb: str
    kind: str = ""
    number: int | None = None
    dice: Dice | None = None
    amount: int | None = None


def parse(line: str, kinds: Mapping[str, BetRule], own: Collection[BetView], decimals: int = 0) -> Move:
    """`kinds` are the table's, and `own` are the player's bets. An amount is typed as it is shown."""
    words = line.lower().replace("'", "").split()
    if alone := _ALONE.get(" ".join(words)):
        return Move(alone)
    verb = words.pop(0) if words and words[0] in _ON_A_BET else "bet"
    rolls = verb == "bet" and len(words) > 2 and _ALONE.get(words[-1]) == "roll"
    if rolls:
        words.pop()
    name = []
    while words and not words[0][0].isdigit():
        name.append(words.pop(0))
    if not name:
        raise TypingError("name a bet, as in `pass 10`; ? lists the commands")
    kind = _kind("_".join(name), kinds, {bet.kind for bet in own})
    dice, numbered = None, kinds[kind].takes == "number"
    if words and (faces := re.fullmatch(r"([1-6])-([1-6])", words[0])):
        dice, words = (int(faces[1]), int(faces[2])), words[1:]
    if any("-" in word for word in words):
        raise TypingError("numbers and amounts are whole numbers, and dice are written 2-3")
    if any(len(word) == 3 and word[0] == "0" for word in words[1:]):
        raise TypingError("a space ends a number here: write 5000 or 5,000")
    # In `take come 6`, the 6 is where the bet stands, if the player has one there.
    mine = {str(bet.number) for bet in own if bet.kind == kind}
    leads = numbered or len(words) == 2 or (verb != "bet" and bool(mine & set(words[:1])))
    number = parse_amount(words.pop(0)) if words and leads else None
    numbers = [parse_money(word, decimals) for word in words]
    fits = {"bet": (1,), "take": (0, 1)}.get(verb, (0,))
    if len(numbers) not in fits or (numbered and number is None):
        amount = {"bet": " AMOUNT", "take": " [AMOUNT]"}.get(verb, "")
        shape = f"{verb} {kind}{' NUMBER' * numbered}{amount}".removeprefix("bet ")
        raise TypingError(f"that is written `{shape}`")
    return Move("tap" if rolls else verb, kind, number, dice, numbers[0] if numbers else None)


def _kind(name: str, kinds: Collection[str], flats: Collection[str]) -> str:
    if name == "odds" and name not in kinds:
        name = "dont_pass_odds" if "dont_pass" in flats and "pass_line" not in flats else "pass_odds"
    by_lower = {kind.lower(): kind for kind in kinds}
    if exact := by_lower.get(name) or by_lower.get(_SHORT.get(name, "")):
        return exact
    found = [kind for lower, kind in by_lower.items() if lower.startswith(name)]
    if len(found) != 1:
        choice = " or ".join(found)
        raise TypingError(f"{name} could be {choice}" if found else f"this table has no bet called {name}")
    return found[0]


class Session:
    """The state behind the screen. Replies and events feed it, and `screen.draw` shows it."""

    table: TableView
    seen: PlayerLayout
    balance: int
    currency: Currency | None
    decimals: int

    def __init__(self, craps: Client, player: str, table: str) -> None:
        self._craps, self._seat = craps, craps.player(player, table)
        self.player = player
        self.story: dict[int, tuple[str, str]] = {}  # Text and style, by the table's version.
        self.rolls: dict[int, ev.DiceRolled] = {}
        self.notice = "", ""
        self.seconds_ahead = 0.0  # Of the server's clock, which is the one that counts.
        self.alarm = ""  # It stays on the screen.
        self.offline = self.helping = self.done = False
        self.changed = asyncio.Event()
        self._stale = asyncio.Event()
        self._looking = asyncio.Lock()
        self._rounds: deque[int] = deque(maxlen=_OWN_ROUNDS)

    @property
    def seated(self) -> bool:
        return any(seat.player == self.player and not seat.away for seat in self.table.seats)

    def bets_of(self, player: str) -> list[BetView]:
        return [bet for bet in self.seen.layout.bets if bet.player == player]

    def money(self, amount: int, *, code: bool = False) -> str:
        return show_money(amount, self.currency, code=code)

    async def sit_down(self, seat: int | None = None) -> None:
        health = await self._craps.query("health")  # What a typed amount means depends on it.
        self.currency = parse_currency(health.get("currency"), health.get("decimals"))
        self.decimals = health.get("decimals") or 0
        await self.look()
        if self.table.rules.shared and (seat is not None or not self.seated):
            self._took(await self._seat.join(seat))
            await self.look()

    async def get_up(self) -> None:
        """Sets `offline` if the backend does not answer."""
        try:
            if self.seated and self.table.status != "closed":
                await self._seat.leave()
        except (OutcomeUnknown, Unreachable):
            self.offline = True
        else:
            await self._look_or_say_why()

    async def look(self) -> None:
        async with self._looking:
            table = await self._craps.table(self._seat.table)
            seen = await self._craps.layout(self.player, table.table)
            self.balance = (await self._craps.bankroll(self.player)).balance
            self.table, self.seen, self.offline = table, seen, False
            self.seconds_ahead = seconds_between(now(), seen.layout.now) if seen.layout.now else 0
            self._own(seen.layout.round)
        self.changed.set()

    async def keep_looking(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._stale.wait()
            await asyncio.sleep(_SETTLE_SECONDS)  # One command's events come together.
            self._stale.clear()
            await self._look_or_say_why()

    async def _look_or_say_why(self) -> None:
        try:
            await self.look()
        except Unfair as unfair:
            self.alarm = f"UNFAIR: {unfair}"
        except ClientError:
            self.offline = True
        self.changed.set()

    async def keep_listening(self) -> None:
        with suppress(ClientError):
            async with self._craps.watch(table=self._seat.table) as watch:
                while True:
                    try:
                        delivery = await anext(watch)
                    except Unfair as unfair:
                        self.alarm = f"UNFAIR: {unfair}"
                        continue
                    if delivery.restored_to is not None:
                        self.story, self.rolls = {}, {}
                    if self._concerns_us(delivery.event):
                        self._note([delivery.event], delivery.verified)
                        self._stale.set()

    def _concerns_us(self, event: ev.Event) -> bool:
        if self.table.rules.shared or not isinstance(event, ev.RoundEvent):
            return not isinstance(event, ev.VaultFunded | ev.VaultSkimmed)
        if isinstance(event, ev.RoundStarted) and event.player == self.player:
            self._own(event.round)
        return event.round in self._rounds or getattr(event, "player", None) == self.player

    def _own(self, round: int | None) -> None:
        if round and round not in self._rounds:
            self._rounds.append(round)

    def _note(self, events: Iterable[ev.Event], verified: bool) -> None:
        for event in events:
            if isinstance(event, ev.RoundEnded) and verified:
                self.story[event.version] = f"{tell(event, self.currency)} ✓ dice checked", "dim"
            else:
                self.story.setdefault(event.version, (tell(event, self.currency), colour_of(event)))
            if isinstance(event, ev.DiceRolled):
                self.rolls[event.version] = event
        self.story = dict(sorted(self.story.items())[-MAX_STORY:])
        self.rolls = dict(sorted(self.rolls.items())[-MAX_STORY:])

    def _took(self, result: PlayerResult) -> None:
        self._note(result.events, bool(result.verified))

    async def do(self, line: str) -> None:
        self.notice, self.helping = ("", ""), False
        if not line.strip():
            return
        try:
            move = parse(line, self.table.rules.bets, self.bets_of(self.player), self.decimals)
            if move.verb in ("help", "quit"):
                self.helping, self.done = move.verb == "help", move.verb == "quit"
                return
            self._took(await self._make(move))
        except LayoutChanged:
            self.notice = "the dice were rolled first, or a round began, so that was not done", "yellow"
        except Unfair as unfair:
            self.alarm = f"UNFAIR: {unfair}"
        except OutcomeUnknown:
            self.notice = "no answer, so it may be done or not: check the layout before you repeat it", "red"
        except (TypingError, ClientError) as error:
            self.notice = getattr(error, "message", str(error)), "yellow"
        await self._look_or_say_why()

    async def _make(self, move: Move) -> PlayerResult:
        # A move is for the layout on the screen. Another player's first bet is no reason to refuse it.
        seat, shown = self._seat, self.seen.layout
        kind, number, dice, expect = move.kind, move.number, move.dice, shown if shown.round else None
        match move:
            case Move(verb="bet", amount=int(amount)):
                return await seat.bet(kind, amount, number=number, dice=dice, expect=expect)
            case Move(verb="tap", amount=int(amount)):
                return await seat.tap(Wager(kind, amount, number, dice), expect=shown)
            case Move(verb="clear" | "undo"):
                take = seat.take_down_all if move.verb == "clear" else seat.take_down_new
                if not (result := await take(expect=expect)).events:
                    self.notice = "you have nothing that can come down", "yellow"
                return result
            case Move(verb="take"):
                return await seat.take_down(kind, move.amount, number=number, dice=dice, expect=expect)
            case Move(verb="on" | "off" | "auto"):
                working = None if move.verb == "auto" else move.verb == "on"
                return await seat.set_working(kind, working, number=number, expect=expect)
            case Move(verb="roll"):
                return await seat.roll(expect=shown)
        return await (seat.pass_dice() if move.verb == "dice" else seat.join())
