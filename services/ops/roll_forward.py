"""Rolling a restored store forward: the stream's later events go back into their positions.

Each append is whole commands, and keeps the hold. The last starts a new epoch and lifts it. So a crash
leaves a store that is held or whole, and any worker can go on from there.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Final

import structlog
from msgspec.structs import replace

from ...domain.clock import Time
from ...domain.events import RoundStarted
from ..followers.relay.outbox import OffLoop, StreamSetupError, shared_through
from ..followers.relay.published import READS_AT_ONCE, Extent, Published, PublishedLog, parse, seek
from ..messages.event_ids import Epoch
from ..runtime.clock import now
from ..runtime.errors import SetupError
from ..store import ConflictError, EventStore, ReadModelStore, StoreError
from ..store.codec import stamp_of
from ..store.event_store import Entry, decode_entry, is_play
from ..store.holds import RestoreHold, change_restore_hold
from ..store.identity import STREAM, EpochStarted, Identity, KeyActivated, KeyRetired, Recovery, StoreEvent
from ..store.keyring import Keyring
from .key_rotation import reseed, unused
from .replayer import GapError, Item, Replayer, item_of, joins

MESSAGES_PER_STEP: Final = 10_000
BYTES_PER_STEP: Final = 8 * 2**20

log = structlog.get_logger()


@dataclass
class RollForward:
    """Any number may work on one store: an append is refused unless the hold is as its writer read it."""

    store: EventStore
    read_models: ReadModelStore
    stream: PublishedLog
    keyring: Keyring
    off_loop: OffLoop
    wall_clock: Callable[[], Time] = now
    _pass: "_Pass | None" = None
    _stuck: tuple[RestoreHold, Extent | None] | None = None

    async def step(self, hold: RestoreHold, stream_end: str | None) -> bool:
        """Go some way. False if nothing can be done until the stream or the hold changes."""
        try:
            extent = await self.stream.extent()
        except StreamSetupError:
            extent = None
        if (hold, extent) == self._stuck:
            return False
        work, self._pass = self._pass, None  # After any error, start again from what is stored.
        if work is None or work.hold != hold or not (extent and work.can_go_on(extent)):
            work = await self.off_loop(lambda: _Pass(self.store, hold))
        assert work is not None
        try:
            if await work.advance(self.stream, extent, self.off_loop):
                self._pass = work
                return True
            gap = ""
        except GapError as error:
            if work.hold != hold:
                return True  # From its new end, the store may join an epoch that began past this gap.
            gap = str(error)
        recovery = replace(work.hold.recovery, last_at=work.last_at, gap=gap, stream_end=stream_end or "")
        hold = replace(work.hold, recovery=recovery)
        if gap and not hold.accept_loss:
            await self.off_loop(lambda: work.append([], hold))
            self._stuck = hold, extent
        elif extent and await self.stream.extent() != extent:
            return True  # An old worker's last batch has only just arrived.
        else:
            base = work.head
            if gap and extent:
                base = await shared_through(self.store, self.stream, extent, self.off_loop)
            await self.off_loop(lambda: self._start_epoch(work, hold, base))
        return True

    def _start_epoch(self, work: "_Pass", hold: RestoreHold, base: int) -> None:
        identity, head, recovery = work.identity, work.head, hold.recovery
        at = max(self.wall_clock(), hold.since)
        keys = _key_changes(identity, hold.keys_seen, self.keyring, at)
        work.append(work.own_rows([identity.next_epoch(at, base, recovery), *keys], head), None)
        facts = {"events": recovery.events, "through": recovery.last_at, "loss": recovery.gap or None}
        log.info("rolled forward from the stream", **facts, epoch=str(work.identity.epoch))
        try:
            reseed(self.store, self.read_models, self.keyring)
        except SetupError as error:
            log.warning("some rounds will be reseeded at their next command", reason=str(error))


class _Pass:
    """One walk along the stream, from the store's last event to the stream's end or its first gap."""

    def __init__(self, store: EventStore, hold: RestoreHold) -> None:
        self._store, self.hold = store, hold
        self.head, self.identity = store.head(), store.identity()
        self._anchor, self._pulse = store.last_event(), store.last_pulse()
        self._anchor_at = decode_entry(self._anchor).at if self._anchor else ""
        self._replayer = Replayer(store)
        self._extent: Extent | None = None
        self._next = self._position = 0  # The next sequence number to read, and the last position read.
        self._epochs = self.identity.epochs  # The store's, then the later ones in the stream.
        self._lossy: set[Epoch] = set()  # Those of the later ones that began with a loss.
        self._open: list[Item] = []  # The last command read, of which more may follow.

    @property
    def last_at(self) -> Time:
        return self.hold.recovery.last_at or self._anchor_at

    def can_go_on(self, extent: Extent) -> bool:
        return bool(self._extent and (self._extent.created, self._extent.end) == (extent.created, extent.end))

    async def advance(self, stream: PublishedLog, extent: Extent | None, off_loop: OffLoop) -> bool:
        """Append the next stretch, and say if there is more. Raises GapError unless the tail can be seen."""
        if extent is None:
            raise GapError("there is no stream on this NATS")
        if self._extent is None:
            self._extent = extent
            await self._find_start(stream, extent)
        bodies, size = list[bytes | None](), 0
        while len(bodies) < MESSAGES_PER_STEP and size < BYTES_PER_STEP:
            if (start := self._next + len(bodies)) >= extent.end:
                break
            bodies += (more := await stream.read(start, min(start + READS_AT_ONCE, extent.end)))
            size += sum(len(body or b"") for body in more)
        await off_loop(lambda: self._take(bodies, self._next + len(bodies) >= extent.end))
        if self._next < extent.end:
            return True
        if extent.created > min(self.hold.since, max(self._pulse, self.last_at)):
            raise GapError(
                f"the stream was made anew or purged at {extent.created}, so it may lack the time before"
            )
        if self.hold.doubt:
            raise GapError(self.hold.doubt)
        if self.hold.holds_its_stream and not self.hold.recovery.events:
            raise GapError("the stream is in the store's own folder, and may have been put back with it")
        await off_loop(self._compare_with_archive)
        return False

    def _compare_with_archive(self) -> None:
        """While the relay is stopped, the archive goes on, and gets commands that the stream never had."""
        archive, ours = self._store.archive, self.identity.epoch
        try:
            if not (archive.where() and (name := archive.destination().newest())):
                return
            segment = archive.destination().read(name)
        except StoreError as error:
            log.warning("the archive could not be searched for later commands", reason=str(error))
            return
        epoch, last = Epoch.parse(segment.epochs[-1]), max(filter(is_play, segment.rows), default=None)
        if last and epoch.store == ours.store and (epoch.began_ms, last[0]) > (ours.began_ms, self.head):
            raise GapError(f"the archive {archive.where()} goes on to position {last[0]}, so restore from it")

    async def _find_start(self, stream: PublishedLog, extent: Extent) -> None:
        """The stream is evidence only if it joins the store's history, with nothing unseen between."""
        position = self._position = self._anchor[0] if self._anchor else 0
        epoch = self.identity.epoch_at(position)
        found = await seek(stream, epoch.store, (epoch.began_ms, position), extent.first, extent.end)
        if found and self._anchor and (found.epoch, found.state) == (epoch, self._anchor[4]):
            self._next = found.sequence + 1
        elif not self._anchor and extent.first == 1:
            self._next = 1
        elif found is None:
            raise GapError(f"the stream ends before the store's last event, at position {position}")
        elif found.sequence != extent.first:
            raise GapError(f"the stream has {found} in place of the store's last event, {epoch}:{position}")
        elif (found.epoch, found.position) == (self.identity.epoch, self.head + 1):
            self._next = found.sequence
        else:
            raise GapError(f"the stream starts at {found}, and the store ends at position {self.head}")
        # An earlier restore may have gone back past some of what follows. Its epoch says how far.
        while found := await seek(
            stream, epoch.store, (self._epochs[-1].began_ms + 1, 0), self._next, extent.end
        ):
            self._epochs += (found.epoch,)
            if found.sequence > 1 and await self._began_with_a_loss(stream, extent, found):
                self._lossy.add(found.epoch)
            if found.epoch.base == self.head:  # So all between was given up, with whatever was wrong in it.
                self._next = found.sequence

    async def _began_with_a_loss(self, stream: PublishedLog, extent: Extent, first: Published) -> bool:
        """Whether the restore that began this event's epoch left events behind, or found no stream."""
        (body,) = await stream.read(first.sequence - 1, first.sequence)
        before = parse(first.sequence - 1, body)
        if before is None or before.position > first.epoch.base:
            return True
        return extent.created > max(self._pulse, stamp_of(before.state).at)

    def _take(self, bodies: list[bytes | None], is_last: bool) -> None:
        """Append the whole commands among these messages, up to the first that cannot be trusted."""
        runs, gap = [self._open] if self._open else [], None
        unstored = {item.published.position: item.published.state for item in self._open}
        try:
            for sequence, body in enumerate(bodies, self._next):
                if item := self._read(sequence, body, unstored):
                    if runs and joins(item, runs[-1][-1]):
                        runs[-1].append(item)
                    else:
                        runs.append([item])
        except GapError as error:
            gap = error
        self._next += len(bodies)
        self._open = runs.pop() if runs and not (is_last or gap) else []
        rows, taken = list[Entry](), list[Item]()
        self._replayer.load(runs)
        try:
            for run in runs:
                new = self._replayer.rows_of(run)
                if run is runs[-1] and not self._open:
                    self._replayer.check_ending(run)
                rows += self._lead_in(run[0].published, rows[-1][0] if rows else self.head) + new
                taken += run
        except GapError as error:
            # A command that ends at a bad message was cut short by it, so that message is the cause.
            gap = gap if gap and run is runs[-1] else error
        if taken:
            self.append(rows, _after(self.hold, taken))
        if gap:
            raise gap

    def _read(self, sequence: int, body: bytes | None, unstored: dict[int, bytes]) -> Item | None:
        """None for a repeat, and for history that an earlier restore gave up."""
        published = parse(sequence, body)
        if published is None:
            raise GapError(f"message {sequence} is {'missing' if body is None else 'no event of ours'}")
        position = published.position
        if published.epoch != self._epochs[-1] and self._was_given_up(published):
            return None
        item = item_of(published)
        if position <= self._position:
            version = item.event.version
            first = unstored.get(position) or self._store.pick(item.stream, [version]).get(version)
            if first != published.state:
                raise GapError(f"{published} is at a position that another event has")
            return None
        self._position, unstored[position] = position, published.state
        return item

    def _was_given_up(self, event: Published) -> bool:
        epoch, ours = event.epoch, self.identity.epochs
        if epoch in self._epochs:
            return any(one.began_ms > epoch.began_ms and one.base < event.position for one in self._epochs)
        if epoch.store == ours[0].store and ours[0].began_ms < epoch.began_ms < ours[-1].began_ms:
            return True  # A restore went back past the whole of that epoch.
        raise GapError(f"{event} is of another store, or another history")

    def _lead_in(self, first: Published, head: int) -> list[Entry]:
        """The row that starts this event's epoch, if the store has not come to that epoch yet."""
        epoch = first.epoch
        is_new = epoch != self.identity.epoch
        if first.position <= (epoch.base + 1 if is_new else head) or (is_new and epoch.base < head):
            raise GapError(f"{first} is of a history that parts from the store's before position {head}")
        if not is_new:
            return []
        gap = "that restore did not recover everything" if epoch in self._lossy else ""
        started = EpochStarted(0, epoch.began_at, str(epoch), Recovery(epoch.base, gap=gap, inherited=True))
        return self.own_rows([started], epoch.base)

    def own_rows(self, events: Sequence[StoreEvent], after: int) -> list[Entry]:
        """Rows for the store's own stream, from the position after `after`. `identity` follows them."""
        rows = self.identity.rows_for(events)
        self.identity = Identity.read([row.state for row in rows], self.identity)
        return [
            (at, STREAM, row.originator_version, row.topic, row.state)
            for at, row in enumerate(rows, after + 1)
        ]

    def append(self, rows: list[Entry], hold: RestoreHold | None) -> None:
        database = self._store.database
        with database.locked() as session:
            head = session.select(f"SELECT max({database.position}) FROM stored_events")[0][0]
            if head != self.head:
                raise ConflictError("the store has moved on")
            change_restore_hold(session, self.hold, hold)
            session.copy_in(rows)
            # The outage, for which every clock starts again, began after the last of these events.
            last_at = (hold or self.hold).recovery.last_at
            session.execute("UPDATE pulse SET seen = ? WHERE seen < ?", last_at, last_at)
        self.head, self.hold = rows[-1][0] if rows else self.head, hold or self.hold


def _after(hold: RestoreHold, taken: list[Item]) -> RestoreHold:
    started = (item.event for item in taken if type(item.event) is RoundStarted)
    keys = [*hold.keys_seen, *(event.seed_origin.key for event in started if event.seed_origin)]
    recovery = Recovery(hold.recovery.restored_to, hold.recovery.events + len(taken), taken[-1].event.at)
    return replace(hold, recovery=recovery, keys_seen=tuple(dict.fromkeys(reversed(keys)))[::-1])


def _key_changes(identity: Identity, seen: Sequence[str], keyring: Keyring, at: Time) -> list[StoreEvent]:
    """Go on with the newest key that is held, and retire the rest, as any of them may have been since."""
    held, known = keyring.read(), [key for key in (*identity.keys, *seen) if key not in identity.retired]
    never_used = [key for key in unused(identity, held) if key not in known]
    newest = next((key for key in reversed(known + never_used) if key in held), None)
    if newest is None:
        raise SetupError(f"{keyring.source} holds no key to go on with: add one from `craps keys new`")
    retired: list[StoreEvent] = [KeyRetired(0, at, key) for key in dict.fromkeys(known) if key != newest]
    return retired if newest == identity.keys[-1] else [KeyActivated(0, at, newest), *retired]
