"""A round in a file that anyone can check: its events, and the links that they follow."""

import json
from pathlib import Path
from typing import Annotated, Any, Final, Literal

import msgspec
from msgspec import Meta, Raw, Struct
from msgspec.structs import replace

from ...domain.commands import Name, RoundNumber
from ..runtime.errors import DamageError, SetupError
from .round_record import MAX_ROUND_EVENTS, UNREADABLE, Checked, Record, check

FORMAT: Final = "craps.v1.round"
MAX_FILE_BYTES: Final = 128 * 2**20
_MAX_VALUES: Final = 100 * MAX_ROUND_EVENTS  # A value costs far more memory parsed than written.

Link = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$(?!\n)")]


class _Proof(Struct, forbid_unknown_fields=True):
    format: Literal["craps.v1.round"]
    table: Name
    round: RoundNumber
    opened: dict[str, Any]
    events: Annotated[list[dict[str, Any]], Meta(min_length=1, max_length=MAX_ROUND_EVENTS)]
    links: dict[int, Link]
    last_link: Link


def export(record: Record) -> bytes:
    """Links are hashes, so those of other rounds' events tell nothing of them."""
    proof = {
        "format": FORMAT,
        "table": record.table,
        "round": record.round,
        "opened": Raw(record.opened),
        "events": [Raw(state) for state in record.states.values()],
        "links": {version: link.decode(errors="replace") for version, link in record.links.items()},
        "last_link": record.last_link,
    }
    try:
        text = msgspec.json.format(msgspec.json.encode(proof), indent=2) + b"\n"
    except UNREADABLE:
        raise DamageError("the round cannot be exported: one of its events is unreadable") from None
    if len(text) > MAX_FILE_BYTES:
        raise SetupError(f"the round cannot be exported: it is over {MAX_FILE_BYTES >> 20} MiB")
    return text


def verify(path: Path) -> Checked:
    """Check an exported round. SetupError if the file is not one."""
    try:
        with path.open("rb") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}", status=2) from None
    try:
        proof = _parse(text)
        checked = check(_record(proof))
    except RecursionError:
        raise SetupError(f"{path} is not an exported round: it is nested too deeply", status=2) from None
    except UNREADABLE as error:
        raise SetupError(f"{path} is not an exported round: {str(error)[:300]}", status=2) from None
    problems = list(checked.problems)
    if len(checked.record.states) < len(proof.events):
        problems.append("two of its events have the same version")
    if checked.record.last_link != proof.last_link:
        problems.append("the last event is not the one that `last_link` names: events were cut off or added")
    return replace(checked, problems=problems, verdict="failed") if problems else checked


def _parse(text: bytes) -> _Proof:
    if len(text) > MAX_FILE_BYTES or sum(map(text.count, (b",", b"[", b"{"))) > _MAX_VALUES:
        raise ValueError(f"it is too large; an export has at most {MAX_FILE_BYTES >> 20} MiB")
    if not text.strip():
        raise ValueError("it is empty")
    try:
        # The standard library reads UTF-16 and a byte order mark, which editors and shells leave behind.
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"its JSON breaks at line {error.lineno}, column {error.colno} ({error.msg})"
        ) from None
    except UnicodeError:
        raise ValueError("it is not UTF-8 or UTF-16 text") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'it lacks "format": "{FORMAT}", which `craps audit --export` writes')
    return msgspec.convert(document, _Proof, str_keys=True)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated field would let a file show a reader one figure, and the check another."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("an object in it has the same field twice")
    return fields


def _record(proof: _Proof) -> Record:
    """Compact JSON again gives the very bytes that were hashed, however the file was indented."""
    states = {}
    for index, event in enumerate(proof.events):
        version = event.get("version")
        if type(version) is not int:
            raise ValueError(f"event {index + 1} has no whole number as its `version`")
        if "type" in event and next(iter(event)) != "type":
            raise ValueError("its fields were put in another order, which the hash links cannot survive")
        states[version] = msgspec.json.encode(event)
    links = {version: link.encode() for version, link in proof.links.items()}
    return Record(proof.table, proof.round, msgspec.json.encode(proof.opened), states, links)
