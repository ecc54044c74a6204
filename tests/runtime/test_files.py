"""The one guard for files that we write."""

import os
import re

import pytest

from craps.services.runtime.errors import SetupError
from craps.services.runtime.files import FileKind, opens_with, write_file, writing_file
from tests.support.tools import CHECKOUT

REPORT = FileKind("report", opens_with(b"<report>"))


def test_only_nothing_or_an_earlier_file_of_the_same_kind_is_replaced(tmp_path):
    (path := tmp_path / "out").touch(0o640)
    for content in (b"<report>1", b"<report>2"):
        write_file(path, content, REPORT)
        assert (path.read_bytes(), path.stat().st_mode & 0o777) == (content, 0o640)
    path.write_bytes(b"my notes")
    with pytest.raises(SetupError, match="is not an earlier report"):
        write_file(path, b"<report>", REPORT)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"my notes"]


@pytest.mark.parametrize("name", ["events.sqlite3", "events.sqlite3-wal", "SEED.KEY", "signing.key"])
def test_the_name_of_a_stores_file_is_refused_even_when_it_is_free_or_behind_a_link(tmp_path, name):
    (tmp_path / "link").symlink_to(name)
    for path in (tmp_path / name, tmp_path / "link"):
        with pytest.raises(SetupError, match="a store's file or key"):
            write_file(path, b"<report>", REPORT)
    assert not (tmp_path / name).exists()


def test_a_write_that_fails_leaves_the_earlier_file_and_no_draft(tmp_path):
    write_file(path := tmp_path / "out", b"<report>1", REPORT)
    with pytest.raises(SetupError, match="No space left"), writing_file(path, REPORT) as file:
        file.write(b"<report>2")
        raise OSError(28, os.strerror(28))
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"<report>1"]


@pytest.mark.parametrize(("name", "says"), [(".", "is not a file"), ("absent/out", "No such file")])
def test_a_folder_or_a_missing_one_is_named(tmp_path, name, says):
    with pytest.raises(SetupError, match=says):
        write_file(tmp_path / name, b"<report>", REPORT)


def test_no_other_module_writes_a_file_by_itself():
    writes = re.compile(r"""\.write_(text|bytes)\(|\bopen\([^)]*["'][wx]b?["']""")
    found = {
        str(path.relative_to(CHECKOUT / "services"))
        for path in (CHECKOUT / "services").rglob("*.py")
        if writes.search(path.read_text())
    }
    assert found <= {"runtime/files.py", "testing/sandbox.py"}  # The sandbox writes in a folder of its own.
