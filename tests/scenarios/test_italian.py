"""Hands at a shared table."""

import pytest

from craps.domain import commands as cmd
from tests.support.play import refused, types


@pytest.fixture
def game(table):
    return table("italian")


@pytest.fixture
def ann(game):
    return game.player("ann")


def test_a_come_out_is_rolled_by_the_shooter_with_a_line_bet_of_their_own(table):
    game = table("italian", dice_source="fair")
    ann, bob = game.player("ann"), game.player("bob")
    ann.bet("any_seven", 5)
    bob.bet("pass_line", 10)
    with refused("needs_line_bet"):
        ann.roll()
    with refused("not_shooter"):
        bob.roll()
    ann.do(cmd.PassDice)
    assert bob.roll()[0].shooter == bob.name


def test_only_a_seven_out_ends_a_hand_whoever_wins_by_it(game, ann):
    bob = game.player("bob")
    bob.bet("pass_line", 10)
    for throws, shooter in (("3-4", ann), ("2-2 2-2", ann), ("2-2 3-4", bob)):
        ann.bet("dont_pass", 10)
        game.throw(throws)
        assert ann.layout.shooter == shooter.name
    assert (ann.gain, bob.gain) == (-10, 10)


def test_once_the_point_is_on_line_bets_change_only_in_the_houses_favour(game, ann):
    bob, cat = game.player("bob"), game.player("cat")
    ann.bet("pass_line", 10)
    bob.bet("dont_pass", 30)
    game.throw("4-5")
    ann.bet("pass_line", 10)
    bob.take_down("dont_pass", 10)
    with refused("contract_bet"):
        ann.take_down("pass_line", 5)
    with refused("wrong_phase"):
        bob.bet("dont_pass", 5)
    with refused("wrong_phase"):
        cat.bet("pass_line", 10)
    game.throw("4-5")
    assert (ann.gain, bob.gain, cat.gain) == (20, -20, 0)


def test_double_odds_are_taken_in_tens(game, ann):
    ann.bet("pass_line", 12)
    game.throw("3-3")
    with refused("bad_multiple", multiple=10):
        ann.bet("pass_odds", 15)
    with refused("above_maximum", limit=24):
        ann.bet("pass_odds", 30)
    ann.bet("pass_odds", 20)
    ann.take_down("pass_odds", 10)
    game.throw("1-5")
    assert ann.gain == 12 + 12


def test_come_odds_pay_the_price_of_the_come_number_and_not_the_points(game, ann):
    ann.bet("pass_line", 10)
    game.throw("3-3")
    ann.bet("come", 10)
    game.throw("4-5")
    ann.bet("come_odds 9", 10)
    assert [event.net for event in game.throw("3-6")[1:]] == [10, 15]
    assert (ann.gain, ann.stakes) == (15, {"pass_line": 10})


def test_a_come_out_seven_takes_the_come_bet_and_returns_its_odds(game, ann):
    ann.bet("pass_line", 10)
    game.throw("2-2")
    ann.bet("come", 10)
    game.throw("3-3")
    ann.bet("come_odds 6", 10)
    assert [event.outcome for event in game.throw("2-2 3-4")[1:3]] == ["lost", "returned"]
    assert (ann.gain, ann.stakes) == (0, {})


def test_a_seven_out_beats_a_dont_come_bet_that_has_not_moved(game, ann):
    ann.bet("pass_line", 10)
    game.throw("3-3")
    ann.bet("dont_come", 10)
    game.throw("3-4")
    assert (ann.gain, ann.stakes) == (-20, {})


def test_taking_down_dont_pass_brings_its_odds_along(game, ann):
    ann.bet("dont_pass", 10)
    game.throw("2-2")
    with refused("above_maximum", limit=40):
        ann.bet("dont_pass_odds", 41)
    ann.bet("dont_pass_odds", 40)
    ann.take_down("dont_pass")
    assert (ann.gain, ann.stakes) == (0, {})


def test_a_buy_costs_five_percent_on_top_and_pays_fair_odds(game, ann):
    ann.bets({"pass_line": 10, "buy 4": 40})
    assert ann.gain == -52
    won = game.throw("3-3 2-2")[1]
    assert (won.payout, won.fee, won.net) == (120, 2, 78)
    assert (ann.gain, ann.stakes) == (68, {"pass_line": 10})


def test_a_lay_wins_on_a_come_out_seven_less_five_percent_of_the_win(game, ann):
    ann.bets({"pass_line": 10, "lay 4": 40})
    won = game.throw("3-4")[2]
    assert (won.payout, won.fee, won.net, ann.gain) == (59, 1, 19, 29)


def test_a_winning_proposition_comes_down_with_its_stake(game, ann):
    ann.bets({"any_craps": 1, "prop 2": 1, "prop 3": 1, "any_seven": 1})
    assert [event.payout for event in game.throw("1-1")[1:5]] == [8, 31, 0, 0]
    assert ann.gain == 35
    ann.bets({"prop 11": 1, "any_seven": 1})
    game.throw("5-6")
    assert ann.gain == 49


def test_a_hop_wins_on_its_faces_in_either_order_and_not_on_its_total(game, ann):
    ann.bets({"hop 3-3": 1, "hop 2-4": 1, "hop 1-5": 1})
    with refused("not_offered"):
        ann.bet("hop 3-4", 1)
    game.throw("4-2")
    assert ann.gain == 15 - 2


def test_a_come_out_seven_takes_only_the_place_bet_that_was_called_on(game, ann):
    ann.bets({"pass_line": 10, "place 6": 12, "place 8": 12})
    ann.call("place 6", True)
    game.throw("3-4")
    assert (ann.gain, ann.stakes) == (-14, {"place 8": 12})


def test_a_contract_bet_plays_on_after_its_player_has_left(game, ann):
    bob = game.player("bob")
    ann.bet("pass_line", 10)
    bob.bet("pass_line", 10)
    game.throw("3-3")
    ann.bet("place 8", 12)
    assert types(ann.do(cmd.Leave)) == ["BetSettled", "PlayerLeft", "DicePassed"]
    assert (ann.stakes, bob.layout.shooter) == ({"pass_line": 10}, bob.name)
    game.throw("3-3")
    assert ann.gain == 10


def test_the_layout_is_frozen_from_no_more_bets_until_the_throw(game, ann):
    ann.bet("pass_line", 10)
    with refused("bets_open"):
        game.do(cmd.ReportRoll, (3, 3))
    game.do(cmd.CloseBets)
    with refused("bets_closed"):
        ann.bet("any_seven", 5)
    with refused("bets_closed"):
        ann.take_down("pass_line")
    game.throw("3-3")
    ann.bet("any_seven", 5)
    assert ann.stakes == {"pass_line": 10, "any_seven": 5}


def test_the_puck_needs_no_bets_to_go_on_or_to_stay(game, ann):
    ann.bet("dont_pass", 10)
    game.throw("2-2")
    ann.take_down("dont_pass")
    assert ann.layout.point == 4
    game.throw("3-4 3-3")
    assert ann.layout.point == 6


def test_the_house_books_only_what_it_can_pay(table):
    ann = table("italian", vault=300).player("ann")
    with refused("vault_short"):
        ann.bet("prop 12", 11)
    ann.bet("prop 12", 10)
    assert ann.stakes == {"prop 12": 10}


def test_a_bet_is_decided_even_if_the_shooter_never_rolls(table):
    game = table("italian", dice_source="fair", idle_seconds=1)
    ann = game.player("ann")
    ann.bet("any_seven", 5)
    game.wait(1)
    assert ann.stakes == {}
    assert ann.gain in (-5, 20)
