"""The pytest fixtures."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import pytest

from .sandbox import Sandbox


@pytest.fixture
def craps_backend() -> Iterator[Sandbox]:
    """A real, empty backend for this test alone. It has `url`, `client()`, `dice()` and `advance()`."""
    with Sandbox(test_controls=True) as backend:
        yield backend


@pytest.fixture
def new_craps_backend() -> Iterator[Callable[..., Sandbox]]:
    """Starts backends for this test from the Sandbox's arguments, as in `new_craps_backend(wallet=True)`."""
    with ExitStack() as started:

        def start(*flags: str, test_controls: bool = True, **options: Any) -> Sandbox:
            return started.enter_context(Sandbox(*flags, test_controls=test_controls, **options))

        yield start


@pytest.fixture(scope="session")
def shared_craps_backend() -> Iterator[Sandbox]:
    """One backend for the whole session, which is quicker. Give each test its own tables and players."""
    with Sandbox(test_controls=True) as backend:
        yield backend
