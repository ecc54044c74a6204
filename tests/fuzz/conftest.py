import pytest

from tests.fuzz.played import Played


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def played(request, tmp_path_factory):
    db = None if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()
    with Played(tmp_path_factory.mktemp("played"), db) as played:
        yield played
