"""Where an archive's segments are kept, and what they are called there."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final, Protocol

from ...messages.event_ids import Epoch
from ...runtime.errors import DamageError, SetupError
from ...runtime.files import drafting, sync_folder
from ..database import StoreError
from . import segments
from .segments import Segment

_EPOCH: Final = re.compile(r"[0-9a-f]{8}-[0-9a-f]{10,}-\d+")
_GROUP: Final = re.compile(r"\d{9}")
_FILE: Final = re.compile(r"\d{15}\.jsonl\.zst")


class ArchiveError(StoreError):
    """The archive is out of reach, or lacks what it should have. Callers are not told where it is."""

    def __init__(self, location: str, fault: str, detail: object = "") -> None:
        super().__init__(f"the archive {location} {fault}: {detail}".removesuffix(": "))
        self.public = f"this needs the archive, which {fault}"


def name_of(epoch: str, first: int) -> str:
    """A restored store may give positions to other events, so each epoch writes in a folder of its own."""
    return f"{epoch}/{first // 10**6:09}/{first:015}.jsonl.zst"


class Destination(Protocol):
    """Files with `/` in their names. Every failure is an ArchiveError."""

    location: str
    errors: tuple[type[Exception], ...] = (OSError,)  # What its storage raises.

    def has(self, name: str) -> bool: ...

    def get(self, name: str) -> bytes | None: ...

    def put(self, name: str, content: bytes) -> None:
        """Whole or not at all, and durable on return."""

    def names_in(self, folder: str) -> list[str]:
        """Its files and folders. `folder` is "", or ends in `/`."""

    @contextmanager
    def _reporting(self, done: str) -> Iterator[None]:
        try:
            yield
        except self.errors as error:
            detail = getattr(error, "strerror", None) or " ".join(str(error).split())
            raise ArchiveError(self.location, f"cannot be {done}", detail) from None

    def read(self, name: str, digest: str | None = None) -> Segment:
        if (content := self.get(name)) is None:
            raise ArchiveError(self.location, f"lacks the segment {name}")
        try:
            segment = segments.decode(content)
        except DamageError as error:
            raise ArchiveError(self.location, f"has a damaged segment, {name}", error) from None
        if not name.startswith(f"{segment.epochs[-1]}/") or (digest and segment.digest() != digest):
            raise self.foreign(name)
        return segment

    def foreign(self, name: str) -> ArchiveError:
        return ArchiveError(self.location, f"has a segment from another store, history or place, {name}")

    def epochs(self) -> list[Epoch]:
        """Those that have written here, oldest first."""
        found = map(Epoch.parse, filter(_EPOCH.fullmatch, self.names_in("")))
        return sorted(found, key=lambda epoch: epoch.began_ms)

    def newest(self) -> str | None:
        """The last segment of the latest epoch. A crash may have left a folder with none."""
        for epoch in reversed(self.epochs()):
            for group in sorted(filter(_GROUP.fullmatch, self.names_in(f"{epoch}/")), reverse=True):
                if files := [*filter(_FILE.fullmatch, self.names_in(f"{epoch}/{group}/"))]:
                    return f"{epoch}/{group}/{max(files)}"
        return None

    def writer_of(self, first: int, epochs: list[str], since: str) -> str | None:
        """The latest of these epochs that has a segment from this position, but none before `since`."""
        candidates = epochs[epochs.index(since) :] if since in epochs else epochs
        return next((epoch for epoch in reversed(candidates) if self.has(name_of(epoch, first))), None)


class Folder(Destination):
    def __init__(self, path: Path) -> None:
        self.location, self._path = str(path), path

    def has(self, name: str) -> bool:
        with self._reporting("read"):
            return (self._path / name).exists()

    def get(self, name: str) -> bytes | None:
        with self._reporting("read"):
            self._path.stat()  # A disk that is gone has not lost this one segment.
            if not (path := self._path / name).exists():
                return None
            return path.read_bytes() if path.stat().st_size <= segments.MAX_BYTES else b""

    def put(self, name: str, content: bytes) -> None:
        path = self._path / name
        with self._reporting("written"):
            if not path.parent.exists():
                self._path.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds players' records.
                path.parent.mkdir(parents=True, exist_ok=True)
                for folder in (path.parent.parent, self._path, self._path.parent):
                    sync_folder(folder)
            with drafting(path, private=False, replace=False) as file:
                file.write(content)

    def names_in(self, folder: str) -> list[str]:
        with self._reporting("read"):
            path = self._path / folder
            return [child.name for child in path.iterdir()] if path.exists() else []


def destination_at(location: str) -> Destination:
    if bucket := re.fullmatch(r"(?i:s3)://([\w.-]+)(/.*)?", location):
        try:
            from .bucket import Bucket
        except ImportError as error:
            extra = "which the `s3` extra of craps-backend installs"
            raise ArchiveError(location, f"needs boto3, {extra}", error) from None
        return Bucket(bucket[1], (bucket[2] or "").strip("/"))
    if not location.strip() or re.match(r"\w+:/", location):  # Not quoted, as it may hold a password.
        raise SetupError("an archive is a folder, or a URL such as s3://BUCKET/PREFIX", status=2)
    return Folder(Path(location).expanduser().absolute())
