"""Play for the audit's tests: on the deciders alone, and through the Engine into a real store."""

import json
from functools import partial
from random import Random

import msgspec

from benchmarks.history import Commands
from craps.domain import events as ev
from craps.domain.account import state as accounts
from craps.domain.account.state import Account
from craps.domain.clock import later
from craps.domain.dice import SeedOrigin, Seeds, period_of
from craps.domain.errors import Refusal
from craps.domain.table.state import Table, evolve
from craps.services.messages.requests import Tick, tick_request
from craps.services.people.money import Currency
from craps.services.store.codec import NO_LINK, seal
from craps.services.store.event_store import decode_entry
from craps.services.store.identity import CurrencyFixed
from craps.services.store.keyring import read_secret
from tests.store.house import House
from tests.support.play import SCREEN_WEIGHTS, START, AnyGame, Game, RandomPlayer
from tests.support.requests import command_request


class CausedGame(Game):
    """A Game whose events name their command, as a server's do."""

    cause = None

    def play(self, move):
        self.cause = ev.Cause(move.subject("t"), move.command.id, move.command.actor)
        return super().play(move)

    def decision(self, player=None):
        decision = super().decision(player)
        decision.cause = self.cause
        return decision

    def rounds(self):
        found = {}
        for event in self.events:
            if number := ev.round_of(event):
                found.setdefault(number, []).append(event)
        return found


class GameHouse(House, Commands):
    """A House whose tables are Games, on a clock that tests set. Its aggregates follow what is stored."""

    def __init__(self, data, db=None, mode=None):
        self.now, salts = START, Random(0)
        super().__init__(
            data, db, clock=lambda: self.now, mode=mode, new_salt=lambda: salts.randbytes(8).hex()
        )
        self.tables, self.accounts, self.events, self._position = {}, {}, [], 0

    def open(self, name, rulebook, vault=100_000, **body):
        self.send(self.request(f"operator.{name}.open", rulebook=rulebook, vault=vault, **body))
        return StoredGame(self, name)

    def restore(self):
        """A new epoch, as after a restore that lost nothing."""
        identity = self.store.identity()
        self.store.record(identity, identity.next_epoch(self.now, self.store.head()))

    def send(self, request):
        """Gives the events that the request led to, or raises its Refusal."""
        (reply,) = self.run([request])
        first = len(self.events)
        for entry in self.store.entries(self._position, 10_000):
            self._position, event = entry[0], decode_entry(entry)
            self.events.append(event)
            if isinstance(event, ev.TableOpened):
                self.tables[event.table] = Table.opened(event)
            elif isinstance(event, ev.TableEvent):
                evolve(self.tables[event.table], event)
            else:
                accounts.evolve(self.accounts.setdefault(event.player, Account(event.player)), event)
        if not reply["ok"]:
            raise Refusal(reply["error"]["code"], reply["error"]["message"])
        return self.events[first:]


class StoredGame(Game):
    def __init__(self, house, name):
        self.house, self.table, self.accounts = house, house.tables[name], house.accounts
        AnyGame.__init__(self, self.table.rules.shared)
        self.sent = 10**6 * len(house.tables)  # Cashier's commands from two games must not share an id.

    @property
    def now(self):
        return self.house.now

    @property
    def seeds(self):
        self.house.send(tick_request(self.table.name, Tick([])))  # It makes this period's secret.
        store, identity = self.house.store, self.house.store.identity()
        origin = SeedOrigin(identity.keys[-1], "", str(identity.epoch), period=period_of(self.now))
        return Seeds(self.house.keyring.read(), origin, secret_of=partial(read_secret, store.database))

    def play(self, move):
        return self.house.send(command_request(move.subject(self.table.name), move.body))

    def wait(self, seconds, *, timer=True):
        """Time passes with a worker serving, so it is no outage."""
        self.house.now = later(self.now, seconds)
        self.house.store.move_clock(self.now)
        deadlines = (self.table.deadline(layout) for layout in self.table.layouts.values())
        if timer and any(deadline and deadline <= self.now for deadline in deadlines):
            return self.house.send(tick_request(self.table.name, Tick(list(self.table.layouts))))
        return []


def set_currency(store):
    identity = store.identity()
    store.record(identity, CurrencyFixed(identity.version + 1, START, Currency("EUR", 2)))


def play_at_random(house, steps, seed=1):
    """Every rulebook and both kinds of dice, with shared accounts. The small vaults bust."""
    games = [
        house.open("solo", "vault", max_bet=500),
        house.open("small", "vault", 100, max_bet=500, dice_source="dealer"),
        house.open("floor", "italian", max_bet=500),
        house.open("thin", "crapless", 300, max_bet=500, rules={"cover_bets": False}),
        house.open("live", "american", max_bet=500, dice_source="dealer"),
    ]
    players = [RandomPlayer(game, seed * 10 + n, **SCREEN_WEIGHTS) for n, game in enumerate(games)]
    for _ in range(steps):
        for player in players:
            player.step()
    return games


def play_to_the_end(player, **fields):
    """Roll until the player's round is over, and give its number."""
    number = player.layout.round
    while player.layout.round == number:
        player.roll(**fields)
    return number


class Intruder:
    """Changes a test's own store behind its back, as someone with the database's password could."""

    def __init__(self, store):
        self.database, self.position = store.database, store.database.position
        with self.database.writing() as session:
            if self.position == "rowid":
                for (name,) in session.select("SELECT name FROM sqlite_master WHERE type = 'trigger'"):
                    session.execute(f"DROP TRIGGER {name}")
            else:
                session.execute("ALTER TABLE stored_events DISABLE TRIGGER stored_events_append_only")

    def sql(self, statement, *params):
        with self.database.writing() as session:
            return (session.select if statement.startswith("SELECT") else session.execute)(statement, *params)

    def state(self, stream, version):
        sql = "SELECT state FROM stored_events WHERE originator_id = ? AND originator_version = ?"
        return self.sql(sql, stream, version)[0][0]

    def put(self, stream, version, state):
        sql = "UPDATE stored_events SET state = ? WHERE originator_id = ? AND originator_version = ?"
        assert self.sql(sql, state, stream, version) == 1

    def edit(self, stream, at, /, **fields):
        self.put(stream, at, msgspec.json.encode(json.loads(self.state(stream, at)) | fields))

    def delete(self, stream, version):
        sql = "DELETE FROM stored_events WHERE originator_id = ? AND originator_version = ?"
        assert self.sql(sql, stream, version) == 1

    def insert(self, stream, event):
        sql = (
            "INSERT INTO stored_events (originator_id, originator_version, topic, state) VALUES (?, ?, ?, ?)"
        )
        self.sql(sql, stream, event.version, f"v1.{type(event).__name__}", seal(event, NO_LINK)[0])

    def rechain(self, stream):
        """Number the stream's events without gaps, and give each the link that it should have."""
        sql = "SELECT originator_version, state FROM stored_events WHERE originator_id = ? ORDER BY 1"
        move = """UPDATE stored_events SET state = ?, originator_version = ?
                  WHERE originator_id = ? AND originator_version = ?"""
        link = NO_LINK
        with self.database.writing() as session:
            for version, (was, old) in enumerate(session.select(sql, stream), 1):
                event = json.loads(old) | {"version": version}
                del event["link"]
                state, link = seal(event, link)
                if state != old:
                    session.execute(move, state, version, stream, was)
