"""`craps play`: the keyboard and the terminal."""

import asyncio
import os
import re
import signal
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Final

from rich.live import Live

from ...runtime.clock import now
from ..command import Flag, Player, Table
from ..output import console, fail, printable
from ..remote import CrapsCheckingDice
from .screen import draw
from .session import Session

_MAX_LINE: Final = 60
_MAX_TYPED_AHEAD: Final = 20
_TICK_SECONDS: Final = 0.5
_KEY: Final = re.compile(r"\x1b\[[0-9;]*[ -~]|\x1bO.|.", re.DOTALL)
Seat = Annotated[int | None, Flag("At a shared table; by default the lowest free.")]


class Keyboard:
    """A small line editor. Finished lines wait in `lines`."""

    def __init__(self) -> None:
        self.typed = self._last = ""
        self.lines: asyncio.Queue[str] = asyncio.Queue(_MAX_TYPED_AHEAD)

    def press(self, keys: str) -> None:
        for key in _KEY.findall(keys):
            if key in ("\r", "\n"):
                self._enter(self.typed)
                self._last, self.typed = self.typed or self._last, ""
            elif key in ("\x7f", "\b"):
                self.typed = self.typed[:-1]
            elif key in ("\x15", "\x1b"):
                self.typed = ""
            elif key in ("\x1b[A", "\x1bOA"):
                self.typed = self._last
            elif key == "\x04":
                self.quit()
            elif key.isprintable():
                self.typed = (self.typed + key)[:_MAX_LINE]

    def quit(self) -> None:
        """What was typed ahead is dropped."""
        while not self.lines.empty():
            self.lines.get_nowait()
        self._enter("quit")

    def _enter(self, line: str) -> None:
        with suppress(asyncio.QueueFull):
            self.lines.put_nowait(line)


@contextmanager
def _keys_into(keyboard: Keyboard, changed: asyncio.Event) -> Iterator[None]:
    loop, descriptor = asyncio.get_running_loop(), sys.stdin.fileno()
    handlers = dict.fromkeys((signal.SIGINT, signal.SIGTERM, signal.SIGHUP), keyboard.quit)

    def read() -> None:
        keys = b""
        with suppress(OSError):
            keys = os.read(descriptor, 1024)
        if not keys:  # The terminal is gone.
            loop.remove_reader(descriptor)
            keyboard.quit()
        keyboard.press(keys.decode(errors="ignore"))
        changed.set()

    before = termios.tcgetattr(descriptor)
    tty.setcbreak(descriptor)
    loop.add_reader(descriptor, read)
    for number, handler in (handlers | {signal.SIGWINCH: changed.set}).items():
        loop.add_signal_handler(number, handler)
    try:
        yield
    finally:
        loop.remove_reader(descriptor)
        for number in (*handlers, signal.SIGWINCH):
            loop.remove_signal_handler(number)
        with suppress(termios.error):
            termios.tcsetattr(descriptor, termios.TCSAFLUSH, before)


async def _keep_drawing(session: Session, keyboard: Keyboard, live: Live) -> None:
    while True:
        session.changed.clear()
        live.update(draw(session, keyboard.typed, live.console, now()), refresh=True)
        with suppress(TimeoutError):
            async with asyncio.timeout(_TICK_SECONDS):
                await session.changed.wait()


async def _at_the_table(session: Session) -> None:
    keyboard = Keyboard()
    live = Live(console=console, screen=True, auto_refresh=False)
    with _keys_into(keyboard, session.changed), live:
        async with asyncio.TaskGroup() as group:
            chores = session.keep_listening(), session.keep_looking(), _keep_drawing(session, keyboard, live)
            tasks = [group.create_task(chore) for chore in chores]
            while not session.done:
                await session.do(await keyboard.lines.get())
                session.changed.set()
            for task in tasks:
                task.cancel()


async def play(craps: CrapsCheckingDice, player: Player, table: Table, seat: Seat) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()) or console.is_dumb_terminal:
        fail("`craps play` needs a terminal; a program can use the client", 2)
    session = Session(craps, player, table)
    await session.sit_down(seat)
    try:
        await _at_the_table(session)
    finally:  # Even with the terminal gone, the others should not have to wait for this player.
        await session.get_up()
    if session.alarm:
        console.print(printable(session.alarm), style="bold red")
    if session.offline:
        fail(f"the backend is not answering, so {player} may still have a seat or bets at {table}")
    console.print(f"{player} leaves {table} with {session.money(session.balance, code=True)}.")
    if staked := sum(bet.stake for bet in session.bets_of(player)):
        rules, deadline = session.table.rules, session.seen.layout.deadline
        fate = "plays on"
        if deadline and rules.idle == "forfeit":
            fate = f"is forfeited unless you roll by {deadline[11:19]} UTC"
        console.print(f"{session.money(staked)} is still on the layout, and {fate}.")
