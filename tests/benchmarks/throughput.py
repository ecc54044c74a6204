"""Commands a second and latency through NATS: the backend beside a bare echo and the library's tutorial.

A shared machine's speed drifts, so the services take several short turns, and each figure is a median.
"""

import asyncio
from collections import defaultdict
from contextlib import suppress
from statistics import median

import msgspec

from craps.domain.clock import seconds_between
from craps.services.runtime.clock import now
from tests.benchmarks.growth import TABLES, names
from tests.benchmarks.load import closed_loop, full_table, open_loop, percentile, seated
from tests.benchmarks.report import report
from tests.benchmarks.rig import running

PLAYERS = names("p", 0, 256)


class Figures:
    def __init__(self, postgres, seconds):
        self.postgres, self.seconds = postgres, seconds
        self.samples = defaultdict(list)

    def note(self, name, value):
        self.samples[name].append(value)

    def note_result(self, name, result):
        self.note(name, result.rate)
        self.note(f"{name} p50", result.ms(0.5))
        self.note(f"{name} p99", result.ms(0.99))

    def __getitem__(self, name):
        return median(self.samples[name])

    def described(self, name):
        spread = f"{min(self.samples[name]):,.0f} to {max(self.samples[name]):,.0f}"
        p50, p99 = self[f"{name} p50"], self[f"{name} p99"]
        return f"{self[name]:,.0f}/s ({spread}), p50 {p50:.1f} ms, p99 {p99:.1f} ms"

    async def peak(self, name, rig, solos, share=1.0):
        await rig.measure(closed_loop(rig.caller, solos, 0.5))
        result = await rig.measure(closed_loop(rig.caller, solos, self.seconds * share))
        self.note_result(name, result)
        return result


async def baselines(figures):
    async with running("echo") as rig:
        await figures.peak("echo", rig, seated(TABLES, PLAYERS), 0.5)
    async with running("library", figures.postgres) as rig:
        await figures.peak("library", rig, seated(TABLES, PLAYERS), 0.5)
        await figures.peak("library alone", rig, seated(TABLES, PLAYERS[:1]), 0.25)


async def sixteen_tables(figures):
    async with running("craps", figures.postgres) as rig:
        await rig.caller.open(TABLES, PLAYERS)
        solos = seated(TABLES, PLAYERS)
        await rig.measure(closed_loop(rig.caller, solos, 1))
        sizes, cpu = rig.stored_bytes(), rig.cpu()
        result = await rig.measure(closed_loop(rig.caller, solos, figures.seconds))
        figures.note_result("craps", result)
        for name, used in rig.cpu().items():
            figures.note(f"cpu {name}", (used - cpu[name]) / result.commands * 1e6)
        for name, after, before in zip(("store", "read models"), rig.stored_bytes(), sizes, strict=True):
            figures.note(f"bytes {name}", (after - before) / result.commands)
        await figures.peak("alone", rig, solos[:1], 0.25)
        await half_load(figures, rig, solos, result.rate / 2)
        figures.note("memory", rig.megabytes("VmHWM"))


async def half_load(figures, rig, solos, rate):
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
    figures.note_result("half", await rig.measure(open_loop(rig.caller, solos, figures.seconds, rate)))
    watcher.cancel()
    with suppress(asyncio.CancelledError):
        await watcher
    await feed.unsubscribe()
    figures.note("read models", 1000 * percentile(projected, 0.99))
    figures.note("relay", 1000 * percentile(relayed, 0.99))


async def hot_table(figures):
    async with running("craps", figures.postgres) as rig:
        await rig.caller.open(TABLES[:1], PLAYERS)
        await figures.peak("hot", rig, seated(TABLES[:1], PLAYERS))


async def two_workers(figures):
    async with running("craps", figures.postgres, workers=2) as rig:
        await rig.caller.open(TABLES, PLAYERS)
        await figures.peak("two", rig, seated(TABLES, PLAYERS))
        figures.note("conflicts", rig.metric("craps_conflicts_total") / rig.metric("craps_appends_total"))


async def italian(figures):
    async with running("craps", figures.postgres) as rig:
        await rig.caller.open(TABLES, PLAYERS, "italian")
        seats = {table: PLAYERS[index::16] for index, table in enumerate(TABLES)}
        await rig.caller.send_all((f"player.{p}.{table}.join", "") for table in seats for p in seats[table])
        shooters = {table: await rig.caller.shooter(table) for table in seats}
        before = rig.store.head()
        tables = (full_table(rig.caller, t, seats[t], shooters[t], figures.seconds) for t in seats)
        result = await rig.measure(asyncio.gather(*tables))
        figures.note_result("italian", result)
        figures.note("italian events", (rig.store.head() - before - result.commands) / result.seconds)
        figures.note("memory", rig.megabytes("VmHWM"))


async def run(label, postgres, seconds, turns):
    figures = Figures(postgres, seconds)
    for _ in range(turns):
        for measure in (baselines, sixteen_tables, *([two_workers] if postgres else []), hot_table):
            await measure(figures)
    await italian(figures)
    show(label, figures)


def show(label, figures):
    def line(name, *verdict):
        report(f"{label}: {name}", *verdict)

    for service in ("echo", "library", "craps"):
        line(service, figures.described(service))
    ours, least = figures["craps"], 8 if figures.postgres else 5
    line(
        "craps / library",
        f"{ours / figures['library']:.1f} ×",
        f"{least} ×",
        ours >= least * figures["library"],
    )
    goal = None if figures.postgres else "(a goal) 50%"
    line("craps / echo", f"{ours / figures['echo']:.0%}", goal, ours >= figures["echo"] / 2)
    alone, theirs = figures["alone p50"], figures["library alone p50"]
    line("one caller, median", f"{alone:.2f} ms", f"the library's {theirs:.2f} ms", alone <= theirs)
    line("at half of the peak", figures.described("half"), "p99 25 ms", figures["half p99"] < 25)
    for name in ("read models", "relay"):
        line(f"there, {name} behind, p99", f"{figures[name]:.0f} ms", "100 ms", figures[name] < 100)
    line(
        "one hot table",
        f"{figures['hot']:,.0f}/s, {figures['hot'] / ours:.0%}",
        "80%",
        figures["hot"] >= 0.8 * ours,
    )
    if figures.postgres:
        line(
            "two workers",
            f"{figures['two']:,.0f}/s, {figures['two'] / ours:.0%}",
            "100%",
            figures["two"] >= ours,
        )
        line("their appends in conflict", f"{figures['conflicts']:.2%}", "1%", figures["conflicts"] < 0.01)
    line(
        "16 full italian tables", f"{figures.described('italian')}; {figures['italian events']:,.0f} events/s"
    )
    for title, unit in (("cpu", "CPU µs a command"), ("bytes", "bytes a command")):
        parts = [name for name in figures.samples if name.startswith(title)]
        line(unit, ", ".join(f"{name.removeprefix(title + ' ')} {figures[name]:,.0f}" for name in parts))
    memory = max(figures.samples["memory"])
    line("peak memory", f"{memory:.0f} MB", "400 MB", memory < 400)
