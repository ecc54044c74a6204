"""JSON Schemas (draft 7, which AsyncAPI 3 embeds) for Structs.

msgspec's own generator writes a later draft, and describes what a decoder accepts. What we send differs:
more of its fields are always there, and a later release may add others.
"""

import inspect
import tomllib
from collections.abc import Iterable
from importlib.resources import files
from typing import Any, Final, get_origin

from msgspec import NODEFAULT, Struct, to_builtins
from msgspec import inspect as info

from ...domain.commands import Body
from ...domain.events import Event

Schema = dict[str, Any]

DEFINITIONS: Final = "#/definitions/"
MEANINGS: Final[dict[str, dict[str, str]]] = tomllib.loads(
    files(__package__).joinpath("meanings.toml").read_text("utf-8")
)
TIME: Final = {
    "type": "string",
    "format": "date-time",
    "pattern": r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$",
}
HASH: Final = {"type": "string", "pattern": "^[0-9a-f]{64}$"}

_PLAIN: Final = {
    info.BoolType: "boolean",
    info.FloatType: "number",
    info.NoneType: "null",
    info.BytesType: "string",
}
_BOUNDS: Final = {
    "ge": "minimum",
    "le": "maximum",
    "lt": "exclusiveMaximum",
    "gt": "exclusiveMinimum",
}


def ref(name: str) -> Schema:
    return {"$ref": DEFINITIONS + name}


def described(schema: Schema, text: str | None) -> Schema:
    if not text:
        return schema
    # Draft 7 ignores whatever stands beside a $ref.
    inner = {"allOf": [schema]} if "$ref" in schema else schema
    return {"description": text} | {name: value for name, value in inner.items() if name != "description"}


def meaning(owners: Iterable[str], field: str) -> str | None:
    found = (MEANINGS.get(owner, {}).get(field) for owner in (*owners, "anywhere"))
    return next(filter(None, found), None)


def _own_meaning(found: info.Type) -> str | None:
    extra = found.extra_json_schema if isinstance(found, info.Metadata) else None
    return extra.get("description") if extra else None


def summary(kind: type) -> str:
    text = MEANINGS["summaries"].get(kind.__name__) or inspect.cleandoc(kind.__doc__ or "")
    return " ".join(text.split())


def _sizes(found: Any, noun: str) -> Schema:
    sizes = {f"min{noun}": found.min_length, f"max{noun}": found.max_length}
    return {name: size for name, size in sizes.items() if size is not None}


def _sent_text(field: str) -> Schema | None:
    """Times and hashes are plain `str` in the Structs, and are known by their names."""
    if field in ("at", "deadline", "until") or field.endswith(("_at", "_until")):
        return TIME
    return HASH if field in ("commitment", "server_seed") else None


class Definitions:
    """Named schemas. Describing a Struct adds those that it refers to."""

    def __init__(self) -> None:
        self.by_name: dict[str, Schema] = {}

    def add(self, name: str, schema: Schema) -> str:
        if self.by_name.setdefault(name, schema) != schema:
            raise ValueError(f"two different schemas are named {name}")
        return name

    def struct(self, kind: Any) -> Schema:
        found = info.type_info(kind)
        assert isinstance(found, info.StructType)
        cls: type[Struct] = get_origin(kind) or kind
        asked, owners = issubclass(cls, Body), [base.__name__ for base in cls.__mro__]
        properties: Schema = {}
        required = []
        if found.tag_field:
            properties[found.tag_field] = described({"const": found.tag}, meaning(["Event"], "type"))
            required.append(found.tag_field)
        for field in found.fields:
            name = field.encode_name
            schema = self._type(field.type, None if asked else name)
            properties[name] = schema = described(schema, _own_meaning(field.type) or meaning(owners, name))
            if field.required or not (asked or cls.__struct_config__.omit_defaults):
                required.append(name)
            elif field.default is not NODEFAULT:
                properties[name] = schema | {"default": to_builtins(field.default)}
        if issubclass(cls, Event):
            properties["link"] = described(HASH, meaning(["Event"], "link"))
            required.append("link")
        schema = described({"type": "object", "properties": properties, "required": required}, summary(cls))
        return schema | {"additionalProperties": False} if asked else schema

    def _type(self, found: info.Type, sent_as: str | None = None) -> Schema:
        match found:
            case info.Metadata():
                return self._type(found.type, sent_as)
            case info.IntType():
                bounds = {name: getattr(found, short) for short, name in _BOUNDS.items()}
                return {"type": "integer"} | {name: n for name, n in bounds.items() if n is not None}
            case info.StrType():
                # Only Python's "$" needs the look-ahead, and Go and Rust cannot compile one.
                pattern = {"pattern": found.pattern.removesuffix(r"(?!\n)")} if found.pattern else {}
                return _sent_text(sent_as or "") or {"type": "string", **_sizes(found, "Length"), **pattern}
            case info.LiteralType():
                return {"type": "string", "enum": list(found.values)}
            case info.UnionType():
                return {"anyOf": [self._type(member, sent_as) for member in found.types]}
            case info.ListType() | info.VarTupleType():
                return {
                    "type": "array",
                    "items": self._type(found.item_type, sent_as),
                    **_sizes(found, "Items"),
                }
            case info.TupleType():
                (item,), size = {repr(t): t for t in found.item_types}.values(), len(found.item_types)
                return {"type": "array", "items": self._type(item), "minItems": size, "maxItems": size}
            case info.DictType():
                return self._map(found)
            case info.StructType() if found.cls is Event:
                return ref("Event")
            case info.StructType():
                if get_origin(found.cls):  # Each use of a generic Struct has its own shape.
                    return self.struct(found.cls)
                return ref(self.add(found.cls.__name__, self.struct(found.cls)))
            case info.RawType():
                return ref("CommandReply" if sent_as == "reply" else "Event")
        return {} if isinstance(found, info.AnyType) else {"type": _PLAIN[type(found)]}

    def _map(self, found: info.DictType) -> Schema:
        keys = self._type(found.key_type)
        schema = {"type": "object", "additionalProperties": self._type(found.value_type)}
        return schema | _sizes(found, "Properties") | ({"propertyNames": keys} if len(keys) > 1 else {})
