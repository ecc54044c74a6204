import json

import pytest

from craps.services.ops.key_rotation import retire, rotate
from craps.services.runtime.clock import now
from craps.services.runtime.errors import SetupError
from craps.services.store.keyring import Keyring, key_id
from tests.ops.helpers import check_reseeded, check_the_books, craps
from tests.store.house import House, code_of, events_of

OLD, NEW = "11" * 32, "22" * 32


def id_of(key):
    return key_id(bytes.fromhex(key))


def keys_of_rounds(store, table):
    return [e["seed_origin"]["key"] for e in events_of(store, table) if e["type"] == "RoundStarted"]


def test_a_key_file_is_rotated_and_retired_under_a_running_worker(embedded):
    ann, bob, table = embedded.player(), embedded.player(), embedded.table()
    finishing, waiting = embedded.set_point(ann, table), embedded.set_point(bob, table)
    said = craps("keys", "rotate", *embedded.where)
    old, new = embedded.keyring.read()
    assert embedded.keyring.path.stat().st_mode & 0o777 == 0o600

    ended = embedded.finish_round(ann, table)
    assert (ended["round"], ended["reason"]) == (finishing["round"], "decided")
    embedded.bet(ann, table)
    assert keys_of_rounds(embedded.store, table)[-1] == new

    said += craps("keys", "retire", old, *embedded.where)
    assert "reseeded 1 open round." in said
    assert check_reseeded(embedded.store, table, waiting)["seed_origin"]["key"] == new
    assert not any(key.hex() in said for key in embedded.keyring.read().values())

    embedded.keyring.path.write_text(embedded.keyring.read()[new].hex())
    with House(embedded.data) as restarted:
        restarted.finish_round(bob, table)
        check_the_books(restarted)
    elsewhere = {"CRAPS_DATA": embedded.data / "other"}
    assert json.loads(craps("keys", *embedded.where, "list", "--json", env=elsewhere)) == [
        {"id": old, "state": "retired", "held": False},
        {"id": new, "state": "active", "held": True},
    ]


def test_a_key_in_the_environment_is_rotated_once_workers_hold_the_new_one(tmp_path, postgres):
    db = postgres.new_database()
    new = craps("keys", "new").strip()
    both = f"{OLD},{new}"
    with House(tmp_path, db, OLD) as forgotten, House(tmp_path, db, both) as updated:
        player, table = forgotten.player(), forgotten.table()
        layout = forgotten.set_point(player, table)
        assert "holds no new key" in craps(
            "keys", "rotate", "--db", db, env={"CRAPS_SEED_KEY": OLD}, status=1
        )
        craps("keys", "rotate", "--db", db, env={"CRAPS_SEED_KEY": both})
        assert code_of(forgotten.command(f"player.{player}.{table}.roll")) == "unavailable"

        rotate(updated.store, updated.keyring, now(), id_of(OLD), may_generate=False)  # The way back.
        forgotten.player()
        rotate(updated.store, updated.keyring, now(), id_of(new), may_generate=False)
        craps("keys", "retire", id_of(OLD), "--db", db, env={"CRAPS_SEED_KEY": both})
        check_reseeded(updated.store, table, layout)
    with House(tmp_path, db, new) as restarted:
        restarted.finish_round(player, table)
    assert not (tmp_path / "seed.key").exists()


def test_a_lost_key_costs_the_proof_of_its_open_rounds_and_no_money(house):
    player, table = house.player(), house.table()
    layout = house.set_point(player, table)
    (lost,) = house.keyring.read()
    house.keyring.path.unlink()
    with pytest.raises(SetupError, match="wrong seed key"):
        House(house.data, house.db)
    assert f"{lost}  active    MISSING" in craps("keys", *house.where)
    craps("keys", "retire", lost, "--lost", *house.where)
    with House(house.data, house.db) as restarted:
        check_reseeded(restarted.store, table, layout, revealed=False)
        assert restarted.finish_round(player, table)["server_seed"]
        check_the_books(restarted)


def test_a_slip_changes_no_key(tmp_path):
    with House(tmp_path, seed_key=OLD) as house:
        store, before = house.store, house.store.identity()

        def holding(*keys):
            return store, Keyring(tmp_path, ",".join(keys)), now()

        for slip, cause in [
            (lambda: retire(*holding(OLD), [id_of(OLD)], lost=False), "is the active one"),
            (lambda: retire(*holding(OLD), [id_of(OLD)], lost=True), "is not lost"),
            (lambda: retire(*holding(NEW), [id_of(OLD)], lost=False), "wrong seed key"),
            (lambda: retire(*holding(OLD), [OLD], lost=False), "no key with that id"),
            (lambda: rotate(*holding(OLD), NEW, may_generate=True), "no key with that id"),
            (lambda: rotate(*holding(NEW), None, may_generate=True), "wrong seed key"),
            (lambda: rotate(*holding(OLD, NEW, "33" * 32), None, may_generate=True), "several new keys"),
            (lambda: rotate(store, house.keyring, now(), None, may_generate=False), "holds no new key"),
        ]:
            with pytest.raises(SetupError, match=cause) as raised:
                slip()
            assert OLD not in str(raised.value) and NEW not in str(raised.value)
        assert store.identity() == before

        retire(*holding(NEW), [id_of(OLD)], lost=True)
        with pytest.raises(SetupError, match="never be used again"):
            rotate(*holding(OLD, NEW), id_of(OLD), may_generate=True)
