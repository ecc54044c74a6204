"""Audits as text and as JSON."""

from typing import TYPE_CHECKING, Any

from msgspec import Raw
from rich.table import Table
from rich.text import Text

from ....domain import events as ev
from ...audit.bankrolls import Bankroll
from ...audit.round_record import Checked
from ...audit.story import DICE_PROOFS, VERDICTS, Step, tell
from ..common import console, printable

if TYPE_CHECKING:
    from ...audit.whole import Report

_STYLES = {"verified": "bold green", "open": "bold yellow", "failed": "bold red"}


def as_json(checked: Checked, players: list[Bankroll]) -> dict[str, Any]:
    record = checked.record
    return {
        "table": record.table,
        "round": record.round,
        "verdict": checked.verdict,
        "problems": checked.problems,
        "dice": checked.dice,
        "bankrolls": players,
        "last_link": record.last_link,
        "events": [Raw(record.states[e.version]) for e in checked.events if record.states.get(e.version)],
    }


def _say(*parts: str | tuple[str, str]) -> None:
    safe = (printable(part) if isinstance(part, str) else (printable(part[0]), part[1]) for part in parts)
    console.print(Text.assemble(*safe), soft_wrap=True)


def print_round(checked: Checked, players: list[Bankroll]) -> None:
    record, opened, events = checked.record, checked.opened, checked.events
    about = f"  {opened.rulebook} rulebook, {opened.dice_source} dice" if opened else ""
    _say(
        (f"Round {record.round} at {record.table}", "bold"),
        about,
        f", {events[0].at[:10]} UTC" if events else "",
    )
    _say()
    for step in tell(checked):
        _print_step(step, checked.first_wrong)
    if players:
        _say()
        console.print(_bankrolls(players))
    _say()
    for event in events:
        if type(event) is ev.RoundStarted and event.commitment:
            _say(("Commitment  ", "dim"), event.commitment)
        elif type(event) is ev.RoundEnded and event.server_seed:
            _say(("Seed        ", "dim"), event.server_seed)
    _say(("Last link   ", "dim"), record.last_link)
    _say()
    _say((checked.verdict, _STYLES[checked.verdict]), f": {VERDICTS[checked.verdict]}")
    for problem in checked.problems:
        _say("  ", (problem, "red"))
    if checked.verdict != "failed":
        _say(DICE_PROOFS[checked.dice])


def _print_step(step: Step, wrong: int | None) -> None:
    notes = [f"by {step.by}"] if step.rolled or step.by.startswith("the ") else []
    if step.actor is not None:
        notes.append(f"actor “{step.actor}”")
    if step.rolled and step.rolled.client_seed:
        notes.append(f"client seed “{step.rolled.client_seed}”")
    # A bet that starts a round is the act, and the round's start only comes with it.
    noted = int(len(step.lines) > 1 and step.starts_round)
    for index, line in enumerate(step.lines):
        style = "red" if line.version == wrong else "bold" if step.rolled and not index else ""
        _say(
            (f"{'' if index else step.at[11:19]:8} {f'v{line.version}':>7}  ", "dim"),
            (line.text, style),
            (f"  {line.change:+,}" if line.change else "", "green" if line.change > 0 else "yellow"),
            (f"  ({', '.join(notes)})" if notes and index == noted else "", "dim"),
            ("  <- the first problem" if line.version == wrong else "", "bold red"),
        )


def _bankrolls(players: list[Bankroll]) -> Table:
    columns: dict[str, list[str]] = {"This round": [f"{p.change:+,}" for p in players]}
    if any(p.before is not None for p in players):
        columns = {"Bankroll before": [_amount(p.before) for p in players], **columns}
        others = [
            0 if p.before is None or p.after is None else p.after - p.before - p.change for p in players
        ]
        if any(others):
            columns["Elsewhere"] = [f"{other:+,}" for other in others]
        columns["Bankroll after"] = [_amount(p.after) for p in players]
    if any(p.adjusted for p in players):
        columns["Corrections"] = [f"{p.adjusted:+,}" for p in players]
    table = Table(box=None, pad_edge=False)
    table.add_column("Player", overflow="fold")
    for heading in columns:
        table.add_column(heading, justify="right", overflow="fold")
    for player, *cells in zip(players, *columns.values(), strict=True):
        table.add_row(printable(player.player), *cells)
    return table


def _amount(balance: int | None) -> str:
    return "unreadable" if balance is None else f"{balance:,}"


def print_report(report: "Report") -> None:
    _say(f"Events       {report.events:,}, through position {report.head:,}")
    _say(f"Tables       {report.tables:,}, with {report.rounds:,} ended rounds and {report.rolls:,} rolls")
    _say(f"Accounts     {report.accounts:,}")
    _say(f"Money        {report.in_bankrolls:,} in bankrolls, {report.in_vaults:,} in vaults")
    for note in report.notes:
        _say("Note         ", note)
    _say()
    if not report.problems:
        _say(
            ("verified", _STYLES["verified"]),
            ": chains, dice, payouts, accounts, receipts, money, snapshots and read models agree.",
        )
        return
    _say(("failed", _STYLES["failed"]), ": the first problem in a stream is usually the cause of the rest.")
    for problem in report.problems:
        _say("  ", problem)
    if report.more_problems:
        _say(f"  and {report.more_problems:,} more")
