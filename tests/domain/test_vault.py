"""The vault: its liability, busts, refunds and corrections."""

from hypothesis import given
from hypothesis import strategies as st

from craps.domain import commands as cmd
from craps.domain.clock import later
from craps.domain.table.rolling import share_out
from tests.support.play import Game, refused, types


def test_the_liability_is_every_bet_at_its_best_price_with_its_stake():
    game = Game("american")
    game.player("ann").bets({"field": 10, "place 6": 12, "lay 4": 40, "fire": 1, "pass_line": 5, "prop 3": 1})
    assert game.table.liability == 40 + 26 + 59 + 1000 + 10 + 16


def test_covering_counts_everyones_bets_and_the_earlier_ones_of_the_command():
    game = Game("italian", vault=100)
    ann, bob = game.player("ann"), game.player("bob")
    ann.bet("pass_line", 60)
    with refused("vault_short", index=1):
        bob.bets({"dont_pass": 20, "any_seven": 6})
    bob.bets({"dont_pass": 20, "any_seven": 5})
    assert game.vault == game.table.liability


def test_a_bust_is_shared_in_proportion_with_odd_units_by_id_and_bets_paid_in_order():
    game = Game("italian", vault=11, cover_bets=False)
    cat, bob, ann = map(game.player, ("cat", "bob", "ann"))
    cat.bets({"pass_line": 5, "any_seven": 8})
    bob.bet("any_seven", 10)
    ann.bet("any_craps", 7)
    _, *bets, bust, _ = game.throw("3-4")
    assert [(bet.player, bet.due, bet.payout) for bet in bets] == [
        ("cat", 10, 10),
        ("cat", 40, 10),
        ("bob", 50, 21),
        ("ann", 0, 0),
    ]
    assert (bust.due, bust.paid, bust.shortfall, game.vault) == (100, 41, 59, 0)


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.integers(0, 10**15)), min_size=1), st.integers(0))
def test_a_shared_vault_is_paid_out_whole_and_nobody_gets_more_than_their_due(dues, some):
    dues.append(("e", 1))
    vault = some % sum(due for _, due in dues)
    payouts = share_out(vault, dues)
    assert sum(payouts) == vault
    assert all(0 <= payout <= due for payout, (_, due) in zip(payouts, dues, strict=True))


def busted():
    game = Game("vault", vault=10)
    ann, bob = game.player("ann"), game.player("bob")
    bob.bet("pass_line", 30)
    ann.bet("field", 50)
    game.throw("6-6", ann)
    return game, bob


def test_other_bets_are_frozen_by_a_bust_until_the_vault_holds_their_stakes():
    game, bob = busted()
    assert game.wait(5000) == []
    assert types(game.do(cmd.Fund, 29)) == ["VaultFunded"]
    with refused("table_busted"):
        bob.take_down("pass_line")
    assert types(game.do(cmd.Fund, 1)) == ["VaultFunded", "TableReopened", "ClockRestarted"]
    assert (bob.stakes, bob.layout.deadline) == ({"pass_line": 30}, later(game.now, 600))


def test_a_table_that_is_busted_and_paused_restarts_its_clocks_when_both_are_over():
    game, bob = busted()
    game.do(cmd.Pause)
    game.wait(5000)
    assert types(game.do(cmd.Fund, 100)) == ["VaultFunded", "TableReopened"]
    game.wait(5000)
    game.do(cmd.Resume)
    assert bob.layout.deadline == later(game.now, 600)


def test_a_vault_that_cannot_refund_can_still_be_voided_and_closed_without_refunds():
    game, bob = busted()
    for command in ((cmd.Void, 1, "bust"), (cmd.CloseTable,)):
        with refused("vault_short"):
            game.do(*command)
    game.do(cmd.Void, 1, "bust", refund=False)
    game.do(cmd.CloseTable, refund=False)
    assert (bob.gain, game.status) == (-30, "closed")


def test_a_refund_that_the_vault_cannot_cover_leaves_the_bet_where_it_is():
    game = Game("italian", vault=1, cover_bets=False)
    ann, bob = game.player("ann"), game.player("bob")
    bob.bet("place 6", 60)
    ann.bet("any_seven", 10)
    game.throw("3-4")
    with refused("vault_short"):
        bob.take_down("place 6")
    bob.do(cmd.Leave)
    assert (bob.stakes, game.vault, game.status) == ({"place 6": 60}, 21, "open")


def test_a_correction_moves_money_either_way_but_never_the_stakes_or_more_than_there_is():
    game = Game("vault", vault=100)
    ann = game.player("ann", 50)
    ann.bet("pass_line", 10)
    for round, amount, code in (
        (2, 5, "unknown_round"),
        (1, 101, "vault_short"),
        (1, -41, "insufficient_funds"),
    ):
        with refused(code):
            game.do(cmd.Adjust, "ann", round, amount, "a dispute")
    game.do(cmd.Adjust, "ann", 1, 100, "a dispute")
    game.do(cmd.Adjust, "ann", 1, -30, "too much")
    assert (ann.gain, game.vault) == (60, 40)


def test_funding_stops_at_the_largest_amount():
    with refused("above_maximum"):
        Game("vault", vault=cmd.MAX_AMOUNT).do(cmd.Fund, 1)
