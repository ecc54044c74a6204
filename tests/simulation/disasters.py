"""The large faults, and the operator's work. Each runs on a thread of its own while the callers play."""

from contextlib import suppress

from msgspec.structs import replace

from craps.services.store import EventStore, ReadModelStore, StoreError
from craps.services.store.identity import KeyActivated, KeyRetired
from tests.simulation.archive import history_pruned
from tests.simulation.operator import Operator
from tests.simulation.strays import run_stray
from tests.simulation.workers import Process


def _stop_workers(world):
    for worker in world.workers:
        worker.held_down = True
        worker.crash()
    world.sleep(0.001)


def _start_workers(world):
    for worker in world.workers:
        worker.held_down = False
        worker.start()


def _outage(world):
    """Wait through an outage: a short one, or one long enough that the clocks have to start again."""
    seconds = world.random.choice((0.5, 3, 13, 25))
    if seconds > 10:
        world.blackouts.append((world.time(), world.time(seconds)))
    world.sleep(seconds)


def worker_killed(world):
    world.random.choice(world.workers).crash()


def every_worker_down(world):
    with world.alone():
        _stop_workers(world)
        _outage(world)
        _start_workers(world)


def database_down(world):
    with world.alone():
        world.disks.down = True
        _outage(world)
        world.disks.down = False


def nats_down(world):
    with world.alone():
        world.bus.down = True
        world.sleep(world.random.choice((0.5, 3, 15)))
        world.bus.down = False


def jetstream_down(world):
    world.stream.down = True
    world.sleep(world.random.random() * 5)
    world.stream.down = False


def stream_deleted(world):
    with world.alone():
        world.stream.delete()


def stream_lost_its_end(world):
    with world.alone():
        stream = world.stream
        del stream.messages[max(stream.expired, len(stream.messages) - world.random.randint(1, 20)) :]


def retention_emptied_the_stream(world):
    world.stream.expired = len(world.stream.messages)


def clock_stepped(world):
    """Of one machine, the database's, or all of them. Sometimes it is put right again."""
    random, world.true_clocks = world.random, False
    step = random.choice((-1, 1)) * random.choice((0.3, 2, 15, 660, 3600, 5 * 3600))
    # The workers on one SQLite file share a machine, and so a clock.
    everywhere = not world.postgres or random.random() < 0.4
    stepped = world.workers if everywhere else random.sample(world.workers, random.randint(0, 1))
    for seconds in (step, -step)[: random.randint(1, 2)]:
        for worker in stepped if not world.calm else ():
            worker.skew += seconds
        world.database_skew += seconds * (not world.calm and (everywhere or not stepped))
        world.sleep(2)


def stray_worker(world):
    with world.alone():
        way = world.random.choice(("beside the others", "on a new NATS", "while the others are down"))
        world.note(f"stray worker {way}")
        if way == "while the others are down":
            _stop_workers(world)
        elif way == "on a new NATS":
            world.counts["stream deleted"] += 1
            world.stream.delete()
        run_stray(world, 3)
        _start_workers(world)


def release_changed(world):
    """A rolling upgrade to a release in which the timers' read model has a new version, and perhaps back."""
    with world.alone():
        old = world.disks.read_models.models
        new = tuple(replace(model, version=model.version + (model.name == "rounds")) for model in old)
        for models in (new, old)[: world.random.randint(1, 2)]:
            for worker in world.workers:
                worker.models = models
                worker.crash()
                world.sleep(world.random.random() * 2)
        world.disks.read_models = ReadModelStore(world.disks.read_models.database, models)


def wallet_down(world):
    if world.wallet:
        world.wallet.down = True
        world.sleep(world.random.choice((1, 4, 12)))
        world.wallet.down = False


def key_retired(world):
    with world.alone():
        _retire_a_key(world)


def _retire_a_key(world):
    """A new key, which reaches some workers late. Then the old one is retired, and perhaps destroyed."""
    old, new = world.ledger.identity.keys[-1], world.new_key()
    for worker in world.workers:
        delay = world.random.choice((0, 0, 1))
        world.scheduler.after(delay, lambda worker=worker: worker.keys.update({new: world.keys[new]}))
    world.record(lambda identity: KeyActivated(identity.version + 1, world.time(), new))
    world.sleep(world.random.random())
    world.record(lambda identity: KeyRetired(identity.version + 1, world.time(), old))
    if world.random.random() < 0.3:
        for worker in world.workers:
            worker.keys.pop(old, None)


def backup_restored(world, *, stream_lost=0.25, unannounced=0.7):
    """Sometimes the files are only copied back, and the workers have to notice that the stream is ahead."""
    with world.alone():
        backup, _ = world.disks.back_up()
        if world.random.random() < 0.2:
            _retire_a_key(world)
            world.sleep(1)
        world.sleep(world.random.random() * 3)
        _stop_workers(world)
        for tool in world.tools:
            tool.crash()
        world.sleep(0.001)
        if world.random.random() < stream_lost:
            world.note("stream lost with the store")
            world.counts["stream deleted"] += 1
            world.stream.delete()
        world.older_copy, _ = world.disks.back_up()
        noticeable, operator = _stream_is_past(world, backup), Operator(world)
        world.disks.restore(backup)
        world.ledger.start_over()
        if noticeable and world.random.random() < unannounced:
            world.note("backup restored with no word to the workers")
            world.stream.reliable = True
        else:
            operator.restore_in_place()
        _start_workers(world)
        operator.see_it_through()
        world.stream.reliable = False


def backup_copied_back_in_play(world):
    _wait_for_a_round(world)
    backup_restored(world, stream_lost=0, unannounced=1)


def stream_lost_with_a_round_open(world):
    _wait_for_a_round(world)
    backup_restored(world, stream_lost=1)


def _wait_for_a_round(world):
    states, give_up = world.ledger.states, world.now + 5
    while world.now < give_up and not any(getattr(state, "layouts", None) for state in states.values()):
        world.sleep(0.05)


def standby_took_over(world):
    """A standby that lacks the last commits is promoted under running workers, who must roll it forward."""
    with world.alone():
        events, read_models = world.disks.back_up()
        world.sleep(1 + world.random.random() * 2)
        world.disks.down = world.stream.reliable = True
        world.sleep(2)
        if _stream_is_past(world, events):  # Otherwise nothing could tell the workers.
            world.note("commits lost under running workers")
            operator = Operator(world)
            world.disks.restore(events, read_models)
            world.ledger.start_over()
            world.disks.down = False
            operator.see_it_through()
        world.disks.down = world.stream.reliable = False


def _stream_is_past(world, backup):
    head = EventStore(backup).head()
    newer = {state for position, _, _, _, state in world.ledger.entries if position > head}
    return not newer.isdisjoint(world.stream.kept[-1:])


def read_models_rebuilt(world):
    def rebuild():
        with suppress(StoreError):
            tool.open_views().rebuild(EventStore(tool.link()))
            world.counts["rebuild finished"] += 1

    tool = Process(world)
    tool.models = world.disks.read_models.models
    world.tools.append(tool)
    tool.spawn(rebuild)


DISASTERS = (
    worker_killed,
    every_worker_down,
    database_down,
    nats_down,
    jetstream_down,
    stream_deleted,
    stream_lost_its_end,
    retention_emptied_the_stream,
    clock_stepped,
    clock_stepped,
    stray_worker,
    release_changed,
    wallet_down,
    key_retired,
    backup_restored,
    standby_took_over,
    read_models_rebuilt,
    history_pruned,
    history_pruned,
)
