"""Before a restore in place: is another copy of the store being served?

A new epoch would make this copy the newest, and so the one that the deployment turns to.
"""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ..bus.access import connect
from ..bus.connection import Connection
from ..followers.relay.claim import RIVAL, Standing, is_copy, listen_for_workers
from ..runtime.errors import SetupError
from ..runtime.settings import NatsAccess
from ..store import EventStore, ReadModelStore, opened


def running_workers(access: NatsAccess, data: Path, db: str | None) -> list[Standing] | None:
    """None if there is no NATS to ask. Raises SetupError if it is out of reach."""
    with opened(data, db) as (store, read_models):
        # If this store's last worker saw another copy, ask on the NATS where it saw it.
        met_at = (
            read_models.bookmark("nats") if read_models.exists() and read_models.bookmark(RIVAL) else None
        )
        namespace = access.namespace or store.identity().mode.namespace
    access = replace(access, urls=access.urls or met_at or (), namespace=namespace)
    if not access.urls:
        return None

    async def listen() -> list[Standing]:
        await connect(connection := Connection(access), access, "craps restore", wait_seconds=2)
        async with connection:
            return await listen_for_workers(connection)

    return asyncio.run(listen())


def refuse_if_another_copy_is_served(
    store: EventStore, read_models: ReadModelStore, workers: Sequence[Standing] | None
) -> None:
    """`workers` are those just heard on NATS. Without them, it goes by what this store's last worker saw."""
    ours = Standing(str(store.identity().epoch), store.database.description, store.last_pulse())
    if workers is None:
        other = read_models.bookmark(RIVAL) if read_models.exists() else None
    else:
        # A plain copy has our epoch, but its heartbeat has gone on without us.
        copies = (one for one in workers if one.serving and is_copy(one, ours))
        other = next(
            (str(one) for one in copies if one.epoch != ours.epoch or one.heartbeat > ours.heartbeat), None
        )
    if other:
        look_again = ", or give --nats to look again" if workers is None else ""
        raise SetupError(
            f"another copy of this store is being served, {other}, and a new epoch in {ours} would put it "
            f"out of use: check --db and --data first. If they are right, stop its workers{look_again}. "
            "--force goes ahead anyway"
        )
