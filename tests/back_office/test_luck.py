"""Results beyond chance: chosen dice are found, and honest luck is not."""

import random

import pytest

from craps.domain import commands as cmd
from craps.projections.requests import END_OF_TIME
from craps.services.features.back_office import luck
from tests.back_office.play import Regular, fair, projected, throw
from tests.projections.casino import Casino
from tests.store.house import House, until
from tests.support.servers import Backend
from tests.worker.caller import log_lines, metrics_of


def found(stored, casino):
    with projected(stored, casino) as reader:
        judged = dict(luck.streaks(stored[0], reader, ("", END_OF_TIME), None))
    return {suspect.player or suspect.table: streak for suspect, streak in judged.items()}


def play(game, player, bet, amount, dice):
    player.bet(bet, amount)
    throw(game, dice, player)


def test_400_chosen_taps_are_found_among_the_same_players_honest_play(stored):
    casino, dice, pick = Casino(), fair(1), random.Random(1)
    game = casino.open("t", "vault", vault=10**8)
    ann = game.player("ann", 10**8)
    for _ in range(300):
        play(game, ann, "field", 10_000, next(dice))
    game.wait(3600)
    began = casino.now
    for _ in range(400):
        play(game, ann, "field", 1000, pick.choice([(1, 1), (6, 6), (5, 6)]))
    streaks = found(stored, casino)
    assert streaks.keys() == {"ann", "t"}
    assert (streaks["ann"].rolls >= 400, streaks["ann"].end) == (True, began)


def test_a_vault_is_found_when_no_one_account_stands_out_and_so_is_a_house_that_never_loses(stored):
    casino = Casino()
    robbed, rigged = casino.open("robbed", "vault", vault=10**6), casino.open("rigged", "vault")
    for number in range(40):
        player = robbed.player(f"p{number}")
        for _ in range(3):
            play(robbed, player, "field", 100, (2, 2))
    bob = rigged.player("bob")
    for _ in range(30):
        play(rigged, bob, "pass_line", 10, (1, 2))
    gains = {name: streak.gain for name, streak in found(stored, casino).items()}
    assert gains == {"robbed": 12_000, "rigged": -300, "bob": -300}


def test_long_shots_and_a_long_hand_are_suspects_and_are_cleared(stored):
    casino, dice = Casino(), fair(2)
    game = casino.open("t", "american", vault=10**8)
    ann, bob = game.player("ann", 10**6), game.player("bob", 10**6)
    for player in (ann, bob):
        player.do(cmd.Join)
    bob.bets({"pass_line": 10})
    game.throw("2-2")
    bob.bets({f"place {number}": 600 for number in (5, 6, 8, 9, 10)})
    for turn in range(60):  # A hand of 60 rolls with no 7, in which each win seems a bet of its own.
        ann.bet("hop 3-3", 1000 if turn in (7, 8, 9) else 1)
        rolled = next(one for one in dice if sum(one) not in (4, 7))
        throw(game, (3, 3) if turn in (7, 8, 9) else rolled)
    assert found(stored, casino) == {"ann": None, "bob": None, "t": None}


def test_the_replay_of_any_mix_of_bets_gives_what_was_paid_and_finds_nothing_in_fair_dice(stored):
    casino, dice = Casino(), fair(3)
    game = casino.open("t", "american", vault=10**9)
    regulars = [Regular(game, name, name) for name in ("ann", "bob")]
    for _ in range(400):
        for regular in regulars:
            regular.bet()
        throw(game, next(dice))
    casino.save(stored[0])
    rolls = list(luck._rolls(stored[0], {"t": list(range(1, game.table.version + 1))}, "ann"))
    nets = (e.net for e in casino.events if type(e).__name__ == "BetSettled" and e.player == "ann")
    assert (len(rolls), luck._streak(rolls, "ann")) == (400, None)
    assert sum(roll.gain for roll in rolls) == sum(nets)


@pytest.mark.parametrize("http", [True, False], ids=["with metrics", "without"])
def test_a_worker_logs_who_is_beyond_chance_and_counts_them(tmp_path, http):
    with House(tmp_path / "data") as house:
        player, table = house.player(), house.table(dice_source="dealer")
        for _ in range(40):
            house.bet(player, table)
            house.must(f"dealer.{table}.roll", player=player, dice=[5, 6])
        house.read_models.catch_up(house.store)  # Or the watch's first look is too early, and it rests.
    with Backend(tmp_path / "data", http=http, args=("--log-format", "json")) as backend:

        def alarms():
            return [line for line in log_lines(backend) if "beyond chance" in line["event"]]

        until(lambda: len(alarms()) == 2, 90)
        assert [(one["player"], one["table"], one["gain"]) for one in alarms()] == [
            (player, table, 400),
            (None, table, 400),
        ]
        if http:
            until(lambda: metrics_of(backend)['craps_beyond_chance{kind="player"}'] == 1)
