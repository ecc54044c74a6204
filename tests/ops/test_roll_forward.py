"""A roll-forward takes whole commands that it has checked, and stops at the first that it cannot trust."""

import asyncio
import shutil

import pytest
from msgspec.structs import replace

from craps.services.audit.round_reader import audit_round
from craps.services.audit.whole import audit_store
from craps.services.followers.archiver import Archiver
from craps.services.followers.relay.cloudevents import cloud_event
from craps.services.followers.relay.published import Extent
from craps.services.ops import roll_forward
from craps.services.ops.backup import back_up
from craps.services.ops.restore import Restore
from craps.services.ops.roll_forward import RollForward
from craps.services.runtime.clock import now
from craps.services.store.archive.destinations import Folder
from craps.services.store.codec import decode_event, link_of, seal
from craps.services.store.holds import restore_hold
from craps.services.store.keyring import Keyring
from tests.ops.helpers import check_reseeded, check_the_books
from tests.store.house import PASS_LINE, House

TWO_BETS = [*PASS_LINE, {"kind": "field", "amount": 5}]


class Listed:
    """A stream in a list. `first` is the first message that retention has left."""

    def __init__(self, bodies, first=1):
        self.bodies, self.first = bodies, first

    async def extent(self):
        return Extent(self.first, len(self.bodies) + 1, "2000")

    async def read(self, start, end):
        return self.bodies[start - 1 : end - 1]


class History:
    """A backup, the commands after it with their replies, and a stream that has all their events."""

    def __init__(self, house, folder):
        self.house, self._folder, self._copies = house, folder, 0
        for player in ("ann", "bob"):
            house.must(f"cashier.{player}.deposit", amount=1000)
        house.must("operator.t.open", rulebook="vault", vault=10_000, dice_source="dealer")
        back_up(house.store, folder / "backup", now())
        Restore(folder / "held", None, house.keyring).from_backup(folder / "backup")
        shutil.copy(house.keyring.path, folder / "held")
        self.sent, self.ends = [], [len(house.store.entries(0, 1000))]
        for subject, body in [
            ("cashier.ann.set_limit", {"kind": "loss", "period": "day", "amount": 500}),
            ("player.ann.t.bet", {"bets": TWO_BETS}),
            ("cashier.bob.withdraw", {"amount": 5000}),  # Refused: its receipt leaves a gap.
            ("dealer.t.roll", {"dice": [3, 3], "player": "ann"}),
            ("dealer.t.roll", {"dice": [3, 4], "player": "ann"}),  # A loss: it moves no money at the end.
            ("operator.s.open", {"rulebook": "american", "vault": 10_000}),
            ("player.bob.s.join", {}),
            ("player.bob.s.bet", {"bets": TWO_BETS}),
            ("cashier.bob.withdraw", {"all": True}),
            ("operator.s.close", {}),  # The house's own events come between its event and its receipt.
        ]:
            reply = house.command(subject, id=f"c{len(self.sent)}", **body)
            self.sent.append((subject, {"id": f"c{len(self.sent)}", **body}, reply))
            self.ends.append(len(house.store.entries(0, 1000)))
        self.entries, self.epoch = house.store.entries(0, 1000), str(house.store.identity().epoch).encode()
        self.bodies = [cloud_event(entry, self.epoch).body for entry in self.entries]
        self.later = range(self.ends[0], len(self.entries))

    def restored(self):
        self._copies += 1
        return House(shutil.copytree(self._folder / "held", self._folder / f"copy-{self._copies}"))

    def outcome(self, stream):
        """How many events the store has afterwards, and the gap that it is held for."""
        with self.restored() as new:
            hold = roll(new, stream)
            taken = new.store.entries(0, 1000, new.store.head() if hold else new.store.identity().epoch.base)
            assert taken == self.entries[: len(taken)]
            return len(taken), hold and hold.recovery.gap

    def whole_before(self, index):
        return max(end for end in self.ends if end <= index)


def roll(house, stream, steps=1000):
    """Gives the hold that is left."""

    async def rolling():
        work = RollForward(house.store, house.read_models, stream, house.keyring, inline)
        for _ in range(steps):
            if not ((hold := restore_hold(house.store.database)) and await work.step(hold, "")):
                return

    async def inline(job):
        return job()

    asyncio.run(rolling())
    return restore_hold(house.store.database)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    with House(folder / "old") as house:
        yield History(house, folder)


def test_a_repeat_of_each_recovered_command_changes_nothing_and_gets_its_reply(history):
    with history.restored() as new:
        assert roll(new, Listed(history.bodies)) is None
        for subject, body, first in history.sent:
            if first["ok"]:
                first.get("layout", {}).pop("next", None)  # A ticket does not outlive a restore.
                again = new.command(subject, **body)
                assert not again.get("layout", {}).pop("next", None) and again == first
        assert new.store.entries(0, 1000) == history.entries
        check_the_books(new)


def test_a_stream_that_ends_within_a_command_is_taken_up_to_that_command(history):
    for length in history.later:
        count, gap = history.outcome(Listed(history.bodies[:length]))
        if length > history.ends[-2]:  # A closed table's rounds are voided in steps that stand alone.
            assert count == (length if not gap else history.ends[-2])
        elif length in history.ends:
            assert (count, gap) == (length, None)
        else:
            assert count == history.whole_before(length) and f"(message {count + 1}) is cut short" in gap


@pytest.mark.parametrize("damage", ["deleted", "junk", "edited", "foreign", "of another epoch"])
def test_a_bad_message_is_named_and_nothing_is_taken_past_it(history, damage):
    for index in history.later[: history.ends[-2] - history.ends[0] : 2]:
        bodies = list(history.bodies)
        bodies[index] = {
            "deleted": None,
            "junk": b"\xff{",
            "edited": bodies[index].replace(b'"actor":null', b'"actor":"me"'),
            "foreign": bodies[index].replace(history.epoch, b"0a0b0c0d-ffffffffffff-0"),
            "of another epoch": bodies[index].replace(history.epoch, history.epoch[:8] + b"-1-0"),
        }[damage]
        count, gap = history.outcome(Listed(bodies))
        assert count == history.whole_before(index) and f"message {index + 1}" in gap


def test_an_event_with_a_true_link_must_still_follow_the_rules(history):
    index = history.ends[-2] - 1
    position, stream, version, topic, state = history.entries[index]
    link = link_of(history.house.store.pick(stream, [version - 1])[version - 1])
    forged, _ = seal(replace(decode_event(state), balance=10**6), link)
    bodies = [
        *history.bodies[:index],
        cloud_event((position, stream, version, topic, forged), history.epoch).body,
    ]
    count, gap = history.outcome(Listed(bodies))
    assert count == index and "balance 1000000" in gap


def test_a_stream_must_join_the_store_with_nothing_unseen_between(history):
    start = history.ends[0]
    assert history.outcome(Listed(history.bodies, start + 1)) == (len(history.entries), None)
    count, gap = history.outcome(Listed(history.bodies, start + 2))
    assert count == start and "the stream starts at" in gap
    count, gap = history.outcome(Listed(history.bodies[: start - 1]))
    assert count == start and "ends before the store's last event" in gap


def test_an_archive_that_goes_on_past_the_stream_shows_that_commands_are_missing(history, tmp_path):
    Archiver(history.house.store, Folder(tmp_path), tmp_path, now).catch_up()
    with history.restored() as new:
        new.store.archive.location = str(tmp_path)
        gap = roll(new, Listed(history.bodies[: history.ends[2]])).recovery.gap
        assert f"{tmp_path} goes on to position {history.entries[-1][0]}" in gap
        assert roll(new, Listed(history.bodies)) is None


def test_a_stretch_that_was_published_twice_is_taken_once(history):
    bodies = history.bodies[:12] + history.bodies[8:]
    assert history.outcome(Listed(bodies)) == (len(history.entries), None)


def test_a_recovery_that_dies_after_any_step_is_held_at_a_whole_command_and_goes_on(history, monkeypatch):
    monkeypatch.setattr(roll_forward, "READS_AT_ONCE", 9)
    monkeypatch.setattr(roll_forward, "MESSAGES_PER_STEP", 9)
    counts = []
    with history.restored() as new:
        while roll(new, Listed(history.bodies), steps=1):
            counts.append(len(new.store.entries(0, 1000)))
            check_the_books(new)
        assert len(counts) > 1 and set(counts) <= set(history.ends)
        assert new.store.entries(0, 1000) == history.entries
        assert [*new.store.identity().recoveries.values()][-1].events == len(history.later)


def test_a_round_whose_secret_came_after_the_backup_keeps_its_bets_and_is_not_called_proven(
    embedded, tmp_path
):
    back_up(embedded.store, tmp_path / "backup", now())
    player, table = embedded.player(), embedded.table()
    layout, epoch = embedded.set_point(player, table), str(embedded.store.identity().epoch).encode()
    Restore(data := tmp_path / "new", None, Keyring(data, None)).from_backup(
        tmp_path / "backup", embedded.keyring.path
    )
    with House(data) as new:
        assert (
            roll(new, Listed([cloud_event(one, epoch).body for one in embedded.store.entries(0, 1000)]))
            is None
        )
        check_reseeded(new.store, table, layout, revealed=False)
        checked, report = (
            audit_round(new.store, new.read_models, table, layout["round"]),
            audit_store(new.store, new.read_models),
        )
        assert (checked.verdict, checked.dice, report.problems) == ("verified", "key_lost", [])
        assert any("their seeds were lost" in note for note in report.notes)


def test_a_stream_that_may_have_been_put_back_with_the_store_is_no_evidence(history):
    def put_back():
        new = history.restored()
        assert roll(new, Listed(history.bodies)) is None
        (blocks := new.data / "nats/jetstream/$G/streams/CRAPS_EVENTS/msgs").mkdir(parents=True)
        (blocks / "1.blk").touch()
        Restore(new.data, None, new.keyring).in_place()
        return new

    with put_back() as new:
        assert "may have been put back with it" in roll(new, Listed(history.bodies)).recovery.gap
        Restore(new.data, None, new.keyring).in_place()
        assert roll(new, Listed(history.bodies))
        Restore(new.data, None, new.keyring, accept_loss=True).in_place()
        assert roll(new, Listed(history.bodies)) is None
