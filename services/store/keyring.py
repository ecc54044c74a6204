"""The two secrets that a seed is derived from. Neither is in any event, so no stream or export has them.

Keys are kept outside the database, which holds their ids. Each period's secret is only in the database.
"""

import hashlib
import os
import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Final

from ...domain.clock import Time
from ..runtime.errors import SetupError
from ..runtime.files import drafting, locking
from . import ConflictError, EventStore
from .database import Connections
from .holds import refuse_if_held, restore_hold
from .identity import KeyActivated, ModeFixed, StoreMode

KEY_FILE: Final = "seed.key"
_MAX_CHARACTERS: Final = 2**20
_KEY: Final = re.compile(r"[0-9a-fA-F]{64}")


def key_id(key: bytes) -> str:
    return hashlib.sha256(b"craps seed key id:" + key).hexdigest()[:12]


def parse_keys(text: str, source: str) -> dict[str, bytes]:
    words = text.replace(",", " ").split()
    if not words or not all(_KEY.fullmatch(word) for word in words):
        form = "a key of 64 hex digits, or several with commas between"
        raise SetupError(f"{source} must hold {form}", status=2)
    return {key_id(key): key for key in map(bytes.fromhex, words)}


def write_keys(path: Path, keys: Iterable[bytes], *, replace: bool) -> None:
    """Write a key file atomically, readable by its owner alone. Without `replace`, an existing file wins."""
    with drafting(path, private=True, replace=replace) as draft:
        if os.geteuid() == 0:  # Root may be acting for the workers' user, who must still read it.
            like = (path if path.exists() else path.resolve().parent).stat()
            with suppress(PermissionError):
                os.fchown(draft.fileno(), like.st_uid, like.st_gid)
        draft.writelines(key.hex().encode() + b"\n" for key in keys)


class Keyring:
    """The keys in CRAPS_SEED_KEY, or else in the data folder's key file."""

    def __init__(self, data: Path, setting: str | None, name: str = KEY_FILE) -> None:
        self.path = None if setting is not None else data / name
        self.source = str(self.path or "CRAPS_SEED_KEY")
        self._setting = setting

    @classmethod
    def at(cls, path: Path) -> "Keyring":
        """A key file under any name."""
        return cls(path.parent, None, path.name)

    def read(self) -> dict[str, bytes]:
        if self.path is None:
            return parse_keys(self._setting or "", self.source)
        try:
            with self.path.open(encoding="utf-8-sig", errors="replace") as file:
                text = file.read(_MAX_CHARACTERS + 1)
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except OSError as error:
            raise SetupError(f"cannot read {self.path}: {error.strerror}") from None
        if len(text) > _MAX_CHARACTERS:
            raise SetupError(f"{self.path} is too large to be a key file", status=2)
        return parse_keys(text, self.source)

    def add(self, key: bytes) -> str:
        """Put a key in the key file, and give its id."""
        assert self.path is not None
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locking(self.path.parent):  # Two at once would each drop the other's key.
            write_keys(self.path, [*self.read().values(), key], replace=True)
        return key_id(key)

    def unlock(self, store: EventStore, now: Time, mode: StoreMode | None = None) -> None:
        """Give a new store its first epoch, key and mode; for any other, check that these are its own."""
        refuse_if_held(store.database, may_recover=True)
        identity = store.identity()
        if not identity.version:
            if self.path and not self.read():
                write_keys(self.path, [secrets.token_bytes(32)], replace=False)
            first = [identity.next_epoch(now, 0), KeyActivated(0, now, next(iter(self.read())))]
            if mode and mode != StoreMode():
                first.append(ModeFixed(0, now, mode))
            with suppress(ConflictError):  # Another worker was first, and what it chose is checked below.
                store.record(identity, *first)
            identity = store.identity()
        if mode:
            identity.mode.require(mode, store.database.description)
        if not ((hold := restore_hold(store.database)) and hold.lost_key):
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


def read_secret(database: Connections, epoch: str, period: int) -> str | None:
    rows = database.select("SELECT secret FROM seed_secrets WHERE epoch = ? AND period = ?", epoch, period)
    return rows[0][0] if rows else None


def offer_secret(database: Connections, epoch: str, period: int, secret: str) -> None:
    """Durable on return. If another worker was first, its secret stands."""
    sql = "INSERT INTO seed_secrets VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    with database.writing() as session:
        session.execute(sql, epoch, period, secret)
