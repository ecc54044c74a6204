"""How fast a worker rolls a restored store forward from the stream, and in how much memory.

python -m benchmarks.recovery --events 300000
"""

import argparse
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

from benchmarks.history import build
from benchmarks.rig import cpu_seconds, family, megabytes
from craps.services.ops.backup import back_up
from craps.services.ops.restore import Restore
from craps.services.runtime.clock import now
from craps.services.store import opened
from craps.services.store.holds import restore_hold
from craps.services.store.keyring import Keyring
from tests.support.servers import Backend, NatsServer, PostgresServer
from tests.worker.caller import STREAM, Caller

PATIENCE_SECONDS = 3600


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def play_and_publish(folder, url, wanted):
    """Back a new store up, and then put so many events into it and its stream."""
    with Backend(folder / "old", url), opened(folder / "old", None) as (store, _):
        wait_for(store.last_pulse)
        back_up(store, folder / "backup", now())
    with opened(folder / "old", None) as (store, _):
        events = build(store, folder / "old", wanted)
    with Backend(folder / "old", url, args=("--roles", "relay"), wait=False), Caller(url) as caller:
        wait_for(lambda: caller.wait_for(caller.jetstream.stream_info(STREAM)).state.messages == events)
    return events


def recover(folder, url, db, events):
    data = folder / "new"
    Restore(data, db, Keyring(data, None)).from_backup(folder / "backup", folder / "old/seed.key")
    with opened(data, db) as (store, _), Backend(data, url, db, wait=False) as worker:
        began = time.monotonic()
        wait_for(lambda: not (hold := restore_hold(store.database)) or hold.recovery.gap)
        seconds, cpu = time.monotonic() - began, cpu_seconds(worker.pid)
        (recovery,) = store.identity().recoveries.values()
        assert (recovery.events, recovery.gap) == (events, "")
        worker.start_seconds = PATIENCE_SECONDS
        worker.wait_until_ready()
        served = time.monotonic() - began
        peaks = " + ".join(f"{megabytes(pid, 'VmHWM'):.0f}" for pid in family(worker.pid))
    print(
        f"{events:,} events rolled forward {seconds:.1f} s after the start: {events / seconds:,.0f} a second"
    )
    print(f"  {cpu:.1f} s of the worker's CPU; its processes peaked at {peaks} MB")
    print(f"  served, with its read models, after {served:.1f} s: {events / served:,.0f} a second")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=300_000)
    parser.add_argument("--db", choices=("sqlite", "postgres"), default="sqlite")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as name,
        NatsServer(Path(name, "nats")) as nats,
        PostgresServer(Path(name, "postgres")) if options.db == "postgres" else nullcontext() as postgres,
    ):
        events = play_and_publish(Path(name), nats.url, options.events)
        recover(Path(name), nats.url, postgres and postgres.new_database(), events)


if __name__ == "__main__":
    main()
