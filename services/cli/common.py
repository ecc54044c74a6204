"""What the commands share: output, failure, and the options that say where the store and NATS are."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NoReturn

import msgspec
import typer
from rich.console import Console

from ..runtime.settings import DEFAULT_DATA, NatsAccess

# No markup: users' text is printed as it is.
console = Console(markup=False, highlight=False, emoji=False)
DATA = Path(DEFAULT_DATA)


def fail(message: str, status: int = 1) -> NoReturn:
    print(f"craps: {printable(message)}", file=sys.stderr)
    raise SystemExit(status)


def printable(text: str) -> str:
    """Text that cannot move a terminal's cursor or start a new line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value), indent=2).decode())


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with how far the work has got. It shows only on a terminal."""
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        task = progress.add_task(label, total=total)
        yield lambda done: progress.update(task, completed=done)


def setting(name: str, help: str, panel: str | None = None, **more: Any) -> Any:
    """The flag `--name`, with its CRAPS_NAME variable."""
    variable = "CRAPS_" + name.upper().replace("-", "_")
    return typer.Option(f"--{name}", envvar=variable, help=help, rich_help_panel=panel, **more)


Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Data = Annotated[Path, setting("data", "The folder for SQLite, the seed key and NATS's data.", metavar="DIR")]
Db = Annotated[str | None, setting("db", "A postgresql:// URL, in place of SQLite.", metavar="URL")]
Nats = Annotated[str | None, setting("nats", "NATS URLs, with commas between.", "NATS", metavar="URL")]
NatsCreds = Annotated[str | None, setting("nats-creds", "A credentials file.", "NATS", metavar="FILE")]
NatsNkey = Annotated[str | None, setting("nats-nkey", "A file with an nkey seed.", "NATS", metavar="FILE")]
NatsUser = Annotated[str | None, setting("nats-user", "A user name.", "NATS")]
NatsPassword = Annotated[str | None, setting("nats-password", "Its password. Prefer the variable.", "NATS")]
NatsCa = Annotated[str | None, setting("nats-ca", "CA certificates for TLS.", "NATS", metavar="FILE")]
NatsCert = Annotated[str | None, setting("nats-cert", "A client certificate.", "NATS", metavar="FILE")]
NatsKey = Annotated[str | None, setting("nats-key", "Its private key.", "NATS", metavar="FILE")]
NatsInboxPrefix = Annotated[
    str | None, setting("nats-inbox-prefix", "A prefix for replies, from _INBOX.", "NATS")
]


def nats_access(urls: str | None, *login: str | None) -> NatsAccess:
    """`login` is in the order of NatsAccess's fields."""
    access = NatsAccess(tuple((urls or "").replace(",", " ").split()), *login)
    if access.inbox_prefix and not access.inbox_prefix.startswith("_INBOX"):
        fail("--nats-inbox-prefix must start with _INBOX: the server answers no other reply subject", 2)
    return access
