"""The Table's decider: which decision each command gets."""

from collections.abc import Callable
from typing import Any, Final

from .. import commands as cmd
from ..account.state import unknown_player
from ..errors import Refusal
from ..events import TableEvent
from . import betting, operating, rolling, seating, taking_down
from .decision import Decision
from .layout import Layout

_DECISIONS: Final[dict[type[cmd.Command], Callable[[Decision, Any, Layout | None], None]]] = {
    cmd.Fund: operating.fund,
    cmd.Skim: operating.skim,
    cmd.SetLimits: operating.set_limits,
    cmd.Pause: operating.pause,
    cmd.Resume: operating.resume,
    cmd.Void: operating.void,
    cmd.Adjust: operating.adjust,
    cmd.Unseat: seating.leave,
    cmd.CloseTable: operating.close,
    cmd.PlaceBets: betting.place_bets,
    cmd.TakeDown: taking_down.take_down,
    cmd.SetWorking: taking_down.set_working,
    cmd.RollDice: rolling.roll_dice,
    cmd.Join: seating.join,
    cmd.Leave: seating.leave,
    cmd.PassDice: seating.pass_dice,
    cmd.CloseBets: rolling.close_bets,
    cmd.OpenBets: rolling.open_bets,
    cmd.ReportRoll: rolling.report_roll,
}


def decide(decision: Decision, command: cmd.Command) -> list[TableEvent]:
    """The events that a command causes at an open table, or a Refusal. Run `upkeep` first."""
    account = decision.account
    if account is not None and not account.opened:
        raise unknown_player(account.player)
    layout = decision.table.layout_of(account.player if account else None)
    expect: cmd.Expect | None = getattr(command, "expect", None)
    if expect is not None:
        round, rolls = (layout.round, layout.rolls) if layout else (None, 0)
        if (expect.round, expect.rolls) != (round, rolls):
            now = f"round {round} has had {rolls} rolls" if layout else "no round is open"
            raise Refusal("layout_changed", f"the layout has moved on: {now}", round=round, rolls=rolls)
    _DECISIONS[type(command)](decision, command, layout)
    return decision.events
