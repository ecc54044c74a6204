"""`craps audit` and `craps verify`. What only one flag needs is imported there, for a quick start."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from msgspec.structs import asdict, replace

from ...domain.commands import MAX_AMOUNT, NAME_PATTERN
from ..audit import proof
from ..audit.notes import Note, VerifierKey, read_key, read_note
from ..audit.players_copy import players_copy
from ..audit.results import bankrolls
from ..audit.round_reader import audit_round, table_name
from ..audit.round_record import Checked
from ..audit.signature import EXPORT_WAIT_SECONDS, Attestation, attest, check_signature, declare, signed_log
from ..runtime.files import write_file
from ..store import opened
from .connection import Server
from .flags import DATA, Argument, Data, Db, Flag, Json, Projections, Tz, is_typed
from .output import audit as terminal
from .output import fail, print_json, printable, progress_of_stages

Keys = Annotated[
    list[str] | None,
    Flag("A verifier key that you trust, or its file. Repeat for more.", "KEY", names="--key"),
]
Html = Annotated[Path | None, Flag("Write a page that steps through the round.", "FILE")]
ForPlayer = Annotated[
    str | None, Flag("Give their copy, with nothing of staff's or other players'.", "PLAYER")
]


def audit(
    server: Server,
    table: Annotated[str | None, Argument("The round's table.")] = None,
    round: Annotated[int | None, Argument("Its number there.")] = None,
    everything: Annotated[bool, Flag("Check the whole store.", names="--all")] = False,
    json: Json = False,
    export: Annotated[Path | None, Flag("Write a signed proof for `craps verify`.", "FILE")] = None,
    html: Html = None,
    data: Data = DATA,
    db: Db = None,
    player: ForPlayer = None,
    checkpoint: Annotated[Path | None, Flag("With --all: fail unless the store extends it.", "FILE")] = None,
    keys: Keys = None,
    tz: Tz = "UTC",
    projections: Projections = None,
) -> None:
    """Replay a round through the rules and the dice derivation, or check the whole store.

    A round is read from the store, or with --nats from a running backend.
    """
    if everything:
        if table is not None or export or html or player:
            fail("--all takes no TABLE, ROUND, --export, --html or --player", 2)
        if is_typed("nats"):
            fail("--all reads the store itself: give --data or --db, and not --nats", 2)
        _audit_all(data, db, json, checkpoint, trusted_keys(keys), projections)
    if table is None or round is None:
        fail("give a TABLE and a ROUND, or --all; `craps rounds PLAYER` lists a player's rounds", 2)
    if checkpoint:
        fail("--checkpoint goes with --all", 2)
    if not re.match(NAME_PATTERN, table):
        fail("TABLE is 1 to 64 letters, digits, _ and -", 2)
    if not 1 <= round <= MAX_AMOUNT:
        fail(f"ROUND is a number from 1 to {MAX_AMOUNT}", 2)
    if html and export and html.resolve() == export.resolve():
        fail("--export and --html need different files", 2)
    trusted = trusted_keys(keys)
    wait = EXPORT_WAIT_SECONDS if export or html or trusted else 0
    if server:
        from ..audit.remote_round import fetch_round

        found = server(lambda craps: fetch_round(craps, table, round, wait, player, declared=bool(export)))
        checked, attestation, name, declaration = found
        players = bankrolls(None, checked.events)
    else:
        with opened(data, db) as (store, read_models):
            checked, name = audit_round(store, read_models, table, round), table_name(read_models, table)
            attestation, players = attest(store, checked.record, wait), bankrolls(store, checked.events)
    checked = check_signature(checked, attestation, trusted)
    shown = checked if player is None else players_copy(checked, player)
    try:
        terminal.print_round(shown, players, json, tz)
    finally:  # Also when `| head` has closed the pipe. The export first: a page can be refused as too long.
        if export:
            declaration = declaration if server else declare(shown, partial(signed_log().sign, data))
            _export(export, shown, attestation, declaration)
        _write_page(html, shown, tz, name)
    raise typer.Exit(int(shown.verdict == "failed"))


def verify(
    file: Annotated[Path, Argument("From `craps audit --export`.")],
    json: Json = False,
    html: Html = None,
    player: ForPlayer = None,
    keys: Keys = None,
    tz: Tz = "UTC",
) -> None:
    """Check an exported round, with no server or store. With --key, fail unless that key signed it."""
    checked = proof.verify(file, trusted_keys(keys))
    shown = checked if player is None else players_copy(checked, player)
    try:
        terminal.print_round(shown, bankrolls(None, checked.events), json, tz)
    finally:
        _write_page(html, shown, tz)
    raise typer.Exit(int(shown.verdict == "failed"))


def trusted_keys(keys: list[str] | None) -> list[VerifierKey]:
    return [read_key(key) for key in keys or ()]


def _export(path: Path, checked: Checked, attestation: Attestation | str, declaration: Note | str) -> None:
    """A str is the reason why there is none."""
    if checked.record.player and checked.verdict == "failed":
        fail("a round that fails its checks has no player's export: export it without --player")
    if isinstance(attestation, str):
        signed, remark = None, f", unsigned: {attestation}"
    elif isinstance(declaration, str):
        lack = "unsigned" if checked.record.player else "with no declaration that it is whole"
        signed, remark = attestation, f", {lack}: {declaration}"
    else:
        signed, remark = replace(attestation, declaration=str(declaration)), ""
    write_file(path, proof.export(checked.record, signed), proof.EXPORT_FILE)
    typer.echo(printable(f"Wrote {path}{remark}"), err=True)


def _write_page(path: Path | None, checked: Checked, tz: str, name: str | None = None) -> None:
    if path:
        from ..audit.page import PAGE_FILE, render

        write_file(path, render(checked, checked.record.player, tz, name).encode(), PAGE_FILE)
        typer.echo(printable(f"Wrote {path}"), err=True)


def _audit_all(
    data: Path, db: str | None, json: bool, kept: Path | None, keys: list[VerifierKey], models: Path | None
) -> NoReturn:
    from ..audit.whole import audit_store
    from ..store.read_models_own import load_models

    note, own = read_note(kept) if kept else None, load_models(models)
    with progress_of_stages() as show, opened(data, db) as stores:
        progress = partial(show, "Auditing")
        progress(0, 1)
        report = audit_store(*stores, progress, checkpoint=note, keys=keys, own=own, location=(data, db))
    if json:
        print_json({"verdict": "failed" if report.problems else "verified", **asdict(report)})
    else:
        terminal.print_report(report)
    raise typer.Exit(int(bool(report.problems)))
