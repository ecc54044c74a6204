"""The Account aggregate: a player's bankroll, and the protections that hold at every table."""

from datetime import date, timedelta
from typing import Final, get_args

from msgspec import Struct

from .. import events as ev
from ..clock import Time
from ..errors import Refusal
from ..events import AccountEvent, LimitKind, Period

PERIODS: Final[tuple[Period, ...]] = get_args(Period)
MAX_TICKET_TABLES: Final = 256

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
    tickets: dict[str, int] = {}  # By table, the serial of the next ticket. Replaced, never changed.
    first_ticket: int = 1  # The serial at any other table.

    def used(self, kind: LimitKind, now: Time) -> Tally:
        tally = self.deposited if kind == "deposit" else self.lost
        if not self.day or now[:10] <= self.day:
            return tally
        then, today = date.fromisoformat(self.day), date.fromisoformat(now[:10])
        same_week = then >= today - timedelta(days=today.weekday())
        return 0, tally[1] if same_week else 0, tally[2] if now[:7] == self.day[:7] else 0

    def limit(self, kind: LimitKind, period: Period) -> Limit:
        found = (limit for limit in self.limits if (limit.kind, limit.period) == (kind, period))
        return next(found, Limit(kind, period, None, None, ""))

    def ticket_serial(self, table: str) -> int:
        return self.tickets.get(table, self.first_ticket)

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
        if not event.transfer:
            account.lost = _add(account.lost, -event.change)
        if event.ticket:
            _use_ticket(account, event)
    elif type(event) is ev.Deposited:
        account.opened = True
        account.balance += event.amount
        account.deposited = _add(account.deposited, event.amount)
    elif type(event) is ev.Withdrawn:
        account.balance -= event.amount
    elif type(event) is ev.PlayerLimitSet:
        old = account.limit(event.kind, event.period)
        new = Limit(event.kind, event.period, old.at(event.at), event.amount, event.effective_at)
        account.limits = (*(limit for limit in account.limits if limit != old), new)
    elif type(event) is ev.SelfExcluded:
        account.excluded_until = event.until
    else:
        account.frozen = {ev.AccountFrozen: True, ev.AccountUnfrozen: False}[type(event)]


def _use_ticket(account: Account, event: ev.BankrollChanged) -> None:
    """A table's serial only ever rises, even when the table is forgotten, so no ticket comes twice."""
    tickets = account.tickets = account.tickets | {event.table: event.version}
    if len(tickets) > MAX_TICKET_TABLES:
        account.first_ticket = tickets.pop(min(tickets, key=tickets.__getitem__))


def _add(tally: Tally, amount: int) -> Tally:
    return tally[0] + amount, tally[1] + amount, tally[2] + amount
