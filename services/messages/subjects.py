"""The command that each subject carries: the domain's, and the test control that moves the clock."""

from typing import Annotated, Final

from msgspec import Meta, Struct

from ...domain.catalog import CATALOG
from ...domain.clock import Time
from ...domain.commands import Command
from ...domain.meanings import means
from ...domain.subjects import PREFIX as PREFIX
from ...domain.subjects import ROLE_PARAMS as ROLE_PARAMS

MAX_ADVANCE_SECONDS: Final = 10**9
CLOCK: Final = "clock"  # It stands where the other test control has a table.


class AdvanceClock(Command, frozen=True):
    """On a test store only: move the time on. It is answered once everything that fell due has happened."""

    seconds: Annotated[float, Meta(ge=0, le=MAX_ADVANCE_SECONDS), means("How far.")]


class ClockReply(Struct, frozen=True):
    now: Annotated[Time, means("The time that the clock was moved to. It runs on from there.")]


STREAM: Final = "CRAPS_EVENTS"
BODIES: Final[dict[str, dict[str, type[Command]]]] = {
    role: {row.verb: row.body for row in CATALOG if row.role == role}
    for role in dict.fromkeys(row.role for row in CATALOG)
}
BODIES["test"]["advance"] = AdvanceClock
# What every store serves. The test controls have subscribers only on a test store.
COMMANDS: Final = {role: verbs for role, verbs in BODIES.items() if role != "test"}
