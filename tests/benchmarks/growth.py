"""The same load against ten times the history, the players, or the open rounds at one table."""

import asyncio
import time
from itertools import count

import nats

from craps.domain import commands as cmd
from craps.services.engine import Engine
from craps.services.keys import Keyring
from craps.services.requests import Request, command_route
from craps.services.settings import now
from tests.benchmarks.load import PASS_LINE, closed_loop, seated
from tests.benchmarks.report import report
from tests.benchmarks.rig import running

TABLES = [f"t{n}" for n in range(16)]


def names(prefix, start, stop):
    return [f"{prefix}{n}" for n in range(start, stop)]


def play_directly(rig, solos, commands):
    """Make history beside the server, without the bus. It is the same play, only sooner."""
    engine = Engine(rig.store, {}, Keyring(rig.folder / "data", None).read, now)
    routes = [
        (command_route(f"craps.v1.{s.subject}.bet"), command_route(f"craps.v1.{s.subject}.roll"))
        for s in solos
    ]
    wagers, ids = (cmd.Wager("pass_line", 10),), count(time.time_ns())
    for turn in range(commands // len(solos)):
        requests = [
            Request(bet, cmd.PlaceBets(wagers, id=f"{next(ids):032x}"))
            if solo.idle
            else Request(roll, cmd.RollDice("0" * 16, id=f"{next(ids):032x}"))
            for solo, (bet, roll) in zip(solos, routes, strict=True)
        ]
        for solo, reply in zip(solos, engine.run(requests), strict=True):
            if reply.code:
                raise RuntimeError(reply.message)
            solo.idle = b'"round":null,"rolls"' in reply.body
        if turn % 20 == 0:
            engine.tidy()


def events_in(rig):
    with rig.store.database.reading() as session:
        return session.select("SELECT count(*) FROM stored_events WHERE topic <> 'v1.Receipt'")[0][0]


async def restart_seconds(rig, solo):
    """From starting the process, after a kill -9, to the answer to a command."""
    worker = rig.workers[0]
    worker.kill()
    started = time.perf_counter()
    worker.start(wait=False)
    while True:
        try:
            await solo.move(rig.caller)
            return time.perf_counter() - started
        except nats.errors.NoRespondersError:
            await asyncio.sleep(0.01)


async def history(rig, size, state):
    if not state:
        await rig.caller.open(TABLES, players := names("p", 0, 256))
        state += seated(TABLES, players)
    await asyncio.to_thread(play_directly, rig, state, int((size - events_in(rig)) / 2.02))
    return state


async def players(rig, size, state):
    await rig.caller.open([] if state else TABLES, new := names("p", len(state), size))
    state += seated(TABLES, new)
    await rig.caller.send_all((f"{solo.subject}.bet", PASS_LINE) for solo in state[-len(new) :])
    for solo in state[-len(new) :]:
        solo.idle = False
    return state


async def open_rounds(rig, size, state):
    if not state:
        await rig.caller.open(TABLES[:1], active := names("p", 0, 256))
        state += seated(TABLES[:1], active)
    await rig.caller.open(
        [], idlers := names(f"idle{size}-", 0, size if size < 10_000 else size - size // 10)
    )
    await rig.caller.send_all((f"player.{player}.{TABLES[0]}.bet", PASS_LINE) for player in idlers)
    return state


GROWTH = {"events": (history, 5_000_000), "players": (players, 100_000), "open rounds": (open_rounds, 50_000)}


async def run(label, postgres, seconds):
    for what, (grow, size) in GROWTH.items():
        async with running("craps", postgres) as rig:
            state, rates = [], []
            for step in (size // 10, size):
                solos = await grow(rig, step, state)
                await rig.caught_up()
                await rig.measure(closed_loop(rig.caller, solos, 1))
                rates.append((await rig.measure(closed_loop(rig.caller, solos, seconds))).rate)
            peak, restart = rig.megabytes("VmHWM"), await restart_seconds(rig, solos[0])
        name, ratio = f"{label}: {size:,} {what}", rates[1] / rates[0]
        report(name, f"{rates[1]:,.0f}/s, {ratio:.0%} of {rates[0]:,.0f}/s at a tenth", "80%", ratio >= 0.8)
        report(f"{name}, restart", f"{restart:.2f} s", "3 s", restart < 3)
        report(f"{name}, peak memory", f"{peak:.0f} MB", "400 MB", peak < 400)
