"""The table `signed_checkpoints`: each origin's latest note, for whoever reads the store."""

from typing import Final

from msgspec import Struct

from ...audit.notes import Note, origin_of
from ...runtime.errors import Finding
from ...store import EventStore

WAIT_SECONDS: Final = 2  # How long a reader waits for the signer to reach the newest events.


class SigningStatus(Struct, frozen=True):
    """The current origin's row. `note` covers `size` events, which reach to `position`."""

    started: bool = False  # A worker with the role has run in this epoch.
    size: int = 0
    position: int = 0
    note: str | None = None
    key: str | None = None
    fault: str | None = None

    @property
    def signing(self) -> bool:
        return self.key is not None and self.fault is None

    def may_yet_cover(self, position: int) -> bool:
        """Whether it is worth waiting for a note that reaches this position."""
        return not self.started or (self.signing and (self.note is None or self.position < position))

    @property
    def reason(self) -> str | None:
        """Why it does not sign."""
        if self.fault is not None:
            return f"the signer has stopped: {self.fault}"
        if not self.started:
            return "nothing is signed yet: no worker with the role `checkpoints` has started"
        if self.key is None:
            return "this deployment does not sign: no worker holds a signing key"
        return None


def signing_status(store: EventStore) -> SigningStatus:
    """It also serves for a store of format 1, which has no such table."""
    epochs = store.identity().epochs
    if not epochs or not store.database.has_table("signed_checkpoints"):
        return SigningStatus()
    return status_of(store, origin_of(epochs[-1]))


def status_of(store: EventStore, origin: str) -> SigningStatus:
    sql = "SELECT size, position, note, key, fault FROM signed_checkpoints WHERE origin = ?"
    rows = store.database.select(sql, origin)
    return SigningStatus(True, *rows[0]) if rows else SigningStatus()


def finding(store: EventStore) -> Finding:
    """For `craps doctor`. Never an error: a deployment that does not sign still serves."""
    status = signing_status(store)
    if status.reason is None:
        return Finding("ok", "checkpoints", f"{status.size:,} events are signed by {status.key}")
    cure = "run `craps audit --all`" if status.fault else "see `craps signing-key --help`"
    return Finding("warning", "checkpoints", status.reason, cure)


def has_had_key(store: EventStore) -> bool:
    return bool(store.database.select("SELECT 1 FROM signed_checkpoints WHERE key IS NOT NULL LIMIT 1"))


def start_origin(store: EventStore, origin: str, key: str | None) -> None:
    """Record the origin's first key. A restore may have dropped events, so a new origin hashes all anew."""
    with store.database.writing() as session:
        sql = "INSERT INTO signed_checkpoints VALUES (?, 0, 0, NULL, ?, NULL) ON CONFLICT DO NOTHING"
        if session.execute(sql, origin, key):
            session.execute("DELETE FROM merkle_hashes")
        session.execute("UPDATE signed_checkpoints SET key = ? WHERE origin = ? AND key IS NULL", key, origin)


def release_key(store: EventStore, origin: str) -> None:
    """For a key that is lost: the next worker that holds any key signs with it."""
    with store.database.writing() as session:
        session.execute("UPDATE signed_checkpoints SET key = NULL WHERE origin = ?", origin)


def save_note(store: EventStore, note: Note, position: int, key: str) -> bool:
    """False if another signer has stopped, or saved a larger tree: a witness would see a cut tail."""
    sql = """UPDATE signed_checkpoints SET size = ?, position = ?, note = ?, key = ?
             WHERE origin = ? AND size <= ? AND fault IS NULL"""
    head = note.head
    with store.database.writing() as session:
        return bool(session.execute(sql, head.size, position, str(note), key, head.origin, head.size))


def save_fault(store: EventStore, origin: str, fault: str, last: Note | None) -> None:
    """`last` is the last note that was published, which goes back in if it was deleted."""
    sql = "UPDATE signed_checkpoints SET fault = ?, note = coalesce(?, note) WHERE origin = ?"
    with store.database.writing() as session:
        session.execute(sql, fault, last and str(last), origin)
