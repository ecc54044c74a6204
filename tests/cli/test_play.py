"""`craps play`: what is typed, what is drawn, and the whole thing on a pseudo-terminal."""

import asyncio
import os
import pty
import select
import signal
import subprocess
import termios
import time

import pytest
from rich.console import Console

from craps.domain.views import BetView
from craps.services.cli.play import Keyboard
from craps.services.cli.play.screen import draw
from craps.services.cli.play.session import Move, Session, parse
from craps.services.people.money import TypingError
from craps.services.runtime.clock import now
from tests.support.play import RULEBOOKS
from tests.support.servers import CRAPS, craps_environment

KINDS = {kind: rule for kind, rule in RULEBOOKS["american"].bets.items() if kind != "place_to_lose"}
BETS = [BetView("ann", "come", 6, None, 20, None), BetView("ann", "dont_pass", None, None, 5, None)]


def typed(line):
    return parse(line, KINDS, BETS)


@pytest.mark.parametrize(
    ("line", "move"),
    [
        ("pass 10", Move("bet", "pass_line", amount=10)),
        ("Don't come 1,000", Move("bet", "dont_come", amount=1000)),
        ("odds 12", Move("bet", "dont_pass_odds", amount=12)),
        ("come 6", Move("bet", "come", amount=6)),
        ("pl 6 12", Move("bet", "place", 6, amount=12)),
        ("hop 2-3 5", Move("bet", "hop", dice=(2, 3), amount=5)),
        ("take come 6", Move("take", "come", 6)),
        ("take field 6", Move("take", "field", amount=6)),
        ("off place 8", Move("off", "place", 8)),
        (" R ", Move("roll")),
        ("place 6 12 r", Move("tap", "place", 6, amount=12)),
        ("take all", Move("clear")),
        ("undo", Move("undo")),
    ],
)
def test_a_line_is_read_as_a_move(line, move):
    assert typed(line) == move


@pytest.mark.parametrize(
    "line", ["10", "place 6", "p 5", "poker 5", "pass 1.5", "pass 1,5", "pass ²", "take", "pass", "pass r"]
)
def test_a_line_that_is_unclear_bets_nothing(line):
    with pytest.raises(TypingError):
        typed(line)


def test_the_line_can_be_edited_and_recalled():
    keyboard = Keyboard()
    keyboard.press("oops\x15pass 11\x7f0\x1b[C\r\x1b[A\r")
    assert [keyboard.lines.get_nowait() for _ in range(2)] == ["pass 10"] * 2


def screen(session, width=80, height=24):
    return draw(session, "", Console(width=width, height=height), now()).plain


@pytest.mark.parametrize("rulebook", ["vault", "italian", "american", "crapless"])
async def test_the_screen_shows_the_point_the_bets_and_what_is_allowed_at_any_size(backend, rulebook):
    name = f"draw-{rulebook}"
    async with backend.client() as craps:
        await craps.operator(name).open(rulebook, 10**6, dice_source="dealer")
        await craps.cashier(name).deposit(1000)
        session = Session(craps, name, name)
        await session.sit_down()
        await session.do("pass 10")
        if session.table.rules.shared:
            await craps.dealer(name).close_bets()
        await craps.dealer(name).roll((4, 5), player=None if session.table.rules.shared else name)
        await session.do("place 6 12")
        assert "the dice were rolled first" in screen(session)
        await session.do("place 6 12")
    shown = screen(session)
    for expected in ("has 978", "the point is 9", "10 on pass_line, 12 on place 6", " ON "):
        assert expected in shown
    assert all(bet.kind in shown.partition("You may bet")[2] for bet in session.seen.allowed)
    for width, height in ((80, 24), (30, 8), (200, 60), (5, 2)):
        lines = screen(session, width, height).split("\n")
        assert len(lines) == height
        assert max(map(len, lines)) <= width


async def test_a_tap_undo_and_clear_from_the_keyboard(backend):
    async with backend.client() as craps:
        await craps.operator("keys").open("american", 10**6)
        await craps.cashier("kay").deposit(1000)
        session = Session(craps, "kay", "keys")
        await session.sit_down()
        backend.dice("keys", (4, 5))
        for line, balance in (("pass 10 r", 990), ("place 6 12", 978), ("undo", 990), ("clear", 990)):
            await session.do(line)
            assert session.balance == balance, session.notice
    assert "the point is 9" in screen(session)
    assert "nothing that can come down" in screen(session)


async def test_a_player_on_a_terminal_sees_others_live_rolls_and_is_unseated_by_ctrl_c(backend):
    ours, theirs = pty.openpty()
    before = termios.tcgetattr(theirs)

    def read_until(text):
        seen, deadline = b"", time.monotonic() + 60
        while text.encode() not in seen:
            assert time.monotonic() < deadline, seen[-3000:].decode(errors="replace")
            if select.select([ours], [], [], 0.1)[0]:
                seen += os.read(ours, 65536)

    async with backend.client() as craps:
        await craps.operator("pty").open("italian", 10**6)
        for player in ("pia", "pat"):
            await craps.cashier(player).deposit(100)
        settings = {"CRAPS_NATS": backend.url, "CRAPS_TIMEOUT": 60, "TERM": "xterm"}
        environment = craps_environment(settings | {"COLUMNS": 80, "LINES": 24, "PYTHONUTF8": 1})
        command = [*CRAPS, "play", "pia", "pty"]
        process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
        try:
            await asyncio.to_thread(read_until, "you have the dice")
            await craps.player("pat", "pty").join()
            await craps.player("pat", "pty").bet("dont_pass", 25)
            await asyncio.to_thread(read_until, "25 on dont_pass")
            os.write(ours, b"pass 10\rr\r")
            await asyncio.to_thread(read_until, "roll 1: ")
            process.send_signal(signal.SIGINT)
            await asyncio.to_thread(read_until, "pia leaves pty with")
            assert process.wait(60) == 0
            assert termios.tcgetattr(theirs) == before
            assert [seat.player for seat in (await craps.table("pty")).seats if not seat.away] == ["pat"]
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
