"""Reconciling after a restore: the money, protections and wallet transfers that it lost."""

from collections.abc import Iterator, Sequence
from typing import Any, Final, Literal

import msgspec
from msgspec import Struct

from ...domain.clock import Time
from ..bus.access import connect
from ..bus.connection import Connection
from ..client import Client, ClientError, Refused
from ..messages.event_ids import Epoch
from ..runtime.errors import SetupError
from ..runtime.settings import NatsAccess
from ..store import EventStore
from ..store.log_copy import pages
from .key_rotation import identity_of
from .lost_events import Facts, LostEvents

_ONE_INCIDENT_MS: Final = 24 * 3600 * 1000  # Restores this close together are reconciled as one.
_COMMANDS: Final = {  # The cashier's verb behind each event, and the fields that it takes.
    "Deposited": ("deposit", ("amount",)),
    "Withdrawn": ("withdraw", ("amount",)),
    "PlayerLimitSet": ("set_limit", ("kind", "period", "amount")),
    "SelfExcluded": ("exclude", ("until",)),
    "AccountFrozen": ("freeze", ("reason",)),
    "AccountUnfrozen": ("unfreeze", ()),
}
_TRANSFERS: Final = {  # The wallet's verb, and what is known of the transfer after each event.
    "DebitRequested": ("debit", "unknown"),
    "DebitTaken": ("debit", "taken"),
    "DebitRefused": ("debit", "refused"),
    "RollbackDue": ("debit", "rollback due"),
    "CreditDue": ("credit", "due"),
}


class PlayerLoss(Struct):
    """`played` is the sum of what tables took and paid. `balance` is the last in the lost history."""

    player: str
    deposited: int = 0
    withdrawn: int = 0
    played: int = 0
    balance: int = 0


class VaultLoss(Struct):
    """What operators put into a table's vault and took out."""

    table: str
    funded: int = 0
    skimmed: int = 0


class LostCommand(Struct):
    """A cashier's command. It is "superseded" if the same limit or freeze has been set since the restore."""

    at: Time
    player: str
    verb: str
    fields: dict[str, Any]
    id: str
    actor: str | None
    state: Literal["lost", "done again", "superseded", "refused"] = "lost"
    refusal: str | None = None


class LostTransfer(Struct):
    """A debit or credit at the outside wallet. `action` is what is left for the operator to do."""

    ref: str
    player: str
    verb: str
    amount: int | None
    state: str
    action: Literal["none", "roll back", "check the payout"]


class Losses(Struct):
    """`is_whole` is false if the stream does not reach back to the restore point."""

    restored_to: int
    is_whole: bool = True
    events: int = 0
    first_at: Time | None = None
    last_at: Time | None = None
    players: dict[str, PlayerLoss] = {}
    vaults: dict[str, VaultLoss] = {}
    commands: list[LostCommand] = []
    transfers: dict[str, LostTransfer] = {}

    def add(self, event: Facts) -> None:
        self.events, self.first_at, self.last_at = self.events + 1, self.first_at or event.at, event.at
        player, table, amount = event.player or "", event.table or "", event.amount or 0
        if event.type in ("Deposited", "Withdrawn", "BankrollChanged", "CreditDue"):
            loss = self.players.setdefault(player, PlayerLoss(player))
            loss.deposited += amount if event.type == "Deposited" else 0
            loss.withdrawn += amount if event.type == "Withdrawn" else 0
            loss.played, loss.balance = loss.played + event.change, event.balance or 0
        elif event.type in ("VaultFunded", "VaultSkimmed"):
            vault = self.vaults.setdefault(table, VaultLoss(table))
            vault.funded += amount if event.type == "VaultFunded" else 0
            vault.skimmed += amount if event.type == "VaultSkimmed" else 0
        if event.ref:
            self._add_transfer(event.ref, event)
        if command := _command_behind(event):
            self.commands.append(command)

    def _add_transfer(self, ref: str, event: Facts) -> None:
        if event.type in _TRANSFERS:
            verb, state = _TRANSFERS[event.type]
            # A debit whose request is still in the store is rolled back by the workers themselves.
            transfer = LostTransfer(ref, event.player or "", verb, event.amount, state, "none")
            transfer = self.transfers.setdefault(ref, transfer)
            transfer.state = state
            if event.type in ("DebitRequested", "DebitRefused"):
                transfer.action = "roll back" if event.type == "DebitRequested" else "none"
            elif event.type == "CreditDue" and event.amount:
                transfer.action = "check the payout"
        elif event.type == "TransferAccepted" and (settled := self.transfers.get(ref)):
            settled.state = "paid" if settled.verb == "credit" else "rolled back"
            settled.action = settled.action if settled.verb == "credit" else "none"


def _command_behind(event: Facts) -> LostCommand | None:
    if event.type not in _COMMANDS or not event.cause:
        return None
    verb, names = _COMMANDS[event.type]
    fields = {name: getattr(event, name) for name in names}
    return LostCommand(event.at, event.player or "", verb, fields, event.cause.id, event.cause.actor)


async def reconcile(store: EventStore, access: NatsAccess, *, resend: bool, every_restore: bool) -> Losses:
    await connect(connection := Connection(access), access, "craps lost")
    try:
        losses = await find_losses(store, connection, every_restore=every_restore)
    finally:
        await connection.close()
    if resend:
        try:
            async with Client(access) as client:
                await _resend(client, losses.commands)
        except ClientError as error:
            raise SetupError(
                f"not every command was sent ({error}): start the workers, and try again"
            ) from None
    return losses


async def find_losses(store: EventStore, connection: Connection, *, every_restore: bool = False) -> Losses:
    """Those of the last restore, and of any in the day before it."""
    epochs = identity_of(store).epochs
    if len(epochs) == 1:
        raise SetupError(
            f"{store.database.description} has never been restored. "
            "If other tools have put it back, run `craps restore --in-place` first"
        )
    first = 1 if every_restore else _first_of_incident(epochs)
    lost, losses = LostEvents(connection, epochs, first), Losses(epochs[first].base)
    async for event in lost:
        losses.add(event)
    losses.is_whole = lost.is_whole
    if losses.commands:
        _compare(losses.commands, _commands_since(store, losses.restored_to))
    return losses


def _first_of_incident(epochs: Sequence[Epoch]) -> int:
    since = epochs[-1].began_ms - _ONE_INCIDENT_MS
    return next(number for number in range(1, len(epochs)) if epochs[number].began_ms >= since)


def _commands_since(store: EventStore, position: int) -> Iterator[LostCommand]:
    topics = {f"v1.{name}" for name in _COMMANDS}
    for page in pages(store, position, store.head()):
        events = (msgspec.json.decode(entry[4], type=Facts) for entry in page if entry[3] in topics)
        yield from filter(None, map(_command_behind, events))


def _compare(lost: list[LostCommand], since: Iterator[LostCommand]) -> None:
    """An old `unfreeze` or a looser limit must not undo what has been decided since the restore."""
    by_id = {(command.player, command.verb, command.id): command for command in lost}
    decided: dict[tuple[object, ...] | None, Time] = {}
    for command in since:
        if again := by_id.get((command.player, command.verb, command.id)):
            again.state = "done again"
        setting = _setting_of(command)
        decided[setting] = max(decided.get(setting, ""), (again or command).at)
    for command in lost:
        if (
            command.state == "lost"
            and (setting := _setting_of(command))
            and decided.get(setting, "") > command.at
        ):
            command.state = "superseded"


def _setting_of(command: LostCommand) -> tuple[object, ...] | None:
    """What the command overwrites. Money adds up, and an exclusion only grows, so they overwrite nothing."""
    if command.verb == "set_limit":
        return command.player, command.fields["kind"], command.fields["period"]
    return (command.player,) if command.verb in ("freeze", "unfreeze") else None


async def _resend(client: Client, commands: list[LostCommand]) -> None:
    """In their first order and under their own ids, so each happens once, whoever else sends it again."""
    for command in commands:
        if command.state == "lost":
            send = getattr(client.cashier(command.player), command.verb)
            try:
                await send(**command.fields, id=command.id, actor=command.actor)
                command.state = "done again"
            except Refused as refusal:
                command.state, command.refusal = "refused", f"{refusal.message} ({refusal.code})"
