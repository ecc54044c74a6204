"""A limit cannot be gamed over midnight, and no wrong clock lifts it or wedges it."""

import pytest

from craps.domain import commands as cmd
from tests.support.play import Game, refused, types

DAY = 86_400


def limited(kind="loss", period="day", amount=100):
    game = Game("vault", idle_seconds=DAY)
    ann = game.player("ann")
    game.wait(DAY)
    ann.do(cmd.SetPlayerLimit, kind, period, amount)
    return game, ann


@pytest.mark.parametrize(("period", "days"), [("day", 0), ("week", 4), ("month", 25)])
def test_a_stake_that_is_left_over_midnight_counts_and_its_refund_is_no_win(period, days):
    game, ann = limited(period=period)
    game.wait(days * DAY)
    ann.bet("field", 100)
    game.wait(15 * 3600)
    with refused("limit_reached", left=0):
        ann.bet("field", 1)
    ann.take_down("field")
    with refused("limit_reached", left=100):
        ann.bet("field", 200)
    ann.bet("field", 100)


def test_a_stake_that_was_lost_yesterday_does_not_count_and_one_that_wins_today_makes_room():
    game, ann = limited()
    ann.bets({"field": 60, "pass_line": 40})
    game.throw("3-3")
    game.wait(15 * 3600)
    with refused("limit_reached", left=60):
        ann.bet("field", 61)
    game.throw("3-3")
    with refused("limit_reached", left=140):
        ann.bet("field", 141)


def test_nor_is_the_refund_of_a_stake_from_before_the_limit():
    game = Game("vault", idle_seconds=DAY)
    ann = game.player("ann")
    ann.bet("field", 100)
    assert "StakesChanged" not in types(game.account_events)
    game.wait(15 * 3600)
    ann.do(cmd.SetPlayerLimit, "loss", "day", 100)
    ann.take_down("field")
    with refused("limit_reached", left=100):
        ann.bet("field", 200)


def test_a_first_limit_holds_when_the_clock_steps_back():
    game, ann = limited("deposit")
    game.wait(-2, timer=False)
    with refused("limit_reached"):
        ann.do(cmd.Deposit, 101)
    ann.do(cmd.SetPlayerLimit, "deposit", "day", None)
    with refused("limit_reached"):
        ann.do(cmd.Deposit, 101)


def test_a_step_back_over_midnight_gives_no_second_allowance():
    game, ann = limited("deposit")
    game.wait(14 * 3600)
    ann.do(cmd.Deposit, 60)
    game.wait(-2, timer=False)
    ann.do(cmd.Deposit, 40)
    for _ in range(2):
        with refused("limit_reached", left=0):
            ann.do(cmd.Deposit, 1)
        game.wait(4)


def test_the_day_still_turns_after_a_deposit_under_a_clock_that_was_a_year_fast():
    game, ann = limited("deposit")
    game.wait(365 * DAY, timer=False)
    ann.do(cmd.Deposit, 100)
    game.wait(-365 * DAY, timer=False)
    for _ in range(2):
        with refused("limit_reached", left=0):
            ann.do(cmd.Deposit, 1)
        game.wait(DAY, timer=False)
        ann.do(cmd.Deposit, 100)
