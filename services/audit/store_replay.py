"""The whole store played again: every command decided anew, against the state that the earlier ones left."""

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import Any, Final, Protocol

from ...domain import events as ev
from ...domain.account import state as accounts
from ...domain.account.state import Account
from ...domain.dice import STALE_PERIODS, SeedOrigin, period_of
from ...domain.events import AccountEvent, Event, TableEvent
from ...domain.postings import Movement, bankroll_changed
from ...domain.replay import inference
from ...domain.replay.inference import Finding, first_difference, unexplained
from ...domain.replay.round import check_dice
from ...domain.table.state import Table, evolve
from ..plugins import provided
from ..store.event_store import account_stream, shared_rules, table_stream
from ..store.identity import Identity
from .copies import Found, Problem, ReceiptCheck, SnapshotCheck

_OF_WALLETS: Final = frozenset(ev.WALLET_EVENTS)
_OF_DICE: Final = frozenset({ev.DiceRolled, ev.DiceForced, ev.RoundEnded})
# Money that comes into the house, or leaves it. The total is summed apart from the postings, on purpose.
_CROSSINGS: Final[dict[type[Event], int]] = {
    **dict.fromkeys((ev.Deposited, ev.DebitTaken, ev.VaultFunded), 1),
    **dict.fromkeys((ev.Withdrawn, ev.CreditDue, ev.VaultSkimmed), -1),
}
# What an event adds to the cash of its `player`. It restates the postings, to catch a mistake in them.
GAINS: Final[dict[type[ev.Event], Callable[[Any], int]]] = {
    ev.BetPlaced: lambda event: -event.amount - event.fee,
    ev.BetSettled: attrgetter("payout"),
    ev.PayoutAdjusted: attrgetter("amount"),
    ev.VaultFunded: lambda event: -event.amount,
    ev.VaultSkimmed: attrgetter("amount"),
}


def movements(step: Iterable[Any]) -> dict[str, Movement]:
    """By player. A tap that uses a ticket is in its player's account even if it moves nothing."""
    moved: dict[str, Movement] = {}
    for event in step:
        if gain_of := GAINS.get(type(event)):
            if event.player and (gain := gain_of(event)):
                movement = moved.get(event.player) or moved.setdefault(event.player, Movement())
                movement.change += gain
                movement.round = getattr(event, "round", 0)
        elif type(event) is ev.RoundStarted and event.seed_origin and event.seed_origin.ticket:
            moved[event.seed_origin.salt] = Movement(round=event.round, ticket=True)
    return moved


class TransferCheck(Protocol):
    """A feature's. It follows an outside wallet's transfers through a replay of the whole store."""

    compared: int

    def resume(self, account: Account) -> None: ...
    def step(self, step: Sequence[TableEvent]) -> None: ...
    def see(self, event: Event) -> None: ...
    def finish(self) -> None: ...
    def notes(self) -> list[str]: ...


class DiceCheck:
    """Each seed against its commitment and the rolls that were held for it, and each excuse for none."""

    def __init__(self, identity: Identity, found: Callable[[ev.Event, Finding], None]) -> None:
        self._identity, self._found = identity, found
        self._rolls: dict[tuple[str, int], list[ev.DiceRolled]] = {}
        self.rounds = self.rolls = self.proved = self._lost = self._forced = 0

    def see(self, table: Table, event: ev.TableEvent) -> None:
        """`table` is as it was before the event."""
        if type(event) is ev.DiceRolled:
            self.rolls += 1
            if event.forced:
                self._forced += 1
            elif table.dice_source == "fair":
                self._rolls.setdefault((event.table, event.round), []).append(event)
        elif type(event) is ev.RoundEnded:
            self.rounds += 1
            for finding in self._ended(table, event):
                self._found(event, finding)
        elif type(event) is ev.DiceForced and not self._identity.mode.test:
            self._found(event, Finding(event.version, "dice were forced, and this is not a test store"))

    def notes(self) -> list[str]:
        notes = []
        if self._lost:
            notes.append(f"{self._lost} rolls cannot be checked: their seeds were lost")
        if self._identity.mode.test:
            notes.append(f"this is a test store: {self._forced} rolls were forced, and prove nothing")
        return notes

    def _ended(self, table: Table, ended: ev.RoundEnded) -> list[Finding]:
        layout, rolls = table.layouts[ended.round], self._rolls.pop((ended.table, ended.round), ())
        origin = layout.seed_origin
        if origin is None:
            return []
        if ended.server_seed is None:
            self._lost += len(rolls)
            withheld = Finding(ended.version, "its seed is withheld, with no restore and no retired key")
            return [] if self._is_spent(origin) else [withheld]
        self.proved += len(rolls)
        findings = check_dice(layout.commitment, rolls, ended)
        is_fresh = -1 <= period_of(ended.at) - origin.period < STALE_PERIODS
        if ended.reason == "reseeded" and is_fresh and not self._is_spent(origin):
            findings.append(Finding(ended.version, "it was reseeded with no restore and no retired key"))
        return findings

    def _is_spent(self, origin: SeedOrigin) -> bool:
        identity = self._identity
        return origin.key in identity.retired or origin.epoch not in map(str, identity.epochs[-1:])


class StoreReplay:
    """A second copy of every aggregate, fed the store's rows in order. `report` is told what is wrong."""

    def __init__(self, identity: Identity, snapshots: SnapshotCheck | None, report: Problem) -> None:
        self._snapshots, self._report = snapshots, report
        self.tables: dict[str, Table] = {}
        self.accounts: dict[str, Account] = {}
        self.lost: set[str] = set()  # Streams whose state cannot be followed any further.
        self.brought_in = 0  # Deposits and funding, less withdrawals and skims.
        self.dice = DiceCheck(identity, self._found)
        wallets: list[Callable[[Found], TransferCheck]] = provided("audit", "TRANSFER_CHECK")
        self.wallet = wallets[0](self._wrong) if identity.mode.wallet and wallets else None
        self.receipts = ReceiptCheck(None if self.wallet else self.accounts, self._wrong, report)
        self._last: Any = None  # The last event of the latest step at a table,
        self._due: dict[str, Movement] = {}  # and the movements of that step that no account has shown yet.

    def account(self, player: str) -> Account:
        return self.accounts.get(player) or Account(player)

    def _as_read(self, player: str) -> Account:
        """An append checks only the accounts that it writes: another worker may just have barred this."""
        return Account(player, opened=self.account(player).opened)

    def table_events(self, stream: str, events: Sequence[TableEvent]) -> None:
        """A run of one table's events, with no other row between them."""
        done, count = 0, len(events)
        while done < count:
            step = inference.step_at(events, done) if count > 1 else events
            done += len(step)
            if self._due:
                self._miss_movements()
            moved = movements(step)
            account_of = self.account if moved else self._as_read
            table = None if stream in self.lost else self._play(step, account_of)
            self._last, self._due = step[-1], moved.copy()
            if step[0].cause is not None:
                self.receipts.expect(step[0], len(step), table.vault if table else None, moved)
            if self.wallet:
                self.wallet.step(step)
            if table and self._snapshots:
                self._snapshots.reached(stream, table)

    def _play(self, step: Sequence[Any], account_of: Callable[[str], Account]) -> Table | None:
        first = step[0]
        table = self.tables.get(first.table)
        try:
            given = inference.redo(table, step, account_of) if table else inference.redo_opening(step)
            finding = None if given == step else first_difference(step, given)
        except Exception as error:
            finding = unexplained(first, error)
        if finding:
            self._found(first, finding)
        try:
            if table is None:
                assert type(first) is ev.TableOpened
                table = self.tables[first.table] = Table.opened(first)
                table.rules, step = shared_rules(first.rules), step[1:]
            for event in step:
                if (kind := type(event)) in _OF_DICE:
                    self.dice.see(table, event)
                elif kind in _CROSSINGS and not event.player:  # An owner's cash is in the house already.
                    self.brought_in += _CROSSINGS[kind] * event.amount
                evolve(table, event)
        except Exception as error:
            if not finding:
                self._found(first, unexplained(first, error))
            self.lost.add(table_stream(first.table))
            return None
        return table

    def account_event(self, stream: str, event: AccountEvent) -> None:
        account = self.accounts[event.player] = self.account(event.player)
        if type(event) is ev.BankrollChanged:
            self._movement(account, event)
        elif type(event) is ev.StakesChanged:
            self._stakes(account, event)
        else:
            (self._transfer if type(event) in _OF_WALLETS else self._cashier)(account, event)
            if sign := _CROSSINGS.get(type(event)):
                self.brought_in += sign * getattr(event, "amount", 0)
        try:
            accounts.evolve(account, event)
        except ValueError as error:
            self._found(event, unexplained(event, error))
        if self._snapshots:
            self._snapshots.reached(stream, account)

    def _movement(self, account: Account, event: ev.BankrollChanged) -> None:
        movement = self._due.pop(event.player, None)
        if movement is None:
            where = f"table {event.table} version {event.table_version}"
            self._wrong(event, f"BankrollChanged moves {event.change}, and {where} does not")
        elif (due := bankroll_changed(account, movement, self._last)) != event:
            self._found(event, first_difference([event], [due]))

    def _miss_movements(self) -> None:
        for player, movement in self._due.items():
            due = bankroll_changed(self.account(player), movement, self._last)
            where = f"table {due.table} version {due.table_version}"
            self._wrong(due, f"the BankrollChanged of {due.change} for {where} is missing")
        self._due = {}

    def _stakes(self, account: Account, event: ev.StakesChanged) -> None:
        """It is checked and never required: another worker may just have set the limit that calls for it."""
        last, table = self._last, self.tables.get(event.table)
        if not (last and table and (last.table, last.at, last.cause) == (event.table, event.at, event.cause)):
            self._wrong(event, f"StakesChanged follows no step at table {event.table}")
            return
        layout = table.layout_of(event.player)
        at_stake = sum(bet.stake + bet.fee for bet in layout.bets_of(event.player)) if layout else 0
        change = at_stake - account.stake_at(event.table) if self.wallet else event.change
        if (event.at_stake, event.change) != (at_stake, change):
            has = f"StakesChanged moves by {event.change} to {event.at_stake}"
            self._wrong(event, f"{has}, and the table by {change} to {at_stake}")

    def _transfer(self, account: Account, event: AccountEvent) -> None:
        if self.wallet is None:
            self._wrong(event, f"{type(event).__name__} is of an outside wallet, and this store has none")
            return
        self.wallet.see(event)
        if type(event) is ev.TransferWrittenOff:
            self._cashier(account, event)
        if isinstance(event, ev.DebitTaken | ev.CreditDue):
            balance = account.balance + _CROSSINGS[type(event)] * event.amount
            if event.balance != balance:
                self._wrong(event, f"it has a balance of {event.balance}, and the events give {balance}")

    def _cashier(self, account: Account, event: AccountEvent) -> None:
        try:
            self._found(event, first_difference([event], inference.redo_cashier(account, event)))
        except Exception as error:
            self._found(event, unexplained(event, error))
        if self.wallet and type(event) in _CROSSINGS:
            self._wrong(event, f"{type(event).__name__} has no place in a store with an outside wallet")
        if event.cause is not None:
            self.receipts.expect(event, 1, None, (event.player,))

    def end_command(self) -> None:
        """Report whatever the last command still lacks."""
        self._miss_movements()
        self.receipts.finish()
        if self.wallet:
            self.wallet.finish()

    def finish(self) -> tuple[int, int]:
        """Gives the money in bankrolls, and in vaults."""
        self.end_command()
        in_bankrolls = sum(account.balance for account in self.accounts.values())
        in_vaults = sum(table.vault for table in self.tables.values())
        if (held := in_bankrolls + in_vaults) != self.brought_in and not self.lost:
            brought = f"{self.brought_in} was brought in and not taken out"
            self._report("money", f"bankrolls and vaults hold {held}, and {brought}")
        return in_bankrolls, in_vaults

    def _wrong(self, event: Event, message: str) -> None:
        self._found(event, Finding(event.version, message))

    def _found(self, event: Event, finding: Finding | None) -> None:
        if finding and isinstance(event, AccountEvent):
            self._report(account_stream(event.player), str(finding))
        elif finding and isinstance(event, TableEvent):
            round = ev.round_of(event)
            self._report(table_stream(event.table), f"round {round}, {finding}" if round else str(finding))
