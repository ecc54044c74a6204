"""JSON Schemas for Structs: msgspec's own, turned into draft 7, which AsyncAPI 3 embeds.

msgspec describes what a decoder accepts. Of what we send we can promise more: which fields are always there,
and the form of times and hashes.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Final, get_origin

import msgspec
from msgspec import Struct
from msgspec import inspect as info
from msgspec.structs import astuple

from ...domain.commands import Body
from ...domain.events import Event

Schema = dict[str, Any]

DEFINITIONS: Final = "#/definitions/"
_MICROSECONDS: Final = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$"
TIME: Final = {"type": "string", "format": "date-time", "pattern": _MICROSECONDS}
HASH: Final = {"type": "string", "pattern": "^[0-9a-f]{64}$"}
_LINK: Final = "SHA-256 of the link before it in the stream, and of this event without its link."


def ref(name: str) -> Schema:
    return {"$ref": DEFINITIONS + name}


def described(schema: Schema, text: str | None) -> Schema:
    if not text:
        return schema
    # Draft 7 ignores whatever stands beside a $ref.
    inner = {"allOf": [schema]} if "$ref" in schema else schema
    return {"description": text} | {name: value for name, value in inner.items() if name != "description"}


def summary(kind: type) -> str:
    return " ".join((kind.__doc__ or "").split())


def with_fields(schema: Schema, fields: Schema) -> Schema:
    return schema | {"properties": schema["properties"] | fields, "required": [*schema["required"], *fields]}


def checking(schema: Schema, checks: Schema) -> Schema:
    """With checks that validators make and type generators pass over, as they would garble the type."""
    return schema | {"if": True, "then": checks} if checks else schema


def for_generators(node: Any) -> Any:
    """A list of bounded length would be generated as tuples, which no ordinary array can be assigned to."""
    if isinstance(node, list):
        return [for_generators(child) for child in node]
    if not isinstance(node, dict):
        return node
    node = {key: for_generators(child) for key, child in node.items()}
    if node.get("type") != "array" or node.get("minItems") == node.get("maxItems"):
        return node
    bounds = {key: node.pop(key) for key in ("minItems", "maxItems") if key in node}
    return checking(node, bounds)


class Definitions:
    """Named schemas. Describing a Struct adds those that it refers to."""

    def __init__(self) -> None:
        self.schemas: dict[str, Schema] = {}

    def add(self, name: str, schema: Schema) -> str:
        if self.schemas.setdefault(name, schema) != schema:
            raise ValueError(f"two different schemas are named {name}")
        return name

    def struct(self, kind: Any, prefix: str = "") -> Schema:
        """An adopter's Structs get a `prefix`, as their names may be the same as ours."""
        kinds = list(dict.fromkeys(_structs_in(info.type_info(kind))))
        refs, components = msgspec.json.schema_components(kinds, ref_template="{name}")
        named = {found["$ref"]: each for found, each in zip(refs, kinds, strict=True)}
        cls = get_origin(kind) or kind

        def link(name: str) -> Schema:
            if name not in named:  # Such as an Enum.
                return _draft_7(components[name], link, is_ours)
            if get_origin(named[name]):  # Each use of a generic Struct has its own shape.
                return self.struct(named[name], prefix)
            if named[name] is Event:
                return ref(name)
            return ref(self.add(prefix + name, self.struct(named[name], prefix)))

        is_ours = not prefix
        schema = described(_draft_7(components[refs[0]["$ref"]], link, is_ours), summary(cls))
        return schema if issubclass(cls, Body) else _as_sent(schema, cls, is_ours)


def _structs_in(node: object) -> Iterator[Any]:
    """Every Struct in msgspec's description of a type, the outermost first."""
    if isinstance(node, info.StructType):
        yield node.cls
    if isinstance(node, info.Type | info.Field | tuple):
        for child in node if isinstance(node, tuple) else astuple(node):
            yield from _structs_in(child)


def _draft_7(schema: Schema, link: Callable[[str], Schema], is_ours: bool) -> Schema:
    if is_ours and schema.keys() <= {"description"}:  # Raw JSON is a stored event, unless it is a `reply`.
        return described(ref("Event"), schema.get("description"))
    again = partial(_draft_7, link=link, is_ours=is_ours)
    schema = {key: value for key, value in schema.items() if key != "title"}
    if "prefixItems" in schema:
        first, *others = items = schema.pop("prefixItems")
        schema["items"] = first if all(other == first for other in others) else {"anyOf": items}
    if "pattern" in schema:  # Only Python's "$" needs the look-ahead, and Go and Rust cannot compile one.
        schema["pattern"] = schema["pattern"].removesuffix(r"(?!\n)")
    if all(isinstance(value, str) for value in schema.get("enum", [0])):
        schema["type"] = "string"
    for key in ("items", "additionalProperties", "propertyNames"):
        if isinstance(schema.get(key), dict):
            schema[key] = again(schema[key])
    if "anyOf" in schema:
        schema["anyOf"] = list(map(again, schema["anyOf"]))
        inner = schema["anyOf"][0].pop("description", None)  # As in `Annotated[int, ...] | None`.
        schema = described(schema, schema.get("description", inner))
    if "properties" in schema:
        schema["properties"] = {name: again(field) for name, field in schema["properties"].items()}
    if "$ref" in schema:
        return described(link(schema.pop("$ref")), schema.get("description")) | schema
    return schema


def _as_sent(schema: Schema, cls: type[Struct], is_ours: bool) -> Schema:
    fields, config = schema["properties"], cls.__struct_config__
    schema.pop("additionalProperties", None)  # A later release may add fields.
    for name, field in fields.items():
        for text in (member for member in field.get("anyOf", [field]) if member.get("type") == "string"):
            text.update(_known_form(name) if is_ours else {})
        if not config.omit_defaults:
            field.pop("default", None)
    if fields.get("reply", {}).get("allOf") == [ref("Event")]:
        fields["reply"]["allOf"] = [ref("CommandReply")]
    if config.tag_field:
        fields[config.tag_field] = described({"const": config.tag}, "The event's type.")
    schema["required"] = schema["required"] if config.omit_defaults else list(fields)
    return with_fields(schema, {"link": described(HASH, _LINK)}) if issubclass(cls, Event) else schema


def _known_form(field: str) -> Schema:
    """Times and hashes are plain `str` in the Structs, and are known by their names."""
    if field in ("at", "now", "deadline", "until") or field.endswith(("_at", "_until")):
        return TIME
    return HASH if field in ("commitment", "server_seed") else {}
