"""Checkpoints (c2sp.org/tlog-checkpoint) and declarations, as signed notes (c2sp.org/signed-note)."""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Final, Self

from msgspec import Struct
from nacl.exceptions import BadSignatureError
from nacl.signing import SigningKey, VerifyKey

from ..messages.event_ids import Epoch
from ..runtime.errors import SetupError
from ..runtime.files import FileKind, as_text, opens_with

MAX_NOTE_BYTES: Final = 128 * 2**10
NOTE_FILE: Final = FileKind("checkpoint", opens_with(rb"[^\n]+\n\d+\r?\n[A-Za-z0-9+/]{43}="))
_ED25519: Final = b"\x01"
_SIZE: Final = r"0|[1-9][0-9]{0,17}"
_HASH: Final = r"[A-Za-z0-9+/]{43}="
_LINE: Final = r"[^\x00-\x1f]+"
_SIGNATURE: Final = r"— ([^\s+\x00-\x1f]+) ([A-Za-z0-9+/]+={0,2})\n"
_NOTE: Final = re.compile(rf"(({_LINE})\n({_SIZE})\n({_HASH})\n((?:{_LINE}\n)*))\n((?:{_SIGNATURE})+)")
# Its second line is no number, so it can never be taken for a checkpoint.
_DECLARATION: Final = re.compile(
    rf"(craps\.v1\.round is whole\n(\S+) at ({_SIZE})\n({_HASH})\n)\n((?:{_SIGNATURE})+)"
)
_FORK: Final = re.compile(rf"^forked from (\S+) at ({_SIZE})$", re.MULTILINE)
_KEY: Final = re.compile(r"([^\s+]+)\+([0-9a-fA-F]{8})\+([A-Za-z0-9+/]{44})")


class NoteError(ValueError):
    """The text is not a checkpoint, or not a verifier key."""


def key_name(store: str) -> str:
    """It leaves out the epoch, so that one verifier key serves across restores."""
    return f"craps/{store}"


def origin_of(epoch: Epoch) -> str:
    return f"{key_name(epoch.store)}/{epoch}"


class VerifierKey(Struct, frozen=True):
    """A public key and its name, written as `name+id+key`."""

    name: str
    public: bytes

    @classmethod
    def of(cls, name: str, secret: bytes) -> Self:
        return cls(name, bytes(SigningKey(secret).verify_key))

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _KEY.fullmatch(text.strip())
        if not match or not match[1].isprintable():
            raise NoteError("a verifier key looks like craps/1a2b3c4d+5e6f7a8b+A…, with 44 characters last")
        data = b64decode(match[3])
        key = cls(match[1], data[1:])
        if data[:1] != _ED25519 or key.id.hex() != match[2].lower():
            raise NoteError("the verifier key does not match its own checksum: was it copied whole?")
        return key

    @property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.public).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{b64encode(_ED25519 + self.public).decode()}"


class Fork(Struct, frozen=True):
    """What a restored store says of itself: its first `size` events are those of the log `origin`."""

    origin: str
    size: int


class TreeHead(Struct, frozen=True):
    """What a checkpoint says: the log `origin` has `size` events, and their tree has this root."""

    origin: str
    size: int
    root: bytes
    fork: Fork | None = None

    @property
    def epoch(self) -> Epoch | None:
        try:
            return Epoch.parse(self.origin.rpartition("/")[2])
        except ValueError:
            return None

    def sign(self, name: str, secrets: Iterable[bytes]) -> "Note":
        text = f"{self.origin}\n{self.size}\n{b64encode(self.root).decode()}\n"
        if self.fork:
            text += f"forked from {self.fork.origin} at {self.fork.size}\n"
        return Note.parse(sign(text, name, secrets))


def sign(text: str, name: str, secrets: Iterable[bytes]) -> str:
    signatures = (
        VerifierKey.of(name, secret).id + SigningKey(secret).sign(text.encode()).signature
        for secret in secrets
    )
    return text + "\n" + "".join(f"— {name} {b64encode(s).decode()}\n" for s in signatures)


class Note(Struct, frozen=True):
    """A signed text. What it says is only a claim until `signer` has found a key that you trust."""

    head: TreeHead
    body: str
    signatures: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """A checkpoint."""
        if len(text) > MAX_NOTE_BYTES or not (match := _NOTE.fullmatch(text)):
            raise NoteError("a checkpoint is an origin, a size and a root, then an empty line and signatures")
        body, origin, size, root, extensions, signatures = match.groups()[:6]
        fork = _FORK.search(extensions)
        head = TreeHead(origin, int(size), b64decode(root), Fork(fork[1], int(fork[2])) if fork else None)
        return cls(head, body, signatures)

    def signer(self, keys: Iterable[VerifierKey]) -> VerifierKey | None:
        """The first of these keys that signed it. As the format requires, other signatures are ignored."""
        return next((key for key in keys if self._is_signed_by(key)), None)

    def _is_signed_by(self, key: VerifierKey) -> bool:
        """Only the first signature that names the key counts."""
        for name, encoded in re.findall(_SIGNATURE, self.signatures):
            if name == key.name and len(encoded) % 4 == 0 and (data := b64decode(encoded))[:4] == key.id:
                try:
                    return bool(VerifyKey(key.public).verify(self.body.encode(), data[4:]))
                except (BadSignatureError, ValueError):
                    break
        return False

    def __str__(self) -> str:
        return f"{self.body}\n{self.signatures}"


def declaration_text(origin: str, size: int, digest: bytes) -> str:
    return f"craps.v1.round is whole\n{origin} at {size}\n{b64encode(digest).decode()}\n"


def parse_declaration(text: str) -> Note:
    """The house's word that a file has all of a round. The `root` of its head is the file's digest."""
    if len(text) > MAX_NOTE_BYTES or not (match := _DECLARATION.fullmatch(text)):
        raise NoteError("it is not a signed declaration")
    return Note(TreeHead(match[2], int(match[3]), b64decode(match[4])), match[1], match[5])


def read_note(path: Path) -> Note:
    """What `craps checkpoint` printed, with or without --json. Saving may have changed its line ends."""
    try:
        return Note.parse("".join(line.strip() + "\n" for line in _read(path, "note").strip().splitlines()))
    except NoteError as error:
        raise SetupError(f"{path} is not a checkpoint: {error}", status=2) from None


def read_key(given: str) -> VerifierKey:
    """The key itself, or the name of a file that holds it."""
    is_file = not _KEY.fullmatch(given.strip()) and len(given) < 250 and Path(given).is_file()
    try:
        return VerifierKey.parse(_read(Path(given), "key") if is_file else given)
    except NoteError as error:
        if is_file:
            raise SetupError(f"{given} does not hold a verifier key: {error}", status=2) from None
        raise SetupError(f"--key is neither a verifier key nor a file: {error}", status=2) from None


def _read(path: Path, field: str) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_NOTE_BYTES + 1)
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}", status=2) from None
    text = as_text(data).replace("\udc97", "—")  # A signature's dash, as Windows saves it in "ANSI".
    try:
        return str(json.loads(text)[field])
    except (ValueError, LookupError, TypeError, RecursionError):
        return text
