"""What binds the house to an export.

A checkpoint shows that each event of the file is in the log. It cannot show that none was left out, nor vouch
for a player's copy or for the currency. The house's signed declaration does those.
"""

from collections.abc import Callable, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Final

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ..messages.checkpoints import Inclusion
from ..plugins import provided
from ..runtime.errors import SetupError
from ..store import EventStore
from ..store.codec import link_of
from ..store.event_store import table_stream
from . import merkle
from .notes import Note, NoteError, VerifierKey, declaration_text, parse_declaration
from .round_record import Checked, Record, Signature

EXPORT_WAIT_SECONDS: Final = 5
NOT_COVERED: Final = "the latest checkpoint is from before the round's last event"


class Attestation(Struct, frozen=True):
    """A checkpoint, the key that signed it, and the proofs that a round's events are in its tree."""

    checkpoint: str
    key: str
    inclusion: list[Inclusion]
    declaration: str | None = None


class SignedLog:
    """What a feature adds to an audit, as it is where nothing signs."""

    def latest(self, store: EventStore) -> tuple[str | None, str | None, str | None]:
        """The last checkpoint that a store holds, the key that it names, and why its signer has stopped."""
        return None, None, None

    def attest(
        self, store: EventStore, stream: str, versions: list[int], wait_seconds: float
    ) -> Attestation | str:
        """Proofs of these events, or else why there are none."""
        return "this build does not sign"

    def sign(self, data: Path, text: str, key: str) -> str:
        """The text as a note that `key` has signed. SetupError unless that key's secret is at hand."""
        raise SetupError("this build does not sign")


def signed_log() -> SignedLog:
    return next(iter(provided("audit", "SIGNED_LOG")), SignedLog())


def versions_to_prove(record: Record) -> list[int]:
    """A link vouches for the unbroken run of events up to it, so only each run's last needs a proof."""
    versions = {1, *record.states}
    return sorted(version for version in versions if version + 1 not in versions)


def attest(store: EventStore, record: Record, wait_seconds: float = 0) -> Attestation | str:
    """The round's attestation, or else why it has none. It waits for a signer that seems to be running."""
    return signed_log().attest(store, table_stream(record.table), versions_to_prove(record), wait_seconds)


def declare(checked: Checked, sign: Callable[[str, str], str]) -> Note | str:
    """The round's declaration, or else why it has none. `sign` gets its text and the checkpoint's key."""
    signature = checked.signature
    if checked.verdict == "failed":
        return "the round fails its checks"
    if not (signature.key and signature.origin and signature.size):
        return signature.reason or NOT_COVERED
    text = declaration_text(signature.origin, signature.size, _digest(checked.record))
    try:
        return parse_declaration(sign(text, signature.key))
    except SetupError as error:
        return str(error)


def _digest(record: Record) -> bytes:
    links = [link_of(state).decode(errors="replace") for state in (record.opened, *record.states.values())]
    facts = record.table, record.round, record.currency, record.player, record.left_out, links
    return sha256(msgspec.json.encode(facts)).digest()


def check_signature(
    checked: Checked, attestation: Attestation | str, trusted: Sequence[VerifierKey] = ()
) -> Checked:
    """With `trusted` keys, the round fails unless one of them signed. A str says why it is unsigned."""
    if isinstance(attestation, str):
        unsigned = replace(checked, signature=Signature("unsigned", reason=attestation))
        return unsigned.failing("it is unsigned, and --key asks for a signature") if trusted else unsigned
    try:
        signature = _signature(checked.record, attestation, trusted)
    except NoteError as error:
        return replace(checked, signature=Signature("failed", reason=str(error))).failing(str(error))
    return replace(checked, signature=signature, totals="all" if attestation.declaration else checked.totals)


def _signature(record: Record, attestation: Attestation, trusted: Sequence[VerifierKey]) -> Signature:
    """NoteError says why it does not hold. A player's copy has only a declaration."""
    notes: dict[str, Note] = {}
    try:
        named = VerifierKey.parse(attestation.key)
        if not record.player:
            notes["checkpoint"] = Note.parse(attestation.checkpoint)
        if record.player or attestation.declaration is not None:
            notes["declaration"] = parse_declaration(attestation.declaration or "")
    except NoteError as error:
        raise NoteError(f"its checkpoint, declaration or key is damaged: {error}") from None
    for what, note in notes.items():
        if not note.signer([named]):
            raise NoteError(f"its {what} is not signed by the key that it names, {named}")
        if not (signer := note.signer(trusted or [named])):
            raise NoteError(f"its {what} is signed by {named}, and not by the key given")
        if what == "checkpoint":
            _check_inclusion(record, note, attestation.inclusion)
        elif note.head.root != _digest(record):
            raise NoteError("it is not the file that the house declared: something was changed or taken out")
    return Signature("signed", str(signer), bool(trusted), note.head.origin, note.head.size)


def _check_inclusion(record: Record, note: Note, proofs: Sequence[Inclusion]) -> None:
    head, by_version = note.head, {proof.version: proof for proof in proofs}
    needed = versions_to_prove(record)
    for version in needed:
        proof = by_version.get(version)
        leaf = merkle.leaf_of(link_of(record.states.get(version, record.opened)))
        if not (proof and merkle.proves_inclusion(leaf, proof.index, head.size, head.root, proof.proof)):
            raise NoteError(f"version {version}: it is not in the signed checkpoint")
    if len(proofs) > len(needed):
        raise NoteError("it has a proof for an event that it lacks: events were taken out")
