"""Lost replies, a later release and a cheating house: a real backend behind a meddling line."""

import asyncio
import json
import pickle
from contextlib import suppress

import pytest
from nats import errors
from nats.aio.client import Client as Nats

from craps.domain import events as ev
from craps.domain.dice import commitment_to, throw
from craps.services.client import (
    Client,
    NatsAccess,
    NotAllowed,
    OutcomeUnknown,
    Refused,
    Unfair,
    UnknownEvent,
    Unreachable,
    Wager,
    fairness,
    roles,
    wire,
)
from tests.support.servers import NatsServer, free_port


class Line(Nats):
    """Passes each request on, and lets `meddle` change the reply or raise in its place."""

    def __init__(self):
        super().__init__()
        self.sent, self.meddle = [], lambda reply, headers: None

    async def request(self, subject, payload, timeout):
        self.sent.append((subject, payload))
        message = await super().request(subject, payload, 30)
        reply, message.headers = json.loads(message.data), message.headers or {}
        self.meddle(reply, message.headers)
        message.data = json.dumps(reply).encode()
        return message


@pytest.fixture
async def line(shared_craps_backend):
    line = Line()
    await line.connect(shared_craps_backend.url)
    yield line
    await line.close()


def lose(reply, headers):
    raise errors.TimeoutError


def nobody(reply, headers):
    raise errors.NoRespondersError


def garble(reply, headers):
    reply.clear()


def refuse(code, status):
    def meddle(reply, headers):
        reply.update(ok=False, error={"code": code, "message": "no", "details": {}})
        headers["Nats-Service-Error-Code"] = str(status)

    return meddle


async def test_every_unknown_outcome_is_sent_again_unchanged_and_happens_once(
    line, craps, ann, new_table, monkeypatch
):
    monkeypatch.setattr(wire, "_FIRST_PAUSE_SECONDS", 0.001)
    player = Client(line).player(ann, await new_table())
    await player.bet("field", 10)
    faults = [lose, nobody, refuse("internal", 500), refuse("new_trouble", 503), garble]
    line.sent, line.meddle = [], lambda *answer: faults and faults.pop()(*answer)
    result = await player.roll()
    assert (len(line.sent), len(set(line.sent)), result.replayed, result.verified) == (6, 1, True, (1,))
    assert (await craps.bankroll(ann)).decided == 10


async def test_giving_up_raises_the_id_and_the_command_can_be_sent_again(line, ann):
    craps, line.meddle = Client(line, patience_seconds=0.1), lose
    with pytest.raises(OutcomeUnknown) as caught:
        await craps.cashier(ann).deposit(5)
    unknown = pickle.loads(pickle.dumps(caught.value))  # As a task queue would keep it.
    assert unknown.id == json.loads(line.sent[0][1])["id"]
    assert unknown.id in str(unknown)
    with pytest.raises(Unreachable):
        await craps.bankroll(ann)
    line.meddle = lambda *answer: None
    for result in (await craps.resend(unknown), await craps.cashier(ann).deposit(5, id=unknown.id)):
        assert (result.balance, result.replayed) == (1005, True)


async def test_a_cancellation_that_comes_with_the_reply_is_not_lost(line, ann):
    async def as_wait_for_does(*request):
        reply = await Line.request(line, *request)
        asyncio.current_task().cancel()
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(0)
        return reply

    line.request = as_wait_for_does
    [task], _ = await asyncio.wait([asyncio.create_task(Client(line).bankroll(ann))])
    assert task.cancelled()


async def test_a_code_from_a_later_release_is_a_plain_refusal(line, ann):
    line.meddle = refuse("moon_is_full", 409)
    with pytest.raises(Refused) as caught:
        await Client(line).cashier(ann).deposit(5)
    assert (type(caught.value), caught.value.code, len(line.sent)) == (Refused, "moon_is_full", 1)


async def test_fields_words_and_event_types_from_a_later_release_are_read(line):
    def later(reply, headers):
        reply |= {"mood": "fine", "status": "on_fire"}
        for holder in (reply, *reply.get("events", ())):
            if "rules" in holder:
                holder["rules"] |= {"tips": True, "idle": "nap"}
                holder["rules"]["bets"]["field"] |= {"rule": "magic", "glitter": 3}
        if "events" in reply:
            reply["events"].append({"type": "Tipped", "version": 3, "at": "now", "cause": None, "tip": 2})

    craps, line.meddle = Client(line), later
    opened, funded, new = (await craps.operator("later").open("vault", 10)).events
    assert (opened.rules.idle, opened.rules.bets["field"].pays["12"], funded.amount) == ("nap", (3, 1), 10)
    assert (type(new), new.name, new.version, new.fields["tip"]) == (UnknownEvent, "Tipped", 3, 2)
    assert (await craps.table("later")).status == "on_fire"


def other_dice(event):
    return {"dice": [event["dice"][0] % 6 + 1, event["dice"][1]]}


@pytest.mark.parametrize(
    ("kind", "change", "complaint"),
    [
        ("DiceRolled", other_dice, "the seed gives"),
        ("RoundEnded", lambda event: {"server_seed": "00" * 32}, "does not match the commitment"),
        ("RoundEnded", lambda event: {"server_seed": "xyz"}, "not hex"),
        ("RoundEnded", lambda event: {"server_seed": None}, "not revealed"),
        ("DiceRolled", lambda event: {"round": 99}, "not the one that was asked for"),
        ("DiceRolled", lambda event: {"client_seed": "ours"}, "client seed|the seed gives"),
    ],
)
async def test_a_house_that_cheats_is_caught(line, ann, new_table, kind, change, complaint):
    player = Client(line).player(ann, await new_table())
    await player.bet("field", 10)
    line.meddle = lambda reply, _: [e.update(change(e)) for e in reply["events"] if e["type"] == kind]
    with pytest.raises(Unfair, match=complaint) as caught:
        await player.roll()
    assert caught.value.result.events_of(ev.BetSettled)


def swap_the_seed(reply, headers):
    """A seed, a commitment and dice that agree with each other, and are not the ticket's."""
    seed = b"another seed, chosen afterwards!"
    for event in reply.get("events", ()):
        if event["type"] == "RoundStarted":
            event["commitment"] = commitment_to(seed)
        elif event["type"] == "DiceRolled":
            event["dice"] = throw(seed, event["table"], 0, 1, event["client_seed"])
        elif event["type"] == "RoundEnded":
            event["server_seed"] = seed.hex()


async def test_a_tap_must_start_its_round_with_the_tickets_commitment(line, ann, new_table):
    player, line.meddle = Client(line).player(ann, await new_table()), swap_the_seed
    with pytest.raises(Unfair, match="the ticket promised"):
        await player.tap(Wager("field", 10))


async def test_a_roll_with_a_seed_that_is_not_ours_is_never_proved(line, craps, ann, new_table):
    table = await new_table()
    player = Client(line).player(ann, table)
    await player.bet("field", 10)
    await craps.player(ann, table).roll("the house's own seed", id="press")
    result = await player.roll(id="press")
    assert (result.replayed, result.verified) == (True, ())
    await player.bet("field", 10)
    line.sent, line.meddle = [], refuse("id_reused", 409)
    with pytest.raises(Refused, match="id_reused"):  # An id that the client has just made has no past.
        await player.roll()
    assert len(line.sent) == 1


async def test_each_tap_after_the_first_is_one_request(line, ann, new_table):
    player = Client(line).player(ann, await new_table())
    assert [(await player.tap(Wager("field", 1))).verified for _ in range(3)] == [(1,), (2,), (3,)]
    assert [subject.rpartition(".")[2] for subject, _ in line.sent[1:]] == ["roll"] * 3


async def test_a_commitment_may_not_change(line, ann, new_table):
    player = Client(line).player(ann, await new_table())
    await player.bet("field", 10)
    line.meddle = lambda reply, _: reply["layout"].update(commitment="ab" * 32)
    with pytest.raises(Unfair, match="the commitment was"):
        await player.look()


def test_the_client_forgets_its_stalest_rounds_and_rolls(monkeypatch):
    monkeypatch.setattr(fairness, "MAX_ROUNDS", 2)
    monkeypatch.setattr(roles, "MAX_REMEMBERED_ROLLS", 2)
    sender = roles.Sender(None, None, fairness.DiceVerifier())
    for number in (1, 2, 3):
        sender.verifier.promised("t", number, "aa", None)
        sender.chosen_for("player.ann.t", str(number))["client_seed"] = "seed"
    with pytest.raises(Unfair):
        sender.verifier.promised("t", 3, "bb", None)
    sender.verifier.promised("t", 1, "bb", None)
    assert [sender.chosen_for("player.ann.t", id) for id in "31"] == [{"client_seed": "seed"}, {}]


async def test_no_nats_is_unreachable_and_the_password_is_not_shown():
    with pytest.raises(Unreachable, match="cannot connect") as caught:
        await Client(f"nats://me:secret@127.0.0.1:{free_port()}", timeout_seconds=0.1).connect()
    assert "secret" not in str(caught.value)


async def test_a_subject_that_the_login_may_not_use_is_named(tmp_path):
    config = (
        'authorization {users: [{user: u, password: p, permissions: {publish: "x", subscribe: "_INBOX.>"}}]}'
    )
    with NatsServer(tmp_path, config) as server:
        async with Client(NatsAccess((server.url,), user="u", password="p"), timeout_seconds=1) as craps:
            with pytest.raises(NotAllowed, match=r"cashier\.Ann\.deposit"):
                await asyncio.wait_for(craps.cashier("Ann").deposit(1), 60)
            with pytest.raises(NotAllowed, match="event"):
                await craps.watch().__aenter__()


def seeds_sent(line):
    return [json.loads(body)["client_seed"] for subject, body in line.sent if subject.endswith(".roll")]


async def test_a_refused_roll_keeps_its_seed_until_it_is_thrown(line, craps, ann, new_table):
    client, table = Client(line), await new_table()
    await client.player(ann, table).bet("field", 10)
    for bets in ((), (Wager("field", 10),)):
        line.sent = []
        await craps.operator(table).pause()
        with pytest.raises(Refused, match="paused"):
            await client.player(ann, table).roll(bets=bets)
        await craps.operator(table).resume()
        assert (await client.player(ann, table).roll(bets=bets)).verified
        await client.player(ann, table).tap(Wager("field", 10))
        refused, thrown, later = seeds_sent(line)
        assert refused == thrown != later


async def test_a_refused_tap_keeps_its_ticket_when_another_is_offered(line, ann, new_table):
    player = Client(line).player(ann, await new_table())
    with pytest.raises(Refused, match="insufficient_funds"):
        await player.tap(Wager("field", 5000))
    line.meddle = lambda reply, _: reply["layout"].update(next={"ticket": "1-x", "commitment": "ab" * 32})
    await player.look()
    assert (await player.tap(Wager("field", 10))).verified == (1,)


async def test_the_tap_after_a_declined_ticket_is_not_proved(line, craps, ann, new_table):
    table = await new_table()
    player = Client(line).player(ann, table)
    await player.look()
    await craps.player(ann, table).tap(Wager("field", 10))
    with pytest.raises(Refused, match="layout_changed"):
        await player.tap(Wager("field", 10))
    assert [(await player.tap(Wager("field", 10))).verified for _ in range(2)] == [(), (3,)]


async def test_a_tap_whose_dice_depend_on_the_rounds_number_is_not_proved(line, ann, new_table):
    def as_release_2(reply, headers):
        if events := {event["type"]: event for event in reply.get("events", ())}:
            rolled, seed = events["DiceRolled"], bytes.fromhex(events["RoundEnded"]["server_seed"])
            rolled.update(ticketed=False, dice=throw(seed, rolled["table"], 1, 1, rolled["client_seed"]))

    player, line.meddle = Client(line).player(ann, await new_table()), as_release_2
    assert (await player.tap(Wager("field", 10))).verified == ()


async def test_a_roll_is_not_proved_with_no_seed_or_an_unseen_commitment(line, craps, ann, new_table):
    table = await new_table()
    player, elsewhere = Client(line).player(ann, table), craps.player(ann, table)
    await player.bet("field", 10)
    assert (await player.roll("")).verified == ()
    await player.bet("field", 10)
    await elsewhere.roll()
    await elsewhere.bet("field", 10)
    assert (await player.roll(expect=None)).verified == ()
