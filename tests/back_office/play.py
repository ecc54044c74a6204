"""Seeded play with known dice, for the analytics tests and benchmark."""

import random
from contextlib import contextmanager, suppress

import duckdb

from craps.domain import commands as cmd
from craps.domain.errors import Refusal
from tests.projections.casino import Casino

# What the `dispute` fixture holds of staff's and of another player's.
SECRETS = ("samantha", "laundering", "case-44", "overpaid", "robert", "his-roll", "his-app")
MARKUP = """</td><img src="//x.invalid" onerror=alert(1)>{{ 7*7 }}&lt;"""


def fair(seed):
    pick = random.Random(seed)
    while True:
        yield pick.randint(1, 6), pick.randint(1, 6)


def loaded(seed, six=1.5):
    """Each die shows a six `six` times as often as any other face."""
    pick = random.Random(seed)
    while True:
        yield tuple(pick.choices(range(1, 7), [1, 1, 1, 1, 1, six], k=2))


def sticky(seed, repeats=0.15):
    """Every face is as likely as any other, but now and then the dice land as they did before."""
    pick, throws = random.Random(-seed - 1), fair(seed)
    last = next(throws)
    while True:
        yield (last := last if pick.random() < repeats else next(throws))


def throw(game, dice, player=None):
    return game.throw(f"{dice[0]}-{dice[1]}", player)


class Regular:
    """Bets at random among all that a table allows, and never takes anything down."""

    def __init__(self, game, name, seed, stakes=(5, 10, 17, 30)):
        self.game, self.random, self.stakes = game, random.Random(seed), stakes
        self.player = game.player(name, 10**9)

    def bet(self):
        if offers := self.game.allowed(self.player.name):
            kinds = sorted({offer.kind for offer in offers})
            wagers = []
            for kind in self.random.sample(kinds, min(len(kinds), 3)):
                offer = self.random.choice([offer for offer in offers if offer.kind == kind])
                amount = min(offer.most, max(offer.least, self.random.choice(self.stakes)))
                wagers.append(cmd.Wager(kind, amount - amount % offer.multiple, offer.number, offer.dice))
            with suppress(Refusal):  # Together they can pass a limit that each alone does not.
                self.player.do(cmd.PlaceBets, tuple(wagers))


def evening(rolls=500, labels=None, reason="A dealer misread the dice"):
    """Two honest tables, and one whose dice are loaded."""
    casino = Casino()
    tables = [
        (casino.open("harbour", "italian", vault=9000, labels=labels or {"district": "north"}), fair(1)),
        (casino.open("terrace", "italian", vault=6000, labels={"district": "south"}), fair(2)),
        (casino.open("cellar", "italian", vault=9000), loaded(3, six=2)),
    ]
    names = iter(("ann", "bob", "cat", "dev", "eli", "fay"))
    seated = [[Regular(game, name := next(names), name) for _ in range(2)] for game, _ in tables]
    for _ in range(rolls):
        tables[0][0].wait(50)
        for (game, dice), players in zip(tables, seated, strict=True):
            if game.vault < 3000:
                game.do(cmd.Fund, 6000)
            for regular in players:
                regular.bet()
            throw(game, next(dice))
    tables[0][0].do(cmd.Adjust, "ann", 1, 25, reason)
    return casino


@contextmanager
def projected(stored, casino):
    """Adds a casino's play to a store, and gives a reader of the read models once they have it."""
    store, read_models = stored
    casino.save(store)
    read_models.catch_up(store)
    with read_models.reading() as reader:
        yield reader


def through_views(folder, sql):
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as database:
        database.execute(next(folder.glob("*.sql")).read_text())
        return database.sql(sql).fetchall()
