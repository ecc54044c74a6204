"""From the events of one step back to the command that left them, where that takes more than copying."""

from collections.abc import Sequence
from typing import Any, Final

import msgspec

from .. import commands as cmd
from .. import events as ev

_RECORDED_TICKET: Final = "-"  # Its text takes the secret key to make. The round's origin says whose it was.


def valid(command: cmd.Command) -> cmd.Command:
    """Validate a command as if it had come over the wire."""
    return msgspec.json.decode(msgspec.json.encode(command), type=type(command))


def open_table(step: Sequence[Any]) -> cmd.Command:
    opened, vault = step[0], getattr(step[-1], "amount", 1)
    limits = opened.min_bet, opened.max_bet
    return cmd.OpenTable(opened.rulebook, vault, *limits, opened.dice_source, labels=opened.labels, id="-")


def _wagers(step: Sequence[Any]) -> tuple[cmd.Wager, ...]:
    return tuple([cmd.Wager(e.kind, e.amount, e.number, e.dice) for e in step if type(e) is ev.BetPlaced])


def bet(step: Sequence[Any]) -> cmd.Command:
    if not (wagers := _wagers(step)):
        raise ValueError("no bet was placed")
    return cmd.PlaceBets(wagers, id="-")


def roll(step: Sequence[Any]) -> cmd.Command:
    first, rolled = step[0], roll_in(step)
    if rolled is None:
        raise ValueError("no dice were rolled")
    ticketed = type(first) is ev.RoundStarted and first.seed_origin and first.seed_origin.ticket
    ticket = _RECORDED_TICKET if ticketed else None
    return cmd.RollDice(rolled.client_seed or "", _wagers(step), ticket, id="-")


def roll_in(step: Sequence[Any]) -> ev.DiceRolled | None:
    for event in step:
        if type(event) is ev.DiceRolled:
            return event
    return None


def take_down(step: Sequence[Any]) -> cmd.Command:
    first = step[0]
    if first.undone:
        return cmd.TakeDown(new=True, id="-")
    # `all` goes from the newest bet back. One bet is followed only by its odds, which are newer.
    if len(step) > 1 and type(step[1]) is ev.BetSettled and step[1].bet_id < first.bet_id:
        return cmd.TakeDown(all=True, id="-")
    return valid(cmd.TakeDown(first.kind, first.number, first.dice, first.stake, id="-"))


def pause(step: Sequence[Any]) -> cmd.Command:
    return cmd.Pause(type(step[0]) is ev.DrainStarted, id="-")


def void(step: Sequence[Any]) -> cmd.Command:
    refund = getattr(step[0], "outcome", None) != "forfeited"
    return valid(cmd.Void(step[0].round, getattr(step[-1], "note", None) or "-", refund, id="-"))


def withdraw(step: Sequence[Any]) -> cmd.Command:
    return valid(cmd.Withdraw(*_amount_or_all(step[0].amount), id="-"))


def skim(step: Sequence[Any]) -> cmd.Command:
    amount, all = _amount_or_all(step[0].amount)
    return valid(cmd.Skim(amount, step[0].player, all, id="-"))


def _amount_or_all(amount: int) -> tuple[int | None, bool]:
    """Wins can take a balance above the largest amount that a command may name."""
    return (None, True) if amount > cmd.MAX_AMOUNT else (amount, False)
