"""The read models' tables and watermarks.

Each version of a model has tables and a watermark of its own. So the workers of two releases can serve side
by side, and after a roll-back the older version goes on from where it stopped. The first version to be built
gets the plain names, and any other gets names with its number. The SQL table of watermarks is `checkpoints`.
"""

import re
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, lru_cache, partial
from hashlib import sha256
from itertools import chain, product
from pathlib import Path
from typing import Annotated, Any, Final, get_args, get_origin, get_type_hints

from msgspec import Struct
from msgspec.structs import astuple

from ...projections.model import Reader, ReadModel, Row
from ...projections.projector import Projector, Watermark, all_models
from .database import ReadModelTables, Session, StoreError, batches, marks
from .event_store import EventStore
from .sqlite import SQLiteReadModels

_SHADOW: Final = "next_"  # A rebuild's tables and watermarks, until they replace the live ones.
_TARGET: Final = "built at "  # The bookmark of the store's head when a model was started.
_SET_BOOKMARK: Final = (
    "INSERT INTO bookmarks VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
)
_FORGET: Final = "DELETE FROM checkpoints WHERE model = ?"
_MOVE: Final = "UPDATE checkpoints SET position = ?, mark = ?, fault = NULL"
_DELETES_AT_ONCE: Final = 200
# The SQL for each way of merging, of the stored value and the change.
_MERGES: Final = {"latest": "coalesce({1}, {0})", "first": "coalesce({0}, {1})", "append": "{0} || {1}"}
_WITH: Final = re.compile(r"\s*(WITH(?:\s+RECURSIVE)?)\s", re.IGNORECASE)
_Models = Sequence[ReadModel]
_Aliases = tuple[tuple[str, str], ...]  # Each table's plain name, and its real one.


class _MovedError(Exception):
    """A watermark is not where it was."""


class _Slot(Struct, frozen=True):
    """Where one version of a model is kept. `watermark` is None until its tables are made."""

    model: ReadModel
    name: str  # Of its watermark. Its tables' names have the same prefix and suffix.
    pattern: str
    watermark: Watermark | None = None
    fault: str | None = None

    def table(self, row: type[Row]) -> str:
        return self.pattern.format(row.relation)


class ModelStatus(Struct, frozen=True):
    """How far each model is. `trouble` says why some queries cannot be answered, if that is so."""

    positions: dict[str, int]
    building: frozenset[str]
    faults: dict[str, str]
    trouble: str | None


class ReadModelStore:
    """The projector's output and the queries' input. A batch's rows and its watermark commit together."""

    is_own = False  # Whether it holds a model of the adopter's.

    def __init__(self, database: ReadModelTables, models: _Models | None = None, prefix: str = "") -> None:
        self.database = database
        self.models = all_models() if models is None else models
        versions = sorted((model.name, model.version) for model in self.models)
        self.signature = sha256(repr(versions).encode()).hexdigest()[:8]  # Equal where the models are.
        self.building: frozenset[str] = frozenset()  # As of the last `status`.
        self._prefix = prefix
        self._slots: dict[str, _Slot] = {}
        self._aliases: _Aliases | None = None  # None until every model has been found.
        self._upsert = cache(partial(_upsert, database))

    def close(self) -> None:
        self.database.close()

    # Reading

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        if (aliases := self._aliases) is None and self.exists():
            aliases = _aliases_of(self._find(self.database))
        with self.database.autocommit() as session:
            yield _AliasedReader(session, aliases) if aliases else session

    @contextmanager
    def snapshot(self) -> Iterator[tuple[Reader, dict[str, Watermark]]]:
        """The models and their watermarks as of one moment, while a server goes on changing them."""
        with self.database.frozen() as session:
            slots = self._find(session)
            yield _AliasedReader(session, _aliases_of(slots)), _watermarks_of(slots)

    def scratch(self, folder: Path) -> "ReadModelStore":
        """The same models in a SQLite file of their own, to build them again and compare."""
        return ReadModelStore(SQLiteReadModels(folder / "scratch.sqlite3"), self.models)

    def exists(self) -> bool:
        return self.database.has_table("checkpoints")

    def watermarks(self) -> dict[str, Watermark]:
        """Of the models that have their tables."""
        return _watermarks_of(self._find(self.database))

    def faults(self) -> dict[str, str]:
        return {name: slot.fault for name, slot in self._find(self.database).items() if slot.fault}

    def status(self, store: EventStore) -> ModelStatus:
        """A model is being built until it has the events that were there when it was started."""
        slots = self._find(self.database)
        targets = dict(self.database.select("SELECT name, value FROM bookmarks"))
        positions = {name: (slot.watermark or Watermark()).position for name, slot in slots.items()}
        self.building = building = frozenset(
            name
            for name, slot in slots.items()
            if not slot.watermark or positions[name] < int(targets.get(_TARGET + slot.name, 0))
        )
        faults = {name: slot.fault for name, slot in slots.items() if slot.fault}
        trouble = None
        if faults:
            trouble = f"the read model {min(faults)} is stuck {faults[min(faults)]}"
        elif building:
            done = min(positions[name] for name in building) * 100 // max(1, store.head())
            trouble = f"building the read models {', '.join(sorted(building))}: {done}%"
        return ModelStatus(positions, building, faults, trouble)

    def _find(self, session: Reader) -> dict[str, _Slot]:
        sql = "SELECT model, version, position, mark, fault FROM checkpoints"
        rows = {row[0]: row for row in session.select(sql)}
        slots = {}
        for model in self.models:
            pattern, name = self._prefix + "{}", self._prefix + model.name
            suffix = f"_v{model.version}"
            if name + suffix in rows or (name in rows and rows[name][1] != model.version):
                pattern, name = pattern + suffix, name + suffix
            row = rows.get(name)
            slots[model.name] = _Slot(model, name, pattern, *((Watermark(*row[2:4]), row[4]) if row else ()))
        self._slots = slots
        self._aliases = _aliases_of(slots) if all(slot.watermark for slot in slots.values()) else None
        return slots

    # Writing

    def prepare(self, store: EventStore) -> None:
        """Create the models that are missing, and empty those that are from another history."""
        if self.exists() and not self._unusable(self.database, store):
            return
        with self.database.changing_schema() as session:
            session.execute(
                """CREATE TABLE IF NOT EXISTS checkpoints (
                       model text PRIMARY KEY, version integer, position bigint, mark text, fault text)"""
            )
            session.execute("CREATE TABLE IF NOT EXISTS bookmarks (name text PRIMARY KEY, value text)")
            self._reset(session, self._unusable(session, store), store.head())
        self.status(store)

    def _unusable(self, session: Reader, store: EventStore) -> list[_Slot]:
        slots = self._find(session)
        passed = {at for at in set(_watermarks_of(slots).values()) if store.has_passed(at)}
        return [slot for slot in slots.values() if slot.watermark not in passed]

    def _reset(self, session: Session, slots: Iterable[_Slot], head: int) -> None:
        start = "INSERT INTO checkpoints VALUES (?, ?, 0, '', NULL)"
        for slot in slots:
            session.execute(_FORGET, slot.name)
            session.execute(start, slot.name, slot.model.version)
            session.execute(_SET_BOOKMARK, _TARGET + slot.name, str(head))
            for row in slot.model.rows:
                _create_table(self.database, session, row, slot.table(row))

    def commit(self, changes: Mapping[str, list[Row]], old: Watermark, new: Watermark) -> bool:
        """Compare and set: nothing is written unless every one of these models is still at `old`."""
        slots = self._slots or self._find(self.database)
        upserts: dict[str, list[Row]] = {}
        deletions: dict[str, list[Row]] = {}
        for name, rows in changes.items():
            by_type: dict[type[Row], list[Row]] = defaultdict(list)
            for row in rows:
                by_type[type(row)].append(row)
            # A fixed order gives few different statements, so each stays prepared.
            for kind in sorted(by_type, key=lambda kind: kind.relation):
                if kind.deletes:
                    deletions[slots[name].table(kind)] = by_type[kind]
                else:
                    upserts[self._upsert(kind, slots[name].table(kind))] = by_type[kind]
        names = [slots[name].name for name in changes]
        versions = [f"{slots[name].name} {slots[name].model.version}" for name in changes]
        move = f"""{_MOVE} WHERE model IN ({marks(names)})
                   AND model || ' ' || version IN ({marks(versions)}) AND position = ?"""
        with suppress(_MovedError), self.database.writing() as session:
            if session.execute(move, new.position, new.mark, *names, *versions, old.position) < len(names):
                raise _MovedError
            session.merge_all(upserts)
            for relation, rows in deletions.items():
                _delete(session, relation, rows)
            return True
        return False

    def report_faults(self, faults: Mapping[str, str]) -> None:
        """Keep the reason that a model is stuck where the workers that answer queries can see it."""
        sql = "UPDATE checkpoints SET fault = ? WHERE model = ?"
        with self.database.writing() as session:
            slots = self._find(session)
            for name, fault in sorted(faults.items()):
                session.execute(sql, ascii(fault[:500])[1:-1], slots[name].name)

    def bookmark(self, name: str) -> str | None:
        found = self.database.select("SELECT value FROM bookmarks WHERE name = ?", name)
        return found[0][0] if found else None

    def set_bookmark(self, name: str, value: str) -> None:
        with self.database.writing() as session:
            session.execute(_SET_BOOKMARK, name, value)

    def catch_up(self, store: EventStore) -> None:
        """Bring every model up to the store's head as it is now. Safe while a server does the same."""
        self.prepare(store)
        head, projector = store.head(), Projector(store, self, self.models)
        while any(watermark.position < head for watermark in self.watermarks().values()):
            projector.step()

    # Rebuilding

    def rebuild(self, store: EventStore, progress: Callable[[int], None] = lambda position: None) -> None:
        """Build the models again beside the live ones, which go on answering, and then swap them in."""
        self.prepare(store)
        shadow, head = ReadModelStore(self.database, self.models, _SHADOW), store.head()
        with self.database.changing_schema() as session:
            shadow._reset(session, shadow._find(session).values(), head)
        projector = Projector(store, shadow, self.models)
        while True:
            projector.step()
            built = shadow.watermarks()
            if len(built) < len(self.models):
                raise StoreError("another rebuild finished first")
            position = min(watermark.position for watermark in built.values())
            progress(position)
            if position >= head and self._swap(shadow):
                return self._drop_abandoned(head)

    def _swap(self, shadow: "ReadModelStore") -> bool:
        """Not while the live models are further on: a query must never see them go back."""
        move = f"{_MOVE} WHERE model = ? AND position <= ?"
        with suppress(_MovedError), self.database.changing_schema() as session:
            self.database.lock(session, "checkpoints")  # Row by row, it could deadlock with a projector.
            pairs = [*zip(self._find(session).values(), shadow._find(session).values(), strict=True)]
            for live, built in pairs:
                at = built.watermark
                if not (at and session.execute(move, at.position, at.mark, live.name, at.position)):
                    raise _MovedError
                session.execute(_FORGET, built.name)
            for live, built in pairs:
                for row in live.model.rows:
                    session.execute(f"DROP TABLE IF EXISTS {live.table(row)}")
                    session.execute(f"ALTER TABLE {built.table(row)} RENAME TO {live.table(row)}")
            return True
        return False

    def _drop_abandoned(self, head: int) -> None:
        """Drop other versions that are still short of `head`, and so have no worker that keeps them up."""
        with self.database.changing_schema() as session:
            behind = session.select("SELECT model, version FROM checkpoints WHERE position < ?", head)
            for (name, version), model in product(behind, self.models):
                if version != model.version and name in (model.name, f"{model.name}_v{version}"):
                    session.execute(_FORGET, name)
                    for row in model.rows:
                        session.execute(f"DROP TABLE IF EXISTS {row.relation}{name.removeprefix(model.name)}")


def _watermarks_of(slots: Mapping[str, _Slot]) -> dict[str, Watermark]:
    return {name: slot.watermark for name, slot in slots.items() if slot.watermark}


def _aliases_of(slots: Mapping[str, _Slot]) -> _Aliases:
    renamed = (slot for slot in slots.values() if slot.name != slot.model.name)
    return tuple((row.relation, slot.table(row)) for slot in renamed for row in slot.model.rows)


@cache
def columns_of(row: type[Row]) -> list[tuple[str, str, str]]:
    """Each column's name, type and way of merging."""
    hints = get_type_hints(row, include_extras=True)
    columns = []
    for name in row.__struct_fields__:
        if get_origin(hints[name]) is not Annotated:
            raise TypeError(f"{row.__name__}.{name} must be a Key, Total, Latest, First or Appended")
        kind, merge = get_args(hints[name])[:2]
        columns.append((name, "total" if merge == "add" else (get_args(kind) or [kind])[0].__name__, merge))
    return columns


def _key_of(row: type[Row]) -> str:
    return ", ".join(name for name, _, merge in columns_of(row) if merge == "key")


def _create_table(database: ReadModelTables, session: Session, row: type[Row], relation: str) -> None:
    """An empty table, in place of any that has this name."""
    columns = "".join(f"{column} {database.column_types[kind]}, " for column, kind, _ in columns_of(row))
    columns += f"PRIMARY KEY ({_key_of(row)})"
    session.execute(f"DROP TABLE IF EXISTS {relation}")
    session.execute(f"CREATE TABLE {relation} ({columns}){database.table_options}")
    for index in row.indexes:  # A random name, because an index keeps it when a rebuild renames its table.
        session.execute(f"CREATE INDEX {row.relation}_{secrets.token_hex(4)} ON {relation} {index}")


def _upsert(database: ReadModelTables, row: type[Row], relation: str) -> str:
    """The statement that merges changes into stored rows, as each column's annotation says."""
    merges = _MERGES | {"add": database.add}
    merged = ((name, merges[merge]) for name, _, merge in columns_of(row) if merge != "key")
    changes = ", ".join(f"{name} = {sql.format(f'old.{name}', f'excluded.{name}')}" for name, sql in merged)
    conflict = f"ON CONFLICT ({_key_of(row)}) DO " + (f"UPDATE SET {changes}" if changes else "NOTHING")
    return database.upsert(relation, conflict)


def _delete(session: Session, relation: str, keys: Sequence[Row]) -> None:
    key = _key_of(type(keys[0]))
    one_key = f"({marks(astuple(keys[0]))})"
    for some in batches(keys, _DELETES_AT_ONCE):
        values = f"SELECT * FROM (VALUES {marks(some, one_key)}) AS gone"
        session.execute(f"DELETE FROM {relation} WHERE ({key}) IN ({values})", *chain(*map(astuple, some)))


class _AliasedReader(Struct):
    """Lets a query use a table's plain name where the table has a version in its name."""

    reader: Reader
    aliases: _Aliases

    def select(self, sql: str, *params: object) -> list[tuple[Any, ...]]:
        return self.reader.select(_with_aliases(sql, self.aliases), *params)


@lru_cache(maxsize=256)
def _with_aliases(sql: str, aliases: _Aliases) -> str:
    """Both databases inline these table expressions, so the indexes are used as before."""
    words = set(re.findall(r"\w+", sql.lower()))
    used = [f"{name} AS NOT MATERIALIZED (SELECT * FROM {real})" for name, real in aliases if name in words]
    if not used:
        return sql
    own = _WITH.match(sql)
    return f"{own[1]} {', '.join(used)}, {sql[own.end() :]}" if own else f"WITH {', '.join(used)} {sql}"
