"""Answering queries from the database, off the event loop, once the read models have caught up."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from inspect import iscoroutinefunction
from typing import Final

import structlog
from nats.aio.client import Client
from nats.errors import Error as NatsError
from nats.errors import NoRespondersError

from ...domain.errors import Refusal
from ...projections.projector import ProjectionError, Projector
from ..bus.membership import INTERNAL
from ..messages.replies import reply_room
from ..messages.requests import Reply, Request, answer, refuse
from ..runtime.threads import Threads
from ..store import DamageError, StoreError
from .endpoint import AsyncSources, Endpoint, Sources
from .registry import endpoints

NUDGE: Final = INTERNAL + "project"
MAX_WAITING: Final = 2000
FRESH_SECONDS: Final = 2
ANSWER_SECONDS: Final = 20

log = structlog.get_logger()


class QueryHandler:
    def __init__(
        self, sources: Sources, client: Client, ask_engine: Callable[[Request], Awaitable[Reply]]
    ) -> None:
        self._sources, self._client, self._ask_engine = sources, client, ask_engine
        self._checking = Threads(1, "freshness")  # Its own, so that slow answers cannot make others late.
        self._reading = Threads(2, "query")
        self._costly = Threads(2, "costly query")
        self._projecting = Threads(1, "stand-in")
        self.may_project = False
        self._tasks: set[asyncio.Task[None]] = set()
        self._nudge: asyncio.Task[None] | None = None
        self._faults: dict[str, str] = {}

    @property
    def busy(self) -> bool:
        return bool(self._tasks)

    def submit(self, request: Request, then: Callable[[Reply], None]) -> None:
        if len(self._tasks) >= MAX_WAITING:
            raise Refusal("busy", "too many queries are waiting: send this one again", limit=MAX_WAITING)
        task = asyncio.create_task(self._run(request, then))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _run(self, request: Request, then: Callable[[Reply], None]) -> None:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                reply = await self._answer(endpoints()[request.route.verb], request)
        except Refusal as refusal:
            reply = refuse(refusal)
        except TimeoutError:
            reply = refuse(Refusal("unavailable", f"no answer within {ANSWER_SECONDS} seconds"))
        except StoreError as error:
            log.warning("a query could not be answered", subject=request.route.subject, reason=str(error))
            reply = refuse(Refusal("unavailable", "the database is unavailable"))
        except Exception as error:
            log.exception("a query failed", subject=request.route.subject)
            cause = (
                str(error) if isinstance(error, DamageError) else "the query failed; the log has the cause"
            )
            reply = refuse(Refusal("internal", cause))
        then(reply)

    async def _answer(self, endpoint: Endpoint, request: Request) -> Reply:
        if not request.body.stale:
            await self._until_fresh(endpoint.models)
        read = endpoint.answer
        assert read is not None
        names = [getattr(request.route, param) for param in endpoint.params]
        threads = self._costly if endpoint.costly else self._reading
        sources = AsyncSources(
            self._sources.store,
            self._sources.read_models,
            reply_room(self._client.max_payload),
            in_thread=threads.run,
            ask_engine=self._ask_engine,
            nats=self._client,
        )
        if iscoroutinefunction(read):
            return answer(await read(sources, request.body, *names))
        return await threads.run(lambda: answer(read(sources, request.body, *names)))

    async def _until_fresh(self, models: tuple[str, ...]) -> None:
        """Every command that was acknowledged before the query arrived is at or before the head."""
        head = None
        try:
            async with asyncio.timeout(FRESH_SECONDS):
                head, fresh = await self._checking.run(lambda: self._check(models, None))
                while not fresh:
                    if self._nudge is None or self._nudge.done():
                        self._nudge = asyncio.create_task(self._hurry_projections())
                    await asyncio.shield(self._nudge)
                    _, fresh = await self._checking.run(lambda: self._check(models, head))
        except TimeoutError:
            if head is None:
                raise Refusal("unavailable", "the database is not answering") from None
            stuck = [f"{name} is stuck {self._faults[name]}" for name in models if name in self._faults]
            why = stuck[0] if stuck else 'ask again, or with "stale": true'
            raise Refusal("unavailable", f"the read models are behind: {why}") from None

    def _check(self, models: tuple[str, ...], head: int | None) -> tuple[int, bool]:
        store, views = self._sources.store, self._sources.read_models
        if head is None:
            head = store.head()
        else:
            self._faults = views.faults()
        checkpoints = views.checkpoints() if models else {}
        return head, all(name in checkpoints and checkpoints[name].position >= head for name in models)

    async def _hurry_projections(self) -> None:
        try:
            if (await self._client.request(NUDGE, b"", 0.25)).data:
                return
        except NoRespondersError:
            # The child that has this role is still starting, or starting again.
            if self.may_project:
                views = self._sources.read_models
                with suppress(ProjectionError):
                    await self._projecting.run(Projector(self._sources.store, views, views.models).step)
                    return
        except NatsError:
            pass
        await asyncio.sleep(0.02)
