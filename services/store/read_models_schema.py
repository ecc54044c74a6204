"""The SQL of a read model's tables: made from its Row classes, under names that can carry a version."""

import re
import secrets
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from itertools import chain
from typing import Annotated, Any, Final, get_args, get_origin, get_type_hints

from msgspec.structs import astuple

from ...projections.model import Reader, Row
from .database import ReadModelTables, Session, batches, marks

_DELETES_AT_ONCE: Final = 200
# The SQL for each way of merging, of the stored value and the change.
_MERGES: Final = {"latest": "coalesce({1}, {0})", "first": "coalesce({0}, {1})", "append": "{0} || {1}"}
_WITH: Final = re.compile(r"\s*(WITH(?:\s+RECURSIVE)?)\s", re.IGNORECASE)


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


def create_table(database: ReadModelTables, session: Session, row: type[Row], relation: str) -> None:
    """An empty table, in place of any that has this name."""
    columns = "".join(f"{column} {database.column_types[kind]}, " for column, kind, _ in columns_of(row))
    columns += f"PRIMARY KEY ({_key_of(row)})"
    session.execute(f"DROP TABLE IF EXISTS {relation}")
    session.execute(f"CREATE TABLE {relation} ({columns}){database.table_options}")
    for index in row.indexes:  # A random name, because an index keeps it when a rebuild renames its table.
        session.execute(f"CREATE INDEX {row.relation}_{secrets.token_hex(4)} ON {relation} {index}")


def upsert(database: ReadModelTables, row: type[Row], relation: str) -> str:
    """The statement that merges changes into stored rows, as each column's annotation says."""
    merges = _MERGES | {"add": database.add}
    merged = ((name, merges[merge]) for name, _, merge in columns_of(row) if merge != "key")
    changes = ", ".join(f"{name} = {sql.format(f'old.{name}', f'excluded.{name}')}" for name, sql in merged)
    conflict = f"ON CONFLICT ({_key_of(row)}) DO " + (f"UPDATE SET {changes}" if changes else "NOTHING")
    return database.upsert(relation, conflict)


def delete(session: Session, relation: str, keys: Sequence[Row]) -> None:
    key = _key_of(type(keys[0]))
    one_key = f"({marks(astuple(keys[0]))})"
    for some in batches(keys, _DELETES_AT_ONCE):
        values = f"SELECT * FROM (VALUES {marks(some, one_key)}) AS gone"
        session.execute(f"DELETE FROM {relation} WHERE ({key}) IN ({values})", *chain(*map(astuple, some)))


class AliasedReader:
    """Lets a query use a table's plain name where the table has a version in its name."""

    def __init__(self, reader: Reader, aliases: Mapping[str, str]) -> None:
        self._reader, self._aliases = reader, tuple(aliases.items())

    def select(self, sql: str, *params: object) -> list[tuple[Any, ...]]:
        return self._reader.select(_with_aliases(sql, self._aliases), *params)


@lru_cache(maxsize=256)
def _with_aliases(sql: str, aliases: tuple[tuple[str, str], ...]) -> str:
    """Both databases inline these table expressions, so the indexes are used as before."""
    words = set(re.findall(r"\w+", sql.lower()))
    used = [f"{name} AS NOT MATERIALIZED (SELECT * FROM {real})" for name, real in aliases if name in words]
    if not used:
        return sql
    own = _WITH.match(sql)
    return f"{own[1]} {', '.join(used)}, {sql[own.end() :]}" if own else f"WITH {', '.join(used)} {sql}"
