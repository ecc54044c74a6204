from fractions import Fraction
from statistics import fmean

import pytest
from msgspec import convert
from msgspec.structs import replace

from benchmarks.analytics import run
from craps.domain import commands as cmd
from craps.domain.events import BetSettled
from craps.projections.analytics.stats import AskStats, stats
from craps.services.features.back_office.report import every_group
from tests.back_office.play import fair, loaded, throw
from tests.projections.casino import Casino
from tests.support.play import RULEBOOKS


def ask(reader, **fields):
    return stats(reader, convert(fields, AskStats))


def one(reader, **fields):
    (figures,) = ask(reader, **fields).rows
    return figures


@pytest.fixture
def casino():
    return Casino()


@pytest.fixture
def game(casino):
    return casino.open("t", "american")


@pytest.mark.parametrize(
    ("bet", "stake", "throws", "edge"),
    [
        ("pass_line", 10, "2-2 2-2", "7/495"),
        ("dont_pass", 10, "6-6", "3/220"),
        ("field", 10, "1-1", "1/36"),
        ("place 6", 6, "2-2 3-3", "1/66"),
        ("place 6", 5, "2-2 3-3", "1/11"),  # Rounding makes it even money.
        ("buy 4", 20, "3-3 2-2", "1/20"),  # Of the stake; 1/21 of stake and commission.
        ("lay 4", 120, "3-4", "1/60"),
        ("hop 2-2", 1, "2-2", "5/36"),
        ("hardway 8", 3, "2-2 5-3", "1/11"),
        ("small", 5, "3-4", "139241/760760"),
    ],
)
def test_the_expected_hold_is_the_exact_edge_at_that_stake(casino, game, read, bet, stake, throws, edge):
    ann = game.player("ann")
    ann.bet(bet, stake)
    game.throw(throws)
    figures = one(read(casino))
    assert (figures.bets, figures.decided, figures.house) == (1, stake, -ann.gain - sum(ann.stakes.values()))
    assert figures.expected_hold == pytest.approx(float(Fraction(edge)), abs=1e-6)


def test_odds_put_money_and_come_bets_are_priced_from_where_they_started(casino, game, read):
    ann = game.player("ann")
    ann.bet("pass_line", 495)
    game.throw("2-2")
    ann.bets({"pass_line": 30, "pass_odds": 40, "come": 990})
    game.throw("3-3 3-4")
    found = {row.kind: row.expected for row in ask(read(casino), by=["kind"]).rows}
    assert found == {"pass_line": 7 + 30 // 3, "pass_odds": 0, "come": 14}


@pytest.mark.parametrize(("on_each_raise", "commission"), [(False, 1), (True, 4)])
def test_a_raised_buy_counts_the_commission_that_it_paid(
    casino, read, monkeypatch, on_each_raise, commission
):
    if on_each_raise:
        rules = RULEBOOKS["american"]
        buy = replace(rules.bets["buy"], commission={}, commission_percent=5)
        monkeypatch.setitem(RULEBOOKS, "american", replace(rules, bets=rules.bets | {"buy": buy}))
    game = casino.open("t", "american")
    ann = game.player("ann")
    game.throw("3-3")
    for _ in range(4):
        ann.bet("buy 4", 5)
    game.throw("3-4")
    figures = one(read(casino))
    assert (figures.decided, figures.house, figures.expected) == (20, 20 + commission, commission)


def test_take_downs_count_for_nothing_and_a_bet_that_stays_once_a_decision(casino, game, read):
    ann = game.player("ann")
    game.throw("2-2")
    for _ in range(5):
        ann.bet("place 8", 600)
        ann.take_down("place 8")
    ann.bet("place 6", 12)
    ann.take_down("place 6", 6)
    game.throw("3-3 1-2 5-1 3-4")
    figures = one(read(casino))
    assert (figures.bets, figures.decided, figures.house, figures.total) == (3, 18, -8, -8)


def test_expiries_voids_busts_and_adjustments_are_apart_from_play(casino, read):
    game = casino.open("t", "vault", vault=10)
    ann = game.player("ann")
    ann.bet("field", 100)
    game.throw("6-6")  # 400 is due, and the vault holds 110.
    game.do(cmd.Fund, 1000)
    ann.bet("field", 20)
    game.wait(600)
    ann.bet("field", 7)
    game.do(cmd.Void, 3, "a fault", False)
    game.do(cmd.Adjust, "ann", 1, 50, "goodwill")
    reader = read(casino)
    figures = one(reader)
    assert (figures.bets, figures.decided, figures.house) == (1, 100, -300)
    assert (figures.shortfall, figures.forfeited, figures.expired, figures.adjusted) == (290, 27, 20, 50)
    assert figures.total == -ann.gain
    assert [(row.kind, row.adjusted) for row in ask(reader, by=["kind"]).rows] == [(None, 50), ("field", 0)]


def test_many_players_on_one_roll_are_no_more_evidence_than_one(casino, game, read):
    players = [game.player(f"p{n}") for n in range(16)]
    for _ in range(4):
        for player in players:
            player.bet("pass_line", 10)
        game.throw("3-4")
    reader = read(casino)
    assert one(reader).z == one(reader, kind="pass_line").z == one(reader, player="p0").z < -2
    assert one(reader).z > -2.1


def test_a_group_does_not_borrow_the_variance_of_other_kinds_on_its_rolls(casino, game, read):
    game.player("ann").bets({"any_seven": 600, "any_craps": 900})
    game.player("bob").bet("any_seven", 600)
    game.throw("2-2")
    reader = read(casino)
    seven, craps = 3000 * 5**0.5 / 6, 7200 * 8**0.5 / 9
    assert one(reader, player="ann", kind="any_seven").deviation == round(seven)
    assert one(reader, kind="any_seven").deviation == round(2 * seven)
    assert one(reader, player="ann").deviation == round(seven + craps)
    assert one(reader).deviation == round(2 * seven + craps)


def test_under_fair_dice_z_has_a_spread_of_about_one_though_bets_move_together(casino, read):
    dice = fair(5)
    for n in range(60):
        game = casino.open(f"t{n}", "american")
        players = [game.player(name) for name in ("ann", "bob")]
        for _ in range(40):
            if game.layout().point is None:
                for player in players:
                    player.bet("pass_line", 10)
            elif "pass_odds" not in players[0].stakes:
                players[0].bet("pass_odds", 20)
            throw(game, next(dice))
    scores = [row.z for row in ask(read(casino), by=["table"]).rows]
    assert 0.75 < fmean(z * z for z in scores) ** 0.5 < 1.25


@pytest.mark.parametrize("rulebook", ["vault", "italian", "american", "crapless"])
def test_every_bets_hold_agrees_with_its_exact_edge(rulebook):
    bets, dice, _ = run(rulebook, 3000)
    common = [bet for bet in bets if bet.bets >= 30]
    assert len(common) >= 10
    assert [(bet.kind, bet.player, bet.z) for bet in common if abs(bet.z) >= 4] == []
    assert dice.verdict == "ok"


def test_loaded_dice_show_in_the_hold(casino, game, read):
    ann, dice = game.player("ann", 10**6), loaded(1, six=2)
    for _ in range(600):
        ann.bet("field", 10)
        throw(game, next(dice))
    assert one(read(casino)).z < -4


def test_groups_add_up_and_pages_give_each_once(stored, played):
    store, read_models = stored
    played.again().save(store)
    read_models.catch_up(store)
    with read_models.reading() as reader:
        total = one(reader)
        for by in (["table"], ["day"], ["kind", "player"], ["player", "day", "table", "kind"]):
            whole = list(every_group(reader, AskStats(), *by))
            for column in ("bets", "decided", "house", "forfeited", "expired", "shortfall", "adjusted"):
                assert sum(getattr(row, column) for row in whole) == getattr(total, column) != 0
            paged, after = [], None
            while after or not paged:
                page = ask(reader, by=by, limit=7 if len(by) > 1 else 1, after=after)
                paged, after = paged + page.rows, page.next
            assert paged == whole
        first, second = ask(reader, by=["day"]).rows
        assert one(reader, to="2027-01-06").decided == first.decided
        assert one(reader, **{"from": "2027-01-06"}).decided == second.decided
        widened = ask(reader, **{"from": "2027-01-05T23:30:00Z", "to": "2027-01-05T23:31:00Z"})
        start, end = "2027-01-05T23:30:00.000000Z", "2027-01-05T23:45:00.000000Z"
        inside = [e for e in played.events if type(e) is BetSettled and start <= e.at < end]
        assert (widened.start, widened.end) == (start, end)
        assert (
            widened.rows[0].decided
            == sum(e.stake for e in inside if e.outcome in ("won", "lost", "pushed"))
            > 0
        )
        assert ask(reader, **{"from": "2027-01-05"}).start == "2027-01-05"
        nothing = one(reader, **{"from": "2030-01-01"})
        assert (nothing.bets, nothing.hold, nothing.z) == (0, None, None)
