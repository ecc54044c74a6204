"""The books, against sums that are made straight from the events."""

import csv
import json
import random
from collections import Counter, defaultdict
from datetime import date, timedelta
from itertools import pairwise

import openpyxl
import pytest
from msgspec.structs import asdict, replace

from craps.domain import commands as cmd
from craps.domain import events as ev
from craps.domain.clock import later
from craps.domain.errors import Refusal
from craps.projections import projector
from craps.projections.analytics.stats import AskStats, stats
from craps.projections.requests import END_OF_TIME
from craps.services.features.back_office import asking
from craps.services.features.back_office import books as ledger
from craps.services.features.back_office.books import PeriodBooks
from craps.services.people.times import read_span
from craps.services.store import opened
from craps.services.store.event_store import decode_entry
from tests.back_office.play import projected
from tests.compatibility import rows as recorded_rows
from tests.projections.casino import Casino, casino_over_days
from tests.support.servers import Backend

BALANCES = ("opening", "closing", "open_at_start", "open_at_end")


def changes(event):
    """Whose figures the event changes, and how. It is written out here, apart from the product's postings."""
    player, table = ("player", getattr(event, "player", None)), ("table", getattr(event, "table", None))
    match event:
        case ev.Deposited(amount=n):
            yield player, {"held": n, "deposited": n}
        case ev.Withdrawn(amount=n):
            yield player, {"held": -n, "withdrawn": n}
        case ev.VaultFunded(amount=n) | ev.VaultSkimmed(amount=n):
            name, n_in = ("funded", n) if type(event) is ev.VaultFunded else ("skimmed", -n)
            yield table, {"held": n_in, "transferred": n_in} if player[1] else {"held": n_in, name: n}
            if player[1]:
                yield player, {"held": -n_in, "transferred": -n_in}
        case ev.PayoutAdjusted(amount=n):
            yield player, {"held": n, "adjusted": n}
            yield table, {"held": -n, "adjusted": n}
        case ev.BetPlaced():
            n = event.amount + event.fee
            yield player, {"held": -n, "wagered": n, "open": n}
            yield table, {"held": n, "wagered": n, "open": n}
        case ev.BetSettled(payout=n):
            left = 0 if event.stays else n - event.net
            both = {"paid": n, "open": -left, "shortfall": event.due - n}
            both["forfeited"] = left if event.outcome == "forfeited" else 0
            yield player, {"held": n, "result": event.net, **both}
            yield table, {"held": -n, "result": -event.net, **both}


def expected(moves, by, start, end):
    rows = defaultdict(Counter)
    for at, (side, name), change in moves:
        if side == by and at < end:
            row, held, riding = rows[name], change["held"], change.get("open", 0)
            row.update(closing=held, open_at_end=riding)
            if at < start:
                row.update(opening=held, open_at_start=riding)
            else:
                row.update({name: n for name, n in change.items() if name not in ("held", "open")})
    return {name: figures for name, row in rows.items() if (figures := {k: n for k, n in row.items() if n})}


def closed(store, reader, by, start, end):
    rows = map(asdict, PeriodBooks(store, reader, start or "", end or END_OF_TIME).page(by, "", 1000).rows)
    return {row.pop(by): {name: n for name, n in row.items() if n} for row in rows}


@pytest.mark.parametrize(
    ("tz", "first_day", "hours"),
    [
        ("Europe/Rome", "2027-03-27", 23),
        ("America/St_Johns", "2026-10-30", 25),
        ("Australia/Lord_Howe", "2027-04-02", 24.5),
        ("Asia/Kathmandu", "2026-12-30", 24),
    ],
)
def test_for_random_play_the_books_equal_the_events_and_days_add_up_to_months(
    stored, monkeypatch, tz, first_day, hours
):
    store, read_models = stored
    casino = casino_over_days(first_day)
    seen = {type(event) for event in casino.events}
    assert seen >= {ev.VaultBusted, ev.RoundExpired, ev.PayoutAdjusted}
    assert any(type(e) is ev.BankrollChanged and e.transfer for e in casino.events)
    assert any(type(e) is ev.RoundStarted and e.carried for e in casino.events)
    assert any(one.at > other.at for one, other in pairwise(casino.events))
    moves = [(event.at, *change) for event in casino.events for change in changes(event)]
    monkeypatch.setattr(projector, "BATCH_EVENTS", 400)
    casino.again().save(store)
    read_models.catch_up(store)
    days = [read_span(str(date.fromisoformat(first_day) + timedelta(n)), tz) for n in range(-1, 7)]
    assert any(later(day.start, hours * 3600) == day.end for day in days)
    pick = random.Random(tz)
    moments = [sorted(event.at for event in pick.sample(casino.events, 2)) for _ in range(6)]
    with read_models.reading() as reader:
        for by in ("player", "table"):
            for start, end, *_ in [*moments, ("", moments[0][1]), (moments[0][0], END_OF_TIME)]:
                assert closed(store, reader, by, start, end) == expected(moves, by, start, end)
            daily = [closed(store, reader, by, day.start, day.end) for day in days]
            assert daily == [expected(moves, by, day.start, day.end) for day in days]
            for before, after in pairwise(daily):
                for name, row in after.items():
                    assert row.get("opening") == before.get(name, {}).get("closing")
            total = Counter()
            for month in {str(date.fromisoformat(first_day) + timedelta(n))[:7] for n in (-1, 6)}:
                for name, row in closed(store, reader, by, *read_span(month, tz)[:2]).items():
                    total.update({(name, k): n for k, n in row.items() if k not in BALANCES})
            for name, row in (item for day in daily for item in day.items()):
                total.subtract({(name, k): n for k, n in row.items() if k not in BALANCES})
            assert total
            assert not any(total.values())
        # The statistics give the same result for each of the zone's days.
        for player in (None, "ann"):
            found = stats(reader, AskStats(by=("day",), player=player, tz=tz)).rows
            for day in found:
                rows = expected(moves, "player", *read_span(day.day, tz)[:2])
                mine = [row for name, row in rows.items() if player in (None, name)]
                assert day.total == -sum(row.get("result", 0) + row.get("adjusted", 0) for row in mine)
            assert len(found) > 3


def test_a_closed_period_stays_as_it_was_and_pages_give_each_row_once(stored, monkeypatch):
    store, read_models = stored
    casino = Casino()
    game = casino.open("t", "vault")
    players = [game.player(f"p{n:02}") for n in range(12)]
    for player in players[2:9]:
        player.do(cmd.Withdraw, None, True)
    game.wait(86_400)
    players[0].bet("field", 10)
    period = "2027-01-06T00:00:00.000000Z", later(casino.now, 1)
    monkeypatch.setattr(ledger, "_HOLDERS_AT_ONCE", 2)
    monkeypatch.setattr(ledger, "MAX_HOLDERS_READ", 4)

    def rows(limit):
        with projected(stored, casino) as reader:
            found, after = [], ""
            while after is not None:
                page = PeriodBooks(store, reader, *period).page("player", after, limit)
                found, after = found + page.rows, page.next
                assert len(page.rows) <= limit
            return found

    before = rows(100)
    assert [row.player for row in before] == ["p00", "p01", "p09", "p10", "p11"]
    game.wait(1)
    game.player("newcomer")
    game.throw("6-6")
    game.do(cmd.Adjust, "p00", 1, 5, "late")
    assert rows(1) == rows(3) == before
    with read_models.reading() as reader, pytest.raises(Refusal, match="on a quarter of an hour"):
        PeriodBooks(store, reader, *period, most_events=2)


def small_casino():
    casino = Casino()
    game = casino.open("-t", "vault")
    game.player("007", 10**15 - 100).bet("field", 10)
    game.throw("6-6")
    game.players[0].do(cmd.Withdraw, 10**14)
    game.players[0].do(cmd.Deposit, 10**14 - 1)
    return casino


@pytest.mark.parametrize(
    ("kind", "field", "sides"),
    [
        (ev.BetSettled, "payout", {"player": -1, "table": 1}),
        (ev.BankrollChanged, "change", {"table": -2}),
        (ev.Withdrawn, "amount", {"player": 1}),
    ],
)
def test_events_that_disagree_give_a_difference_and_status_1(craps, tmp_path, kind, field, sides):
    casino = small_casino()
    casino.commands = [
        [replace(e, **{field: getattr(e, field) + 1}) if type(e) is kind else e for e in command]
        for command in casino.commands
    ]
    with opened(tmp_path, None, create=True) as (store, _):
        casino.save(store)
    for by, difference in sides.items():
        status, out, err = craps("books", "--by", by, "--json", data=tmp_path)
        assert (status, json.loads(out)["rows"][0]["difference"]) == (1, difference)
        assert "do not balance" in err


def test_the_table_json_csv_and_spreadsheet_say_the_same(craps, tmp_path, monkeypatch):
    with opened(tmp_path, None, create=True) as (store, _):
        small_casino().save(store)
    monkeypatch.setenv("CRAPS_TZ", "Asia/Kolkata")
    files = "--csv", tmp_path / "b.csv", "--xlsx", tmp_path / "b.xlsx"
    for _ in range(2):  # It may write over its own files.
        status, out, _ = craps("books", "--day", "5 Jan 2027", "--json", *files, data=tmp_path)
    printed = json.loads(out)
    (row,) = printed.pop("rows")
    assert (status, printed) == (
        0,
        {"from": "2027-01-04T18:30:00.000000Z", "to": "2027-01-05T18:30:00.000000Z"},
    )
    assert (row["player"], row["wagered"], row["paid"], row["result"]) == ("007", 10, 40, 30)
    with (tmp_path / "b.csv").open() as file:
        assert list(csv.DictReader(file)) == [{name: str(value) for name, value in (row | printed).items()}]
    headings, cells = openpyxl.load_workbook(tmp_path / "b.xlsx")["books"].values
    assert dict(zip(headings, cells, strict=True)) == row | {"deposited": str(row["deposited"])}  # 16 digits.
    out = craps("books", "--month", "2027-01", "--by", "table", data=tmp_path)[1]
    assert "from 2027-01-01 00:00:00 up to 2027-02-01 00:00:00 (Asia/Kolkata)" in out
    assert out.splitlines()[3].split() == ["-t", "0", "1,000,000", "0", "10", "40", "999,970", "-30", "0"]
    for flag, other in (("--csv", "b.xlsx"), ("--xlsx", "b.csv"), ("--csv", "events.sqlite3")):
        before = (tmp_path / other).read_bytes()
        assert craps("books", flag, tmp_path / other, data=tmp_path)[0] == 2
        assert (tmp_path / other).read_bytes() == before


def test_people_see_the_currency_and_programs_get_whole_units(craps, tmp_path):
    with Backend(data := tmp_path / "data", args=("--currency", "EUR")) as backend:
        assert craps("deposit", "ann", 123_405, "--nats", backend.url, data=False)[0] == 0
        heading, _, _, row, _ = craps("books", "--nats", backend.url, data=False)[1].splitlines()
    assert (heading.endswith(", in EUR"), row.split()[:3]) == (True, ["ann", "0.00", "1,234.05"])
    out = craps("books", "--csv", tmp_path / "b.csv", "--xlsx", tmp_path / "b.xlsx", "--json", data=data)[1]
    book = openpyxl.load_workbook(tmp_path / "b.xlsx")
    assert (book["books"]["C2"].value, book["books"]["C2"].number_format) == (1234.05, "#,##0.00")
    assert ("currency", "EUR") in book["totals"].values
    assert json.loads(out)["rows"][0]["deposited"] == 123_405
    assert "ann,0,123405," in (tmp_path / "b.csv").read_text()


def test_a_store_of_release_1_is_read_and_left_as_it_is(craps, tmp_path):
    recorded_rows.load(data := tmp_path / "data", None)
    status, out, _ = craps("books", "--json", data=data)
    with opened(data, None) as (store, read_models):
        assert (status, store.format, read_models.exists()) == (0, 1, False)
        events = [decode_entry(entry) for entry in store.entries(0, 10**6)]
    stated = {event.player: event.balance for event in events if hasattr(event, "balance")}
    assert {row["player"]: row["closing"] for row in json.loads(out)["rows"]} == stated != {}


@pytest.mark.parametrize("projected", [True, False], ids=["up to date", "behind"])
def test_a_database_login_that_cannot_write_gets_the_same_books(
    craps, postgres, tmp_path, monkeypatch, projected
):
    db, casino = postgres.new_database(), small_casino()
    monkeypatch.setattr(asking, "_PROJECTOR_SECONDS", 0.1)
    with opened(tmp_path, db, create=True) as (store, read_models):
        casino.save(store, commands=None if projected else 2)
        read_models.catch_up(store)
        casino.save(store)
    read_only = f"{db}{'&' if '?' in db else '?'}options=-cdefault_transaction_read_only%3Don"
    first = craps("books", "--json", "--db", read_only, data=tmp_path)
    assert first == craps("books", "--json", "--db", db, data=tmp_path)
    assert json.loads(first[1])["rows"][0]["closing"] == casino.accounts["007"].balance
