"""The requests and replies of the transparency log. Every hash is 32 bytes, and base64 in JSON."""

from typing import Annotated, Final

from msgspec import Meta, Struct

from ...domain.commands import Name, RoundNumber
from ...domain.meanings import means
from ...projections.requests import Ask
from .subjects import PREFIX

SUBJECT: Final = PREFIX + "checkpoint"  # Each new note is published here, as text.
STREAM: Final = "CRAPS_CHECKPOINTS"  # It keeps the last one.
MAX_INCLUSIONS: Final = 100

Size = Annotated[int, Meta(ge=0, le=10**18)]
Version = Annotated[int, Meta(ge=1, le=10**18)]
Hashes = Annotated[list[bytes], Meta(max_length=64, description="The proof's hashes, as in RFC 9162.")]


class Checkpoint(Struct, frozen=True):
    """The latest signed checkpoint. Unless `stale` is set, it waits a moment for one with every event."""

    note: Annotated[str, means("The origin, the size and the root, as a signed note.")]
    key: Annotated[str, means("The verifier key of the newest key that signed it.")]
    behind_seconds: Annotated[int, means("The age of the oldest event that it lacks, or 0.")]
    stopped: Annotated[str | None, means("Why signing has stopped, if the store does not extend this note.")]


class AskConsistency(Ask, frozen=True):
    from_size: Annotated[Size, means("The size of the earlier tree.")]
    to_size: Annotated[Size, means("The size of the later one, up to the latest checkpoint's.")]


class Consistency(Struct, frozen=True):
    """The proof that one tree extends another. It is empty if they are the same size, or the first is 0."""

    proof: Hashes


class AskInclusions(Ask, frozen=True):
    versions: Annotated[
        list[Version], Meta(min_length=1, max_length=MAX_INCLUSIONS, description="Of the table's events.")
    ]
    size: Annotated[Size, means("The size of a checkpoint.")]


class Inclusion(Struct, frozen=True, forbid_unknown_fields=True):
    """The proof that an event's link is a leaf of a tree."""

    version: Annotated[Version, means("The event's version in its table's stream.")]
    index: Annotated[Size, means("The leaf's place in the tree, from 0.")]
    proof: Hashes


class Inclusions(Struct, frozen=True):
    """Proofs that a table's events are in a checkpoint."""

    proofs: Annotated[
        list[Inclusion],
        means("By version, as many as fit in a reply. An event that is not in the tree has none."),
    ]


class AskDeclaration(Ask, frozen=True):
    round: Annotated[RoundNumber, means("The round's number.")]
    through: Annotated[Version, means("The version of its last event that you have.")]
    player: Annotated[Name | None, means("Sign this player's copy, and not the round itself.")] = None


class Declared(Struct, frozen=True):
    """The house's signed word that an export has every event of its round."""

    note: Annotated[str, means("For the export's `declaration`.")]
