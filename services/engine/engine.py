"""Group commit: a batch of requests is loaded, decided and appended together, and only then answered."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from time import perf_counter
from typing import Final

import structlog
from msgspec import Struct
from prometheus_client import Histogram

from ...domain.clock import Time, later
from ...domain.dice import Seeds
from ...domain.errors import Refusal
from ...domain.events import VaultBusted
from ...domain.house import Doubts, House
from ...domain.rulebooks.rules import Rules
from ...domain.table.upkeep import Outage
from ..messages.requests import Deferred, Reply, Request, refuse
from ..runtime.errors import SetupError
from ..store import ConflictError, DamageError, EventStore, StoreError
from ..store.codec import TOPICS, UnknownFormatError
from ..store.database import NewRows
from ..store.identity import Identity
from .handlers import Handlers, streams_of
from .monitor import NotServingError, StoreMonitor
from .receipts import Outcome, Receipts, receipt_name
from .repository import Repository, RewoundError
from .unit_of_work import UnitOfWork

MAX_APPEND_BYTES: Final = 8 * 2**20  # Past this, the remaining requests wait for the next append.
OPTIMISTIC_ATTEMPTS: Final = 2  # After these, keep the other writers out, so that no batch can starve.
_ATTEMPTS: Final = 5
_APPENDS_AFTER_CONFLICT: Final = 50  # After a conflict, skip `_attempt_from_cache` for so many appends.
MAX_SKEW_SECONDS: Final = 5  # How far another worker's clock is followed, if it is ahead of this one's.
BROKEN: Final = refuse(Refusal("internal", "the request failed; the log has the cause"))

log = structlog.get_logger()


class Counts:
    def __init__(self) -> None:
        self.appends = self.conflicts = self.busts = 0
        text, buckets = "An append, with its sync", [0.00025 * 2**n for n in range(15)]
        self.commit_seconds = Histogram("craps_commit_seconds", text, buckets=buckets, registry=None)


class _RequestBatch(Struct):
    requests: Sequence[Request]
    receipts: list[str | None]  # The name of each one's receipt.
    streams: list[str]
    failed: dict[int, Reply] = {}  # By index, those that an earlier attempt found to raise.


class _RequestError(Exception):
    """One request raised what no request should. The batch is decided again without it."""

    def __init__(self, index: int) -> None:
        self.index = index


class _LateError(Exception):
    """The batch took so long to load that it needs a new heartbeat."""


class Engine:
    """The write side of CQRS. It blocks, and is for one thread.

    Any number of engines may share a store, by optimistic concurrency: an append names each stream's next
    version, and if another writer took one, the batch is rolled back and decided again.

    `house` and `handlers` are made anew for each batch.
    `on_commit` gets the rows of each append once they are durable, on the engine's thread.
    `on_beat` is called after each heartbeat, before anything is decided. It may raise NotServingError.
    """

    def __init__(
        self,
        store: EventStore,
        rulebooks: Mapping[str, Rules],
        read_keys: Callable[[], Mapping[str, bytes]],
        clock: Callable[[], Time],
        new_salt: Callable[[], str] = lambda: secrets.token_hex(8),
        *,
        house: Callable[[UnitOfWork, Mapping[str, Rules], Time, Seeds, Outage, Doubts], House] = House,
        doubts: Callable[[], Doubts] = Doubts,
        handlers: Callable[[House, UnitOfWork, Identity], Handlers] = Handlers,
        on_commit: Callable[[NewRows], None] = lambda rows: None,
        on_beat: Callable[[], None] = lambda: None,
    ) -> None:
        self._store, self._rulebooks, self._clock = store, rulebooks, clock
        self._house, self._handlers, self._on_commit = house, handlers, on_commit
        self._doubts = doubts
        self._repository = Repository(store)
        self._monitor = StoreMonitor(store, read_keys, new_salt, self._repository.clear, on_beat)
        self._trust_cache_from = 0
        self.counts = Counts()
        self.trouble: str | None = None  # Why the last batch could not be served.

    @property
    def identity(self) -> Identity:
        """The store's, as of the last batch."""
        return self._monitor.identity

    def run(self, requests: Sequence[Request]) -> list[Reply | Deferred]:
        """A reply for each request. Whatever they say has happened is durable."""
        replies: list[Reply | Deferred] = []
        try:
            replies += self._commit(requests)
            while len(replies) < len(requests):
                replies += self._commit(requests[len(replies) :])
        except (StoreError, SetupError, DamageError) as error:
            return [*replies, *[self._unavailable(error)] * (len(requests) - len(replies))]
        self.trouble = None
        return replies

    def tidy(self) -> None:
        """Work that no reply waits for."""
        try:
            self._repository.tidy()
        except Exception as error:  # Snapshots only save time.
            log.warning("snapshots were not saved", reason=str(error))

    def _commit(self, requests: Sequence[Request]) -> list[Reply | Deferred]:
        """Attempt the batch until it is durable. Gives replies to as many requests as fit in one append."""
        batch = _RequestBatch(requests, [*map(receipt_name, requests)], streams_of(requests))
        attempts = 0
        while True:
            try:
                self._monitor.beat(self._clock())
                if batch.streams:  # An idle store does not grow.
                    self._monitor.renew_secret()
                if not (attempts or batch.failed) and (replies := self._attempt_from_cache(batch)):
                    return replies
                return self._attempt(batch, under_lock=attempts >= OPTIMISTIC_ATTEMPTS)
            except ConflictError as conflict:
                # Even if the append did go through, the next attempt finds its receipts and repeats nothing.
                self.counts.conflicts += 1
                if (attempts := attempts + 1) == _ATTEMPTS:
                    raise StoreError(f"an append is refused even with no other writer: {conflict}") from None
            except _LateError:
                if (attempts := attempts + 1) == _ATTEMPTS:
                    raise StoreError("the database is too slow") from None
            except _RequestError as error:
                route = requests[error.index].route
                log.exception("a request failed", subject=route.subject, table=route.table)
                batch.failed[error.index] = _internal(error.__cause__)
            except RewoundError as error:
                raise self._monitor.rewound(str(error)) from None

    def _attempt(
        self, batch: _RequestBatch, *, under_lock: bool = False, assumed: Mapping[str, int] | None = None
    ) -> list[Reply | Deferred]:
        """The steps of a commit: load, replay receipts, decide, append, reply."""
        unit = UnitOfWork(lambda more: self._repository.fetch(more, self._store.versions(more)))
        receipts = Receipts(unit)
        replies: list[Reply | Deferred] = []

        def load_and_decide() -> NewRows:
            self._load(batch, unit, receipts, assumed)
            replies.extend(self._replay_or_decide(batch, unit, receipts))
            return unit.rows

        try:
            if under_lock:
                self._store.append_alone(load_and_decide)
            elif rows := load_and_decide():
                started = perf_counter()
                self._store.append(rows, assumed)
                self.counts.commit_seconds.observe(perf_counter() - started)
            elif assumed:
                raise ConflictError("there is no append to check the versions with")
        except BaseException:
            unit.roll_back()
            raise
        if unit.rows:
            self._committed(unit)
        return replies

    def _load(
        self, batch: _RequestBatch, unit: UnitOfWork, receipts: Receipts, assumed: Mapping[str, int] | None
    ) -> None:
        """Bring the requests' tables and accounts up to date, and find the ids that have an outcome."""
        streams, names = batch.streams, list(filter(None, batch.receipts))
        # One read, made after the requests arrived: so even a refusal, which no version checks, is current.
        versions = assumed or self._store.versions([*self._monitor.versions(), *streams, *names])
        self._monitor.check(versions)
        unit.streams |= self._repository.fetch(streams, versions)
        if repeated := [name for name in names if versions.get(name)]:
            receipts.load(self._store, repeated)

    def _replay_or_decide(
        self, batch: _RequestBatch, unit: UnitOfWork, receipts: Receipts
    ) -> list[Reply | Deferred]:
        """Each request is answered from its receipt, or decided on the state that the earlier ones leave."""
        monitor, damaged, now = self._monitor, _damage_in(unit), self._now(unit)
        house = self._house(unit, self._rulebooks, now, monitor.seeds(), monitor.outage, self._doubts())
        handlers = self._handlers(house, unit, monitor.identity)
        replies = []
        for index, (request, name) in enumerate(zip(batch.requests, batch.receipts, strict=True)):
            if unit.size > MAX_APPEND_BYTES:
                break
            try:
                reply = batch.failed.get(index) or receipts.replay(name, request)
                replies.append(reply or receipts.record(name, request, _decide(request, handlers, damaged)))
            except (StoreError, RewoundError, UnknownFormatError):
                raise
            except Exception as error:
                raise _RequestError(index) from error
        return replies

    def _now(self, unit: UnitOfWork) -> Time:
        """The one instant at which the whole batch is decided. A stream's times never run backwards."""
        now = self._clock()
        if self._monitor.is_late(now):
            raise _LateError
        latest = max([stream.at for stream in unit.streams.values()], default=now)
        return latest if now < latest < later(now, MAX_SKEW_SECONDS) else now

    def _attempt_from_cache(self, batch: _RequestBatch) -> list[Reply | Deferred] | None:
        """Save a round trip: assume that the cache is current, and let the append check it."""
        if not any(batch.receipts) or self.counts.appends < self._trust_cache_from:
            return None
        if not (cached := self._repository.cached_versions(batch.streams)):
            return None
        no_receipts = dict.fromkeys(filter(None, batch.receipts), 0)
        try:
            return self._attempt(batch, assumed=no_receipts | self._monitor.versions() | cached)
        except (ConflictError, _RequestError):  # A repeated id, or another worker's append.
            self._trust_cache_from = self.counts.appends + _APPENDS_AFTER_CONFLICT
            return None

    def _committed(self, unit: UnitOfWork) -> None:
        self._monitor.wrote(unit.rows)
        for name in unit.changed:
            self._repository.keep(name, unit.streams[name])
        self.counts.appends += 1
        self.counts.busts += [row.topic for row in unit.rows].count(TOPICS[VaultBusted])
        self._on_commit(unit.rows)

    def _unavailable(self, error: Exception) -> Reply:
        if str(error) != self.trouble:
            log.error("commands are unavailable", reason=str(error))
        self.trouble = str(error)
        if isinstance(error, UnknownFormatError):
            self._monitor.outdated = self.trouble
        self._monitor.forget_beat()  # A health query alone must not clear the trouble.
        if isinstance(error, StoreError) and not isinstance(error, NotServingError):
            return refuse(Refusal("unavailable", error.public))
        return refuse(Refusal("unavailable", str(error)))


def _damage_in(unit: UnitOfWork) -> dict[str, str]:
    damaged = {name: stream.damage for name, stream in unit.streams.items() if stream.damage}
    for reason in damaged.values():
        log.error("a stream is damaged, and its requests are refused", reason=reason)
    return damaged


def _decide(
    request: Request, handlers: Handlers, damaged: Mapping[str, str]
) -> Outcome | Refusal | Reply | Deferred:
    for name in streams_of([request]) if damaged else ():
        if name in damaged:  # Known before any event is made, so the batch need not be undone.
            return _internal(DamageError(damaged[name]))
    try:
        return handlers.handle(request)
    except Refusal as refusal:
        return refusal


def _internal(error: BaseException | None) -> Reply:
    is_known = isinstance(error, DamageError)
    return refuse(Refusal("internal", f"{error}: run `craps audit --all`")) if is_known else BROKEN
