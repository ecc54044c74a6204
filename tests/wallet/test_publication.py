"""Transfers wait for the stream: what goes on meanwhile, and set-ups with no relay or no JetStream."""

from contextlib import asynccontextmanager

import pytest
from msgspec.structs import replace

from craps.domain.events import RollbackDue
from craps.services.features.wallet import publication
from craps.services.store.codec import decode_event
from tests.audit.test_wallet import send
from tests.store.house import code_of
from tests.support.servers import NatsServer
from tests.wallet.bank import ServedBank
from tests.wallet.play import FIELD, LINE, WALLET, full, with_a_wallet
from tests.wallet.test_stakes import serving
from tests.worker.in_process import FOLLOWERS, calling, ready, running, until

NO_RELAY = ("projections", "timers")


@pytest.fixture
def house(tmp_path):
    with with_a_wallet(tmp_path / "data") as house:
        yield house


@asynccontextmanager
async def playing(house, url, bank, followers=FOLLOWERS):
    async with calling(url) as caller:
        await bank.serve(caller.nats)
        async with running(house, url, followers, **WALLET) as worker:
            await ready(worker)
            await caller.send("operator.t.open", rulebook="vault", vault=10_000, rules={"idle_seconds": 60})
            yield caller, worker


async def tap(caller, dice, bets):
    await caller.must("test.t.next_dice", dice=[dice])
    return await caller.send("player.ann.t.roll", bets=bets)


async def test_while_the_stream_is_full_a_win_is_owed_and_no_stake_is_taken_or_forfeited(
    house, nats_server, monkeypatch
):
    bank = ServedBank({"ann": 100})
    async with playing(house, nats_server.url, bank) as (caller, worker):
        assert (await tap(caller, [2, 2], LINE))["ok"]
        await caller.must("player.ann.t.bet", bets=FIELD)
        monkeypatch.setattr(publication, "WAIT_SECONDS", 0.1)
        worker.stream.publish = full
        assert (await tap(caller, [1, 2], []))["balance"] == 100
        refusal = await caller.send("player.ann.t.bet", bets=FIELD)
        assert code_of(refusal) == "unavailable" and "JetStream is behind" in refusal["error"]["message"]
        totals = await caller.ask("query.bankroll.ann")
        assert (totals["balance"], totals["owed"]) == (80, 20)
        await caller.must("test.clock.advance", seconds=200)
        assert (await tap(caller, [2, 2], []))["balance"] == 120
    async with playing(house, nats_server.url, bank):
        await until(lambda: bank.cash["ann"] == 120)
    assert bank.breaches == []


async def test_a_transfer_whose_notice_was_lost_is_found_in_the_stream(house, nats_server):
    bank = ServedBank({"ann": 100})
    async with playing(house, nats_server.url, bank) as (caller, worker):
        worker.stream.on_stored = lambda messages: None
        assert (await tap(caller, [1, 2], FIELD))["ok"]
        await until(lambda: bank.cash["ann"] == 110)


async def test_with_no_relay_the_worker_publishes_and_then_needs_jetstream(
    house, nats_server, tmp_path, monkeypatch
):
    bank = ServedBank({"ann": 100})
    async with playing(house, nats_server.url, bank, NO_RELAY) as (caller, worker):
        assert (await tap(caller, [1, 2], FIELD))["ok"]
        await until(lambda: bank.cash["ann"] == 110)
        assert (await worker.stream.peek()).id
    monkeypatch.setattr(publication, "WAIT_SECONDS", 0.2)
    with NatsServer(tmp_path / "plain", jetstream=False) as plain:
        async with playing(house, plain.url, bank, NO_RELAY) as (caller, _):
            assert code_of(await tap(caller, [1, 2], FIELD)) == "unavailable"
    assert bank.cash["ann"] == 110


async def test_a_deployment_that_has_never_had_jetstream_plays(house, tmp_path):
    bank = ServedBank({"ann": 100})
    with NatsServer(tmp_path / "plain", jetstream=False) as plain:
        async with playing(house, plain.url, bank, NO_RELAY) as (caller, _):
            assert (await tap(caller, [1, 2], FIELD))["ok"]
            await until(lambda: bank.cash["ann"] == 110)


def test_an_event_that_a_failover_replaced_does_not_count_as_published(tmp_path):
    with serving(tmp_path) as house:
        house.open("t", "vault")
        send(house, "player.ann.t.bet", bets=FIELD)
        store, intent = house.store, decode_event(house.store.read("a:ann")[0])
        position = store.positions("a:ann", [1])[1]
        assert publication.is_published(store, intent, position)
        assert not publication.is_published(store, intent, position - 1)
        assert not publication.is_published(store, replace(intent, ref="lost"), store.head())
        assert not publication.is_published(store, replace(intent, version=99), store.head())
        assert not publication.is_published(store, replace(intent, at="2020-01-01T00:00:00Z"), store.head())
        rollback = RollbackDue(2, intent.at, None, "ann", intent.ref, 10, "t", None)  # It was taken instead.
        assert not publication.is_published(store, rollback, store.head())
