"""What the roles share: the options that every command takes, and the way to the sender."""

from collections.abc import Mapping
from typing import Any, Generic, TypedDict, TypeVar

from ...domain.commands import Expect
from ...domain.views import LayoutView
from .results import Result
from .sending import Sender

_R = TypeVar("_R", bound=Result)


class Options(TypedDict, total=False):
    id: str | None  # By default a new one. One id on one subject has one outcome.
    actor: str | None  # Who is behind the command; by default the client's.


class PlayOptions(Options, total=False):
    expect: LayoutView | Expect | None  # Refuse the command if the layout has moved on from this one.


def expectation(seen: LayoutView | Expect | None) -> Expect | None:
    return Expect(seen.round, seen.rolls) if isinstance(seen, LayoutView) else seen


class Role(Generic[_R]):
    """Sends the commands of one subject prefix. A new command is one method that calls `_send`."""

    def __init__(self, sender: Sender, result: type[_R], role: str, *names: str) -> None:
        self._sender, self._result, self._address = sender, result, ".".join((role, *names))

    async def _send(self, verb: str, options: Mapping[str, Any], **fields: Any) -> _R:
        if "expect" in options:
            options = {**options, "expect": expectation(options["expect"])}
        return await self._sender.command(self._result, self._address, verb, {**fields, **options})
