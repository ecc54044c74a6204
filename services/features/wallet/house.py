"""The House of a store whose cash is in an outside wallet.

The bankroll is a clearing account. A debit fills it just before the table takes the money, and whatever a
table pays into it leaves again as a credit, in the same append. The Table's decider knows nothing of this.
"""

from collections.abc import Collection, Mapping, Sequence
from hashlib import blake2b
from typing import Final

from msgspec.structs import replace

from ....domain import commands as cmd
from ....domain import events as ev
from ....domain.account.state import Account
from ....domain.account.wallet import settles
from ....domain.catalog import BY_BODY
from ....domain.clock import Time, later
from ....domain.errors import Refusal
from ....domain.events import Cause, CreditReason, DebitReason, DebitRequested, TableEvent
from ....domain.house import Handled, House
from ....domain.postings import postings
from ....domain.table.layout import Layout
from ....domain.table.state import Table
from ....domain.table.upkeep import is_due_a_seed
from ...messages.wallet import WalletAnswer

MAX_INTENTS: Final = 16
MAX_OPEN_STAKES: Final = 2000  # Of one player at one table. A credit may have to name the debit of each.
MAX_ERROR_CHARACTERS: Final = 300
_FAILURES_AT_ONCE: Final = 5  # After these, a wallet whose errors keep changing gets one event a minute.

_DEBIT_REASONS: Final[dict[str, DebitReason]] = {
    "stake": "bet",
    "funding": "funding",
    "adjustment": "correction",
}
_CREDIT_REASONS: Final[dict[str, CreditReason]] = {
    "payout": "payout",
    "refund": "refund",
    "adjustment": "correction",
    "skim": "skim",
}


class WalletHouse(House):
    """A command that costs money takes two appends: `begin` stores its intent, and `complete` its result."""

    cash: int | None = None  # For a query that brings a newer balance from the wallet than the stored one.
    # Epochs whose last events a restore may have lost. What they left open waits for an operator.
    epochs_in_doubt: Collection[str] = ()

    def begin(
        self, command: cmd.Command, table: str, player: str, cause: Cause, digest: str
    ) -> Handled | DebitRequested | None:
        """Carry out a command that costs nothing, or store the intent to debit.

        None: the wallet must first accept what is overdue, or say that it knows this player.
        """
        events = self.decide(command, table, player, cause)
        account, (cost, reason) = self.aggregates.account(player), _cost(events)
        wallet = account.wallet
        if not cost:
            return self.conclude(command, table, player, events) if account.opened else None
        if wallet.due and wallet.failure:  # Otherwise each retry would leave one more rollback to send.
            return None
        if len(wallet.intents) >= MAX_INTENTS:
            raise Refusal("busy", f"{MAX_INTENTS} debits of {player} are already waiting for the wallet")
        if sum(stake.table == table for stake in wallet.stakes) >= MAX_OPEN_STAKES:
            message = f"the open bets of {player} are made of {MAX_OPEN_STAKES} stakes: settle some first"
            raise Refusal("too_many_changes", message, limit=MAX_OPEN_STAKES)
        wallet_round = wallet.open_round(table) or wallet.awaited_round(table)
        intent = DebitRequested(
            *self._stamp(account, cause),
            ref=self._unique(account, "ref"),
            amount=cost,
            table=table,
            wallet_round=wallet_round or self._unique(account, "round"),
            reason=reason,
            epoch=self.seeds.fresh.epoch,
            digest=digest,
        )
        self._append(intent)
        return intent

    def complete(
        self, command: cmd.Command, intent: DebitRequested, wallet_balance: int, cause: Cause
    ) -> Handled | None:
        """The debit was taken, so either the command stands or a rollback is due. None: its cost changed."""
        player, table = intent.player, intent.table
        try:
            events = self.decide(command, table, player, cause)
        except Refusal:
            self.roll_back(intent, wallet_balance)
            raise
        if _cost(events)[0] != intent.amount:
            self.roll_back(intent, wallet_balance)
            return None
        account = self.aggregates.account(player)
        taken = ev.DebitTaken(
            *self._stamp(account, cause),
            ref=intent.ref,
            amount=intent.amount,
            table=table,
            wallet_round=intent.wallet_round,
            balance=account.balance + intent.amount,
            wallet_balance=wallet_balance,
            bet_ids=tuple(dict.fromkeys(event.bet_id for event in events if type(event) is ev.BetPlaced)),
        )
        self._append(taken)
        return self.conclude(command, table, player, events)

    def roll_back(self, intent: DebitRequested, wallet_balance: int | None = None) -> None:
        account = self.aggregates.account(intent.player)
        due = ev.RollbackDue(
            *self._stamp(account, None),
            ref=intent.ref,
            amount=intent.amount,
            table=intent.table,
            wallet_balance=wallet_balance,
            behind=len(account.wallet.due),
            wallet_round=intent.wallet_round,
        )
        self._append(due)
        self._clear(account, intent.table)

    def refused(self, intent: DebitRequested, code: str) -> None:
        account = self.aggregates.account(intent.player)
        self._append(ev.DebitRefused(*self._stamp(account, None), ref=intent.ref, code=code))
        self._clear(account, intent.table)

    def abandon(self, player: str, before: Time = "") -> None:
        """Roll back the intents made before this time, and those from before a restore.

        The history that a restore lost may have rolled one back already, so it can never stand.
        """
        for intent in self.aggregates.account(player).wallet.intents:
            if intent.epoch in self.epochs_in_doubt:
                continue  # Its bet may have stood, and been paid.
            if not before < intent.at <= later(self.now, 60) or intent.epoch != self.seeds.fresh.epoch:
                self.roll_back(intent)

    def answered(self, player: str, ref: str, said: WalletAnswer) -> None:
        """The wallet's answer to a credit or a rollback."""
        account = self.aggregates.account(player)
        due, stamp = account.wallet.pending(ref), self._stamp(account, None)
        if due is None or isinstance(due, DebitRequested):
            return
        if said.error is None:
            self._append(ev.TransferAccepted(*stamp, ref=ref, wallet_balance=said.balance or 0))
        elif settles(due, said.error.code):
            self._append(ev.RollbackRefused(*stamp, ref=ref, code=said.error.code))
        else:
            self.failed(player, ref, said.error.describe())

    def failed(self, player: str, ref: str, error: str) -> None:
        account, error = self.aggregates.account(player), error[:MAX_ERROR_CHARACTERS]
        wallet, last = account.wallet, account.wallet.failure
        if wallet.pending(ref) is None:
            return
        if last and last.ref == ref:
            too_soon = wallet.failures >= _FAILURES_AT_ONCE and self.now < later(last.at, 60)
            if last.error == error or too_soon:
                return
        self._append(ev.TransferFailed(*self._stamp(account, None), ref=ref, error=error))

    def open_account(self, player: str, wallet_balance: int) -> None:
        if not (account := self.aggregates.account(player)).opened:
            self._append(ev.AccountOpened(*self._stamp(account, None), wallet_balance=wallet_balance))

    # What differs from a House that keeps the bankrolls

    def handle(
        self, command: cmd.Command, table: str | None, player: str | None, cause: Cause | None
    ) -> Handled:
        if type(command) in (cmd.Deposit, cmd.Withdraw) or getattr(command, "kind", None) == "deposit":
            raise Refusal("not_offered", "players' cash is in the outside wallet, which takes their deposits")
        if type(command) is cmd.WriteOff and player:
            transfer = self.aggregates.account(player).wallet.pending(command.ref)
            if isinstance(transfer, DebitRequested):
                if transfer.epoch not in self.epochs_in_doubt:
                    raise Refusal("unavailable", "this debit is about to be taken or rolled back: ask again")
                handled = super().handle(command, table, player, cause)
                self._clear(self.aggregates.account(player), transfer.table)
                return handled
        return super().handle(command, table, player, cause)

    def decide(
        self, command: cmd.Command, table: str, player: str | None, cause: Cause | None
    ) -> list[TableEvent]:
        if self.epochs_in_doubt and (state := self.aggregates.table(table)):
            plays = BY_BODY[type(command)].role in ("player", "dealer") or type(command) is cmd.Unseat
            layouts = state.layouts.values() if type(command) is cmd.CloseTable else ()
            touched = [state.layout_of(player)] if plays else layouts
            if any(self._is_in_doubt(state, layout) for layout in touched):
                message = "these bets may have been settled before a restore, and wait for an operator"
                raise Refusal("table_paused", message)
        return super().decide(command, table, player, cause)

    def _keep_up(self, table: Table, rounds: Sequence[int]) -> None:
        if self.epochs_in_doubt and not table.closed:
            rounds = [
                number
                for number in rounds
                if is_due_a_seed(table, number, self.seeds)
                or not self._is_in_doubt(table, table.layouts.get(number))
            ]
        super()._keep_up(table, rounds)

    def _is_in_doubt(self, table: Table, layout: Layout | None) -> bool:
        players = {bet.player for bet in layout.bets.values()} if layout else set()
        self.aggregates.preload(players)
        stakes = (stake for player in players for stake in self.aggregates.account(player).wallet.stakes)
        return any(stake.table == table.name and stake.epoch in self.epochs_in_doubt for stake in stakes)

    def funds(self, player: str, command: cmd.Command | None = None) -> Account:
        account = self.aggregates.account(player)
        if command is None:
            cash = account.wallet.last_word if self.cash is None else self.cash
            return replace(account, opened=True, balance=cash + account.wallet.owed)
        # Only the wallet can refuse for lack of cash, and a skim must not hit the bankroll's maximum.
        # A plain roll counts on no cash, so bets that are off can be rolled out whatever the wallet holds.
        is_free = type(command) is cmd.Skim or (type(command) is cmd.RollDice and not command.bets)
        return replace(account, opened=True, balance=0 if is_free else cmd.MAX_AMOUNT)

    def turned_away(self, table: Table, rounds: Sequence[int]) -> Mapping[str, Time]:
        """A player can place no bet for as long as their wallet is failing."""
        refused = super().turned_away(table, rounds)
        players = [layout.player for n in rounds if (layout := table.layouts.get(n)) and layout.player]
        self.aggregates.preload(players)
        failing = {player: self.now for player in players if self.aggregates.account(player).wallet.failure}
        return {player: at for player in players if (at := failing.get(player) or refused.get(player))}

    def follows_stakes(self, account: Account) -> bool:
        return True

    def apply(self, table: str, step: Sequence[TableEvent]) -> Collection[str]:
        players = super().apply(table, step)
        reasons: dict[str | None, CreditReason] = {}
        for event in step if players else ():
            for posting in postings(event):
                if posting.bankroll > 0 and reasons.get(posting.player) != "payout":
                    reasons[posting.player] = _CREDIT_REASONS[posting.kind]
        settled = sorted((e for e in step if type(e) is ev.BetSettled), key=lambda bet: not bet.payout)
        for player in players:
            account, bets = self.aggregates.account(player), [e.bet_id for e in settled if e.player == player]
            self._clear(account, table, reasons.get(player, "payout"), step[-1].cause, bets)
        return players

    def _clear(
        self,
        account: Account,
        table: str,
        reason: CreditReason = "refund",
        cause: Cause | None = None,
        settled: Sequence[int] = (),
    ) -> None:
        """Owe the wallet what these bets left in the bankroll, and close its round if no stake is left."""
        wallet = account.wallet
        wallet_round = wallet.open_round(table)
        closes = not (wallet_round and (account.stake_at(table) or wallet.awaited_round(table)))
        debits = wallet.debits_of(table, settled)
        if account.balance or debits or (wallet_round and closes):
            # If even the stream loses this credit and it is made again, it gets the same ref.
            content = f"{debits} {account.balance} {reason} {closes}"
            layout = state.layout_of(account.player) if (state := self.aggregates.table(table)) else None
            standing = layout.bets if layout else {}
            ref = _name(content) if debits else self._unique(account, "ref")
            credit = ev.CreditDue(
                *self._stamp(account, cause),
                ref=ref,
                amount=account.balance,
                table=table,
                wallet_round=wallet_round or self._unique(account, "round"),
                reason=reason,
                closes=closes,
                balance=0,
                behind=len(wallet.due),
                debits=tuple(debits),
                ended_bets=() if closes else tuple(bet for bet in settled if bet not in standing),
            )
            self._append(credit)

    def _unique(self, account: Account, purpose: str) -> str:
        """The epoch names the store. The salt keeps it unique even if the store's files are put back."""
        fresh = self.seeds.fresh
        return _name(f"{purpose} {fresh.epoch} {fresh.salt} {account.player} {account.version}")

    def _stamp(self, account: Account, cause: Cause | None) -> tuple[int, Time, Cause | None, str]:
        return account.version + 1, self.now, cause, account.player

    def _append(self, event: ev.AccountEvent) -> None:
        self.aggregates.append_to_account(event.player, (event,))


def _name(text: str) -> str:
    return blake2b(text.encode(), digest_size=16).hexdigest()


def _cost(events: Sequence[TableEvent]) -> tuple[int, DebitReason]:
    """What a command takes from its player, before anything that it pays them."""
    taken = [posting for event in events for posting in postings(event) if posting.bankroll < 0]
    return -sum(posting.bankroll for posting in taken), _DEBIT_REASONS[taken[0].kind] if taken else "bet"
