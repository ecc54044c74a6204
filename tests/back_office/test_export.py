import csv
import fcntl
import json
import os
import shutil
import sys
from hashlib import sha256
from itertools import count, pairwise
from pathlib import Path

import pytest

from craps.domain import commands as cmd
from craps.domain import events as ev
from craps.projections.analytics.stats import AskStats, stats
from craps.services.features.back_office.export import export_to
from craps.services.features.back_office.flat_tables import tables_for
from craps.services.runtime.errors import SetupError
from craps.services.store import opened
from craps.services.store.identity import StoreMode
from craps.services.store.keyring import Keyring
from tests.back_office.play import SECRETS, through_views
from tests.projections.casino import Casino, casino_over_days
from tests.support.play import SEEDS, START
from tests.support.tools import CHECKOUT

FORMATS = ["parquet", "csv", "jsonl"]
TABLES = tables_for(test_store=False, player=None)


@pytest.fixture
def store(tmp_path_factory):
    with opened(tmp_path_factory.mktemp("store"), None, create=True) as (store, _):
        yield store


def lines(folder, parts="*"):
    return {
        name: [
            line
            for part in sorted(folder.glob(f"{name}/{parts}.jsonl"))
            for line in part.read_bytes().split(b"\n")[:-1]
        ]
        for name in TABLES
    }


@pytest.mark.parametrize("format", FORMATS)
def test_duckdb_reads_the_tables_and_the_money_adds_up(store, played, tmp_path, format):
    played.again().save(store)
    done = export_to(store, tmp_path, format, part_events=700)

    def ask(sql):
        return through_views(tmp_path, sql)

    assert dict(
        ask("SELECT player, sum(bankroll_change) FROM movements WHERE player NOTNULL GROUP BY 1")
    ) == {name: account.balance for name, account in played.accounts.items()}
    assert dict(
        ask("SELECT table_name, sum(vault_change) FROM movements WHERE table_name NOTNULL GROUP BY 1")
    ) == {name: game.vault for name, game in played.tables.items()}
    settled = [event for event in played.events if type(event) is ev.BetSettled]
    assert ask("SELECT player, kind, number, stake, stays, net FROM bets ORDER BY position") == [
        (bet.player, bet.kind, bet.number, bet.stake, bet.stays, bet.net) for bet in settled
    ]
    rolls = [event for event in played.events if type(event) is ev.DiceRolled]
    when = "strftime(make_timestamp(epoch_us(time)), '%Y-%m-%dT%H:%M:%S.%fZ')"
    assert ask(f"SELECT {when}, die1, die2, client_seed FROM rolls ORDER BY position") == [
        (roll.at, *roll.dice, roll.client_seed or (None if format == "csv" else roll.client_seed))
        for roll in rolls
    ]
    assert (done.rows["bets"], done.rows["rolls"]) == (len(settled), len(rolls))


def test_running_again_adds_only_what_is_new(stored, played, tmp_path_factory):
    store, history = stored[0], played.again()
    folder, whole, rest = (tmp_path_factory.mktemp("export") for _ in range(3))
    history.save(store, commands=400)
    first = export_to(store, folder, "jsonl", part_events=300)
    early = lines(folder, "0*")
    history.save(store)
    export_to(store, folder, part_events=300)
    assert export_to(store, folder).rows == dict.fromkeys(TABLES, 0)
    export_to(store, whole, "jsonl")
    assert lines(folder) == lines(whole)
    export_to(store, rest, "jsonl", after=first.position)
    assert {name: early[name] + later for name, later in lines(rest).items()} == lines(whole)


class Crash(BaseException):
    pass


def test_a_crash_at_any_step_leaves_no_gap_and_no_repeat(store, played, tmp_path, monkeypatch):
    history, replace = played.again(), Path.replace
    monkeypatch.setattr(os, "fsync", lambda _: None)  # Only for speed.
    history.save(store, commands=60)
    crashed = []
    for step in count():
        calls = count()

        def replace_or_crash(path, target, step=step, calls=calls):
            if next(calls) == step:
                raise Crash
            return replace(path, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", replace_or_crash)
            try:
                export_to(store, tmp_path / str(step), "jsonl", part_events=50)
                break
            except Crash:
                crashed.append(tmp_path / str(step))
    assert len(crashed) > 8
    history.save(store, commands=60)  # The part that was cut short is longer the second time.
    export_to(store, tmp_path / "whole", "jsonl")
    for folder in crashed:
        export_to(store, folder, "jsonl", part_events=80)
        assert lines(folder) == lines(tmp_path / "whole")


def test_text_in_csv_cannot_become_a_formula_and_stays_as_typed_elsewhere(store, tmp_path):
    texts = ["=1+1", "+1", "-1", "@A1", "\t=1", " =1", "\r=1", "'a", "a;=1", 'a,"b"\n=1', "é\0"]
    casino = Casino()
    game = casino.open("-t", "vault", dice_source="fair")
    ann = game.player("-ann")
    for text in texts:
        ann.bet("field", 1)
        ann.roll(client_seed=text)
        game.do(cmd.Adjust, "-ann", 1, -1, text)
    casino.save(store)
    for format in FORMATS:
        export_to(store, tmp_path / format, format)
    for format in ("parquet", "jsonl"):
        assert through_views(tmp_path / format, "SELECT client_seed FROM rolls") == [(t,) for t in texts]
    with next(tmp_path.glob("csv/movements/*.csv")).open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["movement"] == "adjustment"]
    assert [row["reason"] for row in rows] == [
        *("'=1+1", "'+1", "'-1", "'@A1", "'\t'=1", "' =1", "'\r'=1", "''a", "a;'=1", 'a,"b"\n\'=1', "é\0")
    ]
    assert {(row["table_name"], row["player"], row["bankroll_change"]) for row in rows} == {
        ("'-t", "'-ann", "-1")
    }
    assert through_views(tmp_path / "csv", "SELECT count(*) FROM rolls") == [(len(texts),)]


def test_an_export_holds_no_live_seed_nor_what_it_is_made_from(store, tmp_path):
    casino = Casino()
    game = casino.open("t", "vault", dice_source="fair")
    ann = game.player("ann")
    while ann.layout.point is None:
        ann.bet("pass_line", 5)
        ann.roll()
    casino.save(store)
    export_to(store, tmp_path, "jsonl")
    text = b"".join(line for table in lines(tmp_path).values() for line in table).decode()
    assert '"point_after":' in text
    assert SEEDS.seed(SEEDS.fresh, "t", ann.layout.round).hex() not in text
    assert SEEDS.fresh.salt not in text


def test_a_folder_is_never_mixed(store, played, tmp_path, tmp_path_factory):
    played.again().save(store, commands=50)
    export_to(store, tmp_path, "jsonl")
    before = lines(tmp_path)
    with pytest.raises(SetupError, match="holds an export as jsonl"):
        export_to(store, tmp_path, "csv")
    with pytest.raises(SetupError, match="leave out --after"):
        export_to(store, tmp_path, after=3)
    with pytest.raises(SetupError, match="has files in it"):
        export_to(store, tmp_path / "movements")
    with opened(tmp_path_factory.mktemp("other"), None, create=True) as (other, _):
        with pytest.raises(SetupError, match="from another store"):
            export_to(other, tmp_path)
        with pytest.raises(SetupError, match="past the store's last position"):
            export_to(other, tmp_path / "new", after=5)
    holder = os.open(tmp_path, os.O_RDONLY)
    fcntl.flock(holder, fcntl.LOCK_EX)
    with pytest.raises(SetupError, match="another export"):
        export_to(store, tmp_path)
    os.close(holder)
    (tmp_path / "export.json").write_text(json.dumps({"format": "jsonl"}))
    with pytest.raises(SetupError, match="is damaged"):
        export_to(store, tmp_path)
    assert lines(tmp_path) == before


def test_parquet_without_its_extra_says_what_to_install(store, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(SetupError, match=r"craps-backend\[parquet\]"):
        export_to(store, tmp_path)
    assert export_to(store, tmp_path, "csv").format == "csv"


def test_the_query_in_the_docs_gives_the_hold_that_stats_gives(store, played, tmp_path, read):
    played.again().save(store)
    export_to(store, tmp_path)
    sql = (CHECKOUT / "docs/books.md").read_text().split("```sql")[1].split("```")[0]
    holds = {row[:2]: row[2:] for row in through_views(tmp_path, sql)}
    (field,) = stats(read(played), AskStats(kind="field")).rows
    assert holds["field", None] == pytest.approx((field.hold, field.expected_hold))


@pytest.mark.parametrize("format", FORMATS)
def test_the_views_give_many_small_parts_their_types_and_their_text(store, tmp_path, monkeypatch, format):
    folder, casino = tmp_path / "it's [a=1]", Casino()
    game = casino.open("2027-01-05", "vault", dice_source="fair")
    texts = ["1", "=1", "'a;'b", 'a,"b"\n=1\r', "\u202eevil\x1b[2J"]
    bond = game.player("007")
    casino.save(store)
    export_to(store, folder, format)
    empty = through_views(folder, "SELECT column_name, column_type FROM (DESCRIBE bets)")
    for text in texts:
        bond.bet("field", 1)
        bond.roll(client_seed=text)
        casino.save(store)
        export_to(store, folder)
    assert through_views(folder, "SELECT column_name, column_type FROM (DESCRIBE bets)") == empty
    assert through_views(folder, "SELECT DISTINCT table_name, player FROM bets") == [("2027-01-05", "007")]
    assert through_views(folder, "SELECT sum(bankroll_change) FROM movements") == [(game.balance("007"),)]
    if format != "parquet":
        assert not {"\u202e", "\x1b"} & {c for part in folder.glob("rolls/*") for c in part.read_text()}
    texts[-1] = "\\u202eevil\\u001b[2J" if format == "csv" else texts[-1]
    monkeypatch.chdir(folder := folder.rename(tmp_path / "moved"))
    assert through_views(folder, "SELECT client_seed FROM rolls ORDER BY position") == [(t,) for t in texts]


def test_one_players_export_has_all_of_theirs_and_nobody_elses(store, tmp_path):
    casino = casino_over_days("2027-03-27")
    casino.again().save(store)
    export_to(store, tmp_path, "jsonl", player="ann")
    text = "".join(part.read_text() for part in tmp_path.glob("*/*.jsonl"))
    assert not [other for other in ('"bob"', '"cat"', 'bob\\"', "seed_origin") if other in text]
    balance = casino.accounts["ann"].balance
    assert through_views(tmp_path, "SELECT sum(bankroll_change) FROM movements") == [(balance,)]
    own = [event for event in casino.events if getattr(event, "player", None) == "ann"]
    assert through_views(tmp_path, "SELECT count(*) FROM events WHERE type <> 'DiceRolled'") == [(len(own),)]
    with pytest.raises(SetupError, match="only the rows of ann"):
        export_to(store, tmp_path)


def test_each_round_has_its_commitment_and_once_it_has_ended_its_seed(store, played, tmp_path):
    played.again().save(store)
    export_to(store, tmp_path, part_events=500)
    sql = "SELECT table_name, round, commitment, server_seed, reason FROM rounds"
    rows = through_views(tmp_path, sql)
    ended = {(e.table, e.round): e.reason for e in played.events if type(e) is ev.RoundEnded}
    started = [(e.table, e.round) for e in played.events if type(e) is ev.RoundStarted]
    assert sorted((*row[:2], row[4]) for row in rows) == sorted((*key, ended.get(key)) for key in started)
    assert len(ended) < len(started)
    seeds = [(commitment, seed) for _, _, commitment, seed, reason in rows if commitment and reason]
    assert seeds and all(sha256(bytes.fromhex(seed)).hexdigest() == commitment for commitment, seed in seeds)
    assert not any(seed for *_, seed, reason in rows if reason is None)


def test_periods_share_out_the_rows_though_the_clock_steps_back(store, tmp_path):
    casino_over_days("2027-03-27").again().save(store)
    export_to(store, tmp_path / "whole", "jsonl")
    bounds = [None, "2027-03-28T07:07:07.000000Z", "2027-03-30T00:00:00.000000Z", None]
    whole = lines(tmp_path / "whole")
    for number, (start, end) in enumerate(pairwise(bounds)):
        export_to(store, tmp_path / str(number), "jsonl", period=(start, end))
        found = lines(tmp_path / str(number))
        assert found["rounds"]
        assert found == {
            name: [line for line in rows if (start or "") <= json.loads(line)["time"] < (end or "9")]
            for name, rows in whole.items()
        }
    with pytest.raises(SetupError, match="holds the period from 2027-03-30"):
        export_to(store, tmp_path / "2")


def test_a_folder_from_before_there_were_records_gains_them_whole(store, played, tmp_path):
    history, old = played.again(), tmp_path / "old"
    history.save(store, commands=400)
    export_to(store, old, "jsonl")
    shutil.rmtree(old / "rounds")
    mark = json.loads((old / "export.json").read_text())
    del mark["unfinished"]
    (old / "export.json").write_text(json.dumps(mark))
    history.save(store)
    export_to(store, old, part_events=300)
    export_to(store, tmp_path / "whole", "jsonl")
    assert lines(old) == lines(tmp_path / "whole")


@pytest.mark.parametrize("format", FORMATS)
def test_protections_are_exported_and_a_player_gets_nothing_of_staffs(dispute, craps, tmp_path, format):
    def exported(name, *flags):
        status, out, err = craps("export", tmp_path / name, "--format", format, *flags, data=dispute.data)
        assert status == 0, err
        tables = [*TABLES, *["events"] * bool(flags)]
        return out, repr(
            [through_views(tmp_path / name, f"SELECT COLUMNS(*)::TEXT FROM {t}") for t in tables]
        )

    _, everything = exported("all")
    assert [secret for secret in SECRETS if secret not in everything] == []
    sql = "SELECT protection, amount, year(excluded_until), reason, actor FROM protections ORDER BY position"
    assert through_views(tmp_path / "all", sql) == [
        ("limit", 500, None, None, None),
        ("freeze", None, None, "laundering", "samantha"),
        ("unfreeze", None, None, None, None),
        ("exclusion", None, 2099, None, None),
    ]
    said, own = exported("ann", "--player", "ann")
    assert [secret for secret in SECRETS if secret in own] == []
    assert "anns-bet" in own and "AccountFrozen" in own
    assert "staff's reasons" in said and "staff's reasons" in (tmp_path / "ann/export.json").read_text()


def test_a_test_stores_export_shows_which_dice_were_forced(store, tmp_path):
    Keyring(tmp_path, None).unlock(store, START, StoreMode(test=True))
    casino = Casino()
    game = casino.open("t", "vault", dice_source="fair")
    ann = game.player("ann")
    game.do(cmd.NextDice, ((6, 6),))
    for _ in range(2):
        ann.bet("field", 1)
        ann.roll()
    casino.save(store)
    export_to(store, tmp_path / "out", "csv")
    assert through_views(tmp_path / "out", "SELECT forced FROM rolls ORDER BY position") == [
        (True,),
        (False,),
    ]
