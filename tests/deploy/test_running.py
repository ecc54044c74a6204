"""The real backend, under the settings of deploy/."""

import asyncio
import json
import os
import re
import shlex
import signal
import stat
import subprocess
from contextlib import AsyncExitStack

import pytest

from tests.deploy import cluster
from tests.deploy.topology import DEPLOY, connect_as, make_secrets, password_of
from tests.support.gateway import GatewayServer
from tests.support.servers import Backend, NatsServer, free_port, is_healthy
from tests.support.tools import CHECKOUT


def test_play_survives_the_loss_of_a_worker_and_a_nats_node(tmp_path):
    cluster.run(tmp_path, seconds=0, both_workers=False)


async def test_each_user_does_its_job_and_the_backend_needs_no_more_rights(tmp_path):
    secrets = make_secrets(tmp_path)
    login = {"CRAPS_NATS_USER": "backend", "CRAPS_NATS_PASSWORD": password_of("backend", secrets)}
    async with AsyncExitStack() as stack:
        server = stack.enter_context(
            NatsServer(tmp_path / "nats", DEPLOY / "nats/accounts.conf", env=secrets)
        )
        backend = stack.enter_context(
            Backend(
                tmp_path / "data", server.url, args=("--archive", tmp_path / "archive"), env=login, http=True
            )
        )
        users = {}
        for user in (
            "example-player",
            "gateway",
            "cashier",
            "operator",
            "dealer",
            "analytics",
            "stream-admin",
        ):
            users[user] = await connect_as(user, server.url, secrets)
            stack.push_async_callback(users[user].close)
        play = cluster.Play(users)
        bets = [{"kind": "pass_line", "amount": 10}]

        await play.command(
            "operator", "operator.t1.open", rulebook="vault", vault=10_000, dice_source="dealer"
        )
        await play.command("cashier", "cashier.example-player.deposit", amount=100)
        for user in ("example-player", "gateway"):
            await play.command(user, "player.example-player.t1.bet", bets=bets)
            await play.command("dealer", "dealer.t1.roll", player="example-player", dice=[3, 4])

        assert (await play.ask("example-player", "query.bankroll.example-player"))["balance"] == 120
        assert (await play.ask("analytics", "query.vault.t1"))["balance"] == 9_980
        assert json.loads((await users["operator"].request("$SRV.PING", timeout=10)).data)["name"]
        await cluster.check_stream(play)
        assert "Violation" not in server.log()

        # An alert on a metric that is not there would never fire. test_namespaces.py has the wallet's.
        watched = set(re.findall(r"\bcraps_(?!wallet_)\w+", (DEPLOY / "prometheus/alerts.yaml").read_text()))
        async with asyncio.timeout(20):
            while absent := watched - set(
                re.findall(r"^craps_\w+", backend.get("/metrics")[1], re.MULTILINE)
            ):
                print("Not yet on /metrics:", absent)
                await asyncio.sleep(0.5)


def test_the_systemd_units_have_logins(tmp_path):
    def settings(name):
        text = (tmp_path / name).read_text().replace(":4222", f":{port}")
        return dict(line.split("=", 1) for line in text.split())

    def make_settings():
        subprocess.run([DEPLOY / "systemd/make-settings.sh", tmp_path], check=True, capture_output=True)
        return {name: settings(name) for name in ("nats", "environment", "gateway")}

    port, config = free_port(), tmp_path / "single.conf"
    files = make_settings()
    config.write_text(re.sub(r"store_dir: .*", "", config.read_text()))
    assert make_settings() == files
    assert {stat.S_IMODE((tmp_path / name).stat().st_mode) for name in files} == {0o600}
    with (
        NatsServer(tmp_path / "store", config, port, env=files["nats"]) as server,
        Backend(tmp_path / "data", server.url, env=files["environment"], http=True),
        GatewayServer(tmp_path, server.url, env=files["gateway"]),
    ):
        assert not is_healthy(server.url)
        assert is_healthy(server.url.replace("//", f"//cashier:{password_of('cashier', files['nats'])}@"))

    unit = (DEPLOY / "systemd/craps.service").read_text()
    guard = shlex.split(re.search(r"ExecStartPre=(.*)", unit)[1].replace("$$", "$"))
    statuses = [subprocess.run(guard, env=env, check=False).returncode for env in ({}, files["environment"])]
    assert statuses == [1, 0]


def test_the_systemd_units_watch_kills_a_hung_server_and_no_other(tmp_path):
    secrets = make_secrets(tmp_path)
    with NatsServer(tmp_path / "nats", DEPLOY / "nats/accounts.conf", env=secrets) as server:
        command = [DEPLOY / "systemd/watch-nats.sh", str(server.process.pid), str(server.port), "0.1"]
        with subprocess.Popen(command, env=os.environ | secrets | {"STATE_DIRECTORY": tmp_path}) as watch:
            try:
                with pytest.raises(subprocess.TimeoutExpired):
                    watch.wait(1.5)
                server.process.send_signal(signal.SIGSTOP)
                assert server.process.wait(60) == -signal.SIGKILL
            finally:
                watch.kill()


def test_every_variable_in_deploy_is_one_that_the_product_reads():
    def names_in(files):
        return {name for path in files for name in re.findall(r"\bCRAPS_[A-Z_]+", path.read_text())}

    used = names_in(path for path in DEPLOY.rglob("*") if path.is_file() and not path.name.startswith("."))
    assert used - names_in([CHECKOUT / "docs/api/flags.md", *CHECKOUT.glob("services/**/*.py")]) == set()
