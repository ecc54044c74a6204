"""The secret keys that seeds are derived from. They are kept outside the database, which holds their ids."""

import fcntl
import hashlib
import os
import re
import secrets
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Final

from ...domain.clock import Time
from ..runtime.errors import SetupError
from ..runtime.files import sync_folder
from . import ConflictError, EventStore
from .holds import refuse_if_held
from .identity import KeyActivated

KEY_FILE: Final = "seed.key"
_KEY: Final = re.compile(r"[0-9a-fA-F]{64}")


def key_id(key: bytes) -> str:
    return hashlib.sha256(b"craps seed key id:" + key).hexdigest()[:12]


def parse_keys(text: str, source: str) -> dict[str, bytes]:
    words = text.replace(",", " ").split()
    if not words or not all(_KEY.fullmatch(word) for word in words):
        raise SetupError(
            f"{source} must hold a key of 64 hex digits, or several with commas between", status=2
        )
    return {key_id(key): key for key in map(bytes.fromhex, words)}


def write_keys(path: Path, keys: Iterable[bytes], *, replace: bool) -> None:
    """Durably, all at once, and for the owner alone. Without `replace`, an existing file wins."""
    path = path.resolve()
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=".key-")
    try:
        with os.fdopen(handle, "w") as draft:
            if os.geteuid() == 0:  # Root may be acting for the workers' user, who must still read it.
                like = (path if path.exists() else path.parent).stat()
                with suppress(PermissionError):
                    os.fchown(handle, like.st_uid, like.st_gid)
            draft.writelines(key.hex() + "\n" for key in keys)
            draft.flush()
            os.fsync(handle)
        if replace:
            Path(name).replace(path)
        else:
            with suppress(FileExistsError):
                path.hardlink_to(name)
    finally:
        Path(name).unlink(missing_ok=True)
    sync_folder(path.parent)


class Keyring:
    """The keys in CRAPS_SEED_KEY, or else in the data folder's key file."""

    def __init__(self, data: Path, setting: str | None) -> None:
        self.path = None if setting is not None else data / KEY_FILE
        self.source = str(self.path or "CRAPS_SEED_KEY")
        self._setting = setting

    @classmethod
    def at(cls, path: Path) -> "Keyring":
        """A key file under any name."""
        keyring = cls(path.parent, None)
        keyring.path, keyring.source = path, str(path)
        return keyring

    def read(self) -> dict[str, bytes]:
        if self.path is None:
            return parse_keys(self._setting or "", self.source)
        try:
            return parse_keys(self.path.read_text("utf-8-sig", "replace"), self.source)
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except OSError as error:
            raise SetupError(f"cannot read {self.path}: {error.strerror}") from None

    def add(self, key: bytes) -> str:
        """Put a key in the key file, and give its id."""
        assert self.path is not None
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = os.open(self.path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)  # Two at once would each drop the other's key.
            write_keys(self.path, [*self.read().values(), key], replace=True)
        finally:
            os.close(folder)
        return key_id(key)

    def unlock(self, store: EventStore, now: Time) -> None:
        """Give a new store its first epoch and key; for any other, check that these are its keys."""
        refuse_if_held(store.database)
        identity = store.identity()
        if not identity.version:
            if self.path and not self.read():
                write_keys(self.path, [secrets.token_bytes(32)], replace=False)
            with suppress(ConflictError):  # Another worker was first, and its key is checked below.
                store.record(
                    identity, identity.next_epoch(now, 0), KeyActivated(2, now, next(iter(self.read())))
                )
            identity = store.identity()
        self.require(identity.keys)

    def require(self, keys: Iterable[str]) -> None:
        held = self.read()
        if missing := [key for key in keys if key not in held]:
            has = f"holds {', '.join(held)}" if held else "does not exist"
            raise SetupError(
                f"wrong seed key: the store needs key {', '.join(missing)}, and {self.source} {has}. "
                "Give every worker the same key file or CRAPS_SEED_KEY; "
                "for a lost key, see `craps keys --help`"
            )
