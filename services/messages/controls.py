"""The test control that is no table's command: moving the clock."""

from typing import Annotated, Final

from msgspec import Meta, Struct

from ...domain.clock import Time
from ...domain.commands import Command
from ...domain.meanings import means

MAX_ADVANCE_SECONDS: Final = 10**9
CLOCK: Final = "clock"  # It stands where the other test control has a table.


class AdvanceClock(Command, frozen=True):
    """On a test store only: move the time on. It is answered once everything that fell due has happened."""

    seconds: Annotated[float, Meta(ge=0, le=MAX_ADVANCE_SECONDS), means("How far.")]


class ClockReply(Struct, frozen=True):
    now: Annotated[Time, means("The time that the clock was moved to. It runs on from there.")]
