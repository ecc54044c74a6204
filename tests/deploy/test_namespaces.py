"""`craps nats-accounts` for namespaces, on a real server with real backends."""

import asyncio
import re
import runpy
from contextlib import AsyncExitStack

import pytest

from craps.services.client import Client, NatsAccess, NotAllowed, Wager
from tests.deploy.topology import DEPLOY, connect_as, make_secrets, password_of
from tests.support.servers import Backend, NatsServer, run_craps
from tests.support.tools import CHECKOUT


class Deployment(AsyncExitStack):
    def __init__(self, folder, *flags):
        super().__init__()
        self.folder = folder
        (accounts := folder / "accounts.conf").write_text(run_craps("nats-accounts", *flags).stdout)
        self.secrets = make_secrets(folder, accounts)
        self.server = self.enter_context(NatsServer(folder / "nats", accounts, env=self.secrets))

    def serve(self, namespace, user, *flags):
        login = {"CRAPS_NATS_USER": user, "CRAPS_NATS_PASSWORD": password_of(user, self.secrets)}
        env = login | {"CRAPS_NAMESPACE": namespace}
        backend = Backend(
            self.folder / namespace, self.server.url, args=flags, env=env, wait=False, http=True
        )
        return self.enter_context(backend)

    async def client(self, user, namespace, seconds=60):
        login = NatsAccess(self.server.url, user=user, password=password_of(user, self.secrets))
        waits = {"timeout_seconds": min(seconds, 3), "patience_seconds": seconds}
        client = Client(login, namespace=namespace, accept_forced_dice=True, **waits)
        return await self.enter_async_context(client)


async def test_one_game_login_does_its_whole_job_in_each_namespace(tmp_path):
    async with Deployment(tmp_path, "--namespace", "eu,us") as deployment:
        deployment.serve("eu", "backend")
        us = deployment.serve("us", "backend", "--wallet", "--test-controls")
        game = await deployment.client("game", "eu")
        await game.cashier("ann").deposit(100)
        await game.operator("main").open("vault", 10_000)
        await game.player("ann", "main").bet("field", 5)
        kinds = []
        for _ in range(2):  # The second reader goes on where the first left off.
            async with game.follow("game", api_prefix="craps.js") as feed, asyncio.timeout(60):
                kinds.append(type((await anext(feed)).event).__name__)
        assert kinds == ["Deposited", "TableOpened"]

        support = await deployment.client("support", "eu")
        await support.cashier("ann").freeze("a complaint")
        assert (await support.protection("ann")).frozen
        assert (await (await deployment.client("witness", "eu")).checkpoint()).note

        game = await deployment.client("game", "us")  # Here the names are free, and ann is not frozen.
        await game.operator("main").open("vault", 10_000)
        await game.next_dice("main", (3, 4), (3, 4))
        wallet = runpy.run_path(str(CHECKOUT / "examples/sqlite_wallet.py"))["Wallet"](":memory:")
        wallet.enrol("ann", 100)
        handlers = {verb: getattr(wallet, verb) for verb in ("debit", "credit", "rollback", "balance")}
        for server, balance in ((game, 110), (await deployment.client("wallet", "us"), 120)):
            async with server.serve_wallet(**handlers):
                assert (await game.player("ann", "main").tap(Wager("pass_line", 10))).balance == balance
        watched = re.findall(r"craps_wallet_\w+", (DEPLOY / "prometheus/alerts.yaml").read_text())
        assert set(watched) <= set(re.findall(r"^craps_\w+", us.get("/metrics")[1], re.MULTILINE))
        assert "Violation" not in deployment.server.log()


async def test_separate_logins_reach_only_their_own_namespace(tmp_path):
    async with Deployment(tmp_path, "--namespace", "test-1", "--and-plain", "--separate") as deployment:
        backend = await connect_as("test-1-backend", deployment.server.url, deployment.secrets)
        deployment.push_async_callback(backend.close)

        async def answer(message):
            await message.respond(b'{"ok": true, "events": [], "balance": 5}')

        await backend.subscribe("test-1.craps.v1.cashier.>", cb=answer)
        cashier = (await deployment.client("test-1-cashier", "test-1")).cashier("ann")
        assert (await cashier.deposit(5)).balance == 5
        for user, namespace in (("cashier", "test-1"), ("test-1-cashier", None)):
            with pytest.raises(NotAllowed):
                await (await deployment.client(user, namespace, seconds=0.5)).cashier("ann").deposit(5)


@pytest.mark.parametrize("flags", ["--namespace a.b", "--namespace a-b --namespace A_B --separate"])
def test_names_that_cannot_be_written_are_refused(flags):
    done = run_craps("nats-accounts", *flags.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert "namespace" in done.stderr
