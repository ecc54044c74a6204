"""What lets a wallet's ledger be matched with ours, and what ends a transfer that it will not take."""

import asyncio
import json
import re

from craps.services.features.back_office.export import export_to
from craps.services.store import opened
from tests.back_office.play import through_views
from tests.store.house import code_of, new_name, until
from tests.support.servers import run_craps
from tests.support.tools import CHECKOUT
from tests.wallet.bank import ServedBank, deaf, honest, mute, saying
from tests.wallet.play import FIELD, LINE, pending, settle, tap

DOWN = saying({"ok": False, "error": {"code": "maintenance"}})


def books_of(caller, player, **period):
    rows = caller.ask("books", limit=1000, **period)["rows"]
    assert not any(row["difference"] for row in rows)
    return next({k: v for k, v in row.items() if v} for row in rows if row["player"] == player)


def test_each_credit_names_the_debits_whose_stakes_it_settles(caller, bank, ann, table):
    six = [{"kind": "place", "number": 6, "amount": 12}]
    tap(caller, ann, table, [2, 2], LINE)
    caller.must(f"player.{ann}.{table}.bet", id="six", bets=six)
    caller.must(f"player.{ann}.{table}.bet", bets=six)
    tap(caller, ann, table, [4, 4])  # The field loses.
    tap(caller, ann, table, [3, 3])  # It loses again, and the 6 wins and stays.
    caller.must(f"player.{ann}.{table}.take_down", kind="place", number=6, amount=6)
    tap(caller, ann, table, [3, 4], [])
    settle(caller, ann)
    debits = bank.requests("debit", ann)
    assert (debits[1]["id"], debits[1]["bets"]) == ("six", six)
    numbers = {debit["ref"]: number for number, debit in enumerate(debits)}
    assert [(c["amount"], [numbers[ref] for ref in c["debits"]]) for c in bank.requests("credit", ann)] == [
        (0, [3]),
        (28, [1, 2, 4]),
        (6, [1, 2]),
        (0, [0, 1, 2]),
    ]


def test_a_lost_debit_is_settled_by_a_wallet_that_refuses_a_cancel_with_no_bet(caller, bank, ann, table):
    bank.strict.add(ann)
    bank.manner[ann, "debit"] = deaf
    assert code_of(caller.send(f"player.{ann}.{table}.bet", {"id": "x", "bets": FIELD})[0]) == "unavailable"
    caller.must("test.clock.advance", seconds=4)  # Past the time in which its caller may ask again.
    settle(caller, ann)
    (rollback,) = bank.requests("rollback", ann)
    assert (rollback["table"], len(rollback["wallet_round"])) == (table, 32)
    bank.manner.clear()
    assert tap(caller, ann, table, [1, 2])["balance"] == 1010


def test_a_debit_that_was_taken_is_owed_back_whatever_the_wallet_says_later(caller, bank, ann, table):
    async def meanwhile(work):
        await caller.settle(f"operator.{table}.pause", {"id": "pause"})
        return work()

    bank.manner[ann, "debit"] = meanwhile
    bank.manner[ann, "rollback"] = saying({"ok": False, "error": {"code": "unknown_debit"}})
    assert code_of(caller.command(f"player.{ann}.{table}.bet", bets=FIELD)) == "table_paused"
    until(lambda: pending(caller, ann)[0]["last_error"] == "refused with unknown_debit")
    assert books_of(caller, ann)["owed"] == 10
    bank.manner.clear()
    settle(caller, ann)
    assert bank.cash[ann] == 1000


def test_a_correction_that_the_wallet_refuses_is_owed_until_it_is_written_off(
    caller, bank, ann, table, wallet_backend
):
    bank.strict.add(ann)
    tap(caller, ann, table, [3, 4])
    caller.must(f"operator.{table}.adjust", player=ann, round=1, amount=7, reason="goodwill")
    assert code_of(caller.send(f"player.{ann}.{table}.bet", {"id": "x", "bets": FIELD})[0]) == "unavailable"
    stuck = until(lambda: next((one for one in pending(caller, ann) if one["last_error"]), None))
    assert (stuck["verb"], books_of(caller, ann)["owed"]) == ("credit", 7)

    assert code_of(caller.command(f"cashier.{ann}.write_off", ref="other", reason="x")) == "unknown_transfer"
    command = (
        "wallet",
        "write-off",
        ann,
        stuck["ref"],
        "--reason",
        "paid by hand",
        "--nats",
        wallet_backend.url,
    )
    (event,) = json.loads(run_craps(*command, "--json").stdout)["events"]
    assert (event["type"], event["verb"], event["amount"]) == ("TransferWrittenOff", "credit", 7)
    assert (
        code_of(caller.command(f"cashier.{ann}.write_off", ref=stuck["ref"], reason="x"))
        == "unknown_transfer"
    )
    assert tap(caller, ann, table, [1, 2])["balance"] == 1000
    settle(caller, ann)

    now, before = books_of(caller, ann), books_of(caller, ann, to=event["at"])
    assert (now.get("owed"), now["written_off"], bank.cash[ann]) == (None, 7, 1000)
    assert (before["owed"], before.get("written_off")) == (7, None)
    lines = caller.ask(f"statement.{ann}")["movements"]
    assert [one.get("balance", one.get("reason")) for one in lines] == [990, 997, "", 1000]
    printed = run_craps("statement", ann, "--nats", wallet_backend.url).stdout
    assert re.search(rf"write_off +{table} +-7 ", printed), printed
    audit = run_craps("audit", "--all", "--data", wallet_backend.data_dir)
    assert audit.returncode == 0, audit.stdout


def test_no_stake_is_forfeited_while_the_wallet_is_down(caller, bank, ann):
    table, bob = caller.table(rules={"idle_seconds": 60}), new_name()
    bank.cash[bob] = 1000
    for player in (ann, bob):
        tap(caller, player, table, [2, 2], LINE)
    bank.manner[ann, "debit"], bank.manner[ann, "rollback"] = mute, DOWN
    assert code_of(caller.send(f"player.{ann}.{table}.bet", {"id": "x", "bets": FIELD})[0]) == "unavailable"
    caller.must("test.clock.advance", seconds=200)
    bank.manner.clear()
    held = [len(caller.ask(f"layout.{player}.{table}")["layout"]["bets"]) for player in (ann, bob)]
    assert held == [1, 0]
    assert tap(caller, ann, table, [2, 2], [])["ok"]
    until(lambda: bank.cash[ann] == 1010)


def test_debits_and_credits_take_the_place_of_deposits_and_withdrawals(caller, bank, ann, table):
    tap(caller, ann, table, [6, 6])
    caller.must(f"operator.{table}.fund", amount=100, **{"from": ann})
    caller.must(f"operator.{table}.adjust", player=ann, round=1, amount=3, reason="goodwill")
    caller.must(f"player.{ann}.{table}.bet", bets=FIELD)
    settle(caller, ann)
    assert not any(row["difference"] for row in caller.ask("books", by="table", limit=1000)["rows"])
    assert books_of(caller, ann) == {
        "player": ann,
        "deposited": 120,
        "withdrawn": 43,
        "wagered": 20,
        "paid": 40,
        "adjusted": 3,
        "transferred": -100,
        "open_at_end": 10,
        "result": 30,
    }
    movements = caller.ask(f"statement.{ann}")["movements"]
    assert [(one["type"], one["change"], one["balance"]) for one in movements] == [
        ("BankrollChanged", change, balance)
        for change, balance in ((30, 1030), (-100, 930), (3, 933), (-10, 923))
    ]
    assert bank.cash[ann] == 923


async def test_after_play_under_faults_the_export_joins_to_the_wallets_ledger(new_craps_backend, tmp_path):
    """With the query of the guide. The first export is made while transfers are still pending."""
    backend, players = new_craps_backend("--wallet-timeout", "0.3", wallet=True), [f"p{n}" for n in range(8)]
    bank = ServedBank(dict.fromkeys(players, 200) | {"p7": 5})
    bank.strict.update(players[:4])
    manners = [honest, deaf, honest, mute, honest, honest, saying(b"<html>", works=True), honest]
    bank.manner_of = lambda player, verb: manners[bank.asked[player, verb] % len(manners)]

    async def play(craps, player, taps=12):
        for number in range(taps):
            subject, body = f"craps.v1.player.{player}.t.roll", {"id": str(number), "bets": FIELD}
            await craps._wire.nats.request(subject, json.dumps(body).encode(), 30)  # It never asks again.

    def unmatched():
        with opened(backend.data, None) as (store, _):
            export_to(store, tmp_path, "parquet")
        rows = [
            (verb, ref, player, body["amount"])
            for (verb, ref), (player, body, said) in bank.done.items()
            if said["ok"] and (verb != "rollback" or bank.done.get(("debit", ref), (0, 0, {}))[2].get("ok"))
        ]
        ledger = f"CREATE TABLE ledger AS FROM (VALUES {str(rows)[1:-1]}) AS t(verb, ref, player, amount);"
        sql = (CHECKOUT / "docs/wallet.md").read_text().split("```sql")[1].split("```")[0]
        return through_views(tmp_path, ledger + sql)

    async with backend.client() as craps:
        await bank.serve(craps._wire.nats)
        await craps.operator("t").open("vault", 100_000)
        await asyncio.gather(*(play(craps, player) for player in players))
        manners[:], bank.cash["late"] = [mute], 10
        await play(craps, "late", 1)
        assert await asyncio.to_thread(unmatched)
        manners[:] = [honest]
        async with asyncio.timeout(30):
            while [one async for one in craps.wallet_pending()]:
                await asyncio.sleep(0.1)
    assert (unmatched(), bank.breaches) == ([], [])
    kinds = through_views(
        tmp_path, "SELECT verb, status, count(*) = count(DISTINCT ref) FROM transfers GROUP BY ALL"
    )
    assert {(verb, status) for verb, status, once in kinds if once} == {
        *(
            ("debit", "done"),
            ("credit", "done"),
            ("rollback", "done"),
            ("debit", "refused"),
            ("rollback", "refused"),
        )
    }
