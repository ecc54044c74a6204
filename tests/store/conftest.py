import pytest

from craps.services.store import opened


@pytest.fixture
def store(tmp_path, db_url):
    with opened(tmp_path, db_url, create=True) as (store, _):
        yield store
