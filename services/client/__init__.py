"""A typed async client. Importing it does not load the server.

async with Client("nats://127.0.0.1:4222") as craps:
    await craps.cashier("ann").deposit(100)
    ann = craps.player("ann", "main")
    await ann.bet("pass_line", 10)
    print((await ann.roll()).dice)
"""

from ...domain.commands import Expect, RuleChanges, Wager
from ..runtime.settings import NatsAccess
from . import refusals
from .client import Client
from .decoding import UnknownEvent
from .errors import ClientError, NotAllowed, OutcomeUnknown, Unfair, Unreachable
from .feed import Delivery, Feed, Watch
from .refusals import Refused
from .results import CashierResult, DealerResult, OperatorResult, PlayerResult, Result, Round
from .roles import Cashier, Dealer, Operator, Player

__all__ = [
    "Cashier",
    "CashierResult",
    "Client",
    "ClientError",
    "Dealer",
    "DealerResult",
    "Delivery",
    "Expect",
    "Feed",
    "NatsAccess",
    "NotAllowed",
    "Operator",
    "OperatorResult",
    "OutcomeUnknown",
    "Player",
    "PlayerResult",
    "Refused",
    "Result",
    "Round",
    "RuleChanges",
    "Unfair",
    "UnknownEvent",
    "Unreachable",
    "Wager",
    "Watch",
    "refusals",
]
