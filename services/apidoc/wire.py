"""Every subject, with the schemas of what goes over it."""

from typing import Final

from msgspec import Struct

from ...domain.commands import Adjust, Withdraw
from ...domain.errors import STATUS
from ...domain.events import EVENT_TYPES, AccountEvent, Event
from ..messages.replies import ROLE_REPLIES, CommandReply, Problem
from ..messages.subjects import COMMANDS, PREFIX, ROLE_PARAMS
from ..queries.endpoint import Endpoint
from ..queries.registry import endpoints
from .schemas import MEANINGS, TIME, Definitions, Schema, described, meaning, ref, summary

TOLD: Final = {role: kind.__struct_fields__ for role, kind in ROLE_REPLIES.items()}
TRACEPARENT: Final = {"type": "string", "pattern": "^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$"}
_AMOUNT_OR_ALL: Final = [
    {"required": ["amount"], "properties": {"amount": {"type": "integer"}, "all": {"const": False}}},
    {"required": ["all"], "properties": {"amount": {"type": "null"}, "all": {"const": True}}},
]
# What a Struct checks in its __post_init__, where a schema can say it.
_ALSO: Final[dict[type, Schema]] = {
    Withdraw: {"oneOf": _AMOUNT_OR_ALL},
    Adjust: {"not": {"required": ["amount"], "properties": {"amount": {"const": 0}}}},
}


class Subject(Struct, frozen=True):
    """`group` is a role, "query" or "event". `body` and `reply` name schemas; an event has no reply."""

    group: str
    name: str
    address: str
    params: tuple[str, ...]
    summary: str
    body: str
    reply: str | None = None


def _address(*tokens: str, params: tuple[str, ...], last: str | None = None) -> str:
    return PREFIX + ".".join([*tokens, *(f"{{{param}}}" for param in params), *filter(None, [last])])


def _title(*words: str) -> str:
    return "_".join(words).title().replace("_", "")


def _object(owner: str, properties: Schema, optional: tuple[str, ...] = ()) -> Schema:
    return {
        "description": MEANINGS["summaries"][owner],
        "type": "object",
        "properties": {name: described(found, meaning([owner], name)) for name, found in properties.items()},
        "required": [name for name in properties if name not in optional],
    }


def _with_ok(schema: Schema) -> Schema:
    ok = {"ok": described({"const": True}, meaning([], "ok"))}
    return schema | {"properties": ok | schema["properties"], "required": ["ok", *schema["required"]]}


class Wire:
    def __init__(self) -> None:
        self._definitions = Definitions()
        self.schemas = self._definitions.by_name
        self.subjects = [
            *(self._command(role, verb) for role in COMMANDS for verb in COMMANDS[role]),
            *(self._query(endpoint) for _, endpoint in sorted(endpoints().items())),
            *map(self._event, EVENT_TYPES),
        ]
        self._add_replies()
        self._add_any_event()
        self._add_headers()

    def bundle(self) -> Schema:
        return {
            "$schema": "http://json-schema.org/draft-07/schema#",
            "title": "craps.v1",
            "description": "Every request, reply and event. asyncapi.json gives their subjects.",
            "definitions": dict(sorted(self.schemas.items())),
        }

    def _command(self, role: str, verb: str) -> Subject:
        kind, params = COMMANDS[role][verb], ROLE_PARAMS[role]
        schema = self._definitions.struct(kind) | _ALSO.get(kind, {})
        body = self._definitions.add(_title(role, verb, "request"), schema)
        address = _address(role, params=params, last=verb)
        return Subject(role, verb, address, params, summary(kind), body, _title(role, "reply"))

    def _query(self, endpoint: Endpoint) -> Subject:
        name, params, definitions = endpoint.name, endpoint.params, self._definitions
        body = definitions.add(_title("query", name, "request"), definitions.struct(endpoint.request))
        reply = definitions.add(_title("query", name, "reply"), _with_ok(definitions.struct(endpoint.reply)))
        address = _address("query", name, params=params)
        return Subject("query", name, address, params, summary(endpoint.reply), body, reply)

    def _event(self, kind: type[Event]) -> Subject:
        name = self._definitions.add(kind.__name__, self._definitions.struct(kind))
        stream, param = ("account", "player") if issubclass(kind, AccountEvent) else ("table", "table")
        envelope = _envelope({"const": PREFIX + name}, name)
        body = self._definitions.add(f"{name}CloudEvent", envelope)
        address = _address("event", stream, params=(param,), last=name)
        return Subject("event", name, address, (param,), summary(kind), body)

    def _add_replies(self) -> None:
        add, common = self._definitions.add, _with_ok(self._definitions.struct(CommandReply))
        for role, kind in ROLE_REPLIES.items():
            own = self._definitions.struct(kind)
            properties, required = (
                common["properties"] | own["properties"],
                common["required"] + own["required"],
            )
            add(_title(role, "reply"), common | {"properties": properties, "required": required})
        problem = self._definitions.struct(Problem)
        problem["properties"]["code"] |= {"examples": list(STATUS)}  # No enum: later releases add codes.
        add("Refusal", _object("Refusal", {"ok": {"const": False}, "error": ref(add("Problem", problem))}))
        add("CommandReply", {"anyOf": [*(ref(_title(role, "reply")) for role in TOLD), ref("Refusal")]})

    def _add_any_event(self) -> None:
        add, names = self._definitions.add, [kind.__name__ for kind in EVENT_TYPES]
        later = self._definitions.struct(Event)
        later["properties"]["type"] = described(
            {"type": "string", "not": {"enum": names}}, meaning(["Event"], "type")
        )
        add("LaterEvent", later | {"description": MEANINGS["summaries"]["LaterEvent"]})
        add("Event", {"oneOf": [*map(ref, names), ref("LaterEvent")]})
        add("CloudEvent", _envelope({"type": "string", "pattern": r"^craps\.v1\.[A-Za-z]+$"}, "Event"))

    def _add_headers(self) -> None:
        text, replayed = {"type": "string"}, {"Craps-Replayed": {"const": "true"}}
        statuses = {"type": "string", "enum": [str(status) for status in sorted(set(STATUS.values()))]}
        headers: dict[str, Schema] = {
            "RequestHeaders": {"traceparent": TRACEPARENT},
            "ReplyHeaders": replayed,
            "RefusalHeaders": {"Nats-Service-Error": text, "Nats-Service-Error-Code": statuses} | replayed,
            "EventHeaders": {
                "Content-Type": {"const": "application/cloudevents+json"},
                "Nats-Msg-Id": text,
                "traceparent": TRACEPARENT,
            },
        }
        for name, fields in headers.items():
            self._definitions.add(name, _object(name, fields, optional=("traceparent", "Craps-Replayed")))


def _envelope(type: Schema, data: str) -> Schema:
    fields = {
        "specversion": {"const": "1.0"},
        "id": {"type": "string", "pattern": "^[^:]+:[0-9]+$"},
        "source": {"type": "string", "pattern": "^/craps/(table|account)/[A-Za-z0-9_-]{1,64}$"},
        "type": type,
        "time": TIME,
        "datacontenttype": {"const": "application/json"},
        "traceparent": TRACEPARENT,
        "data": ref(data),
    }
    return _object("CloudEvent", fields, optional=("traceparent",))
