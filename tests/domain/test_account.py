"""The bankroll, and the protections that a player has at every table. The clock starts on a Tuesday."""

import pytest

from craps.domain import commands as cmd
from craps.domain.clock import later
from craps.domain.views import protection_view
from tests.support.play import Game, refused

DAY = 86_400
TO_MIDNIGHT = 14 * 3600


@pytest.fixture
def game():
    return Game("vault", idle_seconds=DAY)


@pytest.fixture
def ann(game):
    return game.player("ann", 1000)


def test_only_a_deposit_creates_an_account(game):
    game.do(cmd.SetPlayerLimit, "deposit", "day", 50, by="bob")
    for command in ((cmd.Withdraw, 1), (cmd.RollDice,)):
        with refused("unknown_player"):
            game.do(*command, by="bob")
    with refused("limit_reached"):
        game.do(cmd.Deposit, 51, by="bob")


def test_a_withdrawal_takes_no_more_than_the_bankroll_and_all_of_nothing_is_no_event(ann):
    ann.bet("field", 100)
    with refused("insufficient_funds"):
        ann.do(cmd.Withdraw, 901)
    assert ann.do(cmd.Withdraw, all=True)[0].amount == 900
    assert ann.do(cmd.Withdraw, all=True) == []


def test_a_deposit_stops_at_the_largest_amount(ann):
    ann.do(cmd.Deposit, cmd.MAX_AMOUNT - 1000)
    with refused("above_maximum"):
        ann.do(cmd.Deposit, 1)


@pytest.mark.parametrize(("period", "days"), [("day", 0), ("week", 5), ("month", 26)])
def test_a_deposit_limit_counts_the_whole_utc_period_and_starts_afresh_with_the_next(game, ann, period, days):
    ann.do(cmd.SetPlayerLimit, "deposit", period, 1200)
    ann.do(cmd.Withdraw, 500)
    ann.do(cmd.Deposit, 150)
    game.wait(TO_MIDNIGHT + days * DAY - 0.001)
    with refused("limit_reached", period=period, left=50):
        ann.do(cmd.Deposit, 51)
    game.wait(0.001)
    assert ann.do(cmd.Deposit, 1200)[0].balance == 1850


def test_a_week_runs_on_into_the_next_month(game, ann):
    game.now = "2027-03-31T12:00:00.000000Z"
    ann.do(cmd.SetPlayerLimit, "deposit", "week", 100)
    ann.do(cmd.Deposit, 100)
    game.wait(DAY)
    with refused("limit_reached"):
        ann.do(cmd.Deposit, 1)


def test_a_loss_limit_counts_stakes_until_they_come_back_and_wins_make_room(game, ann):
    ann.do(cmd.SetPlayerLimit, "loss", "day", 100)
    with refused("limit_reached", index=1):
        ann.bets({"pass_line": 60, "field": 41})
    ann.bet("pass_line", 60)
    assert {offer.most for offer in game.allowed("ann")} == {40}
    game.throw("3-4")
    assert {offer.most for offer in game.allowed("ann")} == {160}
    ann.bet("field", 160)
    game.throw("3-4")
    assert (ann.gain, game.allowed("ann")) == (-100, [])


def test_a_loss_limit_holds_across_tables_and_counts_commission(game, ann):
    other = Game("italian")
    other.accounts = game.accounts
    ann.do(cmd.SetPlayerLimit, "loss", "day", 100)
    ann.bet("field", 80)
    other.do(cmd.Join, by="ann")
    with refused("limit_reached", left=20):
        other.do(cmd.PlaceBets, (cmd.Wager("buy", 20, 4),), by="ann")


@pytest.mark.parametrize("looser", [5000, None])
def test_tightening_holds_at_once_and_loosening_after_a_day(game, ann, looser):
    ann.do(cmd.SetPlayerLimit, "deposit", "month", 1000)
    starts = ann.do(cmd.SetPlayerLimit, "deposit", "month", looser)[0].effective_at
    (limit,) = protection_view(game.account("ann"), game.now).limits
    assert (limit.amount, limit.used, limit.next_amount, limit.changes_at) == (1000, 1000, looser, starts)
    game.wait(DAY - 1)
    assert ann.do(cmd.SetPlayerLimit, "deposit", "month", looser) == []
    with refused("limit_reached"):
        ann.do(cmd.Deposit, 1)
    game.wait(1)
    ann.do(cmd.Deposit, 4000)


def test_tightening_cancels_a_loosening_that_is_waiting(game, ann):
    for amount in (1000, 5000, 1000):
        ann.do(cmd.SetPlayerLimit, "deposit", "month", amount)
    game.wait(2 * DAY)
    with refused("limit_reached"):
        ann.do(cmd.Deposit, 1)


def test_an_excluded_player_can_finish_and_withdraw_and_nothing_else_until_the_date(game, ann):
    ann.bet("pass_line", 10)
    ann.do(cmd.Exclude, "2027-01-06")
    for act in (lambda: ann.bet("field", 1), lambda: ann.do(cmd.Deposit, 1)):
        with refused("self_excluded"):
            act()
    assert game.allowed("ann") == []
    game.throw("2-2 2-2")
    assert ann.do(cmd.Withdraw, all=True)[0].amount == 1010
    game.wait(TO_MIDNIGHT)
    ann.do(cmd.Deposit, 1)


def test_an_exclusion_can_be_extended_and_never_shortened(game, ann):
    with refused("bad_request"):
        ann.do(cmd.Exclude, game.now)
    ann.do(cmd.Exclude, "2028-01-01")
    assert ann.do(cmd.Exclude, "2028-01-01T01:00:00+01:00") == []
    with refused("self_excluded"):
        ann.do(cmd.Exclude, "2027-12-31")
    ann.do(cmd.Unfreeze)
    assert ann.do(cmd.Exclude, "2029-01-01")[0].until == "2029-01-01T00:00:00.000000Z"


def test_an_excluded_player_rolls_out_a_bet_that_only_a_new_bet_could_finish(game, ann):
    ann.bet("pass_line", 10)
    game.throw("2-2")
    ann.bet("come", 10)
    game.throw("3-3")
    ann.do(cmd.Exclude, later(game.now, 30 * DAY))
    with refused("contract_bet"):
        ann.take_down("come 6")
    game.throw("2-2")
    with refused("contract_bet"):
        ann.take_down("come 6")
    game.throw("3-4 4-4")  # It is off on a come-out as ever, and the point is set with no line bet.
    assert (ann.layout.point, ann.stakes) == (8, {"come 6": 10})
    game.throw("3-3")
    assert (ann.gain, ann.layout.round) == (20, None)


def test_an_exclusion_that_ends_before_the_deadline_frees_no_contract_bet(game, ann):
    ann.bet("pass_line", 10)
    game.throw("2-2")
    ann.bet("come", 10)
    game.throw("3-3 2-2")
    ann.do(cmd.Exclude, later(game.now, 1))
    with refused("contract_bet"):
        ann.take_down("come 6")


def test_an_excluded_player_cannot_sit_down():
    ann = Game("italian").player("ann", sit=False)
    ann.do(cmd.Exclude, "2028-01-01")
    with refused("self_excluded"):
        ann.do(cmd.Join)


def test_a_frozen_account_moves_no_money_but_its_open_bets_are_paid(game, ann):
    ann.bet("pass_line", 10)
    ann.do(cmd.Freeze, "a check")
    assert ann.do(cmd.Freeze, "again") == []
    for act in (lambda: ann.bet("field", 1), lambda: ann.do(cmd.Deposit, 1), lambda: ann.do(cmd.Withdraw, 1)):
        with refused("account_frozen"):
            act()
    game.throw("3-4")
    ann.do(cmd.Unfreeze)
    assert ann.do(cmd.Withdraw, all=True)[0].amount == 1010
