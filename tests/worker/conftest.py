import pytest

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
