"""`craps audit` and `craps verify`. What only one flag needs is imported there, for a quick start."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer
from msgspec import Raw, Struct
from msgspec.structs import asdict, replace
from rich.text import Text

from ...domain import events as ev
from ...domain.commands import MAX_AMOUNT, NAME_PATTERN
from ..audit import proof
from ..audit.notes import Note, VerifierKey, read_key, read_note
from ..audit.players_copy import players_copy
from ..audit.results import Bankroll, Result, bankrolls
from ..audit.round_reader import audit_round, table_name
from ..audit.round_record import Checked
from ..audit.signature import EXPORT_WAIT_SECONDS, Attestation, attest, check_signature, declare, signed_log
from ..audit.story import PlayersStory, Step, Story, when
from ..people.money import show_money
from ..people.times import zone_name
from ..runtime.files import write_file
from ..store import opened
from .command import Argument, Data, Db, Flag, Json, Projections, Tz, is_typed
from .connection import Server
from .output import Figure, columns, fail, print_json, printable, progress_of_stages, say

if TYPE_CHECKING:
    from ..audit.whole import Report

MAX_LINES = 5000
_STYLES = {"verified": "bold green", "consistent": "bold yellow", "open": "bold yellow", "failed": "bold red"}
_CHANGES = ("Result", "Corrections", "Paid less wagered", "Elsewhere")  # The columns that have a sign.
_UNSURE = {"all": (), "play": ("adjusted",), "none": (*Result.__struct_fields__[1:], "change")}

_KEY = Flag("A verifier key that you trust, or its file. Repeat for more.", "KEY", names="--key")
Keys = Annotated[list[str] | None, _KEY]
Exported = Annotated[Path, Argument("From `craps audit --export`.")]
Html = Annotated[Path | None, Flag("Write a page that steps through the round.", "FILE")]
Reader = Annotated[str | None, Flag("Give their copy, with nothing of staff's or other players'.", "PLAYER")]


def audit(
    server: Server,
    table: Annotated[str | None, Argument("The round's table.")],
    round: Annotated[int | None, Argument("Its number there.")],
    everything: Annotated[bool, Flag("Check the whole store.", names="--all")],
    json: Json,
    export: Annotated[Path | None, Flag("Write a signed proof for `craps verify`.", "FILE")],
    html: Html,
    data: Data,
    db: Db,
    player: Reader,
    checkpoint: Annotated[Path | None, Flag("With --all: fail unless the store extends it.", "FILE")],
    keys: Keys,
    tz: Tz,
    projections: Projections,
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
        _print_round(shown, players, json, tz)
    finally:  # Also when `| head` has closed the pipe. The export first: a page can be refused as too long.
        if export:
            declaration = declaration if server else declare(shown, partial(signed_log().sign, data))
            _export(export, shown, attestation, declaration)
        _write_page(html, shown, tz, name)
    raise typer.Exit(int(shown.verdict == "failed"))


def verify(file: Exported, json: Json, html: Html, player: Reader, keys: Keys, tz: Tz) -> None:
    """Check an exported round, with no server or store. With --key, fail unless that key signed it."""
    checked = proof.verify(file, trusted_keys(keys))
    shown = checked if player is None else players_copy(checked, player)
    try:
        _print_round(shown, bankrolls(None, checked.events), json, tz)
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
        _print_report(report)
    raise typer.Exit(int(bool(report.problems)))


def _as_json(story: Story, found: list[Result], players: list[Bankroll]) -> dict[str, Any]:
    checked = story.checked
    record, unsure = checked.record, _UNSURE[checked.totals]

    def sure(row: Struct) -> dict[str, Any]:
        return {name: None if name in unsure else value for name, value in asdict(row).items()}

    return {
        "table": record.table,
        "round": record.round,
        "verdict": checked.outcome,
        "problems": checked.problems,
        "dice": checked.dice,
        "rolls": story.proofs,
        "signature": checked.signature,
        "currency": record.currency,
        "results": [sure(result) for result in found],
        "bankrolls": [sure(player) for player in players],
        "left_out": record.left_out if record.player else (),
        "last_link": record.last_link,
        "events": [Raw(record.states[e.version]) for e in checked.events if record.states.get(e.version)],
    }


def _say(*parts: str | tuple[str, str]) -> None:
    safe = (printable(part) if isinstance(part, str) else (printable(part[0]), part[1]) for part in parts)
    say(Text.assemble(*safe))


def _print_round(checked: Checked, players: list[Bankroll], json: bool, tz: str) -> None:
    record, opened, events, story = checked.record, checked.opened, checked.events, Story(checked)
    found = [one for one in story.results if record.player in (None, one.player)]
    players = [one for one in players if record.player in (None, one.player)]
    if json:
        print_json(_as_json(story, found, players))
        return
    about = f"  {opened.rulebook} rulebook, {opened.dice_source} dice" if opened else ""
    day = f", {when(events[0].at, tz)[:10]} {zone_name(tz)}" if events else ""
    currency = f", in {record.currency.code}" if record.currency else ""
    _say((f"Round {record.round} at {record.table}", "bold"), about, day, currency)
    if record.player:
        dice = PlayersStory(checked).dice_verdict()
        _say((f"{dice.title}.", "bold"), f" {dice.text}")
    _say()
    _print_steps(story.steps, checked, tz)
    if players and checked.totals != "none":
        _print_results(checked, found, players)
    _say()
    for event in events:
        if type(event) is ev.RoundStarted and event.commitment:
            _say(("Commitment  ", "dim"), event.commitment)
        elif type(event) is ev.RoundEnded and event.server_seed:
            _say(("Seed        ", "dim"), event.server_seed)
    _say(("Last link   ", "dim"), record.last_link)
    _say()
    _say((checked.outcome, _STYLES[checked.outcome]), f": {story.about_record()}")
    for problem in checked.problems:
        _say("  ", (problem, "red"))
    if checked.verdict != "failed":
        for text in (story.about_dice(), story.about_signature(), story.about_totals(), story.about_copy()):
            if text:
                _say(text)


def _print_steps(steps: list[Step], checked: Checked, tz: str) -> None:
    """Of a very long round: its start, its end, and the step with the first problem."""
    lines, printed, skipped = sum(len(step.lines) for step in steps), 0, 0
    for step in steps:
        at_an_end = not MAX_LINES // 2 <= printed + skipped < lines - MAX_LINES // 2 - len(step.lines)
        if not (at_an_end or any(line.version == checked.first_wrong for line in step.lines)):
            skipped += len(step.lines)
            continue
        if skipped:
            _say((f"{skipped:,} events are not shown: --json and --export have them all", "dim"))
        _print_step(step, checked, tz)
        printed, skipped = printed + skipped + len(step.lines), 0


def _print_step(step: Step, checked: Checked, tz: str) -> None:
    notes = [f"by {step.by}"] if step.rolled or step.by.startswith("the ") else []
    if step.actor is not None:
        notes.append(f"actor “{step.actor}”")
    if step.rolled and step.rolled.client_seed:
        notes.append(f"client seed “{step.rolled.client_seed}”")
    main, wrong = step.main_line, checked.first_wrong
    for index, line in enumerate(step.lines):
        style = "red" if line.version == wrong else "bold" if step.rolled and line is main else ""
        change = f"  {checked.money(line.change, signed=True)}" if line.change else ""
        _say(
            (f"{'' if index else when(step.at, tz)[11:]:8} {f'v{line.version}':>7}  ", "dim"),
            (line.text, style),
            (change, "green" if line.change > 0 else "yellow"),
            (f"  ({', '.join(notes)})" if notes and line is main else "", "dim"),
            ("  <- the first problem" if line.version == wrong else "", "bold red"),
        )


def _print_results(checked: Checked, found: list[Result], players: list[Bankroll]) -> None:
    def print_table(figures: dict[str, Sequence[int | None]]) -> None:
        cells = [[shown(n, heading in _CHANGES) for n in amounts] for heading, amounts in figures.items()]
        _say()
        say(columns(["Player", *figures], zip((one.player for one in players), *cells, strict=True)))

    def shown(amount: int | None, signed: bool) -> Figure:
        return Figure("unreadable" if amount is None else checked.money(amount, signed=signed))

    figures = {
        "Carried in": [one.carried_in for one in found],
        "Wagered": [one.wagered for one in found],
        "Paid": [one.paid for one in found],
        "Carried out": [one.carried_out for one in found],
        "Result": [one.net for one in found],
        "Corrections": [one.adjusted for one in found] if checked.totals == "all" else [],
    }
    print_table({name: amounts for name, amounts in figures.items() if any(amounts) or name == "Result"})
    if any(one.carried_in or one.carried_out for one in found):
        _say(("A bet that stays on the table counts in the result of the round that decides it.", "dim"))
    if any(one.before is not None for one in players):
        before, change, after = zip(*((one.before, one.change, one.after) for one in players), strict=True)
        rest = [0 if p.before is None or p.after is None else p.after - p.before - p.change for p in players]
        moves = {"Paid less wagered": change, **({"Elsewhere": rest} if any(rest) else {})}
        print_table({"Bankroll before": before, **moves, "Bankroll after": after})


def _print_report(report: "Report") -> None:
    _say(f"Events       {report.events:,}, through position {report.head:,}")
    _say(f"Tables       {report.tables:,}, with {report.rounds:,} ended rounds and {report.rolls:,} rolls")
    _say(f"Accounts     {report.accounts:,}")
    money = partial(show_money, currency=report.currency, code=True)
    _say(f"Money        {money(report.in_bankrolls)} in bankrolls, {money(report.in_vaults)} in vaults")
    for one in report.checkpoints:
        whose = "the one given" if one.source == "given" else "the store's own latest"
        signed = f"signed by {one.key}" if one.key else "its signature was not checked (give --key)"
        outcome = "extended" if one.agrees else "NOT extended"
        _say(f"Checkpoint   {whose}, of {one.size:,} events: {outcome}; {signed}")
    for note in report.notes:
        _say("Note         ", note)
    _say()
    if not report.problems:
        *most, last = report.compared or ["nothing"]
        agreed = f"{', '.join(most)} and {last} agree" if most else "there is nothing yet to compare"
        _say(("verified", _STYLES["verified"]), f": {agreed}.")
        if not any(one.source == "given" for one in report.checkpoints):
            _say("A rewritten history would pass too: give --checkpoint, with one that was kept elsewhere.")
        return
    _say(("failed", _STYLES["failed"]), ": the first problem in a stream is usually the cause of the rest.")
    for problem in report.problems:
        _say("  ", problem)
    if report.more_problems:
        _say(f"  and {report.more_problems:,} more")
