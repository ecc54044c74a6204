"""The read models say what the aggregates say."""

from collections import Counter

import pytest
from msgspec.structs import asdict

from craps.domain import commands as cmd
from craps.domain import events as ev
from craps.projections import lobby, projector, rounds
from craps.projections.analytics import vault_history
from craps.projections.analytics.stats import AskStats, stats
from craps.projections.bankroll import bankroll
from craps.projections.player_rounds import AskRounds, table_rounds
from craps.projections.player_rounds import rounds as player_rounds
from craps.projections.requests import END_OF_TIME, Ask, AskHistory, AskPage
from craps.projections.vault import vault
from tests.projections.casino import Casino, all_rows


def of_type(events, kind, **fields):
    return [e for e in events if type(e) is kind and all(getattr(e, k) == v for k, v in fields.items())]


def open_bets(*games):
    return [bet for game in games for layout in game.table.layouts.values() for bet in layout.bets.values()]


@pytest.fixture
def reader(stored, played, monkeypatch):
    store, read_models = stored
    monkeypatch.setattr(projector, "BATCH_EVENTS", 300)
    played.again().save(store)
    read_models.catch_up(store)
    with read_models.reading() as reader:
        yield reader


def test_the_random_play_has_every_way_that_money_moves(played):
    seen = Counter(type(event) for event in played.events)
    assert all(seen[kind] for kind in (ev.VaultBusted, ev.RoundExpired, ev.PayoutAdjusted, ev.VaultSkimmed))
    assert len({event.outcome for event in of_type(played.events, ev.BetSettled)}) == 5
    assert played.events[0].at[:10] < played.events[-1].at[:10]


def test_bankrolls_and_vaults_equal_the_aggregates(reader, played):
    events = played.events
    for name, account in played.accounts.items():
        found = bankroll(reader, Ask(), name)
        held = [bet for bet in open_bets(*played.tables.values()) if bet.player == name]
        assert (found.balance, found.at_stake) == (account.balance, sum(bet.stake for bet in held))
        cash = found.deposited - found.withdrawn + found.adjusted
        assert found.balance == cash - found.wagered + found.paid
        assert found.balance == cash + found.net - sum(bet.stake + bet.fee for bet in held)
        rolled = [
            e for e in of_type(events, ev.BetSettled, player=name) if e.roll and e.outcome != "returned"
        ]
        assert found.decided == sum(event.stake for event in rolled)
    for name, game in played.tables.items():
        found, table, held = vault(reader, Ask(), name), game.table, open_bets(game)
        assert (found.status, found.balance, found.liability) == (table.status, table.vault, table.liability)
        assert found.at_stake == sum(bet.stake for bet in held)
        assert found.busts == len(of_type(events, ev.VaultBusted, table=name))
        last = vault_history.histories(reader, [name], ("", END_OF_TIME))[name][-1]
        assert (last.balance, last.liability) == (table.vault, table.liability)
        (figures,) = stats(reader, AskStats(table=name)).rows
        on_layout = sum(bet.stake + bet.fee for bet in held)
        assert figures.total == table.vault - found.funded + found.skimmed - on_layout


def test_rounds_equal_the_aggregates(reader, played):
    for name, game in played.tables.items():
        found = rounds.open_rounds(reader, AskPage(), name).rounds
        assert [(r.round, r.rolls, r.deadline) for r in found] == [
            (number, layout.rolls, game.table.deadline(layout))
            for number, layout in sorted(game.table.layouts.items())
        ]
        for number in range(1, game.table.rounds + 2):
            versions = [event.version for event in game.events if ev.round_of(event) == number]
            assert rounds.versions_of(reader, name, number) == versions
    for name in played.accounts:
        found = player_rounds(reader, AskRounds(limit=1000), name).rounds
        totals = bankroll(reader, Ask(), name)
        for column in ("wagered", "paid", "net", "adjusted"):
            assert sum(getattr(one, column) for one in found) == getattr(totals, column)
        for one in found:
            own = [event for event in played.tables[one.table].events if ev.round_of(event) == one.round]
            assert one.rolls == len(of_type(own, ev.DiceRolled))
            assert one.reason == next((ended.reason for ended in of_type(own, ev.RoundEnded)), None)
            assert one.net == sum(event.net for event in of_type(own, ev.BetSettled, player=name))


def test_every_row_is_the_same_whatever_the_size_of_a_batch(stored, played, monkeypatch):
    store, read_models = stored
    played.again().save(store, commands=500)
    read_models.catch_up(store)
    at_once = all_rows(read_models)
    assert {name for name, rows in at_once.items() if not rows} <= {
        "wallet_pending",
        "idle_seats",
        "protected_players",
    }
    for size in (7, 150):
        monkeypatch.setattr(projector, "BATCH_EVENTS", size)
        read_models.rebuild(store)
        assert all_rows(read_models) == at_once


def test_money_that_comes_and_goes_within_a_batch_leaves_the_same_rows(stored, monkeypatch):
    store, read_models = stored
    casino = Casino()
    game = casino.open("t", "american", vault=0)
    game.do(cmd.Fund, 100)
    game.wait(1, timer=False)
    game.do(cmd.Skim, 100)
    casino.save(store)
    read_models.catch_up(store)
    at_once = all_rows(read_models)
    monkeypatch.setattr(projector, "BATCH_EVENTS", 1)
    read_models.rebuild(store)
    assert all_rows(read_models) == at_once


def test_totals_stay_exact_past_two_to_the_63(stored, monkeypatch):
    store, read_models = stored
    casino, most, times = Casino(), 10**15 - 1, 9300
    game = casino.open("t", "american", vault=10**14, max_bet=10**12)
    ann = game.player("ann", 10**13)
    for _ in range(3):
        ann.bet("any_seven", 10**12 - 1)
        game.throw("1-2")
    ann.do(cmd.Withdraw, None, True)
    for _ in range(times):
        game.wait(1, timer=False)
        ann.do(cmd.Deposit, most)
        ann.do(cmd.Withdraw, most)
    casino.save(store)
    read_models.catch_up(store)
    with read_models.reading() as reader:
        found = asdict(bankroll(reader, Ask(), "ann"))
        (figures,) = stats(reader, AskStats()).rows
    assert found["deposited"] == 10**13 + most * times > 2**63
    assert (found["withdrawn"], found["balance"]) == (found["deposited"] - 3 * (10**12 - 1), 0)
    assert (figures.house, figures.expected_hold, figures.z) == (3 * (10**12 - 1), 1 / 6, 0.775)
    summed = all_rows(read_models)
    monkeypatch.setattr(projector, "BATCH_EVENTS", 10**6)  # Now one change is past 2^63 by itself.
    read_models.rebuild(store)
    assert all_rows(read_models) == summed


def test_the_vault_history_of_a_period_starts_from_the_balance_before_it(stored):
    store, read_models = stored
    casino = Casino()
    game = casino.open("t", "vault", vault=1000)
    for _ in range(3):
        game.wait(86_400)
        game.do(cmd.Fund, 10)
    casino.save(store)
    read_models.catch_up(store)
    with read_models.reading() as reader:
        points = vault_history.histories(reader, ["t"], ("2027-01-06", "2027-01-08"))["t"]
        assert [(p.minute, p.balance) for p in points] == [
            ("2027-01-06T10:00", 1010),
            ("2027-01-07T10:00", 1020),
        ]
        assert vault_history.histories(reader, ["t"], ("2028-01-01", END_OF_TIME)) == {}


def test_a_tables_rounds_add_up_its_players_and_explain_carried_bets(reader, played):
    carried = 0
    for name, game in played.tables.items():
        whole = table_rounds(reader, AskHistory(limit=1000), name).rounds
        assert [one.round for one in whole] == list(range(1, game.table.rounds + 1))
        for one in whole:
            started = of_type(game.events, ev.RoundStarted, previous_round=one.round)
            layout = game.table.layouts.get(one.round)
            left = layout.bets.values() if layout else [bet for event in started for bet in event.carried]
            assert one.carried_out == sum(bet.stake + bet.fee for bet in left)
            assert one.net == sum(event.net for event in of_type(game.events, ev.BetSettled, round=one.round))
            carried += one.carried_in
        paged, after = [], None
        while after or not paged:
            page = table_rounds(reader, AskHistory(limit=9, after=after, newest_first=True), name)
            paged, after = paged + page.rounds, page.next
        assert paged == whole[::-1]
    assert carried > 0


def test_the_lobby_is_filtered_by_labels_and_status(stored):
    store, read_models = stored
    casino = Casino()
    sold = casino.open("a", "vault", {"district": "north", "owner": "bob"})
    casino.save(store)
    read_models.catch_up(store)
    sold.do(cmd.SetLabels, {"district": "north", "owner": "ann"})
    casino.open("b", "vault", {"district": "north"}).do(cmd.Pause)
    casino.open("c", "vault", {"district": "north\0 east", "owner": "ann"}).do(cmd.CloseTable)
    casino.save(store)
    read_models.catch_up(store)
    with read_models.reading() as reader:

        def names(after="", status=None, **labels):
            return "".join(lobby.table_names(reader, after, 10, labels, status))

        assert (names(), names("a"), names(district="north"), names("a", owner="ann")) == (
            "abc",
            "bc",
            "ab",
            "c",
        )
        assert (names(district="north", owner="ann"), names(district="ann"), names(owner="bob")) == (
            "a",
            "",
            "",
        )
        assert [names(status=status) for status in ("open", "paused", "closed", "busted")] == [*"abc", ""]
        assert names(status="paused", district="north") == "b"


def test_the_lobby_keeps_no_row_for_a_label_that_was_replaced(stored):
    store, read_models = stored
    casino = Casino()
    table = casino.open("a", "vault", {f"label{n}": "x" for n in range(32)})
    for labels in ({"owner": "ann", "district": "north"}, {"owner": "bob"}, {}):
        table.do(cmd.SetLabels, labels)
        casino.save(store)
        read_models.catch_up(store)
        with read_models.reading() as reader:
            assert lobby.labels_of(reader, "a") == labels
        assert len(all_rows(read_models)["labels"]) == len(labels)
