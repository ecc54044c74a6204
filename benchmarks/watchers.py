"""One gateway and a crowd at one table: its memory, and how long a roll takes to reach each watcher.

The time runs from sending the roll to the gateway until its event is read from a watcher's socket. One more
watcher never reads.
"""

import argparse
import asyncio
import gc
import socket
import time
import uuid

import httpx
import uvloop

from benchmarks.report import report
from benchmarks.rig import gateway_for, megabytes
from craps.services.client import Client, RuleChanges, Wager, player_id
from tests.support.gateway import ID_KEY, token_for

PLAYERS = 8
ONE_ROLL_BETS = [Wager(kind, 5) for kind in ("field", "any_craps", "any_seven")]
OPENING_AT_ONCE = 50


def feed_request(subject):
    lines = "GET /v1/tables/main/feed HTTP/1.1", "Host: here", f"Authorization: Bearer {token_for(subject)}"
    return "\r\n".join((*lines, "", "")).encode()


class Crowd:
    """Notes when each watcher first reads the awaited text."""

    def __init__(self):
        self.awaited, self.waiting, self.times, self.bytes = b"", set(), [], 0
        self.all_have_it = asyncio.Event()

    def expect(self, text, watchers):
        self.awaited, self.waiting, self.times = text, set(watchers), []
        self.all_have_it.clear()


class Watcher(asyncio.Protocol):
    def __init__(self, crowd):
        self.crowd, self.tail = crowd, b""

    def data_received(self, data):
        crowd, text = self.crowd, self.tail + data
        crowd.bytes += len(data)
        self.tail = text[-40:]
        if self in crowd.waiting and crowd.awaited in text:
            crowd.times.append(time.perf_counter())
            crowd.waiting.remove(self)
            if not crowd.waiting:
                crowd.all_have_it.set()


async def gather_crowd(crowd, port, count):
    watchers, loop = [], asyncio.get_running_loop()
    while len(watchers) < count:
        batch = [Watcher(crowd) for _ in range(min(OPENING_AT_ONCE, count - len(watchers)))]
        crowd.expect(b"event: snapshot", batch)
        for watcher in batch:
            transport, _ = await loop.create_connection(lambda made=watcher: made, "127.0.0.1", port)
            transport.write(feed_request(f"watcher {len(watchers)}"))
            watchers.append(watcher)
        await asyncio.wait_for(crowd.all_have_it.wait(), 60)
    return watchers


async def play(craps, http, crowd, watchers, rolls):
    """Each delivery's seconds."""
    subjects = {player_id(f"player {number}", ID_KEY): f"player {number}" for number in range(PLAYERS)}
    for player in subjects:
        await craps.cashier(player).deposit(10**9)
        await craps.player(player, "main").join()
    seconds = []
    for _ in range(rolls):
        line = [] if (await craps.table("main")).layout.point else [Wager("pass_line", 5)]
        await asyncio.gather(
            *(craps.player(player, "main").bets(*line, *ONE_ROLL_BETS) for player in subjects)
        )
        await asyncio.sleep(0.3)  # So that the bets have gone out, and only the roll is timed.
        shooter = subjects[(await craps.table("main")).layout.shooter]
        seed = uuid.uuid4().hex
        crowd.expect(seed.encode(), watchers)
        headers, began = {"Authorization": f"Bearer {token_for(shooter)}"}, time.perf_counter()
        reply = await http.post(
            "/v1/tables/main/roll", json={"id": seed, "client_seed": seed}, headers=headers
        )
        reply.raise_for_status()
        await asyncio.wait_for(crowd.all_have_it.wait(), 60)
        seconds += [arrived - began for arrived in crowd.times]
    return sorted(seconds)


async def run(count=2_000, rolls=100):
    with gateway_for(count) as (backend, gateway), socket.socket() as stuck:
        async with (
            Client(backend.url) as craps,
            httpx.AsyncClient(base_url=gateway.url, trust_env=False) as http,
        ):
            await craps.operator("main").open("american", 10**12, rules=RuleChanges(idle_seconds=3600))
            stuck.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
            stuck.connect(("127.0.0.1", gateway.port))
            stuck.sendall(feed_request("one who never reads"))
            crowd = Crowd()
            watchers = await gather_crowd(crowd, gateway.port, count)
            seconds = await play(craps, http, crowd, watchers, rolls)
        peak = megabytes(gateway.pid, "VmHWM")
    median, p99 = (1000 * seconds[int(len(seconds) * share)] for share in (0.5, 0.99))
    report(f"a gateway with {count:,} watchers, at its peak", f"{peak:,.0f} MB", "under 300", peak < 300)
    report(
        "a roll reaches them, while one never reads", f"p50 {median:.0f} ms, p99 {p99:.0f} ms", 250, p99 < 250
    )
    report("sent to each, over all the rolls", f"{crowd.bytes / count / 1024:,.0f} KiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--watchers", type=int, default=2_000)
    parser.add_argument("--rolls", type=int, default=100)
    options = parser.parse_args()
    gc.disable()  # The generator's own pauses would count as the gateway's latency.
    uvloop.run(run(options.watchers, options.rolls))
