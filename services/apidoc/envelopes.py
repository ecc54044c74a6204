"""What goes round the Structs on the wire: `ok`, a refusal, the headers, and a published event's envelope."""

from collections.abc import Mapping
from typing import Final

from ...domain.errors import STATUS
from .schemas import TIME, Schema, described, ref

CLOUD_EVENT: Final = "application/cloudevents+json"
TRACEPARENT: Final = {"type": "string", "pattern": "^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$"}
_TEXT: Final = {"type": "string"}
_TRACED: Final = {"traceparent?": (TRACEPARENT, "The W3C trace context of the command.")}
_REPLAYED: Final = {
    "Craps-Replayed?": ({"const": "true"}, "This is the reply that an earlier copy of the command was given.")
}
_STATUSES: Final = _TEXT | {"enum": [str(status) for status in sorted(set(STATUS.values()))]}


def _object(summary: str, fields: Mapping[str, tuple[Schema, str]]) -> Schema:
    """A field whose name ends in ? may be absent."""
    return {
        "description": summary,
        "type": "object",
        "properties": {name.removesuffix("?"): described(*about) for name, about in fields.items()},
        "required": [name for name in fields if not name.endswith("?")],
    }


def with_ok(schema: Schema) -> Schema:
    ok = {"ok": described({"const": True}, "False in a refusal.")}
    return schema | {"properties": ok | schema["properties"], "required": ["ok", *schema["required"]]}


def cloud_event(type: Schema, data: str) -> Schema:
    source = "^/craps/(table|account)/[A-Za-z0-9_-]{1,64}$"
    omitted = "The fields left out of `data`, with commas between, if it was over `max_payload`."
    fields: dict[str, tuple[Schema, str]] = {
        "specversion": ({"const": "1.0"}, "The version of CloudEvents."),
        "id": (
            _TEXT | {"pattern": "^[^:]+:[0-9]+$"},
            "`<epoch>:<position>`. Drop a message whose id you have seen. "
            "Positions rise within an epoch, with gaps.",
        ),
        "source": (_TEXT | {"pattern": source}, "`/craps/table/<table>` or `/craps/account/<player>`."),
        "type": (type, "`craps.v1.` and the event's type."),
        "time": (TIME, "The event's `at`."),
        "datacontenttype": ({"const": "application/json"}, "The type of `data`."),
        **_TRACED,
        "omitted?": (_TEXT, omitted),
        "data": (ref(data), "The event, byte for byte as it is stored."),
    }
    return _object("An event as it is published: a structured CloudEvent.", fields)


FIXED: Final = {
    "Refusal": _object(
        "A command or query that was not carried out. "
        "After a status of 500 or 503, a command's outcome is unknown.",
        {"ok": ({"const": False}, "True in any other reply."), "error": (ref("Problem"), "Why.")},
    ),
    "CloudEvent": cloud_event(_TEXT | {"pattern": r"^craps\.v1\.[A-Za-z]+$"}, "Event"),
    "RequestHeaders": _object("What a request may carry.", _TRACED),
    "ReplyHeaders": _object("What a successful reply may carry.", _REPLAYED),
    "RefusalHeaders": _object(
        "What a refusal carries.",
        {
            "Nats-Service-Error": (_TEXT, "The message, as one line of ASCII."),
            "Nats-Service-Error-Code": (_STATUSES, "The code's status."),
            **_REPLAYED,
        },
    ),
    "EventHeaders": _object(
        "What a published event carries, besides the relay's own `Nats-Expected-` headers.",
        {
            "Content-Type": ({"const": CLOUD_EVENT}, "The body is a structured CloudEvent."),
            "Nats-Msg-Id": (_TEXT, "The CloudEvent's `id`."),
            **_TRACED,
        },
    ),
}
