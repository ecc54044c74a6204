"""One round's query, `craps audit --all` and `craps rebuild`, on a small store and a large one."""

import argparse
import random
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.checkpoints import sign_all
from benchmarks.history import build
from benchmarks.report import report
from benchmarks.rig import cpu_seconds
from craps.services.audit.round_reader import answer_round
from craps.services.messages.replies import MAX_REPLY_BYTES
from craps.services.messages.requests import answer
from craps.services.messages.round_audit import AskRound
from craps.services.store import opened
from tests.support.servers import CRAPS, PostgresServer, craps_environment

SMALL = 30_000


def query_ms(store, read_models):
    """The median and the slowest of 500 rounds, as the server answers them, without NATS."""
    with read_models.reading() as reader:
        rounds = reader.select("SELECT table_name, round FROM rounds")
    times = []
    for table, number in random.Random(0).choices(rounds, k=500):
        started = time.perf_counter()
        body = answer(answer_round(store, read_models, AskRound(number), table, MAX_REPLY_BYTES)).body
        times.append(1000 * (time.perf_counter() - started))
        assert b'"problems":[]' in body
    return statistics.median(times), max(times)


def family(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(descendant for child in children for descendant in family(int(child)))]


def timed(*args):
    """Seconds that a command takes, its busiest process's CPU seconds, and all their peak MB. Linux only."""
    started, peaks, cpu = time.perf_counter(), {}, 0
    with subprocess.Popen(
        [*CRAPS, *map(str, args)], env=craps_environment(), stdout=subprocess.DEVNULL
    ) as run:
        while run.poll() is None:
            try:
                for pid in family(run.pid):
                    peaks[pid] = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
                    cpu = max(cpu, cpu_seconds(pid))
            except (OSError, IndexError):
                pass  # One of them has just ended.
            time.sleep(0.05)
    assert run.returncode == 0, f"craps {args[0]} failed"
    return time.perf_counter() - started, cpu, sum(peaks.values()) / 1024


def measure(label, data, db, size):
    data.mkdir()
    with opened(data, db, create=True) as (store, read_models):
        events = build(store, data, size)
        read_models.catch_up(store)
        sign_all(store, data)  # So that the audit has a checkpoint to hash the tree for.
        median, slowest = query_ms(store, read_models)
    label = f"{label}, {events:,} events"
    report(f"{label}: round query", f"{median:.1f} ms, slowest {slowest:.1f} ms", "under 50 ms", slowest < 50)
    for command in (("audit", "--all"), ("rebuild",)) if size > SMALL else ():
        seconds, cpu, megabytes = timed(*command, "--data", data, *(("--db", db) if db else ()))
        figure = f"{events / seconds:,.0f} events/s ({events / cpu:,.0f} by CPU time) in {megabytes:.0f} MB"
        met = events / seconds >= 50_000 and megabytes < 300
        report(f"{label}: {' '.join(command)}", figure, "50,000/s, under 300 MB", met)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--db", choices=["sqlite", "postgres"], default="sqlite")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        postgres = None
        if options.db == "postgres":
            postgres = stack.enter_context(PostgresServer(stack.enter_context(tempfile.TemporaryDirectory())))
        for size in sorted({SMALL, options.events}):
            db = postgres.new_database() if postgres else None
            measure("PostgreSQL" if db else "SQLite", Path(folder, str(size)), db, size)


if __name__ == "__main__":
    main()
