"""What the commands that talk to a running backend share: their options, their output and their failures."""

import functools
import math
import sys
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Final, NoReturn, TypeVar

import typer

from ..runtime.errors import SetupError
from ..runtime.settings import NatsAccess
from . import common
from .common import console, fail, json_text, print_json, printable, setting, whole
from .options import LOCAL_NATS, options_of, with_nats, with_options
from .pipes import is_unread

if TYPE_CHECKING:
    from ..client import Client as Client
    from ..client import ClientError
    from ..client import Result as Result
else:
    # typer reads every annotation, and `craps --help` should not wait for NATS's client.
    Client = Result = Any

OPERATE: Final = "Operate tables and accounts"
LOOK: Final = "Look things up"
_ROWS_AT_ONCE: Final = 500
_T = TypeVar("_T")


def number(name: str, help: str) -> Any:
    """An argument that is a whole number."""
    return typer.Argument(metavar=name, help=help, parser=whole())


Table = Annotated[str, typer.Argument(metavar="TABLE", help="The table's name.")]
Player = Annotated[str, typer.Argument(metavar="PLAYER", help="The player's id.")]
Amount = Annotated[int, number("AMOUNT", "A whole number.")]
Reason = Annotated[str, typer.Option(help="Why. It is kept on the events.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="On a terminal, do not ask first.")]
Limit = Annotated[int | None, typer.Option(parser=whole(min=1), metavar="N", help="Show at most this many.")]


def connection_options(
    timeout: Annotated[
        float, setting("timeout", "Seconds to keep trying.", "NATS", min=0.1, max=86_400, metavar="SECONDS")
    ] = 5,
    nats: NatsAccess = LOCAL_NATS,
) -> None:
    """The options of every remote command."""


def _dice_options(
    accept_forced_dice: Annotated[
        bool, setting("accept-forced-dice", "Take dice that a test control forced, and raise no alarm.")
    ] = False,
) -> None:
    """The options of a command that checks the dice that it shows."""


def _command_options(
    id: Annotated[str | None, typer.Option(help="Repeat a command with its id, and it happens once.")] = None,
    actor: Annotated[str | None, setting("actor", "Who is doing this. It is kept on the events.")] = None,
    json: common.Json = False,
) -> None:
    """The options of every command that changes something."""


def with_client(
    work: Callable[[Client], Awaitable[_T]],
    nats: NatsAccess,
    timeout: float,
    *,
    json: bool,
    accept_forced_dice: bool = False,
) -> _T:
    """Connect, do the work and give its result. A failure is explained, and ends the program."""
    import asyncio

    from ..client import Client, ClientError

    if math.isnan(timeout) or not nats.urls:
        fail("--timeout must be a number" if nats.urls else "--nats must not be empty", 2)
    client = Client(
        nats, timeout_seconds=min(timeout, 3), patience_seconds=timeout, accept_forced_dice=accept_forced_dice
    )

    async def main() -> _T:
        async with client as craps:
            return await work(craps)

    try:
        return asyncio.run(main())
    except ClientError as error:
        _explain(error, json)


def remote(
    function: Callable[..., Coroutine[Any, Any, None]], *, checks_dice: bool = False
) -> Callable[..., None]:
    """Make a command of `async def function(craps: Client, ...)`."""

    @functools.wraps(function)
    def run(nats: NatsAccess, timeout: float, accept_forced_dice: bool = False, **given: Any) -> None:
        work = functools.partial(function, **given)
        with_client(work, nats, timeout, json=given.get("json", False), accept_forced_dice=accept_forced_dice)

    options = [*options_of(function, ["craps"]), *options_of(connection_options)]
    return with_nats(with_options(run, options + options_of(_dice_options) * checks_dice))


def changing(function: Callable[..., Coroutine[Any, Any, Result]]) -> Callable[..., None]:
    """Make a command of `async def function(craps: Client, ..., **options) -> Result`."""

    @functools.wraps(function)
    async def send(craps: Client, id: str | None, json: bool, **given: Any) -> None:
        import asyncio

        id = uuid.uuid4().hex if id is None else id
        try:
            result = await function(craps, id=id, **given)
        except asyncio.CancelledError:
            fail(f"interrupted, so the outcome is unknown: run it again with --id {id}", 130)
        if json:
            print_json(result.reply | {"id": id, "replayed": result.replayed})
        else:
            show_result(result)

    options = [*options_of(function, ["craps", "options"]), *options_of(_command_options)]
    return remote(with_options(send, options))


def _explain(error: "ClientError", json: bool) -> NoReturn:
    import shlex

    from ..client import OutcomeUnknown, Refused

    if isinstance(error, Refused):
        if json:
            print_json(refusal_json(error))
        fail(str(error), 2 if error.status == 400 else 1)
    if isinstance(error, OutcomeUnknown):
        fail(f"the outcome is unknown ({error.reason}): run it again with --id {shlex.quote(error.id)}")
    if isinstance(cause := error.__cause__, SetupError):
        if "Connect call failed" in str(cause):
            fail(f"{str(cause).partition(': ')[0]}: start `craps serve`, or say where it is with --nats")
        fail(str(cause), cause.status)
    fail(str(error))


def refusal_json(refusal: Any) -> dict[str, Any]:
    return {"ok": False, "error": {name: getattr(refusal, name) for name in ("code", "message", "details")}}


def is_asked(yes: bool) -> bool:
    """Scripts are not."""
    return not yes and sys.stdin.isatty()


def confirm(question: str, yes: bool) -> None:
    if is_asked(yes):
        import signal

        # The event loop's own handler would put Ctrl-C off until the question is answered.
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            typer.confirm(printable(question), abort=True, err=True)
        finally:
            signal.signal(signal.SIGINT, handler)


def say(text: str, style: str = "") -> None:
    console.print(text, style=style or None, soft_wrap=True)


def show_result(result: Result) -> None:
    from .output.events import colour_of, tell

    if result.replayed:
        say("Done before, with this id. The outcome was:", "yellow")
    for event in result.events:
        say(tell(event), colour_of(event))
    if result.more_events:
        say(f"and {result.more_events:,} more events")
    if not result.events:
        say("nothing had to change")
    held = [(name, getattr(result, name)) for name in ("balance", "vault") if hasattr(result, name)]
    say(", ".join(f"{name} {amount:,}" for name, amount in held), "bold")


def show_fields(fields: dict[str, object]) -> None:
    from .output.grids import cell

    width = max(map(len, fields))
    digits = max((len(cell(value)) for value in fields.values() if type(value) is int), default=0)
    for name, value in fields.items():
        text = cell(value).rjust(digits if type(value) is int else 0)
        say(f"{name.replace('_', ' '):{width}}  {text}".rstrip())


async def show_list(
    items: AsyncIterator[_T],
    headings: str,
    row: Callable[[_T], Sequence[object]],
    json: bool,
    limit: int | None,
) -> None:
    """However long the list is, only a few hundred rows are held at a time."""
    from .output.grids import columns

    rows: list[Sequence[object]] = []
    count = 0
    async for item in items:
        if json:
            print(",\n " if count else "[", json_text(item), sep="", end="")
        else:
            rows.append(row(item))
        if len(rows) == _ROWS_AT_ONCE:
            console.print(columns(headings.split(), rows), soft_wrap=True)
            rows.clear()
        if (count := count + 1) == limit or is_unread():
            break
    if json:
        print("]" if count else "[]")
    elif rows:
        console.print(columns(headings.split(), rows), soft_wrap=True)
    elif not count:
        say("none")
