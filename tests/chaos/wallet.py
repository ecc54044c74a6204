"""An outside wallet that loses, delays, repeats and half-answers requests until it is told to behave."""

import asyncio
import random
import time
from collections import Counter
from dataclasses import dataclass

from tests.chaos.cluster import wait_for
from tests.wallet.bank import ServedBank, deaf, honest, mute, saying

OPENING_CASH = 30_000
SETTLE_SECONDS = 10


@dataclass
class Books:
    opening: dict
    cash: dict
    taken: dict  # The amount of each debit that was not given back, by ref.
    breaches: list


class UnreliableBank(ServedBank):
    def __init__(self, players, seed):
        super().__init__(dict.fromkeys(players, OPENING_CASH))
        self._random, self.behaves, self.faults = random.Random(seed), False, Counter()
        self._manners = {
            "lost": deaf,
            "unanswered": mute,
            "half answered": saying(b'{"ok":tr', works=True),
            "delayed": self._late,
            "repeated": self._twice,
        }

    def manner_of(self, player, verb):
        if self.behaves or self._random.random() > 0.05:
            return honest
        name = self._random.choice(list(self._manners))
        self.faults[name] += 1
        return self._manners[name]

    async def _late(self, work):
        await asyncio.sleep(self._random.choice((0.2, 1, 7)))  # The last is after its rollback.
        return work()

    async def _twice(self, work):
        asyncio.get_running_loop().call_later(self._random.random() * 3, work)
        return work()

    async def give_back(self, player, doubt):
        """By hand, for a debit that `craps lost` lists."""
        terms = {name: doubt[name] for name in ("amount", "table", "wallet_round")}
        self.answer(player, "rollback", {"ref": doubt["refs"][0], **terms})

    def books(self):
        return Books(
            dict.fromkeys(self.cash, OPENING_CASH), dict(self.cash), self.taken(), list(self.breaches)
        )

    def seconds_to_settle(self, callers):
        """From the end of the faults, until nothing that was pending then still is."""

        def pending():
            return {one["ref"] for one in callers.ask("wallet_pending", limit=1000)["pending"]}

        self.behaves, started = True, time.monotonic()
        left = pending()
        wait_for("the wallet's transfers to settle", lambda: not left & pending(), SETTLE_SECONDS)
        return time.monotonic() - started
