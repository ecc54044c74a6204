"""Every subject, with the schemas of what goes over it: the Structs, and the envelopes round them."""

from collections.abc import Mapping, Sequence
from typing import Final

from msgspec import Struct

from ...domain.commands import Adjust, Expect, Skim, TakeDown, Withdraw
from ...domain.errors import STATUS
from ...domain.events import EVENT_TYPES, AccountEvent, Event
from ...domain.views import TableBrief
from ...projections.model import ReadModel
from ..messages import wallet
from ..messages.queries import QUERIES, Endpoint, added_by
from ..messages.replies import ROLE_REPLIES, CommandReply, Problem
from ..messages.subjects import BODIES, CLOCK, PREFIX, ROLE_PARAMS, AdvanceClock, ClockReply
from .schemas import TIME, Definitions, Schema, checking, described, for_generators, ref, summary, with_fields

CLOUD_EVENT: Final = "application/cloudevents+json"
TRACEPARENT: Final = {"type": "string", "pattern": "^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$"}
_TEXT: Final = {"type": "string"}
_TRACED: Final = {"traceparent?": (TRACEPARENT, "The W3C trace context of the command.")}
_REPLAYED: Final = {
    "Craps-Replayed?": ({"const": "true"}, "This is the reply that an earlier copy of the command was given.")
}
_STATUSES: Final = _TEXT | {"enum": [str(status) for status in sorted(set(STATUS.values()))]}
TOLD: Final = {role: kind.__struct_fields__ for role, kind in ROLE_REPLIES.items()}
_LATER: Final = "An event of a type that a later release adds. Count its `version`, and pass over the rest."
_TRUE: Final = {"const": True}
_NULL: Final = {"type": "null"}
_SET: Final = {"not": _NULL}


def _object(summary: str, fields: Mapping[str, tuple[Schema, str]]) -> Schema:
    """A field whose name ends in ? may be absent."""
    return {
        "description": summary,
        "type": "object",
        "properties": {name.removesuffix("?"): described(*about) for name, about in fields.items()},
        "required": [name for name in fields if not name.endswith("?")],
    }


def _with_ok(schema: Schema) -> Schema:
    ok = {"ok": described({"const": True}, "False in a refusal.")}
    return schema | {"properties": ok | schema["properties"], "required": ["ok", *schema["required"]]}


def _cloud_event(type: Schema, data: str) -> Schema:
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


_FIXED: Final = {
    "Refusal": _object(
        "A command or query that was not carried out. "
        "After a status of 500 or 503, a command's outcome is unknown.",
        {"ok": ({"const": False}, "True in any other reply."), "error": (ref("Problem"), "Why.")},
    ),
    "CloudEvent": _cloud_event(_TEXT | {"pattern": r"^craps\.v1\.[A-Za-z]+$"}, "Event"),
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


def _has(**fields: Schema) -> Schema:
    return {"required": list(fields), "properties": fields}


# What a Struct checks in its __post_init__, where a schema can say it.
_ALSO: Final[dict[type, Schema]] = {
    Withdraw: {"oneOf": [_has(amount=_SET), _has(all=_TRUE)]},
    Skim: {"oneOf": [_has(amount=_SET), _has(all=_TRUE)]},
    Adjust: {"not": _has(amount={"const": 0})},
    TakeDown: {
        "oneOf": [_has(kind=_SET), _has(all=_TRUE), _has(new=_TRUE)],
        "anyOf": [_has(kind=_SET), {"properties": dict.fromkeys(("number", "dice", "amount"), _NULL)}],
    },
    Expect: {
        "oneOf": [_has(version={}), _has(round={})],
        "dependencies": {"round": ["rolls"], "rolls": ["round"]},
    },
}


class Subject(Struct, frozen=True):
    """`group` is a role, "query", "event" or "wallet". `body` and `reply` name schemas."""

    group: str
    name: str
    address: str
    summary: str
    body: str
    reply: str | None = None


def _braced(params: tuple[str, ...]) -> str:
    return "".join(f".{{{param}}}" for param in params)


def _title(*words: str) -> str:
    return "_".join(words).title().replace("_", "")


class Wire(Definitions):
    """Every subject, and the schemas that they name."""

    def __init__(self, own: Sequence[ReadModel] = ()) -> None:
        super().__init__()
        self.subjects = [
            *(self._command(role, verb) for role in BODIES for verb in BODIES[role]),
            *(self._query(endpoint) for _, endpoint in sorted((QUERIES | added_by(own)).items())),
            *map(self._event, EVENT_TYPES),
            *(self._wallet(verb, kind) for verb, kind in wallet.VERBS.items()),
        ]
        self._add_replies()
        self._add_any_event()
        self.schemas |= _FIXED | {"Expect": checking(self.schemas["Expect"], _ALSO[Expect])}

    def bundle(self) -> Schema:
        """Type generators start from the root, so that names every definition."""
        definitions = {name: for_generators(schema) for name, schema in sorted(self.schemas.items())}
        # A `type` that could be any text would keep TypeScript from telling the known events apart.
        definitions["Event"]["oneOf"][-1] = {"allOf": [ref("LaterEvent")], "tsType": "never"}
        return {
            "$schema": "http://json-schema.org/draft-07/schema#",
            "title": "craps.v1",
            "description": "Every request, reply and event. asyncapi.json gives their subjects.",
            "properties": {name: ref(name) for name in definitions},
            "definitions": definitions,
        }

    def _command(self, role: str, verb: str) -> Subject:
        kind, where, reply = BODIES[role][verb], _braced(ROLE_PARAMS[role]), _title(role, "reply")
        schema = checking(self.struct(kind), _ALSO.get(kind, {}))
        if role == "test":
            schema["required"].remove("id")
            where, reply = (f".{CLOCK}", "ClockReply") if kind is AdvanceClock else (where, "OperatorReply")
        body = self.add(_title(role, verb, "request"), schema)
        return Subject(role, verb, f"{PREFIX}{role}{where}.{verb}", summary(kind), body, reply)

    def _query(self, query: Endpoint) -> Subject:
        name, prefix = query.name, _title(query.name) if query.is_own else ""
        body = self.add(_title("query", name, "request"), self.struct(query.request, prefix))
        reply = self.add(_title("query", name, "reply"), _with_ok(self.struct(query.reply, prefix)))
        address = f"{PREFIX}query.{name}{_braced(query.params)}"
        return Subject("query", name, address, summary(query.reply), body, reply)

    def _event(self, kind: type[Event]) -> Subject:
        name = self.add(kind.__name__, self.struct(kind))
        stream = "account.{player}" if issubclass(kind, AccountEvent) else "table.{table}"
        body = self.add(f"{name}CloudEvent", _cloud_event({"const": PREFIX + name}, name))
        return Subject("event", name, f"{PREFIX}event.{stream}.{name}", summary(kind), body)

    def _wallet(self, verb: str, kind: type[Struct]) -> Subject:
        body = self.add(_title("wallet", verb, "request"), self.struct(kind))
        reply = self.add("WalletAnswer", self.struct(wallet.WalletAnswer))
        return Subject("wallet", verb, f"{PREFIX}wallet.{{player}}.{verb}", summary(kind), body, reply)

    def _add_replies(self) -> None:
        common = _with_ok(self.struct(CommandReply))
        replies = [
            self.add(_title(role, "reply"), with_fields(common, self.struct(kind)["properties"]))
            for role, kind in (*ROLE_REPLIES.items(), ("clock", ClockReply))
        ]
        self.add("CommandReply", {"anyOf": [*map(ref, replies), ref("Refusal")]})
        problem = self.schemas.setdefault("Problem", self.struct(Problem))
        problem["properties"]["code"] |= {"examples": list(STATUS)}  # No enum: later releases add codes.
        # What no Struct can say: a listed table may be brief, and a layout may be cut to fit.
        listed = [ref("TableView"), ref(self.add("TableBrief", self.struct(TableBrief)))]
        self.schemas["QueryTablesReply"]["properties"]["tables"]["items"] = {"anyOf": listed}
        for name in ("QueryLayoutReply", "QueryTableReply", "TableView"):
            self.schemas[name]["properties"]["more_bets"] = common["properties"]["more_bets"]

    def _add_any_event(self) -> None:
        later, names = self.struct(Event), [kind.__name__ for kind in EVENT_TYPES]
        unknown = {"type": "string", "not": {"enum": names}}
        later["properties"]["type"] = described(unknown, "The event's type.")
        self.add("LaterEvent", later | {"description": _LATER})
        self.add("Event", {"oneOf": [*map(ref, names), ref("LaterEvent")]})
