"""The gateway's side of the public NATS contract."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Final

import msgspec
import structlog
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.errors import Error as NatsError

from ..client import Refused
from ..client.wire import outcome_of
from ..messages.subjects import PREFIX
from ..runtime.settings import NatsAccess
from .errors import Denial
from .limits import SharedReads, Turns
from .redaction import Json, redact_refusal

ANSWER_SECONDS: Final = 10
MAX_QUERIES_AT_ONCE: Final = 16  # Of each kind. The backend refuses a sender that has 64 costly ones waiting.
_ATTEMPT_SECONDS: Final = 3  # A query that a dying worker took must not keep its turn for long.
_BUSY_SECONDS: Final = 0.05
_HEALTH_SECONDS: Final = 0.5

log = structlog.get_logger()


class Backend:
    """A command is sent once: the browser repeats it under its id, through any gateway.

    Queries wait their turn here, since the backend takes a whole gateway for one sender.
    """

    def __init__(self, nats: Client, access: NatsAccess) -> None:
        self._nats, self._access = nats, access
        self._reads, self._turns = SharedReads(), Turns(MAX_QUERIES_AT_ONCE)
        self._healthy_until = 0.0
        self._health: Json | None = None

    async def check_health(self) -> Json:
        """Anyone may ask, so a good answer is kept for a moment. Raises Denial."""
        if self._health is None or time.monotonic() > self._healthy_until:
            self._health = await self.query("health")
            self._healthy_until = time.monotonic() + _HEALTH_SECONDS
        return self._health

    async def last_health(self) -> Json:
        """Raises Denial if there has been no answer: a guess at the currency would show wrong amounts."""
        with suppress(Denial):
            await self.check_health()
        if self._health is None:
            raise _no_answer()
        return self._health

    async def command(self, player: str, table: str, verb: str, body: bytes) -> tuple[Json, bool]:
        """The reply, and whether it is a replay. Raises Denial."""
        return await self._ask(f"player.{player}.{table}.{verb}", body)

    async def query(self, subject: str, **fields: object) -> Json:
        """`subject` is what follows `query.`. Others may be given the same reply. Raises Denial."""
        body = msgspec.json.encode(fields)
        return await self._reads.share(f"{subject} {body!r}", partial(self._query_in_turn, subject, body))

    async def _query_in_turn(self, subject: str, body: bytes) -> Json:
        try:
            async with asyncio.timeout(ANSWER_SECONDS), self._turns.of(subject.partition(".")[0]):
                while True:
                    try:
                        with suppress(TimeoutError):
                            async with asyncio.timeout(_ATTEMPT_SECONDS):
                                return (await self._ask(f"query.{subject}", body))[0]
                    except Denial as denial:
                        if denial.code != "busy":
                            raise
                    await asyncio.sleep(_BUSY_SECONDS)  # Gateways with one NATS login have one share.
        except TimeoutError:
            raise _no_answer() from None

    async def subscribe(self, table: str, arrived: Callable[[Msg], Awaitable[None]]) -> Subscription:
        try:
            subject = self._access.subject(f"{PREFIX}event.table.{table}.*")
            return await self._nats.subscribe(subject, cb=arrived)
        except NatsError:
            raise _no_answer() from None

    async def _ask(self, subject: str, body: bytes) -> tuple[Json, bool]:
        if not self._nats.is_connected:  # Or the request would be sent late, after its caller has given up.
            raise _no_answer()
        try:
            on_the_wire = self._access.subject(PREFIX + subject)
            return outcome_of(await self._nats.request(on_the_wire, body, ANSWER_SECONDS))
        except (NatsError, TimeoutError):
            raise _no_answer() from None
        except Refused as refusal:
            if refusal.status >= 500 and refusal.code != "busy":
                log.warning("the backend could not answer", subject=subject, error=refusal.message)
            shown = redact_refusal(vars(refusal), refusal.status)
            raise Denial(*shown, status=refusal.status, replayed=refusal.replayed) from None


def _no_answer() -> Denial:
    return Denial("unavailable", "the backend did not answer: send the same request again")
