"""No step of the wall clock costs a stake, wedges a table or turns stored time back."""

import json
from datetime import datetime, timedelta
from unittest.mock import patch

import pytest

from craps.domain.clock import later, seconds_between
from craps.domain.house import Doubts
from craps.services.audit.whole import audit_store
from craps.services.runtime import clock as clocks
from craps.services.runtime.clock import PATIENCE_SECONDS, SteadyClock
from craps.services.worker.clock import StoreClock
from tests.store.house import PASS_LINE, code_of, events_of, types_of
from tests.worker.in_process import calling, started, until

START = "2027-01-31T23:59:00.000000Z"
HOUR, DAY, YEAR = 3600, 86_400, 365 * 86_400


class Machine:
    """True time passes only in `wait`. The wall clock is `error` seconds off it."""

    def __init__(self):
        self.seconds = self.error = 0

    def wall(self):
        return later(START, self.seconds + self.error)

    def monotonic(self):
        return self.seconds

    def wait(self, seconds, each):
        for _ in range(seconds):
            self.seconds += 1
            each()

    def lead_of(self, clock):
        return seconds_between(later(START, self.seconds), clock.now())


@pytest.fixture
def machine():
    return Machine()


@pytest.fixture
def boot(machine, new_house):
    """Starts a worker's clock on the one store, and gives it with an engine that uses it."""

    def boot(peers_time=None, *, test=False, reset=False):
        store = new_house("data", clock=machine.wall).store
        clock = StoreClock(store, test=test, wall=machine.wall, monotonic=machine.monotonic)
        clock.start(peers_time, reset=reset)
        hooks = {"doubts": lambda: Doubts(clock.wall_if_behind()), "on_beat": clock.catch_up}
        return clock, new_house("data", clock=clock.now, **hooks)

    return boot


@pytest.mark.parametrize("step", [-YEAR, -HOUR, -2, -0.03, 0.03, 9, 660, HOUR, YEAR])
def test_a_step_that_is_put_right_in_time_has_no_effect(machine, step):
    clock = SteadyClock(START, machine.monotonic)
    machine.wait(2 * PATIENCE_SECONDS, lambda: clock.steer(machine.wall()))
    for machine.error in (step, 0):
        machine.wait(PATIENCE_SECONDS - 1, lambda: clock.steer(machine.wall()))
        assert machine.lead_of(clock) == 0


@pytest.mark.parametrize(("step", "followed"), [(1, 1), (HOUR, HOUR), (-100, -100), (YEAR, 0)])
def test_a_lasting_difference_is_followed_without_going_back(machine, step, followed):
    clock, readings = SteadyClock(START, machine.monotonic), []
    machine.error = step
    machine.wait(PATIENCE_SECONDS + 2100, lambda: (clock.steer(machine.wall()), readings.append(clock.now())))
    assert machine.lead_of(clock) == pytest.approx(followed, abs=0.21)
    assert readings == sorted(set(readings))


def test_long_drift_does_not_make_a_later_step_believed(machine):
    clock = SteadyClock(START, machine.monotonic)
    machine.error = 10
    machine.wait(2 * PATIENCE_SECONDS, lambda: clock.steer(machine.wall()))
    machine.error = HOUR
    machine.wait(2, lambda: clock.steer(machine.wall()))
    assert 0 < machine.lead_of(clock) < 1


def test_a_leap_gives_every_round_its_time_back(machine, boot):
    clock, house = boot()
    player, table = house.player(), house.table(rules={"idle_seconds": PATIENCE_SECONDS + 100})
    house.bet(player, table)
    machine.error = HOUR
    machine.wait(PATIENCE_SECONDS + 5, lambda: (clock.sync(), house.store.pulse(clock.now())))
    assert machine.lead_of(clock) == HOUR
    house.must(f"player.{player}.{table}.bet", bets=[{"kind": "field", "amount": 10}])
    assert types_of(events_of(house.store, table))[-2:] == ["ClockRestarted", "BetPlaced"]


def test_a_worker_that_joins_takes_the_others_time_and_not_its_own_wall_clocks(machine, boot):
    first, house = boot()
    house.player()
    machine.error = YEAR
    assert machine.lead_of(boot(first.now())[0]) == 0


@pytest.mark.parametrize("first_to_serve", [0, 1])
def test_cold_starts_on_clocks_that_differ_cost_no_stake(machine, boot, first_to_serve):
    houses = []
    for machine.error in (0, 660):
        houses.append(boot()[1])
    houses[first_to_serve].player()
    slow, fast = houses
    slow.bet(player := slow.player(), table := slow.table(rules={"idle_seconds": 60}))
    machine.seconds += 1
    fast.must(f"player.{player}.{table}.bet", bets=[{"kind": "field", "amount": 10}])
    assert "RoundExpired" not in types_of(events_of(fast.store, table))


def test_a_cold_start_on_a_slow_clock_goes_on_from_the_last_event(machine, boot):
    at = boot()[1].must("cashier.ann.deposit", amount=1)["events"][0]["at"]
    machine.error = -YEAR
    clock, house = boot()
    machine.wait(5, clock.sync)
    assert house.must("cashier.ann.deposit", amount=1)["events"][0]["at"] == later(at, 5)


def test_a_cold_start_on_a_fast_clock_leaves_a_mark_only_in_its_events(machine, boot):
    machine.error = YEAR
    clock, house = boot()
    house.store.pulse(clock.now())
    machine.error = 0
    assert machine.lead_of(boot()[0]) == 0

    machine.error = YEAR
    boot()[1].player()
    machine.error = 0
    assert [machine.lead_of(boot()[0]) for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("fast_starts", [1, 2])
def test_protections_hold_once_a_fast_clock_is_put_right(machine, boot, fast_starts):
    house = boot()[1]
    ann, bob, table = house.player(), house.player(), house.table()
    house.must(f"cashier.{ann}.exclude", until=later(START, 30 * DAY))
    for start in range(fast_starts):  # The second hides the leap, so the store's time stays ahead.
        machine.error = 40 * DAY + start * HOUR
        for _ in range(10):
            boot()[1].player()
            machine.seconds += 8
    machine.error = 0
    clock, house = boot()
    assert (machine.lead_of(clock) > DAY) == (fast_starts == 2)
    house.must(f"cashier.{bob}.exclude", until=later(START, DAY))
    for player in (ann, bob):
        assert code_of(house.command(f"player.{player}.{table}.bet", bets=PASS_LINE)) == "self_excluded"
    house.read_models.catch_up(house.store)
    assert audit_store(house.store, house.read_models).problems == []
    assert machine.lead_of(boot(reset=True)[0]) == 0


def test_on_postgresql_a_cold_start_does_not_believe_a_wall_clock_that_is_ahead_of_the_database(
    postgres, new_house
):
    clock = StoreClock(
        new_house("data", postgres.new_database()).store, wall=lambda: later(clocks.now(), 660)
    )
    clock.start(None)
    assert abs(seconds_between(clock.now(), clocks.now())) < 60


def test_an_advance_reaches_every_worker_at_once_survives_a_restart_and_is_no_outage(machine, boot):
    (one, house), (other, _) = boot(test=True), boot(test=True)
    house.player()
    one.advance(HOUR)
    assert machine.lead_of(other) == machine.lead_of(boot(test=True)[0]) == HOUR
    assert not house.store.pulse(other.now()).ended


async def test_a_running_worker_plays_on_through_steps_of_the_wall_clock(nats_server, new_house, db_url):
    class Stepped(datetime):
        seconds = reads = 0

        @classmethod
        def now(cls, zone):
            cls.reads += 1
            return datetime.now(zone) + timedelta(seconds=cls.seconds)

    house = new_house("data", db_url)
    with patch.object(clocks, "datetime", Stepped):
        async with started(house, nats_server.url), calling(nats_server.url) as caller:
            await caller.must("cashier.ann.deposit", amount=1000)
            for table, seconds in [("slow", 600), ("quick", 1)]:
                await caller.must(
                    f"operator.{table}.open", rulebook="vault", vault=9999, rules={"idle_seconds": seconds}
                )
            await caller.must("player.ann.slow.bet", bets=PASS_LINE)
            for Stepped.seconds in (HOUR, -HOUR):
                Stepped.reads = 0
                await until(lambda: Stepped.reads)
                assert code_of(await caller.ask("query.layout.ann.slow")) == "ok"
                await caller.must("cashier.ann.deposit", amount=1)
            Stepped.seconds = 0
            await caller.must("player.ann.quick.bet", bets=PASS_LINE)
            await until(lambda: "RoundExpired" in types_of(events_of(house.store, "quick")))
    assert types_of(events_of(house.store, "slow"))[-1] == "BetPlaced"
    times = [json.loads(entry[4])["at"] for entry in house.store.entries(0, 100)]
    assert times == sorted(times) and seconds_between(times[0], times[-1]) < 600
