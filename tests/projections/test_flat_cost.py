"""Queries whose work must not grow with history or with the tables in play, counted in SQLite's own steps."""

import pytest
from msgspec.structs import replace

from craps.domain.clock import later
from craps.projections import lobby, rounds
from craps.projections.analytics import books
from craps.projections.player_rounds import AskRounds, PlayerRoundRow, table_rounds
from craps.projections.player_rounds import rounds as player_rounds
from craps.projections.projector import Watermark
from craps.projections.requests import AskHistory
from craps.services.features.back_office.books import PeriodBooks
from craps.services.store import ReadModelStore, opened
from tests.support.play import START

SOON = later(START, 600)
DAY = "2027-01-04T23:00:00.000000Z", "2027-01-05T23:00:00.000000Z"
QUERIES = {
    "the timer": lambda reader: rounds.overdue(reader, START, 10) == {},
    "open rounds": lambda reader: len(player_rounds(reader, AskRounds(open=True), "ann").rounds) == 1,
    "a table's rounds": lambda reader: len(table_rounds(reader, AskHistory(limit=5), "t").rounds) == 5,
    "a label": lambda reader: lobby.table_names(reader, "", 10, {"owner": "ann"}) == ["t"],
    "a status": lambda reader: lobby.table_names(reader, "", 10, status="paused") == ["t"],
    "a day's books": lambda reader: len(PeriodBooks(None, reader, *DAY).page("player", "", 100).rows) == 1,
}


def rows(size):
    """One player's long history at one table, and many other tables in play."""
    found = {
        "rounds": [rounds.RoundRow("t", 10**6, "ann", START, None, None, 0, SOON)],
        "player_rounds": [PlayerRoundRow("t", 10**6, "ann", START)],
        "lobby": [lobby.LobbyRow("t", 5, False, False, True), lobby.LabelRow("t", 0, '["owner", "ann"]')],
        "books": [books.LedgerRow("a:ann", "", balance=size)],
    }
    for n in range(1, size):
        past = later(START, -86_400 * (n + 1))
        found["rounds"] += [
            rounds.RoundRow("t", n, "ann", past, past, "decided", 1, past),
            rounds.RoundRow(f"other{n}", 1, f"p{n}", START, None, None, 0, SOON),
            rounds.ClockRow(f"other{n}", 1, False, False, False, "", ""),
        ]
        found["player_rounds"].append(PlayerRoundRow("t", n, "ann", past))
        found["lobby"] += [
            lobby.LobbyRow(f"other{n}", 5, False, False, False),
            lobby.LabelRow(f"other{n}", 0, '["owner", "bob"]'),
        ]
        found["books"] += [books.LedgerRow("a:ann", slot, balance=1) for slot in (past[:10], f"q{past[:16]}")]
    return found


def steps(folder, size, renamed):
    with opened(folder, None, create=True) as (store, first):
        first.prepare(store)
        models = [replace(model, version=model.version + renamed) for model in first.models]
        read_models = ReadModelStore(first.database, models)
        read_models.prepare(store)
        assert read_models.commit(rows(size), Watermark(), Watermark(1))
        counted = dict.fromkeys(QUERIES, 0)
        with read_models.reading() as reader:
            connection = getattr(reader, "reader", reader).cursor.connection
            for name, query in QUERIES.items():
                connection.set_progress_handler(
                    lambda name=name: counted.update({name: counted[name] + 1}), 1
                )
                assert query(reader), name
            connection.set_progress_handler(None, 1)
        return counted


@pytest.mark.parametrize("renamed", [False, True], ids=["first version", "later version"])
def test_the_work_is_the_same_for_ten_as_for_thousands(tmp_path_factory, renamed):
    small, large = (steps(tmp_path_factory.mktemp("flat"), size, renamed) for size in (10, 3000))
    assert large == pytest.approx(small, rel=0.1)
