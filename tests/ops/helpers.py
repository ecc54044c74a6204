import asyncio
import hashlib
import os
import signal
import sys
import threading
from contextlib import contextmanager
from subprocess import run

from craps.services.audit.whole import audit_store
from craps.services.ops.restore import Restore
from craps.services.ops.roll_forward import RollForward
from craps.services.store.holds import restore_hold
from tests.store.house import House, code_of, events_of
from tests.support.servers import craps_environment, run_craps


def craps(*args, status=0, **options):
    """What the command printed. A failure has to be one line."""
    done = run_craps(*args, **options)
    assert done.returncode == status, done.stdout + done.stderr
    if status:
        assert done.stderr.startswith("craps: ") and done.stderr.count("\n") == 1, done.stderr
    return done.stderr if status else done.stdout


def killed_at(function, *args):
    """Run a command that gets a `kill -9` as it enters this function of a module that is imported here."""
    script = f"""
import os
from craps.services.cli import main
from craps.services.ops import backup, migration, restore, roll_forward
from craps.services.store import log_copy, postgres, sqlite
{function} = lambda *args, **more: os.kill(os.getpid(), 9)
main()"""
    command = [sys.executable, "-c", script, *map(os.fspath, args)]
    done = run(command, env=craps_environment(), timeout=120, check=False)
    assert done.returncode == -signal.SIGKILL


@contextmanager
def depositing(data, db=None):
    """Another worker deposits 1 for Ann again and again. Gives the codes of its replies so far."""
    codes, stop = [], threading.Event()

    def work():
        with House(data, db) as worker:
            while not stop.wait(0.002):
                codes.append(code_of(worker.command("cashier.ann.deposit", id=f"d{len(codes)}", amount=1)))

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield codes
    finally:
        stop.set()
        thread.join()


class NoStream:
    async def extent(self):
        return None


def go_on_without_a_stream(house):
    """End a restored store's hold as a worker does, once an operator has accepted the loss."""
    Restore(house.data, house.db, house.keyring, accept_loss=True).in_place(force=True)
    rolling = RollForward(house.store, house.read_models, NoStream(), house.keyring, asyncio.to_thread)
    asyncio.run(rolling.step(restore_hold(house.store.database), ""))
    assert restore_hold(house.store.database) is None


def lose_commits(house, head):
    """As when a standby that was behind takes over."""
    with house.store.database.writing() as sql:
        drop = "stored_events_append_only ON stored_events" if house.db else "stored_events_no_delete"
        sql.execute(f"DROP TRIGGER {drop}")
        sql.execute(f"DELETE FROM stored_events WHERE {house.store.database.position} > ?", head)


def check_reseeded(store, table, layout, *, revealed=True):
    """The round of this layout ended as `reseeded`, and its bets and puck are in the next. Gives that."""
    events = events_of(store, table)
    (ended,) = (e for e in events if e["type"] == "RoundEnded" and e["round"] == layout["round"])
    (started,) = (e for e in events if e["type"] == "RoundStarted" and e["previous_round"] == layout["round"])
    assert ended["reason"] == "reseeded"
    if revealed:
        assert hashlib.sha256(bytes.fromhex(ended["server_seed"])).hexdigest() == layout["commitment"]
    elif revealed is False:
        assert ended["server_seed"] is None
    assert started["commitment"] != layout["commitment"]
    assert started["point"] == layout["point"]
    assert [bet["stake"] for bet in started["carried"]] == [bet["stake"] for bet in layout["bets"]]
    return started


def check_the_books(house):
    house.read_models.catch_up(house.store)
    assert audit_store(house.store, house.read_models).problems == []
