"""A tolerant reader of replies and events, so that those of a later release can be read too."""

from functools import cache
from typing import Any, Final, TypeVar

import msgspec
from msgspec import inspect

from ...domain.events import EVENT_TYPES, Event
from .errors import ClientError

_T = TypeVar("_T")
_KINDS: Final = {kind.__name__: kind for kind in EVENT_TYPES}
_describe = cache(inspect.type_info)


class UnknownEvent(Event, frozen=True):
    """An event of a type that this release does not know. `fields` is all of it."""

    name: str
    fields: dict[str, Any]


def read(kind: type[_T], value: object) -> _T:
    """Parsed JSON as a `kind`. New fields are left out, and new words (a status, an outcome) are kept."""
    try:
        result: _T = _read(_describe(kind), value)  # type: ignore[arg-type]
    except (msgspec.ValidationError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise ClientError(f"the answer is not a {kind.__name__}: {error}") from None
    return result


def _read(shape: inspect.Type, value: Any) -> Any:
    match shape:
        case inspect.StructType():
            return _event(value) if shape.cls is Event else _struct(shape, value)
        case inspect.UnionType() if value is None:
            return None
        case inspect.UnionType():
            options = [option for option in shape.types if not isinstance(option, inspect.NoneType)]
            if all(getattr(option, "cls", None) in EVENT_TYPES for option in options):
                return _event(value)
            return _read(options[0], value) if len(options) == 1 else value
        case inspect.ListType():
            return [_read(shape.item_type, item) for item in value]
        case inspect.VarTupleType():
            return tuple(_read(shape.item_type, item) for item in value)
        case inspect.TupleType():
            return tuple(_read(*pair) for pair in zip(shape.item_types, value, strict=True))
        case inspect.DictType():
            return {key: _read(shape.value_type, item) for key, item in value.items()}
        case inspect.Metadata():
            return _read(shape.type, value)
        case inspect.IntType():
            return msgspec.convert(value, int)
        case inspect.StrType():
            return msgspec.convert(value, str)
    return value


@cache
def _holds_events(kind: type) -> bool:
    """msgspec would read these as their base class, or refuse a type that it does not know."""
    return any(field.name in ("events", "movements") for field in msgspec.structs.fields(kind))


def _struct(shape: inspect.StructType, value: Any) -> Any:
    if not _holds_events(shape.cls):
        try:
            return msgspec.convert(value, shape.cls)
        except msgspec.ValidationError:
            pass  # The server's Structs are strict, so go field by field.
    given = (field for field in shape.fields if field.encode_name in value)
    return shape.cls(**{field.name: _read(field.type, value[field.encode_name]) for field in given})


def _event(value: dict[str, Any]) -> Any:
    kind = _KINDS.get(value["type"])
    if kind is None:
        return _read(_describe(UnknownEvent), value | {"name": value["type"], "fields": value})
    return _read(_describe(kind), value)
