"""The signed log's part in a worker: the role that runs the signer and publishes each note, and gauges."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Final

import structlog
from nats.errors import Error as NatsError
from nats.js.errors import NotFoundError
from prometheus_client.core import GaugeMetricFamily, Metric

from ...audit.notes import MAX_NOTE_BYTES, Note
from ...bus.connection import Connection
from ...bus.membership import COMMITTED
from ...followers.relay.outbox import lag_seconds
from ...messages.checkpoints import STREAM, SUBJECT
from ...runtime.errors import Finding
from ...runtime.jobs import Job, Wakeup
from ...runtime.readiness import Readiness
from ...runtime.settings import Role, Settings
from ...store import EventStore
from ...store.keyring import KEY_FILE as SEED_KEY_FILE
from ...worker.plugin import Gauges, Plugin
from .signer import Signer
from .signing_keys import SigningKeys
from .status import SigningStatus, finding, signing_status

SIGN_SECONDS: Final = 0.75  # Each note is a synced write, which on SQLite takes a turn from the commands.
_IDLE_SECONDS: Final = 4  # With no commit, it still checks the store and reads its keys this often.
_RECALL_SECONDS: Final = 30
_FIRST_RECALL_SECONDS: Final = 5  # A new NATS cluster may still be choosing its leader.

log = structlog.get_logger()


class CheckpointRunner(Job):
    """The notes have a stream of their own, which keeps the last whatever the events' retention is."""

    name, role = "the signer", "checkpoints"
    vital = False  # A deployment that cannot sign still serves.

    def __init__(
        self, store: EventStore, connection: Connection, readiness: Readiness, settings: Settings
    ) -> None:
        data = Path(settings.data)
        # A worker whose seed key is in its environment may have no disk that lasts, so it makes no key.
        has_disk = not settings.db or (data / SEED_KEY_FILE).exists() or "commands" not in settings.roles
        self._signer = Signer(store, SigningKeys(data, settings.signing_key), data, may_make_key=has_disk)
        self._connection, self._readiness, self._replicas = connection, readiness, settings.stream.replicas
        self._subject, self._stream = settings.nats.subject(SUBJECT), settings.nats.stream(STREAM)
        self._jetstream = connection.jsm(prefix=settings.nats.jetstream_api, timeout=1.5)
        self._commits = Wakeup()
        self._on_nats: str | None = None
        self._began: float | None = None
        self._next_recall = 0.0
        self._may_sign = self._warned = False

    async def start(self) -> None:
        await self._connection.listen(COMMITTED, self._commits.set)

    async def step(self) -> None:
        if self._readiness.halted:
            await asyncio.sleep(0.1)
            return
        started = time.monotonic()
        if started >= self._next_recall:
            await self._recall(started)
        await self._sign()
        if not self._signer.catching_up:
            await asyncio.sleep(max(0.05, SIGN_SECONDS - (time.monotonic() - started)))
            if self._may_sign and not self._signer.first_pass:
                await self._commits.wait(_IDLE_SECONDS)

    async def finish(self) -> None:
        """So that a store that was shut down in good order is signed to its end."""
        if self._readiness.halted:
            return
        if not self._may_sign:
            await self._recall(time.monotonic())
        await self._sign()

    async def _sign(self) -> None:
        if not self._may_sign:
            return
        heard = self._on_nats
        note: Note | None = await self.thread.run(lambda: self._signer.step(heard))
        if note and str(note) != heard and self._connection.is_connected:
            with suppress(NatsError):
                await self._connection.publish(self._subject, str(note).encode())
                self._on_nats = str(note)

    async def _recall(self, now: float) -> None:
        """Read the note that NATS keeps. Nothing is signed before that, unless JetStream stays silent."""
        self._began = self._began or now
        try:
            self._on_nats = await self._last_note()
        except (NatsError, TimeoutError) as error:
            if now - self._began < _FIRST_RECALL_SECONDS:
                return
            if not self._warned:
                reason = str(error) or "JetStream does not answer"
                log.warning("the last checkpoint is not kept on NATS", stream=self._stream, reason=reason)
            self._warned = True
        self._may_sign, self._next_recall = True, now + _RECALL_SECONDS

    async def _last_note(self) -> str | None:
        try:
            await self._jetstream.stream_info(self._stream)
        except NotFoundError:
            await self._jetstream.add_stream(
                name=self._stream,
                subjects=[self._subject],
                max_msgs=1,
                max_bytes=2 * MAX_NOTE_BYTES,
                num_replicas=self._replicas or 1,
            )
        with suppress(NotFoundError):
            message = await self._jetstream.get_last_msg(self._stream, self._subject)
            return (message.data or b"").decode(errors="replace")
        return None


class CheckpointMetrics(Gauges):
    """They are read from the store, so every worker gives the same."""

    name = "measuring the checkpoints"

    def __init__(self, store: EventStore) -> None:
        self._store = store
        self._measured = SigningStatus(), 0.0

    def measure(self) -> None:
        status = signing_status(self._store)
        self._measured = status, lag_seconds(self._store, status.position) if status.signing else 0.0

    def collect(self) -> Iterator[Metric]:
        status, lag = self._measured
        stopped = status.fault is not None
        yield GaugeMetricFamily("craps_signing", "Whether the deployment signs checkpoints", status.signing)
        yield GaugeMetricFamily("craps_signer_stopped", "The store does not extend what was signed", stopped)
        yield GaugeMetricFamily("craps_checkpoint_size", "Events in the latest checkpoint", status.size)
        yield GaugeMetricFamily("craps_checkpoint_lag_seconds", "Age of the oldest event not signed", lag)


class SignedLogPlugin(Plugin):
    def followers(self, roles: tuple[Role, ...]) -> Iterator[Job]:
        wiring = self.wiring
        if "checkpoints" in roles:
            yield CheckpointRunner(wiring.store, wiring.stream_connection, wiring.readiness, wiring.settings)

    def gauges(self) -> Iterator[Gauges]:
        yield CheckpointMetrics(self.wiring.store)

    @staticmethod
    def findings(store: EventStore) -> Iterator[Finding]:
        yield finding(store)


PLUGIN: Final = SignedLogPlugin
