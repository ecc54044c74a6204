"""craps.services.queries, as released."""

from ...services.queries.registry import (
    Endpoint,
    Sources,
    endpoints,
    query_route,
    receipt,
    round_audit,
    statement,
)

__all__ = ["Endpoint", "Sources", "endpoints", "query_route", "receipt", "round_audit", "statement"]
