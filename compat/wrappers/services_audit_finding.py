"""craps.services.audit.finding, as released."""

from ...services.audit.round_query import answer_round, is_json
from ...services.audit.round_reader import as_bytes, audit_round, read_record

__all__ = ["answer_round", "as_bytes", "audit_round", "is_json", "read_record"]
