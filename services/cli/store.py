"""The commands that look after a store: `migrate`, `upgrade`, `archive`, `rebuild` and `keys`."""

import os
import secrets
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated

from ...projections.model import ReadModel
from ...projections.projector import ProjectionError
from ..followers.archiver import Archiver
from ..followers.pruner import Pruner
from ..ops import migration
from ..ops.key_rotation import reseed, retire, rotate, statuses
from ..runtime import logs
from ..runtime.clock import now
from ..store import READ_MODELS_FILE, ReadModelStore, opened
from ..store.keyring import Keyring, key_id
from ..store.read_models_own import OwnModelStore, load_models
from ..store.sqlite import DamagedReadModelsError, discard
from ..worker import store_setup
from .command import Argument, Data, Db, Flag, Group, Json, Projections, Tz, span_of
from .output import fail, print_json, progress_bar, progress_of_stages, say, say_lines

Destination = Annotated[str | None, Argument("A folder or s3:// URL; by default, the last.", "DEST")]
PruneBefore = Annotated[str | None, Flag("Then delete older rows from the database.", "TIME")]
Models = Annotated[list[str] | None, Argument("The read models to build; by default, all.")]
NextKey = Annotated[str | None, Argument("By default, the new key.", "ID")]
KeyIds = Annotated[list[str], Argument("From `craps keys`.", "ID...")]
IsLost = Annotated[bool, Flag("The key is gone. Its open rounds can never be verified.")]


def keyring_in(data: Path) -> Keyring:
    return Keyring(data, os.environ.get("CRAPS_SEED_KEY") or None)


def working() -> AbstractContextManager[Callable[[str, int, int], None]]:
    """Shows progress. The engine's log is off: its faults come back as errors."""
    logs.configure("critical", "console")
    return progress_of_stages()


def migrate(data: Data, db: Db) -> None:
    if not db:
        fail("give the PostgreSQL database to move to with --db", 2)
    with working() as progress:
        source, destination, head = migration.migrate(data, db, progress)
    say_lines(
        f"Moved {source} to {destination}, verified through position {head}.",
        "The old store takes no more commands. Stop any worker that is still on it, "
        "then start workers with --db and the same seed key.",
    )


def upgrade(data: Data, db: Db) -> None:
    """Bring the store to this release's format. `craps serve` does the same, if its role owns the tables."""
    with opened(data, db) as (store, _), working() as progress:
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


def list_keys(data: Data, db: Db, json: Json) -> None:
    """Show each key's id and state, and whether it is held here. Never a key itself."""
    keyring = keyring_in(data)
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


def rotate_key(key: NextKey, data: Data, db: Db) -> None:
    """Give new rounds their seeds from another key. With SQLite and a key file, it makes that key."""
    keyring = keyring_in(data)
    with opened(data, db) as (store, _):
        # With PostgreSQL, workers on other machines would not see a key that is made here.
        active = rotate(store, keyring, now(), key, may_generate=not db)
    say_lines(
        f"New rounds use key {active}. Open rounds keep their keys until you retire those.",
        f"Save a copy of {keyring.source}: backups from now on need it.",
    )


def retire_keys(keys: KeyIds, data: Data, db: Db, lost: IsLost) -> None:
    """Stop using keys for good. Their open rounds are reseeded, and keep their bets and point."""
    keyring = keyring_in(data)
    with opened(data, db) as (store, read_models), working() as progress:
        head = store.head()
        retire(store, keyring, now(), keys, lost=lost)
        reseeded, active = reseed(store, read_models, keyring, head, progress), store.identity().keys[-1]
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
