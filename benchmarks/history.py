"""Real stores of any size, played through the Engine with no NATS.

python -m benchmarks.history DIR --events 1000000
"""

import argparse
import json
import random
from pathlib import Path

from craps.domain.clock import later
from craps.services.engine import Engine
from craps.services.messages.subjects import PREFIX
from craps.services.people.rulebook_files import load_rulebooks
from craps.services.store import opened
from craps.services.store.keyring import Keyring
from tests.support.requests import command_request

START = "2027-01-05T10:00:00.000000Z"


class Commands:
    """Numbered commands for `self.engine`, with no NATS."""

    _sent = 0

    def request(self, subject, **body):
        self._sent += 1
        return command_request(PREFIX + subject, json.dumps({"id": f"h{self._sent}", **body}).encode())

    def run(self, requests):
        """One append. Gives each reply, decoded."""
        replies = [json.loads(reply.body) for reply in self.engine.run(requests)]
        self.engine.tidy()
        return replies


class History(Commands):
    """An engine on a store, with its own clock and seeded salts. The key file is in `data`."""

    def __init__(self, store, data, seed=0):
        self.store, self.now, self.random = store, START, random.Random(seed)
        self.keyring = Keyring(data, None)
        self.keyring.unlock(store, self.now)
        self.engine = Engine(store, load_rulebooks(), self.keyring.read, lambda: self.now, self._salt)

    def _salt(self):
        return f"{self.random.getrandbits(64):016x}"


def build(store, data, events, *, players=400, seed=0, clock=lambda stored, now: later(now, 2)):
    """Play about so many events: solo tables, and shared ones with six seats. Gives how many there are."""
    history = History(store, data, seed)
    ask, pick = history.request, history.random
    names = [f"p{n}" for n in range(players)]
    solo = {name: f"solo{n % 4}" for n, name in enumerate(names[: players * 7 // 10])}
    seated = {name: f"floor{n // 6}" for n, name in enumerate(names[len(solo) :])}
    books = dict.fromkeys(solo.values(), "vault") | dict.fromkeys(seated.values(), "american")
    history.run(
        [ask(f"operator.{table}.open", rulebook=book, vault=10**9) for table, book in books.items()]
        + [ask(f"cashier.{name}.deposit", amount=10**7) for name in names]
        + [ask(f"player.{name}.{table}.join") for name, table in seated.items()]
    )
    where, layouts = solo | seated, {}
    while (stored := _count(store, books, names)) < events:
        history.now = clock(stored, history.now)
        moves = []  # Whose layout each request answers with, and the request.
        for name, table in where.items():
            owner = name if name in solo else table
            if bets := _bets(pick, layouts.get(owner, {}).get("point")):
                moves.append((owner, ask(f"player.{name}.{table}.bet", bets=bets)))
        for owner in [*solo, *dict.fromkeys(seated.values())]:
            if shooter := layouts.get(owner, {}).get("shooter"):
                subject = f"player.{shooter}.{where[shooter]}.roll"
                moves.append((owner, ask(subject, client_seed=f"{pick.getrandbits(64):016x}")))
        for (owner, _), reply in zip(moves, history.run([request for _, request in moves]), strict=True):
            if reply["ok"]:
                layouts[owner] = reply["layout"]
    return stored


def _bets(pick, point):
    amount = pick.choice((10, 15, 25, 30))
    if point is None:
        return [{"kind": "pass_line", "amount": amount}]
    place = {"kind": "place", "number": pick.choice((5, 6, 8, 9))}
    bet = pick.choice((None, None, None, place, {"kind": "field"}, {"kind": "come"}))
    return [{**bet, "amount": amount}] if bet else []


def _count(store, tables, players):
    return sum(store.versions([f"t:{t}" for t in tables] + [f"a:{p}" for p in players]).values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a new folder")
    parser.add_argument("--db", help="a postgresql:// URL, in place of SQLite")
    parser.add_argument("--events", type=int, default=1_000_000)
    options = parser.parse_args()
    options.data.mkdir(parents=True)
    with opened(options.data, options.db, create=True) as (store, read_models):
        print(f"{build(store, options.data, options.events):,} events")
        read_models.catch_up(store)


if __name__ == "__main__":
    main()
