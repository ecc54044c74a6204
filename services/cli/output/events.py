"""Events and read models in words, for a terminal."""

from ....domain import events as ev
from ....domain.table.betting import describe
from ..common import printable
from .grids import moment

_HASH_SHOWN = 16


def tell(event: ev.Event) -> str:
    """One line, which is safe to print."""
    return printable(
        _of_bet(event) or _of_round(event) or _of_table(event) or _of_account(event) or _named(event)
    )


def colour_of(event: ev.Event) -> str:
    match event:
        case ev.BetSettled(outcome="won"):
            return "green"
        case ev.BetSettled(outcome="lost" | "forfeited") | ev.VaultBusted() | ev.RoundExpired():
            return "red"
        case ev.DiceRolled():
            return "bold"
        case ev.RoundStarted() | ev.RoundEnded():
            return "dim"
    return ""


def _named(event: ev.Event) -> str:
    return str(getattr(event, "name", type(event).__name__))


def _of_bet(event: ev.Event) -> str | None:
    if not isinstance(event, ev.BetEvent):
        return None
    who, bet = event.player, describe((event.kind, event.number, event.dice))
    match event:
        case ev.BetPlaced():
            fee = f", and pays {event.fee:,} commission" if event.fee else ""
            return f"{who} bets {event.amount:,} on {bet}{fee}"
        case ev.BetMoved():
            return f"{who}'s {event.kind} moves to {event.number}"
        case ev.WorkingSet():
            call = "back to the default" if event.working is None else "on" if event.working else "off"
            return f"{who} calls {bet} {call}"
        case ev.BetSettled(outcome="won") if event.payout < event.due:
            return f"{who}'s {bet} wins: {event.due:,} is due, and {event.payout:,} is paid"
        case ev.BetSettled(outcome="won"):
            return f"{who} wins {event.net:,} on {bet}" + (", which stays up" if event.stays else "")
        case ev.BetSettled(outcome="lost" | "forfeited"):
            return f"{who} {'loses' if event.outcome == 'lost' else 'forfeits'} {event.stake:,} on {bet}"
        case ev.BetSettled():
            return f"{who} gets {event.payout:,} back from {bet}" + " (a push)" * (event.outcome == "pushed")
    return None


def _call(roll: ev.DiceRolled) -> str:
    if roll.point_before is None:
        return f", the point is {roll.point_after}" if roll.point_after else ""
    return ", seven out" if roll.total == 7 else ", the point is made" * (roll.total == roll.point_before)


def _of_round(event: ev.Event) -> str | None:
    match event:
        case ev.RoundStarted():
            promise = f", commitment {event.commitment[:_HASH_SHOWN]}…" if event.commitment else ""
            return f"round {event.round} starts{promise}"
        case ev.DiceRolled():
            return f"roll {event.roll}: {event.dice[0]} + {event.dice[1]} = {event.total}{_call(event)}"
        case ev.RoundEnded():
            why = f"{event.reason}: {event.note}" if event.note else event.reason
            seed = f", seed {event.server_seed[:_HASH_SHOWN]}…" if event.server_seed else ""
            return f"round {event.round} ends ({why}){seed}"
        case ev.RoundExpired():
            return f"the clock runs out on round {event.round}"
        case ev.VaultBusted():
            return f"the vault is bust: it owed {event.due:,} and paid all of its {event.paid:,}"
        case ev.PayoutAdjusted():
            return f"{event.player} is adjusted by {event.amount:+,} for round {event.round}: {event.reason}"
        case ev.BetsClosed():
            return "no more bets"
        case ev.BetsOpened():
            return "no roll: the bets are open again"
        case ev.PlayerJoined():
            return f"{event.player} takes seat {event.seat}"
        case ev.PlayerLeft():
            return f"{event.player} leaves seat {event.seat}" + ", which their bets hold" * event.holds_seat
        case ev.DicePassed():
            return f"{event.shooter or 'nobody'} has the dice"
    return None


def _of_table(event: ev.Event) -> str | None:
    match event:
        case ev.TableOpened():
            limits = f"bets of {event.min_bet:,} to {event.max_bet:,}"
            return f"table {event.table} opens with the {event.rulebook} rulebook, for {limits}"
        case ev.VaultFunded():
            return f"the vault is funded with {event.amount:,}"
        case ev.VaultSkimmed():
            return f"{event.amount:,} is skimmed from the vault"
        case ev.LimitsSet():
            return f"bets are now {event.min_bet:,} to {event.max_bet:,}"
        case ev.TablePaused():
            return "the table is paused"
        case ev.TableResumed():
            return "the pause is over"
        case ev.TableReopened():
            return "the table reopens"
        case ev.TableClosed():
            return f"the table closes, and open bets are {'returned' if event.refund else 'forfeited'}"
        case ev.ClockRestarted():
            return f"the clocks start again, and run to {moment(event.deadline)} UTC"
    return None


def _of_account(event: ev.Event) -> str | None:
    match event:
        case ev.Deposited():
            return f"{event.player} deposits {event.amount:,}"
        case ev.Withdrawn():
            return f"{event.player} withdraws {event.amount:,}"
        case ev.BankrollChanged():
            return f"{event.player}'s bankroll moves by {event.change:+,} to {event.balance:,}"
        case ev.PlayerLimitSet():
            limit = "lifted" if event.amount is None else f"{event.amount:,}"
            start = f" from {moment(event.effective_at)} UTC" if event.effective_at > event.at else ""
            return f"{event.player}'s {event.kind} limit for a {event.period} is {limit}{start}"
        case ev.SelfExcluded():
            return f"{event.player} is excluded until {moment(event.until)} UTC"
        case ev.AccountFrozen():
            return f"{event.player}'s account is frozen: {event.reason}"
        case ev.AccountUnfrozen():
            return f"{event.player}'s account is unfrozen"
    return None
