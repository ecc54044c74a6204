"""The pytest fixtures."""

from collections.abc import Iterator

import pytest

from .sandbox import Sandbox


@pytest.fixture
def craps_backend() -> Iterator[Sandbox]:
    """A real, empty backend for this test alone. It has `url`, `client()`, `data` and `log`."""
    with Sandbox() as backend:
        yield backend


@pytest.fixture(scope="session")
def shared_craps_backend() -> Iterator[Sandbox]:
    """One backend for the whole session, which is quicker. Give each test its own tables and players."""
    with Sandbox() as backend:
        yield backend
