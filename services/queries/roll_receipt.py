"""The `receipt` of a roll. The player is in the subject, so a login that acts for players may have it."""

from typing import Final

from ..messages.replies import AskReceipt, Receipt
from ..messages.roll_receipt import AskRollReceipt
from .endpoint import Endpoint, Sources
from .receipts import receipt


def roll_receipt(sources: Sources, ask: AskRollReceipt, player: str, table: str) -> Receipt:
    return receipt(sources, AskReceipt(f"player.{player}.{table}.roll", ask.id))


ENDPOINTS: Final = (Endpoint("roll_receipt", ("player", "table"), AskRollReceipt, Receipt, roll_receipt),)
