"""The API's description, from the Structs. In AsyncAPI 3's words, we receive requests and send events."""

import json
import re
from collections.abc import Sequence
from typing import Final

from ...projections.model import ReadModel
from ..messages.subjects import STREAM
from ..runtime.settings import DEFAULT_PORT
from . import pages
from .schemas import DEFINITIONS, Schema, ref
from .wire import CLOUD_EVENT, Subject, Wire

_PARAM: Final = re.compile(r"{(\w+)}")
_NAME: Final = "1 to 64 of A-Z, a-z, 0-9, _ and -. Case matters."
_ABOUT: Final = (
    "Commands and queries are NATS requests with JSON bodies. One command `id` on one subject has one "
    f"outcome, so send it again until it is answered. Events are CloudEvents in the stream {STREAM}. "
    "Later releases may add subjects, fields, event types and error codes: pass over those you do not know."
)


def _to(*path: str) -> Schema:
    return {"$ref": "/".join(["#", *path])}


def _message(payload: str, headers: str) -> Schema:
    message = {"name": payload, "payload": ref(payload)}
    return message if payload.startswith("Wallet") else message | {"headers": ref(headers)}


def _channel(subject: Subject) -> Schema:
    messages = {subject.body: _to("components/messages", subject.body)}
    params = {name: _to("components/parameters", name) for name in _PARAM.findall(subject.address)}
    return {"address": subject.address, "messages": messages} | ({"parameters": params} if params else {})


def _answers(reply: str) -> tuple[str, ...]:
    return (reply,) if reply == "WalletAnswer" else (reply, "Refusal")


def _operation(id: str, subject: Subject) -> Schema:
    operation = {
        "action": "send" if subject.group in ("event", "wallet") else "receive",
        "description": subject.summary,
        "tags": [{"name": subject.group}],
        "channel": _to("channels", id),
        "messages": [_to("channels", id, "messages", subject.body)],
    }
    if subject.reply is None:
        return operation
    inbox = f"channels/{subject.reply}Inbox"
    replies = [_to(inbox, "messages", name) for name in _answers(subject.reply)]
    return operation | {"reply": {"channel": _to(inbox), "messages": replies}}


def _inbox(reply: str) -> Schema:
    """One for each kind of reply: tools copy a channel's every message into each operation that names it."""
    return {
        "address": None,
        "description": "The request's reply subject. It must start with _INBOX, or the request is dropped.",
        "messages": {name: _to("components/messages", name) for name in _answers(reply)},
    }


def _asyncapi(wire: Wire) -> Schema:
    subjects = {f"{subject.group}_{subject.name}": subject for subject in wire.subjects}
    replies = {s.reply: _message(s.reply, "ReplyHeaders") for s in wire.subjects if s.reply}
    inboxes = {f"{reply}Inbox": _inbox(reply) for reply in replies}
    replies["Refusal"] = _message("Refusal", "RefusalHeaders")
    requests = {s.body: _message(s.body, "RequestHeaders") for s in wire.subjects if s.reply}
    structured = {"contentType": CLOUD_EVENT}
    events = {s.body: _message(s.body, "EventHeaders") | structured for s in wire.subjects if not s.reply}
    params = sorted({param for subject in wire.subjects for param in _PARAM.findall(subject.address)})
    whole = {
        "asyncapi": "3.0.0",
        "info": {"title": "craps-backend", "version": "1", "description": _ABOUT},
        "defaultContentType": "application/json",
        "servers": {"local": {"host": f"127.0.0.1:{DEFAULT_PORT}", "protocol": "nats"}},
        "channels": {id: _channel(subject) for id, subject in subjects.items()} | inboxes,
        "operations": {id: _operation(id, subject) for id, subject in subjects.items()},
        "components": {
            "parameters": {name: {"description": f"The {name}: {_NAME}"} for name in params},
            "messages": requests | replies | events,
            "schemas": dict(sorted(wire.schemas.items())),
        },
    }
    moved: Schema = json.loads(json.dumps(whole).replace(DEFINITIONS, "#/components/schemas/"))
    return moved


def files(own: Sequence[ReadModel] = ()) -> dict[str, str]:
    """The text of every generated file, by name."""
    wire = Wire(own)
    documents = {"asyncapi.json": _asyncapi(wire), "schemas.json": wire.bundle()}
    texts = {name: json.dumps(one, indent=2, ensure_ascii=False) + "\n" for name, one in documents.items()}
    return texts | pages.write(wire)
