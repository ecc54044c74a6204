"""Hands with the American and the crapless bets."""

import pytest

from tests.support.play import refused


@pytest.fixture
def game(table):
    return table("american")


@pytest.fixture
def ann(game):
    return game.player("ann")


def test_a_nine_takes_four_times_odds(game, ann):
    ann.bet("pass_line", 10)
    game.throw("4-5")
    with refused("above_maximum", limit=40):
        ann.bet("pass_odds", 41)
    ann.bet("pass_odds", 40)
    game.throw("4-5")
    assert ann.gain == 10 + 60


def test_a_hard_eight_wins_and_an_easy_four_loses(game, ann):
    ann.bet("pass_line", 10)
    game.throw("4-5")
    ann.bets({"hardway 8": 5, "hardway 4": 5})
    assert [game.throw(dice)[1].net for dice in ("4-4", "1-3")] == [45, -5]
    assert (ann.gain, ann.stakes) == (30, {"pass_line": 10})


def test_split_bets_go_in_whole_parts_and_are_paid_net_of_the_losing_ones(game, ann):
    with refused("bad_multiple", multiple=4):
        ann.bet("horn", 5)
    ann.bets({"horn": 4, "world": 5, "c_and_e": 2})
    assert [event.net for event in game.throw("6-6")[1:4]] == [27, 26, 6]
    ann.bet("world", 5)
    assert game.throw("3-4")[1].outcome == "pushed"
    assert ann.gain == 59


def test_five_points_of_a_fire_bet_are_paid_when_the_hand_ends(game, ann):
    ann.bet("fire", 1)
    for point in ("2-2", "2-3", "3-3", "4-4", "4-5"):
        ann.bet("pass_line", 1)
        game.throw(f"{point} {point}")
    assert (ann.gain, ann.stakes) == (4, {"fire": 1})
    ann.bet("pass_line", 1)
    game.throw("5-5 3-4")
    assert (ann.gain, ann.stakes) == (5 - 1 + 249, {})


def test_a_seven_wipes_the_totals_that_a_small_bet_has_collected(game, ann):
    ann.bet("small", 1)
    game.throw("1-1 1-2 3-4")
    ann.bet("small", 1)
    game.throw("2-2 2-3 3-3")
    assert (ann.gain, ann.stakes) == (-2, {"small": 1})
    game.throw("1-1 1-2")
    assert ann.gain == 29


def test_crapless_has_no_dont_side_and_pays_six_to_one_odds_on_twelve(table):
    game = table("crapless")
    ann = game.player("ann")
    with refused("not_offered"):
        ann.bet("dont_pass", 10)
    ann.bet("pass_line", 10)
    game.throw("6-6")
    assert ann.layout.point == 12
    ann.bet("pass_odds", 10)
    game.throw("6-6")
    assert ann.gain == 10 + 60
