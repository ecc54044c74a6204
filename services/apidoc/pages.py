"""The reference's tables, as Markdown."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Final

from ...domain.commands import NAME_PATTERN
from .schemas import DEFINITIONS, HASH, TIME, Schema
from .wire import TOLD, Wire

_NOTE: Final = (
    "Written by `craps api --write docs/api`. [The reference](../reference.md) has the rules that hold for "
    "every message. A field marked `?` may be absent."
)
_ELSEWHERE: Final = {"Event": "events.md", "CommandReply": "commands.md#replies"}
_STAMP: Final = ("type", "version", "at", "cause", "link")
_PATTERNS: Final = {TIME["pattern"]: "time", HASH["pattern"]: "64 hex digits"}


def _number(value: int) -> str:
    if re.fullmatch("-?10{9,}", str(value)):
        return f"{'-' if value < 0 else ''}10^{str(value).count('0')}"
    return f"{value:,}"


def _span(low: int | None, high: int | None) -> str:
    if high is None:
        return "" if low is None else f"from {_number(low)}"
    if low is None:
        return f"up to {_number(high)}"
    return _number(high) if low == high else f"{_number(low)} to {_number(high)}"


def _kind(schema: Schema) -> str:
    if "$ref" in schema:
        name = schema["$ref"].removeprefix(DEFINITIONS)
        return f"[{name}]({_ELSEWHERE.get(name, f'objects.md#{name.lower()}')})"
    if members := schema.get("anyOf") or schema.get("allOf"):
        return " or ".join(map(_kind, members))
    if "const" in schema or "enum" in schema:
        return ", ".join(f"`{json.dumps(value)}`" for value in schema.get("enum") or [schema["const"]])
    match schema.get("type"):
        case "string":
            if NAME_PATTERN.startswith(pattern := schema.get("pattern", "-")):
                return "name"
            size = _span(schema.get("minLength"), schema.get("maxLength"))
            return _PATTERNS.get(pattern) or (f"text, {size} characters" if size else "text")
        case "integer":
            high = schema["exclusiveMaximum"] - 1 if "exclusiveMaximum" in schema else schema.get("maximum")
            return f"integer {_span(schema.get('minimum'), high)}".strip()
        case "array":
            size = _span(schema.get("minItems"), schema.get("maxItems"))
            return f"list of {size + ' × ' if size else ''}({_kind(schema.get('items', {}))})"
        case "object":
            values = schema.get("additionalProperties")
            return f"map to ({_kind(values)})" if values else "object"
    return str(schema.get("type", "any"))


def _table(schema: Schema, title: str = "field", skip: Sequence[str] = (), only: Sequence[str] = ()) -> str:
    """Empty if it would have no rows."""
    rows = [row for name in only or schema["properties"] if name not in skip for row in _rows(schema, name)]
    return "\n".join([f"| {title} | type | meaning |", "|---|---|---|", *rows]) if rows else ""


def _rows(schema: Schema, name: str, prefix: str = "") -> Iterator[str]:
    field, mark = schema["properties"][name], "" if name in schema.get("required", ()) else "?"
    default = "" if field.get("default") is None else f" Default `{json.dumps(field['default'])}`."
    yield f"| `{prefix}{name}`{mark} | {_kind(field)} | {field.get('description', '')}{default} |"
    for inner in field.get("properties", ()):
        yield from _rows(field, inner, f"{name}.")


def _sections(wire: Wire, group: str, heading: str, *, skip: Sequence[str] = ()) -> Iterator[str]:
    for subject in (subject for subject in wire.subjects if subject.group == group):
        address = subject.address.replace("{", "<").replace("}", ">")
        yield from (f"{heading} {subject.name}", f"`{address}`", subject.summary)
        body = wire.schemas[subject.name if group == "event" else subject.body]
        yield _table(body, "request" if group == "query" else "field", skip)
        if group == "query" and subject.reply:
            yield _table(wire.schemas[subject.reply], "reply", skip=("ok",))


def _commands(wire: Wire) -> Iterator[str]:
    common = ("id", "actor", "expect")
    yield "## Every command"
    yield _table(wire.schemas["PlayerLeaveRequest"], only=common)
    for role in (*TOLD, "test"):
        yield f"## {role.title()}"
        yield from _sections(wire, role, f"### {role}", skip=common)
    yield "## Replies"
    told = (f"{role}: {', '.join(f'`{name}`' for name in names)}" for role, names in TOLD.items())
    yield f"Besides `ok` and `events`, each role is told these. {'; '.join(told).capitalize()}."
    yield _table(wire.schemas["PlayerReply"])
    yield "The test controls need no `id`. `next_dice` is told `vault`, and `advance` this."
    yield _table(wire.schemas["ClockReply"], only=["now"])
    yield wire.schemas["Refusal"]["description"]
    yield _table(wire.schemas["Refusal"])


def _queries(wire: Wire) -> Iterator[str]:
    yield "## Every query"
    yield _table(wire.schemas["QueryHealthRequest"], "request")
    yield _table(wire.schemas["QueryHealthReply"], "reply")
    yield from _sections(wire, "query", "##", skip=("stale",))


def _events(wire: Wire) -> Iterator[str]:
    yield "## The envelope"
    yield _table(wire.schemas["CloudEvent"])
    yield "## Every event"
    yield _table(wire.schemas["LaterEvent"])
    yield from _sections(wire, "event", "##", skip=_STAMP)


def _wallet(wire: Wire) -> Iterator[str]:
    yield "With [an outside wallet](../wallet.md), the backend sends these requests and your service answers."
    yield from _sections(wire, "wallet", "##")
    yield "## The answer"
    yield wire.schemas["WalletAnswer"]["description"]
    yield _table(wire.schemas["WalletAnswer"])


def _objects(wire: Wire) -> Iterator[str]:
    nested = set(re.findall(f'{DEFINITIONS}(\\w+)"', json.dumps(wire.schemas)))
    shown = {"LaterEvent", "Refusal", *_ELSEWHERE, *(n for s in wire.subjects for n in (s.name, s.reply))}
    for name in [*sorted(nested - shown), *(name for name in wire.schemas if name.endswith("Headers"))]:
        yield f"## {name}"
        yield wire.schemas[name].get("description", "")
        yield _table(wire.schemas[name])


def write(wire: Wire) -> dict[str, str]:
    pages = {
        "commands.md": ("Commands", _commands),
        "queries.md": ("Queries", _queries),
        "events.md": ("Events", _events),
        "wallet.md": ("Requests to a wallet", _wallet),
        "objects.md": ("Objects and headers", _objects),
    }
    return {
        name: "\n\n".join(filter(None, [f"# {title}", _NOTE, *blocks(wire)])) + "\n"
        for name, (title, blocks) in pages.items()
    }
