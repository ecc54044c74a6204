import gzip
import resource

import pytest
import zstandard

from craps.services.ops import backup
from craps.services.ops.backup import Source, back_up
from craps.services.runtime.clock import now
from craps.services.runtime.errors import SetupError
from craps.services.store import opened
from craps.services.store.archive import segments
from tests.compatibility import rows as recorded
from tests.ops.helpers import craps, depositing, killed_at
from tests.store.house import until, whole_log


def rows_in(path):
    return [row for page in Source(path).pages() for row in page]


def test_a_backup_under_load_holds_whole_commands_and_all_that_were_acknowledged(house, tmp_path):
    house.together([("cashier.bob.deposit", {"amount": 1})] * 1200)
    with depositing(house.data, house.db) as codes:
        acknowledged = until(lambda: len(codes))
        said = craps("backup", tmp_path / "backup", *house.where)
    rows = rows_in(tmp_path / "backup")
    kinds = [row[3] for row in rows]
    assert set(codes) == {"ok"}
    assert rows == whole_log(house.store)[: len(rows)]
    assert kinds.count("v1.Deposited") == kinds.count("v1.Receipt") >= 1200 + acknowledged

    ((name, key),) = house.keyring.read().items()
    with zstandard.open(tmp_path / "backup") as file:
        assert file.read().count(b"\n") == kinds.count("v1.Deposited")
    plain = repr((rows, Source(tmp_path / "backup").header)).encode()
    assert key not in plain and key.hex().encode() not in plain
    assert "The seed key is not in it" in said and name in said
    assert (tmp_path / "backup").stat().st_mode & 0o777 == 0o600


def test_a_backup_that_is_killed_or_runs_out_of_room_leaves_the_older_one(embedded, tmp_path):
    path = tmp_path / "backups/latest"
    path.parent.mkdir()
    back_up(embedded.store, path, now())
    older = path.read_bytes()
    embedded.together([("cashier.bob.deposit", {"amount": 1})] * 2000)

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (70_000, 70_000))

    command = "backup", path, "--overwrite", *embedded.where
    assert "no backup was written" in craps(*command, status=1, preexec_fn=small_disk)
    assert list(path.parent.iterdir()) == [path]
    killed_at("backup.Source", *command)
    assert path.read_bytes() == older


def test_only_a_backup_is_overwritten_and_only_on_request(embedded, tmp_path):
    path, store, keys = tmp_path / "backup", embedded.store, embedded.keyring.read()
    back_up(store, path, now())
    embedded.player()
    older = path.read_bytes()
    assert "--overwrite" in craps("backup", path, *embedded.where, status=1) and path.read_bytes() == older
    for target, cause in [
        (embedded.keyring.path, "name of a store's file or key"),
        (tmp_path, "not a file"),
        (tmp_path / "missing/backup", "cannot write"),
    ]:
        with pytest.raises(SetupError, match=cause):
            back_up(store, target, now())
    assert embedded.keyring.read() == keys
    back_up(store, path, now())
    assert rows_in(path) == whole_log(store)


@pytest.mark.parametrize("is_upgraded", [True, False])
def test_every_cut_and_every_changed_byte_is_found(tmp_path, monkeypatch, is_upgraded):
    monkeypatch.setattr(segments, "ROWS", 200)
    recorded.load(tmp_path / "data", None)
    with opened(tmp_path / "data", None) as (store, _):
        if is_upgraded:
            store.upgrade()
        back_up(store, path := tmp_path / "backup", now())
        assert rows_in(path) == whole_log(store)
    whole = path.read_bytes()
    # The first ten bytes of a gzip file hold a time that nothing reads.
    places = [*range(10, 40), *range(40, len(whole), 997), *range(len(whole) - 45, len(whole))]
    damaged = [whole[:size] for size in (0, *places)] + [whole + b"more"]
    damaged += [whole[:i] + bytes([whole[i] ^ 255]) + whole[i + 1 :] for i in places]
    if is_upgraded:
        start, first, second, *rest = whole.split(mark := segments.skippable(bytes(4))[:8])
        damaged += [
            mark.join(parts) for parts in ([start, first], [start, first, *rest], [start, second, *rest])
        ]
    else:
        damaged += [gzip.compress(gzip.decompress(whole).replace(b'"amount":1', b'"amount":9'))]
    for content in damaged:
        path.write_bytes(content)
        with pytest.raises(SetupError, match=r"damaged|not a file that|is in format"):
            Source(path)


def test_a_backup_from_a_newer_format_is_refused(embedded, tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "FORMAT", 4)
    back_up(embedded.store, tmp_path / "backup", now())
    said = craps("restore", tmp_path / "backup", "--data", tmp_path / "new", status=1)
    assert "is in format 4, which this release does not know" in said
    assert not (tmp_path / "new").exists()


def test_chains_are_followed_in_bounded_memory(embedded, tmp_path, monkeypatch):
    monkeypatch.setattr(backup, "_MAX_LINKS", 2)
    embedded.together([(f"cashier.p{n % 5}.deposit", {"amount": 1}) for n in range(100)])
    assert back_up(embedded.store, tmp_path / "backup", now())[1] == []
    assert rows_in(tmp_path / "backup") == whole_log(embedded.store)


def test_a_store_that_was_edited_is_copied_as_it_is_and_reported(embedded, tmp_path):
    embedded.must("cashier.ann.deposit", amount=5)
    with embedded.store.database.writing() as sql:
        sql.execute("DROP TRIGGER stored_events_no_update")
        sql.execute(
            "UPDATE stored_events SET state = replace(state, ':5', ':6') WHERE originator_id = 'a:ann'"
        )
    assert "breaks at a:ann version 1" in craps("backup", tmp_path / "backup", *embedded.where, status=1)
    assert "is whole" in craps("restore", tmp_path / "backup", "--check")
