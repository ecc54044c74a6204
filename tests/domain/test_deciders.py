"""The deciders by themselves: given these events, when this command, then these events."""

from functools import partial

import pytest

from craps.domain import commands as cmd
from craps.domain import events as ev
from craps.domain.account.state import Account
from craps.domain.decider import ACCOUNT, TABLE, Context
from craps.domain.postings import Posting, postings
from tests.support.play import RULEBOOKS, START, refused

ANN = {"at": START, "cause": None, "player": "ann"}
T = {"at": START, "cause": None, "table": "t"}
OPENED = [
    ev.TableOpened(
        version=1,
        **T,
        rulebook="vault",
        rules=RULEBOOKS["vault"],
        min_bet=1,
        max_bet=100,
        dice_source="dealer",
        labels={"owner": "ann"},
    ),
    ev.VaultFunded(version=2, **T, amount=500),
]


def decide(decider, name, *, given, when, **context):
    return decider.decide(when, decider.fold(name, given), Context(START, table=name, **context))


account, table = partial(decide, ACCOUNT, "ann"), partial(decide, TABLE, "t")


def test_a_withdrawal_of_all_takes_what_the_events_left():
    then = account(
        given=[
            ev.Deposited(version=1, **ANN, amount=100, balance=100),
            ev.Withdrawn(version=2, **ANN, amount=30, balance=70),
        ],
        when=cmd.Withdraw(all=True, id="1"),
    )
    assert then == [ev.Withdrawn(version=3, **ANN, amount=70, balance=0)]


def test_a_frozen_account_takes_no_deposit():
    with refused("account_frozen"):
        account(given=[ev.AccountFrozen(version=1, **ANN, reason="a check")], when=cmd.Deposit(5, id="1"))


def test_a_table_opens_once():
    opening = cmd.OpenTable("vault", 500, max_bet=100, dice_source="dealer", labels={"owner": "ann"}, id="1")
    assert table(given=[], when=opening, rulebooks=RULEBOOKS) == OPENED
    with refused("table_exists"):
        table(given=OPENED, when=opening, rulebooks=RULEBOOKS)
    with refused("unknown_table"):
        table(given=[], when=cmd.Pause(id="2"))


def test_a_sale_records_what_the_vault_held():
    then = table(
        given=[*OPENED, ev.VaultSkimmed(version=3, **T, amount=200)],
        when=cmd.SetLabels({"owner": "bob"}, id="1"),
    )
    assert then == [ev.LabelsSet(version=4, **T, labels={"owner": "bob"}, vault=300)]


def test_an_owner_funds_the_vault_from_their_own_bankroll():
    then = table(
        given=OPENED, when=cmd.Fund(40, "ann", id="1"), account=Account("ann", opened=True, balance=40)
    )
    assert then == [ev.VaultFunded(version=3, **T, amount=40, player="ann")]
    assert postings(then[0]) == (Posting("funding", "ann", bankroll=-40, vault=40),)


@pytest.mark.parametrize(
    "until",
    ["2101011200000", "2030-08-08+09:00", "2030-08-08-05:00", "2030-08-08T12.5", "2030-08-08T10:00+09:75"],
)
def test_an_exclusion_is_refused_if_its_time_could_be_misread(until):
    with pytest.raises(ValueError, match="must be a date"):
        cmd.Exclude(until, id="1")


@pytest.mark.parametrize(
    "until", ["2030-08-08", "20300808", "2030-08-08 09:00+09:00", "2030-08-08t00:00:00.0z"]
)
def test_an_exclusion_ends_at_the_time_that_was_meant(until):
    then = account(given=[], when=cmd.Exclude(until, id="1"))
    assert then == [ev.SelfExcluded(version=1, **ANN, until="2030-08-08T00:00:00.000000Z")]
