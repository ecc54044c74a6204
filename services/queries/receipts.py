"""The outcome of an earlier command."""

from typing import Final

from msgspec import Raw

from ...domain.errors import Refusal
from ..engine.receipts import recall, receipt_stream
from ..messages.replies import AskReceipt, Receipt
from ..messages.requests import command_route
from .endpoint import Endpoint, Sources


def receipt(sources: Sources, ask: AskReceipt) -> Receipt:
    route = command_route(ask.subject)
    found = sources.store.read(receipt_stream(route.subject, ask.id))
    if not found:
        raise Refusal("unknown_receipt", f"no command with this id has an outcome on {route.subject}")
    return Receipt(Raw(recall(sources.store, route, found[0])[1].body))


ENDPOINTS: Final = (Endpoint("receipt", (), AskReceipt, Receipt, receipt),)
