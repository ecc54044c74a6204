"""craps.services.store.events, as released."""

from ...services.store.event_store import (
    FORMAT,
    OUTAGE_SECONDS,
    RECEIPT_TOPIC,
    Entry,
    account_stream,
    decode_entry,
    shared_rules,
    table_stream,
)
from ...services.store.event_store import EventStore as Store

__all__ = [
    "FORMAT",
    "OUTAGE_SECONDS",
    "RECEIPT_TOPIC",
    "Entry",
    "Store",
    "account_stream",
    "decode_entry",
    "shared_rules",
    "table_stream",
]
