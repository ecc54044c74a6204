"""The witness: against the queries' own answers, and as a process beside a real backend."""

import asyncio
import json
import time

import msgspec
import nats
import pytest

from craps.domain.errors import Refusal
from craps.services.audit.notes import Note, VerifierKey
from craps.services.client import Client
from craps.services.client.refusals import refused
from craps.services.features.signed_log.signing_keys import SigningKeys
from craps.services.features.signed_log.witness import Alarm, Unproved, Witness
from craps.services.messages.queries import QUERIES
from craps.services.messages.requests import decode_body
from craps.services.server.queries.answers import answers
from craps.services.server.queries.sources import AsyncSources
from craps.services.store import opened
from tests.signed_log.signing import (
    TAMPERINGS,
    backdate_deposit,
    cut_tail,
    deposit,
    forget_notes,
    key_of,
    sign,
    tamper,
)
from tests.support.processes import Server
from tests.support.servers import CRAPS, Backend, craps_environment, free_port


class Direct:
    """Answers a client's queries from a store, with no NATS between."""

    def __init__(self, house):
        self.sources = AsyncSources(
            house.store, house.read_models, in_thread=asyncio.to_thread, ask_engine=None, nats=None
        )

    async def query(self, name, *names, body=b""):
        endpoint = QUERIES[name]
        try:
            reply = answers(())[name](self.sources, decode_body(endpoint.request, body), *names)
            return json.loads(msgspec.json.encode(await reply if asyncio.iscoroutine(reply) else reply))
        except Refusal as refusal:
            raise refused(refusal.code, refusal.message, refusal.status) from None


@pytest.fixture
async def witness(house, tmp_path, monkeypatch):
    monkeypatch.setattr("craps.services.features.signed_log.queries.WAIT_SECONDS", 0)
    deposit(house, 20)
    sign(house)
    witness = Witness(tmp_path / "witness", [])
    assert await witness.check(Direct(house)) == [f"trusting {key_of(house.store)}"]
    return witness


@pytest.mark.parametrize("how", TAMPERINGS)
@pytest.mark.parametrize("then", ["signs", "plays on", "restores", "stops", "runs no signer"])
async def test_a_rewritten_store_raises_the_alarm_though_the_house_holds_the_key(house, witness, how, then):
    kept = witness.kept
    tamper(house.store, house.read_models, how)
    if then in ("signs", "plays on"):
        forget_notes(house.store, house.data)
    if then == "restores":
        house.restore()
    deposit(house, 9 * (then == "plays on"), "yan")
    offered = kept if then == "runs no signer" else sign(house) or kept
    with pytest.raises(Alarm, match="were signed") as raised:
        await witness.check(Direct(house))
    evidence = witness.save_evidence(raised.value)
    notes = [Note.parse((evidence / name).read_text("utf-8")) for name in ("kept.txt", "offered.txt")]
    assert notes == [kept, offered]
    assert all(note.signer(witness.keys) for note in notes)
    assert Witness(evidence.parent, []).kept == kept


async def test_growth_a_rotation_and_a_restore_that_lost_nothing_are_followed(house, witness, tmp_path):
    keys, pinned = SigningKeys(house.data, None), Witness(tmp_path / "pinned", witness.keys)
    news = []
    for change in (keys.add, house.restore, keys.keep_newest):
        await pinned.check(Direct(house))
        change()
        deposit(house, 200)
        note = sign(house)
        news += await witness.check(Direct(house))
        assert witness.kept == note
    assert [line.split()[:2] for line in news] == [["trusting", f"{key_of(house.store)},"], ["the", "store"]]
    with pytest.raises(Alarm, match="is not signed by"):
        await pinned.check(Direct(house))


async def test_a_key_that_the_old_one_never_signed_beside_is_an_alarm(house, witness):
    forget_notes(house.store)
    with pytest.raises(Unproved, match="nothing is signed yet"):
        await witness.check(Direct(house))
    (house.data / "signing.key").unlink()
    sign(house)
    with pytest.raises(Alarm, match="is not signed by"):
        await witness.check(Direct(house))


def test_a_witness_that_cannot_start_does_not_exit_as_for_an_alarm(craps, tmp_path):
    flags = "--nats", f"127.0.0.1:{free_port()}", "--timeout", 0.1, "--state", tmp_path
    assert craps("witness", *flags)[0] == 3


class WitnessProcess(Server):
    def __init__(self, folder, url, key):
        super().__init__(folder / "witness.log")
        self.command = [*CRAPS, "witness", "--nats", url, "--key", key, "--state", folder / "state"]

    def start(self):
        self._spawn(self.command, env=craps_environment())
        self._wait_until(lambda: "ok: " in self.log())
        return self


async def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        await asyncio.sleep(0.05)


async def test_a_backend_signs_publishes_and_is_caught_by_a_running_witness(tmp_path, nats_server, craps):
    data, connection = tmp_path / "data", await nats.connect(nats_server.url)
    published = await connection.subscribe("craps.v1.checkpoint")
    with Backend(data, nats_server.url, http=True) as backend:
        client = Client(connection)
        for _ in range(3):
            await client.cashier("zed").deposit(5)
        while (note := Note.parse((await published.next_msg(30)).data.decode())).head.size < 3:
            pass
        latest = await client.query("checkpoint")
        assert (latest["note"], latest["stopped"]) == (str(note), None)
        assert note.signer([VerifierKey.parse(latest["key"])])
        assert await asyncio.to_thread(craps, "checkpoint", "--nats", nats_server.url) == (0, str(note), "")

        with WitnessProcess(tmp_path, nats_server.url, latest["key"]) as witness:
            await client.cashier("zed").deposit(5)
            await until(lambda: "ok: 4 events" in witness.log())
            backend.stop()
            with opened(data, None) as (store, read_models):  # Only NATS still has the signer's last note.
                tamper(store, read_models, backdate_deposit)
                tamper(store, read_models, cut_tail)
                forget_notes(store, data)
            backend.args = "--roles", "commands,checkpoints"
            await connection.jsm().delete_stream("CRAPS_EVENTS")
            for file in data.glob("read-models*"):
                file.unlink()
            backend.start()
            await until(lambda: not witness.running)
            assert witness.process.returncode == 1
            assert "signing has stopped: 4 events were signed, and the store has only 3" in witness.log()
        await until(lambda: "craps_signer_stopped 1" in backend.get("/metrics")[1])
        assert (await client.cashier("zed").deposit(5)).balance == 20
    await connection.close()


async def test_a_deployment_with_no_key_serves_and_says_that_it_does_not_sign(
    tmp_path, nats_server, postgres
):
    url, environment = postgres.new_database(), {"CRAPS_SEED_KEY": "ab" * 32}
    with Backend(tmp_path / "data", nats_server.url, url, env=environment) as backend:
        await until(lambda: "does not sign" in backend.log())
        async with Client(nats_server.url) as client:
            await client.cashier("zed").deposit(5)
            with pytest.raises(Exception, match="this deployment does not sign"):
                await client.query("checkpoint")
            signing = ("--roles", "checkpoints"), {"CRAPS_SIGNING_KEY": "cd" * 32}
            with Backend(tmp_path / "signer", nats_server.url, url, *signing) as signer:
                connection = await nats.connect(nats_server.url)
                published = await connection.subscribe("craps.v1.checkpoint")
                await client.cashier("zed").deposit(5)
                while Note.parse((await published.next_msg(30)).data.decode()).head.size < 2:
                    pass
                await connection.close()
                note = Note.parse((await client.query("checkpoint"))["note"])
                assert note.signer([VerifierKey.of(note.head.origin.rpartition("/")[0], b"\xcd" * 32)])
                assert "cd" * 32 not in signer.log()
    assert not (tmp_path / "data").exists()
