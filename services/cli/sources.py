"""Where a command that only reads gets its answer: from the store itself, or from a server over NATS."""

import os
from pathlib import Path


def over_nats(data: Path, db: str | None, nats: str | None) -> bool:
    """Yes if --nats was typed, or if there is no store to read and none was named.

    CRAPS_NATS alone does not decide: it is set for every command, also on the machine that has the store.
    """
    from ..runtime.settings import DEFAULT_DATA
    from ..store import EVENTS_FILE

    if nats and nats != os.environ.get("CRAPS_NATS"):
        return True
    return not db and data == Path(DEFAULT_DATA) and not (data / EVENTS_FILE).exists()
