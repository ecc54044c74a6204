from contextlib import ExitStack

import pytest

from tests.store.house import House
from tests.support.servers import Backend
from tests.worker.caller import Caller


@pytest.fixture(scope="session")
def backend(tmp_path_factory):
    """`craps serve` on SQLite with its own NATS. Tests share it, so each uses names of its own."""
    data = tmp_path_factory.mktemp("shared") / "data"
    with Backend(data, args=("--log-level", "debug"), http=True) as backend:
        yield backend


@pytest.fixture(scope="session")
def caller(backend):
    with Caller(backend.url) as caller:
        yield caller


@pytest.fixture
def new_house(tmp_path):
    """Makes or opens the store in the folder of this name. All of them share one seed key."""
    with ExitStack() as stack:
        yield lambda name, db=None, **more: stack.enter_context(House(tmp_path / name, db, "5a" * 32, **more))
