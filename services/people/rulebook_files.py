"""Rulebook files: the built-in ones and an operator's own."""

import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Final

from ...domain.commands import NAME_PATTERN
from ...domain.rulebooks.reader import read_rulebook
from ...domain.rulebooks.rules import Rules
from ...domain.rulebooks.text import RulebookError, mistake, one_of, word
from ..runtime.files import as_text

BUILT_IN: Final = ("vault", "italian", "american", "crapless")
MAX_FILES: Final = 100
MAX_BYTES: Final = 64 * 1024


class _FileError(RulebookError):
    """A mistake that already names its file, which may be the base of the one being read."""

    def __init__(self, path: Path, problem: object) -> None:
        super().__init__(f"{path if str(path).isprintable() else ascii(str(path))}: {problem}")


def load_rulebooks(directory: Path | None = None) -> dict[str, Rules]:
    """The built-in rulebooks, and every `NAME.toml` in the directory, by name."""
    books = {name: _built_in(name) for name in BUILT_IN}
    paths, done = _files_in(directory) if directory else [], dict[Path, Rules]()
    for path in paths:
        if not re.match(NAME_PATTERN, path.stem):
            raise _FileError(path, "expected a file name of at most 64 letters, digits, _ and -")
        if _name(path) in BUILT_IN:
            raise _FileError(path, f"expected a name of its own, as {_name(path)} is a built-in rulebook")
        if twins := [other for other in paths if other != path and _name(other) == _name(path)]:
            raise _FileError(path, f"expected a name of its own, and not that of {twins[0].name!r}")
    return books | {path.stem: _read(path, done) for path in paths}


def load_rulebook(name_or_file: str, directory: Path | None = None) -> Rules:
    """A rulebook by name, or from a file, which may extend the files beside it."""
    if name_or_file.lower() in BUILT_IN:
        return _built_in(name_or_file.lower())
    path = Path(name_or_file)
    if not re.match(NAME_PATTERN, name_or_file) or path.is_file():
        return _read(path, {})
    books = {word(name.lower()): rules for name, rules in load_rulebooks(directory).items()}
    name = word(name_or_file.lower())
    if name not in books:
        raise mistake("rulebook", f"a file or {one_of(books, name)}", name_or_file)
    return books[name]


@cache
def _built_in(name: str) -> Rules:
    source = (files("craps.domain") / "rulebooks" / f"{name}.toml").read_text("utf-8")
    return read_rulebook(source, _built_in, check_edges=False)  # The tests check these; start-up need not.


def _name(path: Path) -> str:
    return word(path.stem.lower())


def _files_in(directory: Path) -> list[Path]:
    try:
        # Editors and archives leave hidden and ~ files beside the real ones.
        found = [p for p in directory.iterdir() if p.suffix.lower() == ".toml" and p.name[0] not in ".~"]
    except OSError as error:
        raise _FileError(directory, f"expected a folder of rulebooks: {error.strerror}") from None
    if len(found) > MAX_FILES:
        raise _FileError(directory, f"expected at most {MAX_FILES} rulebooks, found {len(found)}")
    return sorted(found)


def _read(path: Path, done: dict[Path, Rules], extended_by: tuple[Path, ...] = ()) -> Rules:
    """With `done`, each file of a folder is read once, in whatever order they extend each other."""

    def base(written: str) -> Rules:
        if (name := written.removesuffix(".toml")) in BUILT_IN:
            return _built_in(name)
        paths = {_name(one): one for one in _files_in(path.parent) if one.stem.isprintable()}
        if name not in paths:
            raise mistake("extends", one_of([*BUILT_IN, *paths], name), written)
        if paths[name] in (chain := (*extended_by, path)):
            circle = " extends ".join(map(_name, [*chain, paths[name]]))
            raise RulebookError(f"extends: expected no circle, found that {circle}")
        return _read(paths[name], done, chain)

    try:
        if path not in done:
            with path.open("rb") as file:
                if len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
                    raise RulebookError(f"expected at most {MAX_BYTES // 1024} KiB, found a larger file")
            done[path] = read_rulebook(as_text(data), base)
    except OSError as error:
        raise _FileError(path, f"expected a readable file: {error.strerror}") from None
    except RulebookError as error:
        raise (error if isinstance(error, _FileError) else _FileError(path, error)) from None
    return done[path]
