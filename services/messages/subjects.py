"""The subjects of the wire contract, and the command that each one carries."""

from typing import Final

from ...domain import commands as cmd
from ...domain.catalog import CATALOG
from ...domain.subjects import PREFIX as PREFIX
from ...domain.subjects import ROLE_PARAMS as ROLE_PARAMS
from .controls import AdvanceClock

STREAM: Final = "CRAPS_EVENTS"
BODIES: Final[dict[str, dict[str, type[cmd.Command]]]] = {
    role: {row.verb: row.body for row in CATALOG if row.role == role}
    for role in dict.fromkeys(row.role for row in CATALOG)
}
BODIES["test"]["advance"] = AdvanceClock
# What every store serves. The test controls have subscribers only on a test store.
COMMANDS: Final = {role: verbs for role, verbs in BODIES.items() if role != "test"}
