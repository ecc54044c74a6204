"""`craps audit` and `craps verify`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...domain.commands import MAX_AMOUNT, NAME_PATTERN
from .common import DATA, Data, Db, Json, fail, print_json, printable, progress_bar

if TYPE_CHECKING:
    from ..audit.bankrolls import Bankroll
    from ..audit.round_record import Checked

PANEL = "Audit and analyse"
_OPENING_BYTES = 30  # Every export starts with the same ones, and so does every page.
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a page that steps through the round.")]


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel=PANEL)(audit)
    app.command(rich_help_panel=PANEL)(verify)


def audit(
    table: Annotated[str | None, typer.Argument(metavar="TABLE", show_default=False)] = None,
    round: Annotated[int | None, typer.Argument(metavar="ROUND", show_default=False)] = None,
    everything: Annotated[bool, typer.Option("--all", help="Check the whole store.")] = False,
    json: Json = False,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a proof for `craps verify`. It has no balances."),
    ] = None,
    html: Html = None,
    data: Data = DATA,
    db: Db = None,
) -> None:
    """Replay a round through the rules and the dice derivation, or check the whole store."""
    if everything:
        if table is not None or export or html:
            fail("--all takes no TABLE, ROUND, --export or --html", 2)
        return _audit_all(data, db, json)
    if table is None or round is None:
        fail("give a TABLE and a ROUND, or --all; `craps rounds PLAYER` lists a player's rounds", 2)
    if not re.match(NAME_PATTERN, table):
        fail("TABLE is 1 to 64 letters, digits, _ and -", 2)
    if not 1 <= round <= MAX_AMOUNT:
        fail(f"ROUND is a number from 1 to {MAX_AMOUNT}", 2)
    from ..audit.bankrolls import bankrolls
    from ..audit.round_query import audit_round
    from ..store import opened

    with opened(data, db) as (store, views):
        checked = audit_round(store, views, table, round)
        players = bankrolls(store, checked.events)
    _show(checked, players, json, html, export)
    raise typer.Exit(int(checked.verdict == "failed"))


def verify(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="From `craps audit --export`.")],
    json: Json = False,
    html: Html = None,
) -> None:
    """Check an exported round, with no server, store or key."""
    from ..audit import proof
    from ..audit.bankrolls import bankrolls

    checked = proof.verify(file)
    _show(checked, bankrolls(None, checked.events), json, html)
    raise typer.Exit(int(checked.verdict == "failed"))


def _show(
    checked: "Checked", players: "list[Bankroll]", json: bool, html: Path | None, export: Path | None = None
) -> None:
    from ..audit import proof
    from .output import audit as terminal

    try:
        if json:
            print_json(terminal.as_json(checked, players))
        else:
            terminal.print_round(checked, players)
    finally:  # Also when `| head` has closed the pipe. The export first: a page can be refused as too long.
        if export:
            _write(export, proof.export(checked.record))
        if html:
            from ..audit.page import render

            _write(html, render(checked).encode())


def _write(path: Path, content: bytes) -> None:
    """Replaces only a file of its own kind: a slip of the tab key must not cost a store or a seed key."""
    try:
        if path.is_file():
            with path.open("rb") as old:
                if old.read(_OPENING_BYTES) not in (b"", content[:_OPENING_BYTES]):
                    fail(
                        f"{path} exists and is not an earlier export or page: give another name",
                        2,
                    )
        path.write_bytes(content)
    except OSError as error:
        fail(f"cannot write {path}: {error.strerror}", 2)
    typer.echo(f"Wrote {printable(str(path))}", err=True)


def _audit_all(data: Path, db: str | None, json: bool) -> None:
    from msgspec.structs import asdict

    from ..audit.whole import audit_at
    from .output.audit import print_report

    with progress_bar("Auditing", 1000) as show:
        report = audit_at(data, db, lambda position, head: show(1000 * position // max(head, 1)))
    if json:
        print_json({"verdict": "failed" if report.problems else "verified", **asdict(report)})
    else:
        print_report(report)
    raise typer.Exit(int(bool(report.problems)))
