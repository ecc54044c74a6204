import uuid

import nats
import pytest

from craps.services.testing import craps_backend, shared_craps_backend  # noqa: F401


@pytest.fixture
async def craps(shared_craps_backend):  # noqa: F811
    async with shared_craps_backend.client() as client:
        yield client


@pytest.fixture
async def raw(shared_craps_backend):  # noqa: F811
    connection = await nats.connect(shared_craps_backend.url)
    yield connection
    await connection.close()


@pytest.fixture
async def ann(craps):
    """The name of a new player with 1,000."""
    name = f"ann-{uuid.uuid4().hex[:8]}"
    await craps.cashier(name).deposit(1000)
    return name


@pytest.fixture
def new_table(craps):
    async def open_table(rulebook="vault", **terms):
        name = f"table-{uuid.uuid4().hex[:8]}"
        await craps.operator(name).open(rulebook, 100_000, **terms)
        return name

    return open_table
