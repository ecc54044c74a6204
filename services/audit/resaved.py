"""The bytes that were hashed, from an event that another program parsed and saved again.

Such a program may put fields in another order, write 10 as 10.0, or trim the zeros of a time. Nothing here
can make a changed value pass: whatever it gives is then held to the event's hash link.
"""

import re
from contextlib import suppress
from datetime import datetime
from itertools import permutations
from typing import Any, Final

import msgspec

from ...domain.clock import as_time
from ...domain.events import AnyEvent
from ..people.rulebook_files import load_rulebooks
from ..store.codec import NO_LINK, follows

_TIMES: Final = ("at", "deadline", "stopped_at")
_TIME: Final = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,6}0*)?(Z|[+-]\d\d:?\d\d)")
_LABELS_TO_SHUFFLE: Final = 7

Fields = dict[str, Any]
_encode = msgspec.json.Encoder().encode


def as_stored(event: Fields) -> bytes:
    """With its fields in the order of its Struct."""
    return _encode(_in_struct_order(event))


def opening_as_stored(opened: Fields, text: str | None) -> bytes:
    """`text` is the stored JSON, if the export has it. ValueError if the order is beyond recovery.

    TableOpened holds maps (bets, prices, labels), whose order no Struct gives. For an export with no `text`,
    the orders of the built-in rulebooks are tried.
    """
    if text is not None:
        with suppress(msgspec.DecodeError):  # The check then says that the two differ.
            return _encode(_arranged(_with_full_times(opened), msgspec.json.decode(text)))
    if follows(plain := as_stored(opened), NO_LINK):
        return plain
    rules, labels = opened.get("rules"), opened.get("labels")
    if not (isinstance(rules, dict) and isinstance(labels, dict)):
        return plain
    built_in = [msgspec.to_builtins(book) for book in load_rulebooks().values()]
    are_few, bets = len(labels) <= _LABELS_TO_SHUFFLE, rules.get("bets")
    for order in (rules, *built_in):
        candidate = _in_struct_order(opened | {"rules": _arranged(rules, order)})
        for items in permutations(labels.items()) if are_few else [labels.items()]:
            if follows(state := _encode(candidate | {"labels": dict(items)}), NO_LINK):
                return state
    known = isinstance(bets, dict) and any(bets.keys() == book["bets"].keys() for book in built_in)
    if plain != _encode(opened) and not (known and are_few):
        raise ValueError(
            "its fields were put in another order, and it is too old to record that of the table's own "
            "bets and labels. Check the file as it was first saved, or export the round again"
        )
    return plain


def _in_struct_order(event: Fields) -> Fields:
    event = _with_full_times(event)
    with suppress(msgspec.ValidationError):  # The check says what is wrong with it.
        event = _arranged(event, msgspec.to_builtins(msgspec.convert(event, AnyEvent)))
    return event


def _with_full_times(event: Fields) -> Fields:
    times = {}
    for name in _TIMES:
        if isinstance(text := event.get(name), str) and _TIME.fullmatch(text):
            with suppress(ValueError, OverflowError):
                times[name] = as_time(datetime.fromisoformat(text))
    return event | times


def _arranged(value: Any, model: Any) -> Any:
    """The value, with the keys of each object in the model's order. Keys that the model lacks go last."""
    if isinstance(value, dict) and isinstance(model, dict):
        return {key: _arranged(value[key], inner) for key, inner in model.items() if key in value} | {
            key: inner for key, inner in value.items() if key not in model
        }
    if isinstance(value, list) and isinstance(model, list | tuple) and len(value) == len(model):
        return list(map(_arranged, value, model))
    return value
