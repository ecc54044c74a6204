from itertools import cycle, islice

import pytest

from craps.projections import projector
from craps.projections.analytics import dice_health
from craps.projections.analytics.dice_health import AskDice, dice
from tests.back_office.play import fair, loaded, sticky, throw
from tests.projections.casino import Casino


def thrown(**tables):
    casino = Casino()
    for name, throws in tables.items():
        game = casino.open(name, "italian")
        for each in throws:
            game.wait(1, timer=False)
            throw(game, each)
    return casino


def verdicts(health):
    return health.faces.verdict, health.totals.verdict, health.pairs.verdict


@pytest.mark.parametrize(
    ("statistic", "freedom", "p"),
    [(3.841, 1, 0.05), (11.070, 5, 0.05), (20.515, 5, 0.001), (23.209, 10, 0.01), (39.252, 16, 0.001)],
)
def test_p_values_are_those_of_the_chi_square_tables(statistic, freedom, p):
    assert dice_health.chi_square_tail(statistic, freedom) == pytest.approx(p, rel=1e-3)


def test_the_statistics_are_pearsons():
    assert dice_health.fit([30, 70], [1, 3]) == (pytest.approx(25 / 25 + 25 / 75), 1)
    assert dice_health.independence([[10, 0, 20], [0, 0, 0], [20, 0, 10]]) == (pytest.approx(20 / 3), 1)
    assert dice_health.chi_square_tail(10**7, 16) == 0


def test_loaded_and_sticky_dice_are_flagged_and_fair_ones_are_not(read):
    sources = {"fair": fair(1), "loaded": loaded(1, six=2), "sticky": sticky(1, 0.2)}
    reader = read(thrown(**{name: islice(source, 1200) for name, source in sources.items()}))
    assert verdicts(dice(reader, AskDice(table="fair"))) == ("ok", "ok", "ok")
    assert verdicts(dice(reader, AskDice(table="loaded"))) == ("suspect", "suspect", "ok")
    assert verdicts(dice(reader, AskDice(table="sticky"))) == ("ok", "ok", "suspect")
    overall = dice(reader, AskDice())
    assert (overall.rolls, overall.pairs.samples, overall.verdict) == (3600, 3597, "suspect")


def test_a_dealer_who_calls_the_low_die_first_is_not_suspect(read):
    assert dice(read(thrown(t=map(sorted, islice(fair(2), 500)))), AskDice()).verdict == "ok"


def test_too_few_rolls_get_no_p_value(read):
    health = dice(read(thrown(t=[(6, 6)] * 20, idle=[])), AskDice())
    assert (health.verdict, health.faces.p, health.totals.p, health.pairs.p) == (
        "too_little_data",
        *[None] * 3,
    )
    assert (health.faces.counts, health.faces.samples) == ([0, 0, 0, 0, 0, 40], 40)


def test_pairs_follow_each_solo_players_own_dice_across_batches_and_days(stored, monkeypatch):
    store, read_models = stored
    casino = Casino()
    casino.now = "2027-01-05T23:59:50.000000Z"
    game = casino.open("t", "vault")
    players = {game.player("ann"): cycle([(1, 1), (3, 4)]), game.player("bob"): cycle([(6, 6)])}
    for _ in range(21):
        for player, throws in players.items():
            game.wait(1)
            player.bet("field", 1)
            throw(game, next(throws), player)
    casino.save(store)
    monkeypatch.setattr(projector, "BATCH_EVENTS", 10)
    read_models.catch_up(store)
    with read_models.reading() as reader:
        counts = dice(reader, AskDice()).pairs.counts
        assert dice(reader, AskDice(end="2027-01-06")).rolls == 9
    found = {(a, b): n for a, row in enumerate(counts) for b, n in enumerate(row) if n}
    assert found == {(0, 2): 10, (2, 0): 10, (4, 4): 20}


def test_the_serial_test_reads_only_the_latest_rolls(read, monkeypatch):
    reader = read(thrown(t=[(1, 1)] * 600 + [(3, 4)] * 900))
    assert dice(reader, AskDice()).pairs.samples == 1499
    monkeypatch.setattr(dice_health, "SERIAL_ROLLS", 100)
    health = dice(reader, AskDice())
    assert 99 <= health.pairs.samples == health.pairs.counts[2][2] < 900
    assert health.rolls == 1500
