from contextlib import ExitStack

import pytest

from craps.services.engine import Engine
from craps.services.store import open_store
from craps.services.store.keyring import Keyring
from tests.support.play import RULEBOOKS, START
from tests.support.requests import command_request
from tests.traps.guards import Trap


@pytest.fixture(params=["guarded", "unguarded"])
def trap(request):
    return Trap(request.param == "guarded")


class Bank:
    """A real store with an engine on it."""

    def __init__(self, folder, db, timeouts):
        self.folder, self.keyring = folder, Keyring(folder, "ab" * 32)
        self.store, self.read_models = open_store(folder, db, create=True, timeouts=timeouts)
        self.keyring.unlock(self.store, START)
        self.read_models.prepare(self.store)
        self.engine = Engine(self.store, RULEBOOKS, self.keyring.read, lambda: START)

    def send(self, subject, body):
        return self.engine.run([command_request(f"craps.v1.{subject}", body.encode())])[0]

    def deposit(self, id):
        return self.send("cashier.ann.deposit", f'{{"id":"{id}","amount":10}}')


@pytest.fixture
def new_bank(tmp_path_factory):
    with ExitStack() as stack:

        def new(db=None, *, timeouts=True):
            bank = Bank(tmp_path_factory.mktemp("bank"), db, timeouts)
            stack.callback(bank.store.close)
            stack.callback(bank.read_models.close)
            return bank

        yield new
