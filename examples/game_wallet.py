"""A game that keeps its players' cash in its own database, and moves it to and from the tables.

The two databases cannot share a transaction. So each transfer is written down with an id before it is sent,
and struck out in the same transaction that applies its outcome. After a crash, `recover` sends what is still
written down: the backend carries out an id once, and gives the same answer every time.

This is for a game in which players buy in. If every bet should come straight from their cash, see
sqlite_wallet.py.

    python examples/game_wallet.py game.db
"""

import asyncio
import os
import sqlite3
import sys
import uuid

from craps.domain.events import Withdrawn
from craps.services.client import Client, Refused

SCHEMA = """
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS cash (player TEXT PRIMARY KEY, amount INTEGER NOT NULL CHECK (amount >= 0));
-- A transfer with no amount is a cash-out of whatever is there.
CREATE TABLE IF NOT EXISTS transfers (id TEXT PRIMARY KEY, player TEXT NOT NULL, amount INTEGER);
"""


class Wallet:
    def __init__(self, path: str, craps: Client) -> None:
        self.db, self.craps = sqlite3.connect(path), craps
        self.db.executescript(SCHEMA)

    def enrol(self, player: str, cash: int) -> None:
        with self.db:
            self.db.execute("INSERT OR IGNORE INTO cash VALUES (?, ?)", (player, cash))

    def cash(self, player: str) -> int:
        return int(self.db.execute("SELECT amount FROM cash WHERE player = ?", (player,)).fetchone()[0])

    async def buy_in(self, player: str, amount: int) -> Refused | None:
        if amount < 1:
            raise ValueError("a buy-in is at least 1")
        return await self._finish(self._begin(player, amount), player, amount)

    async def cash_out(self, player: str) -> Refused | None:
        return await self._finish(self._begin(player, None), player, None)

    async def recover(self) -> None:
        """Call it at start-up, and again some time after an OutcomeUnknown."""
        for transfer in self.db.execute("SELECT id, player, amount FROM transfers ORDER BY rowid").fetchall():
            await self._finish(*transfer)

    def _begin(self, player: str, amount: int | None) -> str:
        id = uuid.uuid4().hex
        with self.db:  # The cash leaves first, so that it cannot be spent twice.
            take = "UPDATE cash SET amount = amount - ?1 WHERE player = ?2 AND amount >= ?1"
            if not self.db.execute(take, (amount or 0, player)).rowcount:
                raise ValueError(f"{player} is not enrolled, or has too little cash")
            self.db.execute("INSERT INTO transfers VALUES (?, ?, ?)", (id, player, amount))
        return id

    async def _finish(self, id: str, player: str, amount: int | None) -> Refused | None:
        """OutcomeUnknown passes through and leaves the transfer written down. Never refund on it."""
        credit, refusal = 0, None
        try:
            if amount is None:
                result = await self.craps.cashier(player).withdraw_all(id=id)
                credit = sum(event.amount for event in result.events_of(Withdrawn))
            else:
                await self.craps.cashier(player).deposit(amount, id=id)
        except Refused as refused:  # It is final, so the cash can go back.
            credit, refusal = amount or 0, refused
        with self.db:
            if self.db.execute("DELETE FROM transfers WHERE id = ?", (id,)).rowcount:
                self.db.execute("UPDATE cash SET amount = amount + ? WHERE player = ?", (credit, player))
        return refusal


async def main(url: str, path: str) -> None:
    async with Client(url, namespace=os.environ.get("CRAPS_NAMESPACE"), actor="game") as craps:
        wallet = Wallet(path, craps)
        await wallet.recover()
        wallet.enrol("wendy", 500)
        print(await wallet.buy_in("wendy", 200) or f"bought in: {wallet.cash('wendy')} is left in cash")
        print(await wallet.cash_out("wendy") or f"cashed out: {wallet.cash('wendy')} in cash")


if __name__ == "__main__":
    database = sys.argv[1] if len(sys.argv) > 1 else "game.db"
    asyncio.run(main(os.environ.get("CRAPS_NATS", "nats://127.0.0.1:4222"), database))
