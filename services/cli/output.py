"""What the commands print: lines, JSON, columns, events, progress and failure."""

import codecs
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

import msgspec
from rich.cells import cell_len
from rich.console import Console
from rich.progress import Progress
from rich.text import Text

from ...domain import events as ev
from ...domain.table import betting
from ..people.money import Currency, show_money
from ..people.narration import describe

# No markup: users' text is printed as it is.
console = Console(markup=False, highlight=False, emoji=False)


def fail(message: str, status: int = 1) -> NoReturn:
    print(f"craps: {printable(message)}", file=sys.stderr)
    raise SystemExit(status)


def printable(text: str) -> str:
    """Text that cannot move a terminal's cursor or start a new line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def json_text(value: object, indent: int = -1) -> str:
    return escaped(msgspec.json.format(msgspec.json.encode(value), indent=indent).decode())


def escaped(text: str) -> str:
    """JSON with no character that a terminal acts on. Outside a UTF-8 locale it is ASCII, to stay valid."""
    is_utf_8 = codecs.lookup(sys.stdout.encoding or "utf-8").name == "utf-8"

    def is_plain(part: str) -> bool:
        return part.replace("\n", "").isprintable() and (is_utf_8 or part.isascii())

    return text if is_plain(text) else "".join(c if is_plain(c) else json.dumps(c)[1:-1] for c in text)


def print_json(value: object) -> None:
    print(json_text(value, indent=2))


def say(text: str | Text, style: str = "") -> None:
    console.print(text, style=style or None, soft_wrap=True)


def answer(as_json: bool, value: object, *lines: str | Text) -> None:
    """One result: the value for a script, or else the lines for a person."""
    if as_json:
        print_json(value)
    elif lines:
        console.print(*lines, sep="\n", soft_wrap=True)


def say_lines(*lines: str) -> None:
    print("\n".join(map(printable, lines)))


@contextmanager
def progress_of_stages() -> Iterator[Callable[[str, int, int], None]]:
    """Gives a function to call with a stage, how far it has got, and its size. It shows on a terminal."""
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total or 1)


@contextmanager
def progress_bar(stage: str, total: int) -> Iterator[Callable[[int], None]]:
    with progress_of_stages() as show:
        show(stage, 0, total)
        yield lambda done: show(stage, done, total)


def tell(event: ev.Event, currency: Currency | None = None) -> str:
    """One line, which is safe to print."""
    return printable(describe(event, currency))


def name_of(bet: Any) -> str:
    """As it is typed, such as `place 6`."""
    return betting.describe((bet.kind, bet.number, bet.dice))


def by_actor(event: ev.Event) -> str:
    return f" by {printable(event.cause.actor)}" if event.cause and event.cause.actor else ""


def colour_of(event: ev.Event) -> str:
    match event:
        case ev.BetSettled(outcome="won"):
            return "green"
        case ev.BetSettled(outcome="lost" | "forfeited") | ev.VaultBusted() | ev.RoundExpired():
            return "red"
        case ev.DiceRolled():
            return "bold"
        case ev.RoundStarted() | ev.RoundEnded():
            return "dim"
    return ""


class Figure(str):
    """Text that is set to the right, such as a count or a percentage. A plain int is money."""


def count(number: int) -> Figure:
    return Figure(f"{number:,}")


def cell(value: object, currency: Currency | None = None) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return show_money(value, currency)
    return "" if value is None else printable(str(value))


def columns(
    headings: Sequence[str],
    rows: Iterable[Sequence[object]],
    indent: int = 0,
    currency: Currency | None = None,
    *,
    ruled: bool = False,
    styles: Mapping[int, str] = {},
) -> Text:
    """Print it with `say`, so that no number or id is cut short. `styles` are by the row's index."""
    values = list(rows)
    lines = [list(headings), *([cell(value, currency) for value in row] for row in values)]
    for column in range(len(headings)):
        width = max(cell_len(line[column]) for line in lines)
        numeric = any(isinstance(row[column], int | Figure) for row in values)
        for line in lines:
            gap = " " * (width - cell_len(line[column]))
            line[column] = gap + line[column] if numeric else line[column] + gap
    head, *body = (" " * indent + "  ".join(line).rstrip() for line in lines)
    rule = [Text("─" * max(map(cell_len, (head, *body))))] if ruled else []
    styled = (Text(line, styles.get(index, "")) for index, line in enumerate(body))
    return Text("\n").join([Text(head, "bold"), *rule, *styled])


def named(fields: Mapping[str, object], currency: Currency | None) -> Iterator[str]:
    """A name and its value on each line."""
    fields = {**fields, "currency": currency.code} if currency else fields
    figures = {name for name, value in fields.items() if type(value) in (int, Figure)}
    width = max(map(len, fields))
    digits = max((len(cell(fields[name], currency)) for name in figures), default=0)
    for name, value in fields.items():
        text = cell(value, currency).rjust(digits if name in figures else 0)
        yield f"{name.replace('_', ' '):{width}}  {text}".rstrip()
