"""Another service's view of the backend: plain NATS, with none of our own client's help."""

import asyncio
import json
import threading
from contextlib import suppress

import nats
from nats.js.errors import NotFoundError

from tests.store.house import Moves, new_name, until

STREAM = "CRAPS_EVENTS"
PATIENCE = 30


class Caller(Moves):
    """Blocks, so that tests and fixtures of any scope can share one."""

    def __init__(self, url, **login):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

        async def quiet(_):
            pass

        options = {"max_reconnect_attempts": -1, "reconnect_time_wait": 0.05, "error_cb": quiet}
        self.nats = self.wait_for(nats.connect(url, **options, **login))
        self.jetstream = self.nats.jetstream(timeout=PATIENCE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(nats.errors.Error, OSError):
            self.wait_for(self.nats.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def begin(self, job):
        return asyncio.run_coroutine_threadsafe(job, self._loop)

    def wait_for(self, job):
        return self.begin(job).result(4 * PATIENCE)

    def request(self, subject, body=b"", headers=None, timeout=PATIENCE):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        return self.nats.request(f"craps.v1.{subject}", data, timeout, headers=headers)

    def send(self, subject, body=b"", headers=None):
        """One try. Gives the reply and its headers."""
        message = self.wait_for(self.request(subject, body, headers))
        return json.loads(message.data), message.headers or {}

    async def settle(self, subject, body, timeout=3):
        """As the contract says: after a 503 or a time-out, send the same again."""
        async with asyncio.timeout(2 * PATIENCE):
            while True:
                with suppress(nats.errors.Error):
                    message = await self.request(subject, body, timeout=timeout)
                    if (message.headers or {}).get("Nats-Service-Error-Code") != "503":
                        return json.loads(message.data)
                await asyncio.sleep(0.05)

    def command(self, subject, **body):
        return self.wait_for(self.settle(subject, {"id": new_name()} | body))

    def ask(self, query, **body):
        return self.wait_for(self.settle(f"query.{query}", body))

    def together(self, commands):
        jobs = [self.begin(self.settle(subject, {"id": new_name()} | body)) for subject, body in commands]
        return [job.result() for job in jobs]

    def survey(self, subject, expected):
        """The answers of this many workers to one request."""

        async def collect():
            inbox = await self.nats.subscribe(self.nats.new_inbox(), max_msgs=expected)
            await self.nats.publish(subject, reply=inbox.subject)
            return [json.loads((await inbox.next_msg(PATIENCE)).data) for _ in range(expected)]

        return self.wait_for(collect())

    def published(self):
        """Every message that the stream holds."""

        async def read():
            try:
                state = (await self.jetstream.stream_info(STREAM)).state
            except NotFoundError:
                return []
            numbers = range(state.first_seq, state.last_seq + 1) if state.messages else ()
            return await asyncio.gather(*(self.jetstream.get_msg(STREAM, number) for number in numbers))

        return self.wait_for(read())

    def published_through(self, event):
        """The stream's CloudEvents, once this event is among them."""

        def look():
            found = [json.loads(message.data) for message in self.published()]
            return found if any(cloud["data"] == event for cloud in found) else None

        return until(look)


class Depositors:
    """Callers that each deposit 1 again and again, until the `with` ends. `replies` is by id."""

    def __init__(self, caller, players):
        self._caller, self._players, self._stop = caller, players, False
        self.replies = {}

    def __enter__(self):
        self._jobs = [self._caller.begin(self._deposit(player)) for player in self._players]
        self.wait_for_more()
        return self

    def __exit__(self, *_):
        self._stop = True
        for job in self._jobs:
            job.result()

    def wait_for_more(self):
        wanted = len(self.replies) + 4 * len(self._players)
        until(lambda: len(self.replies) >= wanted)

    async def _deposit(self, player):
        while not self._stop:
            body = {"id": new_name(), "amount": 1}
            self.replies[player, body["id"]] = await self._caller.settle(f"cashier.{player}.deposit", body, 1)
            await asyncio.sleep(0.02)

    def check_each_counted_once(self):
        for player in self._players:
            balances = [reply["balance"] for (who, _), reply in self.replies.items() if who == player]
            assert balances == list(range(1, len(balances) + 1))
            assert self._caller.ask(f"bankroll.{player}")["balance"] == len(balances)


def log_lines(backend):
    return [json.loads(line) for line in backend.log().split("\n")[:-1]]


def metrics_of(backend):
    samples = (line.rpartition(" ") for line in backend.get("/metrics")[1].splitlines() if line[0] != "#")
    return {name: float(value) for name, _, value in samples}
