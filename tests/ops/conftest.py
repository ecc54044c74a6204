import pytest

from tests.store.house import House


@pytest.fixture
def house(tmp_path, db_url):
    with House(tmp_path / "old", db_url) as house:
        yield house


@pytest.fixture
def embedded(tmp_path):
    with House(tmp_path / "old") as house:
        yield house
