"""Restoring. It leaves the store held, for the first worker to roll it forward and start a new epoch."""

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..bus.access import connect
from ..bus.connection import Connection
from ..followers.relay.claim import RIVAL, Standing, is_copy, listen_for_workers
from ..runtime.clock import now
from ..runtime.errors import SetupError
from ..runtime.files import prepare_folder
from ..runtime.settings import NatsAccess
from ..runtime.subprocesses import own_server_is_running
from ..store import EventStore, ReadModelStore, opened
from ..store.holds import RestoreHold, change_restore_hold, hold_on, lift_fence, restore_hold
from ..store.identity import Identity, Recovery
from ..store.keyring import KEY_FILE, Keyring, write_keys
from ..store.log_copy import Progress, filling, no_progress
from . import old_folder
from .backup import Source


class Restored(Struct, frozen=True):
    """`old_data` is the folder whose stream it rolls forward from, unless that is `still_served`."""

    store: str
    head: int
    old_data: Path | None
    doubt: str
    still_served: bool = False


@dataclass
class Restore:
    """Where the store goes, and what the operator has said of the old folder, the keys and unseen history."""

    data: Path
    db: str | None
    keyring: Keyring
    old_data: Path | None = None
    lost_key: bool = False
    accept_loss: bool = False
    progress: Progress = no_progress

    def from_backup(self, path: str | Path, key_file: Path | None = None) -> Restored:
        """The old events and the hold are one transaction, so they can never be served as they are."""
        data, old_data, progress = self.data, self.old_data, self.progress
        source = Source(path, progress)
        header, name = source.header, source.identity.epoch.store
        inputs = [Path(path), key_file] if key_file else [Path(path)]
        guesses = data, key_file and key_file.parent, header.data, *inputs
        old, doubt = old_folder.find(name, old_data, [Path(guess) for guess in guesses if guess])
        if key_file is None and old_data and self.keyring.path and (old_data / KEY_FILE).exists():
            key_file = old_data / KEY_FILE
        given = _read_keys(source.identity, Keyring.at(key_file) if key_file else self.keyring, self.lost_key)
        still_served = bool(old and own_server_is_running(old))
        if not self.db or old or (self.keyring.path and (key_file or self.lost_key)):
            prepare_folder(data)
        with opened(data, self.db, create=True) as (store, read_models):
            with filling(store) as filler:
                _gather_keys(source.identity, self.keyring, given, None if self.lost_key else old)
                old_folder.copy_signing_key(filter(None, (old, key_file and key_file.parent)), data)
                filler.write_all(source.pages(), header.head, progress)
                filler.set_state(header.pulse, header.secrets)
                if old and not still_served:
                    progress("Copying the stream", 0, 0)
                    if not (old_folder.move_on(name, old, data, *inputs) or old_data):
                        doubt = f"an earlier restore may have left {old} behind, as no note can be kept"
                recovery = Recovery(header.head)
                filler.hold(RestoreHold(now(), recovery, self.accept_loss, self.lost_key, doubt=doubt))
            progress("Building the read models", 0, 0)
            read_models.catch_up(store)
            return Restored(store.database.description, header.head, old, doubt, still_served)

    def in_place(self, workers: Sequence[Standing] | None = None, *, force: bool = False) -> Restored:
        """For a store that other tools put back, that was migrated away, or that is held already.

        `workers` are those heard on NATS.
        """
        data = self.data
        with opened(data, self.db) as (store, read_models):
            identity, database = store.identity(), store.database
            if not identity.version:
                raise SetupError(f"there is no store in {database.description}", status=2)
            if not force:
                _refuse_if_another_copy_is_served(store, read_models, workers)
            held, name = restore_hold(database), identity.epoch.store
            old, doubt = old_folder.find(name, self.old_data, [data]) if self.old_data else (None, "")
            lost_key = self.lost_key or bool(held and held.lost_key)
            given = _read_keys(identity, self.keyring, lost_key)
            store.upgrade()
            _gather_keys(identity, self.keyring, given, old)
            if old:
                prepare_folder(data)
                old_folder.move_on(name, old, data)
                old_folder.copy_signing_key([old], data)
            is_moved, has_stream = hold_on(database), not self.db and bool(old_folder.last_written(data))
            # A second restore adds to what the first one found, and forgets none of it.
            hold = held or RestoreHold(now(), Recovery(store.head()), holds_its_stream=has_stream)
            hold = replace(hold, accept_loss=self.accept_loss, lost_key=lost_key)
            if old or is_moved:  # An operator who was told of a doubt ends it by naming the right folder.
                hold = replace(hold, holds_its_stream=False, doubt="" if hold.doubt else doubt)
            with database.locked() as session:
                if is_moved:
                    lift_fence(session)
                change_restore_hold(session, held, hold)
            self.progress("Building the read models", 0, 0)
            read_models.catch_up(store)
            read_models.set_bookmark(RIVAL, "")
            return Restored(database.description, store.head(), old, hold.doubt)


def _read_keys(identity: Identity, keyring: Keyring, lost_key: bool) -> dict[str, bytes]:
    held = keyring.read()
    if not lost_key and (missing := [key for key in identity.keys if key not in held]):
        raise SetupError(
            f"the store needs seed key {', '.join(missing)}, which is in no backup, and {keyring.source} "
            f"{'lacks it' if held else 'does not exist'}. Put the key there, or give --key-file or "
            "CRAPS_SEED_KEY; if it is gone for good, --lost-key"
        )
    if keyring.path is None and held.keys() <= identity.retired:
        raise SetupError("CRAPS_SEED_KEY holds no key to go on with: add one from `craps keys new`")
    return held


def _gather_keys(identity: Identity, keyring: Keyring, given: dict[str, bytes], old: Path | None) -> None:
    """Fill the key file. The old folder's has any key that was made since the backup."""
    if keyring.path is None:
        return
    keys = keyring.read() | given
    with suppress(SetupError):  # It may be as damaged as the store was.
        if old and (later := Keyring(old, None).read()).keys() & identity.keys:
            keys |= later
    if keys != keyring.read():
        write_keys(keyring.path, keys.values(), replace=True)
    if keys.keys() <= identity.retired:
        keyring.add(secrets.token_bytes(32))


def running_workers(access: NatsAccess, data: Path, db: str | None) -> list[Standing] | None:
    """None if there is no NATS to ask. Raises SetupError if it is out of reach."""
    with opened(data, db) as (store, read_models):
        # If this store's last worker saw another copy, ask on the NATS where it saw it.
        has_met = read_models.exists() and read_models.bookmark(RIVAL)
        met_at = read_models.bookmark("nats") if has_met else None
        namespace = access.namespace or store.identity().mode.namespace
    access = replace(access, urls=access.urls or met_at or (), namespace=namespace)
    if not access.urls:
        return None

    async def listen() -> list[Standing]:
        await connect(connection := Connection(access), access, "craps restore", wait_seconds=2)
        async with connection:
            return await listen_for_workers(connection)

    return asyncio.run(listen())


def _refuse_if_another_copy_is_served(
    store: EventStore, read_models: ReadModelStore, workers: Sequence[Standing] | None
) -> None:
    """A new epoch would make this copy the newest, and so the one that the deployment turns to.

    `workers` are those just heard on NATS. Without them, it goes by what this store's last worker saw.
    """
    ours = Standing(str(store.identity().epoch), store.database.description, store.last_pulse())
    if workers is None:
        other = read_models.bookmark(RIVAL) if read_models.exists() else None
    else:
        # A plain copy has our epoch, but its heartbeat has gone on without us.
        copies = (one for one in workers if one.serving and is_copy(one, ours))
        rivals = (one for one in copies if one.epoch != ours.epoch or one.heartbeat > ours.heartbeat)
        other = next(map(str, rivals), None)
    if other:
        look_again = ", or give --nats to look again" if workers is None else ""
        raise SetupError(
            f"another copy of this store is being served, {other}, and a new epoch in {ours} would put it "
            f"out of use: check --db and --data first. If they are right, stop its workers{look_again}. "
            "--force goes ahead anyway"
        )
