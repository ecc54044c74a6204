"""The worst day, as an operator meets it: restore by the manual, and serve."""

import asyncio
import json
import shutil
from contextlib import asynccontextmanager, suppress

import pytest

from craps.services.client import Client
from craps.services.features.signed_log.witness import Unproved, Witness
from craps.services.features.wallet import publication
from craps.services.features.wallet.process_manager import UNPUBLISHED
from craps.services.ops.backup import back_up
from craps.services.ops.key_rotation import retire, rotate
from craps.services.ops.losses import find_losses
from craps.services.ops.restore import Restore
from craps.services.runtime.clock import now
from craps.services.runtime.errors import SetupError
from craps.services.store import opened
from craps.services.store.holds import restore_hold
from craps.services.store.keyring import Keyring
from tests.ops.helpers import check_reseeded, check_the_books, craps, killed_at, lose_commits
from tests.store.house import PASS_LINE, House, code_of
from tests.support.servers import Backend, NatsServer, run_craps
from tests.wallet.bank import ServedBank
from tests.wallet.play import FIELD, WALLET, full, with_a_wallet
from tests.worker.caller import STREAM, Caller
from tests.worker.in_process import calling, ready, running, until

FOR_GOOD = "2099-01-01"
on_sqlite = pytest.mark.parametrize("db_url", [None], ids=["sqlite"])  # For what only the stream decides.


@pytest.fixture
def new_db(db_url, request):
    """Makes empty databases of the kind that the test is on."""
    return lambda: db_url and request.getfixturevalue("postgres").new_database()


@pytest.fixture
def restored(new_db, tmp_path):
    """Restores the test's backup into a new store, and opens that."""
    houses = []

    def restoring(old, **choices):
        data, db = tmp_path / f"new-{len(houses)}", new_db()
        keyring = Keyring(data, None)
        Restore(data, db, keyring, **choices).from_backup(tmp_path / "backup", old.keyring.path)
        houses.append(House(data, db))
        return houses[-1]

    yield restoring
    for house in houses:
        house.__exit__()


def where(data, db):
    return ["--data", data, *(["--db", db] if db else [])]


async def published(worker):
    """Wait until the stream has all that the store has."""
    async with asyncio.timeout(60):
        while not ((await worker.stream.peek()).id or "").endswith(f":{worker.store.last_event()[0]}"):
            await asyncio.sleep(0.01)


async def held(worker, why):
    await until(lambda: why in (worker.readiness.halted or ""))


def test_with_its_own_nats_a_withdrawal_and_an_exclusion_outlive_the_store(tmp_path, db_url, new_db):
    old, new, saved, db = tmp_path / "old", tmp_path / "new", tmp_path / "saved.key", new_db()
    old.mkdir()
    (old / "signing.key").write_text("5e" * 32)
    witness = Witness(tmp_path / "witness", [])

    def witness_sees(backend, size):
        async def check():
            async with Client(backend.url) as client, asyncio.timeout(60):
                while not witness.kept or witness.kept.head.size < size:
                    with suppress(Unproved):
                        await witness.check(client)
                    await asyncio.sleep(0.1)

        asyncio.run(check())

    with Backend(old, db=db_url) as backend, Caller(backend.url) as caller:
        table = caller.table()
        caller.must("cashier.ann.deposit", amount=1000)
        craps("backup", tmp_path / "backup", *where(old, db_url))
        caller.must("cashier.ann.exclude", until=FOR_GOOD)
        first = caller.must("cashier.ann.withdraw", id="w1", amount=900)
        history = caller.published_through(first["events"][0])
        witness_sees(backend, len(history))
    shutil.copy(old / "seed.key", saved)
    before = {path: path.stat().st_mtime_ns for path in old.rglob("*")}

    assert str(old) in craps("restore", tmp_path / "backup", *where(new, db), "--key-file", saved)
    assert "is held" in craps("lost", *where(new, db), status=1)
    with Backend(new, db=db) as backend, Caller(backend.url) as caller:
        assert caller.ask("bankroll.ann")["balance"] == 100
        assert code_of(caller.command(f"player.ann.{table}.bet", bets=PASS_LINE)) == "self_excluded"
        assert caller.command("cashier.ann.withdraw", id="w1", amount=900) == first
        last = caller.must("cashier.ann.withdraw", all=True)["events"][0]
        assert last["amount"] == 100 and caller.published_through(last)[:-1] == history
        witness_sees(backend, len(history) + 1)
    assert "recovered 2 events, up to" in craps("lost", *where(new, db))
    assert {path: path.stat().st_mtime_ns for path in old.rglob("*")} == before


async def test_with_its_own_nats_a_second_restore_finds_what_was_played_since_the_first_or_is_held(
    house, restored, tmp_path
):
    @asynccontextmanager
    async def serving(store):
        with NatsServer(store.data / "nats") as own:
            async with running(store, own.url) as worker, calling(own.url) as caller:
                yield worker, caller

    async def deposit(store, amount):
        async with serving(store) as (worker, caller):
            await ready(worker)
            reply = await caller.must("cashier.ann.deposit", amount=amount)
            await published(worker)
        return reply["balance"]

    await deposit(house, 1)
    house.must("cashier.bob.deposit", amount=1)
    back_up(house.store, tmp_path / "backup", now())
    await deposit(house, 1)
    assert await deposit(restored(house), 10) == 12
    second = restored(house)
    assert await deposit(second, 100) == 112
    moved = shutil.move(second.data / "nats", tmp_path / "elsewhere/nats").parent
    for third in (restored(house, old_data=house.data), restored(house)):
        async with serving(third) as (worker, _):
            await held(worker, "play may have gone on since in")
    assert str(second.data) in restore_hold(third.store.database).recovery.gap
    Restore(third.data, third.db, third.keyring, old_data=moved).in_place()
    assert await deposit(third, 1000) == 1112
    assert find_losses(third.store, third.read_models).is_whole


def test_without_its_stream_a_store_is_held_and_says_why_until_the_loss_is_accepted(
    house, nats_server, new_db, tmp_path
):
    house.must("cashier.ann.deposit", amount=1000)
    back_up(house.store, tmp_path / "backup", now())
    new, db = tmp_path / "new", new_db()
    Restore(new, db, Keyring(new, None)).from_backup(tmp_path / "backup", house.keyring.path)
    there = [*where(new, db), "--nats", nats_server.url]
    with (
        Backend(new, nats_server.url, db, wait=False, http=True) as backend,
        Caller(nats_server.url) as caller,
    ):
        backend._wait_until(
            lambda: '"serving"' in backend.log() and "there is no stream" in backend.get("/readyz")[1]
        )
        refusal = caller.send("cashier.ann.withdraw", {"id": "w", "amount": 900})[0]
        assert code_of(refusal) == "unavailable" and "--accept-loss" in refusal["error"]["message"]
        doctor = run_craps("doctor", *there)
        assert doctor.returncode == 1 and "--accept-loss" in doctor.stdout
        with opened(new, db) as (store, _), pytest.raises(SetupError, match="is held"):
            back_up(store, tmp_path / "second", now())
        assert caller.published() == []

        craps("restore", "--in-place", "--accept-loss", *where(new, db))
        assert caller.must("cashier.ann.withdraw", amount=900)["balance"] == 100
    lost = run_craps("lost", "--json", *there)
    (recovery,) = json.loads(lost.stdout)["restores"]
    assert lost.returncode == 1 and "there is no stream" in recovery["gap"]


async def test_freezes_pauses_and_retired_keys_hold_from_the_first_command(
    house, restored, nats_server, tmp_path
):
    async with calling(nats_server.url) as caller:
        async with running(house, nats_server.url) as worker:
            await ready(worker)
            player, table, paused = house.player(), house.table(), house.table()
            house.must("cashier.cy.deposit", amount=100)
            house.must("cashier.cy.freeze", reason="checks")
            back_up(house.store, tmp_path / "backup", now())
            leaked = house.store.identity().keys[-1]
            successor = rotate(house.store, house.keyring, now(), None, may_generate=True)
            retire(house.store, house.keyring, now(), [leaked], lost=False)
            layout = house.set_point(player, table)
            house.must("cashier.cy.unfreeze", id="u1")
            house.must("cashier.cy.freeze", reason="fraud")
            house.must(f"operator.{paused}.pause")
            await published(worker)
        new = restored(house)
        async with running(new, nats_server.url) as worker:
            await ready(worker)
            assert (await caller.ask("cashier.cy.unfreeze", id="u1"))["ok"]  # A repeat, which does nothing.
            assert code_of(await caller.send("cashier.cy.withdraw", all=True)) == "account_frozen"
            bet = await caller.send(f"player.{player}.{paused}.bet", bets=PASS_LINE)
            assert code_of(bet) == "table_paused"
    identity = new.store.identity()
    assert (identity.keys, identity.retired) == ((successor,), {leaked})
    assert new.store.entries(0, 1000)[:-2] == house.store.entries(0, 1000)
    check_reseeded(new.store, table, layout, revealed=None)
    check_the_books(new)


async def test_a_standby_that_was_behind_is_rolled_forward_under_running_workers(house, nats_server):
    async with running(house, nats_server.url) as worker, calling(nats_server.url) as caller:
        await ready(worker)
        await caller.must("cashier.ann.deposit", amount=1000)
        head = house.store.head()
        await caller.must("cashier.ann.withdraw", amount=900)
        await published(worker)
        lose_commits(house, head)
        async with asyncio.timeout(60):
            while code_of(reply := await caller.send("cashier.ann.withdraw", amount=900)) == "unavailable":
                await asyncio.sleep(0.02)
    assert code_of(reply) == "insufficient_funds" and find_losses(house.store, house.read_models).is_whole


@on_sqlite
async def test_a_stream_that_another_copy_filled_again_is_no_evidence(house, restored, nats_server, tmp_path):
    house.player()
    back_up(house.store, tmp_path / "backup", now())
    first = restored(house)
    async with running(house, nats_server.url) as stray:  # A copy that is as old as the backup.
        await ready(stray)
        await published(stray)
    Restore(first.data, first.db, first.keyring).in_place()
    for new in (first, restored(house)):
        async with running(new, nats_server.url) as worker:
            await held(worker, "the stream was made anew")


@on_sqlite
async def test_a_stream_that_was_purged_and_filled_again_is_no_evidence(
    house, restored, nats_server, tmp_path
):
    async with calling(nats_server.url) as caller:
        async with running(house, nats_server.url) as worker:
            await ready(worker)
            await caller.must("cashier.ann.deposit", amount=1000)
            back_up(house.store, tmp_path / "backup", now())
            head = house.store.head()
            await caller.must("cashier.ann.withdraw", amount=900)
            await published(worker)
        await caller.nats.jsm().purge_stream(STREAM)
    lose_commits(house, head)
    async with running(house, nats_server.url) as stale:
        await ready(stale)
        await published(stale)
    async with running(restored(house), nats_server.url) as worker:
        await held(worker, "made anew or purged")


@on_sqlite
async def test_another_stores_event_at_the_streams_end_stops_nothing_once_the_loss_is_accepted(
    house, restored, nats_server, tmp_path
):
    async with calling(nats_server.url) as caller:
        async with running(house, nats_server.url) as worker:
            await ready(worker)
            back_up(house.store, tmp_path / "backup", now())
            await caller.must("cashier.ann.deposit", amount=1)
            await published(worker)
        foreign = json.loads((await caller.nats.jsm().get_msg(STREAM, 1)).data) | {"id": "0a0b0c0d-ff-0:9"}
        await caller.nats.jetstream().publish("craps.v1.event.account.bob.X", json.dumps(foreign).encode())
        new = restored(house)
        async with running(new, nats_server.url) as worker:
            await held(worker, "(message 2) is of another store")
            Restore(new.data, new.db, new.keyring, accept_loss=True).in_place()
            await ready(worker)
            assert (await caller.must("cashier.ann.deposit", amount=10))["balance"] == 11
            await published(worker)
            assert (await worker.stream.peek()).sequence == 3


async def test_a_worker_that_is_killed_as_it_rolls_forward_leaves_the_store_held_or_whole(
    house, restored, nats_server, tmp_path
):
    async with running(house, nats_server.url) as worker:
        await ready(worker)
        player, table = house.player(), house.table()
        back_up(house.store, tmp_path / "backup", now())
        before, layout = house.store.entries(0, 1000), house.set_point(player, table)
        await published(worker)
    new, whole = restored(house), house.store.entries(0, 1000)
    for function, events, is_held in [
        ("postgres.PostgresSession.copy_in" if new.db else "sqlite._Session.copy_in", before, True),
        ("roll_forward.RollForward._start_epoch", whole, True),
        ("roll_forward.reseed", whole, False),
    ]:
        await asyncio.to_thread(killed_at, function, "serve", *new.where, "--nats", nats_server.url)
        assert (new.store.entries(0, 1000), bool(restore_hold(new.store.database))) == (events, is_held)
    new.must(f"player.{player}.{table}.roll")
    check_reseeded(new.store, table, layout, revealed=None)
    check_the_books(new)


@on_sqlite
async def test_what_lies_past_a_gap_is_listed_for_the_operator(house, restored, nats_server, tmp_path):
    async with calling(nats_server.url) as caller:

        async def deposit(store, *amounts):
            async with running(store, nats_server.url) as worker:
                await ready(worker)
                replies = [await caller.must("cashier.ann.deposit", amount=amount) for amount in amounts]
                await published(worker)
            return replies[-1]["balance"]

        await deposit(house, 1)
        back_up(house.store, tmp_path / "backup", now())
        await deposit(house, 10, 100, 1000)
        await caller.nats.jsm().delete_msg(STREAM, 3)
        first = restored(house)
        async with running(first, nats_server.url) as worker:
            await held(worker, "message 3 is missing")
        Restore(first.data, first.db, first.keyring, accept_loss=True).in_place()
        assert await deposit(first, 10_000) == 10_011
        said = await asyncio.to_thread(run_craps, "lost", *first.where, "--nats", nats_server.url)
        assert said.returncode == 1 and "amount=1000 " in said.stdout
        second = restored(house)
        assert await deposit(second, 100_000) == 110_011  # It follows the first past that gap.
        said = await asyncio.to_thread(run_craps, "lost", *second.where, "--nats", nats_server.url)
        assert said.returncode == 1 and "amount=1000 " in said.stdout


@pytest.mark.parametrize("is_stream_lost", [False, True])
async def test_a_restore_from_the_same_backup_keeps_what_was_played_and_lost_since_the_last(
    is_stream_lost, house, restored, nats_server, tmp_path
):
    house.player()
    async with calling(nats_server.url) as caller:
        for amount in (1, 10, 100):
            if accept_loss := is_stream_lost and amount == 10:
                await caller.nats.jsm().delete_stream(STREAM)
            store = house if amount == 1 else restored(house, accept_loss=accept_loss)
            async with running(store, nats_server.url) as worker:
                await ready(worker)
                if store is house:
                    back_up(house.store, tmp_path / "backup", now())
                reply = await caller.must("cashier.ann.deposit", amount=amount)
                await published(worker)
    assert reply["balance"] == (110 if is_stream_lost else 111) and len(store.store.identity().epochs) == 3
    assert find_losses(store.store, store.read_models).is_whole != is_stream_lost
    check_the_books(store)


async def test_a_wallet_is_asked_for_nothing_that_a_restore_would_lose(
    db_url, restored, nats_server, tmp_path, monkeypatch
):
    monkeypatch.setattr(publication, "WAIT_SECONDS", 0.3)
    bank = ServedBank({"ann": 1000, "bob": 1000})

    async def roll(*dice):
        await caller.must("test.t.next_dice", dice=[dice])
        return await caller.must("player.ann.t.roll")

    async def errors():
        return [one["last_error"] for one in (await caller.ask("query.wallet_pending"))["pending"]]

    async with calling(nats_server.url) as caller:
        await bank.serve(caller.nats)
        with with_a_wallet(tmp_path / "old", db_url) as old:
            async with running(old, nats_server.url, **WALLET) as worker:
                await ready(worker)
                await caller.must("operator.t.open", rulebook="vault", vault=10_000)
                back_up(old.store, tmp_path / "backup", now())
                while code_of(await caller.ask("player.ann.t.bet", id="b", bets=FIELD)) == "unavailable":
                    pass
                await published(worker)
                worker.stream.publish = full
                assert (await roll(1, 2))["balance"] == 1010
                assert code_of(await caller.send("player.bob.t.bet", bets=FIELD)) == "unavailable"
                assert await errors() == [UNPUBLISHED] * 2
                assert bank.cash == {"ann": 990, "bob": 1000}
            new = restored(old)
        async with running(new, nats_server.url, **WALLET) as worker:
            await ready(worker)
            await roll(6, 6)
            await until(lambda: bank.requests("credit", "ann"))
    assert (bank.cash, bank.breaches) == ({"ann": 1030, "bob": 1000}, [])
    assert find_losses(new.store, new.read_models).is_whole
    check_the_books(new)


@pytest.mark.parametrize("tail", ["seen", "unseen"])
async def test_with_a_wallet_nothing_is_paid_or_rolled_back_twice(
    tail, db_url, restored, nats_server, tmp_path
):
    bank = ServedBank({"ann": 1000, "bob": 1000})

    async def backing_up(work):
        back_up(old.store, tmp_path / "backup", now())
        return work()

    async def win(player):
        await caller.must("test.t.next_dice", dice=[[3, 4]])
        return await caller.send(f"player.{player}.t.roll")

    async with calling(nats_server.url) as caller:
        await bank.serve(caller.nats)
        with with_a_wallet(tmp_path / "old", db_url) as old:
            async with running(old, nats_server.url, **WALLET) as worker:
                await ready(worker)
                await caller.must("operator.t.open", rulebook="vault", vault=10_000)
                await caller.must("player.ann.t.bet", bets=PASS_LINE)
                bank.manner["bob", "debit"] = backing_up
                await caller.must("player.bob.t.bet", bets=PASS_LINE)
                assert [code_of(await win(player)) for player in ("ann", "bob")] == ["ok", "ok"]
                await until(lambda: bank.cash == {"ann": 1010, "bob": 1010})
                await published(worker)
            if tail == "unseen":
                await caller.nats.jsm().delete_stream(STREAM)
            new, done = restored(old, accept_loss=tail == "unseen"), dict(bank.done)
        async with running(new, nats_server.url, **WALLET) as worker:
            await ready(worker)
            codes = [code_of(await win(player)) for player in ("ann", "bob")]
            await caller.must("test.clock.advance", seconds=30 * 86_400)
            assert (await caller.ask("query.layout.bob.t"))["ok"] and bank.done == done
            doubts = find_losses(new.store, new.read_models).in_doubt
            if tail == "seen":
                assert (codes, doubts) == (["nothing_to_roll"] * 2, [])
            else:
                assert codes == ["table_paused", "nothing_to_roll"]
                debits = [(name, [bank.requests("debit", name)[0]["ref"]]) for name in ("ann", "bob")]
                assert [(one.player, one.refs) for one in doubts] == debits
                assert code_of(await caller.send("operator.t.close")) == "table_paused"
                await caller.must("operator.t.void", round=doubts[0].round, refund=False, reason="paid")
                await caller.must("cashier.bob.write_off", ref=doubts[1].refs[0], reason="it stood")
                assert find_losses(new.store, new.read_models).in_doubt == []
            await caller.must("player.ann.t.bet", bets=PASS_LINE)
    assert bank.cash == {"ann": 1000, "bob": 1010}
    check_the_books(new)
