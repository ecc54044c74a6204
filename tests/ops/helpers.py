import hashlib
import os
import signal
import sys
import threading
from contextlib import contextmanager
from subprocess import run

from craps.services.audit.whole import audit_store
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
    """Run a command that gets a `kill -9` as it enters this function of craps.services.ops."""
    script = f"""
import os
from craps.services.cli import main
from craps.services.ops import backup, migration, restore
from craps.services.store import log_copy
{function} = lambda *args, **more: os.kill(os.getpid(), 9)
main()"""
    done = run([sys.executable, "-c", script, *map(os.fspath, args)], env=craps_environment(), check=False)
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


def check_reseeded(store, table, layout, *, revealed=True):
    """The round of this layout ended as `reseeded`, and its bets and puck are in the next. Gives that."""
    events = events_of(store, table)
    (ended,) = (e for e in events if e["type"] == "RoundEnded" and e["round"] == layout["round"])
    (started,) = (e for e in events if e["type"] == "RoundStarted" and e["previous_round"] == layout["round"])
    assert ended["reason"] == "reseeded"
    if revealed:
        assert hashlib.sha256(bytes.fromhex(ended["server_seed"])).hexdigest() == layout["commitment"]
    else:
        assert ended["server_seed"] is None
    assert started["commitment"] != layout["commitment"]
    assert started["point"] == layout["point"]
    assert [bet["stake"] for bet in started["carried"]] == [bet["stake"] for bet in layout["bets"]]
    return started


def check_the_books(house):
    house.views.catch_up(house.store)
    assert audit_store(house.store, house.views).problems == []
