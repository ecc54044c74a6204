"""craps.services.audit.record, as released."""

from ...services.audit.round_record import MAX_PROBLEMS, UNREADABLE, Checked, Record, check

__all__ = ["MAX_PROBLEMS", "MAX_ROUND_EVENTS", "UNREADABLE", "Checked", "Record", "check"]

MAX_ROUND_EVENTS = 100_000  # Nothing is held to it: a round of any size can be audited.
