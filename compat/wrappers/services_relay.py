"""craps.services.relay, as released."""

from ...services.relay.cloudevents import Message, cloud_event
from ...services.relay.outbox import (
    BATCH_BYTES,
    BATCH_EVENTS,
    EventStream,
    MismatchError,
    Relay,
    StreamError,
    Tail,
    published_through,
)

__all__ = [
    "BATCH_BYTES",
    "BATCH_EVENTS",
    "EventStream",
    "Message",
    "MismatchError",
    "Relay",
    "StreamError",
    "Tail",
    "cloud_event",
    "published_through",
]
