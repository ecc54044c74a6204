"""`craps doctor` names each problem and its cure, and changes nothing."""

import json
from unittest.mock import patch

from craps.domain.clock import later
from craps.services.followers.relay import claim
from craps.services.runtime.clock import now
from craps.services.runtime.settings import NatsAccess, Settings, StreamSettings
from craps.services.worker import doctor
from tests.support.servers import NatsServer, free_port, run_craps
from tests.worker.in_process import ready, started


async def problems(house, url="", seed_key="5a" * 32, **settings):
    """Each finding that is not well, by its level and subject."""
    found = await doctor.examine(
        Settings(str(house.data), house.db, NatsAccess(url), seed_key=seed_key, **settings)
    )
    assert all(finding.cure for finding in found if finding.level != "ok")
    wrong = (f for f in found if f.level != "ok" and f.subject not in ("checkpoints", "database"))
    return {(f.level, f.subject): f"{f.text}: {f.cure}" for f in wrong}


def test_a_running_backend_is_found_well(backend):
    done = run_craps("doctor", "--data", backend.data_dir, "--port", backend.port, "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["ok"]) == (0, True)
    well = {finding["subject"] for finding in report["findings"] if finding["level"] == "ok"}
    assert well >= {"database", "store", "keys", "clock", "NATS", "stream", "deployment"}


def test_a_problem_gives_status_1_and_its_cure_and_no_folder_is_made(tmp_path):
    done = run_craps("doctor", "--data", tmp_path / "data", "--nats-server", tmp_path / "absent")
    assert done.returncode == 1 and "install the nats-server package" in done.stdout
    assert not (tmp_path / "data").exists()


async def test_it_finds_the_wrong_store_key_mode_and_replicas(nats_server, new_house):
    ours, other = new_house("ours"), new_house("other")
    async with started(ours, nats_server.url) as worker:
        await ready(worker)
        found = await problems(other, nats_server.url, "6b" * 32, stream=StreamSettings(3), wallet=True)
    assert found.keys() == {("error", subject) for subject in ("keys", "store", "stream", "deployment")}
    assert ours.store.database.description in found["error", "deployment"]
    assert "--wallet" in found["error", "store"] and "--stream-replicas" in found["error", "stream"]


async def test_it_finds_a_nats_that_would_not_do(tmp_path, new_house):
    house = new_house("data")
    user = '{user: u, password: p, permissions: {subscribe: {deny: "craps.internal.>"}}}'
    config = f"max_payload: 65536\nauthorization {{users: [{user}]}}"
    with (
        NatsServer(tmp_path / "nats", config, jetstream=False) as server,
        patch.object(claim, "_LISTEN_SECONDS", 0.5),
    ):
        found = await problems(house, f"nats://u:p@127.0.0.1:{server.port}")
    assert "max_payload" in found["warning", "NATS"] and "craps.internal.>" in found["error", "NATS"]
    assert "enable JetStream" in found["error", "stream"]
    assert "not valid" in (await problems(house, f"nats://u:a/b@127.0.0.1:{free_port()}"))["error", "NATS"]


async def test_it_finds_a_clock_that_is_off(postgres, new_house):
    ahead = new_house("ahead", clock=lambda: later(now(), 3600))
    ahead.player()
    assert "--reset-clock" in (await problems(ahead))["warning", "clock"]
    house = new_house("data", postgres.new_database())
    assert ("warning", "clock") not in await problems(house)
    with patch.object(doctor, "now", lambda: later(now(), 660)):
        assert "ahead of the database's clock" in (await problems(house))["warning", "clock"]
