"""Seats, the shooter, the house's roll, and live tables."""

import pytest

from craps.domain import commands as cmd
from craps.domain.clock import later
from tests.support.play import Game, refused, types


def floor(**settings):
    game = Game("italian", **settings)
    return game, *map(game.player, ("ann", "bob", "cat"))


def seats(game):
    return {seat.player: seat.seat for seat in game.table.seats}


def test_players_take_the_lowest_free_seat_of_sixteen_and_the_first_holds_the_dice():
    game = Game("italian")
    ann, bob = game.player("ann", sit=False), game.player("bob", sit=False)
    with refused("not_seated"):
        ann.bet("pass_line", 10)
    assert types(ann.do(cmd.Join, 2)) == ["PlayerJoined", "DicePassed"]
    assert ann.do(cmd.Join) == []
    with refused("seat_taken"):
        bob.do(cmd.Join, 2)
    assert [game.player(f"p{n}", sit=False).do(cmd.Join)[0].seat for n in range(15)] == [1, *range(3, 17)]
    with refused("table_full"):
        bob.do(cmd.Join)
    assert game.table.shooter == "ann"


@pytest.mark.parametrize("verb", [cmd.Join, cmd.Leave, cmd.PassDice, cmd.CloseBets])
def test_a_solo_table_has_no_seats_and_no_calls_of_no_more_bets(verb):
    with refused("not_offered"):
        Game("vault").player("ann").do(verb)


def test_the_dice_go_upward_and_wrap_round():
    game, ann, bob, _ = floor()
    with refused("not_shooter"):
        bob.do(cmd.PassDice)
    ann.do(cmd.Join, 9)
    assert [game.throw("2-2 3-4")[1].shooter for _ in range(3)] == ["bob", "cat", "ann"]


def test_a_lone_shooter_keeps_the_dice_and_the_last_to_leave_puts_them_down():
    game = Game("italian")
    ann = game.player("ann")
    assert "DicePassed" not in types(game.throw("2-2 3-4") + ann.do(cmd.PassDice))
    assert game.do(cmd.Unseat, "ann")[-1].shooter is None
    assert ann.do(cmd.Leave) == []


def test_bets_that_must_stay_hold_the_seat_and_never_the_dice():
    game, ann, bob, _ = floor()
    bob.bet("pass_line", 10)
    game.throw("2-2")
    bob.bet("pass_odds", 20)
    bob.do(cmd.Leave)
    assert bob.stakes == {"pass_line": 10}
    assert ann.do(cmd.PassDice)[0].shooter == "cat"
    with refused("seat_taken"):
        ann.do(cmd.Join, 2)
    with refused("not_seated"):
        bob.bet("any_seven", 1)
    game.throw("2-2")
    assert (bob.gain, seats(game)) == (10, {"ann": 1, "cat": 3})


def test_a_player_who_joins_again_has_their_seat_and_bets_back():
    game, ann, bob, _ = floor()
    bob.bet("pass_line", 10)
    game.throw("2-2")
    bob.do(cmd.Leave)
    ann.do(cmd.Leave)
    bob.do(cmd.Join)
    bob.bet("pass_odds", 20)
    assert seats(game) == {"bob": 2, "cat": 3}


@pytest.mark.parametrize("stop", [cmd.Pause, cmd.CloseBets])
def test_leaving_is_never_refused_but_takes_nothing_off_a_stopped_layout(stop):
    game, ann, _, _ = floor()
    ann.bet("any_seven", 5)
    game.do(stop)
    assert ann.do(cmd.Leave)[0].holds_seat
    assert ann.stakes == {"any_seven": 5}


def test_the_shooter_waits_out_the_betting_window():
    game, ann, _, _ = floor(dice_source="fair", betting_seconds=10)
    ann.bet("pass_line", 10)
    game.wait(9.999)
    with refused("too_early"):
        ann.roll()
    game.wait(0.001)
    assert ann.roll()[0].roll == 1


def test_an_idle_shooter_without_a_line_bet_loses_the_dice_to_the_next_who_has_one():
    game, ann, _, cat = floor(dice_source="fair")
    cat.bet("dont_pass", 10)
    (passed,) = game.wait(60)
    assert (passed.shooter, ann.layout.deadline) == ("cat", later(game.now, 60))
    rolled = game.wait(60)[0]
    assert (rolled.shooter, rolled.client_seed, rolled.cause) == ("cat", "", None)


def test_a_player_who_hands_the_dice_back_cannot_keep_the_house_from_rolling():
    game, _, _, cat = floor(dice_source="fair")
    cat.bet("dont_pass", 10)
    game.wait(60)
    cat.do(cmd.PassDice)
    rolled = game.wait(60)[0]
    assert (rolled.shooter, rolled.roll) == ("ann", 1)


def test_the_house_rolls_at_a_table_that_everyone_has_left():
    game = Game("italian", dice_source="fair", take_down=False)
    ann = game.player("ann")
    ann.bet("pass_line", 10)
    ann.do(cmd.Leave)
    assert game.wait(60)[0].shooter is None


def test_the_house_returns_bets_that_no_roll_could_decide():
    game, ann, _, _ = floor(dice_source="fair")
    ann.bets({"place 6": 12, "buy 4": 20})
    assert types(game.wait(60)) == ["BetSettled", "BetSettled", "RoundEnded"]
    assert ann.gain == 0


def test_a_live_table_has_no_clock():
    game, ann, _, _ = floor()
    ann.bet("pass_line", 10)
    assert (ann.layout.deadline, game.wait(10**6)) == (None, [])


def test_a_live_table_follows_the_dice_with_no_shooter_and_no_bets():
    game = Game("italian", betting_seconds=30)
    assert types(game.do(cmd.CloseBets)) == ["RoundStarted", "BetsClosed"]
    assert game.do(cmd.CloseBets) == []
    assert types(game.do(cmd.ReportRoll, (3, 4))) == ["DiceRolled", "RoundEnded"]


def test_a_round_that_the_dealer_started_stays_open_after_a_no_roll():
    game, ann, _, _ = floor()
    game.do(cmd.CloseBets)
    assert types(game.do(cmd.OpenBets)) == ["BetsOpened"]
    assert game.do(cmd.OpenBets) == []
    ann.bet("any_seven", 5)
    ann.take_down("any_seven")
    assert ann.layout.round == 1


def test_voiding_a_round_reopens_the_bets():
    game, ann, _, _ = floor()
    game.do(cmd.CloseBets)
    game.do(cmd.Void, 1, "no roll")
    assert ann.bet("any_seven", 5)[-1].round == 2
