"""The composition root: every part of a worker is made here, once, and given what it needs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from ...domain.house import Doubts
from ...domain.rulebooks.rules import Rules
from ...projections.model import ReadModel
from ..bus.access import connect
from ..bus.connection import Connection
from ..bus.membership import Membership
from ..engine import Engine
from ..followers.archive_runner import archive_jobs
from ..followers.projections import ProjectionRunner, ReadModelWatch
from ..followers.relay.jetstream import JetStream
from ..followers.relay.peers import GossipedPeers
from ..followers.relay.runner import BOOKMARK, RelayRunner
from ..followers.timers import Scheduler, SchedulerRunner
from ..messages.queries import QUERIES, added_by
from ..ops.roll_forward import RollForward
from ..people.money import parse_currency
from ..plugins import provided
from ..runtime.jobs import Job
from ..runtime.readiness import Readiness
from ..runtime.settings import Role, Settings
from ..runtime.threads import Threads
from ..server.dispatcher import Dispatcher
from ..server.engine_runner import EngineRunner
from ..server.ports import Handling
from ..server.queries.sources import Sources
from ..server.query_handler import QueryHandler
from ..server.responder import ENDPOINTS, RequestCounts, Responder
from ..server.turned_away import ClockExtender, TurnedAway
from ..store import EventStore, ReadModelStore
from ..store.keyring import Keyring
from ..store.read_models_own import OwnModelStore
from .clock import ClockRunner, StoreClock
from .clock_control import ClockControl
from .currency import CurrencyRecorder
from .discovery import advertise
from .fence import Fence
from .metrics import WorkerMetrics
from .plugin import Plugin
from .probes import serve_http
from .store_gauges import StoreGauges
from .upgrader import Upgrader
from .worker import Worker


class Wiring:
    """Dependency injection by hand. It holds what all the jobs of one process share."""

    def __init__(
        self,
        settings: Settings,
        store: EventStore,
        read_models: ReadModelStore,
        id: str = "",
        own: Sequence[ReadModel] = (),
    ) -> None:
        self.settings, self.store, self.read_models = settings, store, read_models
        # The adopter's read models are projected one by one, and read together with ours.
        self._projected = [read_models, *(OwnModelStore(read_models.database, model) for model in own)]
        self.all_read_models = (
            ReadModelStore(read_models.database, [*read_models.models, *own]) if own else read_models
        )
        QUERIES.update(added_by(own))
        store.archive.location, store.archive.patience_seconds = settings.archive, 2
        self.readiness = Readiness()
        self.connection = Connection(settings.nats)
        # A server whose JetStream hangs stops reading from whoever calls it, and play must go on.
        self.stream_connection = Connection(settings.nats)
        self.membership = Membership(self.connection, self.readiness, id)
        self.counts = RequestCounts((*ENDPOINTS, "test") if settings.test_controls else ENDPOINTS)
        thread = Threads(1, "bookmark")
        limits = settings.stream if "relay" in settings.roles else None
        self.stream = JetStream(
            self.stream_connection, limits, lambda: thread.run(lambda: read_models.bookmark(BOOKMARK))
        )
        peers = self._peers = GossipedPeers(self.membership)
        self.fence = Fence(
            store,
            read_models,
            self.stream,
            peers,
            self.readiness,
            needs_stream=limits is not None,
            nats_address=settings.nats.where,
        )
        self.clock = StoreClock(store, test=settings.test_controls)
        self.worker = Worker([self.connection, self.stream_connection], self.membership, self.readiness)
        self._engine: EngineRunner | None = None
        self._plugins: list[Plugin] = [plugin(self) for plugin in provided("plugin", "PLUGIN")]
        self._is_child = bool(id)

    async def connect(self) -> None:
        await connect(self.connection, self.settings.nats, "craps", on_lost=self._nats_lost)
        await connect(self.stream_connection, self.settings.nats, "craps streams")

    def base(self) -> list[Job]:
        """What every process runs first."""
        clock = ClockRunner(
            self.clock, self.store, self.connection, self.readiness, reset=self.settings.reset_clock
        )
        upgrader = Upgrader(
            self.store, self.read_models, self._peers, self.readiness, only_wait=self._is_child
        )
        currency = None if self._is_child else parse_currency(self.settings.currency, self.settings.decimals)
        recorder = (
            [CurrencyRecorder(self.store, currency, self.readiness, self.clock.now)] if currency else []
        )
        return [self.membership, upgrader, self.fence, clock, *recorder]

    def commands(self, rulebooks: Mapping[str, Rules], keyring: Keyring) -> list[Job]:
        settings, connection, membership = self.settings, self.connection, self.membership
        self.fence.roll_forward = RollForward(
            self.store,
            self.read_models,
            self.stream,
            keyring,
            Threads(1, "recovery").run,
        )
        turned_away = TurnedAway(self.clock.roughly_now)
        responder = Responder(connection, self.counts, turned_away)

        def doubts() -> Doubts:
            return Doubts(self.clock.wall_if_behind(), turned_away.players)

        def on_beat() -> None:
            self.fence.require_checked_server()
            self.clock.catch_up()

        make_engine: Callable[..., Engine] = partial(
            Engine, self.store, rulebooks, keyring.read, self.clock.now, doubts=doubts, on_beat=on_beat
        )
        for plugin in self._plugins:
            make_engine = plugin.engine(make_engine)
        runner = self._engine = EngineRunner(
            make_engine(), settings.queue_limit, responder, connection, membership, self.readiness
        )
        projects = "projections" in settings.roles
        sources = Sources(self.store, self.all_read_models, settings=settings)
        reads = QueryHandler(sources, connection, runner.ask, may_project=projects)
        jobs = [
            *(ReadModelWatch(self.store, one, self.readiness, projects=projects) for one in self._projected),
            runner,
        ]
        jobs.append(ClockExtender(turned_away, runner.ask))
        handling = Handling(runner, reads, responder.deliver)
        for plugin in self._plugins:
            jobs += plugin.intercept(handling)
        commands, queries = handling.commands, handling.queries
        if settings.test_controls:
            scheduler = Scheduler(self.store, self.read_models, self.clock.now)
            commands = ClockControl(commands, runner, responder, self.clock, scheduler, reads.freshness)
        dispatcher = Dispatcher(
            connection, membership, self.readiness, responder, commands, queries, settings.queue_limit
        )
        return [*jobs, dispatcher]

    def followers(self, roles: tuple[Role, ...]) -> Iterator[Job]:
        """The roles that follow the log."""
        store, read_models, connection, membership = (
            self.store,
            self.read_models,
            self.connection,
            self.membership,
        )
        if "projections" in roles:
            yield from (ProjectionRunner(store, one, connection, membership) for one in self._projected)
        if "relay" in roles:
            yield RelayRunner(store, read_models, self.stream, membership, connection)
        if "timers" in roles:
            yield SchedulerRunner(store, read_models, connection, membership, self.clock.now)
        if "archive" in roles:
            yield from archive_jobs(store, self.settings, membership, self.clock.now)
        for plugin in self._plugins:
            yield from plugin.followers(roles)

    async def show_itself(self) -> list[Job]:
        """To service discovery, and on the HTTP port if there is one."""
        settings = self.settings
        await advertise(self.connection, self.membership.id, settings.roles, self.counts)
        if settings.http_port is None:
            return []
        gauges = [
            WorkerMetrics(self, self._engine.queue if self._engine else None),
            StoreGauges(self.store, self.read_models),
            *(gauges for plugin in self._plugins for gauges in plugin.gauges()),
        ]
        serve_http(settings.http_host, settings.http_port, self.membership, self.readiness, gauges)
        return [*gauges]

    def _nats_lost(self) -> None:
        self.readiness.doubt("NATS is unavailable")  # The one that comes back may belong to another store.
