"""What an adopter starts from: the guide, the two examples, and `craps wallet check`."""

import ast
import asyncio
import json
import re
import runpy
from contextlib import asynccontextmanager

import msgspec
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from craps.services.client import Client, Debit, Wager, refusals
from craps.services.features.wallet.cli import check_wallet
from craps.services.messages.wallet import read_answer
from tests.support.servers import run_craps
from tests.support.tools import CHECKOUT
from tests.wallet.bank import Bank, ServedBank

VERBS = ("debit", "credit", "rollback", "balance")


def example(name):
    return runpy.run_path(str(CHECKOUT / "examples" / f"{name}.py"))


def handlers_of(wallet):
    return {verb: getattr(wallet, verb) for verb in VERBS}


async def problems(url, handlers, player="ann"):
    async with Client(url, timeout_seconds=30) as craps, craps.serve_wallet(**handlers):
        results = check_wallet(craps.ask_wallet, player, 5)
        return [result.problem async for result in results if result.problem]


async def test_the_guide_runs_and_its_wallet_passes_the_check(new_craps_backend):
    backend = new_craps_backend(wallet=True)
    blocks = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/wallet.md").read_text(), re.DOTALL)
    program, names = "\n".join(blocks).replace("nats://127.0.0.1:4222", backend.url), {}
    await eval(compile(program, "wallet.md", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    assert names["result"].balance in (990, 1010, 1020, 1030)
    handlers = {verb: names[verb] for verb in VERBS}
    # The program may end before its win is credited, and the check needs a player with nothing on its way.
    async with backend.client() as craps, craps.serve_wallet(**handlers), asyncio.timeout(60):
        while await names["balance"]("ann") != names["result"].balance:
            await asyncio.sleep(0.01)
    assert await problems(backend.url, handlers) == []


async def test_the_sqlite_wallet_passes_the_check_and_is_left_as_it_was(nats_server, tmp_path):
    wallet = example("sqlite_wallet")["Wallet"](tmp_path / "game.db")
    wallet.enrol("ann", 50)
    assert await problems(nats_server.url, handlers_of(wallet)) == []
    assert await wallet.balance("ann") == 50


@asynccontextmanager
async def http_adapter(bank, together=1, failures=()):
    """The example's handlers, in front of an operator's HTTP wallet on a loopback port."""
    statuses = {"insufficient_funds": "NOT_ENOUGH_MONEY", "rolled_back": "ROLLED_BACK"}
    statuses |= {"unknown_debit": "BET_NOT_FOUND", "no_such_round": "ROUND_NOT_FOUND"}
    statuses |= {"unknown_player": "PLAYER_NOT_FOUND", "blocked": "PLAYER_BLOCKED"}

    barrier = asyncio.Barrier(together)

    async def serve(request):
        await barrier.wait()
        body, path = await request.json(), request.match_info["path"]
        ours = {
            "ref": body.get("bet_id", body.get("id")),
            "wallet_round": body.get("round"),
            "amount": body.get("amount"),
            "debits": body.get("bet_ids"),
            "closes": body.get("round_closed"),
        }
        ours |= {"table": "", "reason": "", "bets": body.get("bets")}
        said = bank.answer(body["player"], {"bet": "debit", "win": "credit"}.get(path, path), ours)
        answer = {
            "status": "OK" if said["ok"] else statuses[said["error"]["code"]],
            "balance": said.get("balance"),
        }
        return web.json_response(answer, status=failures.pop() if failures else 200)  # After the work.

    app, adapter = web.Application(), example("http_wallet")
    app.router.add_post("/api/{path}", serve)
    async with TestServer(app) as server, adapter["HttpWallet"](str(server.make_url("/api")), 30) as wallet:
        yield handlers_of(wallet)


async def test_the_http_adapter_passes_the_check_and_survives_a_500(new_craps_backend):
    backend, bank, failures = new_craps_backend(wallet=True), Bank({"ann": 50}), []
    async with http_adapter(bank, failures=failures) as handlers:
        assert await problems(backend.url, handlers) == []
        async with backend.client() as craps, craps.serve_wallet(**handlers):
            await craps.operator("t").open("vault", 1000)
            failures.append(500)
            assert (await craps.player("ann", "t").bets(Wager("field", 10))).balance == 40
            bank.blocked.add("ann")
            with pytest.raises(refusals.WalletRefused, match="player_blocked"):
                await craps.player("ann", "t").bet("field", 10)
    assert bank.cash["ann"] == 40


async def test_the_http_adapter_carries_300_debits_at_once():
    bank = Bank({f"p{number}": 5 for number in range(300)})
    async with http_adapter(bank, together=300) as handlers:
        debits = [handlers["debit"](player, Debit(player, 2, "t", player, "bet")) for player in bank.cash]
        assert await asyncio.gather(*debits) == [3] * 300


async def complaints_about(bank):
    async def ask(player, request):
        said = bank.answer(player, type(request).__name__.lower(), msgspec.to_builtins(request))
        return read_answer(json.dumps(said).encode())

    return [result.problem async for result in check_wallet(ask, "ann", 5) if result.problem]


async def test_the_check_lets_a_cancel_with_no_bet_be_refused_and_names_a_refused_correction():
    bank = Bank({"ann": 100})
    bank.strict.add("ann")
    (complaint,) = await complaints_about(bank)
    assert "write off" in complaint and "no_such_round" in complaint
    assert (bank.cash, bank.breaches) == ({"ann": 100}, [])


class Forgetful(Bank):
    def __init__(self, cash, forgets):
        super().__init__(cash)
        self._forgets = forgets

    def answer(self, player, verb, body):
        said = super().answer(player, verb, body)
        if verb != "balance" and self._forgets(verb, said, ("debit", body["ref"]) in self.done):
            del self.done[verb, body["ref"]]
        return said


@pytest.mark.parametrize(
    ("forgets", "complaint"),
    [
        (lambda verb, *_: verb == "credit", "after a repeated credit the balance is off by +5"),
        (lambda verb, *_: verb == "debit", "after a repeated debit the balance is off by -5"),
        (lambda verb, _, debited: verb == "rollback" and debited, "after a repeated rollback"),
        (
            lambda verb, _, debited: verb == "rollback" and not debited,
            "a debit after its rollback was accepted",
        ),
        (lambda _, said, __: not said["ok"], "a refused debit that is repeated when the cash is there"),
    ],
)
async def test_the_check_names_what_a_wallet_gets_wrong(forgets, complaint):
    assert any(complaint in found for found in await complaints_about(Forgetful({"ann": 100}, forgets)))


async def test_the_command_needs_no_backend_and_its_status_is_the_verdict(nats_server):
    def check(player):
        return asyncio.to_thread(run_craps, "wallet", "check", player, "--nats", nats_server.url)

    absent = await check("ann")
    assert (absent.returncode, "nothing is serving" in absent.stderr) == (1, True)
    bank = ServedBank({"ann": 10, "bob": 10})
    bank.blocked.add("bob")
    async with Client(nats_server.url) as craps:
        await bank.serve(craps._wire.nats)
        good, bad = await asyncio.gather(check("ann"), check("bob"))
    assert (good.returncode, good.stdout.count("ok  ")) == (0, 10)
    assert (bad.returncode, "a debit was refused with blocked" in bad.stdout) == (1, True)
