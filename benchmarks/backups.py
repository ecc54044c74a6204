"""How long backup, restore and migration take, and how large a backup is.

python -m benchmarks.backups --events 200000
"""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.history import build
from craps.services.ops.backup import back_up
from craps.services.ops.migration import migrate
from craps.services.ops.restore import Restore
from craps.services.runtime.clock import now
from craps.services.store import EVENTS_FILE, opened
from craps.services.store.keyring import Keyring
from tests.support.servers import PostgresServer


def measure(name, events, job):
    wall, cpu = time.perf_counter(), time.process_time()
    job()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{name:<24}{wall:7.1f} s{cpu:7.1f} s of our CPU{events / wall:12,.0f} events/s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=200_000)
    wanted = parser.parse_args().events
    with tempfile.TemporaryDirectory() as folder, PostgresServer(Path(folder, "postgres")) as postgres:
        data = Path(folder)
        path, keyring = data / "backup", Keyring(data, None)
        with opened(data, None, create=True) as (store, _):
            events = build(store, data, wanted)
            measure("backup", events, lambda: back_up(store, path, now()))
        sizes = [file.stat().st_size / events for file in (path, data / EVENTS_FILE)]
        print(
            f"{events:,} events, with their receipts: {sizes[0]:.0f} bytes each, and {sizes[1]:.0f} in SQLite"
        )
        # These three build the read models too.
        measure("restore to SQLite", events, lambda: Restore(data / "new", None, keyring).from_backup(path))
        measure(
            "restore to PostgreSQL",
            events,
            lambda: Restore(data, postgres.new_database(), keyring).from_backup(path),
        )
        measure("migrate", events, lambda: migrate(data, postgres.new_database()))


if __name__ == "__main__":
    main()
