"""A real store with a few rounds in it, and an engine on it, in this process."""

from itertools import count

from craps.services.engine import Engine
from craps.services.store import open_store
from craps.services.store.keyring import Keyring
from tests.fuzz.inputs import opening_moves
from tests.support.play import RULEBOOKS, START
from tests.support.requests import command_request


class Played:
    def __init__(self, folder, db=None):
        self.store, self.read_models = open_store(folder, db, create=True, timeouts=False)
        self.keyring, salts = Keyring(folder, "ab" * 32), count()
        self.keyring.unlock(self.store, START)
        self.engine = Engine(
            self.store, RULEBOOKS, self.keyring.read, lambda: START, lambda: str(next(salts))
        )
        self.engine.run([command_request(*move) for move in opening_moves()])
        self.read_models.catch_up(self.store)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.store.close()
        self.read_models.close()
