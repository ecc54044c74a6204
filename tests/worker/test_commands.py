"""Commands and replies, as another service sees them."""

import hashlib
import hmac
import json
import re

import pytest

from craps.services.store import opened
from tests.store.house import PASS_LINE, code_of, new_name, types_of

TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z")
LAYOUT = {"version", "round", "rolls", "point", "shooter", "bets_closed", "commitment", "deadline", "bets"}


def test_each_role_gets_its_own_fields_in_a_reply(caller):
    player, table = new_name(), new_name()
    deposit, headers = caller.send(
        f"cashier.{player}.deposit", {"id": "1", "amount": 1000, "actor": "till 4"}
    )
    assert (set(deposit), headers) == ({"ok", "events", "balance"}, {})
    (event,) = deposit["events"]
    assert event["cause"] == {"subject": f"craps.v1.cashier.{player}.deposit", "id": "1", "actor": "till 4"}
    assert [event[key] for key in ("type", "version", "player", "balance")] == ["Deposited", 1, player, 1000]
    assert TIME.fullmatch(event["at"])

    opening = caller.must(f"operator.{table}.open", rulebook="vault", vault=100_000, dice_source="dealer")
    assert set(opening) == {"ok", "events", "vault"}
    assert types_of(opening["events"]) == ["TableOpened", "VaultFunded"]

    bet = caller.bet(player, table)
    assert (bet["balance"], bet["vault"], types_of(bet["events"])) == (
        990,
        100_010,
        ["RoundStarted", "BetPlaced"],
    )
    layout = bet["layout"]
    assert set(layout) >= LAYOUT and TIME.fullmatch(layout["deadline"])
    assert [layout[key] for key in ("version", "round", "shooter", "commitment")] == [4, 1, player, None]
    wanted = {
        "player": player,
        "kind": "pass_line",
        "number": None,
        "dice": None,
        "stake": 10,
        "working": None,
    }
    assert layout["bets"][0].items() >= wanted.items()

    roll = caller.must(f"dealer.{table}.roll", player=player, dice=[3, 4])
    assert set(roll) == {"ok", "events", "vault", "layout"}
    assert types_of(roll["events"]) == ["DiceRolled", "BetSettled", "RoundEnded"]
    assert [roll["layout"][key] for key in ("round", "rolls", "bets")] == [None, 0, []]
    assert caller.must(f"cashier.{player}.withdraw", all=True)["events"][0]["amount"] == 1010
    assert caller.must(f"cashier.{player}.withdraw", all=True)["events"] == []
    assert caller.must(f"operator.{table}.resume")["events"] == []


def test_a_repeat_gets_the_first_reply_and_other_content_gets_id_reused(caller):
    player = new_name()
    subject = f"cashier.{player}.deposit"
    first, _ = caller.send(subject, {"id": "a b", "amount": 5})
    caller.must(subject, amount=100)
    assert caller.send(subject, b' {"amount": 5, "actor": null, "id": "a b"}') == (
        first,
        {"Craps-Replayed": "true"},
    )
    assert caller.ask("receipt", subject=f"craps.v1.{subject}", id="a b")["reply"] == first
    assert code_of(caller.command(subject, id="a b", amount=6)) == "id_reused"
    assert caller.must(f"cashier.{player}.withdraw", id="a b", amount=5)["balance"] == 100
    assert code_of(caller.command(f"cashier.{player.upper()}.withdraw", amount=5)) == "unknown_player"


def test_a_refusal_is_remembered_and_a_400_is_not(caller):
    player = caller.player(5)
    subject = f"cashier.{player}.withdraw"
    refusal, headers = caller.send(subject, {"id": "1", "amount": 10})
    assert (set(refusal), set(refusal["error"])) == ({"ok", "error"}, {"code", "message", "details"})
    assert headers == {"Nats-Service-Error": refusal["error"]["message"], "Nats-Service-Error-Code": "409"}
    caller.must(f"cashier.{player}.deposit", amount=100)
    assert caller.send(subject, {"id": "1", "amount": 10}) == (refusal, headers | {"Craps-Replayed": "true"})

    assert code_of(caller.command(subject, id="2", amount="10")) == "bad_request"
    assert code_of(caller.ask("receipt", subject=f"craps.v1.{subject}", id="2")) == "unknown_receipt"
    assert caller.must(subject, id="2", amount=10)["balance"] == 95


def test_fifty_copies_at_once_have_one_outcome(caller):
    replies = caller.together([(f"cashier.{new_name()}.deposit", {"id": "1", "amount": 7})] * 50)
    assert replies == [replies[0]] * 50 and replies[0]["balance"] == 7


def test_expect_stops_a_double_tap_and_a_late_bet(caller):
    player, table = caller.player(), caller.table()
    layout = caller.bet(player, table)["layout"]
    expect = {"round": layout["round"], "rolls": layout["rolls"]}
    taps = caller.together([(f"player.{player}.{table}.roll", {"expect": expect})] * 2)
    assert sorted(map(code_of, taps)) == ["layout_changed", "ok"]
    late = caller.command(
        f"player.{player}.{table}.bet", bets=[{"kind": "field", "amount": 5}], expect=expect
    )
    assert code_of(late) == "layout_changed"


def test_bets_are_placed_all_or_none_and_the_refusal_says_which(caller):
    player, table = caller.player(), caller.table(max_bet=50)
    error = caller.command(
        f"player.{player}.{table}.bet", bets=[*PASS_LINE, {"kind": "field", "amount": 51}]
    )["error"]
    assert (error["code"], error["details"]["index"], error["details"]["limit"]) == ("above_maximum", 1, 50)
    assert caller.ask(f"bankroll.{player}")["balance"] == 1000


def test_a_balance_cannot_pass_its_limit(caller):
    assert code_of(caller.command(f"cashier.{caller.player(10**15)}.deposit", amount=1)) == "above_maximum"


def test_fair_dice_can_be_checked_from_the_replies_alone(caller):
    player, table = caller.player(), caller.table()
    commitment, events = caller.bet(player, table)["layout"]["commitment"], []
    while "RoundEnded" not in types_of(events):
        events += caller.must(f"player.{player}.{table}.roll", client_seed=f"é:{len(events)}")["events"]
    seed = bytes.fromhex(events[-1]["server_seed"])
    assert hashlib.sha256(seed).hexdigest() == commitment
    for roll in (event for event in events if event["type"] == "DiceRolled"):
        message = f"{table}:1:{roll['roll']}:0:{roll['client_seed']}".encode()
        assert (
            roll["dice"] == [byte % 6 + 1 for byte in hmac.digest(seed, message, "sha256") if byte < 252][:2]
        )


def test_users_text_comes_back_as_it_was_sent(caller):
    text = "'); DROP TABLE pulse; --\r\nPUB x 0\r\n\x00\x1b[2J%s?🎲"
    table = caller.table(labels={text: text}, actor=text)
    assert caller.ask(f"table.{table}")["labels"] == {text: text}
    reply, headers = caller.send(f"operator.{table}.pause", {"id": "1", text: 1})
    assert text in reply["error"]["message"]
    assert set(headers) == {"Nats-Service-Error", "Nats-Service-Error-Code"}


@pytest.fixture(scope="module")
def names(caller):
    return {"p": caller.player(), "t": caller.table()}


def with_id(**fields):
    return json.dumps({"id": "1"} | fields).encode()


DEPOSIT, BET, OPEN = "cashier.{p}.deposit", "player.{p}.{t}.bet", "operator.never.open"
BAD_REQUESTS = [
    (DEPOSIT, b'{"id": "1", "amount"', "JSON"),
    (DEPOSIT, b'{"id": "\xff", "amount": 1}', "UTF-8"),
    (DEPOSIT, b"[" * 5000, "object"),
    (DEPOSIT, b"", "missing"),
    (DEPOSIT, b'{"amount": 1}', "`id`"),
    (DEPOSIT, with_id(), "`amount`"),
    *(
        (DEPOSIT, with_id(amount=bad), "amount")
        for bad in ("10", 10.5, 10.0, True, None, 0, -1, 10**15 + 1, 10**30)
    ),
    *((DEPOSIT, with_id(amount=1, id=bad), "id") for bad in ("", "x" * 129, "é", "a\n", 1)),
    (DEPOSIT, with_id(amount=1, colour="red"), "colour"),
    (DEPOSIT, with_id(amount=1).ljust(65_537), "65536"),
    ("cashier.{p}.withdraw", with_id(amount=1, all=True), "`all`"),
    ("cashier.{p}.borrow", with_id(amount=1), "borrow"),
    ("cashier.a%b.deposit", with_id(amount=1), "a%b"),
    (f"cashier.{'x' * 65}.deposit", with_id(amount=1), "1 to 64"),
    ("player.{p}.bet", with_id(bets=PASS_LINE), "<player>.<table>"),
    (BET, with_id(bets=[]), "bets"),
    (BET, with_id(bets=PASS_LINE * 101), "bets"),
    (BET, with_id(bets=[{"kind": "lucky_dip", "amount": 5}]), "lucky_dip"),
    (BET, with_id(bets=[{"kind": "place", "amount": 5}]), "number"),
    (BET, with_id(bets=PASS_LINE, expect={"round": 1}), "rolls"),
    ("player.{p}.{t}.roll", with_id(client_seed="x" * 65), "client_seed"),
    ("dealer.{t}.roll", with_id(player="a", dice=[0, 7]), "dice"),
    (OPEN, with_id(rulebook="poker", vault=1), "poker"),
    (OPEN, with_id(rulebook="vault", vault=1, max_bet=10**12 + 1), "max_bet"),
    (OPEN, with_id(rulebook="vault", vault=1, rules={"idle_seconds": 86_401}), "idle_seconds"),
    (OPEN, with_id(rulebook="vault", vault=1, rules={"shared": True}), "shared"),
    ("query.weather", b"", "weather"),
    ("query.bankroll", b"", "<player>"),
    ("query.bankroll.{p}", b'{"stale": 1}', "stale"),
    ("query.statement.{p}", b'{"from": "yesterday"}', "from"),
    ("query.round.{t}", b"", "round"),
]


def test_every_400_names_its_cause_and_changes_nothing(backend, caller, names):
    with opened(backend.data_dir, None) as (store, _):
        head = store.head()
        for subject, body, cause in BAD_REQUESTS:
            reply, headers = caller.send(subject.format(**names), body)
            case = subject, body[:80], reply
            assert code_of(reply) == ("too_large" if len(body) > 65_536 else "bad_request"), case
            assert headers["Nats-Service-Error-Code"] == "400", case
            assert cause in reply["error"]["message"], case
        assert store.head() == head
    assert caller.send(DEPOSIT.format(**names), with_id(amount=1).ljust(65_536))[0]["ok"]


def test_what_does_not_exist_is_a_404(caller, names):
    for subject, body, code in [
        ("player.{p}.nowhere.bet", with_id(bets=PASS_LINE), "unknown_table"),
        ("player.nobody.{t}.bet", with_id(bets=PASS_LINE), "unknown_player"),
        ("operator.{t}.void", with_id(round=9, reason="none"), "unknown_round"),
        ("query.round.{t}", {"round": 9}, "unknown_round"),
        *((f"query.{q}.nobody", b"", "unknown_player") for q in ("bankroll", "rounds", "statement")),
        *(
            (f"query.{q}.nowhere", b"", "unknown_table")
            for q in ("vault", "table", "open_rounds", "layout.{p}")
        ),
    ]:
        reply, headers = caller.send(subject.format(**names), body)
        assert (code_of(reply), headers["Nats-Service-Error-Code"]) == (code, "404"), subject


def test_a_command_with_no_inbox_to_answer_is_not_carried_out(caller):
    player = caller.player()
    for reply in ("", "somewhere.else"):
        caller.wait_for(caller.nats.publish(f"craps.v1.cashier.{player}.deposit", with_id(amount=1), reply))
    assert caller.must(f"cashier.{player}.deposit", amount=5)["balance"] == 1005
