"""The pytest fixtures."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import Any

import pytest

from .sandbox import Sandbox


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("craps_projections", "A folder of your own read models, for the craps backends.", "paths")


def _sandbox(config: pytest.Config, *flags: str, **options: Any) -> Sandbox:
    with suppress(ValueError, IndexError):  # The fixtures may be imported without the plug-in.
        options.setdefault("projections", config.getini("craps_projections")[0])
    return Sandbox(*flags, **{"test_controls": True, **options})


@pytest.fixture
def craps_backend(pytestconfig: pytest.Config) -> Iterator[Sandbox]:
    """A real, empty backend for this test alone. It has `url`, `client()`, `dice()` and `advance()`."""
    with _sandbox(pytestconfig) as backend:
        yield backend


@pytest.fixture
def new_craps_backend(pytestconfig: pytest.Config) -> Iterator[Callable[..., Sandbox]]:
    """Starts backends for this test from the Sandbox's arguments, as in `new_craps_backend(wallet=True)`."""
    with ExitStack() as started:
        yield lambda *flags, **options: started.enter_context(_sandbox(pytestconfig, *flags, **options))


@pytest.fixture(scope="session")
def shared_craps_backend(pytestconfig: pytest.Config) -> Iterator[Sandbox]:
    """One backend for the whole session, which is quicker. Give each test its own tables and players."""
    with _sandbox(pytestconfig) as backend:
        yield backend
