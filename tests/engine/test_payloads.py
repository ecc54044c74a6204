"""All that we send fits the NATS server's own max_payload."""

import json

from craps.services.messages.fitting import fit
from craps.services.messages.requests import Reply
from tests.store.house import new_name
from tests.support.play import RULEBOOKS

OFFERS = RULEBOOKS["american"].offers
BETS = [
    {"kind": kind, "number": number, "dice": dice, "amount": 60}
    for (kind, number, dice), rule in OFFERS.items()
    if rule.rule in ("one_roll", "number")
]


def full_table(caller, bets):
    table = caller.table(rulebook="american", vault=10**12, dice_source="dealer")
    players = [caller.player(10**6) for _ in range(16)]
    for player in players:
        caller.must(f"player.{player}.{table}.join")
    replies = caller.together([(f"player.{player}.{table}.bet", {"bets": bets}) for player in players])
    assert all(reply["ok"] for reply in replies)
    return table, players


def pages(caller, query, name, **body):
    found, after = [], None
    while True:
        page = caller.ask(query, **body, **({"after": after} if after else {}))
        assert page["ok"], page
        found.append(page[name])
        if not (after := page["next"]):
            return found


def test_a_seven_at_a_full_table_is_answered_repeated_and_audited(caller):
    table, _ = full_table(caller, [bet for bet in BETS if bet["kind"] == "hop"])
    caller.must(f"dealer.{table}.close_bets")
    subject, body = f"dealer.{table}.roll", {"id": "seven", "dice": [3, 4]}
    reply, _ = caller.send(subject, body)
    assert reply["events"][0]["type"] == "DiceRolled"
    assert reply["more_events"] > 0
    assert reply["events"][-1]["version"] + reply["more_events"] == reply["layout"]["version"]
    assert caller.send(subject, body) == (reply, {"Craps-Replayed": "true"})

    kept = caller.ask("receipt", subject=subject, id="seven")["reply"]
    assert len(kept["events"]) + kept["more_events"] == len(reply["events"]) + reply["more_events"]
    events = [event for page in pages(caller, f"round.{table}", "events", round=1) for event in page]
    assert events[-1]["version"] == reply["layout"]["version"]


def test_a_layout_that_cannot_fit_keeps_the_callers_own_bets_and_counts_the_rest(caller):
    table, players = full_table(caller, BETS)
    last = players[-1]
    raised = caller.must(f"player.{last}.{table}.bet", bets=BETS[:1])
    assert [event["type"] for event in raised["events"]] == ["BetPlaced"]
    for reply in (raised, caller.ask(f"layout.{last}.{table}")):
        bets = reply["layout"]["bets"]
        assert len(bets) + reply["more_bets"] == 16 * len(BETS)
        assert sum(bet["player"] == last for bet in bets) == len(BETS)
    assert caller.ask(f"table.{table}")["more_bets"] > 0
    assert table in [found["table"] for page in pages(caller, "tables", "tables") for found in page]


def test_tables_are_paged_by_size(caller):
    names = {caller.table(rulebook="american") for _ in range(12)}
    found = pages(caller, "tables", "tables")
    listed = [table["table"] for page in found for table in page]
    assert len(found) > 1
    assert listed == sorted(set(listed))
    assert names <= set(listed)


def test_a_read_models_page_is_shortened_and_goes_on_where_it_stopped(caller):
    player, table = caller.player(), new_name("t" * 50)
    caller.must(f"operator.{table}.open", rulebook="vault", vault=1000)
    seat, field = f"player.{player}.{table}", {"kind": "field", "amount": 1}
    caller.together([(f"{seat}.bet", {"bets": [field]}), (f"{seat}.take_down", {"kind": "field"})] * 300)
    found = pages(caller, f"rounds.{player}", "rounds", limit=1000)
    assert len(found) > 1
    assert [entry["round"] for page in found for entry in page] == list(range(1, 301))


def test_a_reply_fits_any_room_and_says_what_it_left_out():
    bets = [{"player": name, "stake": stake} for stake in range(10) for name in ("ann", "bob")]
    whole = {"ok": True, "events": [{"n": "x" * n} for n in range(30)], "layout": {"bets": bets}}
    reply = Reply(json.dumps(whole | {"more_events": 5}, separators=(",", ":")).encode())
    for room in range(120, len(reply.body) + 2):
        body = fit(reply, room, "bob").body
        cut = json.loads(body)
        assert len(body) <= room
        assert cut["events"] == whole["events"][: 35 - cut["more_events"]]
        assert len(cut["layout"]["bets"]) + cut.get("more_bets", 0) == 20
