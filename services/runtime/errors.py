"""Errors and findings, which the command line shows as one line each."""

from typing import Literal

from msgspec import Struct


class Finding(Struct, frozen=True):
    """The result of one check of what a worker stands on. An error keeps `craps serve` from starting."""

    level: Literal["ok", "warning", "error"]
    subject: str
    text: str
    cure: str = ""


class DamageError(Exception):
    """What is stored is not what was written."""


class SetupError(Exception):
    """Something that the operator has to put right. `status` is the exit status."""

    def __init__(self, message: str, *, status: int = 1) -> None:
        super().__init__(message)
        self.status = status
