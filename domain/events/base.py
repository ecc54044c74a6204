"""What every event has."""

from typing import Annotated

from msgspec import Struct

from ..clock import Time
from ..meanings import means


class Cause(Struct, frozen=True, omit_defaults=True, gc=False):
    """The command behind an event."""

    subject: Annotated[str, means("The command's subject.")]
    id: Annotated[str, means("The command's id.")]
    actor: Annotated[str | None, means("The command's `actor`.")]
    traceparent: Annotated[str | None, means("The W3C trace context of the command.")] = None


class Event(Struct, frozen=True, omit_defaults=True, tag=True, tag_field="type", gc=False):
    version: Annotated[int, means("Its place in its table's or account's stream: 1, 2, 3, without gaps.")]
    at: Annotated[Time, means("When it was decided. All of one command's events have the same time.")]
    cause: Annotated[Cause | None, means("The command behind it; null if the house acted, as on a timer.")]
