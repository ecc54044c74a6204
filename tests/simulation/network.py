"""The simulated NATS: request and reply that lose, repeat and reorder, and one JetStream stream."""

import zlib

import msgspec

from craps.services.relay.outbox import StreamError, Tail
from craps.services.store.hash_chain import link_of
from tests.simulation.scheduler import Mailbox, require


class Bus:
    def __init__(self, world):
        self._world = world
        self.down = False

    def request(self, request, timeout):
        """The first reply, or None."""
        inbox = Mailbox(self._world.scheduler)
        self._carry(lambda: self._deliver(request, lambda reply: self._carry(lambda: inbox.put(reply))))
        return next(iter(inbox.take(timeout=timeout)), None)

    def _carry(self, arrive):
        world, strikes = self._world, self._world.faults.strikes
        if self.down or strikes("message dropped"):
            return
        for _ in range(1 + strikes("message duplicated")):
            longest = 3 if strikes("message delayed") else world.latency
            world.scheduler.after(world.random.random() * longest, lambda: self.down or arrive())

    def _deliver(self, request, respond):
        world, route = self._world, request.route
        if serving := [worker for worker in world.workers if worker.listening]:
            owner = serving[zlib.crc32((route.table or route.player).encode()) % len(serving)]
            strayed = len(serving) > 1 and world.faults.strikes("message sent to another worker")
            (world.random.choice(serving) if strayed else owner).receive(request, respond)


def data_of(message):
    return message.body[message.body.index(b',"data":') + 8 : -1]


class Stream:
    """Judges each message alone, by its expected sequence and last id, so batches can be torn and mixed."""

    def __init__(self, world):
        self._world = world
        self.messages = []
        self.claimed = None
        self.down = False
        self.reliable = False

    def _strikes(self, fault):
        return not self.reliable and self._world.faults.strikes(fault)

    def _travel(self):
        world = self._world
        world.sleep(world.random.random() * world.latency)
        if (not self.reliable and (self.down or world.bus.down)) or self._strikes("stream call failed"):
            raise StreamError("JetStream does not answer")

    async def tail(self):
        self._travel()
        tail = Tail(0)
        if self.messages:
            last = self.messages[-1]
            tail = Tail(len(self.messages), last.id.decode(), link_of(data_of(last)).decode())
        tail = msgspec.structs.replace(tail, claim=self.claimed)
        self._travel()
        return tail

    peek = tail

    async def claim(self, epoch, replacing):
        self._travel()
        if self.claimed == replacing:
            self.claimed = epoch

    async def publish(self, messages, after):
        self._travel()
        stored, follows = 0, None
        for sequence, message in enumerate(messages, after):
            if self._strikes("stream stalled in a batch"):
                self._world.sleep(self._world.random.random() * 2)
            fits = sequence == len(self.messages) and (follows is None or follows == self.messages[-1].id)
            took = fits and not self._strikes("stream dropped a message")
            if took:
                self._store(message)
                stored += 1
            follows = message.id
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
