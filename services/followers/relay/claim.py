"""Which store a deployment belongs to, by what the workers tell each other. `fence.py` acts on it."""

import asyncio
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Final, Literal

import msgspec
from msgspec import Struct

from ....domain.clock import Time
from ...bus.connection import Connection
from ...bus.membership import BEAT_SECONDS, HELLO, Hello, Membership
from ...messages.event_ids import Epoch
from ...runtime.readiness import STARTING
from ...store.database import FORMAT
from .outbox import Tail

RIVAL = "rival"  # The bookmark by which `craps restore --in-place` knows of a copy that is served.
_LISTEN_SECONDS: Final = 3 * BEAT_SECONDS
_CHECK_FIRST: Final = "check --db and --data first"


class Standing(Struct, frozen=True):
    """What a worker tells the others of its store. A worker of format 1 tells nothing, and has no epoch."""

    epoch: str = ""
    where: str = "a store in format 1"
    heartbeat: Time = ""  # As it last read it.
    state: Literal["claiming", "holding", "stray"] = "holding"
    serving: bool = False  # It takes commands, or is about to.
    format: int = FORMAT  # That of its release.

    def __str__(self) -> str:
        return f"{self.where} (epoch {self.epoch})" if self.epoch else self.where


def obstacle(
    ours: Standing, other: Standing | None, lineage: Sequence[Epoch], tail: Tail | None, held_since: Time = ""
) -> str | None:
    """Why our store is shut out, by a rival or else by the stream."""
    if other is None:
        return superseded(ours, lineage, tail, held_since) if tail else None
    which = "another copy of this store" if is_copy(other, ours) else "another store"
    return (
        f"this deployment is served from {which}, {other}, and not from {ours}: {_CHECK_FIRST}. "
        "If this one is right, stop the other workers"
    )


def superseded(ours: Standing, lineage: Sequence[Epoch], tail: Tail, held_since: Time) -> str | None:
    """Why the stream's claim shuts our store out. The last copy to be restored may take a claim over."""
    name = tail.claim or (tail.id or "").rpartition(":")[0]  # A stream from format 1 has only its events.
    if not name or (claim := Epoch.parse(name)) in lineage:
        return None
    if claim.store != lineage[-1].store:
        if tail.link and tail.id and tail.id.startswith(f"{lineage[-1].store}-"):
            return None  # The stream's events outrank its description.
        return (
            f"this deployment belongs to another store (epoch {claim}), and not to {ours}: {_CHECK_FIRST}. "
            "For a second deployment use --namespace, and to start afresh delete the stream"
        )
    held_ms = datetime.fromisoformat(held_since).timestamp() * 1000 if held_since else 0
    if claim.began_ms < max(lineage[-1].began_ms, held_ms):
        return None
    return (
        f"this deployment has moved on to a restored copy of the store (epoch {claim}), and {ours} is "
        f"older: {_CHECK_FIRST}. Only if that copy is gone for good, run `craps restore --in-place`"
    )


def rival(ours: Standing, claim: str | None, peers: Iterable[Standing]) -> Standing | None:
    """A running worker on another store, or on another copy of ours, to which we must give way."""
    return next((peer for peer in peers if _outranks(peer, ours, claim)), None)


def is_copy(one: Standing, other: Standing) -> bool:
    return one.epoch.partition("-")[0] == other.epoch.partition("-")[0]


def _outranks(peer: Standing, ours: Standing, claim: str | None) -> bool:
    if peer.state == "stray":
        return False
    if peer.epoch == ours.epoch:  # A plain or migrated copy has the same epoch, but not the same heartbeat.
        return peer.serving and peer.heartbeat > ours.heartbeat
    if claim == ours.epoch and ours.state == "holding":
        return False
    if peer.state == "holding":
        # Workers that have lost their database do not hold up its restored copy.
        return peer.serving or bool(peer.epoch and claim != ours.epoch and not is_copy(peer, ours))
    if ours.state == "holding" or (claim and not is_copy(peer, ours)):  # Then the stream decides.
        return False
    return _precedence(peer) < _precedence(ours)


def _precedence(claimant: Standing) -> tuple[str, int]:
    """One order that every claimant agrees on. Among copies of a store, the last to be restored is first."""
    epoch = Epoch.parse(claimant.epoch)
    return epoch.store, -epoch.began_ms


def _standing_in(hello: Hello) -> Standing | None:
    """None for a worker that has not looked at its store yet."""
    if hello.about is None:
        return Standing(serving="commands" in hello.roles, format=1) if hello.roles else None
    if not hello.about:
        return None
    serving = "commands" in hello.roles or hello.fault == STARTING
    standing = msgspec.convert({"format": 2} | hello.about, Standing)  # Format 2 does not name itself.
    return msgspec.structs.replace(standing, serving=serving and standing.state == "holding")


class GossipedPeers:
    """The other workers on this NATS, whatever their stores."""

    def __init__(self, membership: Membership) -> None:
        self._membership = membership

    def standings(self) -> list[Standing]:
        others = (hello for id, hello in self._membership.peers.items() if id != self._membership.id)
        return [standing for hello in others if (standing := _standing_in(hello))]

    def declare(self, standing: Standing) -> None:
        membership = self._membership
        changed = (membership.group, membership.about.get("state")) != (standing.epoch, standing.state)
        membership.describe(standing.epoch, msgspec.to_builtins(standing))
        if changed:
            membership.announce()

    async def reachable(self) -> None:
        """Return once they can be heard."""
        while not self._membership.connected:  # noqa: ASYNC110
            await asyncio.sleep(0.02)


async def listen_for_workers(connection: Connection) -> list[Standing]:
    """The standing of each running worker, for a tool that connects only to look. It sends nothing."""
    heard: dict[str, Hello] = {}

    def hear(_subject: bytes, _reply: bytes, body: bytes, _headers: bytes) -> None:
        hello = msgspec.json.decode(body, type=Hello)
        heard[hello.id] = hello

    await connection.listen(HELLO, hear)
    await asyncio.sleep(_LISTEN_SECONDS)
    return [standing for hello in heard.values() if not hello.leaving and (standing := _standing_in(hello))]
