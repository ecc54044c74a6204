"""A pruned store answers as one that never was, and play needs no archive."""

import json
import sqlite3
import threading
from contextlib import closing
from functools import partial

import msgspec
import pytest

from craps.domain.errors import Refusal
from craps.services.audit.whole import audit_store
from craps.services.features.back_office.export import export_to
from craps.services.followers.pruner import Pruner
from craps.services.messages.queries import QUERIES
from craps.services.ops.backup import back_up
from craps.services.runtime.clock import now
from craps.services.server.queries.answers import answers
from craps.services.server.queries.sources import Sources
from craps.services.store import ConflictError, StoreError, opened
from craps.services.store.archive.destinations import ArchiveError, Folder
from craps.services.store.database import NewRow
from tests.archive.house import PLAYERS, TABLES, ArchivedHouse, restored, rows_in
from tests.store.house import code_of, events_of, until, whole_log

FIELD = [{"kind": "field", "amount": 10}]


def questions(store):
    """Each is a function of a store and its read models."""

    def query(name, *names, **body):
        def ask(store, read_models):
            request = msgspec.convert(body, QUERIES[name].request)
            try:
                return msgspec.json.encode(
                    answers(read_models.models)[name](Sources(store, read_models), request, *names)
                )
            except Refusal as refusal:
                return refusal.code

        return ask

    found = [query("feed", limit=500), query("books"), query("stats")]
    found += [query("receipt", subject="craps.v1.cashier.ann.deposit", id="first")]
    for player in PLAYERS:
        found += [
            query("statement", player, detail=True),
            query("rounds", player),
            query("feed", player=player),
        ]
    for table in TABLES:
        found += [query("table_events", table), query("vault_statement", table), query("feed", table=table)]
        for number in {event["round"] for event in events_of(store, table) if event["type"] == "RoundEnded"}:
            found += [query("round", table, round=number), query("round_record", table, round=number)]
    for stream in ("t:solo", "a:bob", "a:nobody"):
        for after, limit in ((0, 1), (0, 2), (1, 5), (30, 1000), (10**6, 1)):
            versions = range(after, after + limit)
            found.append(partial(lambda *args: args[3].read(*args[:3]), stream, after, limit))
            found.append(partial(lambda *args: args[2].pick(*args[:2]), stream, versions))
            found.append(partial(lambda *args: args[2].positions(*args[:2]), stream, versions))
            found.append(partial(lambda *args: args[3].links(*args[:3]), after, limit, 90))
        found.append(partial(lambda name, store, _: store.read_many({name: 3}), stream))
        found.append(partial(lambda name, store, _: [*store.rows_of(name)], stream))
    return found


def exported(store, folder):
    export_to(store, folder, "jsonl")
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*/*.jsonl")}


@pytest.mark.parametrize("seed", range(2))
def test_every_answer_is_that_of_a_store_that_was_never_pruned(house, tmp_path, seed):
    house.chance.seed(seed)
    (tmp_path / "twin").mkdir()
    with opened(tmp_path / "twin", None, create=True) as (twin, twin_models):
        times, deleted = [], 0
        for _ in range(8):
            house.play(house.chance.randint(1, 60))
            times.append(now())
            with twin.database.writing() as session:
                session.copy_in(house.store.entries(twin.head(), 10**6, everything=True))
            if house.chance.random() < 0.7 or len(times) == 1:
                house.archive()
            deleted += house.prune(house.chance.choice(times[-3:]))
        assert deleted > len(whole_log(twin)) / 3
        house.read_models.rebuild(house.store)
        twin_models.catch_up(twin)
        assert whole_log(house.store) == whole_log(twin)
        asked = {ask: ask(twin, twin_models) for ask in questions(twin)}
        assert [ask(house.store, house.read_models) for ask in asked] == [*asked.values()]
        assert exported(house.store, tmp_path / "ours") == exported(twin, tmp_path / "theirs") != {}
        ours, theirs = audit_store(house.store, house.read_models), audit_store(twin, twin_models)
        assert (ours.problems, ours.events, ours.rounds) == ([], theirs.events, theirs.rounds)
        back_up(house.store, tmp_path / "backup", now())
        assert rows_in(tmp_path / "backup") == whole_log(twin)

    house.folder.rename(tmp_path / "away")
    with opened(house.data, house.db) as (store, read_models):
        refused = 0
        for ask, answer in asked.items():  # Never a shorter answer.
            try:
                assert ask(store, read_models) == answer
            except ArchiveError:
                refused += 1
        assert refused > 20


def test_play_goes_on_without_the_archive_even_at_a_worker_that_has_fallen_behind(house, tmp_path):
    house.play(30)
    with ArchivedHouse(house.data, house.db) as other:
        other.play(60)
        other.archive()
        other.prune()
    house.folder.rename(tmp_path / "away")
    with ArchivedHouse(house.data, house.db) as restarted:
        for worker in (house, restarted):
            for player in PLAYERS:
                worker.must(f"player.{player}.solo.bet", bets=FIELD)
                worker.must(f"player.{player}.solo.roll")
        again = "cashier.ann.deposit", {"id": "first", "amount": 10**5}
        old, new = restarted.together([again, ("cashier.ann.deposit", {"amount": 1})])
        assert (code_of(old), code_of(new), restarted.engine.trouble) == ("unavailable", "ok", None)
        assert "needs the archive" in old["error"]["message"] and str(tmp_path) not in json.dumps(old)
        (tmp_path / "away").rename(house.folder)
        assert restarted.together([again])[0]["balance"] == 10**5


def test_a_silent_archive_holds_commands_up_only_once_and_briefly(embedded, monkeypatch):
    embedded.play(30)
    embedded.archive()
    embedded.prune()
    answers, asked, get = threading.Event(), [], Folder.get
    monkeypatch.setattr(Folder, "get", lambda *args: (asked.append(1), answers.wait(), get(*args))[-1])
    with ArchivedHouse(embedded.data) as worker:
        worker.store.archive.patience_seconds = 0.05
        again = partial(worker.command, "cashier.ann.deposit", id="first", amount=10**5)
        assert ([code_of(again()) for _ in range(3)], len(asked)) == (["unavailable"] * 3, 1)
        answers.set()
        assert until(lambda: again()["ok"], 10)


def test_the_database_stops_growing(house):
    left = []
    for _ in range(3):
        house.play(0)
        for player in PLAYERS * 10:
            house.together(
                [
                    (f"player.{player}.solo.{verb}", body)
                    for verb, body in (("bet", {"bets": FIELD}), ("roll", {}), ("leave", {}))
                ]
            )
        house.must("player.ann.solo.bet", bets=FIELD)
        house.archive()
        house.prune()
        left.append(house.rows_left())
    assert max(left) - min(left) < 5 and max(left) < 40


def test_which_ids_are_remembered(house, tmp_path):
    house.play(0)
    sent = {
        "a deposit": ("cashier.bob.deposit", {"id": "1", "amount": 5}),
        "a refused withdrawal": ("cashier.bob.withdraw", {"id": "1", "amount": 10**5 + 100}),
        "a funding": ("operator.solo.fund", {"id": "1", "amount": 5}),
        "a player's latest bet": ("player.cy.solo.bet", {"id": "1", "bets": FIELD}),
        "an earlier bet": ("player.ann.solo.bet", {"id": "1", "bets": FIELD}),
        "a refused roll": ("player.bob.solo.roll", {"id": "1"}),
    }
    first = dict(zip(sent, house.together(sent.values()), strict=True))
    house.must("cashier.bob.deposit", amount=1000)
    house.bet("ann", "solo")
    house.bet("bob", "solo")
    house.must("operator.solo.fund", amount=1)
    house.archive()
    house.prune()
    again = dict(zip(sent, house.together(sent.values()), strict=True))
    assert [name for name in sent if again[name] != first[name]] == ["an earlier bet", "a refused roll"]

    # The log now has two receipts for each of those ids, and a restored store answers with the later.
    house.archive()
    with restored(house.folder, tmp_path / "new", house) as new:
        assert new.together(sent.values()) == [*again.values()]
        new.read_models.catch_up(new.store)
        assert audit_store(new.store, new.read_models).problems == []


def test_a_late_writer_cannot_take_a_version_that_was_pruned(house):
    house.play(40)
    house.archive()
    house.prune()
    topic, state = next(row[3:] for row in house.store.entries(0, 1000) if row[1:3] == ("a:ann", 2))
    kept = "SELECT 1 FROM stored_events WHERE originator_id = 'a:ann' AND originator_version = 2"
    assert not house.store.database.select(kept)
    with pytest.raises(ConflictError):
        house.store.append([NewRow("a:ann", 2, topic, state)])


def test_a_pruner_that_remembers_snapshots_which_a_restore_took_stops_and_then_goes_on(house):
    house.play(40)
    house.archive()
    before, pruner = whole_log(house.store), Pruner(house.store, house.store.archive.destination())
    pruner._identity = house.store.identity_version()
    pruner._snapshots = {row[1]: 10**6 for row in before}
    with pytest.raises(StoreError, match="append-only"):
        pruner.catch_up(now())
    pruner.catch_up(now())
    assert pruner.deleted and whole_log(house.store) == before


def test_the_database_itself_refuses_any_other_delete(house):
    house.play(40)
    house.archive()
    house.prune()
    house.must("cashier.ann.deposit", id="late", amount=1)
    house.must("cashier.ann.deposit", amount=1)
    newest, late = house.store.versions(["a:di"])["a:di"], house.store.head() - 2
    for which in (
        f"originator_id = 'a:di' AND originator_version = {newest}",
        f"{house.store.database.position} = {late}",
    ):
        with (
            pytest.raises((StoreError, ConflictError), match="append-only"),
            house.store.database.writing() as sql,
        ):
            sql.execute(f"DELETE FROM stored_events WHERE {which}")


def test_vacuum_gives_the_space_back_and_keeps_the_positions(embedded):
    embedded.play(300)
    before = whole_log(embedded.store)
    embedded.archive()
    embedded.prune()
    with closing(sqlite3.connect(embedded.data / "events.sqlite3")) as sql:
        pages = sql.execute("PRAGMA page_count").fetchone()[0]
        sql.execute("VACUUM")
        assert sql.execute("PRAGMA page_count").fetchone()[0] < pages / 2
    assert whole_log(embedded.store) == before
    embedded.must("player.ann.solo.bet", bets=FIELD)
