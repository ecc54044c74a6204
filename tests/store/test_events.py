"""The event store's promises, on both databases."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import pytest

from craps.services.runtime.errors import SetupError
from craps.services.store import ConflictError, StoreError, opened
from craps.services.store.database import NewRow
from tests.store.house import House, whole_log
from tests.support.servers import PostgresServer


def row(stream, version, state=b"{}"):
    return NewRow(stream, version, "v1.Test", state)


def test_the_database_itself_refuses_to_change_or_remove_an_event(store, db_url):
    store.append([row("t:a", 1), row("t:a", 2)])
    before = whole_log(store)
    copy = "INTO stored_events SELECT * FROM stored_events WHERE true"
    statements = ["UPDATE stored_events SET topic = 'x'", "DELETE FROM stored_events"]
    statements += [
        "DELETE FROM stored_events WHERE originator_version = 2",
        f"INSERT {copy} ON CONFLICT (originator_id, originator_version) DO UPDATE SET topic = 'x'",
    ]
    if db_url:
        statements += ["TRUNCATE stored_events"]
    else:
        columns = "rowid, originator_id, originator_version, topic, state"
        statements += [
            f"REPLACE {copy}",
            f"REPLACE INTO stored_events ({columns}) VALUES (1, 'b', 1, '', '')",
        ]
    for statement in statements:
        with pytest.raises((StoreError, ConflictError), match="append-only"), store.database.writing() as sql:
            sql.execute(statement)
    assert whole_log(store) == before


@pytest.mark.parametrize("size", [1, 3000])
def test_an_append_with_one_conflict_writes_nothing(store, size):
    store.append([row("a:ann", 1)])
    before = whole_log(store)
    table = [row("t:a", version) for version in range(1, size + 1)]
    with pytest.raises(ConflictError):
        store.append([*table, row("a:ann", 1, b"other")])
    assert whole_log(store) == before
    store.append(table)
    assert store.versions(["t:a", "a:ann", "t:none"]) == {"t:a": size, "a:ann": 1}


def test_any_bytes_come_back_in_the_order_of_their_append(store):
    rows = [row(f"t:{n % 3}", n // 3 + 1, bytes([n % 256, 0, 39, 92])) for n in range(6500)]
    store.append(rows)
    assert [NewRow(*entry[1:]) for entry in whole_log(store)] == rows
    assert list(store.stream("t:1")) == [r.state for r in rows[1::3]]


def test_of_writers_that_race_for_a_version_exactly_one_wins(store):
    def write(writer):
        won = []
        for version in range(1, 21):
            try:
                store.append([row(f"r:{writer}-{version}", 1), row("t:a", version, b"%d" % writer)])
                won.append(version)
            except ConflictError:
                pass
        return won

    with ThreadPoolExecutor(4) as pool:
        wins = [version for won in pool.map(write, range(4)) for version in won]
    assert sorted(wins) == list(range(1, 21))
    assert len(whole_log(store)) == 40


def test_a_reader_that_follows_positions_misses_no_commit_and_sees_none_in_part(store):
    def write(writer):
        for version in range(1, 31):
            store.append([row(f"t:{writer}", version), row(f"a:{writer}", version)])

    seen = []
    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write, writer) for writer in range(4)]
        while True:
            finished = all(writer.done() for writer in writers)
            seen += store.entries(seen[-1][0] if seen else 0, 1000, store.head())
            assert len(seen) % 2 == 0
            if finished:
                break
    assert len(seen) == 240
    assert seen == whole_log(store)


@pytest.mark.parametrize(("default", "used"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_an_append_is_synced_whatever_the_default_and_a_stronger_setting_is_kept(
    tmp_path, postgres, default, used
):
    url = f"{postgres.new_database()}?options=-csynchronous_commit%3D{default}"
    with opened(tmp_path, url, create=True) as (store, _), store.database.writing() as sql:
        sql.insert([row("t:a", 1)])
        assert sql.select("SHOW synchronous_commit") == [(used,)]


@pytest.mark.parametrize(
    ("expected", "is_taken"),
    [
        ({"t:a": 2, "t:none": 0}, True),
        ({"t:a": 1}, False),
        ({"t:a": 3}, False),
        ({"t:a": 0}, False),
        ({"t:none": 1}, False),
    ],
)
def test_an_append_may_depend_on_streams_that_it_does_not_write(store, expected, is_taken):
    store.append([row("t:a", 1), row("t:a", 2)])
    with nullcontext() if is_taken else pytest.raises(ConflictError):
        store.append([row("r:1", 1), row("r:2", 1)], expected)
    assert len(whole_log(store)) == (4 if is_taken else 2)


def test_an_append_outlives_a_crash_of_postgresql_that_is_set_not_to_wait(tmp_path):
    lazy = {"synchronous_commit": "off", "wal_writer_delay": "10s"}
    with PostgresServer(tmp_path / "postgres", settings=lazy) as server:
        with opened(tmp_path, server.url, create=True) as (store, _):
            store.append([row("t:a", 1)])
            server.process.send_signal(server.orphan_signal)  # An immediate stop, with nothing flushed.
            server.process.wait()
            with pytest.raises(StoreError):
                store.append([row("t:a", 2)])
        server.start()
        with opened(tmp_path, server.url) as (store, _):
            assert store.versions(["t:a"]) == {"t:a": 1}


def test_workers_that_start_together_make_one_store_with_one_key(tmp_path, db_url):
    barrier = threading.Barrier(5)

    def start(_):
        barrier.wait()
        with House(tmp_path, db_url) as house:
            house.read_models.prepare(house.store)
            house.must("cashier.ann.deposit", amount=1)
            return house.store.identity(), house.keyring.read()

    with ThreadPoolExecutor(5) as pool:
        found = list(pool.map(start, range(5)))
    identity, keys = found[0]
    assert found == [found[0]] * 5
    assert (len(identity.epochs), identity.keys) == (1, tuple(keys))
    with House(tmp_path, db_url) as house:
        assert house.must("cashier.ann.deposit", amount=1)["balance"] == 6


def test_a_store_from_a_newer_format_is_refused(store, tmp_path, db_url):
    with closing(store), store.database.writing() as sql:
        sql.execute("UPDATE store_format SET version = 4")
    with pytest.raises(SetupError, match=r"is in format 4, .*: upgrade"):
        House(tmp_path, db_url)
