"""Testing a read model's fold and queries on given events, with no server."""

import inspect
from collections.abc import Iterable
from contextlib import closing
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any, Final, TypeVar, cast

import msgspec

from ...domain.events import Event, TableOpened
from ...projections.model import Batch, ReadModel
from ...projections.projector import Watermark, all_models
from ..people.rulebook_files import load_rulebook
from ..store import EventStore, ReadModelStore
from ..store.read_models_own import guarded
from ..store.sqlite import SQLiteReadModels

_E = TypeVar("_E", bound=Event)
_USUAL: Final = {"version": 1, "at": "2030-01-31T10:00:00.000000Z", "table": "main", "round": 1}
_EMPTY: Final[tuple[object, ...]] = (None, False, 0, "", (), {})


def event(kind: type[_E], **fields: Any) -> _E:
    """An event with these fields. The others that it needs are None, zero or empty."""
    for field in msgspec.structs.fields(kind):
        if field.required and field.name not in fields:
            fits = (value for value in _EMPTY if _is_a(field.type, value))
            fields[field.name] = _USUAL[field.name] if field.name in _USUAL else next(fits, None)
    return kind(**fields)


def _is_a(kind: Any, value: object) -> bool:
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError:
        return False
    return True


class Folded:
    """A read model after these events. It fails if the rows depend on where the batches are cut.

    Events in a row with one `cause` are one command's, and one with none stands alone. A table with no
    `TableOpened` among the events has the rules of `rulebook`.
    """

    def __init__(self, model: ReadModel, events: Iterable[Event], rulebook: str = "vault") -> None:
        self._events, self._model = list(events), guarded(model, Path(inspect.getfile(model.fold)))
        self._rules = {one.table: one.rules for one in self._events if isinstance(one, TableOpened)}
        self._usual_rules = load_rulebook(rulebook)
        commands = [list(command) for _, command in groupby(self._events, lambda one: one.cause or object())]
        self.rows: dict[str, list[tuple[Any, ...]]] = self._after([self._events], self._rows)
        if (apart := self._after(commands, self._rows)) != self.rows:
            raise AssertionError(f"one batch gives {self.rows}, and a batch for each command gives {apart}")

    def ask(self, name: str, /, *params: str, **request: Any) -> Any:
        """The reply to one of its queries."""
        query = {query.name: query for query in self._model.queries}[name]
        asked = msgspec.convert(request, query.request)
        return self._after([self._events], lambda reader: query.answer(reader, asked, *params))

    def _rows(self, reader: Any) -> dict[str, list[tuple[Any, ...]]]:
        return {row.relation: reader.select(f"SELECT * FROM {row.relation}") for row in self._model.rows}

    def _after(self, batches: list[list[Event]], read: Any) -> Any:
        also = {name for query in self._model.queries for name in query.also_reads}
        models = [self._model, *(model for model in all_models() if model.name in also)]
        with (
            TemporaryDirectory(prefix="craps-") as folder,
            closing(ReadModelStore(SQLiteReadModels(Path(folder, "models.sqlite3")), models)) as store,
        ):
            store.prepare(cast(EventStore, SimpleNamespace(head=lambda: 0)))
            for position, events in enumerate(batches):
                batch = Batch(events, lambda table: self._rules.get(table, self._usual_rules))
                changes = {model.name: list(model.fold(batch)) for model in models}
                store.commit(changes, Watermark(position), Watermark(position + 1))
            with store.reading() as reader:
                return read(reader)
