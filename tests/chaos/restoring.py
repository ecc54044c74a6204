"""Going back to a backup during play. Whatever had reached the stream has to come back, once."""

import json
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

from craps.services.store import EVENTS_FILE
from craps.services.store.holds import restore_hold
from tests.chaos.cluster import Broken, wait_for
from tests.chaos.evidence import Restore, read_log, read_stream, wait_for_relay
from tests.support.processes import children, frozen, frozen_whole, kill_whole


def _succeed(cluster, *args):
    done = cluster.craps(*args)
    if done.returncode:
        raise Broken(f"`craps {args[0]}` ended with status {done.returncode}: {done.stdout}{done.stderr}")


def _play_on(run):
    run.callers.get_busy(200)
    wait_for_relay(run.cluster, run.callers)


def _kill_workers(run):
    """The relays stop first, so that some of what is acknowledged is never published."""
    cluster = run.cluster
    with frozen([child for worker in cluster.workers if worker.running for child in children(worker.pid)]):
        time.sleep(run.random.choice((0.02, 0.3)))
        cluster.kill_workers()


def _settle_doubts(run):
    """As the manual says. What the wallet has not paid is refunded, and it has paid no bet that is open."""
    bank, voided = run.callers.bank, set()
    for doubt in json.loads(run.cluster.craps("lost", "--json", "--nats", run.cluster.nats.url).stdout)[
        "in_doubt"
    ]:
        player, table, round, refs = (doubt[name] for name in ("player", "table", "round", "refs"))
        if round is None:
            run.callers.run(bank.give_back(player, doubt))
            run.callers.do(f"cashier.{player}.write_off", ref=refs[0], reason="given back")
        elif (table, round) not in voided:
            voided.add((table, round))
            run.callers.do(f"operator.{table}.void", round=round, reason="never settled")


class _Before:
    """What the store had when it was lost, and which commands may have come after its backup."""

    def __init__(self, run, backup_began):
        self._run, self._log = run, read_log(run.cluster)
        self._published = [id for id, _ in read_stream(run.callers)]
        with run.cluster.store() as store:
            self._epoch = store.identity().epoch
        self._later = {
            number: command
            for number, command in enumerate(run.callers.commands)
            if command and (command.acknowledged_at or backup_began) >= backup_began
        }

    def recover(self):
        """Wait for the new epoch, and forget the commands that it cannot know of."""
        run = self._run
        base = wait_for("the store to roll forward", self._new_epoch).base
        survivors = [entry for entry in read_log(run.cluster) if entry.position <= base]
        if survivors != self._log[: len(survivors)]:
            raise Broken("the recovered log is not the start of the old one")
        lost = self._log[len(survivors) :]
        run.restores.append(Restore(base, lost, self._published))
        lost_events = [entry.event for entry in lost]
        for number, command in self._later.items():
            command.may_be_recovered = True
            events = command.reply.get("events") if command.outcomes else None
            if command.outcomes and (not events or events[0] in lost_events):
                run.callers.commands[number] = None
                run.written_off += bool(events)
        if run.callers.bank:
            _settle_doubts(run)

    def _new_epoch(self):
        cluster = self._run.cluster
        cluster.ready_workers()
        with cluster.store() as store:
            hold, epoch = restore_hold(store.database), store.identity().epoch
        # The relay may have died within a command.
        if hold and "is cut short" in hold.recovery.gap and not hold.accept_loss:
            _succeed(cluster, "restore", "--in-place", "--accept-loss")
        return epoch != self._epoch and epoch


def restore(run):
    """`craps backup`, and later `craps restore` into a new store."""
    cluster, number = run.cluster, len(run.restores)
    file, began = cluster.folder / f"backup-{number}", time.monotonic()
    _succeed(cluster, "backup", file)
    _play_on(run)
    _kill_workers(run)
    before, key_file = _Before(run, began), cluster.data / "seed.key"
    cluster.use(cluster.folder / f"restored-{number}", cluster.postgres and cluster.postgres.new_database())
    _succeed(cluster, "restore", file, "--key-file", key_file)
    cluster.start_workers()
    before.recover()


def rewind(run):
    """A copy of the database's files is put back, and nobody tells the workers."""
    run.cluster.wait_until_ready()
    return (_rewind_postgres if run.cluster.postgres else _rewind_sqlite)(run, time.monotonic())


def _rewind_sqlite(run, began):
    cluster = run.cluster
    live, copy = cluster.data / EVENTS_FILE, cluster.folder / "copy.sqlite3"
    with closing(sqlite3.connect(live)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)
    _play_on(run)
    _kill_workers(run)
    before = _Before(run, began)
    for file in cluster.data.glob(f"{EVENTS_FILE}*"):
        file.unlink()
    shutil.move(copy, live)
    cluster.start_workers()
    before.recover()


def _rewind_postgres(run, began):
    """The workers stay up, as they do when a standby that lags takes over."""
    cluster, postgres = run.cluster, run.cluster.postgres
    copy = postgres.data.with_name("copy")
    with frozen_whole(postgres):
        subprocess.run(["cp", "-a", postgres.data, copy], check=True)
    _play_on(run)
    run.callers.rest()  # A frozen worker's late reply could not be told from one of the new epoch.
    with frozen_whole(*(worker for worker in cluster.workers if worker.running)):
        kill_whole(postgres)  # So that no commit is still on its way when we look.
        postgres.start()
        before = _Before(run, began)
        kill_whole(postgres)
        shutil.rmtree(postgres.data)
        copy.rename(postgres.data)
        (postgres.data / "postmaster.pid").unlink()
        postgres.start()
    cluster.start_workers()
    before.recover()
    return run.callers.play
