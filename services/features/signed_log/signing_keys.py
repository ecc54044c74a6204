"""The secret keys that sign checkpoints. They are apart from the seed keys, and outside the database."""

import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Final

from ...audit.notes import VerifierKey, sign
from ...runtime.errors import SetupError
from ...runtime.files import locking
from ...store.keyring import Keyring, parse_keys, write_keys

KEY_FILE: Final = "signing.key"
VARIABLE: Final = "CRAPS_SIGNING_KEY"
MAX_KEYS: Final = 16  # As many signatures as every reader of a note has to accept.


class SigningKeys:
    """The keys in CRAPS_SIGNING_KEY, or else in the data folder's key file. The last is the newest."""

    def __init__(self, data: Path, setting: str | None) -> None:
        self.path = None if setting is not None else data / KEY_FILE
        self.source, self._setting = str(self.path or VARIABLE), setting or ""

    def read(self) -> list[bytes]:
        keys = Keyring.at(self.path).read() if self.path else parse_keys(self._setting, self.source)
        return self._within_limit(list(keys.values()))

    def named(self, name: str) -> dict[str, bytes]:
        """By their verifier keys."""
        return {str(VerifierKey.of(name, secret)): secret for secret in self.read()}

    def sign(self, text: str, key: str) -> str:
        """With every key, provided that the verifier key `key` is among them."""
        name = VerifierKey.parse(key).name
        if key not in (held := self.named(name)):
            raise SetupError(f"the signing key is not in {self.source}; with --nats, a worker signs")
        return sign(text, name, held.values())

    def add(self, *, first: bool = False) -> None:
        """Of two workers that share a folder and each add a `first` key, the earlier one's stands."""
        self._change(lambda keys: [*keys, secrets.token_bytes(32)], replace=not first)

    def keep_newest(self) -> None:
        self._change(lambda keys: keys[-1:], replace=True)

    def _within_limit(self, keys: list[bytes]) -> list[bytes]:
        if len(keys) > MAX_KEYS:
            raise SetupError(f"{self.source} may hold {MAX_KEYS} keys at most: retire the old ones", status=2)
        return keys

    def _change(self, change: Callable[[list[bytes]], list[bytes]], *, replace: bool) -> None:
        if self.path is None:
            raise SetupError(f"the keys are in {VARIABLE}: change that, or unset it to use a file", status=2)
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with locking(self.path.parent):  # Two at once would each drop the other's key.
                write_keys(self.path, self._within_limit(change(self.read())), replace=replace)
        except OSError as error:
            raise SetupError(f"cannot write {self.path}: {error.strerror}") from None
