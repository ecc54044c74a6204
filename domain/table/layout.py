"""The state of one open round: its puck, its bets and its clock."""

from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from .. import events as ev
from ..bets.bet import Bet, Hand
from ..clock import Time
from ..dice import Dice, SeedOrigin
from ..rulebooks.rules import RULES_VERSION, Rules


@lru_cache(maxsize=256)  # So that a table's many layouts share one pair.
def _limits(min_bet: int, max_bet: int) -> tuple[int, int]:
    return min_bet, max_bet


class NewMoney(Struct, frozen=True, gc=False):
    """The part of a bet that no roll has seen."""

    amount: int
    fee: int


class Layout(Struct, gc=False):
    """The part of the Table aggregate that one open round changes."""

    round: int
    player: str | None  # None at a shared table.
    point: int | None
    bets: dict[int, Bet]  # By bet id, in the order they were placed.
    hand: Hand
    deadline: Time | None  # See Table.deadline(), which also knows of restarted clocks.
    commitment: str | None
    seed_origin: SeedOrigin | None
    limits: tuple[int, int]  # As the round started.
    held: bool = False  # Started by the dealer, so it stays open without bets.
    rolls: int = 0
    bets_closed: bool = False
    handed_to: tuple[str | None, ...] = ()  # Whom the house has passed the dice to since the last roll.
    rules_version: int = RULES_VERSION
    last_roll: int = 0  # The version of the last roll on this layout, in this round or one before.
    started_by: str | None = None  # Whose bet started it, on an idle layout.
    new: dict[int, NewMoney] = {}  # By bet id.
    changes: dict[str, int] = {}  # How many events each player has added, besides rolls.

    @classmethod
    def start(cls, event: ev.RoundStarted) -> "Layout":
        bets = {bet.bet_id: bet for bet in event.carried} if event.carried else {}
        return cls(
            event.round,
            event.player,
            event.point,
            bets,
            event.hand,
            event.deadline,
            event.commitment,
            event.seed_origin,
            _limits(event.min_bet, event.max_bet),
            event.held,
            rules_version=event.rules_version,
        )

    def copy(self) -> "Layout":
        return replace(self, bets=self.bets.copy(), new=self.new.copy(), changes=self.changes.copy())

    def find(self, player: str, kind: str, number: int | None, dice: Dice | None = None) -> Bet | None:
        for bet in self.bets.values():
            if bet.player == player and bet.kind == kind and bet.number == number and bet.dice == dice:
                return bet
        return None

    def bets_of(self, player: str) -> list[Bet]:
        return [bet for bet in self.bets.values() if bet.player == player]

    def evolve(self, rules: Rules, event: ev.TableEvent) -> None:
        if type(event) is ev.DiceRolled:
            self.rolled(rules, event)
        elif type(event) is ev.BetSettled:
            self.settled(event)
        elif type(event) is ev.BetPlaced:
            self.placed(rules, event)
        elif type(event) is ev.BetMoved:
            self.bets[event.bet_id] = replace(self.bets[event.bet_id], number=event.number)
        elif type(event) is ev.WorkingSet:
            self.bets[event.bet_id] = replace(self.bets[event.bet_id], working=event.working)
            self.count_change(event.player)
        elif type(event) in (ev.BetsClosed, ev.BetsOpened):
            self.bets_closed = type(event) is ev.BetsClosed
        elif type(event) is ev.ClockExtended:
            self.deadline = event.deadline
        elif type(event) is ev.DicePassed and event.deadline:
            self.deadline = event.deadline
            self.handed_to += (event.shooter,)

    def count_change(self, player: str) -> None:
        self.changes[player] = self.changes.get(player, 0) + 1

    def rolled(self, rules: Rules, event: ev.DiceRolled) -> None:
        self.rolls = event.roll
        self.point = event.point_after
        self.deadline = event.deadline
        self.bets_closed = self.held = False
        self.handed_to = ()
        self.last_roll = event.version
        if rules.follows_hand:
            self.hand = self.hand.after(event.total, event.point_before, repeats=rules.counts_repeats)
        if self.new or event.roll == 1:  # A reseeded round can carry new money in.
            self.new = {}
            for bet in self.bets.values():
                if bet.new_money:
                    self.bets[bet.bet_id] = replace(bet, new_money=0)

    def placed(self, rules: Rules, event: ev.BetPlaced) -> None:
        rule, bet_id, amount, fee = rules.bets[event.kind], event.bet_id, event.amount, event.fee
        on_number = event.number if rule.travels else self.point
        put = amount if on_number and rule.way.has_come_out else 0
        new_money = amount if rules.limit_new_money else 0
        if not (self.bets or self.rolls or self.held or self.point):
            self.started_by = event.player
        self.changes[event.player] = self.changes.get(event.player, 0) + 1
        new, old = self.new.get(bet_id), self.bets.get(bet_id)
        self.new[bet_id] = NewMoney(new.amount + amount, new.fee + fee) if new else NewMoney(amount, fee)
        if old is None:
            name = event.player, event.kind, event.number, event.dice, bet_id
            self.bets[bet_id] = Bet(*name, amount, None, event.liability_change, fee, put, new_money)
        else:
            self.bets[bet_id] = replace(
                old,
                stake=old.stake + amount,
                liability=old.liability + event.liability_change,
                fee=old.fee + fee,
                put=old.put + put,
                new_money=old.new_money + new_money,
            )

    def settled(self, event: ev.BetSettled) -> None:
        if event.stays:
            return
        bet = self.bets[event.bet_id]
        left, refunded_fee = bet.stake - event.stake, event.due - event.stake
        if event.roll is None:
            self.count_change(event.player)
            new = self.new.pop(event.bet_id, None)
            if new and new.amount > event.stake:  # A take-down removes new money first.
                self.new[event.bet_id] = NewMoney(new.amount - event.stake, max(0, new.fee - refunded_fee))
        if not left:
            del self.bets[event.bet_id]
            return
        self.bets[event.bet_id] = replace(
            bet,
            stake=left,
            liability=bet.liability + event.liability_change,
            fee=bet.fee - refunded_fee,
            put=max(0, bet.put - event.stake) if event.undone else min(bet.put, left),
            new_money=max(0, bet.new_money - event.stake),
        )
