"""The gateway's refusals. They have the same body as the backend's."""

from typing import Any, Final

from ...domain.errors import STATUS

OWN_STATUS: Final = {
    "unauthorized": 401,
    "origin_not_allowed": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "too_many_requests": 429,
}


class Denial(Exception):
    """A request that ends in a refusal: the gateway's own, or the backend's once it is redacted."""

    def __init__(
        self,
        code: str,
        message: str,
        details: dict[str, Any] | None = None,
        *,
        status: int | None = None,
        replayed: bool = False,
    ) -> None:
        super().__init__(message)
        self.code, self.message, self.details, self.replayed = code, message, details or {}, replayed
        self.status = status or OWN_STATUS.get(code) or STATUS[code]
