"""Read your writes: a query waits until its read models have every command acknowledged before it came."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Final, Generic, TypeVar

from nats.errors import Error as NatsError
from nats.errors import NoRespondersError

from ...domain.errors import Refusal
from ...projections.projector import ProjectionError, Projector, all_models
from ..bus.membership import NUDGE
from ..runtime.jobs import Threads
from .queries.sources import AsyncSources

FRESH_SECONDS: Final = 2
_T = TypeVar("_T")


class _Coalesced(Generic[_T]):
    """One run of `job` serves every caller that came before it began, so a flood costs no more than a few."""

    def __init__(self, job: Callable[[], Awaitable[_T]]) -> None:
        self._job, self._turn = job, asyncio.Lock()
        self._next: asyncio.Task[_T] | None = None

    async def __call__(self) -> _T:
        if self._next is None:
            self._next = asyncio.create_task(self._run())
            self._next.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._next)

    async def _run(self) -> _T:
        async with self._turn:
            self._next = None
            return await self._job()


class Freshness:
    """Compares the read models' watermarks with the store's head, and hurries those that are behind."""

    def __init__(self, sources: AsyncSources, *, may_project: bool) -> None:
        self._store, self._read_models, self._client = sources.store, sources.read_models, sources.nats
        self._may_project = may_project
        # Threads of its own, so that slow answers cannot make others late.
        self._look = _Coalesced(partial(Threads(1, "freshness").run, self._positions))
        self._projecting = Threads(1, "stand-in")
        self._hurry: dict[tuple[str, ...], _Coalesced[None]] = {}
        self._faults: dict[str, str] = {}
        self._is_overdue = False

    async def wait(self, models: tuple[str, ...]) -> None:
        """Raises Refusal if they do not catch up in time."""
        head = None
        try:
            async with asyncio.timeout(FRESH_SECONDS):
                head, positions = await self._look()
                hurry = self._hurry.get(models) or _Coalesced(partial(self._nudge, models))
                self._hurry[models], nudges = hurry, 0
                while any(positions.get(name, -1) < head for name in models):
                    await hurry()
                    self._is_overdue |= (nudges := nudges + 1) > 1
                    _, positions = await self._look()
        except TimeoutError:
            if head is None:
                raise Refusal("unavailable", "the database is not answering") from None
            # A fault can name the server's files and other players, so a caller is not told it.
            stuck = [f"{name} is stuck, and the log has the cause" for name in models if name in self._faults]
            stuck += [f"{name} is being built" for name in models if name in self._read_models.building]
            why = stuck[0] if stuck else 'ask again, or with "stale": true'
            raise Refusal("unavailable", f"the read models are behind: {why}") from None

    def _positions(self) -> tuple[int, dict[str, int]]:
        """The store's head, and how far each read model has come."""
        if self._is_overdue:
            self._is_overdue, self._faults = False, self._read_models.status(self._store).faults
        head = self._store.head()
        return head, {name: at.position for name, at in self._read_models.watermarks().items()}

    async def _nudge(self, models: tuple[str, ...]) -> None:
        try:
            if await self._client.ask(NUDGE, " ".join(models).encode(), 0.25):
                return
        except NoRespondersError:
            # The child that has this role is still starting, or starting again.
            ours = [model for model in all_models() if model.name in models]
            if ours and self._may_project:
                projector = Projector(self._store, self._read_models, ours)
                with suppress(ProjectionError):
                    await self._projecting.run(projector.step)
                    return
        except NatsError:
            pass
        await asyncio.sleep(0.02)
