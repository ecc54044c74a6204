"""The live feed: a snapshot, then each event once and in order, whatever breaks."""

import asyncio
import json
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from craps.services.gateway import feed
from craps.services.gateway.errors import Denial
from craps.services.gateway.feed import Hub, Watcher


def versions(events):
    return [event["version"] for event in events]


def test_a_feed_resumes_at_another_gateway_with_no_gap_or_repeat(casino, strict, staff):
    table, ann = staff.open("american"), casino.player()
    ann.do(table, "join")
    with ann.watch(table) as before:
        assert (before.snapshot["resumed"], len(before.snapshot["table"]["seats"])) == (False, 1)
        ann.bet(table, "pass_line", 10)
        before.until("BetPlaced")
    ann.bet(table, "field", 10)
    ann.do(table, "roll")
    with ann.watch(table, before.cursor, strict.gateway.url) as after:
        assert after.snapshot["resumed"]
        last = staff.do(f"operator.{table}.pause")["events"][-1]["version"]
        after.until("TablePaused")
    first = before.snapshot["table"]["layout"]["version"] + 1
    assert versions(before.events + after.events) == list(range(first, last + 1))


@pytest.mark.parametrize(
    "cursor", ["nonsense", "0-0-0:1", "{epoch}:999", "{epoch}:-1", "{epoch}:" + "9" * 5000]
)
def test_a_cursor_that_cannot_be_resumed_gets_a_fresh_snapshot(casino, staff, cursor):
    table = staff.open("italian")
    epoch = staff.ask(f"query.table_events.{table}")["epoch"]
    with casino.spectator.watch(table, cursor.format(epoch=epoch)) as opened:
        assert (opened.snapshot["resumed"], opened.events) == (False, [])


def test_a_solo_round_that_began_before_the_feed_is_followed_to_its_end(casino, staff):
    table, ann = staff.open("vault"), casino.player()
    ann.bet(table, "pass_line", 10)
    with ann.watch(table) as live:
        start = live.cursor
        assert live.snapshot["table"]["layout"]["round"] == 1
        staff.do(f"operator.{table}.void", round=1, reason="a test")
        live.until("RoundEnded")
    with ann.watch(table, start) as resumed:
        assert resumed.events == live.events


def test_someone_with_no_account_can_look_at_a_solo_table(casino, staff):
    with casino.player(0).watch(staff.open("vault")) as opened:
        assert opened.snapshot["table"]["status"] == "open"


def test_a_feed_ends_with_its_token(casino, staff):
    with casino.player(0, seconds=2).watch(staff.open("italian")) as opened, pytest.raises(StopIteration):
        opened.until("TableClosed")


class FlakyBackend:
    """One shared table, whose events are published only when the test says so."""

    def __init__(self):
        self.epoch, self.stored, self.arrived, self.subscribed = "a-1-0", [], None, 0
        self.during_snapshot = None

    def store(self, count=1):
        for _ in range(count):
            self.stored.append({"type": "TablePaused", "version": len(self.stored) + 1})

    async def publish(self, *numbers):
        for number in numbers:
            envelope = {"id": f"{self.epoch}:{number}", "data": self.stored[number - 1]}
            await self.arrived(SimpleNamespace(data=json.dumps(envelope).encode()))

    async def subscribe(self, _, arrived):
        self.arrived, self.subscribed = arrived, self.subscribed + 1
        return self

    async def unsubscribe(self):
        self.subscribed -= 1

    async def query(self, subject, after=None):
        version = len(self.stored)
        if subject == "table_events.t":
            events = [] if after is None else self.stored[after : after + 3]
            return {"events": events, "version": version, "epoch": self.epoch}
        if self.during_snapshot:
            await self.during_snapshot()
        return {"rules": {"shared": True}, "layout": {"version": version, "round": None}}


class Reader:
    def __init__(self):
        self.hung_up = False
        self.watcher = Watcher(None, lambda: setattr(self, "hung_up", True))
        self.versions = []

    def saw(self, chunk):
        for line in chunk.splitlines():
            if line.startswith(b"data: ["):
                self.versions += versions(json.loads(line[6:]))

    async def until(self, version):
        async with asyncio.timeout(30):
            while version not in self.versions:
                chunk = await self.watcher.take()
                assert chunk
                self.saw(chunk)


@asynccontextmanager
async def reading(hub, cursor=""):
    reader = Reader()
    async with hub.watching("t", reader.watcher, cursor) as opening:
        reader.saw(opening)
        yield reader


@pytest.fixture
def flaky(monkeypatch):
    monkeypatch.setattr(feed, "_RELAY_SECONDS", 0.001)
    backend = FlakyBackend()
    backend.store(2)
    return backend


async def test_lost_repeated_and_reordered_events_arrive_once_and_in_order(flaky):
    async with reading(Hub(flaky)) as reader:
        flaky.store(10)
        await flaky.publish(1, 3, 3, 5, 4, 12, 3)
        await reader.until(12)
    assert reader.versions == list(range(3, 13))
    await asyncio.sleep(0)
    assert flaky.subscribed == 0


async def test_a_lost_last_event_is_found_by_a_reply_or_by_the_heartbeat(flaky, monkeypatch):
    async with reading(hub := Hub(flaky)) as reader:
        flaky.store()
        hub.expect("t", 3)
        await reader.until(3)
    monkeypatch.setattr(feed, "HEARTBEAT_SECONDS", 0.01)
    async with reading(Hub(flaky)) as reader:
        flaky.store()
        await reader.until(4)


async def test_what_happens_while_the_snapshot_is_read_is_not_lost(flaky):
    async def play():
        flaky.store(2)
        await flaky.publish(7, 8)

    async with reading(hub := Hub(flaky)) as first:
        flaky.store(4)
        await flaky.publish(3, 4, 5, 6)
        flaky.during_snapshot = play
        async with reading(hub, "a-1-0:1") as second:
            flaky.store()
            await flaky.publish(9)
            await first.until(9)
            await second.until(9)
    assert (first.versions, second.versions) == (list(range(3, 10)), list(range(2, 10)))


async def test_a_restore_ends_the_feed_and_its_cursor_is_not_resumed(flaky):
    async with reading(hub := Hub(flaky)) as reader:
        flaky.epoch, flaky.stored = "a-2-1", flaky.stored[:1]
        flaky.store()
        await flaky.publish(2)
        assert await reader.watcher.take() == b""
        flaky.store()
        async with reading(hub, "a-1-0:2") as again:
            assert again.versions == []


async def test_a_restore_that_published_nothing_is_noticed_when_a_feed_opens(flaky):
    async with reading(hub := Hub(flaky)) as reader:
        flaky.epoch = "a-2-1"
        with pytest.raises(Denial):
            async with reading(hub):
                pass
        assert await reader.watcher.take() == b""


async def test_one_who_stops_reading_is_hung_up_on_and_the_others_go_on(flaky, monkeypatch):
    monkeypatch.setattr(feed, "MAX_BACKLOG_BYTES", 300)
    async with reading(hub := Hub(flaky)) as stuck, reading(hub) as keen:
        for version in range(3, 13):
            flaky.store()
            await flaky.publish(version)
            await keen.until(version)
        assert (stuck.hung_up, keen.hung_up) == (True, False)
        assert await stuck.watcher.take() == b""


async def test_a_feed_that_could_not_open_does_not_spoil_the_next(flaky):
    async def fail():
        flaky.during_snapshot = None
        raise Denial("unavailable", "down")

    hub, flaky.during_snapshot = Hub(flaky), fail
    with pytest.raises(Denial):
        async with reading(hub):
            pass
    async with reading(hub) as reader:
        flaky.store()
        await flaky.publish(3)
        await reader.until(3)
