"""craps.services.settings, as released."""

from ...services.runtime.clock import now
from ...services.runtime.settings import (
    DEFAULT_DATA,
    DEFAULT_PORT,
    DEFAULT_QUEUE_LIMIT,
    ROLES,
    NatsAccess,
    Role,
    Settings,
    StreamSettings,
)

__all__ = [
    "DEFAULT_DATA",
    "DEFAULT_PORT",
    "DEFAULT_QUEUE_LIMIT",
    "ROLES",
    "NatsAccess",
    "Role",
    "Settings",
    "StreamSettings",
    "now",
]
