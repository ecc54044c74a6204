"""An adopter's own read models: loading them from a folder, and keeping their mistakes away from ours."""

import re
import sys
import traceback
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, Final

from msgspec import Struct
from msgspec.structs import astuple, replace

from ... import projections
from ...domain.errors import Refusal
from ...projections.model import Batch, Query, ReadModel, Row
from ...projections.projector import all_models
from ...projections.requests import Ask
from ..messages.queries import QUERIES
from ..runtime.errors import SetupError
from .database import ReadModelTables, StoreError
from .event_store import EventStore
from .read_models import ReadModelStore, columns_of

MAX_MODELS: Final = 20  # Each has a thread, and reads the events for itself.
# A rebuild's tables start with next_, and a later version's end in its number.
_NAME: Final = re.compile(r"(?!next_|store_|.*_v\d+$)[a-z][a-z0-9_]{0,39}")
_COLUMN: Final = re.compile(r"[a-z][a-z0-9_]{0,62}")  # PostgreSQL would store NULL under a capital letter.
# What either database refuses as a name, or reads as something else, as PostgreSQL does `user`.
_KEYWORDS: Final = """
    add all alter analyse analyze and any array as asc asymmetric authorization autoincrement between binary
    both case cast check collate collation column commit concurrently constraint create cross current_catalog
    current_date current_role current_schema current_time current_timestamp current_user default deferrable
    delete desc distinct do drop else end escape except exists false fetch for foreign freeze from full grant
    group having ilike in index initially inner insert intersect into is isnull join lateral leading left like
    limit localtime localtimestamp natural not nothing notnull null offset on only or order outer overlaps
    placing primary raise references returning right select session_user set similar some symmetric
    system_user table tablesample then to trailing transaction true union unique update user using values
    variadic verbose when where window with
"""
_SKIPPED: Final = re.compile(r"[._~]|test_|conftest\.")
_TYPES: Final = {"str": str, "int": int, "bool": bool, "total": int}


class ModelError(Exception):
    """A mistake in a model of the adopter's. `near` is a pattern for the line that has it."""

    def __init__(self, mistake: str, near: str = "^MODEL") -> None:
        super().__init__(mistake)
        self.near = near


def load_models(folder: Path | str | None) -> list[ReadModel]:
    """The `MODEL` of each file that has one. Raises SetupError, with the file and the line of a mistake."""
    if not folder:
        return []
    folder, known, models = Path(folder).absolute(), list(all_models()), list[ReadModel]()
    if not folder.is_dir():
        raise SetupError(f"--projections takes a folder, and {folder} is not one", status=2)
    if str(folder) not in projections.__path__:  # So that its files can import each other, either way.
        projections.__path__.append(str(folder))
        sys.path.append(str(folder))
    for path in sorted(path for path in folder.glob("*.py") if not _SKIPPED.match(path.name)):
        try:
            if model := _run(path):
                _check(model, known + models)
                models.append(guarded(model, path))
        except (Exception, SystemExit) as error:
            raise SetupError(_located(error, path), status=2) from None
    names = {model.name for model in known + models}
    for query in (query for model in models for query in model.queries):
        if unknown := set(query.also_reads) - names:
            raise SetupError(f"the query {query.name} also reads {min(unknown)}, which is no model", status=2)
    if len(models) > MAX_MODELS:
        raise SetupError(f"{folder} has {len(models)} read models, and the most is {MAX_MODELS}", status=2)
    return models


def _run(path: Path) -> Any:
    """As a module of `craps.projections`, so a file that was written for that folder works here too."""
    module = ModuleType(f"{projections.__name__}.own_{path.stem}")
    module.__package__, module.__file__ = projections.__name__, str(path)
    sys.modules[module.__name__] = module
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    if "MODEL" not in vars(module) and any(isinstance(one, ReadModel) for one in vars(module).values()):
        raise ModelError("its ReadModel must be named MODEL")
    return vars(module).get("MODEL")


def _located(error: BaseException, path: Path) -> str:
    """At the last line in the file's folder that the error passed, or else where a check points."""
    places = [(one.filename, one.lineno) for one in traceback.extract_tb(error.__traceback__)]
    why = str(error) if isinstance(error, ModelError) else f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) and error.filename:
        places, why = [*places, (error.filename, error.lineno)], f"{type(error).__name__}: {error.msg}"
    if inside := [f"{file}:{line}" for file, line in places if Path(file).parent == path.parent]:
        return f"{inside[-1]}: {why}"
    text = path.read_text(errors="replace") if path.is_file() else ""
    near = error.near if isinstance(error, ModelError) else "^MODEL"
    found = re.search(near, text, re.MULTILINE) or re.search("^MODEL", text, re.MULTILINE)
    number = text.count("\n", 0, found.end()) + 1 if found else 1
    return f"{path}:{number}: {why}"


def _need(condition: object, mistake: str, near: str = "^MODEL") -> None:
    if not condition:
        raise ModelError(mistake, near)


def _check(model: ReadModel, others: Sequence[ReadModel]) -> None:
    _need(isinstance(model, ReadModel), "MODEL must be a ReadModel")
    _need(type(model.version) is int and 0 <= model.version < 10**6, "its version must be a whole number")
    for name in ("rows", "queries"):
        _need(isinstance(getattr(model, name), tuple | list), f"`{name}` must be a tuple: one is `(item,)`")
    taken = {
        "read model": {other.name for other in others},
        "table": {row.relation for other in others for row in other.rows} | {"checkpoints", "bookmarks"},
        "query": {query.name for other in others for query in other.queries} | QUERIES.keys(),
    }
    names = [("read model", model.name), *(("query", query.name) for query in model.queries)]
    for what, name in (*names, *(("table", getattr(row, "relation", "")) for row in model.rows)):
        _need(_NAME.fullmatch(name), f"{name!r} cannot name a {what}: use up to 40 of a-z, 0-9 and _")
        _need(name not in taken[what], f"there is a {what} named {name} already")
        taken[what].add(name)
    for row in model.rows:
        _check_row(row)
    for query in model.queries:
        _need(isinstance(query.params, tuple | list), "a query's params must be a tuple: one is `(name,)`")
        _need(issubclass(query.request, Ask), f"the request of {query.name} must be Ask or a subclass of it")
        _need(issubclass(query.reply, Struct), f"the reply of {query.name} must be a Struct")


def _check_row(row: type[Row]) -> None:
    def need(condition: object, field: str, mistake: str) -> None:
        _need(condition, f"{row.__name__}.{field} {mistake}", rf"^class {row.__name__}\b(?s:.*?)^ +{field}\b")

    keywords, columns = _KEYWORDS.split(), columns_of(row)
    need(row.relation not in keywords, "relation", "is a keyword of SQL: give it another name")
    need(not isinstance(row.indexes, str), "indexes", "must be a tuple: one is `(item,)`")
    for name, kind, _ in columns:
        need(name not in keywords, name, f"is a keyword of SQL: give it another name, such as {name}_name")
        need(_COLUMN.fullmatch(name), name, "cannot name a column: use a-z, 0-9 and _")
        need(kind in _TYPES, name, "must hold a str, an int or a bool")
    _need(any(merge == "key" for *_, merge in columns), f"{row.__name__} needs a Key")


def guarded(model: ReadModel, path: Path) -> ReadModel:
    """The same model, whose failures name their line and whose changes are checked before they are stored."""

    def locating(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            try:
                return function(*args)
            except Refusal:
                raise
            except (Exception, SystemExit) as error:
                raise ModelError(_located(error, path)) from error

        return call

    def fold(batch: Batch) -> list[Row]:
        return _checked(model, model.fold(batch))

    def answer(query: Query, *args: Any) -> Struct:
        reply = query.answer(*args)
        _need(isinstance(reply, query.reply), f"the query {query.name} must return a {query.reply.__name__}")
        return reply

    queries = tuple(replace(query, answer=locating(partial(answer, query))) for query in model.queries)
    return replace(model, fold=locating(fold), queries=queries)


def _checked(model: ReadModel, changes: Iterable[Row]) -> list[Row]:
    """SQLite would store what PostgreSQL refuses, so both are held to the same rules here."""
    rows, keys, relations = list(changes), set(), {row.relation for row in model.rows}
    for row in rows:
        is_removal = isinstance(row, Row) and row.deletes and row.relation in relations
        _need(type(row) in model.rows or is_removal, f"{type(row).__name__} is not in the model's `rows`")
        key: list[object] = [row.relation, row.deletes]
        for (name, kind, merge), value in zip(columns_of(type(row)), astuple(row), strict=True):
            if not (merge in ("latest", "first") if value is None else _fits(kind, value)):
                raise ModelError(f"{type(row).__name__}.{name} cannot hold {value!r:.50}")
            key += [value] * (merge == "key")
        if tuple(key) in keys:
            raise ModelError(f"it gave two changes for the key {key[2:]} of {row.relation}: use `Changes`")
        keys.add(tuple(key))
    return rows


def _fits(kind: str, value: object) -> bool:
    if isinstance(value, bool):  # An int to Python, and not to PostgreSQL.
        return kind == "bool"
    return isinstance(value, _TYPES[kind]) and not (isinstance(value, str) and "\0" in value)


class OwnModelStore(ReadModelStore):
    """One of the adopter's models. Each is projected apart, so that none can hold up another."""

    is_own = True

    def __init__(self, database: ReadModelTables, model: ReadModel) -> None:
        super().__init__(database, [model])
        self.model = model

    def claim(self, store: EventStore) -> None:
        """Make its tables. Building a model drops them, so it must not take over one that is not its own."""
        name, relations = self.model.name, {row.relation for row in self.model.rows}
        existing = set(filter(self.database.has_table, relations))
        claimed = self.bookmark(f"tables of {name}") if self.exists() else ""
        if claimed is None and name in self.watermarks():  # It was built as a file in `projections/`.
            claimed = " ".join(relations)
        ours = set((claimed or "").split())
        try:
            if foreign := existing - ours:
                raise StoreError(f"the table {min(foreign)} is not its own: give it another `relation`")
            self.prepare(store)
            self.set_bookmark(f"tables of {name}", " ".join(sorted(ours | relations)))
        except StoreError as error:
            raise SetupError(f"the read model {name} cannot be made: {error}") from None
