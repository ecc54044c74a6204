"""Faults planted in the code under test, each by a patch, to show that the simulator's checks can fail."""

from collections.abc import Callable
from contextlib import contextmanager, suppress
from itertools import count
from typing import NamedTuple
from unittest.mock import patch

from craps.domain.dice import Seeds
from craps.domain.table.upkeep import Outage
from craps.services.engine import engine, receipts, repository, unit_of_work
from craps.services.relay import fence
from craps.services.relay.outbox import Relay
from craps.services.store import EventStore, ReadModelStore, StoreError
from craps.services.worker.scheduler import Scheduler
from tests.simulation.disasters import backup_restored, every_worker_down


class Plant(NamedTuple):
    patch: Callable
    rules: tuple[str, ...]  # The checks that are meant to catch it.
    needs: Callable | None  # The disaster without which it does no harm.


PLANTS = {}


def plant(*rules, needs=None):
    def register(function):
        PLANTS[function.__name__.replace("_", "-")] = Plant(function, rules, needs)
        return function

    return register


@plant("one outcome", "durable replies")
def skip_the_receipt_check():
    """An id finds its receipt the first time only, so a repeat is decided again."""
    real, seen, serial = receipts.receipt_stream, set(), count()

    def receipt_stream(subject, id):
        repeated = (subject, id) in seen
        seen.add((subject, id))
        return real(subject, f"{id} {next(serial)}" if repeated else id)

    return patch.object(receipts, "receipt_stream", receipt_stream)


@plant("durable replies")
def reply_before_the_commit():
    """The replies go out whatever becomes of the append."""
    real = EventStore.append

    def append(store, rows, expected=None):
        with suppress(StoreError):
            real(store, rows, expected)

    return patch.object(EventStore, "append", append)


@plant("conservation", "gapless streams", "true refusals", "everything finishes")
def skip_the_roll_back():
    return patch.object(unit_of_work.UnitOfWork, "roll_back", lambda _: None)


@plant("true refusals", "current answers")
def trust_a_stale_cache():
    """The cache is brought level only after a conflict, which a refusal never meets."""
    fetch, attempt = repository.Repository.fetch, engine.Engine._attempt

    def trusting(self, names, versions):
        held = {name: stream.version for kept in self._kept.values() for name, stream in kept.items()}
        return fetch(self, names, {**versions, **held})

    def forgetting(self, *args, **options):
        try:
            return attempt(self, *args, **options)
        except Exception:
            self._repository.clear()
            raise

    return _together(
        patch.object(repository.Repository, "fetch", trusting),
        patch.object(engine.Engine, "_attempt", forgetting),
    )


@plant("conservation")
def split_the_append():
    """The tables' events are committed first, and the accounts' after them."""
    real = EventStore.append

    def append(store, rows, expected=None):
        for tables in (True, False):
            if part := [row for row in rows if row.originator_id.startswith("t:") == tables]:
                real(store, part, expected)
                expected = None

    return patch.object(EventStore, "append", append)


@plant("read models")
def checkpoint_without_compare_and_set():
    real = ReadModelStore.commit

    def commit(views, changes, old, new):
        return real(views, changes, views.checkpoints().get(next(iter(changes)), old), new)

    return patch.object(ReadModelStore, "commit", commit)


@plant("stream")
def relay_without_expected_sequence():
    """Each batch goes after whatever the stream ends with."""
    real = Relay.__init__

    class Appending:
        def __init__(self, stream):
            self.tail, self._stream = stream.tail, stream

        async def publish(self, messages, _after):
            await self._stream.publish(messages, (await self.tail()).sequence)

    def init(relay, store, stream, off_loop):
        real(relay, store, Appending(stream), off_loop)

    return patch.object(Relay, "__init__", init)


@plant("secret seeds", needs=backup_restored)
def roll_on_after_a_restore():
    return patch.object(Seeds, "is_spent", lambda seeds, origin: origin.key in seeds.retired)


@plant("secret seeds", "stream", needs=backup_restored)
def serve_behind_the_stream():
    return patch.object(fence, "published_through", lambda store, tail: 0)


@plant("fair clocks", needs=every_worker_down)
def forget_outages():
    return patch.object(EventStore, "pulse", lambda store, now: Outage())


@plant("everything finishes")
def never_tick():
    return patch.object(Scheduler, "due", lambda timers: {})


@contextmanager
def _together(first, second):
    with first, second:
        yield
