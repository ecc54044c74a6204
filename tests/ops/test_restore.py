import os
import shutil
import time

import pytest

from craps.services.followers.relay.claim import RIVAL, Standing
from craps.services.ops import roll_forward
from craps.services.ops.backup import back_up
from craps.services.ops.restore import Restore
from craps.services.runtime.clock import now
from craps.services.runtime.errors import SetupError
from craps.services.store import EventStore, opened
from craps.services.store.holds import restore_hold
from craps.services.store.keyring import Keyring
from tests.ops.helpers import (
    check_reseeded,
    check_the_books,
    craps,
    go_on_without_a_stream,
    killed_at,
    lose_commits,
)
from tests.store.house import PASS_LINE, House, code_of, events_of, types_of, whole_log


@pytest.fixture
def backed_up(embedded, tmp_path):
    """A backup, and the player, table and layout of its one open round."""
    player, table = embedded.player(), embedded.table()
    layout = embedded.set_point(player, table)
    back_up(embedded.store, tmp_path / "backup", now())
    return tmp_path / "backup", player, table, layout


@pytest.mark.parametrize("into", ["sqlite", "postgres"])
def test_a_restore_keeps_positions_and_receipts_and_reseeds_in_a_new_epoch(house, into, tmp_path, request):
    db = request.getfixturevalue("postgres").new_database() if into == "postgres" else None
    player, table = house.player(), house.table()
    if house.db:
        with house.store.database.writing() as sql:  # The gap that a failed append leaves.
            sql.select("SELECT setval('stored_events_notification_id_seq', 5000)")
    first = house.must(f"cashier.{player}.deposit", id="once", amount=5)
    layout = house.set_point(player, table)
    before, epoch = whole_log(house.store), house.store.identity().epoch
    back_up(house.store, tmp_path / "backup", now())
    revealed = house.finish_round(player, table)["server_seed"]

    data = tmp_path / "new"
    done = Restore(data, db, Keyring(data, None)).from_backup(tmp_path / "backup", house.keyring.path)

    with House(data, db) as new:
        assert whole_log(new.store) == before
        go_on_without_a_stream(new)
        old, latest = new.store.identity().epochs
        assert (old, latest.base) == (epoch, done.head) == (epoch, before[-1][0])
        check_reseeded(new.store, table, layout)
        assert new.command(f"cashier.{player}.deposit", id="once", amount=5) == first
        assert new.finish_round(player, table)["server_seed"] != revealed
        check_the_books(new)


def test_many_open_rounds_are_reseeded_in_bounded_appends_paused_tables_too(embedded, monkeypatch):
    tables = [embedded.table(), embedded.table()]
    embedded.together([(f"cashier.p{n}.deposit", {"amount": 100}) for n in range(700)])
    embedded.together([(f"player.p{n}.{t}.bet", {"bets": PASS_LINE}) for n in range(700) for t in tables])
    embedded.must(f"operator.{tables[0]}.pause")
    sizes, append = [], EventStore.append
    monkeypatch.setattr(
        EventStore, "append", lambda self, rows, *more: sizes.append(len(rows)) or append(self, rows, *more)
    )
    go_on_without_a_stream(embedded)
    assert sum(sizes) == 2800 and max(sizes) <= 2000
    check_the_books(embedded)


def test_shared_tables_are_reseeded_and_a_dealers_rounds_have_no_seed_to_change(embedded):
    player, shared, dealt = (
        embedded.player(),
        embedded.table(rulebook="american"),
        embedded.table(dice_source="dealer"),
    )
    embedded.must(f"player.{player}.{shared}.join")
    layout = embedded.bet(player, shared)["layout"]
    embedded.bet(player, dealt)
    go_on_without_a_stream(embedded)
    check_reseeded(embedded.store, shared, layout)
    check_the_books(embedded)
    assert "RoundEnded" not in types_of(events_of(embedded.store, dealt))


def test_a_restore_never_overwrites_a_store(house, tmp_path):
    back_up(house.store, tmp_path / "backup", now())
    house.player()
    before = whole_log(house.store)
    with pytest.raises(SetupError, match="already holds a store"):
        Restore(house.data, house.db, house.keyring).from_backup(tmp_path / "backup")
    assert whole_log(house.store) == before
    with House(house.data, house.db) as restarted:
        restarted.player()


def test_a_restore_killed_before_its_commit_cannot_be_served_and_can_be_run_again(
    backed_up, embedded, tmp_path, db_url
):
    path, _, table, layout = backed_up
    data = tmp_path / "new"
    command = (
        "restore",
        path,
        "--key-file",
        embedded.keyring.path,
        "--data",
        data,
        *(["--db", db_url] if db_url else []),
    )
    killed_at("log_copy.lift_hold", *command)
    with pytest.raises(SetupError, match="has not finished"):
        House(data, db_url)
    craps(*command)
    with House(data, db_url) as new:
        go_on_without_a_stream(new)
        check_reseeded(new.store, table, layout)


def test_after_a_recovery_that_died_before_reseeding_no_round_rolls_with_its_old_seed(
    backed_up, embedded, monkeypatch
):
    _, player, table, layout = backed_up
    monkeypatch.setattr(roll_forward, "reseed", lambda *_: None)
    go_on_without_a_stream(embedded)
    with House(embedded.data) as new:
        rolled = new.must(f"player.{player}.{table}.roll")["events"][0]
        assert rolled["round"] == check_reseeded(new.store, table, layout)["round"]


def test_without_its_key_a_restore_writes_nothing_unless_told_that_the_key_is_lost(backed_up, tmp_path):
    path, player, table, layout = backed_up
    data = tmp_path / "new"
    assert "needs seed key" in craps("restore", path, "--data", data, status=1)
    assert not data.exists()
    craps("restore", path, "--data", data, "--lost-key")
    with House(data) as new:
        go_on_without_a_stream(new)
        check_reseeded(new.store, table, layout, revealed=False)
        assert new.finish_round(player, table)["server_seed"]
        check_the_books(new)


def test_a_damaged_backup_writes_nothing(backed_up, embedded, tmp_path):
    path = backed_up[0]
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(SetupError, match="damaged"):
        Restore(tmp_path / "new", None, embedded.keyring).from_backup(path)
    assert not (tmp_path / "new").exists()


def test_a_worker_that_saw_the_store_go_back_serves_again_after_a_restore_in_place(house):
    player, table = house.player(), house.table()
    layout, head = house.set_point(player, table), house.store.head()
    house.finish_round(player, table)
    lose_commits(house, head)
    refusal = house.command(f"player.{player}.{table}.roll")
    assert code_of(refusal) == "unavailable"
    assert "craps restore --in-place" in house.command(f"player.{player}.{table}.roll")["error"]["message"]
    go_on_without_a_stream(house)
    check_reseeded(house.store, table, layout)
    house.finish_round(player, table)


def test_a_restore_in_place_goes_by_what_the_last_worker_saw_unless_nats_says_otherwise(embedded):
    def in_place(**options):
        return Restore(embedded.data, None, embedded.keyring).in_place(**options).head

    def worker(heartbeat):
        return Standing(str(embedded.store.identity().epoch), "elsewhere", heartbeat, serving=True)

    embedded.player()
    embedded.read_models.prepare(embedded.store)
    embedded.read_models.set_bookmark(RIVAL, "another database")
    with pytest.raises(SetupError, match="another database"):
        in_place()
    with pytest.raises(SetupError, match="elsewhere"):
        in_place(workers=[worker("2999")])
    assert restore_hold(embedded.store.database) is None
    assert in_place(workers=[worker(embedded.store.last_pulse())])  # Our own worker.
    assert in_place() and in_place(workers=[worker("2999")], force=True)


def test_a_stream_that_may_be_stale_is_doubted_however_often_it_is_restored(
    backed_up, embedded, block, tmp_path
):
    def doubt(name, **choices):
        data = tmp_path / name
        Restore(data, None, Keyring(data, None), **choices).from_backup(backed_up[0], embedded.keyring.path)
        with opened(data, None) as (store, _):
            return restore_hold(store.database).doubt

    assert doubt("first") == doubt("second") == ""  # Nothing was played in the first.
    shutil.rmtree(tmp_path / "first")
    assert all(f"since in {tmp_path / 'first'}" in doubt(name) for name in ("first", "third"))
    (note,) = tmp_path.glob(".craps-*.restores")
    note.unlink()
    note.mkdir()  # So that it cannot be written, even by root.
    assert "no note can be kept" in doubt("fourth") and doubt("fifth", old_data=embedded.data) == ""


@pytest.fixture
def block(embedded):
    """A block of a stream, in the folder of the store that was backed up."""
    (blocks := embedded.data / "nats/jetstream/$G/streams/CRAPS_EVENTS/msgs").mkdir(parents=True)
    (blocks / "1.blk").touch()
    return blocks / "1.blk"


def test_a_read_only_folder_gives_a_stream_that_can_grow_and_is_left_as_it_is(embedded, block, tmp_path):
    (tmp_path / "keys").mkdir()
    key = shutil.copyfile(embedded.keyring.path, tmp_path / "keys/seed.key")
    back_up(embedded.store, backup := embedded.data / "backup", now(), data=embedded.data)
    note = tmp_path / f".craps-{embedded.store.identity().epoch.store}.restores"
    note.mkdir()  # So that it cannot be written, even by root.
    block.chmod(0o400)
    block.parent.chmod(0o500)
    before = {*embedded.data.iterdir()}
    for data in (tmp_path / "first", tmp_path / "second"):
        done = Restore(data, None, Keyring(data, None)).from_backup(backup, key)
        assert all(path.stat().st_mode & 0o200 for path in data.rglob("*")) and not done.doubt
        play_in(data)
    assert done.old_data == tmp_path / "first" and {*embedded.data.iterdir()} == before


def play_in(data):
    (block,) = data.rglob("*.blk")
    os.utime(block, ns=(time.time_ns(), time.time_ns()))


def test_a_drill_that_was_served_last_does_not_hide_what_was_played_meanwhile(
    backed_up, embedded, block, tmp_path
):
    drill, new = tmp_path / "drill", tmp_path / "new"
    Restore(drill, None, Keyring(drill, None)).from_backup(backed_up[0], embedded.keyring.path)
    play_in(embedded.data)
    play_in(drill)
    said = craps("restore", backed_up[0], "--data", new, "--key-file", embedded.keyring.path)
    assert f"play has also gone on in {embedded.data}" in said
    done = Restore(new, None, Keyring(new, None), old_data=embedded.data).in_place()
    assert (done.old_data, done.doubt) == (embedded.data, "")


def test_bad_usage_is_one_line_and_creates_nothing(backed_up, tmp_path):
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(2**40)
    data = tmp_path / "data"
    shutil.copy(__file__, tmp_path / "text")
    for args, cause in [
        (["restore"], "either a backup FILE or --in-place"),
        (["restore", tmp_path / "absent"], "No such file"),
        (["restore", tmp_path / "text"], "not a file that `craps backup` wrote"),
        (["restore", backed_up[0], "--key-file", tmp_path / "huge"], "too large to be a key file"),
        (["restore", backed_up[0], "--old-data", tmp_path], "there is no stream"),
        (["backup", tmp_path / "second"], "there is no store"),
        (["migrate"], "--db"),
    ]:
        assert cause in craps(*args, "--data", data, status=2)
    assert not data.exists() and not (tmp_path / "second").exists()
