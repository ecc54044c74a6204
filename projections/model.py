"""What a read model is made of: rows, a fold from events to changes of them, and its queries."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, Protocol, TypeVar

from msgspec import Struct

from ..domain.events import Event
from ..domain.rulebooks.rules import Rules
from .flows import MOVING, Flow, flows_of

_T = TypeVar("_T")
_E = TypeVar("_E", bound=Event)

# A column's annotation says how a change is merged into the stored row.
Key = Annotated[_T, "key"]
Total = Annotated[int, "add"]  # Exact at any size.
Latest = Annotated[_T | None, "latest"]  # None keeps what is stored.
First = Annotated[_T | None, "first"]
Appended = Annotated[str, "append"]


class Row(Struct, gc=False):
    """A row of the SQL table named `relation`, or a change to one.

    A column is a str, an int or a bool. Put users' free text through `json.dumps`: PostgreSQL has no NUL.
    """

    relation: ClassVar[str]
    indexes: ClassVar[tuple[str, ...]] = ()  # Each as it follows "CREATE INDEX name ON relation".
    deletes: ClassVar[bool] = False  # If true it has only a key, and removes that row of `relation`.


class Batch(Struct, frozen=True, dict=True):
    """Whole commands' events, in the store's order. Every model's fold gets the same one."""

    events: Sequence[Event]
    rules_of: Callable[[str], Rules]  # By table.

    def of(self, *kinds: type[_E]) -> list[_E]:
        """The events of exactly these types, in order."""
        found = self._by_type.keys() & kinds
        if len(found) > 1:
            return [event for event in self.events if type(event) in found]  # type: ignore[misc]
        return self._by_type[found.pop()] if found else []

    @cached_property
    def flows(self) -> list[Flow]:
        """What the events did to money."""
        return flows_of(self.of(*MOVING))

    @cached_property
    def _by_type(self) -> dict[type[Event], list[Any]]:
        found: dict[type[Event], list[Any]] = defaultdict(list)
        for event in self.events:
            found[type(event)].append(event)
        return found


class Reader(Protocol):
    """The read models' tables, on either database."""

    def select(self, sql: str, *params: object) -> list[tuple[Any, ...]]:
        """Run a query with `?` placeholders. Add up a `Total` with `big_sum()`."""


class Query(Struct, frozen=True):
    """The subject `query.<name>.<params...>`. `answer` gets a reader, the request, and each param."""

    name: str
    params: tuple[str, ...]
    request: type[Struct]
    reply: type[Struct]
    answer: Callable[..., Struct]
    also_reads: tuple[str, ...] = ()  # Other models that have to be up to date for it.


class ReadModel(Struct, frozen=True):
    """A projection: tables that are derived from the events, and the queries that read them (CQRS).

    Any file here or in `--projections` that has a `MODEL` is run. Raise `version` to have it built again.
    """

    name: str
    version: int
    rows: tuple[type[Row], ...]
    fold: Callable[[Batch], Iterable[Row]]  # At most one change for each key.
    queries: tuple[Query, ...] = ()


_R = TypeVar("_R", bound=Row)


class Changes(dict[Any, _R]):
    """The changes to rows, by key: a tuple if it has several columns. Asking for a key starts its change."""

    def __init__(self, row: Callable[..., _R]) -> None:
        self._row = row

    def __missing__(self, key: Any) -> _R:
        row = self[key] = self._row(*key) if type(key) is tuple else self._row(key)
        return row
