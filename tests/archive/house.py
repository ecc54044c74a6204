"""A house that plays at random, archives and prunes."""

import random

from craps.services.followers.archiver import Archiver
from craps.services.followers.pruner import Pruner
from craps.services.ops.backup import Source
from craps.services.ops.restore import Restore
from craps.services.runtime.clock import now
from craps.services.store.archive.destinations import destination_at
from craps.services.store.keyring import Keyring
from tests.ops.helpers import go_on_without_a_stream
from tests.store.house import House

PLAYERS = ("ann", "bob", "cy", "di")
TABLES = {"solo": "vault", "shared": "italian"}


def rows_in(source):
    return [row for page in Source(source).pages() for row in page]


class ArchivedHouse(House):
    """Its archive is the folder beside its data."""

    def __init__(self, data, db=None, **more):
        super().__init__(data, db, **more)
        self.folder = data.parent / "archive"
        self.chance = random.Random(0)

    def play(self, commands):
        if not self.store.versions(["t:solo"]):
            for table, rulebook in TABLES.items():
                self.must(f"operator.{table}.open", rulebook=rulebook, vault=10**6)
            for player in PLAYERS:
                self.must(f"cashier.{player}.deposit", id="first", amount=10**5)
                self.must(f"player.{player}.shared.join")
        while commands > 0:
            commands -= len(self.together([self._move() for _ in range(self.chance.randint(1, 8))]))

    def _move(self):
        chance = self.chance
        player, table = chance.choice(PLAYERS[: chance.randint(1, 4)]), chance.choice([*TABLES])
        bets = [{"kind": chance.choice(("pass_line", "pass_line", "field", "come")), "amount": 10}]
        return chance.choices(
            [
                (f"player.{player}.{table}.bet", {"bets": bets}),
                (f"player.{player}.{table}.roll", {}),
                (f"cashier.{player}.withdraw", {"amount": chance.choice((5, 10**7))}),
                (f"operator.{table}.fund", {"amount": 7}),
            ],
            (8, 10, 1, 1),
        )[0]

    def archiver(self, place=None):
        return Archiver(self.store, destination_at(str(place or self.folder)), self.data, now)

    def archive(self, place=None):
        return self.archiver(place).catch_up()

    def prune(self, before=None):
        """Gives the number of rows deleted."""
        pruner = Pruner(self.store, self.store.archive.destination())
        pruner.catch_up(before or now())
        return pruner.deleted

    def segments(self):
        return sorted(self.folder.rglob("*.zst"))

    def rows_left(self):
        with self.store.database.autocommit() as session:
            return session.select("SELECT count(*) FROM stored_events")[0][0]


def restored(source, data, old):
    """A house that was restored from this backup or archive, with no stream to roll forward from."""
    Restore(data, None, Keyring(data, None)).from_backup(source, old.keyring.path)
    go_on_without_a_stream(house := ArchivedHouse(data))
    return house
