"""A crowd arrives at one gateway: each player opens the lobby, their own open rounds, and a table's feed.

All set out at the same moment, with a connection and a token of their own, and nobody asks twice. One more
player floods the gateway all the while.
"""

import argparse
import asyncio
import gc
import re
import time
from collections import Counter
from contextlib import suppress

import uvloop

from benchmarks.report import report
from benchmarks.rig import gateway_for
from craps.services.client import Client, player_id
from tests.support.gateway import ID_KEY, token_for

RULEBOOKS = ("american", "italian", "crapless", "vault")  # The last is solo, so each reads their own layout.
TABLES = 12


async def get(connection, path, token):
    """The status, once the whole body or a feed's snapshot has come."""
    reader, writer = connection
    writer.write(f"GET {path} HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {token}\r\n\r\n".encode())
    head = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"content-length: (\d+)", head)
    await (reader.readexactly(int(length[1])) if length else reader.readuntil(b'"resumed":false}'))
    return int(head.split()[1])


async def arrive(port, players):
    """How often each status was given, and the seconds until the last player had a snapshot."""
    statuses, writers = Counter(), []

    async def connect():
        connection = await asyncio.open_connection("127.0.0.1", port, limit=2**20)
        writers.append(connection[1])
        return connection

    async def visit(number, token):
        connection = await connect()
        for path in ("/v1/tables", "/v1/me/rounds?open=true", f"/v1/tables/t{number % TABLES}/feed"):
            status = await get(connection, path, token)
            statuses[status] += 1

    async def flood(token):
        connection = await connect()
        with suppress(asyncio.CancelledError):
            for limit in range(10**9):  # No two alike, so that none can be shared.
                await get(connection, f"/v1/tables?limit={limit % 999 + 1}", token)
                await asyncio.sleep(0.02)

    tokens = [token_for(f"player {number}") for number in range(players)]
    floods = [asyncio.create_task(flood(token_for("noisy"))) for _ in range(20)]
    began = time.perf_counter()
    try:
        await asyncio.gather(*map(visit, range(players), tokens))
        return statuses, time.perf_counter() - began
    finally:
        for each in floods:
            each.cancel()
        for writer in writers:
            writer.close()


async def open_the_house(url, players):
    async with Client(url) as craps:
        for number in range(TABLES):
            await craps.operator(f"t{number}").open(RULEBOOKS[number % len(RULEBOOKS)], 10**9)
        ids = (player_id(f"player {number}", ID_KEY) for number in range(players))
        await asyncio.gather(*(craps.cashier(player).deposit(1_000) for player in ids))
        await craps.bankroll(player_id("player 0", ID_KEY))  # The read models have caught up.


async def run(players=2_000):
    with gateway_for(players) as (backend, gateway):
        await open_the_house(backend.url, players)
        statuses, seconds = await arrive(gateway.port, players)
    refused = statuses.total() - statuses[200]
    report(f"{players:,} players open the lobby and a feed", f"{seconds:.1f} s", "under 5", seconds < 5)
    report("requests refused", f"{refused:,} of {statuses.total():,}", 0, not refused)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--players", type=int, default=2_000)
    gc.disable()  # The generator's own pauses would count as the gateway's.
    uvloop.run(run(parser.parse_args().players))
