"""craps.services.worker, as released."""

from collections.abc import Mapping

from ...domain.rulebooks.rules import Rules
from ...services.runtime.jobs import Job
from ...services.runtime.settings import Role, Settings
from ...services.runtime.subprocesses import Child
from ...services.store import EventStore, ReadModelStore
from ...services.store.keyring import Keyring
from ...services.worker.supervision import Supervisor
from ...services.worker.wiring import Wiring, log
from ...services.worker.worker import DRAIN_SECONDS, FINISH_SECONDS

__all__ = ["DRAIN_SECONDS", "FINISH_SECONDS", "Worker", "log"]


class Worker:
    def __init__(
        self, settings: Settings, roles: tuple[Role, ...], store: EventStore, views: ReadModelStore
    ) -> None:
        self._wiring, self._roles = Wiring(settings, store, views), roles
        self._supervisors: list[Job] = []

    async def connect(self) -> None:
        await self._wiring.connect()
        await self._wiring.worker.start(self._wiring.base())

    def supervise(self, child: Child) -> None:
        self._supervisors.append(Supervisor(child, self._wiring.membership, self._wiring.readiness))

    async def take_commands(self, rulebooks: Mapping[str, Rules], keyring: Keyring) -> None:
        await self._wiring.worker.start(self._wiring.commands(rulebooks, keyring))

    async def follow(self) -> None:
        await self._wiring.worker.start(self._wiring.followers(self._roles))

    async def show_itself(self) -> None:
        await self._wiring.worker.start(await self._wiring.show_itself())

    async def run(self) -> None:
        await self._wiring.worker.run(self._supervisors)
