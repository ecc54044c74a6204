"""Where the eventsourcing library, used as it comes, would lose or double something."""

import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from threading import Barrier, BrokenBarrierError
from unittest.mock import patch

import psycopg
from eventsourcing.postgres import PostgresDatastore
from eventsourcing.sqlite import SQLiteConnectionPool

from craps.projections.bankroll import BankrollRow
from craps.projections.projector import Watermark
from craps.services.engine import Engine, repository
from craps.services.engine.receipts import Receipts, receipt_stream
from craps.services.store import (
    EVENTS_FILE,
    ConflictError,
    EventStore,
    StoreError,
    sqlite,
)
from craps.services.store import postgres as pg
from craps.services.store.codec import decode_event
from craps.services.store.database import RECEIPT_TOPIC, NewRow
from craps.services.store.postgres_log import PostgresEventLog
from tests.simulation.plants import checkpoint_without_compare_and_set, split_the_append, trust_a_stale_cache
from tests.support.play import RULEBOOKS, START
from tests.support.requests import command_request


def test_no_gap_is_written_though_the_primary_key_would_take_one(trap, new_bank):
    bank = new_bank()
    bank.deposit(1)
    with (
        closing(sqlite3.connect(bank.folder / EVENTS_FILE)) as live,
        closing(sqlite3.connect(":memory:")) as old,
    ):
        live.backup(old)
        bank.deposit(2)
        old.backup(live)
    forgetful = patch.object(bank.engine._monitor, "_last_written", {})
    with trap(trust_a_stale_cache(), forgetful):
        reply = bank.deposit(3)
        assert [decode_event(state).version for state in bank.store.read("a:ann")] == [1]
        assert reply.code == "unavailable"


def test_what_another_worker_wrote_is_seen_however_many_appends_ago(new_bank, db_url):
    bank = new_bank(db_url)
    other = Engine(bank.store, RULEBOOKS, bank.keyring.read, lambda: START)
    bank.deposit(1)
    bank.deposit(2)
    other.run([command_request("craps.v1.cashier.ann.deposit", b'{"id":"3","amount":10}')])
    for id in range(3):
        bank.send("cashier.bob.deposit", f'{{"id":"{id}","amount":10}}')
    assert bank.send("cashier.ann.withdraw", '{"id":"4","amount":30}').code is None


def test_a_repeated_id_is_found_though_deciding_it_again_would_write_no_receipt(new_bank, db_url):
    bank = new_bank(db_url)
    for id in range(3):
        bank.deposit(id)
    bank.send("operator.t.open", '{"id":"open","rulebook":"vault","vault":1000}')
    assert bank.send("player.ann.t.bet", '{"id":"x","bets":[{"kind":"pass_line","amount":1}]}').code is None
    batch = [
        ("player.ann.t.bet", b'{"id":"x","bets":[{"kind":"no_such_kind","amount":1}]}'),
        ("cashier.ann.withdraw", b'{"id":"y","amount":1}'),
    ]
    replies = bank.engine.run([command_request(f"craps.v1.{subject}", body) for subject, body in batch])
    assert [reply.code for reply in replies] == ["id_reused", None]


def test_a_second_receipt_that_pruning_left_alone_still_stops_a_repeat(new_bank, db_url):
    bank = new_bank(db_url)
    bank.deposit(1)
    state = bank.store.read(receipt_stream("craps.v1.cashier.ann.deposit", "1"))[0]
    name = receipt_stream("craps.v1.cashier.ann.deposit", "recovered")
    bank.store.append([NewRow(name, 2, RECEIPT_TOPIC, state)])
    for id in (2, 3, 4, "recovered"):
        bank.deposit(id)
    assert len(bank.store.read("a:ann")) == 4


def test_a_snapshot_that_cannot_be_saved_fails_nothing(trap, new_bank):
    bank = new_bank()
    with bank.store.database.writing() as session:
        session.execute("DROP TABLE snapshots")
    unguarded = patch.object(Engine, "tidy", lambda engine: engine._repository.tidy())
    with trap(unguarded, fails_with=StoreError), patch.object(repository, "ACCOUNT_SNAPSHOT_EVENTS", 1):
        bank.deposit(1)
        bank.engine.tidy()
        assert json.loads(bank.deposit(2).body)["balance"] == 20


def test_a_conflict_is_not_taken_to_mean_that_nothing_was_written(trap, new_bank, db_url):
    bank, append = new_bank(db_url), EventStore.append

    def commit_and_retry(store, rows, expected=None):
        append(store, rows)
        append(store, rows)

    unguarded = patch.object(Receipts, "replay", lambda *_: None)
    with trap(unguarded), patch.object(EventStore, "append", commit_and_retry):
        assert json.loads(bank.deposit(1).body).get("balance") == 10
        assert len(bank.store.read("a:ann")) == 1


def test_a_receipt_and_its_events_are_stored_together_or_not_at_all(trap, new_bank):
    bank = new_bank()
    with bank.store.database.writing() as session:
        session.execute(
            """CREATE TRIGGER no_room BEFORE INSERT ON stored_events WHEN NEW.topic = 'v1.Receipt'
               BEGIN SELECT RAISE(ABORT, 'no room'); END"""
        )
    head = bank.store.head()
    with trap(split_the_append()):
        bank.send("operator.t.open", '{"id":"1","rulebook":"vault","vault":10}')
        assert bank.store.head() == head


def test_on_postgres_no_position_is_seen_before_an_earlier_one_commits(trap, new_bank, postgres):
    url = postgres.new_database()
    store = new_bank(url, timeouts=False).store
    head = store.head()
    with psycopg.connect(url, autocommit=True) as other, ThreadPoolExecutor(1) as pool:
        if not trap.guarded:
            other.execute("DROP TRIGGER stored_events_in_order ON stored_events")
        with trap(), store.database.writing() as slow:
            slow.insert([NewRow("a:slow", 1, "v1.Test", b"{}")])
            quick = pool.submit(store.append, [NewRow("a:quick", 1, "v1.Test", b"{}")])
            waiting = """SELECT 1 FROM pg_stat_activity
                         WHERE datname = current_database() AND wait_event_type = 'Lock'"""
            while not (quick.done() or other.execute(waiting).fetchone()):
                time.sleep(0.01)
            assert store.head() == head
        quick.result()


def test_on_postgres_nothing_may_block_for_minutes(trap, new_bank, postgres):
    with trap(patch.object(pg.Datastore, "after_connect_func", PostgresDatastore.after_connect_func)):
        database = PostgresEventLog(postgres.new_database())
        with closing(database), database.autocommit() as session:
            limits = dict(session.select("SELECT name, setting FROM pg_settings WHERE name LIKE '%timeout'"))
        for name in ("lock_timeout", "statement_timeout", "idle_in_transaction_session_timeout"):
            assert 0 < int(limits[name]) <= 30_000
        assert database.datastore.pool.timeout <= 5


def test_workers_that_start_together_create_the_schema_once(trap, postgres):
    url, together, has_table = postgres.new_database(), Barrier(2), pg.PostgresConnections.has_table

    def look_then_wait_for_the_other(database, name):
        found = has_table(database, name)
        with suppress(BrokenBarrierError):  # With the guard, the other cannot get here.
            together.wait(0.4 if trap.guarded else 60)
        return found

    def start(_):
        with closing(PostgresEventLog(url, timeouts=False)) as database:
            return EventStore(database, create=True).head()

    with (
        trap(patch.object(pg, "_SCHEMA_LOCK", "1"), fails_with=(ConflictError, StoreError)),
        patch.object(pg.PostgresConnections, "has_table", look_then_wait_for_the_other),
        ThreadPoolExecutor(2) as pool,
    ):
        assert list(pool.map(start, range(2))) == [0, 0]


def test_overlapping_batches_are_not_both_applied(trap, new_bank, db_url):
    read_models = new_bank(db_url).read_models
    with trap(checkpoint_without_compare_and_set()):
        for end in (5, 8):
            read_models.commit({"bankroll": [BankrollRow("ann", 10)]}, Watermark(), Watermark(end))
        with read_models.reading() as reader:
            assert reader.select("SELECT balance FROM bankrolls") == [(10,)]


def test_a_batch_of_events_never_ends_inside_a_command(trap, new_bank):
    bank = new_bank()
    bank.send("operator.t.open", '{"id":"1","rulebook":"vault","vault":10}')
    bank.deposit(1)
    with trap(patch.object(EventStore, "entries", lambda *_: [])):  # It reads the rest of the command.
        events, _ = bank.store.events_after(Watermark(), 1)
        assert [type(event).__name__ for event in events] == ["TableOpened", "VaultFunded"]


def test_sqlite_syncs_each_commit_whatever_its_build_would_do(trap, new_bank):
    connect = sqlite3.connect

    def lax_build(*args, **options):
        connection = connect(*args, **options)
        connection.execute("PRAGMA synchronous = NORMAL")
        return connection

    unguarded = patch.object(sqlite._Pool, "_create_connection", SQLiteConnectionPool._create_connection)
    with trap(unguarded), patch.object(sqlite3, "connect", lax_build):
        with new_bank().store.database.autocommit() as session:
            found = session.select("PRAGMA synchronous")
        assert found == [(2,)]  # FULL.


def test_on_sqlite_a_read_and_then_a_write_is_not_refused_as_locked(trap, new_bank):
    bank = new_bank()
    with (
        closing(sqlite3.connect(bank.folder / EVENTS_FILE, 0, isolation_level=None)) as other,
        trap(patch.object(sqlite, "_BEGIN", "BEGIN"), fails_with=StoreError),
        bank.store.database.writing() as session,
    ):
        session.select("SELECT * FROM pulse")
        with suppress(sqlite3.OperationalError):
            other.execute("UPDATE pulse SET seen = 'theirs'")
        assert session.execute("UPDATE pulse SET seen = 'ours'") == 1
