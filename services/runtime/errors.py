"""Errors that the command line shows as one line."""


class DamageError(Exception):
    """What is stored is not what was written."""


class SetupError(Exception):
    """Something that the operator has to put right. `status` is the exit status."""

    def __init__(self, message: str, *, status: int = 1) -> None:
        super().__init__(message)
        self.status = status
