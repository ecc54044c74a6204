"""Rounds, the clock, and fair dice."""

import hashlib
import hmac

import pytest
from msgspec.structs import replace

from craps.domain import commands as cmd
from craps.domain.clock import later
from craps.domain.dice import SeedOrigin, Seeds, throw
from craps.domain.table.upkeep import ROUNDS_PER_SWEEP, Outage, sweep
from tests.support.play import SEEDS, START, Game, refused, types


def betting(book="vault", **settings):
    game = Game(book, **settings)
    ann = game.player("ann")
    ann.bet("pass_line", 10)
    return game, ann


def test_bets_that_outlive_a_round_are_carried_into_the_next_at_once():
    game, ann = betting()
    game.throw("2-2")
    ann.bet("place 6", 12)
    *_, ended, started = game.throw("2-2")
    assert (ended.round, ended.reason, started.round, started.previous_round) == (1, "decided", 2, 1)
    assert [(bet.kind, bet.stake) for bet in started.carried] == [("place", 12)]
    assert (ann.layout.round, ann.layout.rolls) == (2, 0)


def test_a_round_ends_when_its_last_bet_is_taken_down():
    _, ann = betting()
    assert ann.take_down("pass_line")[-1].reason == "cleared"
    assert ann.bet("field", 1)[0].round == 2


def test_a_solo_point_goes_off_with_the_last_bet():
    game = Game("vault")
    ann = game.player("ann")
    ann.bet("dont_pass", 10)
    game.throw("2-2")
    ann.bet("field", 1)
    ann.take_down("dont_pass")
    assert ann.layout.point == 4
    assert game.throw("3-3")[0].point_after is None
    assert ann.layout.round is None


def test_a_rolls_events_come_in_the_published_order():
    game = Game("italian", vault=1, cover_bets=False)
    ann, _ = game.player("ann"), game.player("bob")
    game.throw("2-2")
    ann.bets({"any_seven": 100, "place 6": 6})
    ann.call("place 6", False)
    expected = ["DiceRolled", "BetSettled", "VaultBusted", "DicePassed", "RoundEnded", "RoundStarted"]
    assert types(game.throw("3-4")) == expected


def test_a_roll_moves_the_deadline_and_a_bet_does_not():
    game, ann = betting()
    game.wait(100)
    ann.bet("field", 1)
    assert ann.layout.deadline == later(START, 600)
    game.throw("2-2")
    assert ann.layout.deadline == later(START, 700)


def test_the_deadline_holds_to_the_microsecond_without_a_timer():
    game, ann = betting()
    assert game.wait(599.999999) == []
    game.wait(0.000001, timer=False)
    with refused("nothing_to_roll"):
        game.throw("3-4")
    forfeit, expired, ended = game.events[-3:]
    assert (forfeit.outcome, expired.forfeited, ended.reason, ann.gain) == ("forfeited", 10, "expired", -10)


def test_a_pause_stops_play_and_gives_every_clock_its_full_time_again():
    game, ann = betting()
    game.wait(500)
    game.do(cmd.Pause)
    for act in (lambda: ann.bet("field", 1), lambda: ann.take_down("pass_line"), lambda: game.throw("3-4")):
        with refused("table_paused"):
            act()
    assert game.do(cmd.Pause) == game.wait(5000) == []
    assert types(game.do(cmd.Resume)) == ["TableResumed", "ClockRestarted"]
    assert game.do(cmd.Resume) == game.wait(599) == []
    assert "RoundExpired" in types(game.wait(1))


def test_no_round_expires_before_its_deadline_by_the_clock_that_stamps_the_event():
    game, ann = betting()
    game.table.stopped_at = later(START, 3600)
    assert game.wait(1) == []
    assert ann.layout.round == 1


def test_a_second_pause_keeps_alive_the_clocks_that_the_first_restarted():
    game, ann = betting()
    for _ in range(3):
        game.wait(500)
        game.do(cmd.Pause)
        game.wait(1000)
        _, restarted = game.do(cmd.Resume)
        assert restarted.stopped_at == later(START, 500)
    assert ann.layout.deadline == later(game.now, 600)


def test_an_outage_restarts_the_clocks_that_were_running_and_no_others():
    game, ann = betting()
    game.wait(300)
    bob = game.player("bob")
    bob.bet("pass_line", 10)
    game.wait(5000, timer=False)
    game.outage = Outage(later(START, 700), game.now)
    assert types(game.keep_up()) == ["ClockRestarted", "BetSettled", "RoundExpired", "RoundEnded"]
    assert (ann.stakes, bob.layout.deadline) == ({}, later(game.now, 600))
    assert game.wait(1) == []


def test_the_revealed_seed_matches_the_commitment_and_gives_the_dice():
    game, ann = betting(dice_source="fair")
    commitment, rolls = ann.layout.commitment, []
    while ann.layout.round:
        events = ann.roll(client_seed="é")
        rolls.append(events[0].dice)
    seed = bytes.fromhex(events[-1].server_seed)
    assert hashlib.sha256(seed).hexdigest() == commitment
    for number, dice in enumerate(rolls, 1):
        block = hmac.digest(seed, f"t:1:{number}:0:é".encode(), "sha256")
        assert dice == tuple(byte % 6 + 1 for byte in block if byte < 252)[:2]
    with refused("not_offered"):
        game.throw("3-4")


def test_bytes_that_would_favour_low_faces_are_skipped():
    blocks = {str(n): hmac.digest(b"seed", f"t:1:1:0:{n}".encode(), "sha256") for n in range(500)}
    client_seed, block = next((n, b) for n, b in blocks.items() if b[0] >= 252 > max(b[1:3]))
    assert throw(b"seed", "t", 1, 1, client_seed) == (block[1] % 6 + 1, block[2] % 6 + 1)


@pytest.mark.parametrize(
    ("seeds", "is_revealed"),
    [
        (replace(SEEDS, fresh=SeedOrigin("k1", "other", "epoch-2")), True),
        (Seeds({"k2": b"2" * 32}, SeedOrigin("k2", "salt", "epoch-1"), frozenset({"k1"})), False),
    ],
)
def test_a_seed_that_may_be_known_is_replaced_and_the_bets_play_on(seeds, is_revealed):
    game, ann = betting(dice_source="fair")
    before = ann.layout
    game.seeds = seeds
    ended, started = game.keep_up()
    assert (ended.reason, bool(ended.server_seed)) == ("reseeded", is_revealed)
    assert started.commitment != before.commitment
    assert ann.layout.bets == before.bets


@pytest.mark.parametrize(("refund", "gain"), [(True, 0), (False, -31)])
@pytest.mark.parametrize("closing", [True, False])
def test_voiding_and_closing_return_or_forfeit_stakes_and_commission(closing, refund, gain):
    game, ann = betting("italian")
    ann.bet("buy 4", 20)
    game.throw("3-3")
    game.do(cmd.CloseTable, refund) if closing else game.do(cmd.Void, 1, "a fault", refund)
    game.keep_up()
    assert (ann.gain, ann.layout.point, game.events[-1].reason) == (gain, None, "voided")
    with refused("unknown_round"):
        game.do(cmd.Void, 1, "again")


def test_closing_again_is_refused_if_it_asks_for_the_stakes_to_go_the_other_way():
    game, _ = betting()
    game.do(cmd.CloseTable, False)
    assert game.do(cmd.CloseTable, False) == []
    with refused("table_closed"):
        game.do(cmd.CloseTable, True)


def test_a_closed_table_takes_no_bets_and_can_be_skimmed_empty_and_funded_for_a_correction():
    game, ann = betting(vault=100)
    game.do(cmd.CloseTable)
    for act in (lambda: ann.bet("field", 1), lambda: game.do(cmd.Resume)):
        with refused("table_closed"):
            act()
    game.do(cmd.Skim, 100)
    assert (game.vault, ann.gain) == (0, 0)
    assert types(game.do(cmd.Fund, 7)) == ["VaultFunded"]
    game.do(cmd.Adjust, "ann", 1, 7, "a dispute")
    assert (game.vault, ann.gain, game.status) == (0, 7, "closed")


def test_a_closed_tables_rounds_are_swept_in_bounded_batches():
    game = Game("vault")
    for number in range(ROUNDS_PER_SWEEP + 1):
        game.player(f"p{number}").bet("field", 1)
    assert sweep(game.table) == []
    game.do(cmd.CloseTable)
    assert len(sweep(game.table)) == ROUNDS_PER_SWEEP


@pytest.mark.parametrize(
    ("book", "settings"),
    [("vault", {"odds_multiple": 2}), ("italian", {"betting_seconds": 60}), ("roulette", {})],
)
def test_a_table_opens_only_with_rules_that_its_rulebook_has(book, settings):
    with refused("bad_request"):
        Game(book, **settings)
