"""Keeping the loop of a role running through failures."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Final

import structlog

_RETRY_SECONDS: Final = 0.25
_COMPLAIN_SECONDS: Final = 30

log = structlog.get_logger()


async def keep_running(name: str, step: Callable[[], Awaitable[None]]) -> None:
    """Run a step for ever. A failure is logged when it is new, and again while it lasts."""
    complaint, complained_at = None, 0.0
    while True:
        try:
            await step()
        except Exception as error:
            if str(error) != complaint or time.monotonic() - complained_at > _COMPLAIN_SECONDS:
                complaint, complained_at = str(error), time.monotonic()
                log.error(
                    f"{name} failed, and will be tried again", reason=complaint, error=type(error).__name__
                )
            await asyncio.sleep(_RETRY_SECONDS)
        else:
            if complaint is not None:
                complaint = None
                log.info(f"{name} recovered")
