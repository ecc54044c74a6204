import re

import psycopg
import pytest

from craps.services import cli
from tests.audit.house import GameHouse


@pytest.fixture
def house(tmp_path, same_dice):
    with GameHouse(tmp_path) as house:
        yield house


@pytest.fixture
def craps(monkeypatch, capsys):
    """The command line, in this process. Gives the exit status, the output and the errors."""

    def run(*args):
        monkeypatch.setattr("sys.argv", ["craps", *map(str, args)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        out, err = capsys.readouterr()
        return stopped.value.code, re.sub(r" +", " ", out), err

    return run


@pytest.fixture(scope="session")
def audit_database(postgres):
    return postgres.new_database()


@pytest.fixture(params=["sqlite", "postgres"])
def db_url(request):
    """One PostgreSQL database, emptied for each test: that is far quicker than making another."""
    if request.param == "sqlite":
        return None
    url = request.getfixturevalue("audit_database")
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return url
