"""The Account aggregate: a player's bankroll, and the protections that hold at every table."""

from typing import Final

from msgspec import Struct, field

from .. import events as ev
from ..clock import Time, day_of
from ..errors import Refusal
from ..events import AccountEvent, LimitKind, Period
from . import wallet as wallets
from .limits import PERIODS, Limit, Totals, at_least, counted_day, is_day_before, plus, turned
from .wallet import Wallet

MAX_TICKET_TABLES: Final = 256
_NO_TABLES: Final[dict[str, int]] = {}  # Shared, since such a field is replaced and never changed.
_NO_WALLET: Final = Wallet()


class Account(Struct, omit_defaults=True, gc=False):
    """`evolve` changes it in place. Its fields are immutable, so a shallow copy is a whole one."""

    player: str
    version: int = 0
    opened: bool = False  # By the first deposit. Protections can be set before it.
    balance: int = 0
    day: str = ""  # The UTC date that the totals run to.
    deposited: Totals = (0, 0, 0)
    lost: Totals = (0, 0, 0)  # A stake counts as lost until it comes back.
    limits: tuple[Limit, ...] = ()
    excluded_until: Time = ""
    frozen: bool = False
    tickets: dict[str, int] = field(default_factory=lambda: _NO_TABLES)  # The serial of each table's next.
    first_ticket: int = 1  # The serial at any other table.
    ticket_at: Time = ""  # When it last used a ticket, or else when it began.
    previous_day: str = ""
    stakes: dict[str, int] = field(default_factory=lambda: _NO_TABLES)  # As StakesChanged gives them.
    wallet: Wallet = _NO_WALLET

    def used(self, kind: LimitKind, now: Time) -> Totals:
        """A stake that is open when a period turns counts in the new one too, so its refund is no win."""
        totals, today = self.deposited if kind == "deposit" else self.lost, now[:10]
        if today == self.day or not self.day:
            return totals
        carried = sum(self.stakes.values()) if kind == "loss" else 0
        return turned(totals, counted_day(self.day, self.previous_day, today), today, carried)

    def stake_at(self, table: str) -> int:
        return self.stakes.get(table, 0)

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

    def check_limits(self, kind: LimitKind, amount: int, now: Time, wall: Time = "") -> None:
        if wall:
            self.check_limits(kind, amount, wall)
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


def evolve(account: Account, event: AccountEvent) -> Account:
    account.version = event.version
    if event.version == 1:
        account.ticket_at = event.at
    if event.at[:10] != account.day:
        _turn_day(account, event.at)
    if type(event) is ev.BankrollChanged:
        account.balance += event.change
        if not event.transfer:
            account.lost = plus(account.lost, -event.change)
        if event.ticket:
            _use_ticket(account, event)
    elif type(event) is ev.Deposited:
        account.opened = True
        account.balance += event.amount
        account.deposited = plus(account.deposited, event.amount)
    elif type(event) is ev.Withdrawn:
        account.balance -= event.amount
    elif type(event) is ev.StakesChanged:
        _stakes_changed(account, event)
    elif type(event) is ev.PlayerLimitSet:
        _limit_set(account, event)
    elif type(event) is ev.SelfExcluded:
        account.excluded_until = event.until
    elif isinstance(event, ev.AccountFrozen | ev.AccountUnfrozen):
        account.frozen = isinstance(event, ev.AccountFrozen)
    else:
        _wallet_changed(account, event)
    return account


def _turn_day(account: Account, at: Time) -> None:
    today = day_of(at)
    counted = counted_day(account.day or today, account.previous_day, today)
    if not is_day_before(today, account.day):
        account.deposited, account.lost = account.used("deposit", at), account.used("loss", at)
        account.day, account.previous_day = today, counted


def _limit_set(account: Account, event: ev.PlayerLimitSet) -> None:
    old = account.limit(event.kind, event.period)
    # A limit that holds at once holds at any time, so that a clock that steps back cannot lift it.
    before = old.at(event.at) if event.effective_at > event.at else event.amount
    new = Limit(event.kind, event.period, before, event.amount, event.effective_at)
    account.limits = (*(limit for limit in account.limits if limit != old), new)


def _stakes_changed(account: Account, event: ev.StakesChanged) -> None:
    stakes = {table: stake for table, stake in account.stakes.items() if table != event.table}
    before = event.at_stake - event.change
    if event.carried:
        day, week, month = account.lost
        account.lost = day + event.carried[0], week + event.carried[1], month + event.carried[2]
    elif before > account.stake_at(event.table):  # Placed before the first limit, and perhaps before today.
        account.lost = at_least(account.lost, before + sum(stakes.values()))
    account.stakes = stakes | {event.table: event.at_stake} if event.at_stake else stakes


def _wallet_changed(account: Account, event: AccountEvent) -> None:
    account.wallet = wallets.evolve(account.wallet, event)
    if type(event) is ev.DebitTaken:
        account.opened = True
        account.balance += event.amount
    elif type(event) is ev.CreditDue:
        account.balance -= event.amount
    elif type(event) is ev.AccountOpened:
        account.opened = True


def _use_ticket(account: Account, event: ev.BankrollChanged) -> None:
    """A table's serial only ever rises, even when the table is forgotten, so no ticket comes twice."""
    account.ticket_at = event.at
    tickets = account.tickets = account.tickets | {event.table: event.version}
    if len(tickets) > MAX_TICKET_TABLES:
        account.first_ticket = tickets.pop(min(tickets, key=tickets.__getitem__))
