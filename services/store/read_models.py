"""The read models' tables and checkpoints."""

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import Final, get_args, get_type_hints

from ...projections.model import Reader, ReadModel, Row
from ...projections.projector import Checkpoint, Projector, all_models
from .database import Database, Session, StoreError
from .event_store import EventStore

_SHADOW: Final = "next_"  # A rebuild's tables and checkpoints, until they replace the live ones.


class _MovedError(Exception):
    """A checkpoint is not where it was."""


@cache
def columns_of(row: type[Row]) -> list[tuple[str, str, str]]:
    """Each column's name, type and way of merging."""
    hints = get_type_hints(row, include_extras=True)
    columns = []
    for name in row.__struct_fields__:
        kind, merge = get_args(hints[name])[:2]
        columns.append((name, "total" if merge == "add" else (get_args(kind) or [kind])[0].__name__, merge))
    return columns


def _key_of(row: type[Row]) -> str:
    return ", ".join(name for name, _, merge in columns_of(row) if merge == "key")


class ReadModelStore:
    def __init__(
        self, database: Database, models: Sequence[ReadModel] | None = None, prefix: str = ""
    ) -> None:
        self.database = database
        self.models = all_models() if models is None else models
        self._prefix = prefix
        self._versions = {prefix + model.name: model.version for model in self.models}
        self._upserts = {row: self._upsert(row) for model in self.models for row in model.rows}

    def close(self) -> None:
        self.database.close()

    def reading(self) -> AbstractContextManager[Reader]:
        return self.database.reading()

    @contextmanager
    def snapshot(self) -> Iterator[tuple[Reader, dict[str, Checkpoint]]]:
        """The models and their checkpoints as of one moment, while a server goes on changing them."""
        with self.database.frozen() as session:
            yield session, self._checkpoints(session)

    def scratch(self, folder: Path) -> "ReadModelStore":
        """The same models in a SQLite file of their own, to build them again and compare."""
        from .sqlite import SQLite

        return ReadModelStore(SQLite(folder / "scratch.sqlite3", durable=False), self.models)

    def exists(self) -> bool:
        return self.database.has_table("checkpoints")

    def prepare(self, store: EventStore) -> None:
        """Create the models that are missing. Empty those from an older release or from another history."""
        if self.database.has_table("checkpoints"):
            with self.database.reading() as session:
                if not self._unusable(session, store):
                    return
        with self.database.changing_schema() as session:
            session.execute(
                """CREATE TABLE IF NOT EXISTS checkpoints (
                       model text PRIMARY KEY, version integer, position bigint, mark text, fault text)"""
            )
            session.execute("CREATE TABLE IF NOT EXISTS bookmarks (name text PRIMARY KEY, value text)")
            for model in self._unusable(session, store):
                self._reset(session, model)

    def _unusable(self, session: Session, store: EventStore) -> list[ReadModel]:
        rows = session.select("SELECT model, version, position, mark FROM checkpoints")
        usable = {
            name
            for name, version, *checkpoint in rows
            if version >= self._versions.get(name, 0) and store.has_passed(Checkpoint(*checkpoint))
        }
        return [model for model in self.models if model.name not in usable]

    def _reset(self, session: Session, model: ReadModel) -> None:
        name, types = self._prefix + model.name, self.database.column_types
        session.execute("DELETE FROM checkpoints WHERE model = ?", name)
        session.execute("INSERT INTO checkpoints VALUES (?, ?, 0, '', NULL)", name, model.version)
        for row in model.rows:
            relation = self._prefix + row.relation
            columns = "".join(f"{column} {types[kind]}, " for column, kind, _ in columns_of(row))
            session.execute(f"DROP TABLE IF EXISTS {relation}")
            options = self.database.table_options
            session.execute(f"CREATE TABLE {relation} ({columns}PRIMARY KEY ({_key_of(row)})){options}")
            for index in row.indexes:  # An index keeps its name when a rebuild renames its table.
                session.execute(f"CREATE INDEX {row.relation}_{secrets.token_hex(4)} ON {relation} {index}")

    def _upsert(self, row: type[Row]) -> str:
        merges: dict[str, Callable[[str, str], str]] = {
            "add": self.database.add,
            "latest": lambda old, new: f"coalesce({new}, {old})",
            "first": lambda old, new: f"coalesce({old}, {new})",
            "append": lambda old, new: f"{old} || {new}",
        }
        changes = ", ".join(
            f"{name} = {merges[merge](f'old.{name}', f'excluded.{name}')}"
            for name, _, merge in columns_of(row)
            if merge != "key"
        )
        conflict = f"ON CONFLICT ({_key_of(row)}) DO " + (f"UPDATE SET {changes}" if changes else "NOTHING")
        return self.database.upsert(self._prefix + row.relation, conflict)

    def checkpoints(self) -> dict[str, Checkpoint]:
        with self.database.reading() as session:
            return self._checkpoints(session)

    def _checkpoints(self, session: Session) -> dict[str, Checkpoint]:
        rows = session.select("SELECT model, version, position, mark FROM checkpoints")
        return {
            name.removeprefix(self._prefix): Checkpoint(position, mark)
            for name, version, position, mark in rows
            if version == self._versions.get(name)
        }

    def commit(self, changes: Mapping[str, list[Row]], old: Checkpoint, new: Checkpoint) -> bool:
        move = """UPDATE checkpoints SET position = ?, mark = ?, fault = NULL
                  WHERE model = ? AND version = ? AND position = ?"""
        by_type: dict[type[Row], list[Row]] = {}
        for rows in changes.values():
            for row in rows:
                by_type.setdefault(type(row), []).append(row)
        try:
            with self.database.writing() as session:
                for name in sorted(self._prefix + name for name in changes):  # One order, so no deadlock.
                    if not session.execute(
                        move, new.position, new.mark, name, self._versions[name], old.position
                    ):
                        raise _MovedError
                for kind, rows in by_type.items():
                    session.merge(self._upserts[kind], rows)
        except _MovedError:
            return False
        return True

    def report_faults(self, faults: Mapping[str, str]) -> None:
        """Keep the reason that a model is stuck where the workers that answer queries can see it."""
        with self.database.writing() as session:
            for name, fault in sorted(faults.items()):
                session.execute(
                    "UPDATE checkpoints SET fault = ? WHERE model = ?", ascii(fault[:500])[1:-1], name
                )

    def faults(self) -> dict[str, str]:
        with self.database.reading() as session:
            return dict(session.select("SELECT model, fault FROM checkpoints WHERE fault IS NOT NULL"))

    def bookmark(self, name: str) -> str | None:
        with self.database.reading() as session:
            found = session.select("SELECT value FROM bookmarks WHERE name = ?", name)
        return found[0][0] if found else None

    def set_bookmark(self, name: str, value: str) -> None:
        sql = "INSERT INTO bookmarks VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
        with self.database.reading() as session:
            session.execute(sql, name, value)

    def catch_up(self, store: EventStore) -> None:
        """Bring every model up to the store's head as it is now. Safe while a server does the same."""
        self.prepare(store)
        head, projector = store.head(), Projector(store, self, self.models)
        while any(checkpoint.position < head for checkpoint in self.checkpoints().values()):
            projector.step()

    def rebuild(self, store: EventStore, progress: Callable[[int], None] = lambda position: None) -> None:
        """Build the models again beside the live ones, which go on answering, and then swap them in."""
        self.prepare(store)
        shadow = ReadModelStore(self.database, self.models, _SHADOW)
        with self.database.changing_schema() as session:
            for model in self.models:
                shadow._reset(session, model)
        projector, head = Projector(store, shadow, self.models), store.head()
        while True:
            projector.step()
            built = shadow.checkpoints()
            if len(built) < len(self.models):
                raise StoreError("another rebuild finished first")
            position = min(checkpoint.position for checkpoint in built.values())
            progress(position)
            if position >= head and self._swap():
                return

    def _swap(self) -> bool:
        """Not while the live models are further on: a query must never see them go back."""
        try:
            with self.database.changing_schema() as session:
                for model in sorted(self.models, key=lambda model: model.name):
                    shadow = _SHADOW + model.name
                    sql = "SELECT position, mark FROM checkpoints WHERE model = ?"
                    for position, mark in session.select(sql, shadow) or [(-1, "")]:
                        sql = """UPDATE checkpoints SET version = ?, position = ?, mark = ?, fault = NULL
                                 WHERE model = ? AND position <= ?"""
                        if not session.execute(sql, model.version, position, mark, model.name, position):
                            raise _MovedError
                    session.execute("DELETE FROM checkpoints WHERE model = ?", shadow)
                for row in self._upserts:
                    session.execute(f"DROP TABLE IF EXISTS {row.relation}")
                    session.execute(f"ALTER TABLE {_SHADOW}{row.relation} RENAME TO {row.relation}")
        except _MovedError:
            return False
        return True
