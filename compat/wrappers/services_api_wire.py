"""craps.services.api.wire, as released."""

from ...services.apidoc.envelopes import TRACEPARENT
from ...services.apidoc.wire import TOLD, Subject, Wire

__all__ = ["TOLD", "TRACEPARENT", "Subject", "Wire"]
