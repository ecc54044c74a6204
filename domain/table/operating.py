"""The operator's decisions: opening and closing a table, its vault, its limits, and corrections."""

from msgspec.structs import asdict, replace

from .. import commands as cmd
from .. import events as ev
from ..clock import Time
from ..context import Context
from ..errors import Refusal
from ..events import TableEvent
from .decision import Decision
from .layout import Layout


def open_table(command: cmd.OpenTable, context: Context) -> list[TableEvent]:
    rules = context.rulebooks.get(command.rulebook)
    if rules is None:
        known = ", ".join(sorted(context.rulebooks))
        raise Refusal("bad_request", f"`rulebook` {command.rulebook} is unknown; there are {known}")
    if command.dice_source == "dealer" and rules.idle == "roll" and not rules.shared:
        message = f"`dice_source` must be fair: in {command.rulebook} the house rolls for idlers"
        raise Refusal("bad_request", message)
    if command.rules:
        if command.rules.odds_multiple and rules.odds_multiple is None:
            raise Refusal("bad_request", f"the {command.rulebook} rulebook has no `odds_multiple`")
        rules = replace(rules, **{k: v for k, v in asdict(command.rules).items() if v is not None})
    if rules.betting_seconds >= rules.idle_seconds:
        message = f"`betting_seconds` must be less than `idle_seconds` ({rules.idle_seconds})"
        raise Refusal("bad_request", message)
    terms = command.min_bet, command.max_bet, command.dice_source, command.labels
    at, cause, name = context.now, context.cause, context.table
    opened = ev.TableOpened(1, at, cause, name, command.rulebook, rules, *terms)
    return [opened, ev.VaultFunded(2, at, cause, name, amount=command.vault)]


def restart_clocks(decision: Decision, stopped_at: Time, reason: ev.RestartReason) -> list[TableEvent]:
    table, deadline = decision.table, decision.new_deadline()
    if table.restarted_to > stopped_at:  # Older clocks were still running on the last restart.
        stopped_at = table.lapsed_by
    if deadline and table.layouts:
        decision.add(ev.ClockRestarted, deadline=deadline, stopped_at=stopped_at, reason=reason)
    return decision.events


def _reopen_if_covered(decision: Decision, vault: int) -> None:
    table = decision.table
    if table.busted and not table.closed and vault > 0 and vault >= table.at_stake:
        decision.add(ev.TableReopened)
        if not table.paused and table.stopped_at:
            restart_clocks(decision, table.stopped_at, "reopened")


def fund(decision: Decision, command: cmd.Fund, _: Layout | None) -> None:
    table = decision.table
    if owner := decision.account:
        owner.check_not_frozen()
        owner.check_can_pay(command.amount, "this funding is")
    if table.vault + command.amount > cmd.MAX_AMOUNT:
        message = f"funding may not take a vault above {cmd.MAX_AMOUNT}"
        raise Refusal("above_maximum", message, limit=cmd.MAX_AMOUNT, vault=table.vault)
    decision.add(ev.VaultFunded, amount=command.amount, player=command.from_)
    _reopen_if_covered(decision, table.vault + command.amount)


def _check_vault_spares(decision: Decision, amount: int, reserved: int, what: str) -> None:
    vault = decision.table.vault
    spare = max(0, vault - reserved)
    if amount > spare:
        message = f"the vault holds {vault} against {what} of {reserved}, so it can spare {spare}"
        raise Refusal("vault_short", message, vault=vault, limit=spare)


def skim(decision: Decision, command: cmd.Skim, _: Layout | None) -> None:
    table, owner = decision.table, decision.account
    amount = command.amount or max(0, table.vault - table.liability)
    _check_vault_spares(decision, amount, table.liability, "a liability")
    if owner and owner.balance + amount > cmd.MAX_AMOUNT:
        message = f"a skim may not take a balance above {cmd.MAX_AMOUNT}"
        raise Refusal("above_maximum", message, limit=cmd.MAX_AMOUNT, balance=owner.balance)
    if amount:
        decision.add(ev.VaultSkimmed, amount=amount, player=command.to)


def set_labels(decision: Decision, command: cmd.SetLabels, _: Layout | None) -> None:
    table = decision.table
    decision.check_not_closed()
    if command.labels != table.labels:
        decision.add(ev.LabelsSet, labels=command.labels, vault=table.vault)


def set_limits(decision: Decision, command: cmd.SetLimits, _: Layout | None) -> None:
    decision.check_not_closed()
    if (command.min_bet, command.max_bet) != (decision.table.min_bet, decision.table.max_bet):
        decision.add(ev.LimitsSet, min_bet=command.min_bet, max_bet=command.max_bet)


def pause(decision: Decision, command: cmd.Pause, _: Layout | None) -> None:
    decision.check_not_closed()
    if command.drain:
        if not decision.table.draining:
            decision.add(ev.DrainStarted)
    elif not decision.table.paused:
        decision.add(ev.TablePaused)


def resume(decision: Decision, _: cmd.Resume, __: Layout | None) -> None:
    table = decision.table
    decision.check_not_closed()
    if table.paused or table.draining:
        decision.add(ev.TableResumed)
        if not table.busted and table.stopped_at:
            restart_clocks(decision, table.stopped_at, "resumed")


def void(decision: Decision, command: cmd.Void, _: Layout | None) -> None:
    table = decision.table
    layout = table.layouts.get(command.round)
    if layout is None:
        has_expired = command.round in table.expired.values()
        expired = {"expired": True, "expired_round": command.round} if has_expired else {}
        raise Refusal("unknown_round", f"round {command.round} is not open at table {table.name}", **expired)
    if command.refund:
        decision.check_vault_covers(sum(bet.stake + bet.fee for bet in layout.bets.values()))
    decision.clear(layout, refund=command.refund)
    decision.end_round(layout, "voided", command.reason)


def adjust(decision: Decision, command: cmd.Adjust, _: Layout | None) -> None:
    assert decision.account is not None
    table = decision.table
    if command.round > table.rounds:
        raise Refusal("unknown_round", f"table {table.name} has had no round {command.round}")
    most = table.rules.daily_adjust_limit
    if most is not None and abs(command.amount) > (left := most - table.adjusted_on(decision.at)):
        message = f"corrections at {table.name} may move {most} a day, of which {left} is left"
        raise Refusal("limit_reached", message, kind="adjust", period="day", limit=most, left=left)
    if command.amount > 0:
        _check_vault_spares(decision, command.amount, _refundable(decision), "stakes")
    else:
        decision.account.check_can_pay(-command.amount, "this correction takes")
    decision.add(ev.PayoutAdjusted, command.round, command.player, command.amount, command.reason)
    if command.amount < 0:
        _reopen_if_covered(decision, table.vault - command.amount)


def _refundable(decision: Decision) -> int:
    return decision.table.at_stake + decision.table.fees_held


def close(decision: Decision, command: cmd.CloseTable, _: Layout | None) -> None:
    if not decision.table.closed:
        if command.refund:
            decision.check_vault_covers(_refundable(decision))
        decision.add(ev.TableClosed, refund=command.refund)
    elif command.refund != decision.table.refund_on_close:
        decision.check_not_closed()  # It closed with the other choice of `refund`, so refuse.
