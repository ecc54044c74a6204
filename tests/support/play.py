"""Play the pure deciders, with no server: `Game` for a given/when/then test, `RandomPlayer` for random play.

game = Game("italian", max_bet=100)
ann = game.player("ann")
ann.bet("pass_line", 10)
game.throw("3-3")
with refused("contract_bet"):
    ann.take_down("pass_line")
"""

import random
from contextlib import contextmanager
from typing import NamedTuple

import msgspec
import pytest

from craps.domain import commands as cmd
from craps.domain.account import state as accounts
from craps.domain.account.state import Account
from craps.domain.catalog import CATALOG
from craps.domain.clock import later
from craps.domain.decider import ACCOUNT, TABLE, Context
from craps.domain.dice import ALL_THROWS, SeedOrigin, Seeds
from craps.domain.errors import Refusal
from craps.domain.house import Doubts, House
from craps.domain.rulebooks.reader import read_rulebook
from craps.domain.table.betting import allowed
from craps.domain.table.decision import Decision
from craps.domain.table.upkeep import ROUNDS_PER_SWEEP, Outage
from craps.domain.views import layout_view
from craps.services.people.rulebook_files import load_rulebooks

RULEBOOKS = load_rulebooks()
START = "2027-01-05T10:00:00.000000Z"  # A Tuesday.
SEEDS = Seeds({"k1": b"k" * 32}, SeedOrigin("k1", "salt", "epoch-1"))

VERBS = {row.body: (row.role, row.verb) for row in CATALOG}


class Move(NamedTuple):
    """A command, and the player whom it is from or about."""

    command: cmd.Command
    player: str | None = None

    def subject(self, table):
        role, verb = VERBS[type(self.command)]
        where = {"cashier": self.player, "player": f"{self.player}.{table}"}.get(role, table)
        return f"craps.v1.{role}.{where}.{verb}"

    @property
    def body(self):
        return msgspec.json.encode(self.command)


@contextmanager
def refused(code, **details):
    with pytest.raises(Refusal) as caught:
        yield caught
    assert caught.value.code == code, f"{caught.value.code}: {caught.value.message}"
    assert details.items() <= caught.value.details.items()


def rulebook(source, **options):
    """The rules in a rulebook's text."""
    return read_rulebook(source, RULEBOOKS.__getitem__, **options)


def types(events):
    return [type(event).__name__ for event in events]


def faces(text):
    return int(text[0]), int(text[2])


def named(bet):
    """The fields of "field", "place 6" or "hop 2-3"."""
    kind, _, on = bet.partition(" ")
    return {"kind": kind, **({"dice": faces(on)} if "-" in on else {"number": int(on)} if on else {})}


def opening(name, vault=1_000_000, min_bet=1, max_bet=10_000, dice_source="dealer", **rules):
    changes = cmd.RuleChanges(**rules) if rules else None
    return cmd.OpenTable(name, vault, min_bet, max_bet, dice_source, changes, id="open")


class Player:
    """Each action gives the events that it caused, or raises its Refusal."""

    def __init__(self, game, name, deposit):
        self.game, self.name, self.deposit = game, name, deposit

    def do(self, command_type, *args, **fields):
        return self.game.do(command_type, *args, by=self.name, **fields)

    def bet(self, bet, amount):
        return self.bets({bet: amount})

    def bets(self, amounts):
        return self.do(cmd.PlaceBets, tuple(cmd.Wager(amount=n, **named(bet)) for bet, n in amounts.items()))

    def take_down(self, bet, amount=None):
        return self.do(cmd.TakeDown, amount=amount, **named(bet))

    def call(self, bet, working):
        return self.do(cmd.SetWorking, working=working, **named(bet))

    def tap(self, amounts, **fields):
        return self.roll(
            bets=tuple(cmd.Wager(amount=n, **named(bet)) for bet, n in amounts.items()), **fields
        )

    def roll(self, **fields):
        return self.do(cmd.RollDice, **fields)

    @property
    def gain(self):
        """The bankroll against the first deposit. Stakes on the layout are not in it."""
        return self.game.balance(self.name) - self.deposit

    @property
    def layout(self):
        return self.game.layout(self.name)

    @property
    def stakes(self):
        return {
            f"{bet.kind} {'-'.join(map(str, bet.dice or ())) or bet.number or ''}".strip(): bet.stake
            for bet in self.layout.bets
            if bet.player == self.name
        }


class AnyGame:
    """What a table offers a test, in this process or behind NATS."""

    def __init__(self, shared):
        self.shared, self.players, self.sent = shared, [], 0

    def do(self, command_type, *args, by=None, **fields):
        self.sent += 1
        command = command_type(*args, id=f"c{self.sent}", **fields)
        return self.play(Move(command, by or getattr(command, "player", None)))

    def player(self, name, deposit=10_000, *, sit=True):
        player = Player(self, name, deposit)
        player.do(cmd.Deposit, deposit)
        if self.shared and sit:
            player.do(cmd.Join)
        self.players.append(player)
        return player

    def throw(self, throws, player=None):
        """The dealer reports each of "3-3 4-2". Gives the events of the last."""
        for text in throws.split():
            if self.shared:
                self.do(cmd.CloseBets)
            whose = None if self.shared else (player or self.players[0]).name
            events = self.do(cmd.ReportRoll, faces(text), whose)
        return events


class InMemory:
    """The House's `Aggregates`, kept in a Game."""

    def __init__(self, game):
        self.game, self.account = game, game.account

    def table(self, name):
        return self.game.table

    def preload(self, players):
        pass

    def append_to_table(self, name, events):
        self.game._apply(events)

    def append_to_account(self, player, events):
        self.game._record(events)


class Game(AnyGame):
    """One table, its players' accounts and a clock. `rules` is a rulebook's name, or Rules."""

    def __init__(self, rules, *, seeds=SEEDS, **settings):
        name, books = (rules, RULEBOOKS) if isinstance(rules, str) else ("own", {"own": rules})
        self.now, self.seeds, self.outage = START, seeds, Outage()
        self.events = TABLE.decide(
            opening(name, **settings), None, Context(START, table="t", rulebooks=books)
        )
        self.table = TABLE.fold("t", self.events)
        self.accounts, self.account_events, self.doubts = {}, [], Doubts()
        super().__init__(self.table.rules.shared)

    def _house(self):
        return House(InMemory(self), RULEBOOKS, self.now, self.seeds, self.outage, self.doubts)

    def play(self, move):
        house, name = self._house(), self.table.name
        if VERBS[type(move.command)][0] == "cashier":
            return house.handle(move.command, None, move.player, None).events
        self.keep_up()
        events = house.decide(move.command, name, move.player, self.decision().cause)
        house.apply(name, events)
        return events

    def decision(self, player=None):
        return Decision(self.table, self.now, self.seeds, None, self.account(player) if player else None)

    def context(self, player=None):
        return Context(self.now, None, self.seeds, self.account(player) if player else None)

    def wait(self, seconds, *, timer=True):
        """Let time pass, and give what the timer then does."""
        self.now = later(self.now, seconds)
        return self.keep_up() if timer else []

    def keep_up(self):
        known, rounds = len(self.events), list(self.table.layouts)
        for start in range(0, len(rounds) or 1, ROUNDS_PER_SWEEP):
            self._house().tick(self.table.name, rounds[start:])
        return self.events[known:]

    def account(self, player):
        return self.accounts.get(player) or Account(player)

    def allowed(self, player):
        return allowed(self.decision(player))

    def balance(self, player):
        return self.account(player).balance

    def layout(self, player=None):
        return layout_view(self.table, player, self.now)

    @property
    def vault(self):
        return self.table.vault

    @property
    def status(self):
        return self.table.status

    def _apply(self, events):
        for event in events:
            TABLE.evolve(self.table, event)
        self.events += events

    def _record(self, events):
        for event in events:
            self.accounts[event.player] = ACCOUNT.evolve(self.account(event.player), event)
        self.account_events += events


WEIGHTS = {
    "bet": 36,
    "roll": 28,
    "take_down": 7,
    "call": 3,
    "join": 5,
    "leave": 1,
    "pass_dice": 1,
    "dealer": 1,
    "deposit": 2,
    "withdraw": 0.5,
    "protect": 0.5,
    "fund": 1.5,
    "skim": 1,
    "limits": 0.5,
    "pause": 0.5,
    "void": 0.5,
    "adjust": 0.5,
    "unseat": 0.3,
    "close": 0,
}
# What a game's own screens send: taps, "clear" and "undo", and an owner's moves. Pass them as weights.
SCREEN_WEIGHTS = {"tap": 14, "clear": 2, "undo": 3, "transfer": 2, "labels": 0.5}


class RandomPlayer:
    """Seeded moves of every verb for a Game's table: most are legal, and some are just not.

    It reads the game and never changes it: `game.play(player.move())`, or `player.step()`, which also lets
    time pass. `weights` changes how often a verb comes; closing the table is off unless it is given one.
    """

    def __init__(self, game, seed, names=("ann", "bob", "cat"), **weights):
        self.game, self.names, self.random = game, names, random.Random(seed)
        self.weights, self.seed, self.made = WEIGHTS | weights, seed, 0

    def step(self):
        """Play one move. Gives it, with its events or its Refusal."""
        idle = self.game.table.rules.idle_seconds
        self.game.wait(idle if self.random.random() < 0.02 else 1)
        move = self.move()
        try:
            return move, self.game.play(move)
        except Refusal as refusal:
            return move, refusal

    def move(self):
        self.made += 1
        table, name = self.game.table, self.random.choice(self.names)
        verb = self.random.choices(list(self.weights), self.weights.values())[0]
        if not self.game.account(name).opened:
            verb = "deposit"
        elif (table.draining or table.status in ("paused", "busted")) and self.random.random() < 0.3:
            verb = "fund" if table.busted and not table.paused else "pause"
        return getattr(self, f"_{verb}")(name)

    def _make(self, player, command_type, *args, **fields):
        return Move(command_type(*args, id=f"r{self.seed}-{self.made}", **fields), player)

    def _own_bet(self, name):
        bets = [bet for bet in self.game.layout(name).bets if bet.player == name]
        return self.random.choice(bets) if bets else None

    def _bet(self, name):
        pick, wagers = self.random, []
        offers = self.game.allowed(name)
        for _ in range(pick.choice((1, 1, 1, 2, 3))):
            if offers and pick.random() < 0.9:
                # By kind first, or the many hops would crowd out the line bets and their odds.
                kinds = sorted({offer.kind for offer in offers})
                kind = pick.choices(kinds, [5 if "pass" in k or "come" in k else 1 for k in kinds])[0]
                offer = pick.choice([offer for offer in offers if offer.kind == kind])
                most = offer.most if pick.random() < 0.1 else min(offer.most, offer.least + 60)
                amount = pick.randrange(offer.least, most + 1, offer.multiple)
                wagers.append(cmd.Wager(kind, amount, offer.number, offer.dice))
            else:
                kind, number, dice = pick.choice(list(self.game.table.rules.offers))
                wagers.append(cmd.Wager(kind, pick.randint(1, 200), number, dice))
        return self._make(name, cmd.PlaceBets, tuple(wagers))

    def _roll(self, name):
        table, dice = self.game.table, (self.random.randint(1, 6), self.random.randint(1, 6))
        if table.dice_source == "fair":
            return self._make(table.shooter or name, cmd.RollDice, f"{self.random.getrandbits(32):x}")
        if not table.is_live:
            return self._make(name, cmd.ReportRoll, dice, name)
        closed = self.game.layout().bets_closed
        return self._make(None, cmd.ReportRoll, dice) if closed else self._make(None, cmd.CloseBets)

    def _tap(self, name):
        table = self.game.table
        if table.dice_source != "fair":
            return self._bet(name)
        name, ticket = table.shooter or name, None
        if self.random.random() < (0.05 if table.layout_of(name) else 0.8):
            ticket = self.game.seeds.ticket(
                table.name, name, self.game.account(name).ticket_serial(table.name)
            ).ticket
        return self._make(
            name, cmd.RollDice, f"{self.random.getrandbits(32):x}", self._bet(name).command.bets, ticket
        )

    def _clear(self, name):
        return self._make(name, cmd.TakeDown, all=True)

    def _undo(self, name):
        return self._make(name, cmd.TakeDown, new=True)

    def _transfer(self, name):
        amount = self.random.randint(1, 300)
        fund, skim, skim_all = (
            (cmd.Fund, amount, name),
            (cmd.Skim, amount, name),
            (cmd.Skim, None, name, True),
        )
        return self._make(name, *self.random.choice((fund, fund, fund, skim, skim, skim_all)))

    def _labels(self, name):
        return self._make(None, cmd.SetLabels, {"owner": name})

    def _force(self, _):
        return self._make(
            None, cmd.NextDice, tuple(self.random.choices(ALL_THROWS, k=self.random.randrange(4)))
        )

    def _take_down(self, name):
        if not (bet := self._own_bet(name)):
            return self._make(name, cmd.TakeDown, "pass_line")
        amount = self.random.choice((None, self.random.randint(1, bet.stake + 1)))
        return self._make(name, cmd.TakeDown, bet.kind, bet.number, bet.dice, amount)

    def _call(self, name):
        bet, working = self._own_bet(name), self.random.choice((True, False, None))
        return self._make(
            name, cmd.SetWorking, bet.kind if bet else "place", working, bet.number if bet else 6
        )

    def _join(self, name):
        return self._make(name, cmd.Join, self.random.choice((None, None, self.random.randint(1, 16))))

    def _leave(self, name):
        return self._make(name, cmd.Leave)

    def _pass_dice(self, name):
        return self._make(self.game.table.shooter or name, cmd.PassDice)

    def _dealer(self, _):
        return self._make(None, self.random.choice((cmd.OpenBets, cmd.OpenBets, cmd.CloseBets)))

    def _deposit(self, name):
        return self._make(name, cmd.Deposit, self.random.randint(200, 3000))

    def _withdraw(self, name):
        amount = self.random.randint(0, 5) * 100
        return self._make(name, cmd.Withdraw, amount or None, not amount)

    def _protect(self, name):
        pick = self.random
        if self.game.account(name).frozen:
            return self._make(name, cmd.Unfreeze)
        limit = (
            pick.choice(("deposit", "loss")),
            pick.choice(accounts.PERIODS),
            pick.choice((None, 2000, 9000)),
        )
        exclude = cmd.Exclude, later(self.game.now, 30)
        return self._make(
            name, *pick.choice([(cmd.SetPlayerLimit, *limit), exclude, (cmd.Freeze, "a check")])
        )

    def _fund(self, _):
        return self._make(None, cmd.Fund, self.random.randint(1, 1000))

    def _skim(self, _):
        table = self.game.table
        return self._make(
            None, cmd.Skim, max(1, table.vault - table.liability + self.random.randint(-300, 1))
        )

    def _limits(self, _):
        return self._make(
            None, cmd.SetLimits, self.random.choice((1, 1, 5, 12)), self.random.choice((50, 500))
        )

    def _pause(self, _):
        table = self.game.table
        return self._make(None, cmd.Resume if table.paused or table.draining else cmd.Pause)

    def _drain(self, _):
        return self._make(None, cmd.Pause, drain=True)

    def _void(self, _):
        round = self.random.choice([*self.game.table.layouts] or [1])
        return self._make(None, cmd.Void, round, "a fault", self.random.random() < 0.7)

    def _adjust(self, name):
        amount = self.random.choice((-1, 1)) * self.random.randint(1, 100)
        return self._make(name, cmd.Adjust, name, self.game.table.rounds or 1, amount, "a dispute")

    def _unseat(self, name):
        return self._make(name, cmd.Unseat, name)

    def _close(self, _):
        return self._make(None, cmd.CloseTable, self.random.random() < 0.7)
