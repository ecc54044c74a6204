"""SQLite's write-ahead log stays short, and never by the steps of its WAL-reset bug."""

import sqlite3
from contextlib import closing

import pytest

from craps.services.runtime.settings import Settings
from craps.services.store import EVENTS_FILE, opened, sqlite
from craps.services.store.database import NewRow
from craps.services.worker.doctor import check_store
from tests.store.house import House, until


def append(store, size=10):
    version = store.versions(["a:ann"]).get("a:ann", 0) + 1
    store.append([NewRow("a:ann", version, "v1.Test", b"x" * size)])


def restarts(data):
    """The checkpoint sequence number in the log's header."""
    with (data / f"{EVENTS_FILE}-wal").open("rb") as log:
        return int.from_bytes(log.read(16)[12:])


@pytest.mark.parametrize("all_copied", [False, True])
def test_no_checkpoint_writes_after_a_commit_has_restarted_the_log_under_it(
    tmp_path, monkeypatch, all_copied
):
    """The bug's steps: one checkpoint ends, a second begins, and a commit restarts the log just then."""
    with (
        opened(tmp_path, None, create=True) as (store, _),
        closing(sqlite3.connect(tmp_path / EVENTS_FILE)) as other,
    ):
        select, seen = sqlite._Session.select, []

        def race(session, sql, *params):
            if "wal_checkpoint" in sql:
                other.execute("PRAGMA wal_checkpoint(PASSIVE)")
                before = restarts(tmp_path)
                append(store)
                result = select(session, sql, *params)
                seen.append((restarts(tmp_path) > before, result[0][2] > 0))
                return result
            return select(session, sql, *params)

        append(store)
        if all_copied:
            store.database.checkpoint()
        monkeypatch.setattr(sqlite._Session, "select", race)
        store.database.checkpoint()
    ((restarted, copied),) = seen
    assert (restarted, copied) == (all_copied, not all_copied)


def test_sqlite_starts_no_checkpoint_of_its_own(tmp_path):
    with opened(tmp_path, None, create=True) as (store, read_models):
        for database in (store.database, read_models.database):
            with database.autocommit() as session:
                assert session.select("PRAGMA wal_autocheckpoint") == [(0,)]


@pytest.mark.parametrize("in_background", [False, True])
def test_the_log_starts_again_once_it_is_long(tmp_path, in_background):
    with opened(tmp_path, None, create=True) as (store, _):
        if in_background:
            store.database.checkpoint_in_background()
        append(store, sqlite._WAL_BYTES + 1)
        before = restarts(tmp_path)
        until(lambda: append(store) or restarts(tmp_path) > before)
        assert (tmp_path / f"{EVENTS_FILE}-wal").stat().st_size <= sqlite._WAL_BYTES


def test_the_read_models_log_starts_again_sooner(tmp_path):
    with opened(tmp_path, None, create=True) as (store, read_models):
        read_models.prepare(store)
        log = tmp_path / f"{read_models.database.path.name}-wal"
        read_models.set_bookmark("large", "x" * sqlite._UNSYNCED_WAL_BYTES)
        assert sqlite._UNSYNCED_WAL_BYTES < log.stat().st_size < sqlite._WAL_BYTES
        read_models.set_bookmark("small", "x")
        assert log.stat().st_size <= sqlite._UNSYNCED_WAL_BYTES


def test_a_thread_gets_its_own_connection_again(tmp_path):
    with opened(tmp_path, None, create=True) as (store, _):

        def connection():
            with store.database.autocommit() as session:
                return session.cursor.connection

        with store.database.autocommit() as held:
            assert connection() is not held.cursor.connection
        assert connection() is connection()


def test_the_doctor_makes_no_store_and_names_a_missing_or_exposed_key(tmp_path):
    def found(level):
        return " ".join(
            f"{one.text} {one.cure}" for one in check_store(Settings(str(tmp_path))) if one.level == level
        )

    assert ("no store yet" in found("ok"), [*tmp_path.iterdir()]) == (True, [])
    with House(tmp_path) as house:
        assert found("error") == "" and "foresee" not in found("warning")
        house.keyring.path.chmod(0o644)
        assert "chmod 600" in found("warning")
        house.keyring.path.unlink()
        assert "Give every worker the same key" in found("error")
