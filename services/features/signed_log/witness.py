"""The witness: it keeps a log's latest checkpoint, and takes a new one only with proof that it extends it."""

from pathlib import Path
from typing import Final

import msgspec

from ...audit import merkle
from ...audit.notes import NOTE_FILE, Note, NoteError, TreeHead, VerifierKey, read_key, read_note
from ...client import Client, Refused, Unreachable
from ...messages.checkpoints import Checkpoint, Consistency
from ...runtime.errors import SetupError
from ...runtime.files import FileKind, opens_with, write_file

_KEY_FILE: Final = FileKind("verifier key", opens_with(rb"\S+\+[0-9a-f]{8}\+"))
_REASON_FILE: Final = FileKind("alarm", opens_with(rb"ALARM"))
_BEHIND_SECONDS: Final = 10


class _Doubt(Exception):
    def __init__(self, reason: str, offered: str | None = None) -> None:
        super().__init__(reason)
        self.offered = offered


class Alarm(_Doubt):
    """The log has broken its promise. The kept note and the `offered` one are the evidence."""


class Unproved(_Doubt):
    """The backend answers, and does not show that it extends the kept note. That may pass by itself."""


class Witness:
    """Its state is a folder. Without `keys` it trusts the first key that it sees, and follows rotations."""

    def __init__(self, folder: Path, keys: list[VerifierKey]) -> None:
        self._folder, self._pinned = folder, bool(keys)
        self._note_file, self._key_file = folder / "checkpoint.txt", folder / "key.txt"
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(f"cannot use {folder} as a folder: {error.strerror}", status=2) from None
        self.kept = read_note(self._note_file) if self._note_file.exists() else None
        self.keys = keys or ([read_key(str(self._key_file))] if self._key_file.exists() else [])
        self._announced = None if keys or not self.keys else self.keys[0]

    async def check(self, craps: Client) -> list[str]:
        """Take the latest checkpoint, and give the news. Raises Alarm, Unproved or Unreachable."""
        try:
            latest = msgspec.convert(await craps.query("checkpoint"), Checkpoint)
        except (Refused, msgspec.ValidationError) as error:
            raise Unproved(f"there is no checkpoint: {error}") from None
        note, key = self._authentic(latest)
        news = []
        if self.kept and self.kept.head != note.head:
            await self._require_extension(craps, self.kept, note)
            if note.head.origin != self.kept.head.origin:
                news.append(f"the store was restored as {note.head.origin}, with every event that was seen")
        if latest.stopped is not None:
            raise Alarm(f"the backend says that signing has stopped: {latest.stopped}", latest.note)
        news += self._keep(note, key)
        if latest.behind_seconds > _BEHIND_SECONDS:
            raise Unproved("there are events that nobody signs", latest.note)
        return news

    def _authentic(self, latest: Checkpoint) -> tuple[Note, VerifierKey]:
        try:
            note, key = Note.parse(latest.note), VerifierKey.parse(latest.key)
        except NoteError as error:
            raise Alarm(f"the answer is not a checkpoint: {error}", latest.note) from None
        if not note.signer(self.keys or [key]):
            trusted = ", ".join(map(str, self.keys or [key]))
            raise Alarm(f"the checkpoint is not signed by {trusted}", latest.note)
        return note, key

    async def _require_extension(self, craps: Client, kept: Note, note: Note) -> None:
        old, new, proof = kept.head, note.head, []
        if 0 < old.size < new.size:
            body = msgspec.json.encode({"from_size": old.size, "to_size": new.size})
            try:
                proof = msgspec.convert(await craps.query("consistency", body=body), Consistency).proof
            except (Refused, Unreachable, msgspec.ValidationError) as error:
                raise Unproved(f"the new checkpoint comes with no proof: {error}", str(note)) from None
        if not merkle.proves_consistency(old.size, old.root, new.size, new.root, proof):
            raise Alarm(_how_it_parts(old, new), str(note))

    def _keep(self, note: Note, key: VerifierKey) -> list[str]:
        news = []
        if key != self._announced and note.signer([key]):
            if not self._pinned:
                news.append(f"trusting {key}" + (", which signs beside the last key" if self.keys else ""))
                self.keys = [key]
            elif key not in self.keys:
                news.append(f"a new key signs too: give --key {key} before the old one is retired")
            write_file(self._key_file, f"{note.signer([*reversed(self.keys)])}\n".encode(), _KEY_FILE)
            self._announced = key
        if note != self.kept:
            write_file(self._note_file, str(note).encode(), NOTE_FILE)
            self.kept = note
        return news

    def save_evidence(self, alarm: Alarm) -> Path:
        """In a new folder, so that no alarm replaces an earlier one."""
        number = 1
        while (folder := self._folder / f"alarm-{number}").exists():
            number += 1
        folder.mkdir()
        write_file(folder / "reason.txt", f"ALARM: {alarm}\n".encode(), _REASON_FILE)
        for name, note in (("kept.txt", self.kept), ("offered.txt", alarm.offered)):
            if note is not None:
                write_file(folder / name, str(note).encode(), NOTE_FILE)
        return folder


def _how_it_parts(old: TreeHead, new: TreeHead) -> str:
    if new.size < old.size:
        reason = f"{old.size} events were signed, and the new checkpoint has only {new.size}"
    else:
        reason = f"the new checkpoint's first {old.size} events are not those that were signed"
    if new.origin == old.origin:
        return reason
    fork = f", and says that it forked from {new.fork.origin} at {new.fork.size}" if new.fork else ""
    return f"{reason}. It has the new origin {new.origin}, as after a restore{fork}"
