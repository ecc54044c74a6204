"""From the events of one step back to the command that left them, where that takes more than copying."""

from collections.abc import Sequence
from typing import Any

import msgspec

from .. import commands as cmd
from .. import events as ev


def valid(command: cmd.Command) -> cmd.Command:
    """Hold a command to the bounds that it would have met on its way in."""
    return msgspec.json.decode(msgspec.json.encode(command), type=type(command))


def open_table(step: Sequence[Any]) -> cmd.Command:
    opened, vault = step[0], getattr(step[-1], "amount", 1)
    limits = opened.min_bet, opened.max_bet
    return cmd.OpenTable(opened.rulebook, vault, *limits, opened.dice_source, labels=opened.labels, id="-")


def bet(step: Sequence[Any]) -> cmd.Command:
    wagers = [cmd.Wager(e.kind, e.amount, e.number, e.dice) for e in step if type(e) is ev.BetPlaced]
    return cmd.PlaceBets(tuple(wagers), id="-")


def roll(step: Sequence[Any]) -> cmd.Command:
    return cmd.RollDice(step[0].client_seed or "", id="-")


def void(step: Sequence[Any]) -> cmd.Command:
    refund = getattr(step[0], "outcome", None) != "forfeited"
    return valid(cmd.Void(step[0].round, getattr(step[-1], "note", None) or "-", refund, id="-"))
