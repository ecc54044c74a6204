"""`craps keys`."""

import secrets
import sys
from typing import Annotated

from ..ops.key_rotation import retire, rotate, statuses
from ..ops.reseed import reseed
from ..runtime.clock import now
from ..store import opened
from ..store.keyring import key_id
from .command import Group
from .flags import Argument, Data, Db, Flag, Json
from .output import print_json, say_lines
from .store import keyring_in, working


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


def rotate_key(
    key: Annotated[str | None, Argument("By default, the new key.", "ID")], data: Data, db: Db
) -> None:
    """Give new rounds their seeds from another key. With SQLite and a key file, it makes that key."""
    keyring = keyring_in(data)
    with opened(data, db) as (store, _):
        # With PostgreSQL, workers on other machines would not see a key that is made here.
        active = rotate(store, keyring, now(), key, may_generate=not db)
    say_lines(
        f"New rounds use key {active}. Open rounds keep their keys until you retire those.",
        f"Save a copy of {keyring.source}: backups from now on need it.",
    )


def retire_keys(
    keys: Annotated[list[str], Argument("From `craps keys`.", "ID...")],
    data: Data,
    db: Db,
    lost: Annotated[bool, Flag("The key is gone. Its open rounds can never be verified.")],
) -> None:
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
