"""The programs in examples/, against a real backend."""

import asyncio
import runpy
import sqlite3
import subprocess
import sys
from contextlib import aclosing

import nats
import pytest

from craps.services.client import Cashier, refusals
from craps.services.messages.subjects import STREAM
from craps.services.testing import Sandbox
from tests.support.servers import craps_environment
from tests.support.tools import CHECKOUT


@pytest.fixture(scope="module")
def backend():
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
async def craps(backend):
    async with backend.client() as client:
        yield client


def load(name):
    return runpy.run_path(str(CHECKOUT / "examples" / f"{name}.py"))


def run(backend, name, *args):
    command = [sys.executable, CHECKOUT / "examples" / f"{name}.py", *args]
    environment = craps_environment({"CRAPS_NATS": backend.url})
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=120, check=True
    ).stdout


def test_the_first_bet_can_be_run_twice(backend):
    assert "round 1 are proved fair" in run(backend, "first_bet")
    assert "round 2 are proved fair" in run(backend, "first_bet")


def test_the_wallet_buys_in_and_cashes_out(backend, tmp_path):
    assert run(backend, "game_wallet", tmp_path / "game.db").splitlines() == [
        "bought in: 300 is left in cash",
        "cashed out: 500 in cash",
    ]


class Crash(BaseException):
    pass


@pytest.mark.parametrize("sent", [False, True], ids=["before sending", "after sending"])
async def test_a_wallet_that_crashes_loses_and_makes_no_money(craps, tmp_path, monkeypatch, sent):
    wallet_at, path, player = load("game_wallet")["Wallet"], tmp_path / "game.db", f"crash-{sent}"
    wallet_at(path, craps).enrol(player, 500)

    async def crash_in(method, transfer):
        real = getattr(Cashier, method)

        async def crashing(*args, **options):
            if sent:
                await real(*args, **options)
            raise Crash

        with monkeypatch.context() as patch, pytest.raises(Crash):
            patch.setattr(Cashier, method, crashing)
            await transfer(wallet_at(path, craps))
        restarted = wallet_at(path, craps)
        await asyncio.gather(restarted.recover(), restarted.recover())
        return restarted.cash(player), (await craps.bankroll(player)).balance

    assert await crash_in("deposit", lambda wallet: wallet.buy_in(player, 200)) == (300, 200)
    assert await crash_in("withdraw_all", lambda wallet: wallet.cash_out(player)) == (500, 0)
    await craps.cashier(player).freeze("a chargeback")
    wallet = wallet_at(path, craps)
    assert isinstance(await wallet.buy_in(player, 100), refusals.AccountFrozen)
    assert wallet.cash(player) == 500


async def test_the_display_follows_a_live_table_from_a_snapshot(craps):
    await craps.operator("live").open("italian", 10_000, dice_source="dealer")
    await craps.cashier("liv").deposit(100)
    player, dealer = craps.player("liv", "live"), craps.dealer("live")
    await player.join()
    await player.bet("pass_line", 10)
    async with asyncio.timeout(60), aclosing(load("live_display")["boards"](craps, "live")) as boards:
        assert str(await anext(boards)) == "point off | rolls [] | liv 10 | place your bets"
        await player.bet("any_seven", 5)
        await dealer.close_bets()
        await dealer.roll((2, 2))
        last = await dealer.close_bets()
        async for board in boards:
            if board.version == last.layout.version:
                break
    assert str(board) == "point 4 | rolls [4] | liv 10 | NO MORE BETS"


async def test_the_analytics_consumer_counts_each_bet_once_though_it_loses_its_place(backend, craps):
    consume, db = load("analytics")["consume"], sqlite3.connect(":memory:")
    db.executescript(load("analytics")["SCHEMA"])
    await craps.operator("counted").open("italian", 10_000, dice_source="dealer")
    await craps.cashier("cy").deposit(100)
    await craps.player("cy", "counted").join()
    admin = await nats.connect(backend.url)
    for bets in (1, 2):
        await craps.player("cy", "counted").bet("any_craps", 10)
        await craps.dealer("counted").close_bets()
        await craps.dealer("counted").roll((3, 4))
        async with asyncio.timeout(60):
            while (found := db.execute("SELECT net FROM bets WHERE kind = 'any_craps'").fetchall()) == [
                (-10,)
            ] * (bets - 1):
                await consume(craps, db, 0.3)
        assert found == [(-10,)] * bets
        await admin.jetstream().delete_consumer(STREAM, "house-result")
    await admin.close()
