"""Tables that share their accounts, played on the deciders and stored as a server would store them."""

import random
from functools import cache

from msgspec.structs import replace

from craps.domain import events as ev
from craps.domain.clock import later
from craps.domain.context import Context
from craps.domain.house import Doubts
from craps.domain.table.operating import open_table
from craps.domain.table.state import Table, evolve
from craps.domain.table.upkeep import Outage
from craps.services.store.codec import NO_LINK, TOPICS, seal
from craps.services.store.database import NewRow
from craps.services.store.event_store import account_stream, table_stream
from craps.services.store.read_models import columns_of
from tests.support.play import RULEBOOKS, SCREEN_WEIGHTS, SEEDS, START, AnyGame, Game, RandomPlayer, opening


class Casino:
    def __init__(self):
        self.now, self.tables, self.accounts = START, {}, {}
        self.commands = []  # The events of each.
        self._saved, self._links = 0, {}

    def open(self, name, rulebook, labels=None, **settings):
        self.tables[name] = CasinoGame(self, name, rulebook, labels, **settings)
        return self.tables[name]

    @property
    def events(self):
        return [event for command in self.commands for event in command]

    def rules_of(self, table):
        return self.tables[table].table.rules

    def save(self, store, commands=None):
        """Append the commands that are not stored yet, or only so many of them."""
        unsaved, rows = self.commands[self._saved :][:commands], []
        for event in (event for command in unsaved for event in command):
            at_table = isinstance(event, ev.TableEvent)
            stream = table_stream(event.table) if at_table else account_stream(event.player)
            state, self._links[stream] = seal(event, self._links.get(stream, NO_LINK))
            rows.append(NewRow(stream, event.version, TOPICS[type(event)], state))
        if rows:
            store.append(rows)
        self._saved += len(unsaved)
        return len(unsaved)

    def forget(self):
        """Drop what is stored, for a long run."""
        del self.commands[: self._saved]
        self._saved = 0
        for game in self.tables.values():
            game.events, game.account_events = [], []

    def again(self):
        """The same history, to save to another store."""
        copy = Casino()
        copy.commands = list(self.commands)
        return copy


class CasinoGame(Game):
    def __init__(self, casino, name, rulebook, labels=None, **settings):
        self.casino, self.seeds, self.outage, self.doubts = casino, SEEDS, Outage(), Doubts()
        command = replace(opening(rulebook, **settings), **({"labels": labels} if labels else {}))
        self.events = open_table(command, Context(self.now, table=name, rulebooks=RULEBOOKS))
        self.table = Table.opened(self.events[0])
        evolve(self.table, self.events[1])
        self.accounts, self.account_events = casino.accounts, []
        casino.commands.append(list(self.events))
        AnyGame.__init__(self, self.table.rules.shared)

    @property
    def now(self):
        return self.casino.now

    @now.setter
    def now(self, time):
        self.casino.now = time

    def _apply(self, events):
        self.casino.commands.append(list(events))
        return super()._apply(events)

    def _record(self, events):
        if events and isinstance(events[0], ev.BankrollChanged):
            self.casino.commands[-1] += events
        else:
            self.casino.commands.append(list(events))
        return super()._record(events)


def random_casino(seed=1, steps=400, start="2027-01-05T23:00:00.000000Z"):
    """Four tables, over midnight, with every kind of event: the small vault busts."""
    casino = Casino()
    casino.now = start
    games = [
        casino.open("solo", "vault", {"district": "north"}, dice_source="fair", max_bet=500),
        casino.open("small", "vault", vault=100, max_bet=500),
        casino.open("floor", "italian", dice_source="fair", max_bet=500),
        casino.open("live", "american", max_bet=500, unseat_seconds=86_400),
    ]
    games[1].player("ann", 500).bet("field", 100)
    games[1].throw("6-6")
    players = [RandomPlayer(game, seed * 10 + n, protect=0) for n, game in enumerate(games)]
    for _ in range(steps):
        for player in players:
            player.step()
    return casino


@cache
def casino_over_days(first_day):
    """Random play over five days, whose clock now and then steps back. It is shared: do not change it."""
    casino, pick = random_casino(steps=0, start=f"{first_day}T00:00:00.000000Z"), random.Random(first_day)
    players = [
        RandomPlayer(game, f"{first_day} {name}", **SCREEN_WEIGHTS | {"protect": 0, "adjust": 2, "void": 1})
        for name, game in casino.tables.items()
    ]
    for step in range(240):
        if step % 8 == 0:
            casino.now = later(casino.now, pick.choice((-2000, -1, 17_000, 21_000, 29_000)))
        for player in players:
            player.step()
    return casino


def all_rows(read_models):
    """Every row of every read model, in the order of its key."""
    found = {}
    with read_models.reading() as reader:
        for row in (row for model in read_models.models for row in model.rows):
            keys = ", ".join(name for name, _, merge in columns_of(row) if merge == "key")
            found[row.relation] = reader.select(f"SELECT * FROM {row.relation} ORDER BY {keys}")
    return found
