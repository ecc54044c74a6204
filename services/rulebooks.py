"""Rulebook files: the built-in ones and an operator's own."""

from importlib.resources import files
from pathlib import Path

from ..domain.rulebook import RulebookError, read_rulebook
from ..domain.rules import Rules

__all__ = ["BUILT_IN", "RulebookError", "load_rulebooks"]

BUILT_IN = ("vault", "italian", "american", "crapless")


def load_rulebooks(directory: Path | None = None) -> dict[str, Rules]:
    books: dict[str, Rules] = {}
    for name in BUILT_IN:
        books[name] = read_rulebook((files("craps.domain") / "rulebooks" / f"{name}.toml").read_text(), books)
    for path in sorted(directory.glob("*.toml")) if directory else ():
        books[path.stem] = read_rulebook(path.read_text(), books)
    return books
