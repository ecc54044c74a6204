"""Every scenario is played twice: on the deciders alone, and over NATS against `craps serve`."""

from functools import partial

import pytest

from tests.scenarios.remote import RemoteGame, connected
from tests.support.play import Game
from tests.support.servers import Backend


@pytest.fixture(scope="package")
def over_nats(tmp_path_factory):
    with Backend(tmp_path_factory.mktemp("scenarios") / "data") as backend, connected(backend.url) as request:
        yield partial(RemoteGame, request)


@pytest.fixture(params=["deciders", "nats"])
def table(request):
    """Opens a table: a rulebook's name, then its settings. The dice are the dealer's unless one says so."""
    return Game if request.param == "deciders" else request.getfixturevalue("over_nats")
