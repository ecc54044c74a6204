"""Every scenario is played twice: on the deciders alone, and over NATS against `craps serve`."""

import asyncio
from functools import partial

import nats
import pytest

from tests.scenarios.remote import RemoteGame
from tests.support.play import Game
from tests.support.servers import Backend


@pytest.fixture(scope="package")
def over_nats(tmp_path_factory):
    with Backend(tmp_path_factory.mktemp("scenarios") / "data") as backend:
        loop = asyncio.new_event_loop()
        connection = loop.run_until_complete(nats.connect(backend.url))

        def request(subject, body):
            return loop.run_until_complete(connection.request(subject, body, timeout=20)).data

        yield partial(RemoteGame, request)
        loop.run_until_complete(connection.close())
        loop.close()


@pytest.fixture(params=["deciders", "nats"])
def table(request):
    """Opens a table: a rulebook's name, then its settings. The dice are the dealer's unless one says so."""
    return Game if request.param == "deciders" else request.getfixturevalue("over_nats")
