"""Running a batch until it is durable: check the cache against the store, decide, append, and retry."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Final

import structlog
from eventsourcing.persistence import StoredEvent
from msgspec import Struct

from ...domain.clock import Time, later
from ...domain.dice import SeedOrigin, Seeds
from ...domain.errors import Refusal
from ...domain.rulebooks.rules import Rules
from ...domain.table.upkeep import Outage
from ..messages.requests import Reply, Request, refuse
from ..messages.subjects import COMMANDS
from ..runtime.errors import SetupError
from ..store import ConflictError, DamageError, EventStore, StoreError, identity
from ..store.event_store import OUTAGE_SECONDS, account_stream, table_stream
from ..store.identity import Identity
from .receipts import recall, receipt_stream
from .repository import Repository, RewoundError, Stream
from .unit_of_work import MAX_APPEND_BYTES, UnitOfWork, player_of

PULSE_SECONDS: Final = 0.4
_HOPEFUL_TRIES: Final = 2  # After these, keep the other writers out, so that no batch can starve.
_TRIES: Final = 5

log = structlog.get_logger()


class Counts(Struct):
    appends: int = 0
    conflicts: int = 0
    busts: int = 0


class _FaultError(Exception):
    """One request raised what no request should."""

    def __init__(self, index: int, message: str) -> None:
        self.index, self.message = index, message


class _LateError(Exception):
    """The last pulse is so old that an outage may lie between: pulse again before deciding."""


def _damage_for(request: Request, damaged: Mapping[str, str]) -> str | None:
    table, player = request.route.table or "", player_of(request) or ""
    return damaged.get(table_stream(table)) or damaged.get(account_stream(player))


class Engine:
    """Blocks, and is for one thread. Any number of engines may share a store: every append is checked."""

    def __init__(
        self,
        store: EventStore,
        rulebooks: Mapping[str, Rules],
        read_keys: Callable[[], Mapping[str, bytes]],
        clock: Callable[[], Time],
        new_salt: Callable[[], str] = lambda: secrets.token_hex(8),
    ) -> None:
        self._store, self._rulebooks, self._read_keys = store, rulebooks, read_keys
        self._clock, self._new_salt = clock, new_salt
        self._cache = Repository(store)
        self._identity = Identity()
        self._epoch = ""
        self._keys: Mapping[str, bytes] = {}
        self._rewound: str | None = None
        self._last_written: dict[str, int] = {}  # A failover to a standby that lags loses this first.
        self._outage = Outage()
        self._pulsed_at = self._next_pulse = ""
        self._batch: UnitOfWork | None = None
        self._replies: list[Reply] = []
        self.counts = Counts()
        self.trouble: str | None = None  # Why the last batch could not be served.

    def run(self, requests: Sequence[Request]) -> list[Reply]:
        """A reply for each request. Whatever they say has happened is durable."""
        replies: list[Reply] = []
        try:
            while True:
                replies += self._commit(requests[len(replies) :])
                if len(replies) == len(requests):
                    break
        except (StoreError, Refusal) as error:
            if str(error) != self.trouble:
                log.error("commands are unavailable", reason=str(error))
            self.trouble = str(error)
            self._pulsed_at = self._next_pulse = ""  # A health query alone must not clear the trouble.
            message = "the database is unavailable" if isinstance(error, StoreError) else str(error)
            message = self._rewound or message
            return replies + [refuse(Refusal("unavailable", message))] * (len(requests) - len(replies))
        self.trouble = None
        return replies

    def tidy(self) -> None:
        """Work that no reply waits for."""
        try:
            self._cache.tidy()
        except Exception as error:  # Snapshots only save time.
            log.warning("snapshots were not saved", reason=str(error))

    def _commit(self, requests: Sequence[Request]) -> list[Reply]:
        """Replies to as many of the requests as fit in one append."""
        faults: dict[int, Reply] = {}
        tries = 0
        while True:
            self._batch = None
            try:
                self._pulse()
                if tries < _HOPEFUL_TRIES:
                    if rows := self._decide(requests, faults):
                        self._store.append(rows)
                else:
                    self._store.append_alone(lambda: self._decide(requests, faults))
            except _FaultError as fault:
                self._roll_back()
                faults[fault.index] = refuse(Refusal("internal", fault.message))
            except _LateError:
                if (tries := tries + 1) == _TRIES:
                    raise StoreError("the database is too slow") from None
            except ConflictError as conflict:
                self._roll_back()  # The next try reads the receipts again, so it does nothing twice.
                self.counts.conflicts += 1
                if (tries := tries + 1) == _TRIES:
                    raise StoreError(f"an append is refused even with no other writer: {conflict}") from None
            except BaseException:
                self._roll_back()
                raise
            else:
                self._keep()
                return self._replies

    def _roll_back(self) -> None:
        if self._batch:
            self._batch.roll_back()

    def _keep(self) -> None:
        assert self._batch is not None
        if self._batch.rows:
            last = self._batch.rows[-1]
            self._last_written = {str(last.originator_id): last.originator_version}
            self.counts.appends += 1
        self.counts.busts += self._batch.busts
        for name in self._batch.changed:
            self._cache.keep(name, self._batch.streams[name])
        self._batch = None

    def _pulse(self) -> None:
        """Before any decision, so that no clock runs out over an outage that is not yet known."""
        now = self._clock()
        if self._rewound is None and not self._pulsed_at <= now < self._next_pulse:
            self._seeds(self._store.identity_version())  # A worker that lacks the key is not serving.
            self._outage = self._store.pulse(now)
            self._pulsed_at, self._next_pulse = now, later(now, PULSE_SECONDS)

    def _decide(self, requests: Sequence[Request], faults: dict[int, Reply]) -> list[StoredEvent]:
        names: set[str] = set()
        receipts: list[str | None] = []
        for request in requests:
            route = request.route
            if route.table:
                names.add(table_stream(route.table))
            if player := player_of(request):
                names.add(account_stream(player))
            receipts.append(
                receipt_stream(route.subject, request.body.id) if route.role in COMMANDS else None
            )
        # One read, made after the requests arrived: so even a refusal, which no version checks, is current.
        versions = self._store.versions(
            [identity.STREAM, *self._last_written, *names, *filter(None, receipts)]
        )
        seeds = self._seeds(versions.get(identity.STREAM, 0))
        if any(versions.get(name, 0) < version for name, version in self._last_written.items()):
            raise self._rewind("this worker's last commit is gone")
        streams = self._fetch(names, versions)
        now = self._clock()
        if not self._next_pulse or now > later(self._next_pulse, OUTAGE_SECONDS / 2):
            raise _LateError
        batch = self._batch = UnitOfWork(streams, self._load, self._rulebooks, now, seeds, self._outage)
        seen = {name: 0 for name in receipts if name is not None and name in versions}
        stored = self._store.read_many(seen) if seen else {}
        damaged = {name: stream.damage for name, stream in streams.items() if stream.damage}
        for reason in damaged.values():
            log.error("a stream is damaged, and its requests are refused", reason=reason)
        replies = self._replies = []
        for index, (request, receipt) in enumerate(zip(requests, receipts, strict=True)):
            if batch.size > MAX_APPEND_BYTES:
                break
            try:
                if index in faults:
                    replies.append(faults[index])
                    continue
                if receipt in stored:
                    batch.receipts[receipt] = recall(self._store, request.route, stored[receipt][0])
                    batch.size += len(batch.receipts[receipt][1].body)
                elif damaged and (damage := _damage_for(request, damaged)):  # No need to undo the batch.
                    replies.append(refuse(Refusal("internal", f"{damage}: run `craps audit --all`")))
                    continue
                replies.append(batch.handle(request, receipt))
            except StoreError:
                raise
            except Exception as error:
                log.exception("a request failed", subject=request.route.subject, table=request.route.table)
                message = f"{error}: run `craps audit --all`" if isinstance(error, DamageError) else None
                raise _FaultError(index, message or "the request failed; the log has the cause") from error
        return batch.rows

    def _load(self, names: list[str]) -> dict[str, Stream]:
        return self._fetch(set(names), self._store.versions(names))

    def _fetch(self, names: set[str], versions: Mapping[str, int]) -> dict[str, Stream]:
        try:
            return self._cache.fetch(sorted(names), versions)
        except RewoundError as error:
            raise self._rewind(str(error)) from None

    def _rewind(self, sign: str) -> StoreError:
        """Not a Refusal, which would be one command's answer: the whole batch has to be dropped."""
        self._rewound = f"the store has lost committed events ({sign}): run `craps restore --in-place`"
        return StoreError(self._rewound)

    def _seeds(self, version: int) -> Seeds:
        known = self._identity
        if version != known.version or self._rewound or known.keys[-1] not in self._keys:
            known = self._store.identity()
            try:
                self._keys = self._read_keys()
            except SetupError as error:
                raise Refusal("unavailable", str(error)) from None
            if str(known.epoch) != self._epoch:
                self._cache.clear()
                self._last_written = {}
                self._rewound, self._epoch = None, str(known.epoch)
            self._identity = known
        if self._rewound:  # Seeds that it has revealed belong to rounds that are open again.
            raise Refusal("unavailable", self._rewound)
        if known.keys[-1] not in self._keys:
            raise Refusal("unavailable", f"this worker does not hold the active seed key, {known.keys[-1]}")
        return Seeds(self._keys, SeedOrigin(known.keys[-1], self._new_salt(), self._epoch), known.retired)
