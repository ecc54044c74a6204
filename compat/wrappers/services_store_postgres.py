"""craps.services.store.postgres, as released."""

from ...services.store.postgres import PostgresReadModels
from ...services.store.postgres_log import PostgresEventLog

__all__ = ["Postgres"]


class Postgres(PostgresEventLog, PostgresReadModels):
    def __init__(self, url: str, *, durable: bool, patient: bool = False) -> None:
        self.durable = durable
        super().__init__(url, patient=patient)

    def fold_log_in_background(self) -> None:
        self.checkpoint_in_background()
