"""A replay passes all honest play, and fails a record in which any outcome was changed."""

import random
from collections import Counter
from functools import cache

import pytest
from msgspec import Struct
from msgspec.structs import replace

from craps.domain import commands as cmd
from craps.domain import events as ev
from craps.domain.clock import later
from craps.domain.dice import SeedOrigin, Seeds
from craps.domain.replay.round import replay
from craps.domain.table.upkeep import Outage
from tests.audit.house import CausedGame, play_to_the_end
from tests.support.play import RandomPlayer

TABLES = [
    (rulebook, dice)
    for rulebook in ("vault", "italian", "american", "crapless")
    for dice in ("fair", "dealer")
]


def upset(game, pick):
    """What no command brings about: a restore, a retired key, a lost key, an outage."""
    seeds, name = game.seeds, f"k{game.table.version}"
    match pick.randrange(4):
        case 0:
            game.seeds = replace(seeds, fresh=replace(seeds.fresh, epoch=name))
        case 1 | 2 as kept:
            keys = {**(seeds.keys if kept == 1 else {}), name: name.encode()}
            retired = seeds.retired | set(seeds.keys)
            game.seeds = Seeds(keys, SeedOrigin(name, "salt", seeds.fresh.epoch), retired)
        case _:
            game.outage = Outage(game.now, later(game.now, 900))
            game.wait(900)


def random_game(rulebook, dice, seed, steps=700):
    pick = random.Random(seed)
    rules = [{}, {"cover_bets": False}, {"cover_bets": False, "take_down": False, "betting_seconds": 2}][
        seed % 3
    ]
    game = CausedGame(rulebook, dice_source=dice, vault=200 if seed % 3 else 10**5, max_bet=500, **rules)
    player = RandomPlayer(game, seed, protect=1.5, limits=1.5, pause=1, leave=2)
    for _ in range(steps):
        player.step()
        if pick.random() < 0.015:
            upset(game, pick)
    if seed % 2:
        game.do(cmd.CloseTable, game.vault >= game.table.at_stake + game.table.fees_held)
        game.wait(1)
    return game


@cache
def games():
    return [random_game(*table, seed) for n, table in enumerate(TABLES) for seed in range(3 * n, 3 * n + 3)]


def test_honest_play_never_fails_whatever_the_rulebook_or_the_ending():
    seen = Counter()
    for game in games():
        for number, events in game.rounds().items():
            outcome = replay(game.events[0], number, events)
            assert outcome.findings == []
            assert outcome.verdict == ("open" if number in game.table.layouts else "verified")
            seen[outcome.dice] += 1
            for event in events:
                seen[type(event).__name__] += 1
                if isinstance(event, ev.RoundEnded):
                    seen[event.reason, "command" if event.cause else "timer"] += 1
                seen["new limits"] += bool(getattr(event, "limits", None))
    endings = [(r, by) for r in ("decided", "cleared", "voided") for by in ("command", "timer")]
    endings += [("expired", "timer"), ("reseeded", "timer")]
    rare = ["VaultBusted", "PayoutAdjusted", "WorkingSet", "BetsOpened", "PlayerLeft", "new limits"]
    assert [n for n in (*endings, *rare, "proven", "sealed", "dealer", "key_lost") if not seen[n]] == []


def changed(value):
    """Other values of the same shape."""
    match value:
        case bool():
            return [not value]
        case int():
            return [value + 1]
        case str() if value[:2] == "20" and value[-1] == "Z":
            return [later(value, 1)]
        case str():
            return [("1" if value[:1] == "0" else "0") + value[1:]]
        case tuple() if value:
            return [(other, *value[1:]) for other in changed(value[0])]
        case ev.Cause():
            return [None, replace(value, subject=value.subject + "x")]
        case Struct():
            field = value.__struct_fields__[0]
            return [replace(value, **{field: other}) for other in changed(getattr(value, field))]
    return []


# What a round was told, as against what the rules made of it. Only the hash links can vouch for these.
GIVEN = {
    "RoundStarted": {"min_bet", "max_bet", "seed_origin", "seats", "hand", "carried", "shooter", "point"}
    | {"previous_round", "player", "cause"},
    "BetPlaced": {"limits", "number", "dice", "amount"},
    "WorkingSet": {"working"},
    "DiceRolled": {"vault", "client_seed", "forced"},
    "BetSettled": {"limits"},
    "RoundEnded": {"note"},
    "PayoutAdjusted": {"player", "amount", "reason"},
    "PlayerJoined": {"seat"},
}


def test_changing_any_field_that_the_rules_decide_fails_the_round_at_that_event():
    tried, missed = Counter(), set()
    for game in games():
        for number, events in game.rounds().items():
            if len(events) > 40 or replay(game.events[0], number, events).dice not in ("proven", "dealer"):
                continue
            for index, event in enumerate(events):
                name = type(event).__name__
                for field in set(event.__struct_fields__) - {"version", "at"} - GIVEN.get(name, set()):
                    for value in changed(getattr(event, field)) if tried[name, field] < 25 else ():
                        tried[name, field] += 1
                        forged = [*events[:index], replace(event, **{field: value}), *events[index + 1 :]]
                        outcome = replay(game.events[0], number, forged)
                        if outcome.verdict != "failed":
                            missed.add((name, field))
                        elif field in ("payout", "net", "total", "fee", "liability_change", "shortfall"):
                            assert outcome.findings[0].version == event.version
    assert len(tried) > 90
    assert missed == set()


def test_dropping_or_repeating_an_event_of_a_roll_fails_the_round():
    tried = 0
    for game in games()[::2]:
        for number, events in list(game.rounds().items())[:12]:
            for index, event in enumerate(events):
                if getattr(event, "roll", None) and isinstance(event, ev.BetSettled):
                    for forged in (
                        events[:index] + events[index + 1 :],
                        events[: index + 1] + events[index:],
                    ):
                        tried += 1
                        assert replay(game.events[0], number, forged).verdict == "failed"
    assert tried > 200


def findings(game, number=1, **forge):
    """Replay a round whose first event of each named type has these fields."""
    events = [replace(e, **forge.pop(type(e).__name__, {})) for e in game.rounds()[number]]
    return [str(finding) for finding in replay(game.events[0], number, events).findings]


def test_a_wrong_payout_is_named_with_what_the_rules_give():
    game = CausedGame("vault")
    game.player("ann").bet("field", 10)
    game.throw("6-6")
    assert findings(game, BetSettled={"payout": 30}) == [
        "version 6: BetSettled has payout 30, and the rules give payout 40"
    ]


def test_dice_that_the_seed_does_not_give_fail_even_when_they_pay_the_same():
    game = CausedGame("vault", dice_source="fair")
    ann = game.player("ann")
    while True:
        ann.bet("field", 10)
        rolled = ann.roll(client_seed="mine")[0]
        if rolled.dice[0] != rolled.dice[1]:
            break
    a, b = rolled.dice
    assert findings(game, rolled.round, DiceRolled={"dice": (b, a)}) == [
        f"version {rolled.version}: roll 1 shows {b}-{a}, and the seed gives {a}-{b}"
    ]


@pytest.mark.parametrize("seed", ["00" * 32, None, "not hex", ""])
def test_a_played_round_must_reveal_the_seed_that_it_committed_to(seed):
    game = CausedGame("vault", dice_source="fair")
    ann = game.player("ann")
    ann.bet("pass_line", 10)
    play_to_the_end(ann)
    assert findings(game) == []
    assert findings(game, RoundEnded={"server_seed": seed})


def test_a_bet_over_the_recorded_limit_fails():
    game = CausedGame("vault", max_bet=100)
    game.player("ann").bet("pass_line", 100)
    (finding,) = findings(game, RoundStarted={"max_bet": 99})
    assert "pass_line may be 99 at most" in finding


def test_a_forfeit_before_the_deadline_fails():
    game = CausedGame("vault")
    game.player("ann").bet("pass_line", 10)
    early = {"at": later(game.now, 599)}
    game.wait(600)
    assert findings(game) == []
    (finding,) = findings(game, BetSettled=early, RoundExpired=early, RoundEnded=early)
    assert "no timer was due" in finding


def test_a_round_that_outlives_its_first_deadline_in_a_pause_is_voided_not_expired():
    game = CausedGame("vault")
    game.player("ann").bet("pass_line", 10)
    game.do(cmd.Pause)
    game.wait(5000)
    game.do(cmd.CloseTable)
    assert game.wait(1)[-1].reason == "voided"
    assert findings(game) == []


def test_a_barred_player_who_cannot_roll_may_roll_out_a_contract_bet():
    game = CausedGame("vault")
    ann = game.player("ann")
    ann.bet("pass_line", 10)
    game.throw("2-2")
    ann.bet("come", 10)
    game.throw("3-3 2-2")
    ann.do(cmd.Freeze, "a check")
    game.throw("4-4 3-3")
    assert findings(game, 2) == []
