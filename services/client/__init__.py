"""A typed async client. Importing it does not load the server.

async with Client("nats://127.0.0.1:4222") as craps:
    await craps.cashier("ann").deposit(100)
    ann = craps.player("ann", "main")
    await ann.bet("pass_line", 10)
    print((await ann.roll()).dice)
"""

from ...domain import events
from ...domain.bets.bet import Progress
from ...domain.commands import Expect, RuleChanges, Wager
from ...domain.rulebooks.rules import Rules
from ...domain.table.betting import Allowed
from ...domain.views import BetView, LayoutView, LimitView, NextRound, ProtectionView, TableBrief, TableView
from ...projections.analytics.dice_health import DiceHealth
from ...projections.analytics.stats import Figures
from ...projections.bankroll import Bankroll
from ...projections.player_rounds import AskRounds, PlayerRound, TableRound
from ...projections.requests import Ask, AskPeriod
from ...projections.rounds import OpenRound
from ...projections.vault import Vault
from ...projections.wallet_pending import PendingTransfer
from ..messages.books import PlayerBooks, TableBooks, VaultMovement
from ..messages.checkpoints import Checkpoint, Consistency
from ..messages.replies import PlayerLayout
from ..messages.wallet import Credit, Debit, Rollback
from ..runtime.settings import NatsAccess
from . import refusals
from .client import Client
from .decoding import UnknownEvent
from .errors import ClientError, EventsLost, NotAllowed, OutcomeUnknown, Unfair, Unreachable
from .feed import Delivery, Feed, Watch
from .player import Player
from .player_ids import player_id
from .refusals import Refused
from .results import CashierResult, DealerResult, OperatorResult, PlayerResult, Result, Round
from .roles import Cashier, Dealer, Operator
from .wallet import WalletRefusal

# fmt: off
__all__ = [
    "Allowed", "Ask", "AskPeriod", "AskRounds", "Bankroll", "BetView", "Cashier", "CashierResult",
    "Checkpoint", "Client", "ClientError", "Consistency", "Credit", "Dealer", "DealerResult", "Debit",
    "Delivery", "DiceHealth", "EventsLost", "Expect", "Feed", "Figures", "LayoutView", "LimitView",
    "NatsAccess", "NextRound", "NotAllowed", "OpenRound", "Operator", "OperatorResult", "OutcomeUnknown",
    "PendingTransfer", "Player", "PlayerBooks", "PlayerLayout", "PlayerResult", "PlayerRound", "Progress",
    "ProtectionView", "Refused", "Result", "Rollback", "Round", "RuleChanges", "Rules", "TableBooks",
    "TableBrief", "TableRound", "TableView", "Unfair", "UnknownEvent", "Unreachable", "Vault",
    "VaultMovement", "Wager", "WalletRefusal", "Watch", "events", "player_id", "refusals",
]
# fmt: on
