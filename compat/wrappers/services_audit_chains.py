"""What craps.services.audit.chains has lost since its release."""

from ...services.audit.chains import ChainCheck
from ...services.audit.problems import Problems
from ...services.store import EventStore

__all__ = ["check_chains"]


def check_chains(store: EventStore, head: int) -> Problems:
    return ChainCheck(store, head).finish()
