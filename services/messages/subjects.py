"""The subjects of the wire contract, and the command that each one carries."""

from typing import Final

from ...domain import commands as cmd
from ...domain.subjects import PREFIX as PREFIX
from ...domain.subjects import ROLE_PARAMS as ROLE_PARAMS

STREAM: Final = "CRAPS_EVENTS"
COMMANDS: Final[dict[str, dict[str, type[cmd.Command]]]] = {
    "cashier": {
        "deposit": cmd.Deposit,
        "withdraw": cmd.Withdraw,
        "set_limit": cmd.SetPlayerLimit,
        "exclude": cmd.Exclude,
        "freeze": cmd.Freeze,
        "unfreeze": cmd.Unfreeze,
    },
    "operator": {
        "open": cmd.OpenTable,
        "fund": cmd.Fund,
        "skim": cmd.Skim,
        "set_limits": cmd.SetLimits,
        "pause": cmd.Pause,
        "resume": cmd.Resume,
        "void": cmd.Void,
        "adjust": cmd.Adjust,
        "unseat": cmd.Unseat,
        "close": cmd.CloseTable,
    },
    "player": {
        "bet": cmd.PlaceBets,
        "take_down": cmd.TakeDown,
        "set_working": cmd.SetWorking,
        "roll": cmd.RollDice,
        "join": cmd.Join,
        "leave": cmd.Leave,
        "pass_dice": cmd.PassDice,
    },
    "dealer": {"close_bets": cmd.CloseBets, "open_bets": cmd.OpenBets, "roll": cmd.ReportRoll},
}
