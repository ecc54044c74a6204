"""craps.services.messages, as released."""

from msgspec import Struct

from ...domain.views import LayoutView
from ...services.messages.replies import (
    MAX_BODY_BYTES,
    MAX_REPLY_BYTES,
    AskReceipt,
    Health,
    PlayerLayout,
    Problem,
    Receipt,
    Statement,
    Tables,
)
from ...services.messages.subjects import COMMANDS, PREFIX, ROLE_PARAMS, STREAM

__all__ = [
    "COMMANDS",
    "MAX_BODY_BYTES",
    "MAX_REPLY_BYTES",
    "PREFIX",
    "ROLE_PARAMS",
    "STREAM",
    "AskReceipt",
    "Health",
    "PlayerLayout",
    "Problem",
    "Receipt",
    "Standing",
    "Statement",
    "Tables",
]


class Standing(Struct, frozen=True, omit_defaults=True, gc=False):
    balance: int | None = None
    vault: int | None = None
    layout: LayoutView | None = None
    more_events: int = 0
