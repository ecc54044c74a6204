"""`craps backup`, `restore`, `migrate`, `upgrade` and `keys`."""

import os
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..runtime.clock import now
from .common import DATA, Data, Db, Json, fail, print_json, printable

if TYPE_CHECKING:
    from ..store.keyring import Keyring

_PANEL = "Look after the store"


def _say(*lines: str) -> None:
    print("\n".join(map(printable, lines)))


def _rounds(count: int) -> str:
    return f"{count:,} open round{'' if count == 1 else 's'}"


def _keyring(data: Path) -> "Keyring":
    from ..store.keyring import Keyring

    return Keyring(data, os.environ.get("CRAPS_SEED_KEY") or None)


@contextmanager
def _working() -> Iterator[Callable[[str, int, int], None]]:
    """Shows each stage's progress on a terminal. The engine's log is off: its faults come back as errors."""
    from rich.console import Console
    from rich.progress import Progress

    from ..runtime import logs

    logs.configure("critical", "console")
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total or 1)


def backup(
    file: Annotated[Path, typer.Argument(help="The file to write.", show_default=False)],
    data: Data = DATA,
    db: Db = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE if it is a backup.")] = False,
) -> None:
    """Copy the store to one verified file, even while it is served. The seed key is left out."""
    from ..ops.backup import back_up
    from ..store import opened

    with opened(data, db) as (store, _), _working() as progress:
        contents, breaks = back_up(store, file, now(), overwrite=overwrite, progress=progress)
    _say(
        f"Wrote and verified {file}: {contents.rows:,} events and receipts, up to position {contents.head}.",
        f"The seed key is not in it. A restore needs key {', '.join(contents.identity.keys)}: "
        "keep a copy of seed.key or CRAPS_SEED_KEY, apart from the backups.",
    )
    if breaks:
        fail(f"the copy is faithful, but a hash chain breaks at {', '.join(breaks)}: run `craps audit --all`")


def restore(
    file: Annotated[
        Path | None, typer.Argument(help="A file from `craps backup`.", show_default=False)
    ] = None,
    data: Data = DATA,
    db: Db = None,
    in_place: Annotated[
        bool, typer.Option("--in-place", help="No FILE: the database's own tools have put the store back.")
    ] = False,
    key_file: Annotated[
        Path | None, typer.Option("--key-file", metavar="FILE", help="A saved seed.key, to copy into --data.")
    ] = None,
    lost_key: Annotated[
        bool, typer.Option("--lost-key", help="Retire missing keys. Their open rounds can never be verified.")
    ] = False,
    check: Annotated[bool, typer.Option("--check", help="Only check that FILE is whole.")] = False,
) -> None:
    """Fill an empty store from a backup, start a new epoch, and give every open round a new seed."""
    from ..ops import restore as restoring
    from ..ops.key_rotation import unused

    if in_place == (file is not None):
        fail("give either a backup FILE or --in-place", 2)
    if in_place and (check or key_file):
        fail("--check and --key-file go with a backup FILE, and not with --in-place", 2)
    if file and check:
        _check(file)
        return
    keyring = _keyring(data)
    if key_file and not keyring.path:
        fail("give either --key-file or CRAPS_SEED_KEY", 2)
    with _working() as progress:
        if file:
            done = restoring.restore(
                file, data, db, keyring, key_file=key_file, lost_key=lost_key, progress=progress
            )
        else:
            done = restoring.restore_in_place(data, db, keyring, lost_key=lost_key, progress=progress)
    _say(
        f"Restored {done.store} through position {done.head}.",
        f"Started epoch {done.identity.epoch} with key {done.identity.keys[-1]}, "
        f"and reseeded {_rounds(done.reseeded)}.",
    )
    if newer := unused(done.identity, keyring.read()):
        _say(f"The store has not heard of key {', '.join(newer)}: repeat any rotation and retirement since.")


def _check(file: Path) -> None:
    from ..ops.backup import inspect

    with _working() as progress:
        contents = inspect(file, progress)
    _say(
        f"{file} is whole: {contents.rows:,} events and receipts, up to position {contents.head}.",
        f"It was taken at {contents.taken_at} in epoch {contents.identity.epoch}, "
        f"and needs seed key {', '.join(contents.identity.keys)}.",
    )


def migrate(data: Data = DATA, db: Db = None) -> None:
    """Move the embedded store in --data to an empty PostgreSQL database, whole."""
    from ..ops.migration import migrate

    if not db:
        fail("give the PostgreSQL database to move to with --db", 2)
    with _working() as progress:
        done = migrate(data, db, progress)
    _say(
        f"Moved {done.source} to {done.destination}, verified through position {done.head}.",
        "The old store takes no more commands. Stop any worker that is still on it, "
        "then start workers with --db and the same seed key.",
    )


def upgrade(data: Data = DATA, db: Db = None) -> None:
    """Bring the store to this release's format. `craps serve` does the same, if its role owns the tables."""
    from ..ops.upgrade import upgrade
    from ..store import opened

    with opened(data, db) as (store, _), _working() as progress:
        before = store.format
        upgrade(store, progress)
    where = store.database.description
    if before == store.format:
        _say(f"{where} is in format {before} already.")
    else:
        _say(f"Upgraded {where} from format {before} to {store.format}. The earlier release cannot open it.")


def list_keys(data: Data = DATA, db: Db = None, json: Json = False) -> None:
    """Show each key's id and state, and whether it is held here. Never a key itself."""
    from ..ops.key_rotation import identity_of, statuses
    from ..store import opened

    keyring = _keyring(data)
    with opened(data, db) as (store, _):
        found = statuses(identity_of(store), keyring.read())
    if json:
        print_json(found)
        return
    for key in found:
        absent = "not in" if key.state == "retired" else "MISSING from"
        _say(f"{key.id}  {key.state:<8}  {'in' if key.held else absent} {keyring.source}")


def keys(context: typer.Context, data: Data = DATA, db: Db = None, json: Json = False) -> None:
    """List, rotate and retire the keys that seeds come from. Rounds may be open, and workers running.

    If a key is lost, `craps keys` shows its id, and `craps keys retire ID --lost` lets the store go on.
    """
    if context.invoked_subcommand is None:
        list_keys(data, db, json)
    else:  # Flags may come before the subcommand too, and must still win over the variables.
        os.environ.update(CRAPS_DATA=str(data), CRAPS_DB=db or "")
        context.default_map = {"list": {"json": json}}


def new_key() -> None:
    """Print a new key, to add to CRAPS_SEED_KEY or seed.key. The store is not touched."""
    from ..store.keyring import key_id

    key = secrets.token_bytes(32)
    print(key.hex())
    print(f"Its id is {key_id(key)}.", file=sys.stderr)


def rotate_key(
    key: Annotated[str | None, typer.Argument(metavar="[ID]", help="By default, the new key.")] = None,
    data: Data = DATA,
    db: Db = None,
) -> None:
    """Give new rounds their seeds from another key. With SQLite and a key file, it makes that key."""
    from ..ops.key_rotation import rotate
    from ..store import opened

    keyring = _keyring(data)
    with opened(data, db) as (store, _):
        # With PostgreSQL, workers on other machines would not see a key that is made here.
        active = rotate(store, keyring, now(), key, may_generate=not db)
    _say(
        f"New rounds use key {active}. Open rounds keep their keys until you retire those.",
        f"Save a copy of {keyring.source}: backups from now on need it.",
    )


def retire_keys(
    keys: Annotated[
        list[str], typer.Argument(metavar="ID...", help="From `craps keys`.", show_default=False)
    ],
    data: Data = DATA,
    db: Db = None,
    lost: Annotated[
        bool, typer.Option("--lost", help="The key is gone. Its open rounds can never be verified.")
    ] = False,
) -> None:
    """Stop using keys for good. Their open rounds are reseeded, and keep their bets and point."""
    from ..ops.key_rotation import retire
    from ..ops.reseed import reseed
    from ..store import opened

    keyring = _keyring(data)
    with opened(data, db) as (store, views), _working() as progress:
        head = store.head()
        retire(store, keyring, now(), keys, lost=lost)
        reseeded, active = reseed(store, views, keyring, head, progress), store.identity().keys[-1]
    _say(
        f"Retired {', '.join(keys)}, and reseeded {_rounds(reseeded)}.",
        f"New rounds use key {active}, from {keyring.source}.",
    )


def register(app: typer.Typer) -> None:
    for command in (backup, restore, migrate, upgrade):
        app.command(rich_help_panel=_PANEL)(command)
    group = typer.Typer()
    group.callback(invoke_without_command=True)(keys)
    for name, verb in (
        ("list", list_keys),
        ("new", new_key),
        ("rotate", rotate_key),
        ("retire", retire_keys),
    ):
        group.command(name)(verb)
    app.add_typer(group, name="keys", rich_help_panel=_PANEL)
