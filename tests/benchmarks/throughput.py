"""Commands a second and latency through NATS: the backend beside a bare echo and the library's tutorial."""

import asyncio
from contextlib import suppress

import msgspec

from craps.domain.clock import seconds_between
from craps.services.settings import now
from tests.benchmarks.growth import TABLES, names
from tests.benchmarks.load import closed_loop, full_table, open_loop, percentile, seated
from tests.benchmarks.report import report
from tests.benchmarks.rig import running

PLAYERS = names("p", 0, 256)


def described(result):
    return f"{result.rate:,.0f}/s, p50 {result.ms(0.5):.2f} ms, p99 {result.ms(0.99):.1f} ms"


async def peak(rig, solos, seconds):
    await rig.measure(closed_loop(rig.caller, solos, 1))
    return await rig.measure(closed_loop(rig.caller, solos, seconds))


async def baseline(service, postgres, seconds):
    """At full load, and for one caller alone."""
    async with running(service, postgres) as rig:
        solos = seated(TABLES, PLAYERS)
        return await peak(rig, solos, seconds), await peak(rig, solos[:1], seconds / 2)


async def run(label, postgres, seconds, echo):
    library, library_alone = await baseline("library", postgres, seconds)
    report(f"{label}: library", described(library))
    async with running("craps", postgres) as rig:
        await rig.caller.open(TABLES, PLAYERS)
        solos = seated(TABLES, PLAYERS)
        await rig.measure(closed_loop(rig.caller, solos, 2))
        sizes, cpu, memory = rig.stored_bytes(), rig.cpu(), rig.megabytes()
        ours = await rig.measure(closed_loop(rig.caller, solos, seconds))
        spent = ", ".join(
            f"{name} {(used - cpu[name]) / ours.commands * 1e6:.0f}" for name, used in rig.cpu().items()
        )
        events, views = (
            (after - before) / ours.commands for after, before in zip(rig.stored_bytes(), sizes, strict=True)
        )
        times, least = ours.rate / library.rate, 8 if postgres else 5
        report(f"{label}: craps", described(ours))
        report(f"{label}: craps / library", f"{times:.1f} ×", f"{least} ×", times >= least)
        share = ours.rate / echo.rate
        report(f"{label}: craps / echo", f"{share:.0%}", None if postgres else "(a goal) 50%", share >= 0.5)
        report(f"{label}: CPU µs a command", spent)
        report(f"{label}: bytes a command", f"{events:,.0f} in the store, {views:,.0f} in read models")
        await one_caller(label, rig, solos[:1], seconds / 2, library_alone)
        await half_load(label, rig, solos, seconds, ours.rate / 2)
        report(f"{label}: memory", f"{memory:.0f} MB at first, {rig.megabytes():.0f} MB at last")
    await hot_table(label, postgres, seconds, ours)
    await italian(label, postgres, seconds)
    if postgres:
        await two_workers(postgres, seconds, ours)


async def one_caller(label, rig, solos, seconds, library):
    ours, theirs = (await peak(rig, solos, seconds)).ms(0.5), library.ms(0.5)
    report(f"{label}: one caller, median", f"{ours:.2f} ms", f"the library's {theirs:.2f} ms", ours <= theirs)


async def half_load(label, rig, solos, seconds, rate):
    relayed, projected = [], []

    async def published(message):
        relayed.append(seconds_between(msgspec.json.decode(message.data)["time"], now()))

    async def watch_projections():
        while True:
            projected.append(await asyncio.to_thread(rig.projection_lag))
            await asyncio.sleep(0.023)

    # One table's endings are sample enough, and the whole stream would load the generator.
    feed = await rig.caller.connection.subscribe(f"craps.v1.event.table.{TABLES[0]}.RoundEnded", cb=published)
    watcher = asyncio.create_task(watch_projections())
    result = await rig.measure(open_loop(rig.caller, solos, seconds, rate))
    watcher.cancel()
    with suppress(asyncio.CancelledError):
        await watcher
    await feed.unsubscribe()
    report(f"{label}: at half of the peak", described(result), "p99 25 ms", result.ms(0.99) < 25)
    for name, lags in (("read models", projected), ("relay", relayed)):
        lag = 1000 * percentile(lags, 0.99)
        report(f"{label}: there, {name} behind, p99", f"{lag:.0f} ms", "100 ms", lag < 100)


async def hot_table(label, postgres, seconds, spread):
    async with running("craps", postgres) as rig:
        await rig.caller.open(TABLES[:1], PLAYERS)
        result = await peak(rig, seated(TABLES[:1], PLAYERS), seconds)
    share = result.rate / spread.rate
    report(f"{label}: one hot table", f"{result.rate:,.0f}/s, {share:.0%} of 16 tables", "80%", share >= 0.8)


async def italian(label, postgres, seconds):
    async with running("craps", postgres) as rig:
        await rig.caller.open(TABLES, PLAYERS, "italian")
        seats = {table: PLAYERS[index::16] for index, table in enumerate(TABLES)}
        for table, players in seats.items():
            for player in players:
                await rig.caller.send(f"player.{player}.{table}.join")
        before = rig.store.head()
        result = await rig.measure(
            asyncio.gather(*(full_table(rig.caller, *at, seconds) for at in seats.items()))
        )
        events = (rig.store.head() - before - result.commands) / result.seconds
        figure = f"{described(result)}; {events:,.0f} events/s; peak {rig.megabytes('VmHWM'):.0f} MB"
    report(f"{label}: 16 full italian tables", figure)


async def two_workers(postgres, seconds, one):
    async with running("craps", postgres, workers=2) as rig:
        await rig.caller.open(TABLES, PLAYERS)
        result = await peak(rig, seated(TABLES, PLAYERS), seconds)
        conflicts = rig.metric("craps_conflicts_total") / rig.metric("craps_appends_total")
    share = result.rate / one.rate
    report("PostgreSQL: two workers", f"{result.rate:,.0f}/s, {share:.0%} of one", "100%", share >= 1)
    report("PostgreSQL: two workers, appends in conflict", f"{conflicts:.2%}", "1%", conflicts < 0.01)
