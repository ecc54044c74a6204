import asyncio
import json
from hashlib import sha256

import pytest
from cloudevents.core.formats.json import JSONFormat
from jsonschema import Draft7Validator

from craps.domain.errors import STATUS
from craps.domain.events import EVENT_TYPES, ClockExtended
from tests.apidoc.described import DOCUMENT, errors, follow, objects_in, operation_on
from tests.apidoc.tour import TRACEPARENT, Script, connected, published, send, tour, wallet_tour
from tests.cli.running import run_main
from tests.support.servers import Backend
from tests.support.tools import CHECKOUT
from tests.wallet.bank import Bank

# Only a failing service extends a clock. The test that makes one fail checks that schema.
TOURED = set(EVENT_TYPES) - {ClockExtended}


@pytest.fixture
def backend(tmp_path):
    with Backend(tmp_path / "data", args=("--test-controls",)) as backend:
        yield backend


async def traffic_of(url):
    async with connected(url) as connection:
        steps = await tour(everything=True).play(connection)
        events = await published(connection, steps[-1])
        return steps, [event for event in events if ".churn." not in event["subject"]]


async def wallet_traffic_of(url):
    """The steps, the events, and each request to the wallet with its answer."""
    bank, calls = Bank({"ann": 1000}), []
    bank.strict.add("ann")

    async def wallet(message):
        (*_, player, verb), body = message.subject.split("."), json.loads(message.data)
        if (verb, body.get("amount")) == ("debit", 13):
            await send(connection, {"subject": "craps.v1.operator.cash.pause", "request": {"id": "1"}})
        if (verb, body.get("amount")) == ("debit", 11):
            await message.respond(b"lost")
            return
        is_down = verb == "credit" and message.subject not in [subject for subject, _, _ in calls]
        said = {"ok": False, "error": {"code": "down"}} if is_down else bank.answer(player, verb, body)
        calls.append((message.subject, body, said))
        await message.respond(json.dumps(said).encode())

    async with connected(url) as connection:
        await connection.subscribe("craps.v1.wallet.>", cb=wallet)
        steps = await wallet_tour().play(connection)
        steps += await what_the_wallet_will_not_take(connection)
        return steps, await published(connection, steps[-1]), calls


async def what_the_wallet_will_not_take(connection):
    """The rollback of a debit that was lost, and a correction, which is written off."""
    lost = {"id": "lost", "bets": [{"kind": "field", "amount": 11}]}
    await connection.request("craps.v1.player.ann.cash.bet", json.dumps(lost).encode(), 30)
    first, then = Script("stuck"), Script("mended")
    first.do("test.clock.advance", seconds=10)
    first.ask("query.wallet_pending", notes={"until_empty": "pending"})
    first.do("operator.cash.adjust", player="ann", round=1, amount=7, reason="goodwill")
    first.ask("query.wallet_pending")
    steps = await first.play(connection)
    then.do("cashier.ann.write_off", ref=steps[-1]["reply"]["pending"][0]["ref"], reason="paid by hand")
    return steps + await then.play(connection)


def test_the_committed_description_is_what_the_structs_give(capsys, tmp_path):
    assert run_main(capsys, "api", "--write", tmp_path).status == 0
    fresh, committed = (
        {f.name: f.read_text() for f in d.iterdir()} for d in (tmp_path, CHECKOUT / "docs/api")
    )
    stale = [name for name in fresh if fresh.get(name) != committed.get(name)]
    assert stale == [], "run `craps api --write docs/api`"


def test_the_schemas_are_draft_7_and_stand_alone(capsys):
    bundle = json.loads(run_main(capsys, "api", "--schemas").out)
    Draft7Validator.check_schema(bundle)
    wanted = {found["$ref"].removeprefix("#/definitions/") for found in objects_in(bundle) if "$ref" in found}
    assert {"Event", "Wager"} <= wanted <= set(bundle["definitions"])


def test_every_field_has_a_meaning():
    fields = [
        (name, field, about.get("description"))
        for name, schema in DOCUMENT["components"]["schemas"].items()
        for found in objects_in(schema)
        if found.get("type") == "object"
        for field, about in found.get("properties", {}).items()
    ]
    assert [(name, field) for name, field, text in fields if not text] == [], (
        "give each a Meta(description=...)"
    )


async def test_real_traffic_of_every_kind_is_as_described(backend, tmp_path):
    with Backend(tmp_path / "cashless", args=("--wallet", "--test-controls")) as cashless:
        # Together, since each waits for timers.
        traffic, wallet_traffic = await asyncio.gather(
            traffic_of(backend.url), wallet_traffic_of(cashless.url)
        )
    steps, events = (traffic[part] + wallet_traffic[part] for part in (0, 1))
    met = set()
    for subject, request, said in wallet_traffic[2]:
        name, operation = operation_on(subject)
        assert errors(request, follow(operation["messages"][0])["payload"]) == []
        assert errors(said, follow(operation["reply"]["messages"][0])["payload"]) == []
        met.add(name)
    for step in (step for step in steps if "repetitive" not in step):
        name, operation = operation_on(step["subject"])
        reply = step["reply"]
        code = None if reply["ok"] else reply["error"]["code"]
        if operation is None:
            assert code == "bad_request"
            continue
        request = follow(operation["messages"][0])
        assert bool(errors(step["request"], request["payload"])) == (code == "bad_request"), step
        assert errors(step.get("headers", {}), request["headers"]) == []
        answer = follow(operation["reply"]["messages"][1 if code else 0])
        assert errors(reply, answer["payload"]) == [], step["subject"]
        assert errors(step["reply_headers"], answer["headers"]) == []
        assert step["reply_headers"].get("Nats-Service-Error-Code") == (code and str(STATUS[code]))
        met.add(code or name)
    for event in events:
        name, operation = operation_on(event["subject"])
        message = follow(operation["messages"][0])
        assert errors(event["body"], message["payload"]) == [], event["subject"]
        assert errors(event["headers"], message["headers"]) == []
        met.add(name)
    met.add(operation_on("craps.v1.event.table.t.ClockExtended")[0])
    assert met == {*DOCUMENT["operations"], *(code for code, status in STATUS.items() if status < 500)}

    # One test, so that the tour is made once however the tests are shared out.
    check_cloud_events(events)
    check_links(traffic[1])


def check_cloud_events(events):
    parsed = [JSONFormat().read(None, json.dumps(event["body"]).encode()) for event in events]
    assert {event.get_type() for event in parsed} == {f"craps.v1.{kind.__name__}" for kind in TOURED}
    assert [event.get_id() for event in parsed] == [event["headers"]["Nats-Msg-Id"] for event in events]
    assert [event.get_data() for event in parsed] == [event["body"]["data"] for event in events]
    assert parsed[0].get_extension("traceparent") == events[0]["headers"]["traceparent"] == TRACEPARENT


def check_links(events):
    """By the recipe in docs/storage-format.md."""
    last = {}
    for event in events:
        source, data = event["body"]["source"], dict(event["body"]["data"])
        link = data.pop("link")
        text = last.get(source, "0" * 64) + json.dumps(data, separators=(",", ":"), ensure_ascii=False)
        assert sha256(text.encode()).hexdigest() == link
        last[source] = link


def test_what_we_send_may_grow_and_may_not_change():
    stamp = {"version": 1, "at": "2030-01-31T10:00:00.000000Z", "cause": None, "link": "0" * 64}
    event = {"type": "Deposited", **stamp, "player": "ann", "amount": 5, "balance": 5}

    def fits(**changes):
        return not errors({"ok": True, "events": [event], "balance": 5} | changes, "CashierReply", DOCUMENT)

    assert fits(later=1, events=[event | {"later": 1}, {"type": "BonusGranted", **stamp}])
    assert not fits(balance=None)
    assert not fits(events=[event | {"amount": "5"}])
    assert not fits(events=[event | {"at": "2030-01-31T10:00:00Z"}])
    assert not fits(events=[{"type": "Deposited", **stamp}])
    later = {"ok": False, "error": {"code": "a_later_code", "message": "", "details": {}}}
    assert errors(later, "Refusal", DOCUMENT) == []


async def test_the_schemas_and_the_server_agree_on_the_edges_of_a_request(backend):
    bet = {"kind": "hop", "amount": 1}
    expects = [{}, {"rolls": 0}, {"round": None}, {"round": None, "rolls": 0}, {"version": 1}]
    expects += [{"version": 1, "rolls": 0}, {"version": 1, "round": 1, "rolls": 0}, {"version": None}]
    edges = {
        "operator.none.skim": [{}, {"all": True}, {"amount": 1, "all": True}, {"amount": 1, "all": False}],
        "player.edge.none.take_down": [
            *({}, {"kind": None}, {"kind": "field", "all": False}, {"kind": "field", "new": True}),
            *(
                {"all": True},
                {"all": True, "new": True},
                {"new": True, "amount": 1},
                {"new": True, "dice": None},
            ),
        ],
        "cashier.edge.withdraw": [
            {},
            {"all": True},
            {"all": False},
            {"amount": 1, "all": True},
            {"amount": 1},
        ],
        "cashier.edge.deposit": [
            *({"amount": amount} for amount in (0, 1, 10**15, 10**15 + 1, 10.5, True, None)),
            *({"amount": 1, "id": id} for id in ("", "x" * 128, "x" * 129, "é", " ~")),
        ],
        "player.edge.none.bet": [
            *({"bets": [bet] * count} for count in (0, 100, 101)),
            *({"bets": [bet | {"dice": dice}]} for dice in ([1], [1, 6], [1, 7], [1, 2, 3], None)),
            *({"bets": [bet], "expect": seen} for seen in expects),
        ],
        "player.edge.none.roll": [{"client_seed": "✦" * 64}, {"client_seed": "x" * 65}],
        "operator.none.adjust": [{"player": "edge", "round": 1, "reason": "r", "amount": n} for n in (-1, 0)],
    }
    async with connected(backend.url) as connection:
        for subject, requests in edges.items():
            schema = follow(operation_on(f"craps.v1.{subject}")[1]["messages"][0])["payload"]
            for number, fields in enumerate(requests):
                request = {"id": f"edge-{number}"} | fields
                step = await send(connection, {"subject": f"craps.v1.{subject}", "request": request})
                refused = step["reply_headers"].get("Nats-Service-Error-Code") == "400"
                assert refused == bool(errors(request, schema)), step
