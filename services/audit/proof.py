"""An export: a round in a file that anyone can check, with the checkpoint that binds the house to it."""

import json
import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Final, Literal

import msgspec
from msgspec import Meta, Raw, Struct
from msgspec.structs import asdict, replace

from ...domain.commands import Name, RoundNumber
from ...domain.events import PayoutAdjusted
from ..messages.checkpoints import Inclusion
from ..people.money import MAX_DECIMALS, Currency
from ..runtime.errors import DamageError, SetupError
from ..runtime.files import FileKind, opens_with
from ..store import UnknownFormatError
from .notes import VerifierKey
from .resaved import as_stored, opening_as_stored
from .round_record import UNREADABLE, Checked, Record, check
from .signature import Attestation, check_signature

FORMAT: Final = "craps.v1.round"
EXPORT_FILE: Final = FileKind("export", opens_with(rb'\{\s*"format": "craps\.v1\.round"'))
MAX_FILE_BYTES: Final = 2 * 2**30
_MAX_VALUES: Final = 10_000_000  # Or one for each 8 bytes. A value costs far more memory parsed than written.
_CODE: Final = re.compile(r"[A-Z0-9]{2,12}")
_NOT_ASCII: Final = re.compile(r"[^\x00-\x7e]")

Link = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$(?!\n)")]


class _Export(Struct, forbid_unknown_fields=True):
    format: Literal["craps.v1.round"]
    table: Name
    round: RoundNumber
    opened: dict[str, Any]
    events: Annotated[list[dict[str, Any]], Meta(min_length=1)]
    links: dict[int, Link]
    last_link: Link
    opened_text: str | None = None
    checkpoint: str | None = None
    key: str | None = None
    inclusion: list[Inclusion] | None = None
    declaration: str | None = None
    currency: Currency | None = None
    player: Name | None = None
    left_out: tuple[str, ...] = ()


def export(record: Record, attestation: Attestation | None = None) -> bytes:
    """Links are hashes, so those of other rounds' events tell nothing."""
    signed = asdict(attestation) if attestation else {}
    if record.player:  # Even the tree's hashes would let guesses at what it leaves out be tested.
        signed = {name: signed[name] for name in ("key", "declaration") if signed.get("declaration")}
    document = {
        "format": FORMAT,
        "table": record.table,
        "round": record.round,
        "currency": record.currency,
        "player": record.player,
        "left_out": record.left_out or None,
        "opened": Raw(record.opened),
        "events": [Raw(state) for state in record.states.values()],
        "links": {version: link.decode(errors="replace") for version, link in record.links.items()},
        "last_link": record.last_link,
        "opened_text": record.opened.decode(errors="replace"),
        **signed,
    }
    try:
        compact = msgspec.json.encode({name: value for name, value in document.items() if value is not None})
        text = msgspec.json.format(compact, indent=2).decode() + "\n"
    except UNREADABLE:
        raise DamageError("the round cannot be exported: one of its events is unreadable") from None
    # What a terminal would act on, such as U+202E, is escaped.
    return _NOT_ASCII.sub(lambda c: c[0] if c[0].isprintable() else json.dumps(c[0])[1:-1], text).encode()


def verify(path: Path, keys: Sequence[VerifierKey] = ()) -> Checked:
    """Check an exported round; with `keys`, also that one of them signed. SetupError if it is no export."""
    try:
        document = _parse(_read(path))
        checked = check(_record(document))
    except UnknownFormatError as error:
        raise SetupError(f"{path} cannot be checked: {error}", status=2) from None
    except MemoryError:
        raise SetupError(f"{path} is too large for the memory that is free", status=2) from None
    except RecursionError:
        raise SetupError(f"{path} is not an exported round: it is nested too deeply", status=2) from None
    except UNREADABLE as error:
        raise SetupError(f"{path} is not an exported round: {str(error)[:300]}", status=2) from None
    record = checked.record
    checked = replace(checked, from_file=True, totals="play" if _is_unbroken(checked) else "none")
    if len(record.states) < len(document.events):
        checked = checked.failing("two of its events have the same version")
    if record.last_link != document.last_link:
        cut = "the last event is not the one that `last_link` names: events were cut off or added"
        checked = checked.failing(cut)
    if document.opened_text is not None and document.opened_text.encode() != record.opened:
        checked = checked.failing("`opened` and `opened_text` differ")
    signed: Attestation | str = "the file has no signature"
    if (document.checkpoint, document.key, document.inclusion, document.declaration) != (None,) * 4:
        proofs = document.checkpoint or "", document.key or "", document.inclusion or []
        signed = Attestation(*proofs, document.declaration)
    checked = check_signature(checked, signed, keys)
    return replace(checked, totals="none") if checked.verdict == "failed" else checked


def _is_unbroken(checked: Checked) -> bool:
    """Whether no version is missing from the play. A gap may hide a bet, along with its settlement."""
    last = max((event.version for event in checked.events if type(event) is not PayoutAdjusted), default=0)
    versions = checked.record.states
    return all(version + 1 in versions for version in versions if version < last)


def _read(path: Path) -> bytes:
    text = bytearray()
    try:
        with path.open("rb") as file:
            while len(text) <= MAX_FILE_BYTES and (piece := file.read(2**20)):
                text += piece
                if b"{" not in text:  # Some other file, which may be huge.
                    break
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}", status=2) from None
    return bytes(text)


def _parse(text: bytes) -> _Export:
    if len(text) > MAX_FILE_BYTES:
        raise ValueError(f"it is too large; an export has at most {MAX_FILE_BYTES >> 20} MiB")
    if sum(map(text.count, (b",", b"[", b"{"))) > max(_MAX_VALUES, len(text) // 8):
        raise ValueError("it has too many values for its size")
    if not text or text.isspace():
        raise ValueError("it is empty")
    try:
        # The standard library reads UTF-16 and a byte order mark, which editors and shells leave behind.
        document = json.loads(text, object_pairs_hook=_object, parse_float=_number)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise ValueError(f"its JSON breaks at {where} ({error.msg})") from None
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 or UTF-16 text") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'it lacks "format": "{FORMAT}", which `craps audit --export` writes')
    return msgspec.convert(document, _Export, str_keys=True)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):  # A file could show a reader one figure, and the check another.
        raise ValueError("an object in it has the same field twice")
    return fields


def _number(text: str) -> int | float:
    """10.0 and 1e15 are whole numbers, as some programs write them."""
    exact = Decimal(text) if len(text) < 100 and abs(float(text)) < 1e100 else None
    return int(exact) if exact is not None and exact == exact.to_integral_value() else float(text)


def _record(document: _Export) -> Record:
    states = {}
    for index, event in enumerate(document.events):
        if type(event.get("version")) is not int:
            raise ValueError(f"event {index + 1} has no whole number as its `version`")
        states[event["version"]] = as_stored(event)
    links = {version: link.encode() for version, link in document.links.items()}
    opened = opening_as_stored(document.opened, document.opened_text)
    currency, player, left_out = document.currency, document.player, document.left_out
    if currency and not (0 <= currency.decimals <= MAX_DECIMALS and _CODE.fullmatch(currency.code)):
        raise ValueError("its `currency` is none that a store can have")
    if player and (document.checkpoint or document.inclusion):
        raise ValueError("a player's copy has no checkpoint")
    return Record(document.table, document.round, opened, states, links, currency, player, left_out)
