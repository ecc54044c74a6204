"""Turning a subject and a body into a request that the engine can trust, and a result into a reply."""

import re
import uuid
from typing import Any, ClassVar, Final, TypeVar

import msgspec
from msgspec import Struct

from ...domain import commands as cmd
from ...domain.errors import Refusal
from ...domain.subjects import Route as Route
from ...domain.subjects import parse_subject, tokens_of
from .replies import MAX_BODY_BYTES, Problem
from .subjects import BODIES, CLOCK, COMMANDS, PREFIX, ROLE_PARAMS

_NAME: Final = re.compile(cmd.NAME_PATTERN)
_MAX_MESSAGE: Final = 400  # An error may quote the caller's text.
_ID_IS_OPTIONAL: Final = frozenset(BODIES["test"].values())
_S = TypeVar("_S", bound=Struct)
encode = msgspec.json.Encoder().encode


class Tick(Struct, frozen=True, forbid_unknown_fields=True):
    """A timer's request to look at a table, and at these rounds of it, or these players'."""

    rounds: list[int] = []
    players: list[str] = []


class Request(Struct, frozen=True, gc=False):
    route: Route
    body: Any  # A Command, a Tick, or a query's request.
    traceparent: str | None = None


class Reply(Struct, frozen=True, gc=False):
    """A reply as it is sent. `work` is what it took, in plain commands, for the fair shares."""

    body: bytes
    code: str | None = None  # A refusal's, with its message.
    message: str = ""
    replayed: bool = False
    work: int = 1


class Deferred(Struct, frozen=True, gc=False):
    """In place of a Reply: something outside must be asked first. There is no outcome yet, and no receipt."""

    code: ClassVar[None] = None
    work: ClassVar[int] = 1


def refuse(refusal: Refusal) -> Reply:
    message = refusal.message[:_MAX_MESSAGE]
    body = encode({"ok": False, "error": Problem(refusal.code, message, refusal.details)})
    return Reply(body, refusal.code, message)


def answer(result: Struct) -> Reply:
    fields = encode(result)[1:]
    return Reply(b'{"ok":true' + (fields if fields == b"}" else b"," + fields))


def check_names(params: tuple[str, ...], names: list[str], shape: str) -> dict[str, str]:
    if len(names) != len(params):
        raise Refusal("bad_request", f"the subject must be {PREFIX}{shape}")
    for param, name in zip(params, names, strict=True):
        if not _NAME.match(name):
            message = f"the {param} {name[:80]!a} must be 1 to 64 of A-Z, a-z, 0-9, _ and -"
            raise Refusal("bad_request", message)
    return dict(zip(params, names, strict=True))


def command_route(subject: str) -> Route:
    role, *names = tokens_of(subject)
    if role not in BODIES:
        raise Refusal("bad_request", f"unknown role {role[:80]!a}; there are {', '.join(COMMANDS)} and query")
    verb = names.pop() if names else ""
    params = ROLE_PARAMS[role]
    check_names(params, names, ".".join([role, *(f"<{param}>" for param in params), "<verb>"]))
    if verb not in BODIES[role]:
        raise Refusal("bad_request", f"unknown verb {verb[:80]!a}; a {role} has {', '.join(BODIES[role])}")
    if role == "test" and verb == "advance" and names != [CLOCK]:
        raise Refusal("bad_request", f"the subject must be {PREFIX}test.{CLOCK}.advance")
    return parse_subject(PREFIX + subject.removeprefix(PREFIX))


def _with_id(data: bytes) -> bytes:
    return encode({"id": uuid.uuid4().hex} | msgspec.json.decode(data, type=dict[str, msgspec.Raw]))


def decode_body(kind: type[_S], data: bytes) -> _S:
    """No request has a field of free shape, so deep nesting is refused at its first bracket."""
    if len(data) > MAX_BODY_BYTES:
        message = f"the body is {len(data)} bytes, and the limit is {MAX_BODY_BYTES}"
        raise Refusal("too_large", message, limit=MAX_BODY_BYTES)
    try:
        data = _with_id(data or b"{}") if kind in _ID_IS_OPTIONAL else data
        return msgspec.json.decode(data or b"{}", type=kind)
    except msgspec.ValidationError as error:
        raise Refusal("bad_request", str(error)) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refusal("bad_request", f"the body is not valid UTF-8 JSON: {error}") from None


def tick_request(table: str, tick: Tick) -> Request:
    return Request(Route("", "timer", "tick", table=table), tick)
