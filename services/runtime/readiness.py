"""Whether a worker can serve, and if not, why."""

import asyncio
from collections.abc import Callable
from typing import Final

EVERYTHING: Final = "*"
STARTING: Final = "starting"
HISTORY: Final = "history"  # The part that vouches that the store is the right one, and has lost no commit.


class Readiness:
    """The one record of a process's health. Each part reports its own fault, and anyone may read.

    Any fault fails the readiness probe. One that `stops` a role also hands that role to other workers.
    """

    def __init__(self) -> None:
        self._faults: dict[str, tuple[str, str | None]] = {}
        self._offered: set[str] = set()
        self.halted: str | None = None  # Why the worker must take no request and no role.
        self.strained = False  # Commands are queueing.
        self.doubted = asyncio.Event()
        self.on_halt: Callable[[], None] = lambda: None

    def report(self, part: str, reason: str | None, *, stops: str | None = None) -> None:
        """Set the fault of this part, or with None clear it. `stops` is a role, or EVERYTHING."""
        if reason is None:
            self._faults.pop(part, None)
        else:
            self._faults[part] = reason, stops
        halting = (why for why, stopped in self._faults.values() if stopped == EVERYTHING)
        self.halted = min(halting, key=STARTING.__eq__, default=None)  # Any other reason says more.
        if reason and stops == EVERYTHING:
            self.on_halt()

    def offer(self, role: str, able: bool = True) -> None:
        """Take up a role, or leave it to other workers with no fault of this one's."""
        (self._offered.add if able else self._offered.discard)(role)

    def doubt(self, reason: str) -> None:
        """Refuse commands until the history is checked: a database that returns may be a lagging standby."""
        self._faults.setdefault(HISTORY, (reason, "commands"))
        self.doubted.set()

    @property
    def refusal(self) -> str | None:
        """Why commands are refused without asking the engine."""
        return self.halted or (self._faults[HISTORY][0] if HISTORY in self._faults else None)

    @property
    def reason(self) -> str | None:
        """The gravest fault. Other threads may ask."""
        faults = sorted(self._faults.copy().values(), key=lambda fault: fault[1] is None)
        return self.halted or (faults[0][0] if faults else None)

    @property
    def roles(self) -> frozenset[str]:
        """Those that it can serve just now."""
        stopped = {stops for _, stops in self._faults.values()}
        return frozenset() if self.halted else frozenset(self._offered - stopped)
