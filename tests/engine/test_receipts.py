import json
import random

from craps.services.engine.receipts import digest_of, read_receipt, receipt_stream
from craps.services.messages.replies import MAX_REPLY_BYTES
from craps.services.people.rulebook_files import load_rulebooks
from tests.store.house import PASS_LINE, House, events_of
from tests.support.requests import command_request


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


PLACES = [{"kind": "place", "number": number, "amount": 60} for number in (4, 5, 6, 8, 9, 10)]


def crowded_table(house):
    table, players = house.table(rulebook="italian", vault=10**9), [house.player(10**7) for _ in range(16)]
    for player in players:
        house.must(f"player.{player}.{table}.join")
        house.must(f"player.{player}.{table}.bet", bets=[*PASS_LINE, *PLACES])
    return table, players


def bytes_stored_by(house, command):
    before = house.store.head()
    command()
    return sum(len(entry[4]) for entry in house.store.entries(before, 1000, everything=True))


def test_a_command_that_does_nothing_at_a_full_table_stores_little(tmp_path):
    with House(tmp_path) as house:
        (table, _), stranger = crowded_table(house), house.player()
        sizes = [
            bytes_stored_by(house, lambda: house.must(f"player.{stranger}.{table}.leave")) for _ in range(50)
        ]
        assert 0 < max(sizes) < 1000


def test_every_reply_at_a_crowded_table_is_repeated_byte_for_byte_by_another_worker(tmp_path):
    choose, sent = random.Random(1).choice, []
    with House(tmp_path) as house, House(tmp_path) as other:
        table, players = crowded_table(house)
        for number in range(60):
            batch = []
            for index in range(choose([1, 1, 9])):
                bet = choose(PLACES)
                verb, body = choose(
                    [("bet", {"bets": [bet]})] * 4 + [("take_down", bet | {"amount": None}), ("roll", {})]
                )
                body = json.dumps(body | {"id": f"{number}.{index}"}).encode()
                batch.append(command_request(f"craps.v1.player.{choose(players)}.{table}.{verb}", body))
            sent += zip(batch, choose([house] * 5 + [other]).engine.run(batch), strict=True)
        repeats = other.engine.run([request for request, _ in sent])
        assert [reply.body for reply in repeats] == [reply.body for _, reply in sent]
        assert all(reply.replayed for reply in repeats)


def test_a_layout_is_stored_as_its_values_in_an_order_that_may_not_change(tmp_path):
    with House(tmp_path) as house:
        player, table = house.player(), house.table()
        layout = house.bet(player, table, id="one")["layout"]
        [state] = house.store.read(receipt_stream(f"craps.v1.player.{player}.{table}.bet", "one"))
        stored = json.loads(state)[3]["layout"]
        assert stored[:8] == [
            layout["version"],
            1,
            0,
            None,
            player,
            False,
            layout["commitment"],
            layout["deadline"],
        ]
        assert stored[8][0][:9] == [player, "pass_line", None, None, 10, None, True, False, None]
        names = "bets now rollable_at next throws"
        assert list(layout)[8:13] == names.split()
        assert list(layout["bets"][0])[5:9] == ["working", "removable", "off", "progress"]


def test_only_a_players_receipt_without_events_may_lapse(tmp_path):
    with House(tmp_path) as house:
        player, table = house.player(), house.table()
        before = house.store.head()
        house.command(f"player.{player}.{table}.roll")
        house.command(f"cashier.{player}.withdraw", amount=10**6)
        house.bet(player, table)
        rows = [row for row in house.store.entries(before, 99, everything=True) if row[1].startswith("r:")]
        assert [read_receipt(row[4]).lapses for row in rows] == [True, False, False]
