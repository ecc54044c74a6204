"""What the dispatcher hands requests to. Anything of the same shape can stand in front."""

from collections.abc import Callable
from typing import Protocol

from msgspec import Struct

from ..messages.requests import Reply, Request
from .queue import Deliver, QueuedRequest


class Commands(Protocol):
    """Runs commands, ticks and the queries that the engine answers. Replies go to the Responder."""

    @property
    def busy(self) -> bool:
        """Whether anything is still unanswered."""

    def submit(self, queued: QueuedRequest) -> None:
        """Raises Refusal if it cannot be taken."""


class Queries(Protocol):
    """Answers the queries that read the database."""

    @property
    def busy(self) -> bool: ...

    def submit(self, request: Request, then: Callable[[Reply], None], reply_to: bytes) -> None:
        """Raises Refusal if it cannot be taken."""


class Handling(Struct):
    """Where the dispatcher sends requests. `deliver` is for whatever stands in front of the engine."""

    commands: Commands
    queries: Queries
    deliver: Deliver
    is_full: Callable[[], bool]  # Whether the engine would refuse a command.
