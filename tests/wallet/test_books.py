"""The books of a store whose bankrolls are clearing accounts."""


def test_debits_and_credits_take_the_place_of_deposits_and_withdrawals(caller, bank, ann, table):
    field = [{"kind": "field", "amount": 10}]
    caller.must(f"test.{table}.next_dice", dice=[[6, 6]])
    caller.must(f"player.{ann}.{table}.roll", bets=field)
    caller.must(f"operator.{table}.fund", amount=100, **{"from": ann})
    caller.must(f"operator.{table}.adjust", player=ann, round=1, amount=3, reason="goodwill")
    caller.must(f"player.{ann}.{table}.bet", bets=field)
    players, tables = (caller.ask("books", by=by, limit=1000)["rows"] for by in ("player", "table"))
    assert not any(row["difference"] for row in players + tables)
    (own,) = (row for row in players if row["player"] == ann)
    assert {name: amount for name, amount in own.items() if amount} == {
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
    movements = caller.ask(f"statement.{ann}", detail=True)["movements"]
    assert [one["type"] for one in movements[:5]] == [
        *("DebitTaken", "BetPlaced", "BetSettled", "BankrollChanged", "CreditDue")
    ]
