"""Open a table, fund a player, and play one round. Start `craps serve` first."""

import asyncio
import os

from craps.services.client import Client


async def main(url: str) -> None:
    async with Client(url, namespace=os.environ.get("CRAPS_NAMESPACE")) as craps:
        # With ids of our own, running this again opens no second table and deposits nothing more.
        await craps.operator("first").open("vault", 100_000, id="open-first")
        await craps.cashier("ann").deposit(1_000, id="welcome-ann")

        ann = craps.player("ann", "first")
        result = await ann.bet("pass_line", 10)
        while result.layout.round:
            result = await ann.roll()
            print("rolled", result.dice)
        print(f"ann has {result.balance}; the dice of round {result.verified[0]} are proved fair")


if __name__ == "__main__":
    asyncio.run(main(os.environ.get("CRAPS_NATS", "nats://127.0.0.1:4222")))
