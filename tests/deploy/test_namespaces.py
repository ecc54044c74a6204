"""`craps nats-accounts` for namespaces, on a real server with real backends."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from craps.services.client import Client, NatsAccess, NotAllowed
from tests.deploy.topology import make_secrets, password_of
from tests.support.servers import Backend, NatsServer, run_craps


class Deployment(AsyncExitStack):
    def __init__(self, folder, *flags):
        super().__init__()
        self.folder = folder
        (accounts := folder / "accounts.conf").write_text(run_craps("nats-accounts", *flags).stdout)
        self.secrets = make_secrets(folder, accounts)
        self.server = self.enter_context(NatsServer(folder / "nats", accounts, env=self.secrets))

    def serve(self, namespace, user):
        login = {"CRAPS_NATS_USER": user, "CRAPS_NATS_PASSWORD": password_of(user, self.secrets)}
        env = login | {"CRAPS_NAMESPACE": namespace}
        self.enter_context(Backend(self.folder / namespace, self.server.url, env=env, wait=False))

    async def client(self, user, namespace, seconds=60):
        login = NatsAccess(self.server.url, user=user, password=password_of(user, self.secrets))
        client = Client(login, namespace=namespace, timeout_seconds=min(seconds, 3), patience_seconds=seconds)
        return await self.enter_async_context(client)


async def test_one_game_login_does_its_whole_job_in_two_namespaces(tmp_path):
    async with Deployment(tmp_path, "--namespace", "eu,us") as deployment:
        for namespace in ("eu", "us"):
            deployment.serve(namespace, "backend")
        for namespace, cash in (("eu", 100), ("us", 7)):
            game = await deployment.client("game", namespace)
            await game.cashier("ann").deposit(cash, id="the same in both")
            await game.operator("main").open("vault", 10_000)
            await game.player("ann", "main").bet("field", 5)
            kinds = []
            for _ in range(2):  # The second reader goes on where the first left off.
                async with game.follow("game", api_prefix="craps.js") as feed, asyncio.timeout(60):
                    kinds.append(type((await anext(feed)).event).__name__)
            assert kinds == ["Deposited", "TableOpened"]
            assert (await game.bankroll("ann")).balance == cash - 5

        support = await deployment.client("support", "eu")
        await support.cashier("ann").freeze("a complaint")
        assert (await support.protection("ann")).frozen
        assert not (await game.protection("ann")).frozen
        assert "Violation" not in deployment.server.log()


async def test_separate_logins_reach_only_their_own_namespace(tmp_path):
    async with Deployment(tmp_path, "--namespace", "test-1", "--and-plain", "--separate") as deployment:
        deployment.serve("test-1", "test-1-backend")
        await (await deployment.client("test-1-cashier", "test-1")).cashier("ann").deposit(5)
        for user, namespace in (("cashier", "test-1"), ("test-1-cashier", None)):
            with pytest.raises(NotAllowed):
                await (await deployment.client(user, namespace, seconds=0.5)).cashier("ann").deposit(5)


@pytest.mark.parametrize("flags", ["--namespace a.b", "--namespace a-b --namespace A_B --separate"])
def test_names_that_cannot_be_written_are_refused(flags):
    done = run_craps("nats-accounts", *flags.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert "namespace" in done.stderr
