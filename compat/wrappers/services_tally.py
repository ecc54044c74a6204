"""craps.services.tally, as released."""

from ...services.telemetry.counts import ENDPOINTS, Histogram
from ...services.telemetry.counts import EndpointCounts as EndpointTally
from ...services.telemetry.counts import RequestCounts as Tally

__all__ = ["ENDPOINTS", "EndpointTally", "Histogram", "Tally"]
