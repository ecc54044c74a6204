"""Signing checkpoints: only ever a tree that extends every one that was published before it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Final

import structlog

from ...audit.notes import Fork, Note, NoteError, TreeHead, VerifierKey, key_name, origin_of
from ...messages.event_ids import Epoch
from ...runtime.errors import DamageError, SetupError
from ...runtime.files import drafting
from ...store import EventStore
from ...store.identity import Identity
from ...store.keyring import key_id
from . import status as stored
from .log import TILE, MerkleLog
from .signing_keys import SigningKeys

MEMORY_FILE: Final = "last-checkpoint.txt"
_FIRST_PASS_TILES: Final = 64  # For each step after a start. Later passes take one tile a step.
_STOPPED: Final = "the signer has stopped"
_NO_KEY: Final = "this worker does not sign checkpoints"

log = structlog.get_logger()


class Signer:
    """A follower of the store, off the commands' path. Every call blocks.

    Whoever can change the events can change the store's copy of the last note too. So the signer also keeps
    it in memory and in a file, and is told of the copy on NATS. Any number of signers may run at once, since
    each signs a prefix of the same log.
    """

    def __init__(self, store: EventStore, keys: SigningKeys, data: Path, *, may_make_key: bool) -> None:
        self._store, self._keys, self._may_make_key = store, keys, may_make_key
        self._file = data / MEMORY_FILE
        self._last: Note | None = None
        with suppress(OSError, ValueError):
            self._last = Note.parse(self._file.read_text("utf-8"))
        self._fault: tuple[str, str] | None = None  # The origin, and what is wrong with it.
        self._next_tile, self.first_pass = 0, True
        self._complaints: dict[str, str] = {}
        self.catching_up = False

    def step(self, heard: str | None = None) -> Note | None:
        """Sign what is new, and give the origin's latest note. `heard` is the latest on NATS."""
        self.catching_up = False
        identity = self._store.identity()
        if not identity.epochs:
            return None
        origin = origin_of(identity.epoch)
        status, secrets = self._join(identity, origin)
        if not secrets:
            return None
        keys = [VerifierKey.parse(key) for key in secrets]
        # Before the head is read, so that no other signer can have signed events that we do not see.
        earlier = self._earlier_notes(identity.epoch, status.note, heard, keys)
        if self._fault and self._fault[0] == origin and status.fault is None:
            return self._stop(origin, self._fault[1], earlier)
        if status.fault is not None:
            self._complain(_STOPPED, status.fault)
            return None
        head = self._store.head()
        try:
            tree = self._tree(identity, head, earlier)
        except DamageError as error:
            return self._stop(origin, str(error), earlier)
        if tree is None:
            self.catching_up = True
            return None
        note = tree.sign(keys[-1].name, secrets.values())
        self._remember(note)
        changed = (str(note), head, str(keys[-1])) != (status.note, status.position, status.key)
        return note if not changed or stored.save_note(self._store, note, head, str(keys[-1])) else None

    def _join(self, identity: Identity, origin: str) -> tuple[stored.SigningStatus, dict[str, bytes]]:
        """The origin's row, and the keys to sign with. None unless they include the one that it names."""
        status, source = stored.status_of(self._store, origin), self._keys.source
        try:
            secrets, lack = self._secrets(identity), f"{source} does not exist"
        except SetupError as error:
            secrets, lack = {}, str(error)
        if not status.started or (secrets and status.key is None):
            stored.start_origin(self._store, origin, next(reversed(secrets), None))
            status = stored.status_of(self._store, origin)
        if status.key in secrets:
            self._complaints.pop(_NO_KEY, None)
            return status, secrets
        lack = f"{source} lacks the key {status.key}" if secrets else lack
        self._complain(_NO_KEY, f"{lack}; see `craps signing-key --help`")
        return status, {}

    def _secrets(self, identity: Identity) -> dict[str, bytes]:
        if self._may_make_key and not self._keys.read():
            self._may_make_key = False
            if not stored.has_had_key(self._store):
                self._keys.add(first=True)
        secrets, source = self._keys.named(key_name(identity.epoch.store)), self._keys.source
        if {*map(key_id, secrets.values())} & {*identity.keys, *identity.retired}:
            raise SetupError(f"{source} holds a seed key, and a signing key must be another secret")
        return secrets

    def _earlier_notes(
        self, epoch: Epoch, in_store: str | None, heard: str | None, keys: Sequence[VerifierKey]
    ) -> list[Note]:
        """Those of this epoch or a later one. A restore is allowed to part from the epochs before it."""
        notes = [self._last] if self._last else []
        with suppress(NoteError, TypeError):
            notes.append(Note.parse(in_store or ""))
        with suppress(NoteError):
            if (note := Note.parse(heard or "")).signer(keys):  # Others may be able to publish there.
                notes.append(note)
        return [
            note
            for note in notes
            if (its := note.head.epoch) and its.store == epoch.store and its.began_ms >= epoch.began_ms
        ]

    def _tree(self, identity: Identity, head: int, earlier: Sequence[Note]) -> TreeHead | None:
        """None until the stored hashes have caught up. DamageError unless it extends the earlier notes."""
        merkle_log, origin = MerkleLog(self._store, head), origin_of(identity.epoch)
        if merkle_log.reach > head and merkle_log.reach > self._store.head():
            raise DamageError(f"the store had reached position {merkle_log.reach}, and ends at {head}")
        if not merkle_log.grow():
            return None
        size = merkle_log.size_at(head)
        for signed in {note.head for note in earlier}:
            if signed.origin != origin:
                raise DamageError(f"{signed.origin} was signed, and the store has gone back to {origin}")
            if signed.size > size:
                raise DamageError(f"{signed.size} events were signed, and the store has only {size}")
            if merkle_log.root(signed.size) != signed.root:
                raise DamageError(f"the store's first {signed.size} events are not those that were signed")
        self._scrub(merkle_log, size // TILE)
        fork = None
        if len(identity.epochs) > 1:
            fork = Fork(origin_of(identity.epochs[-2]), merkle_log.size_at(identity.epoch.base))
        return TreeHead(origin, size, merkle_log.root(size), fork)

    def _scrub(self, merkle_log: MerkleLog, tiles: int) -> None:
        """Hash old events again, round and round: the stored hashes would hide a change to them."""
        end = min(tiles, self._next_tile + (_FIRST_PASS_TILES if self.first_pass else 1))
        for number in range(self._next_tile, end):
            merkle_log.check_tile(number)
        self._next_tile = end if end < tiles else 0
        self.first_pass = self.first_pass and end < tiles

    def _remember(self, note: Note) -> None:
        """On disk before anyone else sees it."""
        if note == self._last:
            return
        self._last = note
        try:
            with drafting(self._file, private=False) as file:
                file.write(str(note).encode())
        except FileNotFoundError:
            pass  # A worker that keeps nothing on disk has no folder, and relies on the copy on NATS.
        except OSError as error:
            self._complain("the last checkpoint is not kept on disk", f"{self._file}: {error.strerror}")

    def _stop(self, origin: str, fault: str, earlier: Sequence[Note]) -> Note | None:
        """For good, and for every signer. Only a restore, which starts a new origin, signs again."""
        self._fault = origin, fault
        self._complain(_STOPPED, fault)
        last = max(earlier, key=lambda note: note.head.size, default=None)
        stored.save_fault(self._store, origin, fault, last)
        return None

    def _complain(self, message: str, reason: str) -> None:
        if self._complaints.get(message) != reason:
            self._complaints[message] = reason
            (log.error if message == _STOPPED else log.warning)(message, reason=reason)
