"""`audit --all` passes an honest store, and says where any other was changed."""

import json
import threading

import pytest
from msgspec.structs import replace

from benchmarks.history import History, build
from craps.domain import commands as cmd
from craps.domain import events as ev
from craps.services.audit import chains, whole
from craps.services.audit.round_reader import audit_round
from craps.services.audit.whole import audit_store
from craps.services.store.identity import KeyRetired
from craps.services.store.snapshots import Snapshot
from tests.audit.house import GameHouse, Intruder, play_at_random, play_to_the_end
from tests.support.play import types


@pytest.fixture
def played(tmp_path, db_url, same_dice):
    """Fair play at `solo`. At `t`, versions 3 to 7 are a field bet that wins, and 8 to 12 one that loses."""
    with GameHouse(tmp_path, db_url) as house:
        solo, game = house.open("solo", "vault"), house.open("t", "vault", dice_source="dealer")
        bob, ann = solo.player("bob"), game.player("ann", 1000)
        bob.bet("pass_line", 10)
        play_to_the_end(bob, client_seed="lucky")
        for dice in ("6-6", "3-4"):
            ann.bet("field", 10)
            game.throw(dice)
        house.read_models.catch_up(house.store)
        house.intruder, house.game, house.ann = Intruder(house.store), game, ann
        assert problems(house) == []
        yield house


def problems(house):
    return audit_store(house.store, house.read_models).problems


def says(house, *texts):
    """Each text is found in some problem, in the order of its pieces between "…"."""
    found = problems(house)
    for text in texts:
        assert any(all(piece in problem for piece in text.split("…")) for problem in found), (text, found)
    return found


def test_random_play_on_every_rulebook_passes_whole_and_round_by_round(tmp_path, db_url):
    with GameHouse(tmp_path, db_url) as house:
        games = play_at_random(house, 110, seed=2 if db_url else 1)
        games[0].do(cmd.Fund, 10**6)
        games[0].do(cmd.CloseTable)
        house.read_models.catch_up(house.store)
        (tmp_path / "seed.key").unlink()
        report = audit_store(house.store, house.read_models)
        assert (report.problems, report.notes, report.events) == ([], [], len(house.events))
        assert report.in_vaults == sum(table.vault for table in house.tables.values())
        assert report.in_bankrolls == sum(account.balance for account in house.accounts.values())
        for table in house.tables.values():
            for number in range(1, table.rounds + 1):
                assert audit_round(house.store, house.read_models, table.name, number).problems == []


def test_taking_out_all_of_more_than_the_largest_amount_passes(house):
    game = house.open("t", "vault", cmd.MAX_AMOUNT, dice_source="dealer")
    ann = game.player("ann", cmd.MAX_AMOUNT)
    ann.bet("field", 10)
    game.throw("1-2")
    assert ann.do(cmd.Withdraw, all=True)[0].amount == cmd.MAX_AMOUNT + 10
    ann = game.player("ann")
    ann.bet("field", 50)
    game.throw("3-4")
    assert game.do(cmd.Skim, all=True)[0].amount == cmd.MAX_AMOUNT + 40
    assert problems(house) == []


def test_an_edit_that_keeps_the_arithmetic_breaks_the_chain(played):
    played.intruder.edit("t:t", 10, dice=[4, 3])
    assert says(played, "table t: version 10 (position …does not match its hash link")[1:] == []
    assert audit_round(played.store, played.read_models, "t", 2).first_wrong == 10


def test_an_edited_payout_is_found_with_the_chain_recomputed(played):
    played.intruder.edit("t:t", 6, payout=400, due=400, net=390)
    played.intruder.rechain("t:t")
    found = says(played, "account ann: version 3: BankrollChanged has change 40…the rules give change 400")
    assert found[0].startswith("table t: round 1, version 6: BetSettled has due 400, payout 400, net 390")
    assert not any("hash link" in problem for problem in found)


def test_a_rewritten_client_seed_no_longer_gives_the_dice(played):
    rolled = next(event for event in played.events if isinstance(event, ev.DiceRolled))
    played.intruder.edit("t:solo", rolled.version, client_seed="another")
    played.intruder.rechain("t:solo")
    says(played, f"table solo: round 1, version {rolled.version}: roll 1 shows…and the seed gives")


def test_a_raised_deposit_disagrees_with_its_receipt_even_if_every_balance_follows(played):
    for version, event in enumerate(
        e for e in played.events if getattr(e, "balance", 0) and e.player == "ann"
    ):
        more = {} if version else {"amount": event.amount + 500}
        played.intruder.edit("a:ann", event.version, balance=event.balance + 500, **more)
    played.intruder.rechain("a:ann")
    says(played, "account ann: version 1: its receipt…a balance of 1000, and the events give 1500")


@pytest.mark.parametrize("rechained", [False, True])
def test_a_deleted_event_is_found(played, rechained):
    played.intruder.delete("t:t", 6)
    if rechained:
        played.intruder.rechain("t:t")
    else:
        says(played, "table t: version 7 (position …it follows version 5, so events are missing")
    says(
        played,
        "table t: round 1, version…the rules give …BetSettled",
        "account ann: version 3: BankrollChanged",
    )


def test_a_deleted_movement_is_missed_by_its_table_and_by_the_total(played):
    played.intruder.delete("a:ann", 4)
    says(
        played,
        "account ann: version 4: the BankrollChanged of -10 for table t version 9 is missing",
        "money: bankrolls and vaults hold 211010, and 211000 was brought in",
    )


def test_a_deleted_tail_leaves_a_receipt_that_names_it(played):
    for version in (10, 11, 12):
        played.intruder.delete("t:t", version)
    says(played, "receipts: position…names versions 10 to 12")


def test_a_tail_deleted_with_its_receipt_is_remembered_by_the_read_models(played):
    played.intruder.sql(
        f"DELETE FROM stored_events WHERE {played.intruder.position} > ?", played.store.head() - 4
    )
    says(played, "read model vault: it has seen events…that the store no longer has")


@pytest.mark.parametrize("rechained", [False, True])
def test_two_swapped_events_are_found(played, rechained):
    intruder = played.intruder
    rolled, settled = intruder.state("t:t", 5), intruder.state("t:t", 6)
    intruder.put("t:t", 5, settled)
    intruder.put("t:t", 6, rolled)
    if rechained:
        intruder.rechain("t:t")
    says(played, "table t: version 5 (position…holds the BetSettled", "table t: round 1…cannot be replayed")


def test_an_event_moved_to_the_end_of_the_store_is_out_of_order(played):
    position = played.intruder.position
    sql = f"UPDATE stored_events SET {position} = ? WHERE originator_id = 'a:ann' AND originator_version = 2"
    played.intruder.sql(sql, played.store.head() + 1)
    says(played, "account ann: version 2 (position…out of order: it follows version 4")


@pytest.mark.parametrize("rechained", [False, True])
def test_an_inserted_deposit_is_found(played, rechained):
    cause = ev.Cause("craps.v1.cashier.ann.deposit", "forged", None)
    played.intruder.insert("a:ann", ev.Deposited(5, played.now, cause, "ann", 500, 1520))
    if rechained:
        played.intruder.rechain("a:ann")
    found = says(played, "account ann: version 5: no receipt follows the command of Deposited")
    assert len(found) == (1 if rechained else 2)


def test_an_inserted_win_that_no_table_paid_is_found(played):
    played.intruder.insert("a:ann", ev.BankrollChanged(5, played.now, None, "ann", "t", 2, 12, 500, 1520))
    played.intruder.rechain("a:ann")
    says(
        played, "account ann: version 5: BankrollChanged moves 500, and table t version 12 does not", "money:"
    )


def test_unreadable_rows_are_named_and_the_pass_goes_on(played):
    played.intruder.put("t:solo", 1, b"\xff\x00 not JSON")
    played.intruder.put("a:ann", 4, b"[" * 100_000)
    played.intruder.sql("UPDATE stored_events SET state = ? WHERE topic = 'v1.Receipt'", b"x")
    says(
        played,
        "table solo: version 1…unreadable",
        "account ann: version 4…unreadable",
        "receipts:…unreadable",
    )
    assert audit_round(played.store, played.read_models, "solo", 1).verdict == "failed"


def test_the_stores_own_stream_is_chained_too(played):
    played.intruder.edit("store", 2, key="0123456789ab")
    says(played, "store: version 2 (position 2): it does not match its hash link")


def test_a_snapshot_that_the_events_do_not_give_is_found(played):
    link = played.intruder.state("a:ann", 4)[-66:-2]
    played.store.snapshots.save([Snapshot("a:ann", 4, link, replace(played.accounts["ann"], balance=9999))])
    assert says(played, "account ann: version 4: its snapshot is not what the events give")[1:] == []


def test_a_sound_snapshot_remembers_a_history_that_was_rewritten(played):
    link = played.intruder.state("t:t", 12)[-66:-2]
    played.store.snapshots.save([Snapshot("t:t", 12, link, played.tables["t"])])
    assert problems(played) == []
    played.intruder.edit("t:t", 10, dice=[4, 3])
    played.intruder.rechain("t:t")
    says(played, "table t: version 12: it has a snapshot…history was rewritten")


def test_changed_missing_and_extra_rows_of_read_models_are_found(played):
    with played.read_models.database.writing() as session:
        session.execute("UPDATE bankrolls SET balance = 5 WHERE player = 'ann'")
        session.execute("UPDATE rounds SET round = 9 WHERE table_name = 't' AND round = 1")
    found = says(
        played,
        "read model bankroll: bankrolls (ann) has balance 5, and the events give 1020",
        "read model rounds: rounds (t, 1) is missing",
        "read model rounds: rounds (t, 9) is a row that the events do not give",
    )
    assert len(found) == 3


def test_a_read_model_that_has_lost_a_column_is_a_problem_and_no_crash(played):
    with played.read_models.database.writing() as session:
        session.execute("ALTER TABLE round_versions RENAME COLUMN versions TO other")
    says(played, "round_versions cannot be read…craps rebuild")


def test_a_read_model_that_is_behind_is_not_wrong(played):
    played.ann.bet("field", 10)
    assert problems(played) == []


def test_a_seed_may_be_withheld_only_if_its_key_was_retired(house):
    game = house.open("t", "vault")
    game.player("ann").bet("pass_line", 10)
    ended = game.wait(600)[-1]
    Intruder(house.store).edit("t:t", ended.version, server_seed=None)
    Intruder(house.store).rechain("t:t")
    says(house, f"table t: round 1, version {ended.version}: its seed is withheld")
    identity = house.store.identity()
    house.store.record(identity, KeyRetired(3, house.now, identity.keys[0]))
    assert not any("withheld" in problem for problem in problems(house))


def test_a_restore_reseeds_rounds_and_passes(house):
    game = house.open("t", "vault")
    ann = game.player("ann")
    ann.bet("pass_line", 10)
    house.restore()
    assert ann.roll()[0].reason == "reseeded"
    assert problems(house) == []


def test_an_account_that_another_worker_changes_under_a_command_is_no_problem(house, monkeypatch):
    ann = house.open("t", "italian").player("ann", sit=False)
    other, append = History(house.store, house.data), house.store.append

    def overtaken(rows, expected=None):
        monkeypatch.undo()
        other.run(
            [other.request("cashier.ann.deposit", amount=5), other.request("cashier.ann.freeze", reason="x")]
        )
        append(rows)

    monkeypatch.setattr(house.store, "append", overtaken)
    assert types(ann.do(cmd.Join)) == ["Deposited", "AccountFrozen", "PlayerJoined", "DicePassed"]
    assert problems(house) == []


def test_a_store_passes_while_it_is_written_and_projected(tmp_path, db_url):
    with GameHouse(tmp_path, db_url) as house:
        game = house.open("t", "vault")
        ann, stop = game.player("ann", 10**6), threading.Event()

        def serve():
            while not stop.is_set():
                ann.bet("field", 10)
                ann.roll()
                house.read_models.catch_up(house.store)

        house.read_models.catch_up(house.store)
        writer = threading.Thread(target=serve)
        writer.start()
        try:
            heads = set()
            while len(heads) < 4 and writer.is_alive():
                report = audit_store(house.store, house.read_models)
                assert (report.problems, report.notes) == ([], [])
                heads.add(report.head)
        finally:
            stop.set()
            writer.join()
        assert len(heads) == 4


def test_the_command_checks_a_large_store_in_two_processes(house, craps, monkeypatch):
    monkeypatch.setattr(whole, "_WORTH_A_PROCESS", 0)
    monkeypatch.setattr(chains, "_PAGE", 7)  # Pages end in the middle of commands.
    events = build(house.store, house.data, 3000, players=10)
    house.read_models.catch_up(house.store)
    status, out, _ = craps("audit", "--all", "--data", house.data)
    assert (status, f"Events {events:,}" in out, "verified:" in out) == (0, True, True)
    with house.read_models.database.writing() as session:
        session.execute("UPDATE vaults SET paid = 0 WHERE table_name = 'solo0'")
    status, out, _ = craps("audit", "--all", "--json", "--data", house.data)
    report = json.loads(out)
    assert (status, report["verdict"], len(report["problems"])) == (1, "failed", 1)
    assert report["problems"][0].startswith("read model vault: vaults (solo0) has paid 0")
