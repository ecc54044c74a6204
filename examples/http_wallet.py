"""An adapter to an operator's HTTP wallet, which has bet, win and rollback calls. It needs httpx.

    python examples/http_wallet.py http://127.0.0.1:8000

The adapter keeps no state. The wallet must do each transaction id once, and remember a rollback that comes
before its bet: `craps wallet check` shows whether it does.
"""

import asyncio
import os
import sys

import httpx

from craps.services.client import Client, Credit, Debit, Rollback, WalletRefusal

# The statuses that promise that no money moved. Any other, a 500 above all, promises nothing.
REFUSALS = {
    "NOT_ENOUGH_MONEY": "insufficient_funds",
    "PLAYER_BLOCKED": "player_blocked",
    "ROLLED_BACK": "rolled_back",
}


class HttpWallet:
    def __init__(self, http: httpx.AsyncClient) -> None:
        self.http = http

    async def debit(self, player: str, debit: Debit) -> int:
        return await self._call("bet", player, id=debit.ref, round=debit.wallet_round, amount=debit.amount)

    async def credit(self, player: str, credit: Credit) -> int:
        fields = {"round": credit.wallet_round, "amount": credit.amount, "round_closed": credit.closes}
        return await self._call("win", player, id=credit.ref, **fields)

    async def rollback(self, player: str, rollback: Rollback) -> int:
        return await self._call("rollback", player, id=f"{rollback.ref}-back", bet_id=rollback.ref)

    async def balance(self, player: str) -> int:
        return await self._call("balance", player)

    async def _call(self, path: str, player: str, **fields: object) -> int:
        answer = (await self.http.post(path, json={"player": player, **fields})).raise_for_status().json()
        if answer["status"] in REFUSALS:
            raise WalletRefusal(REFUSALS[answer["status"]])
        if answer["status"] != "OK":
            raise RuntimeError(f"the wallet said {answer['status']!r}")
        return answer["balance"]


async def main(url: str, wallet_url: str) -> None:
    async with (
        httpx.AsyncClient(base_url=wallet_url, timeout=2) as http,
        Client(url, namespace=os.environ.get("CRAPS_NAMESPACE")) as craps,
    ):
        wallet = HttpWallet(http)
        async with craps.serve_wallet(
            debit=wallet.debit, credit=wallet.credit, rollback=wallet.rollback, balance=wallet.balance
        ):
            print("serving the wallet", flush=True)
            await asyncio.Event().wait()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    asyncio.run(main(os.environ.get("CRAPS_NATS", "nats://127.0.0.1:4222"), sys.argv[1]))
