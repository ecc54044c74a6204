"""Chosen dice and a clock that moves, over NATS."""

import pytest
from nats.errors import NoRespondersError

from craps.domain.clock import seconds_between
from tests.store.house import PASS_LINE, House, code_of, new_name, types_of, whole_log
from tests.support.servers import Backend
from tests.worker.caller import Caller


def advance(caller, seconds, **more):
    reply, _ = caller.send("test.clock.advance", {"seconds": seconds, **more})
    assert reply["ok"], reply
    return reply["now"]


def events_of(caller, table):
    return caller.ask(f"table_events.{table}", after=0)["events"]


def test_a_tap_meets_the_chosen_dice_with_the_promised_seed(caller):
    player, table = caller.player(), caller.table()
    assert caller.ask("health") == {"ok": True, "test": True}
    assert caller.send(f"test.{table}.next_dice", {"dice": [[3, 4]]})[0]["ok"]
    promised = caller.ask(f"layout.{player}.{table}", allowed=False)["layout"]["next"]
    tap = {"bets": PASS_LINE, "ticket": promised["ticket"]}
    reply = caller.must(f"player.{player}.{table}.roll", **tap)
    started, _, rolled = reply["events"][:3]
    assert (started["commitment"], rolled["dice"], rolled["forced"]) == (promised["commitment"], [3, 4], True)
    assert (reply["balance"], reply["layout"]["next"] != promised) == (1010, True)
    assert code_of(caller.command(f"player.{player}.{table}.roll", **tap)) == "layout_changed"


def test_a_round_expires_only_when_its_time_has_been_advanced_past(caller):
    player, table = caller.player(), caller.table(rules={"idle_seconds": 600})
    caller.bet(player, table)
    advance(caller, 500)
    assert types_of(events_of(caller, table))[-1] == "BetPlaced"
    advance(caller, 100)
    assert types_of(events_of(caller, table))[-2:] == ["RoundExpired", "RoundEnded"]


def test_the_timer_frees_an_idle_seat_at_a_table_that_nobody_touches(caller):
    player, table = caller.player(), caller.table(rulebook="italian", rules={"unseat_seconds": 300})
    joined = caller.must(f"player.{player}.{table}.join")["events"][0]
    advance(caller, 3600)
    left, passed = events_of(caller, table)[-2:]
    assert (left["type"], left["cause"], passed["shooter"]) == ("PlayerLeft", None, None)
    assert 300 <= seconds_between(joined["at"], left["at"]) < 400


def test_a_repeated_id_advances_once(caller):
    id = new_name()
    first = advance(caller, 86_400, id=id)
    assert advance(caller, 86_400, id=id) == first
    assert 0 <= seconds_between(first, advance(caller, 0)) < 3600


def test_one_long_advance_gives_every_roll_of_the_house_through_two_workers(backend, caller):
    with Backend(backend.data_dir, backend.url, args=backend.args, http=True):
        player, rules = caller.player(), {"idle_seconds": 30}
        tables = [caller.table(rulebook="american", rules=rules) for _ in range(6)]
        throws = [[2, 2], [1, 2], [5, 6], [3, 1]]
        for table in tables:
            caller.must(f"test.{table}.next_dice", dice=throws)
            caller.must(f"player.{player}.{table}.join")
            caller.bet(player, table)
        advance(caller, 3600)
        for table in tables:
            rolls = [event for event in events_of(caller, table) if event["type"] == "DiceRolled"]
            assert [roll["dice"] for roll in rolls] == throws
            assert 89.9 < seconds_between(rolls[0]["at"], rolls[-1]["at"]) < 150
            assert caller.ask(f"table.{table}")["layout"]["throws"] == throws
            assert caller.ask(f"layout.{player}.{table}")["layout"]["throws"] == throws
        assert caller.ask(f"bankroll.{player}")["balance"] == 1060


@pytest.mark.parametrize(
    ("subject", "body", "code"),
    [
        ("test.clock.advance", {"seconds": -1}, "bad_request"),
        ("test.clock.advance", {"seconds": 1e300}, "bad_request"),
        ("test.clock.advance", b"[1]", "bad_request"),
        ("test.clock.advance", b'{"seconds":' + b"[" * 30_000, "bad_request"),
        ("test.watch.advance", {"seconds": 1}, "bad_request"),
        ("test.nowhere.next_dice", {"dice": [[1, 7]]}, "bad_request"),
        ("test.nowhere.next_dice", {"dice": [[1, 6]]}, "unknown_table"),
    ],
    ids=range(7),
)
def test_a_wrong_control_is_refused(caller, subject, body, code):
    assert code_of(caller.send(subject, body)[0]) == code


def test_a_real_store_has_no_subscriber_for_them(tmp_path):
    with Backend(tmp_path / "data") as backend, Caller(backend.url) as caller:
        assert caller.ask("health") == {"ok": True}
        with pytest.raises(NoRespondersError):
            caller.send("test.clock.advance", {"seconds": 1})


def test_the_engine_of_a_real_store_refuses_them_and_stores_nothing(tmp_path):
    with House(tmp_path) as house:
        table = house.table()
        before = whole_log(house.store)
        assert code_of(house.command(f"test.{table}.next_dice", dice=[[3, 4]])) == "not_offered"
        assert code_of(house.command("test.clock.advance", seconds=1)) == "not_offered"
        assert whole_log(house.store) == before
