"""The data folder of a worker that ran its own NATS. It has the stream, and the keys as they last were.

A restore copies that stream, and play goes on in the copy. The old folder is only read, so a note beside it,
the backup and the key file tells the next restore where the stream went.
"""

import os
import shutil
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Final

import msgspec

from ..runtime.errors import SetupError
from ..runtime.files import drafting
from ..runtime.subprocesses import own_server_is_running

_STREAMS: Final = "nats/jetstream"
_SIGNING_KEY: Final = "signing.key"


def last_written(folder: Path) -> int:
    """When its stream of events last grew, in nanoseconds, or 0 if it has none that we may read."""
    try:
        blocks = (folder / _STREAMS).glob("*/streams/*CRAPS_EVENTS*/msgs/*.blk")
        return max((block.stat().st_mtime_ns for block in blocks), default=0)
    except OSError:
        return 0


def find(store: str, given: Path | None, guesses: list[Path]) -> tuple[Path | None, str]:
    """The folder that was in use last, unless one is given, and any reason to doubt that it was."""
    if given and not last_written(given):
        raise SetupError(f"--old-data: there is no stream of events in {given / _STREAMS}", status=2)
    if given and own_server_is_running(given):
        raise SetupError(f"a worker is still running in {given}: stop it first, so that its stream is whole")
    places, copies = [given, *guesses] if given else [*guesses], dict[int, str]()
    for place in places:  # It grows by the folders that the notes name.
        copies |= (noted := _read_note(store, place))
        places += {*map(Path, noted.values())}.difference(places)
    old = given or max(filter(last_written, places), key=last_written, default=None)
    if old is None:
        return None, ""
    filled_at = {Path(folder): at for at, folder in sorted(copies.items())}
    for place in places:  # After a drill, the folder that was copied is the one that matters.
        if filled_at.get(place.resolve(), 0) < filled_at.get(old.resolve(), 0) < last_written(place):
            return old, f"the stream is from the copy in {old}, and play has also gone on in {place}"
    for at, folder in copies.items():
        is_replaced = any(later > at and other == folder for later, other in copies.items())
        used_until = at if is_replaced else last_written(Path(folder)) or at
        if used_until > last_written(old):
            return old, f"the stream is from {old}, and play may have gone on since in {folder}"
    return old, ""


def move_on(store: str, old: Path, data: Path, *beside: Path) -> bool:
    """Copy the stream, and note that it goes on in `data`. False if no note could be written."""
    if old.resolve() == data.resolve():
        return True
    _copy_stream(old, data)
    at, is_noted = time.time_ns(), False
    for place in (old, *beside):
        if any(map(last_written, place.resolve().parents)):  # It is inside a data folder.
            continue
        noted = _read_note(store, place) | {at: str(data.resolve())}
        with suppress(OSError):
            with drafting(_note(store, place), private=False) as file:
                file.write(msgspec.json.encode(noted))
            is_noted = True
    return is_noted


def _note(store: str, beside: Path) -> Path:
    return beside.resolve().parent / f".craps-{store}.restores"


def _read_note(store: str, beside: Path) -> dict[int, str]:
    """By time, the folders that were given the stream. A stranger's note could name a forged one."""
    with suppress(OSError, msgspec.MsgspecError):
        if (note := _note(store, beside)).stat().st_uid in (0, os.geteuid(), note.parent.stat().st_uid):
            return msgspec.json.decode(note.read_bytes(), type=dict[int, str])
    return {}


def _copy_stream(old: Path, data: Path) -> None:
    """All or nothing. A stream that `data` already has is moved aside."""
    if own_server_is_running(data):
        raise SetupError(f"a worker is running in {data}: stop it first, so that it can be given the stream")
    target = data / _STREAMS
    draft = target.with_suffix(".partial")
    try:
        shutil.rmtree(draft, ignore_errors=True)
        shutil.copytree(old / _STREAMS, draft)  # With the times, which `last_written` goes by.
        for path in (draft, *draft.rglob("*")):  # The old folder may have been made read-only.
            path.chmod(path.stat().st_mode | stat.S_IWUSR)
        if target.exists():
            target.rename(target.with_suffix(f".replaced-{time.time_ns()}"))
        draft.rename(target)
    except OSError as error:
        raise SetupError(f"cannot copy the stream from {old} to {data}: {str(error)[:300]}") from None


def copy_signing_key(folders: Iterable[Path], data: Path) -> None:
    """Whoever keeps the checkpoints would take a new key for a forger's."""
    for folder in folders:
        if (key := folder / _SIGNING_KEY).is_file() and not (data / _SIGNING_KEY).exists():
            with drafting(data / _SIGNING_KEY, private=True) as file, key.open("rb") as source:
                shutil.copyfileobj(source, file)
