"""Idempotency: one id on one subject has one outcome.

A receipt is a stream of one row, named for the subject and the id, and appended with the command's events.
The store's check of versions therefore also stops a command from being carried out twice.
"""

import zlib
from binascii import b2a_base64
from collections.abc import Callable
from functools import cache, partial
from hashlib import blake2b
from typing import Any, Final

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import astuple, fields, replace

from ...domain.commands import Command
from ...domain.errors import Refusal
from ...domain.views import BetView, LayoutView
from ..messages.fitting import fit
from ..messages.replies import MAX_REPLY_BYTES, DealerReply, PlayerReply, RoleReply
from ..messages.requests import Deferred, Reply, Request, Route, encode, refuse
from ..messages.subjects import BODIES, ClockReply
from ..store import DamageError, EventStore
from ..store.archive.destinations import ArchiveError
from ..store.database import RECEIPT_TOPIC, NewRow
from ..store.event_store import account_stream, table_stream
from .unit_of_work import UnitOfWork

_DELTA_WORK: Final = 16  # A chain of deltas is up to 32 receipts long.
LASTING_ROLES: Final = ("cashier", "operator")  # Their receipts are never pruned.
_ANY_REQUEST: Final = ""  # The digest of a recovered command, whose events do not show all of its request.
_EVENTS_PER_WORK: Final = 3
_COMPRESS_FROM_BYTES: Final = 1024
_BETS: Final = LayoutView.__struct_fields__.index("bets")
_WITH_LAYOUT: Final = (PlayerReply, DealerReply)
_canonical = msgspec.json.Encoder(order="deterministic").encode


class Delta(Struct, frozen=True, array_like=True, gc=False):
    """Format 2's bets: the first `head` and last `tail` bytes of the receipt `base`'s, round `middle`."""

    base: str
    head: int
    tail: int
    middle: str

    def apply(self, old: bytes) -> bytes:
        return old[: self.head] + self.middle.encode("latin-1") + old[len(old) - self.tail :]


class StoredReceipt(Struct, array_like=True, omit_defaults=True, gc=False):
    """The events are stored already, so a receipt keeps where they are, and the rest of the reply."""

    digest: str
    first: int  # 0 for a refusal, whose whole reply is the `rest`.
    count: int
    rest: Raw
    bets: Delta | None = None  # If set, the layout in `rest` has none.
    lapses: bool = False  # It may be pruned. Only set with no events, since their cause says whose it is.


_decode = msgspec.json.Decoder(StoredReceipt).decode


class Outcome(Struct, frozen=True, gc=False):
    """A command that was carried out: its first event's version, each event's JSON, and the reply's rest."""

    first: int
    events: list[bytes]
    standing: RoleReply | ClockReply


class Receipts:
    """The receipts of one batch: those found in the store, and those that its own commands add."""

    def __init__(self, unit: UnitOfWork) -> None:
        self._unit = unit
        self._stored: dict[str, Callable[[Route], tuple[str, Reply]]] = {}
        self._known: dict[str, tuple[str, Reply]] = {}  # By name: the request's digest, and its reply.

    def load(self, store: EventStore, names: list[str]) -> None:
        """Read these receipts, which exist. A reply can be large, so it is rebuilt only in its turn."""
        for name, states in store.read_many(dict.fromkeys(names, 0)).items():
            self._stored[name] = partial(recall, store, state=states[-1])  # A restore may give two.

    def replay(self, name: str | None, request: Request) -> Reply | None:
        """The reply that this id was given before, if any."""
        if name in self._stored:
            try:
                self._known[name] = self._stored[name](request.route)
            except ArchiveError as error:  # Only this reply needs the archive, so the batch goes on.
                return refuse(Refusal("unavailable", error.public))
            del self._stored[name]
        if name not in self._known:
            return None
        digest, reply = self._known[name]
        if digest not in (_ANY_REQUEST, digest_of(request.body)):
            return refuse(Refusal("id_reused", "this id was used on this subject for a different request"))
        self._unit.size += len(reply.body)
        return replace(reply, replayed=True)

    def record(
        self, name: str | None, request: Request, result: Outcome | Refusal | Reply | Deferred
    ) -> Reply | Deferred:
        """The reply. What may turn out otherwise on a second try (a 400, 500 or 503) gets no receipt."""
        if isinstance(result, Outcome):
            first, count, rest = result.first, len(result.events), _without_names(result.standing)
            reply = _success(result.events, encode(result.standing), request.route)
        elif isinstance(result, Refusal):
            reply = refuse(result)
            if result.status not in (404, 409):
                return reply
            first, count, rest = 0, 0, Raw(reply.body)
        else:
            return result
        if name is not None:
            digest, lapses = digest_of(request.body), not count and request.route.role not in LASTING_ROLES
            state = _packed(StoredReceipt(digest, first, count, rest, None, lapses))
            self._unit.rows.append(NewRow(name, 1, RECEIPT_TOPIC, state))
            self._unit.size += len(reply.body)
            self._known[name] = digest, reply
        return reply


def _hash(data: bytes, size: int) -> str:
    return b2a_base64(blake2b(data, digest_size=size).digest(), newline=False).decode()


def receipt_stream(subject: str, id: str) -> str:
    return "r:" + _hash(f"{subject} {id}".encode(), 15)


def receipt_name(request: Request) -> str | None:
    """None for a query, and for the house's own work."""
    route = request.route
    return receipt_stream(route.subject, request.body.id) if route.role in BODIES else None


def digest_of(command: Command) -> str:
    """Of the decoded request, so spacing, the order of fields and spelled-out defaults do not matter."""
    for name, default in _defaults(type(command)):
        if getattr(command, name) == default:  # msgspec leaves out only the very object that is the default.
            command = replace(command, **{name: default})
    return _hash(_canonical(command), 12)


@cache
def _defaults(kind: type[Command]) -> list[tuple[str, object]]:
    return [(field.name, field.default) for field in fields(kind) if type(field.default) in (int, str)]


def recovered_receipt(first: int, count: int, standing: RoleReply) -> bytes:
    return _packed(StoredReceipt(_ANY_REQUEST, first, count, _without_names(standing)))


def _packed(stored: StoredReceipt) -> bytes:
    state = encode(stored)
    return state if len(state) < _COMPRESS_FROM_BYTES else zlib.compress(state, 1)


def _success(events: list[bytes], rest: bytes, route: Route) -> Reply:
    body = b"".join((b'{"ok":true,"events":[', b",".join(events), b"],", rest[1:]))
    reply = Reply(body, work=1 + len(events) // _EVENTS_PER_WORK)
    return reply if len(body) <= MAX_REPLY_BYTES else fit(reply, MAX_REPLY_BYTES, route.player)


def recall(store: EventStore, route: Route, state: bytes) -> tuple[str, Reply]:
    """The digest in a stored receipt, and the reply that its command was given."""
    stored = read_receipt(state)
    digest, first, count, rest = stored.digest, stored.first, stored.count, bytes(stored.rest)
    if not first:
        error = msgspec.json.decode(rest)["error"]
        return digest, Reply(rest, error["code"], error["message"], replayed=True)
    stream = table_stream(route.table) if route.table else account_stream(route.player or "")
    events = store.read(stream, first - 1, count) if count else []
    if len(events) != count:
        raise DamageError(f"{stream} lacks the events from version {first} that a receipt names")
    if stored.bets:
        rest = rest.replace(b'"bets":[]', b'"bets":' + _bets_of(store, stored), 1)
    reply = _success(events, _upcast(rest), route)
    return digest, replace(reply, replayed=True, work=reply.work + (_DELTA_WORK if stored.bets else 0))


def read_receipt(state: bytes) -> StoredReceipt:
    return _decode(state if state.startswith(b"[") else zlib.decompress(state))


def _bets_of(store: EventStore, stored: StoredReceipt) -> bytes:
    if stored.bets is None:
        return encode(msgspec.json.decode(stored.rest)["layout"]["bets"])
    for state in store.read(stored.bets.base):
        return stored.bets.apply(_bets_of(store, read_receipt(state)))
    raise DamageError(f"the receipt {stored.bets.base}, which a later one builds on, is missing")


def _without_names(standing: RoleReply | ClockReply) -> Any:
    """A layout, and each of its bets, is stored as a list of values. So their fields keep their order."""
    if not isinstance(standing, _WITH_LAYOUT):
        return standing
    values: list[object] = [*astuple(standing.layout)]
    if type(bets := standing.layout.bets) is list:  # A crowded layout's are JSON already.
        values[_BETS] = [*map(astuple, bets)]
    return replace(standing, layout=values)


def _upcast(rest: bytes) -> bytes:
    """Put the names back. Format 1's lists are shorter, and format 2 has none."""
    if b'"layout":[' not in rest:
        return rest
    standing = msgspec.json.decode(rest)
    layout = standing["layout"] = _named(LayoutView, standing["layout"])
    layout["bets"] = [_named(BetView, bet) if type(bet) is list else bet for bet in layout["bets"]]
    return encode(standing)


def _named(kind: type[Struct], values: list[Any]) -> dict[str, Any]:
    return dict(zip(kind.__struct_fields__, values, strict=False))
