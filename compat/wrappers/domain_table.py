"""craps.domain.table, as released."""

from ...domain.table.state import Status, Table, evolve, status_of, unknown_table

__all__ = ["Status", "Table", "evolve", "status_of", "unknown_table"]
