"""One request and its reply: checked before it is sent, and sent again until its outcome is known."""

import asyncio
import random
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Final

import msgspec
from msgspec import Struct
from nats import errors as nats_errors
from nats.aio.client import Client as Nats
from nats.aio.msg import Msg

from ...domain.commands import NAME_PATTERN
from ...domain.errors import STATUS, Refusal
from ..bus.access import LastingClient, connect
from ..messages.requests import decode_body
from ..messages.subjects import PREFIX
from ..runtime.errors import SetupError
from ..runtime.settings import NatsAccess
from .errors import NotAllowed, OutcomeUnknown, Unreachable
from .refusals import Refused, refused

_FIRST_PAUSE_SECONDS: Final = 0.05
_LONGEST_PAUSE_SECONDS: Final = 1.0
_is_name = re.compile(NAME_PATTERN).match


def checked(what: str, name: str) -> str:
    """A dot, a space or a wildcard in a name would make it another subject."""
    if not (isinstance(name, str) and _is_name(name)):
        message = f"the {what} {str(name)[:80]!a} must be 1 to 64 of A-Z, a-z, 0-9, _ and -"
        raise refused("bad_request", message)
    return name


def body_of(kind: type[Struct], fields: dict[str, Any]) -> bytes:
    """Refuses what the server would refuse, in the same words."""
    try:
        return msgspec.json.encode(decode_body(kind, msgspec.json.encode(fields)))
    except Refusal as refusal:
        raise refused(refusal.code, refusal.message, refusal.status, refusal.details) from None
    except (TypeError, ValueError, OverflowError) as error:
        raise refused("bad_request", f"the request cannot be written as JSON: {error}") from None


@contextmanager
def cancellable() -> Iterator[None]:
    """nats-py waits with `wait_for`, which in Python 3.11 drops a cancellation that comes with the result."""
    task = asyncio.current_task()
    before = task.cancelling() if task else 0
    try:
        yield
    finally:
        if task and task.cancelling() > before:
            raise asyncio.CancelledError


def outcome_of(message: Msg) -> tuple[dict[str, Any], bool]:
    """A reply, and whether it is a replay. Raises Refused, also for the 5xx of an unknown outcome."""
    headers = message.headers or {}
    replayed = headers.get("Craps-Replayed") == "true"
    try:
        reply = msgspec.json.decode(message.data, type=dict[str, Any])
        if reply["ok"] is True:
            return reply, replayed
        error = reply["error"]
        # With no status to go by, a new code is taken for an unknown outcome: asking again is safe.
        status = int(headers.get("Nats-Service-Error-Code") or STATUS.get(error["code"], 500))
        refusal = refused(error["code"], error["message"], status, error.get("details"))
    except (ValueError, KeyError, TypeError):
        raise nats_errors.Error("the reply is not the backend's") from None
    refusal.replayed = replayed
    raise refusal


class Wire:
    """Request and reply with retries. Commands are idempotent, so sending one again is safe.

    Its callers give subjects without a namespace. `access` says how they are spelt on the wire.
    """

    def __init__(
        self, nats: Nats | None, timeout_seconds: float, patience_seconds: float, access: NatsAccess
    ) -> None:
        """Without `nats` it makes a connection of its own."""
        self.nats, self._owns_connection = nats or Nats(), nats is None
        self.timeout_seconds, self.patience_seconds, self.access = timeout_seconds, patience_seconds, access
        self._denial = ""
        self._for_streams: Wire | None = None
        self._connecting = asyncio.Lock()

    async def connect(self, name: str = "craps client") -> None:
        if not self._owns_connection:
            return
        self.nats = nats = LastingClient()
        try:
            await connect(nats, self.access, name, wait_seconds=self.timeout_seconds, on_error=self._note)
        except SetupError as error:
            raise Unreachable(str(error)) from error

    async def close(self) -> None:
        """A connection that it was given stays open."""
        streams, self._for_streams = self._for_streams, None
        if streams:
            await streams.close()
        if self._owns_connection and self.nats.options:
            with suppress(nats_errors.Error, OSError):
                await self.nats.close()

    async def for_streams(self) -> "Wire":
        """A second connection, since a server whose JetStream hangs stops reading from whoever calls it."""
        async with self._connecting:
            if self._owns_connection and not self.nats.is_closed and not self._for_streams:
                second = Wire(None, self.timeout_seconds, self.patience_seconds, self.access)
                await second.connect("craps client's feeds")
                self._for_streams = second
        return self._for_streams or self

    def _note(self, error: Exception) -> None:
        """NATS reports a missing permission to the connection, and lets the request time out."""
        if "permissions violation" in str(error).lower():
            self._denial = str(error).lower()

    def check_allowed(self, subject: str) -> None:
        if f'"{subject.lower()}"' in self._denial:
            self._denial = ""
            raise NotAllowed(f"this NATS login may not use {subject}")

    async def query(self, subject: str, body: bytes = b"") -> dict[str, Any]:
        """`subject` is what follows `query.`."""
        reply, _ = await self.ask(f"{PREFIX}query.{subject}", body)
        return reply

    async def ask(self, subject: str, body: bytes, id: str | None = None) -> tuple[dict[str, Any], bool]:
        """The reply, and whether it is a replay. `id` is a command's; a query has none."""
        subject = self.access.subject(subject)
        clock = asyncio.get_running_loop().time
        deadline = clock() + self.patience_seconds
        pause, timeout, first = _FIRST_PAUSE_SECONDS, self.timeout_seconds, True
        while True:
            try:
                if first and (self.nats.is_closed or not self.nats.options):
                    raise Unreachable("the client is not connected: use it inside `async with`")
                with cancellable():
                    return outcome_of(await self.nats.request(subject, body, timeout))
            except Refused as refusal:
                refusal.id, reason = id, str(refusal)
                if refusal.status < 500:
                    raise
            except TimeoutError:
                reason = "no answer" if self.nats.is_connected else "the connection to NATS is lost"
                timeout *= 2  # A backend that is slow needs more time, and not more requests.
            except nats_errors.NoRespondersError:
                where = f"in the namespace {name}" if (name := self.access.namespace) else "on this NATS"
                reason = f"no backend is serving {where}"
            except (nats_errors.Error, OSError) as error:
                reason = str(error)
            if first:  # After that, a denial would not show that an earlier attempt failed too.
                self.check_allowed(subject)
            if clock() + pause >= deadline or self.nats.is_closed:
                if id is None:
                    raise Unreachable(f"{subject} was not answered: {reason}")
                raise OutcomeUnknown(subject, id, body, reason)
            await asyncio.sleep(pause * random.uniform(0.5, 1))
            pause, first = min(pause * 2, _LONGEST_PAUSE_SECONDS), False
            timeout = min(timeout, max(deadline - clock(), self.timeout_seconds))
