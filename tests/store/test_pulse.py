"""No round expires over a stretch of more than ten seconds in which no worker was serving."""

import pytest

from craps.domain.clock import later
from craps.domain.table.upkeep import Outage
from craps.services.engine import Engine
from craps.services.runtime.clock import now
from craps.services.store import StoreError
from tests.store.house import House, code_of, events_of, types_of


class Clock:
    def __init__(self):
        self.skipped = 0

    def __call__(self):
        return later(now(), self.skipped)

    def skip(self, seconds):
        self.skipped += seconds


def test_only_a_long_silence_is_an_outage(store):
    clock = Clock()
    assert store.pulse(clock()) == Outage()
    clock.skip(5)
    assert store.pulse(began := clock()) == Outage()
    clock.skip(11)
    assert store.pulse(ended := clock()) == Outage(began, ended)
    assert store.pulse(clock()) == store.outage() == Outage(began, ended)


def test_outages_close_together_count_as_one(store):
    clock = Clock()
    store.pulse(began := clock())
    for _ in range(2):
        clock.skip(11)
        outage = store.pulse(ended := clock())
    assert outage == Outage(began, ended)


def test_the_heartbeat_goes_back_only_when_it_is_moved(store):
    store.pulse(start := now())
    assert (store.pulse(later(start, -3600)), store.last_pulse()) == (Outage(), start)
    store.move_clock(ahead := later(start, 3600))
    assert (store.pulse(ahead), store.last_pulse()) == (Outage(), ahead)
    assert store.pulse(later(ahead, 60)) == Outage(ahead, later(ahead, 60))
    store.move_clock(start)
    assert (store.pulse(start), store.last_pulse()) == (Outage(start, start), start)


@pytest.mark.parametrize(("silence", "follows"), [(4, "RoundExpired"), (3600, "ClockRestarted")])
def test_a_short_silence_lets_a_clock_run_out_and_a_long_one_restarts_it(tmp_path, db_url, silence, follows):
    clock = Clock()
    with House(tmp_path, db_url, clock=clock) as house:
        player, table = house.player(), house.table(rules={"idle_seconds": 3})
        house.bet(player, table)
        clock.skip(silence)
        house.bet(player, table)
        seen = set(types_of(events_of(house.store, table)))
    assert seen & {"RoundExpired", "ClockRestarted"} == {follows}


def test_a_worker_that_lacks_the_key_does_not_count_as_serving(tmp_path):
    clock = Clock()
    with House(tmp_path, clock=clock) as house:
        player, table = house.player(), house.table(rules={"idle_seconds": 12})
        house.bet(player, table)
        key = house.keyring.path.rename(tmp_path / "elsewhere")
        house.engine = Engine(house.store, {}, house.keyring.read, clock)
        for _ in range(4):
            clock.skip(4)
            assert code_of(house.command(f"player.{player}.{table}.roll")) == "unavailable"
        key.rename(house.keyring.path)
        house.bet(player, table)
        assert types_of(events_of(house.store, table))[-2:] == ["ClockRestarted", "BetPlaced"]


def test_a_worker_that_may_not_append_does_not_count_as_serving(tmp_path, postgres):
    with House(tmp_path, postgres.new_database()) as house:
        house.store.pulse(now())
        with house.store.database.writing() as sql:
            sql.execute(
                """CREATE TRIGGER stop BEFORE INSERT ON stored_events
                   FOR EACH STATEMENT EXECUTE FUNCTION craps_refuse_change()"""
            )
        with pytest.raises(StoreError):
            house.store.pulse(now())
