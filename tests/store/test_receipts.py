import json

from craps.services.engine.receipts import digest_of
from craps.services.messages.replies import MAX_REPLY_BYTES
from craps.services.messages.requests import command_request
from craps.services.runtime.rulebook_files import load_rulebooks
from tests.store.house import House, events_of


def digest(fields):
    body = b'{"id": "1", "rulebook": "vault", "vault": 5%b}' % fields
    return digest_of(command_request("craps.v1.operator.t.open", body).body)


def test_a_default_that_is_spelled_out_is_the_same_request():
    spelled_out = b', "max_bet": 10000, "min_bet": 1, "dice_source": "fair", "labels": {}, "actor": null'
    assert digest(spelled_out) == digest(b"") != digest(b', "max_bet": 10001')


def test_the_largest_roll_fits_in_a_reply_and_is_repeated_exactly(tmp_path):
    rules = load_rulebooks()["american"]
    bets = [
        {"kind": kind, "number": number, "dice": dice, "amount": 20 * 10**9}
        for (kind, number, dice), rule in rules.offers.items()
        if rule.rule in ("one_roll", "number")
    ]
    table = "t" * 64
    with House(tmp_path) as house:
        terms = {"vault": 10**15, "max_bet": 10**12, "dice_source": "dealer", "rules": {"cover_bets": False}}
        house.must(f"operator.{table}.open", rulebook="american", **terms)
        for seat in range(16):
            player = f"{seat:064}"
            house.must(f"cashier.{player}.deposit", amount=10**14)
            house.must(f"player.{player}.{table}.join")
            house.must(f"player.{player}.{table}.bet", bets=bets)
        house.must(f"dealer.{table}.close_bets")
        before = len(events_of(house.store, table))
        roll = {"id": "i" * 128, "actor": "\0" * 256, "dice": [3, 4]}
        reply = house.must(f"dealer.{table}.roll", **roll)
        assert len(json.dumps(reply, separators=(",", ":"))) <= MAX_REPLY_BYTES
        assert 0 < reply["more_events"] == len(events_of(house.store, table)) - before - len(reply["events"])
        assert house.must(f"dealer.{table}.roll", **roll) == reply
