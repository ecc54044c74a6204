"""Events in words, for the terminal and the audit alike."""

from collections.abc import Callable
from functools import partial
from string import Formatter
from typing import Any, Final

from msgspec.structs import asdict

from ...domain import events as ev
from ...domain.bets.bet import Bet
from ...domain.clock import Time
from .money import Currency, show_money

_HASH_SHOWN = 16
_Money = Callable[..., str]

# The events that are always told in the same words. `_Fields` has what may follow a colon.
_LINES: Final[dict[type, str]] = {
    ev.RoundExpired: "the clock runs out on round {round}, and {forfeited:money} is forfeited",
    ev.VaultBusted: "the vault is bust: it owes {due:money} and can pay only {paid:money}",
    ev.PayoutAdjusted: "a correction of {amount:signed} for {player} in round {round}{reason:quoted}",
    ev.BetsClosed: "no more bets",
    ev.BetsOpened: "no roll: the bets are open again",
    ev.VaultFunded: "the vault is funded with {amount:money}{player:by}",
    ev.VaultSkimmed: "{amount:money} is skimmed from the vault{player:to}",
    ev.PlayerJoined: "{player} takes seat {seat}",
    ev.TableOpened: "table {table} opens with the {rulebook} rulebook, "
    "for bets of {min_bet:money} to {max_bet:money}",
    ev.LimitsSet: "bets are now {min_bet:money} to {max_bet:money}",
    ev.TablePaused: "the table is paused",
    ev.TableResumed: "the table resumes",
    ev.TableReopened: "the table reopens",
    ev.DrainStarted: "the table is draining: no new round starts",
    ev.ClockExtended: "the service turned {player} away, so the clock runs to {deadline:time}",
    ev.ClockRestarted: "the clocks start again, and run to {deadline:time}",
    ev.Deposited: "{player} deposits {amount:money}",
    ev.Withdrawn: "{player} withdraws {amount:money}",
    ev.BankrollChanged: "{player}'s bankroll moves by {change:signed} to {balance:money}",
    ev.StakesChanged: "{player} has {at_stake:money} at stake at {table}",
    ev.SelfExcluded: "{player} is excluded until {until:time}",
    ev.AccountFrozen: "{player}'s account is frozen{reason:quoted}",
    ev.AccountUnfrozen: "{player}'s account is unfrozen",
    ev.AccountOpened: "{player} arrives with {wallet_balance:money} in the wallet",
    ev.DebitRequested: "the wallet is asked for {amount:money} of {player}'s, under {ref}",
    ev.DebitTaken: "the wallet gives {amount:money} of {player}'s, under {ref}",
    ev.DebitRefused: "the wallet refuses {player}'s debit {ref}{code:quoted}",
    ev.RollbackDue: "{player}'s debit of {amount:money} is to be rolled back, under {ref}",
    ev.CreditDue: "{player}'s wallet is owed {amount:money}, under {ref}",
    ev.TransferAccepted: "{player}'s wallet accepts {ref}, and holds {wallet_balance:money}",
    ev.RollbackRefused: "{player}'s wallet never saw debit {ref}, and has nothing to give back",
    ev.TransferWrittenOff: "{player}'s {verb} of {amount:money} is written off{reason:quoted}",
    ev.TransferFailed: "{player}'s wallet has not settled {ref}{error:quoted}",
}


class _Fields(Formatter):
    def __init__(self, money: _Money) -> None:
        signed = partial(money, signed=True)
        self._forms: dict[str, Any] = {"money": money, "signed": signed, "time": _moment, "quoted": _quoted}

    def format_field(self, value: Any, format_spec: str) -> Any:
        if format_spec in ("by", "to"):
            return f" {format_spec} {value}" if value else ""
        return self._forms[format_spec](value) if format_spec else str(value)


def describe(event: ev.Event, currency: Currency | None = None) -> str:
    """One line, which starts in lower case. It quotes users' text as it is, so escape it for its medium."""
    money = partial(show_money, currency=currency)
    if line := _LINES.get(type(event)):
        return _Fields(money).format(line, **asdict(event))
    match event:
        case ev.BetPlaced():
            fee = f", plus {money(event.fee)} commission" if event.fee else ""
            if event.bet_id != event.version:
                return f"{event.player} raises {bet_name(event)} by {money(event.amount)}{fee}"
            return f"{event.player} bets {money(event.amount)} on {bet_name(event)}{fee}"
        case ev.BetMoved():
            return f"{event.player}'s {bet_name(event).rpartition(' ')[0]} moves to {event.number}"
        case ev.WorkingSet():
            call = {True: "on", False: "off", None: "back to the table's default"}[event.working]
            return f"{event.player} calls {bet_name(event)} {call}"
        case ev.BetSettled():
            return _settled(event, money)
        case ev.RoundStarted():
            return _started(event, money)
        case ev.DiceRolled():
            return _rolled(event)
        case ev.RoundEnded():
            why = "its bets go on under a new seed" if event.reason == "reseeded" else event.reason
            seed = f", seed {event.server_seed[:_HASH_SHOWN]}…" if event.server_seed else ""
            return f"round {event.round} ends ({why}{_quoted(event.note)}){seed}"
        case ev.PlayerLeft():
            held = ", which their bets hold" if event.holds_seat else ""
            return f"{event.player} leaves seat {event.seat}{held}"
        case ev.DicePassed():
            return f"the dice pass to {event.shooter or 'nobody'}"
        case ev.LabelsSet():
            labels = ", ".join(f"{key}={text}" for key, text in event.labels.items()) or "none"
            return f"the labels are set, with {money(event.vault)} in the vault: {labels}"
        case ev.DiceForced():
            return "a test chooses the next dice: " + (" ".join(f"{a}-{b}" for a, b in event.dice) or "none")
        case ev.TableClosed():
            return f"the table closes, and open bets are {'returned' if event.refund else 'forfeited'}"
        case ev.PlayerLimitSet():
            limit = "lifted" if event.amount is None else money(event.amount)
            start = f" from {_moment(event.effective_at)}" if event.effective_at > event.at else ""
            return f"{event.player}'s {event.kind} limit for a {event.period} is {limit}{start}"
    return getattr(event, "name", type(event).__name__)  # One from a later release has only its name.


def bet_name(bet: Bet | ev.BetEvent) -> str:
    on = f" {bet.dice[0]}-{bet.dice[1]}" if bet.dice else f" {bet.number}" if bet.number else ""
    return bet.kind.replace("dont_", "don't ").replace("_", " ") + on


def _quoted(text: str | None) -> str:
    return f": “{text}”" if text else ""


def _moment(time: Time) -> str:
    return time[:19].replace("T", " ") + " UTC"


def _settled(event: ev.BetSettled, money: _Money) -> str:
    verb = {"won": "wins", "lost": "loses", "pushed": "pushes"}.get(event.outcome, f"is {event.outcome}")
    text = f"{event.player}'s {bet_name(event)} of {money(event.stake)} {verb}"
    if event.payout < event.due:
        text += f", and is paid {money(event.payout)} of the {money(event.due)} due"
    elif event.outcome == "won":
        text += f" {money(event.net)}" + (f" after {money(event.fee)} commission" if event.fee else "")
    return text + (", and stays" if event.stays else "")


def _started(event: ev.RoundStarted, money: _Money) -> str:
    text = f"round {event.round} starts, with limits of {money(event.min_bet)} to {money(event.max_bet)}"
    if event.commitment:
        text += f", commitment {event.commitment[:_HASH_SHOWN]}…"
    if event.carried:
        bets = ", ".join(f"{bet.player}'s {bet_name(bet)} of {money(bet.stake)}" for bet in event.carried)
        text += f". Carried from round {event.previous_round}: {bets}"
    return text + (f". The point is {event.point}" if event.point else "")


def _rolled(event: ev.DiceRolled) -> str:
    before, after = event.point_before, event.point_after
    if before is None:
        call = f"the point is {after}" if after else "a come-out"
    elif after:
        call = f"the point is still {after}"
    else:
        call = {7: "seven out", before: "the point is made"}.get(event.total, "the puck goes off")
    forced = " (forced by a test)" if event.forced else ""
    return f"roll {event.roll}: {event.dice[0]}-{event.dice[1]} makes {event.total}, {call}{forced}"
