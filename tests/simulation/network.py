"""The simulated NATS: request and reply that lose, repeat and reorder, and one JetStream stream."""

import msgspec
from msgspec.structs import replace

from craps.services.followers.relay.jetstream import JetStream
from craps.services.followers.relay.outbox import StreamError, Tail
from craps.services.followers.relay.published import Extent
from craps.services.runtime.readiness import STARTING
from craps.services.store.codec import link_of
from tests.simulation.scheduler import Mailbox, require


class Bus:
    def __init__(self, world):
        self._world = world
        self.down = False
        self.members = {}  # Each life of each worker, by id.
        self.calls = {}  # By reply subject: the request, and how to answer it.
        self.gossips = []

    def request(self, request, timeout):
        """The first reply, or None."""
        inbox, reply_to = Mailbox(self._world.scheduler), b"_INBOX.%d" % len(self.calls)
        self.calls[reply_to] = request, lambda reply: self.carry(lambda: inbox.put(reply))
        self.carry(lambda: self._deliver(reply_to))
        return next(iter(inbox.take(timeout=timeout)), None)

    def carry(self, arrive):
        world, strikes = self._world, self._world.faults.strikes
        if self.down or strikes("message dropped"):
            return
        for _ in range(1 + strikes("message duplicated")):
            longest = 3 if strikes("message delayed") else world.latency
            world.scheduler.after(world.random.random() * longest, lambda: self.down or arrive())

    def _deliver(self, reply_to):
        """To any member of the queue group."""
        if subscribed := [member for member in self.members.values() if member.is_subscribed]:
            self._world.random.choice(subscribed).receive(reply_to)


class Gossip:
    """The fence's view of the other workers. A dead one is heard of for a moment longer."""

    def __init__(self, world, readiness):
        self._world, self._readiness = world, readiness
        self.standing = self.died_at = None
        world.bus.gossips.append(self)

    def declare(self, standing):
        self.standing = standing

    def standings(self):
        world = self._world
        heard = (other for other in world.bus.gossips if other is not self and other.standing)
        alive = (other for other in heard if other.died_at is None or world.now < other.died_at + 1.2)
        return [] if world.bus.down else [other._as_told() for other in alive]

    def _as_told(self):
        serving = self.standing.state == "holding" and self._readiness.refusal in (None, STARTING)
        return replace(self.standing, serving=serving)


def data_of(message):
    return message.body[message.body.index(b',"data":') + 8 : -1]


class Stream:
    """Judges each message alone, by its expected sequence, so batches can be torn and mixed."""

    def __init__(self, world):
        self._world = world
        self.messages = []
        self.claimed = self.created = None
        self.expired = 0  # How many of the messages retention has dropped. The verdict still sees them.
        self.down = False
        self.reliable = False

    def delete(self):
        self.messages.clear()
        self.claimed, self.created, self.expired = None, None, 0

    @property
    def kept(self):
        return [data_of(message) for message in self.messages[self.expired :]]

    def _strikes(self, fault):
        return not self.reliable and self._world.faults.strikes(fault)

    def _travel(self):
        world = self._world
        world.sleep(world.random.random() * world.latency)
        if (not self.reliable and (self.down or world.bus.down)) or self._strikes("stream call failed"):
            raise StreamError("JetStream does not answer")

    def last(self):
        if not self.messages:
            return Tail(0, claim=self.claimed)
        last = self.messages[-1]
        # Once retention has dropped every message, only the relay's bookmark is left: an id with no link.
        link = link_of(data_of(last)) if len(self.messages) > self.expired else None
        return Tail(len(self.messages), last.id.decode(), link, self.claimed)

    async def tail(self):
        self.created = self.created or self._world.time()
        return await self.peek()

    async def peek(self):
        self._travel()
        tail = self.last()
        self._travel()
        return tail

    async def extent(self):
        self._travel()
        return self.created and Extent(self.expired + 1, len(self.messages) + 1, self.created)

    async def read(self, start, end):
        self._travel()
        kept = range(self.expired + 1, len(self.messages) + 1)
        return [self.messages[number - 1].body if number in kept else None for number in range(start, end)]

    async def claim(self, epoch, replacing):
        self._travel()
        if self.claimed == replacing:
            self.claimed, self.created = epoch, self.created or self._world.time()

    _acks, publish = b"unused", JetStream.publish

    async def _send(self, messages, after):
        self._travel()
        stored = 0
        for sequence, message in enumerate(messages, after):
            if self._strikes("stream stalled in a batch"):
                self._world.sleep(self._world.random.random() * 2)
            took = (
                self.created
                and sequence == len(self.messages)
                and not self._strikes("stream dropped a message")
            )
            if took:
                self._store(message)
                stored += 1
        if stored < len(messages):
            self._world.counts["batch torn" if stored else "batch refused by the stream"] += 1
        self._travel()
        if not took or self._strikes("stream's acknowledgement lost"):
            raise StreamError("JetStream did not store a batch")

    def _store(self, message):
        event = msgspec.json.decode(message.body)
        require(event["id"] == message.id.decode(), "stream", f"{message.id} holds the event {event['id']}")
        self._world.trace(message.id)
        self.messages.append(message)
        if self._world.wallet:
            self._world.wallet.saw_published(message)
