"""The Account aggregate: a player's bankroll, and the protections that hold at every table."""

from collections.abc import Iterable
from datetime import date, timedelta
from typing import Final, get_args

from msgspec import Struct

from .. import commands as cmd
from .. import events as ev
from ..clock import Time, later, parse_time
from ..errors import Refusal
from ..events import AccountEvent, Cause, LimitKind, Period, TableEvent

PERIODS: Final[tuple[Period, ...]] = get_args(Period)
LOOSENING_SECONDS: Final = 24 * 3600

_MOVERS: Final = frozenset({ev.BetPlaced, ev.BetSettled, ev.PayoutAdjusted})

Tally = tuple[int, int, int]  # For the day, the week and the month.


class Limit(Struct, frozen=True, gc=False):
    kind: LimitKind
    period: Period
    before: int | None  # What holds until `effective_at`.
    amount: int | None
    effective_at: Time

    def at(self, now: Time) -> int | None:
        return self.amount if now >= self.effective_at else self.before


class Account(Struct, omit_defaults=True, gc=False):
    """`evolve` changes it in place. Its fields are immutable, so a shallow copy is a whole one."""

    player: str
    version: int = 0
    opened: bool = False  # By the first deposit. Protections can be set before it.
    balance: int = 0
    day: str = ""  # The UTC date that the tallies run to.
    deposited: Tally = (0, 0, 0)
    lost: Tally = (0, 0, 0)  # A stake counts as lost until it comes back.
    limits: tuple[Limit, ...] = ()
    excluded_until: Time = ""
    frozen: bool = False

    def used(self, kind: LimitKind, now: Time) -> Tally:
        tally = self.deposited if kind == "deposit" else self.lost
        if not self.day or now[:10] <= self.day:
            return tally
        then, today = date.fromisoformat(self.day), date.fromisoformat(now[:10])
        same_week = then >= today - timedelta(days=today.weekday())
        return 0, tally[1] if same_week else 0, tally[2] if now[:7] == self.day[:7] else 0

    def is_barred(self, now: Time) -> bool:
        return self.frozen or now < self.excluded_until

    def check_not_barred(self, now: Time) -> None:
        self.check_not_frozen()
        if now < self.excluded_until:
            until = self.excluded_until
            raise Refusal("self_excluded", f"{self.player} is self-excluded until {until}", until=until)

    def check_not_frozen(self) -> None:
        if self.frozen:
            raise Refusal("account_frozen", f"the account of {self.player} is frozen")

    def check_limits(self, kind: LimitKind, amount: int, now: Time) -> None:
        for limit in self.limits:
            most = limit.at(now)
            if limit.kind != kind or most is None:
                continue
            left = max(0, most - self.used(kind, now)[PERIODS.index(limit.period)])
            if amount > left:
                message = f"{self.player} has {left} left of a {kind} limit of {most} a {limit.period}"
                raise Refusal("limit_reached", message, kind=kind, period=limit.period, limit=most, left=left)

    def check_can_pay(self, cost: int, what: str) -> None:
        if cost > self.balance:
            message = f"{self.player} has {self.balance}, and {what} {cost}"
            raise Refusal("insufficient_funds", message, balance=self.balance, needed=cost)


def unknown_player(player: str) -> Refusal:
    return Refusal("unknown_player", f"{player} has no account: the first deposit creates it")


def evolve(account: Account, event: AccountEvent) -> None:
    account.version = event.version
    if event.at[:10] > account.day:
        account.deposited, account.lost = account.used("deposit", event.at), account.used("loss", event.at)
        account.day = event.at[:10]
    if type(event) is ev.BankrollChanged:
        account.balance += event.change
        account.lost = _add(account.lost, -event.change)
    elif type(event) is ev.Deposited:
        account.opened = True
        account.balance += event.amount
        account.deposited = _add(account.deposited, event.amount)
    elif type(event) is ev.Withdrawn:
        account.balance -= event.amount
    elif type(event) is ev.PlayerLimitSet:
        old = _limit(account, event.kind, event.period)
        new = Limit(event.kind, event.period, old.at(event.at), event.amount, event.effective_at)
        account.limits = (*(limit for limit in account.limits if limit != old), new)
    elif type(event) is ev.SelfExcluded:
        account.excluded_until = event.until
    else:
        account.frozen = {ev.AccountFrozen: True, ev.AccountUnfrozen: False}[type(event)]


def _add(tally: Tally, amount: int) -> Tally:
    return tally[0] + amount, tally[1] + amount, tally[2] + amount


def _limit(account: Account, kind: LimitKind, period: Period) -> Limit:
    found = (limit for limit in account.limits if (limit.kind, limit.period) == (kind, period))
    return next(found, Limit(kind, period, None, None, ""))


def decide(account: Account, command: cmd.Command, now: Time, cause: Cause | None) -> list[AccountEvent]:
    """A cashier's command."""
    stamp = account.version + 1, now, cause, account.player
    match command:
        case cmd.Deposit(amount=amount):
            account.check_not_barred(now)
            account.check_limits("deposit", amount, now)
            if account.balance + amount > cmd.MAX_AMOUNT:
                message = f"a deposit may not take a balance above {cmd.MAX_AMOUNT}"
                raise Refusal("above_maximum", message, limit=cmd.MAX_AMOUNT, balance=account.balance)
            return [ev.Deposited(*stamp, amount, account.balance + amount)]
        case cmd.Withdraw():
            if not account.opened:
                raise unknown_player(account.player)
            account.check_not_frozen()
            amount = command.amount or account.balance
            account.check_can_pay(amount, "this withdrawal is")
            return [ev.Withdrawn(*stamp, amount, account.balance - amount)] if amount else []
        case cmd.SetPlayerLimit(kind=kind, period=period, amount=wanted):
            old = _limit(account, kind, period)
            if wanted == old.amount:
                return []
            holds = old.at(now)
            looser = holds is not None and (wanted is None or wanted > holds)
            starts = later(now, LOOSENING_SECONDS) if looser else now
            return [ev.PlayerLimitSet(*stamp, kind, period, wanted, starts)]
        case cmd.Exclude():
            until = parse_time(command.until)
            if until <= now:
                raise Refusal("bad_request", f"`until` must be in the future, and {until} is not")
            if until < account.excluded_until:
                message = f"the exclusion until {account.excluded_until} cannot be shortened"
                raise Refusal("self_excluded", message, until=account.excluded_until)
            return [] if until == account.excluded_until else [ev.SelfExcluded(*stamp, until)]
        case cmd.Freeze():
            return [] if account.frozen else [ev.AccountFrozen(*stamp, command.reason)]
        case cmd.Unfreeze():
            return [ev.AccountUnfrozen(*stamp)] if account.frozen else []
    raise TypeError(f"{type(command).__name__} is not a cashier's command")


def movements(events: Iterable[TableEvent]) -> dict[str, tuple[int, int]]:
    """For each player whose bankroll one command's table events move: the change, and the round."""
    moved: dict[str, tuple[int, int]] = {}
    for event in events:
        if type(event) in _MOVERS and (change := ev.bankroll_change(event)):
            player, round = event.player, event.round  # type: ignore[attr-defined]
            moved[player] = (change + moved[player][0] if player in moved else change), round
    return moved


def bankroll_changed(account: Account, change: int, round: int, last: TableEvent) -> ev.BankrollChanged:
    """The account's side of a command whose last table event is `last`."""
    return ev.BankrollChanged(
        account.version + 1,
        last.at,
        last.cause,
        account.player,
        last.table,
        round,
        last.version,
        change,
        account.balance + change,
    )
