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
from ..followers.archiver import archive_jobs
from ..followers.projections import ProjectionRunner, ReadModelWatch
from ..followers.relay.claim import GossipedPeers
from ..followers.relay.jetstream import JetStream
from ..followers.relay.runner import BOOKMARK, RelayRunner
from ..followers.timers import Scheduler, SchedulerRunner
from ..messages.queries import QUERIES, added_by
from ..ops.roll_forward import RollForward
from ..people.money import parse_currency
from ..plugins import provided
from ..runtime.jobs import Job, Threads
from ..runtime.readiness import Readiness
from ..runtime.settings import Role, Settings
from ..server.dispatcher import Dispatcher
from ..server.engine_runner import EngineRunner
from ..server.ports import Handling
from ..server.queries.sources import AsyncSources
from ..server.query_handler import QueryHandler
from ..server.queue import EngineQueue
from ..server.responder import ENDPOINTS, RequestCounts, Responder
from ..server.turned_away import ClockExtender, TurnedAway
from ..store import EventStore, ReadModelStore
from ..store.keyring import Keyring
from ..store.read_models_own import OwnModelStore
from .clock import ClockRunner, StoreClock
from .clock_control import ClockControl
from .fence import Fence
from .plugin import Plugin
from .store_setup import CurrencyRecorder, Upgrader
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
        limits = settings.stream if "relay" in settings.roles else None
        bookmark = partial(Threads(1, "bookmark").run, read_models.bookmark, BOOKMARK)
        self.stream = JetStream(self.stream_connection, limits, bookmark)
        peers = GossipedPeers(self.membership)
        self.fence = Fence(store, read_models, self.stream, peers, self.readiness, settings)
        self.clock = StoreClock(store, test=settings.test_controls)
        self.worker = Worker([self.connection, self.stream_connection], self.membership, self.readiness)
        self.queue: EngineQueue | None = None  # If it takes commands.
        self.plugins: list[Plugin] = [plugin(self) for plugin in provided("plugin", "PLUGIN")]
        self._is_child = bool(id)

    async def connect(self) -> None:
        # The NATS that comes back may belong to another store.
        on_lost = partial(self.readiness.doubt, "NATS is unavailable")
        await connect(self.connection, self.settings.nats, "craps", on_lost=on_lost)
        await connect(self.stream_connection, self.settings.nats, "craps streams")

    def base(self) -> Iterator[Job]:
        """What every process runs first."""
        settings = self.settings
        yield self.membership
        yield Upgrader(self.store, self.read_models, self.fence.peers, self.readiness, self._is_child)
        yield self.fence
        yield ClockRunner(self.clock, self.connection, self.readiness, settings.reset_clock)
        if not self._is_child and (currency := parse_currency(settings.currency, settings.decimals)):
            yield CurrencyRecorder(self.store, currency, self.readiness, self.clock)

    def commands(self, rulebooks: Mapping[str, Rules], keyring: Keyring) -> Iterator[Job]:
        settings, store, readiness = self.settings, self.store, self.readiness
        connection, membership, limit = self.connection, self.membership, settings.queue_limit
        fence = self.fence
        fence.roll_forward = RollForward(store, self.read_models, self.stream, keyring, fence.thread.run)
        turned_away = TurnedAway(self.clock.roughly_now)
        responder = Responder(connection, self.counts, turned_away)

        def doubts() -> Doubts:
            return Doubts(self.clock.wall_if_behind(), turned_away.players)

        def on_beat() -> None:
            fence.require_checked_server()
            self.clock.catch_up()

        make_engine: Callable[..., Engine] = partial(
            Engine, store, rulebooks, keyring.read, self.clock.now, doubts=doubts, on_beat=on_beat
        )
        for plugin in self.plugins:
            make_engine = plugin.engine(make_engine)
        runner = EngineRunner(make_engine(), limit, responder, connection, membership, readiness)
        self.queue, projects = runner.queue, "projections" in settings.roles
        sources = AsyncSources(
            store, self.all_read_models, settings=settings, ask_engine=runner.ask, nats=connection
        )
        reads = QueryHandler(sources, may_project=projects)
        yield from (ReadModelWatch(store, one, readiness, projects=projects) for one in self._projected)
        yield runner
        yield ClockExtender(turned_away, runner.ask)
        handling = Handling(runner, reads, responder.deliver, runner.is_full)
        for plugin in self.plugins:
            yield from plugin.intercept(handling)
        if settings.test_controls:
            scheduler, inner = Scheduler(store, self.read_models, self.clock.now), handling.commands
            handling.commands = ClockControl(inner, runner, responder, self.clock, scheduler, reads.freshness)
        yield Dispatcher(connection, membership, readiness, responder, handling, limit)

    def followers(self, roles: tuple[Role, ...]) -> Iterator[Job]:
        """The roles that follow the log."""
        store, read_models, connection, peers = self.store, self.read_models, self.connection, self.membership
        if "projections" in roles:
            yield from (ProjectionRunner(store, one, connection, peers) for one in self._projected)
        if "relay" in roles:
            yield RelayRunner(store, read_models, self.stream, peers, connection, self.settings.wallet)
        if "timers" in roles:
            yield SchedulerRunner(Scheduler(store, read_models, self.clock.now), connection, peers)
        if "archive" in roles:
            yield from archive_jobs(store, self.settings, peers, self.clock.now)
        for plugin in self.plugins:
            yield from plugin.followers(roles)
