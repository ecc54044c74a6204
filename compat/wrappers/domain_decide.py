"""craps.domain.decide, as released."""

from ...domain.catalog import BY_BODY
from ...domain.commands import Command
from ...domain.events import TableEvent
from ...domain.table.decision import Decision

__all__ = ["decide"]


def decide(decision: Decision, command: Command) -> list[TableEvent]:
    return decision.carry_out(BY_BODY[type(command)].decide, command)
