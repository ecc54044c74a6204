"""Reaching NATS. Logins by nkey, credentials file and mutual TLS are in tests/deploy/test_logins.py."""

import nats
import pytest

from craps.services.bus.access import connect
from craps.services.runtime.errors import SetupError
from craps.services.runtime.settings import NatsAccess
from tests.support.servers import Backend, NatsServer, free_port
from tests.worker.caller import Caller

PASSWORD = "correct-horse"
CONFIG = f'authorization {{user: craps, password: "{PASSWORD}"}}'


def test_a_worker_finds_a_live_url_signs_in_and_comes_back_when_nats_does(tmp_path):
    with NatsServer(tmp_path / "nats", CONFIG) as server:
        urls = f"nats://127.0.0.1:{free_port()},127.0.0.1:{server.port}"
        login = {"CRAPS_NATS_USER": "craps", "CRAPS_NATS_PASSWORD": PASSWORD, "CRAPS_LOG_LEVEL": "debug"}
        backend = Backend(tmp_path / "data", urls, env=login, http=True)
        with backend, Caller(server.url, user="craps", password=PASSWORD) as caller:
            caller.must("cashier.ann.deposit", amount=1)
            server.restart()
            event = caller.must("cashier.ann.deposit", amount=1)["events"][0]
            assert [cloud["data"]["balance"] for cloud in caller.published_through(event)] == [1, 2]
    assert PASSWORD not in backend.log()


async def test_a_failed_login_says_why_and_quotes_no_secret(tmp_path):
    (tmp_path / "junk").write_text("SUs3cret")
    junk = str(tmp_path / "junk")
    with NatsServer(tmp_path / "nats", CONFIG) as server:
        urls = (server.url,)
        for access, cause in [
            (NatsAccess(urls, user="craps", password="s3cret"), "Authorization Violation"),
            (NatsAccess((f"nats://craps:s3cret@127.0.0.1:{server.port}",)), "Authorization Violation"),
            (NatsAccess((f"nats://127.0.0.1:{free_port()}",)), "cannot connect to NATS at"),
            (NatsAccess(urls, creds=str(tmp_path / "absent")), "--nats-creds: there is no file"),
            (NatsAccess(urls, ca=junk), "cannot use the NATS key or certificates"),
            (NatsAccess(urls, nkey=junk), "cannot connect to NATS at"),
        ]:
            with pytest.raises(SetupError, match=cause) as raised:
                await connect(nats.NATS(), access, "test", wait_seconds=0.5)
            assert "s3cret" not in str(raised.value)
