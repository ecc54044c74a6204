"""What is written, by several archivers, through kills and damage, and across a restore."""

import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import duckdb
import pytest
import zstandard

from craps.services.ops.backup import Source, back_up
from craps.services.runtime.clock import now
from craps.services.runtime.errors import SetupError
from craps.services.store import opened
from craps.services.store.archive.destinations import ArchiveError, Folder, destination_at
from tests.archive.house import ArchivedHouse, restored, rows_in
from tests.compatibility.release import converse
from tests.store.house import whole_log
from tests.support.tools import CHECKOUT

KILL_AT_EACH_WRITE = """
import itertools, os, pathlib, sys
from craps.services.followers.archiver import Archiver
from craps.services.followers.pruner import Pruner
from craps.services.runtime.clock import now
from craps.services.store import open_store, postgres, sqlite
from craps.services.store.archive import destinations, segments
segments.ROWS = 40
data, session = pathlib.Path(sys.argv[1]), postgres.PostgresSession if sys.argv[2] else sqlite._Session
for last in itertools.count(1):
    if not os.fork():
        done = itertools.count(1)
        def dying(function):
            return lambda *args: (function(*args), next(done) < last or os.kill(os.getpid(), 9))[0]
        store, _ = open_store(data, sys.argv[2] or None)
        session.execute, os.fsync = dying(session.execute), dying(os.fsync)
        folder = destinations.Folder(data.parent / "archive")
        Archiver(store, folder, data, now).catch_up()
        Pruner(store, folder).catch_up(now())
        os._exit(0)
    if not os.wait()[1]:
        break
    print("killed")
    input()
"""


def test_analysts_read_the_events_with_no_backend(embedded):
    embedded.play(100)
    embedded.archive()
    events = [{"position": row[0]} | json.loads(row[4]) for row in embedded.store.entries(0, 10**6)]
    lines = b"".join(zstandard.open(file).read() for file in embedded.segments()).splitlines()
    assert [*map(json.loads, lines)] == events
    sql = f"""SELECT position, link FROM read_json('{embedded.folder}/**/*.jsonl.zst', union_by_name = true)
              ORDER BY 1"""
    assert duckdb.sql(sql).fetchall() == [(event["position"], event["link"]) for event in events]
    for file in embedded.segments():  # Each ends with a whole command, and has no seed secret.
        segment = Folder(embedded.folder).read(str(file.relative_to(embedded.folder)))
        assert (segment.rows[-1][3], segment.header.secrets) == ("v1.Receipt", [])
    assert embedded.folder.stat().st_mode & 0o777 == 0o700


def test_several_archivers_and_pruners_beside_play_write_each_row_once(house):
    house.play(30)

    def work(_):
        with ArchivedHouse(house.data, house.db) as worker:
            while not is_over:
                worker.archive()
                worker.prune()

    is_over = False
    with ThreadPoolExecutor(3) as pool:
        working = pool.map(work, range(3))
        try:
            house.play(150)
        finally:
            is_over = True
        assert len([*working]) == 3
    house.archive()
    log = whole_log(house.store)
    assert rows_in(house.folder) == log and [row[0] for row in log] == [*range(1, len(log) + 1)]
    lines = sum(zstandard.open(file).read().count(b"\n") for file in house.segments())
    assert lines == len(house.store.entries(0, 10**6))


def test_a_kill_at_any_point_loses_no_row(house):
    house.play(50)
    log, kills = whole_log(house.store), 0
    with converse(KILL_AT_EACH_WRITE, house.data, house.db or "") as working:
        while working.stdout.readline():
            kills += 1
            with opened(house.data, house.db) as (store, _):
                assert whole_log(store) == log
            if house.segments():
                assert (rows := rows_in(house.folder)) == log[: len(rows)]
            print(file=working.stdin)
    assert (working.returncode, rows_in(house.folder)) == (0, log)
    assert kills > 5 and house.rows_left() < len(log) / 2


@pytest.mark.parametrize("fault", ["changed", "cut", "emptied", "missing", "foreign", "misplaced"])
def test_a_bad_segment_is_named_and_nothing_in_it_is_pruned(embedded, tmp_path, fault):
    embedded.play(80)
    embedded.archive()
    log, (_, bad, third, *_) = whole_log(embedded.store), embedded.segments()
    whole = bad.read_bytes()
    with ArchivedHouse(tmp_path / "other/data") as other:
        other.play(80)
        other.archive()

    def spoil():
        bad.unlink()
        if fault != "missing":
            content = {
                "changed": whole[:50] + bytes([whole[50] ^ 1]) + whole[51:],
                "cut": whole[:-1],
                "emptied": b"",
                "foreign": other.segments()[1].read_bytes(),
                "misplaced": third.read_bytes(),
            }
            bad.write_bytes(content[fault])

    spoil()
    with pytest.raises(SetupError, match=bad.name):
        Source(embedded.folder)
    with pytest.raises(ArchiveError, match=bad.name):
        embedded.prune()
    assert embedded.store.archive.reach().pruned == int(bad.name[:15]) - 1
    assert whole_log(embedded.store) == log
    bad.write_bytes(whole)
    embedded.prune()
    spoil()
    with opened(embedded.data, None) as (store, _), pytest.raises(ArchiveError, match=bad.name):
        whole_log(store)


def test_a_row_that_was_edited_since_it_was_archived_is_not_pruned(embedded):
    embedded.play(20)
    embedded.archive()
    with embedded.store.database.writing() as sql:
        sql.execute("DROP TRIGGER stored_events_no_update")
        sql.execute("UPDATE stored_events SET state = CAST(state || ' ' AS blob) WHERE rowid = 9")
    with pytest.raises(ArchiveError, match="differs from the database"):
        embedded.prune()
    assert embedded.store.archive.reach().pruned == 0


def test_an_archive_refuses_another_store_and_a_disk_that_is_gone_is_not_filled_again(embedded, tmp_path):
    embedded.play(20)
    archiver = embedded.archiver()
    archiver.catch_up()
    before = embedded.segments()
    with ArchivedHouse(tmp_path / "other") as other, pytest.raises(ArchiveError, match="another store"):
        other.archive()
    assert embedded.segments() == before
    shutil.rmtree(embedded.folder)
    embedded.folder.mkdir()
    embedded.play(5)
    with pytest.raises(ArchiveError, match=f"lacks the segment .*{before[-1].name}"):
        archiver.catch_up()
    assert embedded.segments() == []


def test_a_new_place_gets_the_whole_history_and_a_moved_one_is_found(embedded, tmp_path, monkeypatch):
    embedded.play(60)
    log = whole_log(embedded.store)
    embedded.archive()
    embedded.prune()
    embedded.archive(tmp_path / "second")
    shutil.rmtree(embedded.folder)
    with opened(embedded.data, None) as (store, _):
        assert whole_log(store) == rows_in(tmp_path / "second") == log
    monkeypatch.setenv("CRAPS_ARCHIVE", str((tmp_path / "second").rename(tmp_path / "third")))
    with opened(embedded.data, None) as (store, _):
        assert whole_log(store) == log


@pytest.mark.parametrize("source", ["archive", "older backup"])
def test_the_archive_follows_a_restored_store_and_keeps_what_was_lost(embedded, tmp_path, source):
    embedded.play(50)
    embedded.archive()
    embedded.play(10)
    back_up(embedded.store, tmp_path / "older backup", now())
    embedded.play(50)
    embedded.archive()
    embedded.prune()
    old = {file: file.read_bytes() for file in embedded.segments()}
    with restored(tmp_path / source, tmp_path / "new", embedded) as new:
        new.play(20)
        log = whole_log(new.store)
        new.archive()
        assert new.prune() > 0
        assert rows_in(new.folder) == log == whole_log(new.store)
        assert {file: file.read_bytes() for file in old} == old
        view = (CHECKOUT / "docs/archive.md").read_text().split("```sql")[1].partition("```")[0]
        with duckdb.connect() as analyst:
            analyst.execute(view.replace("/mnt/history", str(new.folder)))
            links = analyst.sql("SELECT position, link::blob FROM events ORDER BY 1").fetchall()
            assert links == new.store.links(0, 10**6)
        added = [file for file in new.segments() if file not in old]
        assert {file.parts[-3] for file in added} == {str(new.store.identity().epoch)}
        assert int(added[0].name[:15]) > 50  # What still holds is not written again.
    embedded.play(1)
    with pytest.raises(ArchiveError, match="moved on to a restored copy"):
        embedded.archive()


def test_a_store_that_has_lost_commits_unseen_does_not_write_over_them(embedded):
    embedded.play(20)
    embedded.archive()
    with (
        closing(sqlite3.connect(embedded.data / "events.sqlite3")) as live,
        closing(sqlite3.connect(":memory:")) as old,
    ):
        live.backup(old)
        embedded.play(10)
        embedded.archive()
        log = whole_log(embedded.store)
        old.backup(live)
    with ArchivedHouse(embedded.data) as again:
        again.must("cashier.ann.deposit", amount=1)
        with pytest.raises(ArchiveError, match="has rows that this store has not"):
            again.archive()
    assert rows_in(embedded.folder) == log


@pytest.mark.parametrize("place", ["", " ", "gs://bucket/x", "s3:/bucket", "s3://", "s3://key:secret@bucket"])
def test_what_is_no_place_is_refused(place):
    with pytest.raises(SetupError, match="a folder, or a URL") as refused:
        destination_at(place)
    assert "secret" not in str(refused.value)
