"""Whether this worker may decide anything on this store, and with which seeds."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Final

from ...domain.clock import Time, later
from ...domain.dice import TICKET_PERIODS, SeedOrigin, Seeds, period_of
from ...domain.table.upkeep import Outage
from ..store import EventStore, StoreError, identity
from ..store.database import NewRows
from ..store.event_store import OUTAGE_SECONDS, RECEIPT_TOPIC
from ..store.identity import Identity
from ..store.keyring import offer_secret, read_secret

PULSE_SECONDS: Final = 0.4
_SALTS_PER_SECRET: Final = 4  # Of 64 random bits each.


class NotServingError(StoreError):
    """No request may be decided, for a reason that callers are told. It drops the whole batch."""


class StoreMonitor:
    """The engine's heartbeat, and its watch on the store's identity: the epoch, the keys, lost commits."""

    def __init__(
        self,
        store: EventStore,
        read_keys: Callable[[], Mapping[str, bytes]],
        new_salt: Callable[[], str],
        on_new_epoch: Callable[[], None],
        on_beat: Callable[[], None],
    ) -> None:
        self._store, self._read_keys, self._new_salt = store, read_keys, new_salt
        self._on_new_epoch, self._on_beat = on_new_epoch, on_beat
        self.identity = Identity()
        self.outage = Outage()
        self._epoch = ""
        self._keys: Mapping[str, bytes] = {}
        self._period = 0
        self._secret_of = lru_cache(TICKET_PERIODS)(partial(read_secret, store.database))
        self._derived: dict[tuple[SeedOrigin, str, int], bytes] = {}  # Since the last beat.
        self._rewound: str | None = None
        self.outdated: str | None = None  # It met what a newer release wrote. Only an upgrade cures that.
        self._last_written: dict[str, int] = {}  # A failover to a standby that lags loses this first.
        self._beat_at = self._next_beat = ""

    def beat(self, now: Time) -> None:
        """Call it before any decision, so that no clock runs out over an outage that is not yet known."""
        if self._rewound is None and not self._beat_at <= now < self._next_beat:
            self._follow(self._store.identity_version())  # A worker that lacks the key is not serving.
            self.outage = self._store.pulse(now)
            self._on_beat()
            self._beat_at, self._next_beat = now, later(now, PULSE_SECONDS)
            self._period = period_of(now)
            self._secret_of.cache_clear()  # Another worker may have made one, or a failover lost one.
            self._derived.clear()

    def renew_secret(self) -> None:
        """Make this period's secret, if no worker has. It is durable before a reply can promise a seed."""
        if self._secret_of(self._epoch, self._period) is None:
            secret = "".join(self._new_salt() for _ in range(_SALTS_PER_SECRET))
            offer_secret(self._store.database, self._epoch, self._period, secret)
            self._secret_of.cache_clear()

    def forget_beat(self) -> None:
        self._beat_at = self._next_beat = ""

    def is_late(self, now: Time) -> bool:
        """Whether the last heartbeat is so old that an outage may lie in between."""
        return not self._next_beat or now > later(self._next_beat, OUTAGE_SECONDS / 2)

    def versions(self) -> dict[str, int]:
        """The streams that `check` looks at, with the versions that were last seen."""
        return {identity.STREAM: self.identity.version, **self._last_written}

    def check(self, versions: Mapping[str, int]) -> None:
        self._follow(versions.get(identity.STREAM, 0))
        if any(versions.get(name, 0) < version for name, version in self._last_written.items()):
            raise self.rewound("this worker's last commit is gone")

    def wrote(self, rows: NewRows) -> None:
        for row in reversed(rows):
            if row.topic != RECEIPT_TOPIC:  # A receipt may be pruned, and a stream's version never goes back.
                self._last_written = {row.originator_id: row.originator_version}
                return

    def rewound(self, sign: str) -> NotServingError:
        """Serve nothing until a new epoch: seeds that were revealed belong to rounds that are open again."""
        self._rewound = f"the store has lost committed events ({sign}): run `craps restore --in-place`"
        return NotServingError(self._rewound)

    def seeds(self) -> Seeds:
        origin = SeedOrigin(self.identity.keys[-1], self._new_salt(), self._epoch, period=self._period)
        return Seeds(self._keys, origin, self.identity.retired, self._secret_of, self._derived)

    def _follow(self, version: int) -> None:
        if self.outdated:
            raise NotServingError(self.outdated)
        known = self.identity
        if version != known.version or self._rewound or not known.keys or known.keys[-1] not in self._keys:
            self._read_identity()
        if self._rewound:
            raise NotServingError(self._rewound)
        if (key := self.identity.keys[-1]) not in self._keys:
            raise NotServingError(f"this worker does not hold the active seed key, {key}")

    def _read_identity(self) -> None:
        found, self._keys = self._store.identity(), self._read_keys()
        if (epoch := str(found.epoch)) != self._epoch:
            self._on_new_epoch()
            self.forget_beat()  # So that a batch which is under way starts again, with this epoch's secret.
            self._last_written, self._rewound, self._epoch = {}, None, epoch
        self.identity = found
