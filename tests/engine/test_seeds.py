"""Seeds need a secret from the database besides the key, and a copy of both goes stale."""

import json
import shutil
from functools import partial

import pytest
from msgspec import convert
from msgspec.structs import replace

from craps.domain.clock import later
from craps.domain.dice import SeedOrigin, Seeds, commitment_to, throw
from craps.services.audit.whole import audit_store
from craps.services.store.keyring import read_secret
from tests.store.house import PASS_LINE, House, code_of, events_of, types_of, whole_log
from tests.support.play import START

FIELD = [{"kind": "field", "amount": 10}]
SOLO = {"rules": {"idle_seconds": 86_400}}


class Clocked(House):
    def __init__(self, data, now=START):
        self.now = now
        super().__init__(data, clock=lambda: self.now)

    def wait(self, minutes):
        self.now = later(self.now, 60 * minutes)
        self.store.move_clock(self.now)

    def promise(self, player, table):
        """A take-down of nothing, for the ticket in its reply."""
        return self.must(f"player.{player}.{table}.take_down", all=True)["layout"]["next"]

    def tap(self, player, table, ticket, bets=FIELD, client_seed="mine"):
        return self.command(
            f"player.{player}.{table}.roll", bets=bets, ticket=ticket, client_seed=client_seed
        )

    def seeds(self, origin):
        return Seeds(self.keyring.read(), origin, secret_of=partial(read_secret, self.store.database))

    def problems(self):
        self.read_models.catch_up(self.store)
        return audit_store(self.store, self.read_models).problems


@pytest.fixture
def house(tmp_path):
    with Clocked(tmp_path / "data") as house:
        yield house


def copy_of(house, name):
    shutil.copytree(house.data, house.data.with_name(name))
    return Clocked(house.data.with_name(name), house.now)


def origin_in(reply):
    return convert(reply["events"][0]["seed_origin"], SeedOrigin)


def test_the_key_and_the_whole_log_give_no_open_seed(house):
    started = house.bet(house.player(), table := house.table())
    origin, commitment = origin_in(started), started["layout"]["commitment"]
    assert commitment_to(house.seeds(origin).seed(origin, table, 1)) == commitment
    as_before = SeedOrigin(origin.key, origin.salt, origin.epoch)
    assert commitment_to(house.seeds(origin).seed(as_before, table, 1)) != commitment
    secret = read_secret(house.store.database, origin.epoch, origin.period)
    assert len(secret) == 64
    assert not any(secret.encode() in row[4] for row in whole_log(house.store))


def test_a_secret_that_was_lost_and_drawn_again_reveals_no_false_seed(house):
    started = house.bet(house.player(), table := house.table())
    origin, commitment = origin_in(started), started["layout"]["commitment"]
    restored = house.seeds(replace(origin, epoch="the next"))
    assert commitment_to(restored.reveal(origin, table, 1, commitment)) == commitment
    redrawn = replace(restored, secret_of=lambda *_: "0" * 64, derived={})
    assert redrawn.reveal(origin, table, 1, commitment) is None


def test_two_copies_of_a_data_folder_soon_share_no_seed(house):
    player, table = house.player(), house.table()
    with copy_of(house, "copy") as copy:
        assert copy.promise(player, table) == house.promise(player, table)
        for each in (house, copy):
            each.wait(2)
        assert copy.promise(player, table)["commitment"] != house.promise(player, table)["commitment"]


def test_two_workers_promise_the_same_seed(house):
    player, table = house.player(), house.table()
    house.wait(5)
    with Clocked(house.data, house.now) as other:
        promised = other.promise(player, table)
        assert house.promise(player, table) == promised
    assert house.tap(player, table, promised["ticket"])["events"][0]["commitment"] == promised["commitment"]


def test_an_old_round_keeps_its_promise_for_one_roll_and_is_then_reseeded(house):
    player, table = house.player(10**6), house.table(**SOLO)
    before = house.set_point(player, table)
    origin = convert(
        [e for e in events_of(house.store, table) if "seed_origin" in e][-1]["seed_origin"], SeedOrigin
    )
    seed, number = house.seeds(origin).seed(origin, table, before["round"]), before["rolls"] + 1
    dice = partial(throw, seed, table, before["round"], number)
    craps = next(text for text in map(str, range(999)) if sum(dice(text)) == 2)
    house.wait(10)
    reply = house.must(f"player.{player}.{table}.roll", client_seed=craps)
    assert types_of(reply["events"]) == ["DiceRolled", "RoundEnded", "RoundStarted"]
    rolled, ended, started = reply["events"]
    assert (rolled["dice"], ended["reason"], ended["server_seed"]) == ([1, 1], "reseeded", seed.hex())
    assert started["seed_origin"]["period"] == origin.period + 5
    assert [reply["layout"][name] for name in ("point", "bets")] == [before["point"], before["bets"]]
    assert house.finish_round(player, table)["reason"] == "decided"
    assert house.problems() == []


def test_a_roll_by_the_house_reseeds_an_old_round_too(house):
    player, table = house.player(10**6), house.table(rulebook="italian", rules={"idle_seconds": 600})
    house.must(f"player.{player}.{table}.join")
    while "reseeded" not in {event.get("reason") for event in events_of(house.store, table)}:
        house.bet(player, table)
        house.wait(10)
        house.promise(player, table)
    assert house.problems() == []


def test_a_promised_ticket_outlives_its_period_for_two_hours(house):
    ann, bob, table = house.player(), house.player(), house.table()
    anns, bobs = house.promise(ann, table), house.promise(bob, table)
    house.wait(117)
    assert house.tap(ann, table, anns["ticket"])["events"][0]["commitment"] == anns["commitment"]
    house.wait(3)
    assert code_of(house.tap(bob, table, bobs["ticket"])) == "layout_changed"


def test_a_copy_forges_one_tap_at_most_once_it_is_stale(house):
    thief, table, other = house.player(), house.table(), house.table()
    seeds = house.seeds(origin_in(house.bet(house.player(), table)))
    house.wait(10)
    assert code_of(house.tap(thief, table, seeds.ticket(table, thief, 1).ticket)) == "ok"
    serial = house.store.versions([f"a:{thief}"])[f"a:{thief}"]
    for player, at, number in ((thief, table, serial), (thief, other, 1), (house.player(), table, 1)):
        assert code_of(house.tap(player, at, seeds.ticket(at, player, number).ticket)) == "layout_changed"


@pytest.mark.parametrize("ticket", ["", "-", "1-abc", "٣-x", "²-x", "9" * 64, "14992140-"])
def test_a_ticket_of_an_earlier_format_or_of_none_is_declined(house, ticket):
    assert code_of(house.tap(house.player(), house.table(), ticket)) in ("layout_changed", "bad_request")


def test_a_tap_gives_the_same_dice_however_many_rounds_start_first(house):
    player, table = house.player(), house.table()
    ticket, rolls = house.promise(player, table)["ticket"], []
    for others in range(6):
        with copy_of(house, f"copy-{others}") as copy:
            for _ in range(others):
                copy.bet(copy.player(), table)
            rolls += [e for e in copy.tap(player, table, ticket)["events"] if e["type"] == "DiceRolled"]
    assert [rolled["round"] for rolled in rolls] == [1, 2, 3, 4, 5, 6]
    assert len({json.dumps([rolled["dice"], rolled["ticketed"]]) for rolled in rolls}) == 1


def test_taps_on_stale_tickets_replay(house):
    table = house.table(**SOLO)
    tickets = {
        player: house.promise(player, table)["ticket"] for player in [house.player() for _ in range(20)]
    }
    house.wait(20)
    replies = [house.tap(player, table, ticket, PASS_LINE) for player, ticket in tickets.items()]
    assert {event.get("reason") for reply in replies for event in reply["events"]} >= {"reseeded"}
    assert house.problems() == []


def test_a_round_whose_secret_is_gone_does_not_roll(house):
    house.bet(player := house.player(), table := house.table(**SOLO))
    with house.store.database.writing() as session:
        session.execute("DELETE FROM seed_secrets")
    house.wait(2)
    assert "restore --in-place" in house.command(f"player.{player}.{table}.roll")["error"]["message"]
