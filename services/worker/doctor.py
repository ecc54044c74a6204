"""One check of what a worker stands on: the database, the keys, the clock and NATS."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Final, Literal

import structlog
from msgspec.structs import replace

from ...domain.clock import seconds_between
from ..bus.access import connect
from ..bus.connection import Connection
from ..bus.membership import INTERNAL
from ..followers.relay import claim
from ..followers.relay.claim import Standing, listen_for_workers
from ..followers.relay.jetstream import JetStream
from ..followers.relay.outbox import MismatchError, StreamError, StreamSetupError, Tail, published_through
from ..messages.replies import MAX_REPLY_BYTES
from ..plugins import provided
from ..runtime.clock import LEAP_SECONDS, MAX_LEAP_SECONDS, PATIENCE_SECONDS, now
from ..runtime.errors import DamageError, Finding, SetupError
from ..runtime.settings import Settings
from ..runtime.subprocesses import find_nats_server, own_server_is_running
from ..store import EVENTS_FILE, EventStore, open_store
from ..store import connect as connect_to_database
from ..store.database import FORMAT
from ..store.holds import refuse_if_held, restore_hold
from ..store.identity import Identity, StoreMode
from ..store.keyring import Keyring
from .clock import last_event_time

_SKEW_SECONDS: Final = 2
_LEAST_PAYLOAD_BYTES: Final = 8192  # Half of it is kept for headers.


def check_at_start(settings: Settings, store: EventStore, connection: Connection) -> None:
    """Raises SetupError. It leaves the stream and the claim to the fence, which checks them ever after."""
    found = [*check_store(settings), *_check_clock(store), *_check_server(connection)]
    for one in found:
        if one.level == "warning":
            structlog.get_logger().warning(one.text, subject=one.subject, cure=one.cure)
    if errors := [f"{one.text}: {one.cure}" for one in found if one.level == "error"]:
        raise SetupError(". ".join(errors))


async def examine(settings: Settings) -> list[Finding]:
    """Every check, for `craps doctor`. It changes nothing."""
    found = check_store(settings)
    with ExitStack() as stack:
        store = None
        with suppress(SetupError, DamageError, OSError):  # The store's findings have the cause.
            events, read_models = open_store(Path(settings.data), settings.db)
            stack.callback(events.close)
            stack.callback(read_models.close)
            store = events if events.identity().version else None
        if store:
            found += _check_contents(settings, store)
        return [*found, *_check_clock(store), *await _check_nats(settings, store)]


def mode_of(settings: Settings) -> StoreMode:
    return StoreMode(settings.nats.namespace, settings.test_controls, settings.wallet)


def check_store(settings: Settings) -> list[Finding]:
    """Each problem with its cure, and what is well. It changes nothing, and raises nothing."""
    data, db, needs_keys = Path(settings.data), settings.db, "commands" in settings.roles
    found, identity = list[Finding](), Identity()
    try:
        if db or (data / EVENTS_FILE).exists():
            events, read_models = connect_to_database(data, db)
            with closing(events), closing(read_models):
                found += events.findings()
                if events.has_table("store_format"):
                    store = EventStore(events)
                    refuse_if_held(events, may_recover=True)
                    identity, hold = store.identity(), restore_hold(events)
                    needs_keys = needs_keys and not (hold and hold.lost_key)
                    found += _describe(store, identity)
        if not identity.version:
            found.append(Finding("ok", "store", "there is no store yet, and `craps serve` makes one"))
    except (SetupError, DamageError) as error:
        found.append(_finding("error", "store", error))
    except OSError as error:
        cure = "check --db, and that the server is up" if db else "check --data, its owner and its disk"
        found.append(Finding("error", "database", str(error), cure))
    return [*found, *(_check_keys(Keyring(data, settings.seed_key), identity) if needs_keys else ())]


def _describe(store: EventStore, identity: Identity) -> Iterator[Finding]:
    if identity.version:
        text = f"format {store.format}, epoch {identity.epoch}, position {store.head()}"
        yield Finding("ok", "store", text)
    if store.format < FORMAT:
        text = f"`craps serve` upgrades it to format {FORMAT}, which the earlier release cannot open"
        yield Finding("warning", "store", text, "run `craps backup` first, to be able to go back")


def _check_keys(keyring: Keyring, identity: Identity) -> Iterator[Finding]:
    try:
        held = keyring.read()
        keyring.require(identity.keys)
    except SetupError as error:
        text, _, cure = str(error).partition(". ")
        yield Finding("error", "keys", text, cure or "put back a saved copy, readable by the workers' user")
        return
    if identity.keys:
        yield Finding("ok", "keys", f"{keyring.source} holds seed key {', '.join(identity.keys)}")
    if held and keyring.path and keyring.path.stat().st_mode & 0o004:
        text = f"every user of this machine can read {keyring.path}, and so foresee the dice"
        cure = "chmod 600 it, then `craps keys rotate` and retire the old key"
        yield Finding("warning", "keys", text, cure)


def _check_contents(settings: Settings, store: EventStore) -> Iterator[Finding]:
    try:
        store.identity().mode.require(mode_of(settings), store.database.description)
    except SetupError as error:
        yield _finding("error", "store", error)
    if hold := restore_hold(store.database):
        yield _finding("error", "store", hold.explain(store.database.description))
    for plugin in provided("plugin", "PLUGIN"):
        yield from plugin.findings(store)


def _check_clock(store: EventStore | None) -> Iterator[Finding]:
    database, wall = store.database.server_time() if store else None, now()
    skew = seconds_between(database or wall, wall)
    lead = 0.0
    with suppress(SetupError, DamageError):  # An event that cannot be read is reported where it matters.
        if store and not store.identity().mode.test:
            lead = seconds_between(wall, last_event_time(store) or wall)
    if abs(skew) > _SKEW_SECONDS:
        side = "ahead of" if skew > 0 else "behind"
        text = f"this machine is {abs(skew):,.0f} s {side} the database's clock"
        yield Finding("warning", "clock", text, "run NTP on both. Until then, workers follow the earlier")
    elif lead > LEAP_SECONDS:
        text = f"the last event is {lead:,.0f} s in this machine's future, and time goes on from there"
        cure = (
            "set this machine's clock. If it is right, the store's time slows until they meet; "
            "for a gap of days, stop every worker and start one with --reset-clock"
        )
        yield Finding("warning", "clock", text, cure)
    else:
        yield Finding("ok", "clock", f"{wall[:19]}Z" + (", as the database has it" if database else ""))


def _check_server(connection: Connection) -> Iterator[Finding]:
    version, payload = connection.connected_server_version, connection.max_payload
    where = f"nats-server {version.major}.{version.minor}.{version.patch} at {connection.access.where}"
    if (version.major, version.minor) < (2, 9):
        yield Finding("warning", "NATS", f"{where} is older than any that is tested", "upgrade it")
    else:
        yield Finding("ok", "NATS", where)
    if payload < MAX_REPLY_BYTES:
        text = f"max_payload is {payload:,} bytes, so large replies and events are shortened"
        level: Literal["warning", "error"] = "error" if payload < _LEAST_PAYLOAD_BYTES else "warning"
        yield Finding(level, "NATS", text, "raise it to 1MB, the server's default")


async def _check_nats(settings: Settings, store: EventStore | None) -> list[Finding]:
    access = settings.nats
    if not access.urls:
        if not own_server_is_running(Path(settings.data)):
            if program := find_nats_server(settings.nats_server):
                return [Finding("ok", "NATS", f"`craps serve` starts its own, {program}")]
            cure = "install the nats-server package, or give --nats-server or --nats"
            return [Finding("error", "NATS", f"{settings.nats_server or 'nats-server'} was not found", cure)]
        access = replace(access, urls=(f"nats://127.0.0.1:{settings.port}",))
    connection, refusals = Connection(access), list[Exception]()
    try:
        await connect(connection, access, "craps doctor", on_error=refusals.append)
    except SetupError as error:
        return [Finding("error", "NATS", str(error), "check --nats, the login and the certificates")]
    async with connection:
        found = [*_check_server(connection)]
        tail, peers = await asyncio.gather(
            _check_stream(connection, settings, found), listen_for_workers(connection)
        )
        if any(INTERNAL in str(refusal) for refusal in refusals):
            text = f"this login may not use {access.subject(INTERNAL)}>, as every worker must"
            found.append(Finding("error", "NATS", text, "give the workers' own login"))
        return [*found, *_check_deployment(store, tail, peers)]


async def _check_stream(connection: Connection, settings: Settings, found: list[Finding]) -> Tail | None:
    stream = JetStream(connection, None)
    try:
        info, tail = await stream.info(), await stream.peek()
    except StreamError as error:
        is_fatal = isinstance(error, StreamSetupError) and "relay" in settings.roles
        found.append(_finding("error" if is_fatal else "warning", "stream", error))
        return None
    text = f"there is no {stream.name} yet, and `craps serve` makes it"
    if info:
        text = f"{stream.name} holds {info.state.messages:,} events, in {info.config.num_replicas} replica(s)"
    found.append(Finding("ok", "stream", text))
    is_alone = not (connection.is_clustered or connection.access.jetstream_domain)
    if is_alone and (replicas := settings.stream.replicas or 1) > 1:
        text = f"one server cannot keep {replicas} replicas"
        found.append(Finding("error", "stream", text, "leave out --stream-replicas, or use a cluster"))
    return tail


def _check_deployment(
    store: EventStore | None, tail: Tail | None, peers: list[Standing]
) -> Iterator[Finding]:
    """What the fence would say to a worker that started with these settings."""
    serving = [peer for peer in peers if peer.serving]
    for stray in {str(peer) for peer in peers if peer.state == "stray"}:
        yield Finding("warning", "deployment", f"a worker on {stray} is shut out", "see its log, or /readyz")
    if store is None:
        if serving or (tail and (tail.claim or tail.id)):
            text = "it belongs to a store, and there is none here"
            yield Finding("error", "deployment", text, "check --db and --data, or use a --namespace")
        return
    if restore_hold(store.database):
        return
    identity, heartbeat = store.identity(), store.last_pulse()
    ours = Standing(str(identity.epoch), store.database.description, heartbeat, "claiming")
    rival = claim.rival(ours, tail.claim if tail else None, (peer for peer in serving if peer.epoch))
    try:
        if reason := claim.obstacle(ours, rival, identity.epochs, tail):
            raise MismatchError(reason)
        published_through(store, tail or Tail(0))
    except MismatchError as error:
        yield _finding("error", "deployment", error)
        return
    yield Finding("ok", "deployment", f"{len(serving)} worker(s) take commands for this store")
    lag = seconds_between(heartbeat or now(), now())
    if serving and not identity.mode.test and lag > LEAP_SECONDS:
        text = f"the workers' time is {lag:,.0f} s behind this machine's"
        waiting = f"they follow it after {PATIENCE_SECONDS // 60} minutes"
        cure = waiting if lag <= MAX_LEAP_SECONDS else "stop them all and start them again"
        yield Finding("warning", "clock", text, f"if this machine is right, {cure}")


def _finding(level: Literal["warning", "error"], subject: str, error: Exception | str) -> Finding:
    """These errors give their cause, then a colon, then their cure."""
    cause, _, cure = str(error).rpartition(": ")
    return Finding(level, subject, cause, cure) if cause else Finding(level, subject, cure)
