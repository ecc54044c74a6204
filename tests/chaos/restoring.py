"""Going back to a backup. What came after it is knowingly lost; its revealed seeds must never roll again."""

import json
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

from nats.errors import Error as NatsError

from craps.services.engine.receipts import receipt_stream
from craps.services.store import EVENTS_FILE
from tests.chaos import checks
from tests.chaos.callers import PREFIX
from tests.chaos.cluster import Broken, frozen_whole, kill_whole, wait_for
from tests.chaos.evidence import Evidence, Restore, head, read_log, wait_for_relay


def _succeed(cluster, *args):
    done = cluster.craps(*args)
    if done.returncode:
        raise Broken(f"`craps {args[0]}` ended with status {done.returncode}: {done.stdout}{done.stderr}")


def _play_on_and_rest(run):
    run.callers.get_busy(200)
    run.callers.rushing = False
    run.callers.rest()
    wait_for_relay(run.cluster, run.callers)


def _last_look(run):
    """The log, checked against the replies while it still has every command."""
    log = read_log(run.cluster)
    seen = Evidence([*filter(None, run.callers.commands)], log, [], {}, {}, {}, "", (0, ""))
    if problem := next(checks.exactly_once(seen), None):
        raise Broken(problem)
    return log


def _write_off(run, old_log, backed_up_from):
    """Forget the commands that the restored store lacks. Returns a check for when it serves again."""
    commands = run.callers.commands
    with run.cluster.store() as store:
        base, old_epoch = store.identity().epoch.base, old_log[-1].id.rpartition(":")[0]
        if str(store.identity().epoch) == old_epoch:
            raise Broken("a restore started no new epoch")
        kept = store.versions([receipt_stream(*command.key) for command in commands if command])
    for number, command in enumerate(commands):
        if command and receipt_stream(*command.key) not in kept:
            if command.acknowledged_at < backed_up_from:
                raise Broken(f"{command.key} was acknowledged before the backup, and is not in it")
            commands[number] = None
            run.written_off += 1
    survivors = [entry for entry in read_log(run.cluster) if entry.position <= base]
    if survivors != old_log[: len(survivors)]:
        raise Broken("the restored log is not the start of the old one")
    run.restores.append(Restore(base, old_log[len(survivors) :]))
    return run.callers.play


def restore(run):
    """`craps backup` during play, and `craps restore` into a new store."""
    cluster, number = run.cluster, len(run.restores)
    file, began = cluster.folder / f"backup-{number}", time.monotonic()
    _succeed(cluster, "backup", file)
    _play_on_and_rest(run)
    cluster.kill_workers()
    old_log = _last_look(run)
    data = cluster.folder / f"restored-{number}"
    data.mkdir()
    shutil.copy(cluster.data / "seed.key", data)
    cluster.use(data, cluster.postgres and cluster.postgres.new_database())
    _succeed(cluster, "restore", file)
    afterwards = _write_off(run, old_log, began)
    cluster.start_workers()
    return afterwards


def rewind(run):
    """A copy of the database's files is put back, and nobody tells the workers."""
    cluster, began = run.cluster, time.monotonic()
    cluster.wait_until_ready()
    old_log = (_rewind_postgres if cluster.postgres else _rewind_sqlite)(run)
    before = head(cluster)
    wait_for("commands to be refused until the restore", lambda: _is_refused(run))
    if head(cluster) != before:
        raise Broken("a store that is behind its stream was written to before `craps restore --in-place`")
    _succeed(cluster, "restore", "--in-place")
    return _write_off(run, old_log, began)


def _rewind_sqlite(run):
    cluster = run.cluster
    live, copy = cluster.data / EVENTS_FILE, cluster.folder / "copy.sqlite3"
    with closing(sqlite3.connect(live)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)
    _play_on_and_rest(run)
    cluster.kill_workers()
    old_log = _last_look(run)
    for file in cluster.data.glob(f"{EVENTS_FILE}*"):
        file.unlink()
    shutil.move(copy, live)
    cluster.start_workers()
    return old_log


def _rewind_postgres(run):
    """The workers stay up, as they do when a standby that lags takes over."""
    cluster, postgres = run.cluster, run.cluster.postgres
    copy = postgres.data.with_name("copy")
    with frozen_whole(postgres):
        subprocess.run(["cp", "-a", postgres.data, copy], check=True)
    _play_on_and_rest(run)
    with frozen_whole(*cluster.workers):
        kill_whole(postgres)  # So that no commit is still on its way when we look.
        postgres.start()
        old_log = _last_look(run)
        kill_whole(postgres)
        shutil.rmtree(postgres.data)
        copy.rename(postgres.data)
        (postgres.data / "postmaster.pid").unlink()
        postgres.start()
    return old_log


def _is_refused(run):
    """Whether a command is refused with the remedy. No answer but a 503 will do."""

    async def send():
        with suppress(NatsError):
            body = b'{"id":"before the restore","amount":1}'
            return json.loads((await run.callers.nats.request(f"{PREFIX}cashier.p0.deposit", body, 2)).data)

    reply = run.callers.run(send())
    if reply and (reply["ok"] or reply["error"]["code"] != "unavailable"):
        raise Broken(f"a store that is behind its stream answered {reply}")
    return reply and "restore --in-place" in reply["error"]["message"]
