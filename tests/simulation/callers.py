"""The callers: they play at random, and send each command again until it has an outcome."""

from msgspec.structs import replace

from craps.domain import commands as cmd
from craps.domain.account.state import Account
from craps.domain.decider import TABLE, Context
from craps.domain.errors import Refusal
from craps.domain.table.betting import allowed
from craps.domain.table.decision import Decision
from craps.domain.views import layout_view
from craps.projections.requests import Ask
from craps.services.messages.requests import Request, Route
from tests.simulation.workers import BROKEN
from tests.support.play import RULEBOOKS, SCREEN_WEIGHTS, Move, RandomPlayer
from tests.support.requests import command_request

PLAYERS = ("ann", "bob", "cat", "dan")


class Onlooker:
    """What RandomPlayer needs of a game, from the referee's copy of the table."""

    def __init__(self, world, name):
        self._world, self._name = world, name

    @property
    def table(self):
        return self._world.ledger.states.get(f"t:{self._name}")

    @property
    def now(self):
        return self._world.time()

    @property
    def seeds(self):
        return self._world.ledger.seeds(self.now, missing="a guess")

    def account(self, player):
        account, wallet = self._world.ledger.states.get(f"a:{player}") or Account(player), self._world.wallet
        return replace(account, opened=True, balance=wallet.bank.cash[player] + 20) if wallet else account

    def allowed(self, player):
        return allowed(Decision(self.table, self.now, self.seeds, None, self.account(player)))

    def layout(self, player=None):
        return layout_view(self.table, player)


class Caller:
    def __init__(self, world, name, table):
        self._world, self._name, self._table, self._players = world, name, table, world.players
        self._game, self._sent = Onlooker(world, table), []
        weights = {"close": world.random.choice((0, 0, 0, 2)), "withdraw": 2, "take_down": 4, "join": 2}
        self._player = RandomPlayer(
            self._game, f"{world.seed}{name}", world.players, **weights, **SCREEN_WEIGHTS
        )
        self.waiting_for = None

    def play(self, moves):
        world = self._world
        for number in range(moves):
            self._ask(self._next(f"{self._name}-{number}"))
            if not world.calm:
                world.sleep(
                    world.random.random() * (3 if world.random.random() < 0.04 else world.think_seconds)
                )

    def _ask(self, request):
        self.waiting_for, timeout = request, 0.3
        final = ("internal",) if getattr(request.body, "rulebook", None) == BROKEN else ()
        while True:
            reply = self._world.bus.request(request, timeout)
            if reply and (reply.code in final or reply.code not in ("unavailable", "internal", "busy")):
                break
            if reply:
                self._world.sleep(timeout)
            timeout = min(2, timeout * 1.5)
        self.waiting_for = None

    def _next(self, id):
        random, table = self._world.random, self._game.table
        chance, player = random.random(), random.choice(self._players)
        if chance < 0.06 and self._sent:
            return random.choice(self._sent)
        if chance < 0.08 and self._sent:
            old = random.choice(self._sent)
            return replace(old, body=replace(old.body, actor="someone else"))
        if chance < 0.12:
            return Request(Route("a layout query", "query", "layout", player, self._table), Ask())
        if chance < 0.125:
            move = Move(cmd.OpenTable(BROKEN, 1, id=id))
        elif table is None:
            move = Move(self._opening(id))
        elif chance < 0.16 and not self._game.account(player).limits:
            kind, period = random.choice(("loss", "loss", "deposit")), random.choice(("day", "week", "month"))
            move = Move(cmd.SetPlayerLimit(kind, period, random.choice((60, 200, 3000)), id=id), player)
        elif table.rules.shared and self._game.account(player).opened and not table.seat_of(player):
            move = Move(cmd.Join(id=id), player)
        else:
            move = self._play()
        self._sent.append(command_request(move.subject(self._table), move.body))
        return self._sent[-1]

    def _play(self):
        for _ in range(3):  # Mostly moves that were legal a moment ago: the races make enough refusals.
            move = self._player.move()
            if self._is_legal(move):
                break
        if isinstance(move.command, cmd.Play) and self._world.random.random() < 0.2:
            seen = self._game.layout(move.player)
            forms = cmd.Expect(seen.round, seen.rolls), cmd.Expect(version=seen.version)
            return Move(replace(move.command, expect=self._world.random.choice(forms)), move.player)
        return move

    def _is_legal(self, move):
        game, account = self._game, self._game.account(move.player) if move.player else None
        try:
            if isinstance(move.command, cmd.Play):
                TABLE.decide(move.command, game.table, Context(game.now, None, game.seeds, account))
        except Refusal:
            return False
        return True

    def _opening(self, id):
        pick = self._world.random.choice
        rules = cmd.RuleChanges(
            idle_seconds=pick((1, 2, 4, 8)),
            cover_bets=pick((False, False, True)),
            min_raise=pick((None, None, 1)),
            min_vault=pick((None, None, None, 50)),
        )
        vault, dice = pick((5, 60, 100_000, 100_000)), pick(("fair", "fair", "fair", "dealer"))
        return cmd.OpenTable(pick(("vault", *RULEBOOKS)), vault, 1, 500, dice, rules, id=id)
