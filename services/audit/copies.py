"""What the store keeps beside its events, against those events: receipts, snapshots and read models."""

import zlib
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from hashlib import sha256
from itertools import islice, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Final, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ...domain.account.state import Account
from ...domain.events import Event
from ...domain.subjects import parse_subject
from ...domain.table.state import Table
from ...projections.model import Batch, Reader, ReadModel, Row
from ...projections.projector import Watermark
from ..engine.receipts import receipt_stream
from ..store import EventStore, ReadModelStore
from ..store.codec import link_of
from ..store.database import batches
from ..store.read_models import columns_of
from ..store.sqlite import DamagedReadModelsError
from .round_record import UNREADABLE

_BATCH_EVENTS: Final = 20_000
_PAGE_ROWS: Final = 5000
_PROBLEMS_PER_RELATION: Final = 5
_REBUILD: Final = "if the events are sound, `craps rebuild` mends it"
_DELETE: Final = "if the events are sound, delete its row from `snapshots`"

Found = Callable[[Event, str], None]  # Is told of an event, and what is wrong with it.
Problem = Callable[[str, str], None]  # Is told of a stream or another place, and what is wrong there.


class _Standing(Struct, gc=False):
    balance: int | None = None
    vault: int | None = None


class _Receipt(Struct, array_like=True, gc=False):
    """The engine's StoredReceipt, with only the figures of its reply."""

    digest: str
    first: int
    count: int
    standing: _Standing

    @property
    def versions(self) -> str:
        return f"versions {self.first} to {self.first + self.count - 1}"


_decode_receipt: Final = msgspec.json.Decoder(_Receipt).decode


class ReceiptCheck:
    """A receipt follows its command's events in one append, and repeats their figures.

    `accounts` is None in a wallet store, whose replies give the wallet's balance.
    """

    def __init__(self, accounts: Mapping[str, Account] | None, found: Found, report: Problem) -> None:
        self._accounts, self._found, self._report = accounts, found, report
        self._waiting: tuple[Event, int, int | None, Container[str]] | None = None
        self.compared = 0

    def expect(self, first: Event, count: int, vault: int | None, moved: Container[str]) -> None:
        """A command's events were seen. A balance that it only read, and has not `moved`, may be stale."""
        self.finish()
        self._waiting = first, count, vault, moved

    def finish(self) -> None:
        if self._waiting:
            event, self._waiting = self._waiting[0], None
            self._found(event, f"no receipt follows the command of {type(event).__name__}")

    def see(self, position: int, stream: str, state: bytes) -> None:
        try:
            receipt = _decode_receipt(state if state[:1] == b"[" else zlib.decompress(state))
        except (zlib.error, *UNREADABLE):
            self._waiting = None
            self._report("receipts", f"position {position}: the receipt is unreadable")
            return
        if not receipt.count:  # A refusal, or a command that changed nothing.
            return
        cause = self._waiting[0].cause if self._waiting else None
        if not (self._waiting and cause and receipt_stream(cause.subject, cause.id) == stream):
            named = f"{receipt.versions} of a stream"
            self._report("receipts", f"position {position}: it names {named}, which do not precede it")
            return
        (event, count, vault, moved), standing, says = self._waiting, receipt.standing, None
        self._waiting = None
        self.compared += 1
        if receipt.first != event.version or receipt.count > count:
            says = receipt.versions
        elif vault is not None and standing.vault != vault:
            says = f"a vault of {standing.vault}, and the events give {vault}"
        elif self._accounts is not None and (player := parse_subject(cause.subject).player or "") in moved:
            balance = self._accounts[player].balance if player in self._accounts else 0
            if standing.balance not in (None, balance):
                says = f"a balance of {standing.balance}, and the events give {balance}"
        if says:
            self._found(event, f"its receipt at position {position} has {says}")


def _digest(state: Table | Account) -> bytes:
    if isinstance(state, Table):  # A worker that undid an append holds these in another order.
        state = replace(
            state, layouts=dict(sorted(state.layouts.items())), playing=dict(sorted(state.playing.items()))
        )
    return sha256(msgspec.json.encode(state)).digest()


class SnapshotCheck:
    """A worker loads a snapshot with no replay, so a wrong one would move money."""

    def __init__(self, store: EventStore) -> None:
        self.problems: list[tuple[str, str]] = []  # With the stream of each.
        self._waiting: dict[str, tuple[int, bytes]] = {}  # By stream: the version, and a hash of the state.
        streams = store.snapshots.streams()
        self.compared, self.skipped = 0, len(streams)
        for some in batches(streams, 50):
            for stream, snapshot in store.snapshots.latest(list(some)).items():
                version = snapshot.originator_version
                state = store.pick(stream, [version]).get(version)
                if state is not None and link_of(state) == snapshot.link:
                    self._waiting[stream] = version, _digest(snapshot.state)
                else:
                    fate = "is missing" if state is None else "now has another link: history was rewritten"
                    self.problems += [(stream, f"version {version}: it has a snapshot, and the event {fate}")]
                    self.skipped -= 1

    def reached(self, stream: str, state: Table | Account) -> None:
        if stream in self._waiting and state.version >= self._waiting[stream][0]:
            version, digest = self._waiting.pop(stream)
            self.compared, self.skipped = self.compared + 1, self.skipped - 1
            if _digest(state) != digest:
                differs = "its snapshot is not what the events give"
                self.problems.append((stream, f"version {version}: {differs}; {_DELETE}"))

    def notes(self) -> list[str]:
        note = f"{self.skipped} snapshots are damaged or from another release, and were not compared"
        return [f"{note}: a worker would not load them either"] if self.skipped > 0 else []


class _UnreadableError(Exception):
    """It ends the comparison: after an error, PostgreSQL refuses the rest of the transaction."""


class ModelCheck(Struct):
    """Each read model is built again in a scratch database, and compared row by row.

    `notes` name the models that could not be compared, and `compared` counts the others.
    """

    problems: list[str] = []
    notes: list[str] = []
    compared: int = 0

    def add(self, store: EventStore, read_models: ReadModelStore) -> Self:
        """Each model is held to the events up to its own watermark, so one that is behind is not wrong."""
        try:
            if read_models.exists():
                with TemporaryDirectory(prefix="craps-audit-") as folder:
                    self.problems += self._compare(store, read_models, read_models.scratch(Path(folder)))
            else:
                self.notes.append("the read models are not built, so they were not compared")
        except DamagedReadModelsError as error:
            self.problems.append(f"read models: {error}")
        except _UnreadableError as error:
            self.problems.append(f"{error}; {_REBUILD}")
        return self

    def _compare(self, store: EventStore, models: ReadModelStore, scratch: ReadModelStore) -> Iterator[str]:
        with closing(scratch):
            scratch.prepare(store)
            # Build up to the watermarks first, so that the snapshot below is held only briefly.
            yield from _build(store, scratch, models.watermarks())
            yield from (f"read model {name}: it is stuck {why}" for name, why in models.faults().items())
            with models.snapshot() as (live, targets):
                yield from _build(store, scratch, targets)
                for model in models.models:
                    place, target = f"read model {model.name}", targets.get(model.name)
                    if target is None:
                        self.notes.append(f"{place} is not built by this release, so it was not compared")
                    elif not _is_of(store, target):
                        yield (
                            f"{place}: it has seen events up to position {target.position} that the store no "
                            "longer has: they were cut off or rewritten, or it is from another store"
                        )
                    elif scratch.watermarks()[model.name].position != target.position:
                        why = "could not be built to its position"
                        self.notes.append(f"{place} {why}, so it was not compared")
                    else:
                        self.compared += 1
                        with scratch.reading() as rebuilt:
                            yield from _problems_of(model, live, rebuilt)


def _build(store: EventStore, scratch: ReadModelStore, targets: dict[str, Watermark]) -> Iterator[str]:
    """Bring each model to its target. Gives the problems."""
    built = scratch.watermarks()
    groups: dict[tuple[Watermark, int], list[ReadModel]] = {}
    for model in scratch.models:
        if model.name in targets:
            groups.setdefault((built[model.name], targets[model.name].position), []).append(model)
    for (start, target), models in groups.items():
        old = start
        try:
            while old.position < min(target, store.head()):
                events, new = store.events_after(old, _BATCH_EVENTS, target)
                batch = Batch(events, store.rules_of)
                scratch.commit({model.name: list(model.fold(batch)) for model in models}, old, new)
                old = new
        except OSError:
            raise
        except Exception as error:  # Damaged events can break a fold in any way.
            why = f"{type(error).__name__}: {error}"
            yield f"read models: they cannot be built past position {old.position}: {why}"


def _is_of(store: EventStore, watermark: Watermark) -> bool:
    with suppress(ValueError, TypeError, AttributeError):
        return store.has_passed(watermark)
    return False


def _problems_of(model: ReadModel, live: Reader, rebuilt: Reader) -> Iterator[str]:
    for row in model.rows:
        place = f"read model {model.name}: {row.relation}"
        try:
            for text in islice(_differences(row, live, rebuilt), _PROBLEMS_PER_RELATION):
                yield f"{place} {text[:800]}; {_REBUILD}"
        except Exception as error:  # The database's own, which it translates only later.
            raise _UnreadableError(f"{place} cannot be read ({' '.join(str(error).split())[:200]})") from None


def _differences(row: type[Row], live: Reader, rebuilt: Reader) -> Iterator[str]:
    keys = [name for name, _, role in columns_of(row) if role == "key"]
    names = keys + [name for name, _, role in columns_of(row) if role != "key"]
    key, marks, width = ", ".join(keys), ", ".join("?" * len(keys)), len(keys)
    after: tuple[Any, ...] = ()
    while True:
        where = f"WHERE ({key}) > ({marks})" if after else ""
        sql = f"SELECT {', '.join(names)} FROM {row.relation} {where} ORDER BY {key} LIMIT {_PAGE_ROWS}"
        stored, due = live.select(sql, *after), rebuilt.select(sql, *after)
        if stored != due:
            pair = next((has, gives) for has, gives in zip_longest(stored, due, fillvalue=()) if has != gives)
            after = min(values[:width] for values in pair if values)
            has, gives = (values if values[:width] == after else () for values in pair)
            yield f"({', '.join(map(str, after))}) {_describe(names, has, gives)}"
        elif len(stored) == _PAGE_ROWS:
            after = stored[-1][:width]
        else:
            return


def _describe(names: list[str], has: Sequence[object], gives: Sequence[object]) -> str:
    if not (has and gives):
        return "is a row that the events do not give" if has else "is missing"
    wrong = [(name, a, b) for name, a, b in zip(names, has, gives, strict=True) if a != b]
    return ", ".join(f"has {name} {a}, and the events give {b}" for name, a, b in wrong[:3])
