"""The game's known figures, which the settlement code must give exactly."""

from fractions import Fraction

import pytest

from craps.domain.bets.edges import (
    edge_of,
    edges,
    expectation,
    player_edges,
    rolls_per_decision,
    rolls_per_hand,
)
from craps.domain.dice import ALL_THROWS
from tests.support.play import RULEBOOKS, Game, named

AMERICAN = RULEBOOKS["american"]
EDGES = {
    "7/495": "pass_line, come",
    "3/220": "dont_pass, dont_come",
    "1/36": "field",
    "1/66": "place 6, place 8",
    "1/25": "place 5, place 9",
    "1/15": "place 4, place 10",
    "0": "pass_odds, come_odds, dont_pass_odds, dont_come_odds",
    "1/21": "buy",
    "1/60": "lay 4, lay 10",
    "1/50": "lay 5, lay 9",
    "1/44": "lay 6, lay 8",
    "1/6": "any_seven",
    "1/9": "any_craps, prop 3, prop 11, hop, hardway 4, hardway 10, c_and_e",
    "5/36": "prop 2, prop 12, hop double",
    "1/11": "hardway 6, hardway 8, big",
    "1/33": "place_to_lose 4, place_to_lose 10",
    "1/40": "place_to_lose 5, place_to_lose 9",
    "1/55": "place_to_lose 6, place_to_lose 8",
    "1/8": "horn",
    "2/15": "world",
    "139241/760760": "small, tall",
}
KNOWN = {bet: Fraction(edge) for edge, bets in EDGES.items() for bet in bets.split(", ")}


@pytest.mark.parametrize("book", ["vault", "italian", "american"])
def test_every_bet_has_its_known_edge(book):
    found = edges(RULEBOOKS[book])
    assert {edge.kind for edge in found} == set(RULEBOOKS[book].bets)
    for edge in found:
        if edge.kind in ("all", "fire"):
            assert f"{float(edge.edge):.2%}" == {"all": "20.61%", "fire": "20.76%"}[edge.kind]
        else:
            on = "double" if edge.dice and edge.dice[0] == edge.dice[1] else edge.number
            assert edge.edge == KNOWN.get(f"{edge.kind} {on}", KNOWN.get(edge.kind)), edge


@pytest.mark.parametrize(
    ("bets", "chance"),
    [
        ("pass_line, come", "244/495"),
        ("dont_pass, dont_come", "949/1980"),
        ("field", "4/9"),
        ("place 6, place 8", "5/11"),
        ("place 5, place 9", "2/5"),
        ("place 4, place 10", "1/3"),
    ],
)
def test_the_main_bets_have_their_known_chances(bets, chance):
    for bet in bets.split(", "):
        assert edge_of(AMERICAN, **named(bet)).chance == Fraction(chance)


def test_crapless_has_its_own_line_edge_and_fair_odds_on_every_point():
    found = edges(RULEBOOKS["crapless"])
    assert {edge.edge for edge in found if edge.kind in ("pass_line", "come")} == {Fraction(373, 6930)}
    assert [edge.edge for edge in found if edge.kind.endswith("odds")] == [0] * 20


def test_a_decision_and_a_hand_have_their_known_lengths():
    assert rolls_per_decision(AMERICAN, "pass_line") == Fraction(557, 165)
    assert rolls_per_hand(AMERICAN) == Fraction(1671, 196)


@pytest.mark.parametrize("book", RULEBOOKS)
def test_no_built_in_rulebook_gives_players_an_edge(book):
    assert list(player_edges(RULEBOOKS[book])) == []


@pytest.mark.parametrize(
    ("bet", "stake", "edge"),
    [("place 6", 6, "1/66"), ("place 6", 5, "1/11"), ("buy 4", 1, "1/2"), ("pass_odds 5", 1, "1/5")],
)
def test_rounding_raises_the_edge_at_an_awkward_stake(bet, stake, edge):
    assert edge_of(AMERICAN, stake=stake, **named(bet)).edge == Fraction(edge)


def test_a_stake_is_raised_to_the_bets_multiple():
    assert edge_of(AMERICAN, "horn", stake=5).stake == 8


@pytest.mark.parametrize(
    "bet", ["field", "world", "hop 2-3", "hardway 6", "buy 5", "lay 6", "place 8", "come 9"]
)
def test_the_mean_and_variance_are_those_of_a_real_table(bet):
    nets = []
    for a, b in ALL_THROWS:
        game = Game("american")
        game.throw("2-2")
        game.player("ann").bet(bet, 35)
        nets += [event.net for event in game.throw(f"{a}-{b}") if hasattr(event, "net")]
    mean = Fraction(sum(nets), len(nets))
    variance = sum((net - mean) ** 2 for net in nets) / len(nets)
    name = tuple(map(named(bet).get, ("kind", "number", "dice")))
    assert expectation(AMERICAN, name, 35) == (mean, variance)


def test_a_line_bet_or_odds_can_start_on_the_point():
    assert expectation(AMERICAN, ("pass_line", None, None), 3, point=4) == (-1, 8)
    assert expectation(AMERICAN, ("pass_odds", None, None), 3, point=4) == (0, 18)
    with pytest.raises(ValueError, match="depends on its number"):
        expectation(AMERICAN, ("pass_odds", None, None), 3)
