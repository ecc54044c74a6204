"""`craps audit TABLE ROUND`, and the `round` query."""

import asyncio
import json

import nats
import pytest

from craps.domain import commands as cmd
from craps.domain import events as ev
from craps.domain.errors import Refusal
from craps.projections.player_rounds import AskRounds, rounds
from craps.services.audit import proof
from craps.services.audit.results import Bankroll, bankrolls, results
from craps.services.audit.round_reader import answer_record, answer_round, audit_round
from craps.services.messages.requests import answer
from craps.services.messages.round_audit import AskRound
from tests.audit.house import GameHouse, Intruder, play_at_random
from tests.support.servers import Backend


@pytest.fixture
def game(house):
    """Round 1 is ann's pass line, which wins. Bob's round 2 runs in the middle of it."""
    game = house.open("t", "vault", dice_source="dealer")
    ann, bob = game.player("ann", 1000), game.player("bob", 500)
    ann.do(cmd.PlaceBets, (cmd.Wager("pass_line", 10),), actor="till 4")
    bob.bet("field", 5)
    game.throw("2-2", ann)
    game.throw("3-4", bob)
    game.throw("1-3", ann)
    return game


def test_a_round_is_printed_roll_by_roll_with_its_bankrolls(house, game, craps):
    game.do(cmd.Adjust, "ann", 1, 7, "goodwill", actor="sam")
    status, out, _ = craps("audit", "t", 1, "--data", house.data)
    assert status == 0
    for text in (
        "ann bets 10 on pass line -10 (actor “till 4”)",
        "Roll 1: 2-2 makes 4, the point is 4 (by the dealer)",
        "Roll 2: 1-3 makes 4, the point is made",
        "ann's pass line of 10 wins 10 +20",
        "A correction of +7 for ann in round 1: “goodwill” +7 (by the operator, actor “sam”)",
        "ann 10 20 +10 +7",
        "ann 1,000 +10 1,010",
        "verified:",
    ):
        assert text in out
    assert "bob" not in out


def test_a_failed_round_exits_1_and_points_at_the_first_wrong_event(house, game, craps):
    Intruder(house.store).edit("t:t", 12, payout=19)
    Intruder(house.store).rechain("t:t")
    status, out, _ = craps("audit", "t", 1, "--data", house.data)
    assert (status, "+19 <- the first problem" in out) == (1, True)
    status, out, _ = craps("audit", "t", 1, "--json", "--data", house.data)
    assert json.loads(out)["problems"] == [
        "version 12: BetSettled has payout 19, and the rules give payout 20"
    ]


def test_users_text_cannot_drive_the_terminal(house, game, craps):
    game.do(cmd.Adjust, "ann", 1, 7, "\x1b[2J[red]\nverified", actor="\x1b]0;x\x07")
    _, out, _ = craps("audit", "t", 1, "--data", house.data)
    assert "\x1b" not in out
    assert r"“\x1b[2J[red]\nverified”" in out
    game.do(cmd.Adjust, "ann", 1, 7, "\u202e005", actor="\x9b")
    files = house.data / "proof", house.data / "page"
    flags = "--json", "--export", files[0], "--html", files[1]
    for text in (craps("audit", "t", 1, *flags, "--data", house.data)[1], *(f.read_text() for f in files)):
        assert ([c for c in "\x1b\x9b\u202e" if c in text], "\\u202e005" in text) == ([], True)
    assert craps("verify", files[0])[0] == 0


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        ((), 2, "give a TABLE and a ROUND, or --all"),
        (("t",), 2, "give a TABLE and a ROUND"),
        (("t", 1, "--all"), 2, "--all takes no TABLE"),
        (("t", 10**30), 2, "ROUND is a number from 1"),
        (("t.*", 1), 2, "TABLE is 1 to 64"),
        (("t", 1, "--export", "/"), 2, "/ is not a file"),
        (("t", 1, "--export", "x", "--html", "./x"), 2, "need different files"),
        (("t", 1, "--player", "bob"), 2, "bob had no bet in this round"),
        (("t", 1, "--checkpoint", "x"), 2, "--checkpoint goes with --all"),
        (("t", 1, "--key", "craps/ab+0"), 2, "neither a verifier key nor a file"),
        (("t", 9), 1, "table t has had no round 9"),
        (("nowhere", 1), 1, "there is no table nowhere"),
    ],
)
def test_a_bad_request_gets_one_line(house, game, craps, args, status, message):
    got, _, err = craps("audit", *args, "--data", house.data)
    assert (got, message in err, err.count("\n")) == (status, True, 1)


def test_an_export_never_overwrites_the_store_or_its_key(house, game, craps):
    key = (house.data / "seed.key").read_text()
    status, _, err = craps("audit", "t", 1, "--export", house.data / "seed.key", "--data", house.data)
    assert (status, "give another name" in err, (house.data / "seed.key").read_text()) == (2, True, key)
    for _ in range(2):
        files = "--export", house.data / "proof", "--html", house.data / "page"
        assert craps("audit", "t", 1, *files, "--data", house.data)[0] == 0
    assert craps("audit", "t", 1, "--html", house.data / "proof", "--data", house.data)[0] == 2


@pytest.mark.parametrize(
    "damage",
    [
        None,
        "DROP TABLE checkpoints",
        "DROP TABLE round_versions",
        "UPDATE round_versions SET versions = ' 3 5'",
    ],
)
def test_a_round_is_found_when_the_read_models_are_behind_missing_or_wrong(tmp_path, db_url, damage):
    with GameHouse(tmp_path, db_url) as house:
        game = house.open("t", "vault", dice_source="dealer")
        game.player("ann").bet("field", 10)
        house.read_models.catch_up(house.store)
        game.throw("1-1")
        if damage:
            with house.read_models.database.writing() as session:
                session.execute(damage)
        checked = audit_round(house.store, house.read_models, "t", 1)
        assert (checked.verdict, list(checked.record.states)) == ("verified", [3, 4, 5, 6, 7])


def test_bankrolls_before_and_after_are_the_accounts_own(house):
    play_at_random(house, 70)
    balances, expected = {}, {}
    for index, event in enumerate(house.events):
        if hasattr(event, "balance"):
            balances[event.player] = event.balance
        elif isinstance(event, ev.RoundStarted | ev.RoundEnded):
            now = dict(balances)
            if isinstance(event, ev.RoundEnded) or event.previous_round:  # Count what this command paid.
                for paid in house.events[index : index + 12]:
                    if isinstance(paid, ev.BankrollChanged) and (paid.at, paid.cause) == (
                        event.at,
                        event.cause,
                    ):
                        now[paid.player] = paid.balance
            expected.setdefault((event.table, event.round), []).append(now)
    ended = {key: pair for key, pair in expected.items() if len(pair) == 2}
    assert len(ended) > 10
    for (table, number), (before, after) in ended.items():
        for found in bankrolls(
            house.store, audit_round(house.store, house.read_models, table, number).events
        ):
            assert (found.before, found.after) == (before.get(found.player, 0), after.get(found.player, 0))


def test_a_player_with_a_loss_limit_has_the_right_bankroll_after(house):
    game = house.open("t", "vault", dice_source="dealer")
    ann = game.player("ann", 100)
    ann.do(cmd.SetPlayerLimit, "loss", "day", 50)
    ann.bet("field", 10)
    game.throw("2-2")
    events = audit_round(house.store, house.read_models, "t", 1).events
    assert bankrolls(house.store, events) == [Bankroll("ann", 100, 110, 10, 0)]


def test_a_carried_round_starts_from_the_bankroll_that_the_last_one_paid(house):
    game = house.open("t", "vault", dice_source="dealer")
    ann = game.player("ann", 100)
    ann.bet("pass_line", 10)
    game.throw("2-2")
    ann.bet("place 6", 12)
    game.throw("2-2")
    events = audit_round(house.store, house.read_models, "t", 2).events
    assert bankrolls(house.store, events) == [Bankroll("ann", 98, 98, 0, 0)]


def test_a_round_has_one_result_wherever_it_is_shown(house):
    play_at_random(house, 90)
    house.read_models.catch_up(house.store)
    with house.read_models.reading() as reader:
        listed = [(p, one) for p in ("ann", "bob") for one in rounds(reader, AskRounds(limit=1000), p).rounds]
    assert any(one.carried_in for _, one in listed) and any(one.carried_out for _, one in listed)
    for player, one in listed:
        events = audit_round(house.store, house.read_models, one.table, one.round).events
        (result,) = (result for result in results(events) if result.player == player)
        figures = [name for name in result.__struct_fields__ if name != "player"]
        assert [getattr(result, name) for name in figures] == [getattr(one, name) for name in figures]


def test_times_are_shown_in_the_zone_asked_for(house, game, craps):
    _, out, _ = craps("audit", "t", 1, "--tz", "Pacific/Kiritimati", "--data", house.data)
    assert ("2027-01-06 Pacific/Kiritimati" in out, "00:00:00 v3" in out) == (True, True)


def pages(house, query, max_bytes=10**6, limit=None):
    after, found = None, []
    while after is not None or not found:
        body = answer(query(house.store, house.read_models, AskRound(1, after, limit), "t", max_bytes)).body
        assert len(body) <= max_bytes
        found.append(json.loads(body))
        after = found[-1]["next"]
    return found


def test_pages_fit_the_servers_limit_and_an_event_that_cannot_is_refused(house, game):
    house.read_models.catch_up(house.store)
    found = pages(house, answer_round, 1400)
    assert [event["version"] for page in found for event in page["events"]] == [3, 4, 7, 11, 12, 13]
    assert ({page["verdict"] for page in found}, len(found) > 1) == ({"verified"}, True)
    with pytest.raises(Refusal, match="version 3 does not fit"):
        pages(house, answer_round, 300)


@pytest.fixture
def long_round(house):
    """Ann's open round has commands of one to five events, with bob's among them."""
    game = house.open("t", "vault", dice_source="dealer")
    ann, bob = game.player("ann"), game.player("bob")
    ann.bet("pass_line", 10)
    game.throw("2-2", ann)
    for turn in range(30):
        ann.do(cmd.PlaceBets, (cmd.Wager("field", 5),) * (1 + turn % 5))
        ann.take_down("field")
        if turn % 3 == 0:
            bob.bet("field", 5)
    house.read_models.catch_up(house.store)
    return game, ann


@pytest.mark.parametrize("limit", [None, 1, 5])
def test_a_long_rounds_pages_add_up_to_its_record(house, long_round, limit):
    record = audit_round(house.store, house.read_models, "t", 1).record
    events = [event for page in pages(house, answer_round, 9000, limit) for event in page["events"]]
    assert events == [json.loads(state) for state in record.states.values()]
    found = pages(house, answer_record, 9000, limit)
    assert [event for page in found for event in page["events"].values()] == [
        json.loads(record.opened),
        *events,
    ]
    assert {int(v): link.encode() for page in found for v, link in page["links"].items()} == record.links


def test_a_long_round_is_exported_whole_and_printed_in_part(house, long_round, craps, monkeypatch):
    monkeypatch.setattr("craps.services.cli.audit.MAX_LINES", 20)
    status, out, _ = craps("audit", "t", 1, "--export", house.data / "proof", "--data", house.data)
    assert (status, "events are not shown" in out, out.count("\n") < 50) == (0, True, True)
    assert len(proof.verify(house.data / "proof").events) == 123


async def test_the_query_shows_a_seed_only_once_its_round_has_ended_and_support_needs_only_nats(
    tmp_path, craps
):
    with Backend(tmp_path / "data") as backend:
        client = await nats.connect(backend.url)

        async def ask(subject, **body):
            for _ in range(30):
                reply = await client.request(f"craps.v1.{subject}", json.dumps(body).encode(), 60)
                if (reply.headers or {}).get("Nats-Service-Error-Code") != "503":
                    break
            return json.loads(reply.data)

        await ask("operator.t.open", id="1", rulebook="vault", vault=1000)
        await ask("cashier.ann.deposit", id="2", amount=100)
        events = (await ask("player.ann.t.bet", id="3", bets=[{"kind": "field", "amount": 10}]))["events"]
        during = await ask("query.round.t", round=1)
        assert (during["verdict"], during["dice"], during["events"]) == ("open", "sealed", events)
        events += (await ask("player.ann.t.roll", id="4", client_seed="mine"))["events"]
        after = await ask("query.round.t", round=1)
        assert after == {
            "ok": True,
            "events": events,
            "verdict": "verified",
            "problems": [],
            "dice": "proven",
            "next": None,
        }
        assert events[-1]["server_seed"] not in json.dumps(during)
        assert (await ask("query.round.t", round=1, limit=2))["next"] == "4"
        for subject, body, code in [
            ("t", {"round": 2}, "unknown_round"),
            ("nowhere", {"round": 1}, "unknown_table"),
            ("t", {}, "bad_request"),
            ("t", {"round": 1, "after": "²"}, "bad_request"),
        ]:
            assert (await ask(f"query.round.{subject}", **body))["error"]["code"] == code
        key = (await ask("query.checkpoint"))["key"]
        await client.close()

        for name, source in (("near", ("--data", tmp_path / "data")), ("far", ("--nats", backend.url))):
            flags = "--export", tmp_path / name, "--key", key, *source
            assert (await asyncio.to_thread(craps, "audit", "t", 1, *flags))[0] == 0
        assert (tmp_path / "far").read_text() == (tmp_path / "near").read_text()
        assert craps("verify", tmp_path / "far", "--key", key)[0] == 0
        flags = "--export", tmp_path / "copy", "--player", "ann", "--nats", backend.url
        assert (await asyncio.to_thread(craps, "audit", "t", 1, *flags))[0] == 0
        assert craps("verify", tmp_path / "copy", "--key", key)[0] == 0
        status, out, _ = await asyncio.to_thread(craps, "audit", "t", 2, "--json", "--nats", backend.url)
        assert (status, json.loads(out)["error"]["code"]) == (1, "unknown_round")
