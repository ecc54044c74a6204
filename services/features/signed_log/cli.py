"""`craps checkpoint`, `craps witness` and `craps signing-key`."""

import asyncio
import os
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Final, NoReturn

import typer

from ...audit.notes import key_name, origin_of
from ...cli.audit import Keys, trusted_keys
from ...cli.command import DATA, Data, Db, Flag, Json, Setting, Shared
from ...cli.connection import Connection
from ...cli.output import fail, print_json, printable
from ...cli.remote import Craps
from ...client import Client, Unreachable
from ...runtime.errors import SetupError
from ...store import opened
from .signing_keys import VARIABLE, SigningKeys
from .status import release_key, signing_status
from .witness import Alarm, Unproved, Witness

_POLL_SECONDS: Final = 1
_STATE: Final = Path("craps-witness")
_UNPROVED: Final = 3  # An exit status.


@asynccontextmanager
async def _status_1_is_the_alarm(connection: Connection) -> AsyncIterator[Client]:
    """Other failures, such as a NATS that cannot be reached, must not look like one to a script."""
    try:
        async with connection as craps:
            yield craps
    except SystemExit as stopped:
        raise SystemExit(_UNPROVED if stopped.code == 1 else stopped.code) from None


async def checkpoint(craps: Craps, json: Json = False) -> None:
    reply = await craps.query("checkpoint")
    if json:
        print_json(reply)
    else:
        _print_note(reply["note"])
    if reply["stopped"]:
        fail(f"the signer has stopped, and this is its last note: {reply['stopped']}")


async def witness(
    craps: Annotated[Client, Shared(_status_1_is_the_alarm)],
    keys: Keys = None,
    state: Annotated[Path, Setting("The folder for the latest checkpoint and any evidence.", "DIR")] = _STATE,
    once: Annotated[bool, Flag("Check once and stop, as from cron.")] = False,
    grace: Annotated[int, Flag("How long the backend may answer with no proof.", "SECONDS", min=0)] = 60,
) -> None:
    watcher = Witness(state, trusted_keys(keys))
    unproved_since: float | None = None
    said = ""
    while True:
        try:
            for news in await watcher.check(craps):
                _tell(news)
            assert watcher.kept is not None
            unproved_since, line = None, f"ok: {watcher.kept.head.size} events of {watcher.kept.head.origin}"
        except Alarm as alarm:
            _raise(watcher, alarm)
        except (Unproved, Unreachable) as error:
            if once:
                fail(f"nothing was proved: {error}", _UNPROVED)
            line = f"waiting: {error}"
            if isinstance(error, Unproved) and watcher.kept:
                unproved_since = unproved_since or time.monotonic()
                if time.monotonic() - unproved_since >= grace:
                    _raise(watcher, Alarm(f"for {grace} seconds, {error}", error.offered))
        if line != said:
            _tell(said := line)
        if once:
            return
        await asyncio.sleep(_POLL_SECONDS)


def _print_note(text: str) -> None:
    """As UTF-8 whatever the locale, since other tools check these very bytes."""
    sys.stdout.buffer.write("\n".join(map(printable, text.split("\n"))).encode())
    sys.stdout.flush()


def _tell(line: str) -> None:
    print(time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), printable(line), flush=True)


def _raise(watcher: Witness, alarm: Alarm) -> NoReturn:
    try:
        folder = watcher.save_evidence(alarm)  # First, in case nobody reads the output any more.
        _tell(f"ALARM: {alarm}. The evidence is in {folder}")
    except (OSError, SetupError) as error:
        _tell(f"ALARM: {alarm}. The evidence could not be saved: {error}")
    offered = alarm.offered
    for title, note in (("The checkpoint that was kept", watcher.kept), ("The one offered now", offered)):
        if note is not None:
            _print_note(f"\n{title}:\n{note}")
    raise typer.Exit(1)


def signing_key(
    new: Annotated[bool, Flag("Add a key, which signs beside the old ones.")] = False,
    retire: Annotated[bool, Flag("Drop every key but the newest.")] = False,
    lost: Annotated[bool, Flag("The store's key is gone: let a worker sign with another.")] = False,
    data: Data = DATA,
    db: Db = None,
) -> None:
    """Print the verifier keys of CRAPS_SIGNING_KEY or the data folder's signing.key, newest last.

    To rotate, run it with --new, hand out the new verifier key, and later run it with --retire.
    Workers need no restart. Old proofs still verify with the key that signed them.
    """
    if new and retire:
        fail("give --new now and --retire later, so that witnesses see both keys sign", 2)
    keys = SigningKeys(data, os.environ.get(VARIABLE) or None)
    with opened(data, db) as (store, _):
        if not (epochs := store.identity().epochs):
            fail(f"there is no store in {store.database.description}", 2)
        if new:
            keys.add()
        if not (held := list(keys.named(key_name(epochs[-1].store)))):
            fail(f"there is no signing key in {keys.source}: make one with --new, or set {VARIABLE}")
        status = signing_status(store)
        if retire:
            if status.key not in (None, held[-1]):
                fail("the newest key has not signed yet: let a worker run with it first")
            keys.keep_newest()
            held = held[-1:]
        print(*held, sep="\n")
        if status.key not in (None, *held):
            if not lost:
                fail(f"the store's checkpoints are signed by {status.key}: if that key is gone, add --lost")
            release_key(store, origin_of(epochs[-1]))
