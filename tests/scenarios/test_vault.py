"""Hands of the online game."""

import pytest

from craps.domain import commands as cmd
from tests.support.play import refused, types


@pytest.fixture
def game(table):
    return table("vault")


@pytest.fixture
def ann(game):
    return game.player("ann")


def test_eleven_on_the_come_out_pays_pass_and_takes_dont_pass(game, ann):
    assert types(ann.bets({"pass_line": 10, "dont_pass": 4})) == ["RoundStarted", "BetPlaced", "BetPlaced"]
    assert (ann.gain, game.vault) == (-14, 1_000_014)
    assert types(game.throw("5-6")) == ["DiceRolled", "BetSettled", "BetSettled", "RoundEnded"]
    assert (ann.gain, game.vault, ann.layout.round) == (6, 999_994, None)


def test_dont_pass_is_barred_on_twelve(game, ann):
    ann.bet("dont_pass", 10)
    assert game.throw("6-6")[1].outcome == "pushed"
    assert (ann.gain, ann.stakes) == (0, {})


def test_odds_on_a_four_pay_two_to_one(game, ann):
    ann.bet("pass_line", 10)
    game.throw("2-2")
    assert ann.layout.point == 4
    ann.bet("pass_odds", 500)
    game.throw("4-4 6-6 1-3")
    assert (ann.gain, ann.layout.point) == (10 + 1000, None)


def test_a_seven_out_costs_the_flat_bet_and_the_odds_and_no_more(game, ann):
    ann.bet("pass_line", 10)
    game.throw("2-2")
    ann.bet("pass_odds", 10)
    game.throw("3-4")
    assert ann.gain == -20


def test_the_stake_comes_back_when_the_profit_rounds_to_zero(game, ann):
    ann.bet("dont_pass", 1)
    game.throw("2-2")
    ann.bet("dont_pass_odds", 1)
    odds = game.throw("3-4")[2]
    assert (odds.outcome, odds.payout, odds.net) == ("won", 1, 0)
    assert (ann.gain, ann.stakes) == (1, {})


def test_a_field_bet_alone_is_paid_by_its_total_and_leaves_the_puck_off(game, ann):
    for dice, gain in (("1-1", 20), ("6-6", 50), ("3-3", 40)):
        ann.bet("field", 10)
        game.throw(dice)
        assert (ann.gain, ann.layout.point) == (gain, None)


def test_a_winning_place_bet_gets_its_whole_units_of_profit_and_stays_up(game, ann):
    ann.bet("pass_line", 10)
    game.throw("2-2")
    ann.bets({"place 6": 10, "place 9": 45})
    assert [game.throw(dice)[1].net for dice in ("3-3", "4-5")] == [11, 63]
    assert (ann.gain, ann.stakes) == (9, {"pass_line": 10, "place 6": 10, "place 9": 45})


def test_a_moved_come_bet_and_a_place_bet_sit_out_every_come_out(game, ann):
    ann.bet("pass_line", 10)
    game.throw("2-2")
    ann.bets({"come": 10, "place 8": 12})
    assert "BetMoved" in types(game.throw("3-3"))
    game.throw("2-2")
    sitting_out = {"come 6": 10, "place 8": 12}
    assert (ann.gain, ann.stakes, ann.layout.point) == (-12, sitting_out, None)
    with refused("nothing_to_roll"):
        game.throw("3-4")

    ann.bet("pass_line", 10)
    game.throw("3-4")
    assert (ann.gain, ann.stakes) == (-2, sitting_out)
    ann.bet("pass_line", 10)
    game.throw("3-3")
    assert (ann.gain, ann.stakes, ann.layout.point) == (-12, sitting_out | {"pass_line": 10}, 6)
    game.throw("4-2")
    assert (ann.gain, ann.stakes) == (28, {"place 8": 12})


def test_bets_that_need_a_point_wait_for_one(ann):
    ann.bet("pass_line", 10)
    for bet in ("come", "dont_come", "place 6", "pass_odds"):
        with refused("wrong_phase"):
            ann.bet(bet, 12)
    assert ann.gain == -10


def test_with_a_point_on_the_line_is_closed_and_the_pass_bet_is_a_contract(game, ann):
    ann.bet("pass_line", 10)
    game.throw("3-3")
    for bet, code in {
        "pass_line": "wrong_phase",
        "dont_pass": "wrong_phase",
        "dont_pass_odds": "needs_line_bet",
        "buy 4": "not_offered",
        "place 7": "not_offered",
    }.items():
        with refused(code):
            ann.bet(bet, 20)
    with refused("contract_bet"):
        ann.take_down("pass_line")
    assert ann.gain == -10


def test_max_bet_caps_each_stake_and_all_that_is_added_between_rolls(table):
    game = table("vault", max_bet=100)
    ann = game.player("ann")
    with refused("above_maximum", limit=100):
        ann.bet("pass_line", 101)
    with refused("above_maximum", index=1):
        ann.bets({"pass_line": 60, "field": 41})
    assert ann.gain == 0

    ann.bet("pass_line", 60)
    with refused("above_maximum"):
        ann.bet("field", 41)
    ann.bet("field", 40)
    game.throw("3-3")
    ann.bet("pass_odds", 100)
    game.throw("4-4")
    with refused("above_maximum"):
        ann.bet("pass_odds", 1)


def test_an_empty_bankroll_stops_bets_and_not_rolls(game):
    ann = game.player("ann", 10)
    ann.bet("pass_line", 10)
    game.throw("3-3")
    with refused("insufficient_funds"):
        ann.bet("pass_odds", 5)
    game.throw("3-3")
    assert ann.gain == 10


def test_amounts_are_whole_and_positive_and_dice_have_six_faces(over_nats):
    game = over_nats("vault")
    ann = game.player("ann")
    for amount in (-10, 0, 2.5):
        with refused("bad_request"):
            ann.bet("field", amount)
    ann.bet("field", 5)
    with refused("bad_request"):
        game.throw("0-9")
    assert (ann.gain, ann.layout.rolls) == (-5, 0)


def test_a_player_cannot_roll_the_dealers_dice(ann):
    ann.bet("field", 5)
    with refused("not_offered"):
        ann.roll()


def test_each_player_has_a_puck_and_dice_of_their_own_against_one_vault(table):
    game = table("vault", vault=1000)
    ann, bob = game.player("ann"), game.player("bob")
    ann.bet("pass_line", 10)
    bob.bet("pass_line", 20)
    game.throw("2-2", ann)
    game.throw("3-4", bob)
    assert (ann.gain, ann.layout.point, ann.stakes) == (-10, 4, {"pass_line": 10})
    assert (bob.gain, bob.layout.round, game.vault) == (20, None, 990)


def test_a_vault_that_owes_more_than_it_holds_pays_all_and_stops_until_funded(table):
    game = table("vault", vault=100)
    ann = game.player("ann")
    ann.bet("field", 50)
    assert types(game.throw("6-6")) == ["DiceRolled", "BetSettled", "VaultBusted", "RoundEnded"]
    assert (ann.gain, game.vault, game.status) == (100, 0, "busted")
    with refused("table_busted"):
        ann.bet("field", 5)
    game.do(cmd.Fund, 500)
    ann.bet("field", 5)
    assert game.status == "open"


def test_a_vault_that_pays_its_last_unit_is_not_busted(table):
    game = table("vault", vault=50)
    ann = game.player("ann")
    ann.bet("pass_line", 50)
    game.throw("3-4")
    assert (ann.gain, game.vault, game.status) == (50, 0, "open")


def test_the_vault_keeps_the_stakes_of_a_player_who_walks_away(table):
    game = table("vault", idle_seconds=2)
    ann = game.player("ann")
    ann.bet("pass_line", 10)
    game.throw("3-3")
    game.wait(2)
    assert (ann.gain, ann.stakes, ann.layout.round, game.vault) == (-10, {}, None, 1_000_010)
    with refused("nothing_to_roll"):
        game.throw("3-3")


def test_skimming_leaves_enough_to_pay_every_bet(table):
    game = table("vault", vault=100)
    ann = game.player("ann")
    ann.bet("pass_line", 10)
    with refused("vault_short", limit=90):
        game.do(cmd.Skim, 91)
    game.do(cmd.Skim, 90)
    game.throw("3-4")
    assert (ann.gain, game.vault) == (10, 0)


def test_a_second_roll_for_the_same_layout_is_refused(table):
    ann = table("vault", dice_source="fair").player("ann")
    ann.bet("pass_line", 10)
    seen = cmd.Expect(round=1, rolls=0)
    ann.roll(expect=seen)
    with refused("layout_changed"):
        ann.roll(expect=seen)


def test_voiding_hands_back_even_a_contract_bet(game, ann):
    ann.bet("pass_line", 10)
    game.throw("3-3")
    ended = game.do(cmd.Void, 1, "cocked die")[-1]
    assert (ended.reason, ended.note) == ("voided", "cocked die")
    assert (ann.gain, ann.layout.round, ann.layout.point) == (0, None, None)
