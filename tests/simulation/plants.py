"""Faults planted in the code under test, each by a patch, to show that the simulator's checks can fail."""

from collections.abc import Callable
from contextlib import contextmanager, suppress
from itertools import count
from typing import NamedTuple
from unittest.mock import patch

from msgspec.structs import replace

from craps.domain.account import state as accounts
from craps.domain.dice import Seeds
from craps.domain.table.upkeep import Outage
from craps.services.engine import engine, receipts, repository, unit_of_work
from craps.services.features.wallet import publication
from craps.services.features.wallet.handlers import WalletHandlers
from craps.services.features.wallet.house import WalletHouse
from craps.services.features.wallet.process_manager import ProcessManager
from craps.services.features.wallet.runner import Sweeper
from craps.services.followers import pruner
from craps.services.followers.relay import claim
from craps.services.followers.relay.outbox import Relay
from craps.services.followers.timers import Scheduler
from craps.services.messages.wallet import WalletAnswer
from craps.services.ops import roll_forward
from craps.services.ops.replayer import Replayer
from craps.services.runtime.clock import SteadyClock
from craps.services.server.fair_shares import FairShares
from craps.services.store import EventStore, ReadModelStore, StoreError, schema
from craps.services.worker import fence
from craps.services.worker.clock import StoreClock
from tests.simulation.archive import history_pruned
from tests.simulation.disasters import (
    backup_copied_back_in_play,
    backup_restored,
    clock_stepped,
    every_worker_down,
    stray_worker,
    stream_lost_with_a_round_open,
)
from tests.simulation.network import Stream


class Plant(NamedTuple):
    patch: Callable
    rules: tuple[str, ...]  # The checks that are meant to catch it.
    needs: Callable | None  # The disaster without which it does no harm.
    wallet: bool  # It does none without a wallet.


PLANTS = {}


def plant(*rules, needs=None, wallet=False):
    def register(function):
        PLANTS[function.__name__.replace("_", "-")] = Plant(function, rules, needs, wallet)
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

    def commit(read_models, changes, old, new):
        return real(read_models, changes, read_models.watermarks().get(next(iter(changes)), old), new)

    return patch.object(ReadModelStore, "commit", commit)


@plant("stream")
def relay_without_expected_sequence():
    """Each batch goes after whatever the stream ends with."""
    real = Relay.__init__

    class Appending:
        def __init__(self, stream):
            self.tail, self.read, self._stream = stream.tail, stream.read, stream

        async def publish(self, messages, _after):
            await self._stream.publish(messages, (await self.tail()).sequence)

    def init(relay, store, stream, off_loop):
        real(relay, store, Appending(stream), off_loop)

    return patch.object(Relay, "__init__", init)


@plant("secret seeds", needs=backup_restored)
def roll_on_after_a_restore():
    return patch.object(Seeds, "is_spent", lambda seeds, origin: origin.key in seeds.retired)


@plant("secret seeds", "stream", "recovery", needs=backup_copied_back_in_play)
def serve_behind_the_stream():
    return patch.object(fence, "published_through", lambda store, tail: 0)


@plant("recovery", needs=backup_restored)
def skip_the_roll_forward():
    async def advance(*_):
        return False

    return patch.object(roll_forward._Pass, "advance", advance)


@plant("recovery", needs=backup_restored)
def serve_with_no_stream():
    real = roll_forward._Pass.advance

    async def advance(work, stream, extent, off_loop):
        return bool(extent) and await real(work, stream, extent, off_loop)

    return patch.object(roll_forward._Pass, "advance", advance)


@plant("one outcome", "clean audit", needs=backup_restored)
def recover_no_receipts():
    real = Replayer.rows_of
    return patch.object(
        Replayer, "rows_of", lambda *args: [row for row in real(*args) if not row[1].startswith("r:")]
    )


@plant("conservation", "wallet", "clean audit", needs=backup_restored)
def recover_half_a_command():
    real = Stream.extent

    async def one_short(stream):
        extent = await real(stream)
        return extent and replace(extent, end=max(extent.first, extent.end - 1))

    return _together(
        patch.object(Stream, "extent", one_short),
        patch.object(Replayer, "_stop_at_a_problem", lambda *_: None),
    )


@plant("paid once", needs=stream_lost_with_a_round_open, wallet=True)
def play_on_with_bets_in_doubt():
    return patch.object(WalletHouse, "_is_in_doubt", lambda *_: False)


@plant("paid once", wallet=True)
def pay_what_is_not_published():
    return patch.object(publication, "is_published", lambda *_: True)


@plant("fair clocks", needs=every_worker_down)
def forget_outages():
    return patch.object(EventStore, "pulse", lambda store, now: Outage())


@plant("everything finishes")
def never_tick():
    return patch.object(Scheduler, "due", lambda timers: {})


@plant("steady time", "fair clocks", needs=clock_stepped)
def trust_the_wall_clock():
    return patch.object(StoreClock, "now", lambda clock: clock.wall())


@plant("fair clocks")
def run_the_clock_fast():
    """Every worker agrees on the time, and every round is short of it."""
    real = SteadyClock._read
    return _together(
        patch.object(SteadyClock, "_read", lambda clock, tick: real(clock, 2 * tick - clock._anchored_at)),
        patch("tests.simulation.protections._STEADY_SECONDS", 10**9),
    )


@plant("one store", needs=stray_worker)
def ignore_the_claim():
    return _together(
        patch.object(claim, "superseded", lambda *_: None),
        patch.object(fence, "published_through", lambda *_: 0),
    )


@plant("one store", needs=stray_worker)
def ignore_the_peers():
    return patch.object(claim, "rival", lambda *_: None)


@plant("upgrades")
def upgrade_under_a_live_worker():
    return patch.object(schema, "WATCH_SECONDS", 0)


@plant("limits")
def forget_open_stakes():
    """A new period starts from nothing, so a stake that is taken down after midnight is a win."""
    real = accounts.turned
    return patch.object(accounts, "turned", lambda totals, since, today, _: real(totals, since, today, 0))


@plant("everything finishes")
def leak_a_share():
    return patch.object(FairShares, "release", lambda *_: [])


@plant("wallet", wallet=True)
def take_silence_for_a_yes():
    real = ProcessManager._ask

    async def ask(manager, call, *event):
        if (answer := await real(manager, call, *event)) is None:
            answer = WalletAnswer(ok=True, balance=0)
            manager._results[-1], manager.trouble = (call, answer), None
        return answer

    return patch.object(ProcessManager, "_ask", ask)


@plant("wallet", wallet=True)
def forget_the_rollback():
    return patch.object(WalletHouse, "roll_back", lambda house, intent, _=None: house.refused(intent, "late"))


@plant("wallet", wallet=True)
def debit_before_the_credits():
    real = WalletHandlers._needs

    def needs(handlers, player, debit=None):
        return replace(real(handlers, player, debit), due=()) if debit else real(handlers, player)

    return patch.object(WalletHandlers, "_needs", needs)


@plant("wallet settles", wallet=True)
def never_sweep():
    return patch.object(Sweeper, "next_players", lambda sweeper: [])


@contextmanager
def _together(first, second):
    with first, second:
        yield


@plant("gapless streams", "no internal errors", "no crashes", "clean audit", needs=history_pruned)
def prune_without_an_index():
    return patch.object(pruner, "note_positions", lambda *_: None)
