"""The whole store played again: every command decided anew, against the state that the earlier ones left."""

import zlib
from collections import deque
from collections.abc import Callable, Container, Sequence
from functools import lru_cache
from typing import Final

import msgspec
from msgspec import Struct

from ...domain import events as ev
from ...domain.account import state as accounts
from ...domain.account.state import Account
from ...domain.events import AccountEvent, Event, TableEvent
from ...domain.postings import bankroll_changed, movements
from ...domain.replay.inference import (
    Finding,
    first_difference,
    redo,
    redo_cashier,
    redo_opening,
    step_at,
    unexplained,
)
from ...domain.subjects import parse_subject
from ...domain.table.state import Table, evolve
from ..engine.receipts import read_receipt, receipt_stream
from ..store.event_store import account_stream, shared_rules, table_stream
from ..store.identity import Identity
from .dice import DiceCheck
from .round_record import UNREADABLE
from .snapshots import SnapshotCheck


class _Standing(Struct, gc=False):
    balance: int | None = None
    vault: int | None = None


class _Unanswered(Struct, gc=False):
    """A command whose events have been seen, and its receipt not yet."""

    first: Event
    count: int
    vault: int | None
    moved: Container[str]  # Any other player's balance was only read, and may have moved since.


_decode_standing: Final = msgspec.json.Decoder(_Standing).decode


@lru_cache(maxsize=8192)
def _sender(subject: str) -> str:
    return parse_subject(subject).player or ""


class Ledger:
    """Takes the store's rows in order. `report` gets a stream and what is wrong in it."""

    def __init__(
        self, identity: Identity, snapshots: SnapshotCheck, report: Callable[[str, str], None]
    ) -> None:
        self._snapshots, self._report = snapshots, report
        self.tables: dict[str, Table] = {}
        self.accounts: dict[str, Account] = {}
        self.lost: set[str] = set()  # Streams whose state cannot be followed any further.
        self.rounds = self.rolls = self.receipts = 0
        self.brought_in = 0  # Deposits and funding, less withdrawals and skims.
        self.dice = DiceCheck(identity)
        self._due: deque[ev.BankrollChanged] = deque()
        self._unanswered: _Unanswered | None = None

    def account(self, player: str) -> Account:
        return self.accounts.get(player) or Account(player)

    def _as_read(self, player: str) -> Account:
        """An append checks only the accounts that it writes: another worker may just have barred this."""
        return Account(player, opened=self.account(player).opened)

    def table_events(self, stream: str, events: Sequence[TableEvent]) -> None:
        """A run of one table's events, with no other row between them."""
        name, done = events[0].table, 0
        while done < len(events):
            step = step_at(events, done)
            done += len(step)
            if self._due:
                self._miss_movements()
            moved = movements(step)
            table = self._play(name, step, self.account if moved else self._as_read)
            if step[0].cause is not None:
                self._await_receipt(step, table.vault if table else None, moved)
            if table and stream in self._snapshots.waiting:
                self._snapshots.reached(stream, table)
            for player, movement in moved.items():
                self._due.append(bankroll_changed(self.account(player), movement, step[-1]))

    def _play(
        self, name: str, step: Sequence[TableEvent], account_of: Callable[[str], Account]
    ) -> Table | None:
        if self.lost and table_stream(name) in self.lost:
            return None
        table = self.tables.get(name)
        try:
            given = redo(table, step, account_of) if table else redo_opening(step)
            finding = None if given == step else first_difference(step, given)
        except Exception as error:
            finding = unexplained(step[0], error)
        if finding:
            self._found(step[0], finding)
        try:
            for event in step:
                if table is None:
                    assert type(event) is ev.TableOpened
                    table = self.tables[name] = Table.opened(event)
                    table.rules = shared_rules(event.rules)
                    continue
                if type(event) in _NOTED:
                    self._note(table, event)
                evolve(table, event)
        except Exception as error:
            if not finding:
                self._found(step[0], unexplained(step[0], error))
            self.lost.add(table_stream(name))
            return None
        return table

    def _note(self, table: Table, event: TableEvent) -> None:
        if type(event) is ev.VaultFunded:
            self.brought_in += 0 if event.player else event.amount
        elif type(event) is ev.VaultSkimmed:
            self.brought_in -= 0 if event.player else event.amount
        else:
            self.rolls += type(event) is ev.DiceRolled
            self.rounds += type(event) is ev.RoundEnded
            for finding in self.dice.see(table, event):
                self._found(event, finding)

    def account_event(self, stream: str, event: AccountEvent) -> None:
        account = self.accounts.get(event.player)
        if account is None:
            account = self.accounts[event.player] = Account(event.player)
        if type(event) is ev.BankrollChanged:
            if self._due and self._due[0] == event:
                self._due.popleft()
            else:
                self._wrong_movement(event)
        else:
            self._cashier(account, event)
        try:
            accounts.evolve(account, event)
        except ValueError as error:
            self._found(event, unexplained(event, error))
        if stream in self._snapshots.waiting:
            self._snapshots.reached(stream, account)

    def _cashier(self, account: Account, event: AccountEvent) -> None:
        try:
            finding = first_difference([event], redo_cashier(account, event))
        except Exception as error:
            finding = unexplained(event, error)
        if finding:
            self._found(event, finding)
        if event.cause is not None:
            self._await_receipt([event], None, (event.player,))
        if type(event) is ev.Deposited:
            self.brought_in += event.amount
        elif type(event) is ev.Withdrawn:
            self.brought_in -= event.amount

    def _wrong_movement(self, event: ev.BankrollChanged) -> None:
        finding: Finding | None
        due = next((due for due in self._due if due.player == event.player), None)
        if due is None:
            where = f"table {event.table} version {event.table_version}"
            finding = Finding(event.version, f"BankrollChanged moves {event.change}, and {where} does not")
        else:
            self._due.remove(due)
            finding = first_difference([event], [due])
        if finding:
            self._found(event, finding)

    def _miss_movements(self) -> None:
        while self._due:
            due = self._due.popleft()
            where = f"table {due.table} version {due.table_version}"
            self._found(
                due, Finding(due.version, f"the BankrollChanged of {due.change} for {where} is missing")
            )

    def _await_receipt(self, step: Sequence[Event], vault: int | None, moved: Container[str]) -> None:
        if self._unanswered:
            self._miss_receipt()
        self._unanswered = _Unanswered(step[0], len(step), vault, moved)

    def _miss_receipt(self) -> None:
        if self._unanswered:
            event, self._unanswered = self._unanswered.first, None
            self._found(
                event, Finding(event.version, f"no receipt follows the command of {type(event).__name__}")
            )

    def receipt(self, position: int, stream: str, state: bytes) -> None:
        """A receipt follows its command's events in the same append, and repeats the reply's figures."""
        try:
            stored = read_receipt(state)
            first, count, standing = stored.first, stored.count, _decode_standing(stored.rest)
        except (zlib.error, *UNREADABLE):
            self._unanswered = None
            return self._report("receipts", f"position {position}: the receipt is unreadable")
        waiting = self._unanswered
        if not count:
            return None
        cause = waiting.first.cause if waiting else None
        if not (waiting and cause and receipt_stream(cause.subject, cause.id) == stream):
            versions = f"versions {first} to {first + count - 1} of a stream"
            return self._report(
                "receipts", f"position {position}: it names {versions}, which do not precede it"
            )
        self._unanswered = None
        self.receipts += 1
        event, says = waiting.first, None
        if first != event.version or count > waiting.count:
            says = f"versions {first} to {first + count - 1}"
        elif waiting.vault is not None and standing.vault != waiting.vault:
            says = f"a vault of {standing.vault}, and the events give {waiting.vault}"
        elif waiting.moved and (player := _sender(cause.subject)) in waiting.moved:
            balance = self.account(player).balance
            if standing.balance not in (None, balance):
                says = f"a balance of {standing.balance}, and the events give {balance}"
        if says:
            self._found(event, Finding(event.version, f"its receipt at position {position} has {says}"))
        return None

    def finish(self) -> None:
        self._miss_movements()
        self._miss_receipt()
        held = self.in_bankrolls + self.in_vaults
        if held != self.brought_in and not self.lost:
            message = (
                f"bankrolls and vaults hold {held}, and {self.brought_in} was brought in and not taken out"
            )
            self._report("money", message)

    @property
    def in_bankrolls(self) -> int:
        return sum(account.balance for account in self.accounts.values())

    @property
    def in_vaults(self) -> int:
        return sum(table.vault for table in self.tables.values())

    def _found(self, event: Event, finding: Finding) -> None:
        if isinstance(event, AccountEvent):
            self._report(account_stream(event.player), str(finding))
        elif isinstance(event, TableEvent):
            round = ev.round_of(event)
            self._report(table_stream(event.table), f"round {round}, {finding}" if round else str(finding))


_NOTED: Final = frozenset({ev.DiceRolled, ev.DiceForced, ev.RoundEnded, ev.VaultFunded, ev.VaultSkimmed})
