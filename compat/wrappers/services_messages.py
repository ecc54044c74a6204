"""craps.services.messages, as released."""

from ...services.messages.replies import (
    MAX_BODY_BYTES,
    MAX_REPLY_BYTES,
    AskReceipt,
    Health,
    PlayerLayout,
    Problem,
    Receipt,
    Standing,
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
