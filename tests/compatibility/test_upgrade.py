"""Today's code takes over from each real earlier release, on both databases."""

import subprocess
import sys
from hashlib import sha256

import pytest

from craps.services.audit.whole import audit_store
from craps.services.ops.restore import Restore
from craps.services.store import opened
from craps.services.store.keyring import Keyring
from craps.services.worker.store_setup import upgrade
from tests.compatibility import rows
from tests.compatibility.recorded import differences, exactly
from tests.compatibility.release import COMMITS, Release, converse
from tests.ops.helpers import check_the_books, craps
from tests.store.house import PASS_LINE, House, until, whole_log
from tests.support.servers import Backend, craps_environment
from tests.worker.caller import Caller

OPEN_THEN_WRITE = """
import sys, pathlib
from eventsourcing.persistence import StoredEvent
from craps.services.store import open_store
store, _ = open_store(pathlib.Path(sys.argv[1]), sys.argv[2] or None)
print(store.head())
input()
row = StoredEvent("a:x", 1, "v1.X", b"{}")
for write in (lambda: store.append([row]), lambda: store.pulse("2030-01-01T00:00:00Z")):
    try:
        print("written", write())
    except Exception as error:
        print(error)
"""
KILL_AT_EACH_STATEMENT = """
import itertools, os, pathlib, sys
from craps.services.store import open_store, postgres, schema, sqlite
schema.WATCH_SECONDS = 0
session = postgres.PostgresSession if sys.argv[2] else sqlite._Session
for last in itertools.count(1):
    if not os.fork():
        store, _ = open_store(pathlib.Path(sys.argv[1]), sys.argv[2] or None)
        done, execute = itertools.count(1), session.execute
        def dying(*args):
            result = execute(*args)
            return result if next(done) < last else os.kill(os.getpid(), 9)
        session.execute = dying
        store.upgrade()
        os._exit(0)
    if not os.wait()[1]:
        break
    print("killed")
    input()
"""


@pytest.fixture(scope="module", params=COMMITS, ids="format-{}".format)
def release(request, tmp_path_factory):
    return Release(request.param, tmp_path_factory.mktemp("release"))


def schema_of(data, db):
    """The format, and every table, trigger and function of the store and of its read models."""
    on_postgres = """SELECT relname || relreplident::text FROM pg_class WHERE relnamespace = 2200
                     UNION SELECT tgname FROM pg_trigger
                     UNION SELECT prosrc FROM pg_proc WHERE pronamespace = 2200"""
    with opened(data, db) as (store, read_models):
        found = {store.format}
        for database in (store.database, read_models.database):
            with database.autocommit() as session:
                found |= {*session.select(on_postgres if db else "SELECT sql FROM sqlite_master")}
        return found


def test_a_store_that_the_release_was_serving_is_taken_over_whole(release, tmp_path, nats_server, db_url):
    data, proof, backup = tmp_path / "data", tmp_path / "proof.json", tmp_path / "old.backup"
    where = ("--data", data, *(("--db", db_url) if db_url else ()))
    with release.backend(data, nats_server.url, db_url) as old, Caller(nats_server.url) as caller:
        player, rounds = caller.player(10_000), {}
        for rulebook in ("vault", "italian"):
            table = caller.table(rulebook=rulebook, rules={"idle_seconds": 3600})
            if rulebook == "italian":
                caller.must(f"player.{player}.{table}.join")
            caller.set_point(player, table)
            ended = caller.finish_round(player, table)
            rounds[table] = caller.set_point(player, table)
        sent = [
            (f"cashier.{player}.deposit", {"id": "again", "amount": 7}),
            (f"cashier.{player}.withdraw", {"id": "refused", "amount": 10**9}),
            (f"player.{player}.{table}.bet", {"id": "again", "bets": [{"kind": "any_craps", "amount": 5}]}),
        ]
        replies = [caller.command(subject, **body) for subject, body in sent]
        assert [reply["ok"] for reply in replies] == [True, False, True]
        release.craps("audit", table, ended["round"], "--export", proof, *where)
        release.craps("backup", backup, *where)

        before = schema_of(data, db_url)
        craps("audit", "--all", *where)
        craps("stats", *where)
        assert "still serving" in craps("upgrade", *where, status=1)
        with Backend(data, nats_server.url, db_url, http=True, wait=False) as new:
            new._wait_until(lambda: "still serving" in new.get("/readyz")[1])
            assert new.get("/readyz")[0] == 503
            assert schema_of(data, db_url) == before
            balance = caller.must(f"cashier.{player}.deposit", amount=1)["balance"]
            old.kill()
            new.wait_until_ready()

            assert caller.ask(f"bankroll.{player}")["balance"] == balance
            for (subject, body), reply in zip(sent, replies, strict=True):
                assert differences(reply, caller.command(subject, **body), exactly) == []
            for table, layout in rounds.items():
                events = caller.must(f"player.{player}.{table}.roll")["events"]
                [ended] = [event for event in events if event["type"] == "RoundEnded"]
                assert ended["round"] == layout["round"]  # The key alone gives its seed, so it gets one roll.
                assert sha256(bytes.fromhex(ended["server_seed"])).hexdigest() == layout["commitment"]
            ids = [event["id"] for event in caller.published_through(ended)]
            assert len(ids) == len(set(ids))
    assert "is in format 3" in release.craps("keys", "rotate", *where, status=1)
    with House(data, db_url) as house:
        check_the_books(house)
    if not db_url:  # These files are the same from either database.
        craps("verify", proof)
        Restore(tmp_path / "restored", None, Keyring(data, None)).from_backup(backup)
        with House(tmp_path / "restored", seed_key=(data / "seed.key").read_text()) as house:
            assert house.command(sent[0][0], **sent[0][1]) == replies[0]
            check_the_books(house)


def test_an_upgrade_killed_at_any_point_changes_nothing_and_a_whole_one_shuts_the_release_out(
    release, tmp_path, db_url
):
    data = tmp_path / "data"
    rows.load(data, db_url, release.recorded)
    with opened(data, db_url) as (store, _):
        before, log = schema_of(data, db_url), whole_log(store)
    kills, opened_by_release = 0, []
    with converse(KILL_AT_EACH_STATEMENT, data, db_url or "") as upgrading:
        while upgrading.stdout.readline():
            assert schema_of(data, db_url) == before
            if (kills := kills + 1) == 3:  # In the midst of the transaction.
                opened_by_release.append(old := release.python(OPEN_THEN_WRITE, data, db_url or ""))
                assert int(old.stdout.readline()) == log[-1][0]
            print(file=upgrading.stdin)
    assert (upgrading.returncode, len(opened_by_release)) == (0, 1)
    refusals = old.communicate("\n")[0].splitlines()
    assert [bool("format 3" in line.replace("_", " ")) for line in refusals] == [True, True]
    with opened(data, db_url) as (store, read_models):
        assert (store.format, whole_log(store)) == (3, log)
        upgrade(store)
        assert "a:sam" in store.snapshots.latest(["a:sam"])
        assert audit_store(store, read_models).problems == []


def test_a_backup_before_the_upgrade_is_the_way_back_to_the_release(release, tmp_path):
    rows.load(tmp_path / "data", None, release.recorded)
    craps("backup", tmp_path / "backup", "--data", tmp_path / "data")
    assert "is whole" in release.craps("restore", tmp_path / "backup", "--check")


def test_the_examples_of_the_release_run_unchanged(release, tmp_path):
    with Backend(tmp_path / "data") as backend, Caller(backend.url) as caller:

        def start(name, *args):
            command = [sys.executable, "-u", release.examples / f"{name}.py", *args]
            environment = craps_environment({"CRAPS_NATS": backend.url})
            return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

        player, table = caller.player(), caller.table(rulebook="italian", dice_source="dealer")
        caller.must(f"player.{player}.{table}.join")
        caller.must(f"player.{player}.{table}.bet", bets=PASS_LINE)
        with start("live_display", table) as display:
            try:
                assert until(lambda: f"{player} 10" in display.stdout.readline())
            finally:
                display.kill()
        for name, args, says in (
            ("first_bet", (), "are proved fair"),
            ("game_wallet", (tmp_path / "game.db",), "cashed out: 500 in cash"),
            ("analytics", (tmp_path / "bets.db",), "pass_line"),
        ):
            with start(name, *args) as example:
                assert says in example.stdout.read()
            assert example.returncode == 0
