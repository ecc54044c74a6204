"""The `roll_receipt` query's request."""

from typing import Annotated

from ...domain.commands import CommandId
from ...domain.meanings import means
from ...projections.requests import Ask


class AskRollReceipt(Ask, frozen=True):
    id: Annotated[CommandId, means("The roll's id.")]
