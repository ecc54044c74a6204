"""A game's own wallet, on its own SQLite. Run it beside `craps serve --wallet`.

    python examples/sqlite_wallet.py game.db ann=1000

Each handler is one transaction, which moves the cash and writes down its answer under the verb and the ref.
"""

import asyncio
import os
import sqlite3
import sys

from craps.services.client import Client, Credit, Debit, Rollback, WalletRefusal

SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS cash (player TEXT PRIMARY KEY, amount INTEGER NOT NULL CHECK (amount >= 0));
CREATE TABLE IF NOT EXISTS answers (
    verb TEXT, ref TEXT, balance INTEGER NOT NULL, refusal TEXT, PRIMARY KEY (verb, ref)
);
"""


class Wallet:
    def __init__(self, path: str) -> None:
        self.db = sqlite3.connect(path, isolation_level=None)
        self.db.executescript(SCHEMA)

    def enrol(self, player: str, cash: int) -> None:
        self.db.execute("INSERT OR IGNORE INTO cash VALUES (?, ?)", (player, cash))

    async def balance(self, player: str) -> int:
        return self._cash(player)

    async def debit(self, player: str, debit: Debit) -> int:
        with self._transaction():
            if self._answer("rollback", debit.ref):
                answer = self._once("debit", debit.ref, player, 0, "rolled_back")
            elif self._cash(player) < debit.amount:
                answer = self._once("debit", debit.ref, player, 0, "insufficient_funds")
            else:
                answer = self._once("debit", debit.ref, player, -debit.amount)
        balance, refusal = answer
        if refusal:  # Only after the commit: a refusal has to be remembered too.
            raise WalletRefusal(refusal, f"{player} has {balance}")
        return balance

    async def credit(self, player: str, credit: Credit) -> int:
        with self._transaction():
            return self._once("credit", credit.ref, player, credit.amount)[0]

    async def rollback(self, player: str, rollback: Rollback) -> int:
        with self._transaction():
            debit = self._answer("debit", rollback.ref)
            taken = debit is not None and debit[1] is None
            return self._once("rollback", rollback.ref, player, rollback.amount if taken else 0)[0]

    def _transaction(self) -> sqlite3.Connection:
        self.db.execute("BEGIN IMMEDIATE")  # The rest of the game may be spending the same cash.
        return self.db

    def _cash(self, player: str) -> int:
        row = self.db.execute("SELECT amount FROM cash WHERE player = ?", (player,)).fetchone()
        return row[0] if row else 0

    def _answer(self, verb: str, ref: str) -> tuple[int, str | None] | None:
        sql = "SELECT balance, refusal FROM answers WHERE verb = ? AND ref = ?"
        return self.db.execute(sql, (verb, ref)).fetchone()

    def _once(
        self, verb: str, ref: str, player: str, change: int, refusal: str | None = None
    ) -> tuple[int, str | None]:
        if earlier := self._answer(verb, ref):
            return earlier
        balance = self._cash(player) + change
        self.db.execute("INSERT OR REPLACE INTO cash VALUES (?, ?)", (player, balance))
        self.db.execute("INSERT INTO answers VALUES (?, ?, ?, ?)", (verb, ref, balance, refusal))
        return balance, refusal


async def main(url: str, path: str, *enrolments: str) -> None:
    wallet = Wallet(path)
    for enrolment in enrolments:
        player, cash = enrolment.split("=")
        wallet.enrol(player, int(cash))
    async with (
        Client(url, namespace=os.environ.get("CRAPS_NAMESPACE")) as craps,
        craps.serve_wallet(
            debit=wallet.debit, credit=wallet.credit, rollback=wallet.rollback, balance=wallet.balance
        ),
    ):
        print("serving the wallet", flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(os.environ.get("CRAPS_NATS", "nats://127.0.0.1:4222"), *(sys.argv[1:] or ["game.db"])))
