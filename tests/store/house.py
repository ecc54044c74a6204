"""The real engine on a real store, with no NATS, and the moves that it shares with a caller over NATS."""

import json
import time
import uuid

from craps.services.engine import Engine
from craps.services.people.rulebook_files import load_rulebooks
from craps.services.runtime.clock import now as wall_clock
from craps.services.store import open_store
from craps.services.store.keyring import Keyring
from tests.support.requests import command_request

PASS_LINE = [{"kind": "pass_line", "amount": 10}]


def new_name(prefix="x"):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


def until(condition, seconds=30):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not so within {seconds} seconds"
        time.sleep(0.02)
    return value


def code_of(reply):
    return "ok" if reply["ok"] else reply["error"]["code"]


def types_of(events):
    return [event["type"] for event in events]


def whole_log(store):
    return store.entries(0, 10**6, everything=True)


def events_of(store, table):
    return [json.loads(state) for state in store.stream(f"t:{table}")]


class Moves:
    def must(self, subject, **body):
        reply = self.command(subject, **body)
        assert reply["ok"], reply
        return reply

    def player(self, amount=1000):
        name = new_name("p")
        self.must(f"cashier.{name}.deposit", amount=amount)
        return name

    def table(self, **options):
        name = new_name("t")
        self.must(f"operator.{name}.open", **{"rulebook": "vault", "vault": 100_000} | options)
        return name

    def bet(self, player, table, **more):
        return self.must(f"player.{player}.{table}.bet", bets=PASS_LINE, **more)

    def set_point(self, player, table):
        """Play with fair dice until the puck is on. Gives the layout."""
        while True:
            self.bet(player, table)
            layout = self.must(f"player.{player}.{table}.roll")["layout"]
            if layout["point"]:
                return layout

    def finish_round(self, player, table):
        """Gives the RoundEnded."""
        while True:
            for event in self.must(f"player.{player}.{table}.roll")["events"]:
                if event["type"] == "RoundEnded":
                    return event


class House(Moves):
    def __init__(self, data, db=None, seed_key=None, clock=wall_clock, mode=None, **hooks):
        data.mkdir(parents=True, exist_ok=True)
        self.data, self.db = data, db
        self.where = ("--data", data, *(("--db", db) if db else ()))
        self.keyring = Keyring(data, seed_key)
        self.store, self.read_models = open_store(data, db, create=True)
        try:
            self.store.upgrade()
            self.keyring.unlock(self.store, clock(), mode)
        except BaseException:
            self.__exit__()
            raise
        self.engine = Engine(self.store, load_rulebooks(None), self.keyring.read, clock, **hooks)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.store.close()
        self.read_models.close()

    def together(self, commands):
        requests = [
            command_request(f"craps.v1.{subject}", json.dumps({"id": new_name()} | body).encode())
            for subject, body in commands
        ]
        return [json.loads(reply.body) for reply in self.engine.run(requests)]

    def command(self, subject, **body):
        return self.together([(subject, body)])[0]
