import pytest

from craps.services.store import opened
from tests.projections.casino import random_casino


@pytest.fixture
def stored(tmp_path, db_url):
    """An empty store and its read models, on each database."""
    with opened(tmp_path, db_url, create=True) as (store, read_models):
        read_models.prepare(store)
        yield store, read_models


@pytest.fixture(scope="session")
def played():
    """Random play to read and never to change. `played.again().save(store)` stores it."""
    return random_casino()
