"""craps.services.answering, as released."""

from ...services.queries.freshness import FRESH_SECONDS, NUDGE
from ...services.queries.handler import ANSWER_SECONDS, MAX_WAITING, log
from ...services.queries.handler import QueryHandler as Answerer

__all__ = ["ANSWER_SECONDS", "FRESH_SECONDS", "MAX_WAITING", "NUDGE", "Answerer", "log"]
