"""The commands that look after a store: backups, restores, the archive, moves, read models and keys."""

import asyncio
import os
import secrets
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated

from msgspec.structs import astuple, replace

from ...projections.model import ReadModel
from ...projections.projector import ProjectionError
from ..followers.archiver import Archiver
from ..followers.pruner import Pruner
from ..ops import migration
from ..ops.backup import Source, back_up
from ..ops.key_rotation import count_reseeded, reseed, retire, rotate, statuses
from ..ops.losses import Losses, add_what_is_left, find_losses
from ..ops.restore import Restore, Restored, running_workers
from ..people.times import show_time
from ..runtime import logs
from ..runtime.clock import now
from ..runtime.errors import SetupError
from ..store import READ_MODELS_FILE, ReadModelStore, opened
from ..store.identity import Recovery
from ..store.keyring import Keyring, key_id
from ..store.read_models_own import OwnModelStore, load_models
from ..store.sqlite import DamagedReadModelsError, discard
from ..worker import store_setup
from .command import Argument, Data, Db, Flag, Group, Json, Projections, Shared, Tz, span_of
from .connection import Nats, OptionalNats
from .output import columns, fail, print_json, progress_bar, progress_of_stages, say, say_lines

Destination = Annotated[str | None, Argument("A folder or s3:// URL; by default, the last.", "DEST")]
PruneBefore = Annotated[str | None, Flag("Then delete older rows from the database.", "TIME")]
Models = Annotated[list[str] | None, Argument("The read models to build; by default, all.")]
NextKey = Annotated[str | None, Argument("By default, the new key.", "ID")]
KeyIds = Annotated[list[str], Argument("From `craps keys`.", "ID...")]
IsLost = Annotated[bool, Flag("The key is gone. Its open rounds can never be verified.")]
BackupFile = Annotated[Path, Argument("The file to write.")]
Overwrite = Annotated[bool, Flag("Replace FILE if it is a backup.")]
EveryRestore = Annotated[bool, Flag("Of every restore, and not only the last day's worth.", names="--all")]


def _keyring(data: Data) -> Keyring:
    return Keyring(data, os.environ.get("CRAPS_SEED_KEY") or None)


SeedKeys = Annotated[Keyring, Shared(_keyring)]


def _working() -> AbstractContextManager[Callable[[str, int, int], None]]:
    """Shows progress. The engine's log is off: its faults come back as errors."""
    logs.configure("critical", "console")
    return progress_of_stages()


def backup(file: BackupFile, data: Data, db: Db, overwrite: Overwrite) -> None:
    if file.is_file() and not overwrite:
        fail(f"{file} exists: choose another name, or replace an older backup with --overwrite")
    with opened(data, db) as (store, _), _working() as progress:
        contents, breaks = back_up(store, file, now(), data=data, progress=progress)
        lacks_secrets = not store.database.may("SELECT", "seed_secrets")
    say_lines(
        f"Wrote and verified {file}: {contents}.",
        f"The seed key is not in it. A restore needs key {', '.join(contents.identity.keys)}: "
        "keep a copy of seed.key or CRAPS_SEED_KEY, apart from the backups.",
    )
    if lacks_secrets:
        say_lines("This role may not read the seeds' secrets. Once restored, open rounds cannot be verified.")
    if breaks:
        fail(f"the copy is faithful, but a hash chain breaks at {', '.join(breaks)}: run `craps audit --all`")


def restore(
    nats: OptionalNats,
    keyring: SeedKeys,
    file: Annotated[str | None, Argument("A file from `craps backup`, or an archive's folder or URL.")],
    data: Data,
    db: Db,
    in_place: Annotated[bool, Flag("No FILE: other tools have put the store back, or it is held.")],
    key_file: Annotated[Path | None, Flag("A saved seed.key, to copy into --data.", "FILE")],
    old_data: Annotated[Path | None, Flag("The old worker's folder, if it ran its own NATS.", "DIR")],
    accept_loss: Annotated[bool, Flag("Serve even if the stream cannot show all that came later.")],
    lost_key: Annotated[bool, Flag("Retire missing keys. Their open rounds can never be verified.")],
    check: Annotated[bool, Flag("Only check that FILE is whole.")],
    force: Annotated[bool, Flag("With --in-place: even if another copy is being served.")],
) -> None:
    """Fill an empty store from a backup. `craps serve` then puts back what came later, from the stream."""
    if in_place == (file is not None):
        fail("give either a backup FILE or --in-place", 2)
    if in_place and (check or key_file):
        fail("--check and --key-file go with a backup FILE, and not with --in-place", 2)
    if file and check:
        _check(file)
        return
    if key_file and not keyring.path:
        fail("give either --key-file or CRAPS_SEED_KEY", 2)
    with _working() as progress:
        restoring = Restore(data, db, keyring, old_data, lost_key, accept_loss, progress)
        if file:
            done = restoring.from_backup(file, key_file)
        else:
            workers = None
            try:
                workers = None if force else running_workers(nats, data, db)
            except SetupError as error:  # After a disaster, NATS may be down too.
                say_lines(f"Could not look for running workers: {error}")
            done = restoring.in_place(workers, force=force)
    say_lines(f"Restored {done.store} through position {done.head}.", *_next_steps(done, accept_loss))


def _next_steps(done: Restored, accept_loss: bool) -> Iterator[str]:
    if done.still_served:
        yield (
            f"A worker is still running in {done.old_data}, so its stream was not copied. To take over, "
            f"stop it and run `craps restore --in-place --old-data {done.old_data}`."
        )
    elif done.old_data:
        yield f"A worker that runs its own NATS will find the stream from {done.old_data}."
    if done.doubt and not accept_loss:
        yield (
            f"It will stay held, since {done.doubt}. "
            "Give the folder that was served last to `craps restore --in-place --old-data DIR`."
        )
    yield "It is held until `craps serve` has rolled it forward from the stream. Then run `craps lost`."
    if accept_loss:
        yield "It will be served even if later commands are missing, such as withdrawals and exclusions."


def _check(file: str) -> None:
    with _working() as progress:
        contents = Source(file, progress)
    say_lines(
        f"{file} is whole: {contents}.",
        f"It was taken at {contents.header.taken_at} in epoch {contents.identity.epoch}, "
        f"and needs seed key {', '.join(contents.identity.keys)}.",
    )


def lost(nats: Nats, every: EveryRestore, data: Data, db: Db, json: Json) -> None:
    """After a restore: what was recovered, and what may be missing. It fails unless all could be seen."""
    with opened(data, db) as (store, read_models):
        losses = find_losses(store, read_models, every_restore=every)
        if any(one.gap for one in losses.restores):
            access = replace(nats, namespace=nats.namespace or store.identity().mode.namespace)
            asyncio.run(add_what_is_left(losses, store, access))
    if json:
        print_json(losses)
    else:
        _show_losses(losses)
    if not losses.is_whole:
        fail(losses.held or "commands may be missing: compare with the cashier's and the wallet's records")


def _show_losses(losses: Losses) -> None:
    def section(title: str, headings: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            say(f"\n{title}", "bold")
            say(columns(headings.split(), rows, 2))

    say_lines(*(line for recovery in losses.restores for line in _told(recovery)))
    if losses.is_whole:
        say_lines("The stream was seen to its end. Only a command that never reached it can be missing.")
    if losses.stream_trouble:
        say_lines(f"Could not look in the stream for what is missing: {losses.stream_trouble}")
    if losses.left:
        say_lines(f"The stream holds {losses.left:,} events that the store lacks.")
    rows = [
        (show_time(one.at), one.type, " ".join(f"{name}={value}" for name, value in one.terms.items()))
        for one in losses.left_events
    ]
    section("Those of cashiers, operators and the wallet, unchecked and not in force", "at event terms", rows)
    section(
        "In doubt. Look each up in the wallet; then void its round, or write the debit off",
        "player table round bet amount wallet_round refs",
        [(*astuple(one)[:-1], " ".join(one.refs)) for one in losses.in_doubt],
    )


def _told(recovery: Recovery) -> Iterator[str]:
    if recovery.inherited:
        yield f"Another copy was restored to position {recovery.restored_to}, and this store follows it."
    else:
        until = f", up to {show_time(recovery.last_at)} UTC" if recovery.last_at else ""
        yield f"Restored to position {recovery.restored_to}, and recovered {recovery.events:,} events{until}."
    if recovery.gap:
        yield f"Anything later may be missing: {recovery.gap}."


def migrate(data: Data, db: Db) -> None:
    if not db:
        fail("give the PostgreSQL database to move to with --db", 2)
    with _working() as progress:
        source, destination, head = migration.migrate(data, db, progress)
    say_lines(
        f"Moved {source} to {destination}, verified through position {head}.",
        "The old store takes no more commands. Stop any worker that is still on it, "
        "then start workers with --db and the same seed key.",
    )


def upgrade(data: Data, db: Db) -> None:
    """Bring the store to this release's format. `craps serve` does the same, if its role owns the tables."""
    with opened(data, db) as (store, _), _working() as progress:
        before = store.format
        store_setup.upgrade(store, progress)
    where = store.database.description
    upgraded = f"Upgraded {where} from format {before} to {store.format}. The earlier release cannot open it."
    say_lines(f"{where} is in format {before} already." if before == store.format else upgraded)


def archive(destination: Destination, prune_before: PruneBefore, tz: Tz, data: Data, db: Db) -> None:
    """Add what is new to the archive, even while the store is served. `craps restore DEST` reads it back."""
    before = None if prune_before is None else span_of("--prune-before", prune_before, tz).start
    with opened(data, db) as (store, _):
        store.require_upgraded()
        known = store.archive.where()
        if destination is None and not known:
            fail("the store has no archive yet: give a folder, or an s3:// URL", 2)
        place = store.archive.open(known if destination is None else destination)
        pruner = Pruner(store, place)
        if before:
            pruner.require_rights()
        with progress_bar("Archiving", store.head()) as progress:
            reached = Archiver(store, place, data, now).catch_up(progress)
        say(f"{place.location} holds the store through position {reached}. The seed key is not in it.")
        if before:
            store.archive.location = place.location
            with progress_bar("Pruning", reached) as progress:
                pruner.catch_up(before, progress)
            pruned = store.archive.reach().pruned
            say(f"Deleted {pruner.deleted:,} rows. Up to position {pruned}, reads go to the archive.")


def rebuild(models: Models, data: Data, db: Db, projections: Projections) -> None:
    own = load_models(projections)
    try:
        _rebuild(models, own, data, db)
    except DamagedReadModelsError:
        discard(data / READ_MODELS_FILE)
        say(f"Deleted the damaged {READ_MODELS_FILE}. Restart any server that is running.")
        _rebuild(None, own, data, db)


def _rebuild(names: list[str] | None, own: list[ReadModel], data: Path, db: str | None) -> None:
    with opened(data, db) as (store, read_models):
        known = {model.name: model for model in (*read_models.models, *own)}
        if unknown := set(names or ()) - known.keys():
            fail(f"there is no read model {min(unknown)}; there are {', '.join(known)}", 2)
        chosen = [known[name] for name in dict.fromkeys(names or known)]
        parts = [ReadModelStore(read_models.database, [model for model in chosen if model not in own])]
        parts += [OwnModelStore(read_models.database, model) for model in chosen if model in own]
        head, faults = store.head(), dict[str, str]()
        for part in (part for part in parts if part.models):
            if isinstance(part, OwnModelStore):
                part.claim(store)
            try:
                with progress_bar("Rebuilding", head) as reached:
                    part.rebuild(store, reached)
                say(f"Rebuilt {', '.join(model.name for model in part.models)} through position {head}.")
            except ProjectionError as error:
                faults |= error.faults
    if faults:
        raise ProjectionError(faults)


def list_keys(keyring: SeedKeys, data: Data, db: Db, json: Json) -> None:
    """Show each key's id and state, and whether it is held here. Never a key itself."""
    with opened(data, db) as (store, _):
        found = statuses(store.require_identity(may_recover=True), keyring.read())
    if json:
        print_json(found)
        return
    for key in found:
        absent = "not in" if key.state == "retired" else "MISSING from"
        say_lines(f"{key.id}  {key.state:<8}  {'in' if key.held else absent} {keyring.source}")


def new_key() -> None:
    """Print a new key, to add to CRAPS_SEED_KEY or seed.key. The store is not touched."""
    key = secrets.token_bytes(32)
    print(key.hex())
    print(f"Its id is {key_id(key)}.", file=sys.stderr)


def rotate_key(keyring: SeedKeys, key: NextKey, data: Data, db: Db) -> None:
    """Give new rounds their seeds from another key. With SQLite and a key file, it makes that key."""
    with opened(data, db) as (store, _):
        # With PostgreSQL, workers on other machines would not see a key that is made here.
        active = rotate(store, keyring, now(), key, may_generate=not db)
    say_lines(
        f"New rounds use key {active}. Open rounds keep their keys until you retire those.",
        f"Save a copy of {keyring.source}: backups from now on need it.",
    )


def retire_keys(keyring: SeedKeys, keys: KeyIds, data: Data, db: Db, lost: IsLost) -> None:
    """Stop using keys for good. Their open rounds are reseeded, and keep their bets and point."""
    with opened(data, db) as (store, read_models), _working() as progress:
        head = store.head()
        retire(store, keyring, now(), keys, lost=lost)
        reseed(store, read_models, keyring, progress)
        reseeded, active = count_reseeded(store, head), store.identity().keys[-1]
    say_lines(
        f"Retired {', '.join(keys)}, and reseeded {reseeded:,} open round{'' if reseeded == 1 else 's'}.",
        f"New rounds use key {active}, from {keyring.source}.",
    )


keys = Group(
    {"list": list_keys, "new": new_key, "rotate": rotate_key, "retire": retire_keys},
    default="list",
    help="""List, rotate and retire the keys that seeds come from. Rounds may be open, and workers running.

    If a key is lost, `craps keys` shows its id, and `craps keys retire ID --lost` lets the store go on.
    """,
)
