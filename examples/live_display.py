"""The board above a shared table: a snapshot to start from, and then events alone.

python examples/live_display.py TABLE
"""

import asyncio
import os
import sys
from collections import Counter, deque
from collections.abc import AsyncIterator

from craps.domain import events as ev
from craps.domain.views import TableView
from craps.services.client import Client


class Board:
    def __init__(self, table: TableView) -> None:
        if table.layout is None:
            raise SystemExit(f"{table.table} is not a shared table")
        self.version, self.point = table.layout.version, table.layout.point
        self.bets_closed = table.layout.bets_closed
        self.totals: deque[int] = deque(maxlen=10)
        self.stakes: Counter[str] = Counter()
        for bet in table.layout.bets:
            self.stakes[bet.player] += bet.stake

    def apply(self, event: ev.Event) -> None:
        self.version = event.version
        match event:
            case ev.BetPlaced():
                self.stakes[event.player] += event.amount
            case ev.BetSettled(stays=False):
                self.stakes -= Counter({event.player: event.stake})
            case ev.BetsClosed() | ev.BetsOpened():
                self.bets_closed = isinstance(event, ev.BetsClosed)
            case ev.DiceRolled():
                self.point, self.bets_closed = event.point_after, False
                self.totals.append(event.total)
            case ev.RoundEnded():
                self.point, self.bets_closed = None, False
            case ev.RoundStarted():
                self.point = event.point

    def __str__(self) -> str:
        stakes = ", ".join(f"{player} {stake}" for player, stake in sorted(self.stakes.items()))
        call = "NO MORE BETS" if self.bets_closed else "place your bets"
        return f"point {self.point or 'off'} | rolls {list(self.totals)} | {stakes or 'no bets'} | {call}"


async def boards(craps: Client, table: str) -> AsyncIterator[Board]:
    async with craps.watch(table=table) as deliveries:  # Listen first, so that nothing falls in between.
        board = Board(await craps.table(table))
        yield board
        async for delivery in deliveries:
            # A table's versions have no gaps, so a gap means that the watch has missed something.
            if delivery.event.version > board.version + 1 or delivery.restored_to is not None:
                board = Board(await craps.table(table))
            elif delivery.event.version <= board.version:
                continue  # The snapshot has it already.
            else:
                board.apply(delivery.event)
            yield board


async def main(url: str, table: str) -> None:
    async with Client(url, namespace=os.environ.get("CRAPS_NAMESPACE")) as craps:
        shown = ""
        async for board in boards(craps, table):
            if str(board) != shown:
                print(shown := str(board), flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: live_display.py TABLE")
    asyncio.run(main(os.environ.get("CRAPS_NATS", "nats://127.0.0.1:4222"), sys.argv[1]))
