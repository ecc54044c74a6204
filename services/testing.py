"""Fixtures for your own tests. In conftest.py: `pytest_plugins = ["craps.services.testing"]`."""

from collections.abc import Iterator

import pytest

from .sandbox import Sandbox

__all__ = ["Sandbox", "craps_backend", "shared_craps_backend"]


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
