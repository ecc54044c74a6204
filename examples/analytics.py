"""Keep every decided bet in a database of your own, exactly once, and show the house's result by kind.

The last event's id is stored in the same transaction as its row, and given back as `after`. So neither a
crash of this program nor a stream that is lost and published again counts a bet twice.

    python examples/analytics.py analytics.db
"""

import asyncio
import os
import sqlite3
import sys

from craps.domain.events import BetSettled
from craps.services.client import Client, Delivery

SCHEMA = """
CREATE TABLE IF NOT EXISTS bets (position INTEGER PRIMARY KEY, kind TEXT, stake INTEGER, net INTEGER);
CREATE TABLE IF NOT EXISTS bookmark (one INTEGER PRIMARY KEY CHECK (one = 1), id TEXT NOT NULL);
"""
QUIET_SECONDS = 3  # A service would run for ever. This one stops once the stream has gone quiet.


def record(db: sqlite3.Connection, delivery: Delivery) -> None:
    event = delivery.event
    with db:
        if delivery.restored_to is not None:  # The backend went back to a backup, and so must we.
            db.execute("DELETE FROM bets WHERE position > ?", (delivery.restored_to,))
        if isinstance(event, BetSettled) and event.outcome in ("won", "lost", "pushed"):
            row = delivery.position, event.kind, event.stake, event.net
            db.execute("INSERT INTO bets VALUES (?, ?, ?, ?)", row)
        db.execute("REPLACE INTO bookmark VALUES (1, ?)", (delivery.id,))


async def consume(craps: Client, db: sqlite3.Connection, quiet_seconds: float | None) -> None:
    db.executescript(SCHEMA)
    (after,) = db.execute("SELECT max(id) FROM bookmark").fetchone()
    async with craps.follow("house-result", after=after) as feed:
        while True:
            try:
                async with asyncio.timeout(quiet_seconds):
                    delivery = await anext(feed)
            except TimeoutError:
                return
            record(db, delivery)


async def main(url: str, path: str) -> None:
    db = sqlite3.connect(path)
    async with Client(url) as craps:
        await consume(craps, db, QUIET_SECONDS)
    for row in db.execute("SELECT kind, count(*), sum(stake), -sum(net) FROM bets GROUP BY kind"):
        print("{}: {} bets, {} decided, house {:+}".format(*row))


if __name__ == "__main__":
    database = sys.argv[1] if len(sys.argv) > 1 else "analytics.db"
    asyncio.run(main(os.environ.get("CRAPS_NATS", "nats://127.0.0.1:4222"), database))
