"""`craps backup`, `restore` and `lost`."""

import asyncio
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from msgspec.structs import astuple, replace

from ..ops.backup import Source, back_up
from ..ops.losses import Losses, add_what_is_left, find_losses
from ..ops.restore import Restore, Restored, running_workers
from ..people.times import show_time
from ..runtime.clock import now
from ..runtime.errors import SetupError
from ..store import opened
from ..store.identity import Recovery
from .command import Argument, Data, Db, Flag, Json
from .connection import Nats, OptionalNats
from .output import columns, fail, print_json, say, say_lines
from .store import keyring_in, working


def backup(
    file: Annotated[Path, Argument("The file to write.")],
    data: Data,
    db: Db,
    overwrite: Annotated[bool, Flag("Replace FILE if it is a backup.")],
) -> None:
    with opened(data, db) as (store, _), working() as progress:
        contents, breaks = back_up(store, file, now(), data=data, overwrite=overwrite, progress=progress)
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
    keyring = keyring_in(data)
    if key_file and not keyring.path:
        fail("give either --key-file or CRAPS_SEED_KEY", 2)
    with working() as progress:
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
    with working() as progress:
        contents = Source(file, progress)
    say_lines(
        f"{file} is whole: {contents}.",
        f"It was taken at {contents.header.taken_at} in epoch {contents.identity.epoch}, "
        f"and needs seed key {', '.join(contents.identity.keys)}.",
    )


def lost(
    nats: Nats,
    every: Annotated[bool, Flag("Of every restore, and not only the last day's worth.", names="--all")],
    data: Data,
    db: Db,
    json: Json,
) -> None:
    """After a restore: what was recovered, and what may be missing. It fails unless all could be seen."""
    with opened(data, db) as (store, read_models):
        losses = find_losses(store, read_models, every_restore=every)
        if any(one.gap for one in losses.restores):
            access = replace(nats, namespace=nats.namespace or store.identity().mode.namespace)
            asyncio.run(add_what_is_left(losses, store, access))
    if json:
        print_json(losses)
    else:
        _show(losses)
    if not losses.is_whole:
        fail(losses.held or "commands may be missing: compare with the cashier's and the wallet's records")


def _show(losses: Losses) -> None:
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
