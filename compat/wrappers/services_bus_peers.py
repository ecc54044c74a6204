"""craps.services.bus.peers, as released."""

from collections.abc import Callable

from ...services.bus.connection import Connection
from ...services.bus.membership import BEAT_SECONDS, INTERNAL, Membership, log
from ...services.runtime.readiness import Readiness

__all__ = ["BEAT_SECONDS", "INTERNAL", "Peers", "log"]


class Peers(Membership):
    def __init__(self, connection: Connection) -> None:
        self.readiness = Readiness()
        super().__init__(connection, self.readiness)
        self.roles: Callable[[], frozenset[str]] = frozenset
        self.is_strained: Callable[[], bool] = lambda: False
        self.on_echo: Callable[[], None] = lambda: None

    @property
    def alone(self) -> bool:
        return not self.is_shared("commands")

    def announce(self, *, leaving: bool = False) -> None:
        roles = self.roles()
        for role in roles | self.readiness.roles:
            self.readiness.offer(role, role in roles)
        self.readiness.strained = self.is_strained()
        super().announce(leaving=leaving)

    def offers(self, role: str) -> bool:
        return True

    async def run(self) -> None:
        while True:
            echoes = self.echoes
            await self.step()
            if self.echoes > echoes:
                self.on_echo()
