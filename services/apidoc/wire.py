"""Every subject, with the schemas of what goes over it."""

from collections.abc import Sequence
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
from .envelopes import FIXED, cloud_event, with_ok
from .schemas import Definitions, Schema, checking, described, for_generators, ref, summary, with_fields

TOLD: Final = {role: kind.__struct_fields__ for role, kind in ROLE_REPLIES.items()}
_LATER: Final = "An event of a type that a later release adds. Count its `version`, and pass over the rest."
_TRUE: Final = {"const": True}
_NULL: Final = {"type": "null"}
_SET: Final = {"not": _NULL}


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
        self.schemas |= FIXED | {"Expect": checking(self.schemas["Expect"], _ALSO[Expect])}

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
        reply = self.add(_title("query", name, "reply"), with_ok(self.struct(query.reply, prefix)))
        address = f"{PREFIX}query.{name}{_braced(query.params)}"
        return Subject("query", name, address, summary(query.reply), body, reply)

    def _event(self, kind: type[Event]) -> Subject:
        name = self.add(kind.__name__, self.struct(kind))
        stream = "account.{player}" if issubclass(kind, AccountEvent) else "table.{table}"
        body = self.add(f"{name}CloudEvent", cloud_event({"const": PREFIX + name}, name))
        return Subject("event", name, f"{PREFIX}event.{stream}.{name}", summary(kind), body)

    def _wallet(self, verb: str, kind: type[Struct]) -> Subject:
        body = self.add(_title("wallet", verb, "request"), self.struct(kind))
        reply = self.add("WalletAnswer", self.struct(wallet.WalletAnswer))
        return Subject("wallet", verb, f"{PREFIX}wallet.{{player}}.{verb}", summary(kind), body, reply)

    def _add_replies(self) -> None:
        common = with_ok(self.struct(CommandReply))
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
