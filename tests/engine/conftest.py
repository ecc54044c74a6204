import pytest

from tests.support.servers import Backend, NatsServer
from tests.worker.caller import Caller

MAX_PAYLOAD = 65_536


@pytest.fixture(scope="package")
def backend(tmp_path_factory):
    """A test store, on a NATS server with a small max_payload. Tests share it, each with its own names."""
    folder = tmp_path_factory.mktemp("engine")
    with (
        NatsServer(folder / "nats", f"max_payload: {MAX_PAYLOAD}") as nats,
        Backend(folder / "data", nats.url, args=("--test-controls",)) as backend,
    ):
        yield backend


@pytest.fixture(scope="package")
def caller(backend):
    with Caller(backend.url) as caller:
        yield caller
