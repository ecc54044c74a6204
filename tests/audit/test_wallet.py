"""`audit --all` on a store with an outside wallet, honest and with each mistake planted."""

import json
from functools import partial

import pytest
from msgspec.structs import replace

from craps.domain import events as ev
from craps.domain.clock import later
from craps.services.audit.whole import audit_store
from craps.services.engine import Engine
from craps.services.features.wallet.handlers import NeedsWallet, recording, resumed, wallet_engine
from craps.services.messages.wallet import Debit, Rollback, WalletAnswer
from craps.services.people.rulebook_files import load_rulebooks
from craps.services.store.identity import StoreMode
from tests.audit.house import GameHouse, Intruder
from tests.audit.test_whole import says


@pytest.fixture
def house(tmp_path):
    """Ann wins a field bet, and the debit for her next is rolled back. The wallet always agrees."""
    with GameHouse(tmp_path, mode=StoreMode(wallet=True)) as house:
        make = partial(Engine, house.store, load_rulebooks(), house.keyring.read, lambda: house.now)
        house.engine = wallet_engine(make, lambda rows: None, 2)
        house.open("t", "vault", dice_source="dealer")
        send(house, "player.ann.t.bet", bets=[{"kind": "field", "amount": 10}])
        send(house, "dealer.t.roll", dice=[1, 2], player="ann")
        settle(house)
        late = house.request("player.ann.t.bet", bets=[{"kind": "field", "amount": 7}])
        (waiting,) = house.engine.run([late])
        send(house, "operator.t.pause")
        house.engine.run([resumed(late, *agreed(waiting.debit))])
        settle(house)
        send(house, "operator.t.resume")
        house.intruder = Intruder(house.store)
        yield house


def agreed(*transfers):
    calls = (
        Debit(one.ref, 0, "t", "", "bet") if type(one) is ev.DebitRequested else Rollback(one.ref, 0)
        for one in transfers
    )
    return tuple((call, WalletAnswer(True, 500)) for call in calls)


def send(house, subject, **body):
    request = house.request(subject, **body)
    (reply,) = house.engine.run([request])
    if isinstance(reply, NeedsWallet):
        (reply,) = house.engine.run([resumed(request, *agreed(reply.debit))])
    assert json.loads(reply.body)["ok"], reply.body


def settle(house):
    (waiting,) = house.engine.run([recording("ann")])
    house.engine.run([recording("ann", *agreed(*waiting.due))])


def stored(house, kind):
    return next(event for event in map(json.loads, house.store.stream("a:ann")) if event["type"] == kind)


def test_the_answer_to_a_debit_does_not_settle_the_rollback_that_overtook_it(house):
    request = house.request("player.ann.t.bet", bets=[{"kind": "field", "amount": 5}])
    (waiting,) = house.engine.run([request])
    house.now = later(house.now, 6)
    house.engine.run([recording("ann", recover=True)])
    (again,) = house.engine.run([resumed(request, *agreed(waiting.debit))])
    assert [(type(due), due.ref) for due in again.due] == [(ev.RollbackDue, waiting.debit.ref)]


def test_an_honest_store_passes_and_what_is_not_settled_is_a_note(house):
    send(house, "operator.t.fund", amount=50, **{"from": "ann"})
    send(house, "operator.t.skim", amount=20, to="ann")
    send(house, "operator.t.adjust", player="ann", round=1, amount=-3, reason="overpaid")
    house.engine.run([house.request("player.ann.t.bet", bets=[{"kind": "field", "amount": 5}])])
    house.read_models.catch_up(house.store)
    found = audit_store(house.store, house.read_models)
    assert (found.problems, found.in_bankrolls, "wallet transfers" in found.compared) == ([], 0, True)
    assert found.notes[0].startswith("1 debits and 3 credits or rollbacks are not settled")


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("DebitRequested", "account ann…DebitTaken ends debit…which was not requested"),
        ("DebitTaken", "table t: round 1…it takes 10 from ann, with no debit"),
        ("CreditDue", "table t: round 1…it pays 20 to ann, with no credit"),
        ("RollbackDue", "account ann…which was not due"),
    ],
)
def test_a_missing_transfer_is_found(house, kind, message):
    house.intruder.delete("a:ann", stored(house, kind)["version"])
    house.intruder.rechain("a:ann")
    says(house, message)


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("DebitTaken", {"amount": 11, "balance": 11}, "took 11, and its command costs 10"),
        ("DebitTaken", {"balance": 11}, "a balance of 11, and the events give 10"),
        ("DebitRequested", {"amount": 11}, "DebitTaken has amount 10, and debit…has 11"),
        ("DebitRequested", {"cause": None}, "was requested for another command"),
        ("RollbackDue", {"amount": 70}, "RollbackDue has amount 70"),
        ("CreditDue", {"amount": 19, "balance": 1}, "is for 19 at t, and table t paid 20"),
        ("StakesChanged", {"at_stake": 9}, "StakesChanged moves by 10 to 9, and the table by 10 to 10"),
    ],
)
def test_a_wrong_transfer_is_found(house, kind, change, message):
    house.intruder.edit("a:ann", stored(house, kind)["version"], **change)
    house.intruder.rechain("a:ann")
    says(house, message)


def test_a_debit_that_ends_twice_or_is_taken_for_no_bet_and_a_credit_for_nothing_are_found(house):
    stamp = {"version": 99, "at": house.now, "cause": None, "player": "ann", "table": "t"}
    transfer = stamp | {"ref": "x", "wallet_round": "r", "amount": 5}
    planted = [
        ev.RollbackDue(**stamp, ref=stored(house, "DebitTaken")["ref"], amount=10, wallet_balance=None),
        ev.DebitRequested(**transfer, reason="bet", epoch="", digest=""),
        ev.DebitTaken(**transfer, balance=5, wallet_balance=0),
        *[ev.CreditDue(**transfer | {"ref": "y"}, reason="payout", closes=False, balance=0)] * 2,
    ]
    for version, event in enumerate(planted, 99):
        house.intruder.insert("a:ann", replace(event, version=version))
    house.intruder.rechain("a:ann")
    says(
        house,
        "RollbackDue ends debit…or has ended",
        "debit x of 5 has neither its bet nor a rollback",
        "credit y is for 5 at t, and no table paid anything",
        "the ref y is already in use",
    )


def test_a_round_shows_its_result_and_no_bankroll(house, craps):
    status, out, _ = craps("audit", "t", 1, "--data", house.data)
    assert (status, "ann 10 20 +10" in out, "Bankroll" in out) == (0, True, False)


def test_a_store_that_keeps_its_own_bankrolls_has_no_transfers(house):
    house.intruder.delete("store", 3)
    says(house, "DebitRequested is of an outside wallet, and this store has none")
