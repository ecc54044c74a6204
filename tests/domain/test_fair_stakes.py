"""No stake is lost by the house's fault, and no protection by a clock's or a calendar's."""

import pytest

from craps.domain import commands as cmd
from craps.domain.clock import later
from craps.domain.events import bankroll_change
from craps.domain.house import Doubts
from tests.support.play import START, Game, refused, rulebook, types

DAY = 86_400


def stranded(deposit):
    """Her don't pass has lost, and her come is off with the puck off."""
    game = Game("vault")
    ann = game.player("ann", deposit)
    ann.bet("dont_pass", 500)
    game.throw("2-2")
    ann.bet("come", 500)
    game.throw("3-3 2-2")
    return game, ann


def test_a_player_with_no_cash_rolls_out_a_bet_that_is_off():
    game, ann = stranded(1000)
    game.throw("4-4 3-3")
    assert ann.gain == 0 and ann.stakes == {}


def test_a_player_who_can_place_a_line_bet_has_to():
    game, _ = stranded(1001)
    with refused("nothing_to_roll"):
        game.throw("4-4")


@pytest.mark.parametrize(("refused_after", "extended"), [(299, False), (301, True), (599, True)])
def test_a_refusal_late_in_a_clock_starts_it_again_for_that_player_alone(refused_after, extended):
    game = Game("vault")
    ann, bob = game.player("ann"), game.player("bob")
    for player in (ann, bob):
        player.bet("pass_line", 10)
    game.doubts = Doubts(turned_away={"t": {"ann": later(START, refused_after)}})
    game.wait(600)
    assert (bool(ann.stakes), bob.stakes) == (extended, {})
    game.wait(599)
    assert bool(ann.stakes) == extended
    game.wait(1)
    assert ann.stakes == {}
    assert types(game.events).count("ClockExtended") == extended


@pytest.mark.parametrize("limit_first", [False, True])
@pytest.mark.parametrize(("period", "days", "left"), [("day", 1, 100), ("week", 1, 100), ("week", 7, 100)])
def test_the_refund_of_an_old_stake_is_no_win_to_a_first_loss_limit(limit_first, period, days, left):
    game = Game("italian")
    ann = game.player("ann")
    ann.bet("place 6", 5000)
    game.wait(days * DAY)
    steps = [lambda: ann.take_down("place 6"), lambda: ann.do(cmd.SetPlayerLimit, "loss", period, 100)]
    for step in steps[::-1] if limit_first else steps:
        step()
    with refused("limit_reached", left=left):
        ann.bet("any_seven", left + 1)


def test_what_was_really_lost_and_won_today_still_counts_beside_an_old_stake():
    for throw, left in (("1-1", 40), ("3-4", 340)):
        game = Game("italian")
        ann = game.player("ann")
        ann.bet("place 6", 5000)
        game.wait(DAY)
        ann.bet("any_seven", 60)
        game.throw(throw)
        ann.take_down("place 6")
        ann.do(cmd.SetPlayerLimit, "loss", "day", 100)
        with refused("limit_reached", left=left):
            ann.bet("any_seven", 1000)


def test_protections_hold_by_the_machines_clock_while_the_stores_is_ahead():
    game = Game("vault")
    ann, bob, cat = (game.player(name) for name in ("ann", "bob", "cat"))
    ann.do(cmd.Exclude, later(START, 30 * DAY))
    for amount in (10, None):
        bob.do(cmd.SetPlayerLimit, "loss", "day", amount)
    game.wait(40 * DAY)
    game.doubts = Doubts(wall=START)
    cat.do(cmd.Exclude, later(START, DAY))
    for player, code in ((ann, "self_excluded"), (bob, "limit_reached"), (cat, "self_excluded")):
        with refused(code):
            player.bet("field", 11)
    with refused("self_excluded"):
        ann.do(cmd.Deposit, 1)


def test_a_draining_table_plays_its_rounds_out_and_starts_no_other():
    game = Game("vault")
    ann, bob = game.player("ann"), game.player("bob")
    ann.bet("pass_line", 10)
    assert types(game.do(cmd.Pause, drain=True)) == ["DrainStarted"]
    assert game.do(cmd.Pause, drain=True) == [] and game.allowed("bob") == []
    with refused("table_paused"):
        bob.bet("pass_line", 10)
    game.throw("2-2")
    ann.bet("place 6", 6)
    game.throw("2-2")
    ann.bet("pass_line", 10)  # The place bet was carried into a new round, which needs one.
    ann.take_down("place 6")
    game.throw("3-4")
    assert ann.gain == 20 and not game.table.layouts
    with refused("table_paused"):
        ann.bet("pass_line", 10)
    assert types(game.do(cmd.Resume)) == ["TableResumed"]
    bob.bet("pass_line", 10)


@pytest.mark.parametrize("name", ["italian", "american", "crapless"])
def test_a_buy_costs_the_same_however_it_grew(name):
    ann = Game(name).player("ann")
    for _ in range(5):
        ann.bet("buy 6", 5)
    assert ann.gain == -27
    ann.bet("buy 6", 20)
    ann.take_down("buy 6", 20)
    assert ann.gain == -27


@pytest.mark.parametrize(
    ("change", "cost"),
    [("commission_percent = 10", 22), ("commission_percent = 0, win_commission_percent = 5", 20),
     ("win_commission_percent = 0", 21)],
)  # fmt: skip
def test_a_percentage_replaces_the_commission_that_a_bet_inherits(change, cost):
    ann = Game(rulebook(f'extends = "italian"\n[bets]\nbuy = {{ {change} }}')).player("ann")
    ann.bet("buy 6", 20)
    assert ann.gain == -cost


def test_an_owners_funding_and_skim_change_their_bankroll():
    game = Game("vault")
    game.player("ann")
    events = [*game.do(cmd.Fund, 300, "ann"), *game.do(cmd.Skim, 20, "ann"), *game.do(cmd.Fund, 7)]
    assert [bankroll_change(event) for event in events] == [-300, 20, 0]
