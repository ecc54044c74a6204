"""The screen. It fits 80 by 24, and gives any more lines to the story."""

from itertools import zip_longest
from typing import Final

from rich.console import Console
from rich.text import Text

from ....domain.clock import Time, seconds_between
from ....domain.views import BetView
from ..output import name_of, printable
from .session import Session

_FELT: Final = "white on dark_green"
_DIE: Final = "bold bright_white on red3"
_PIPS: Final = {
    0: ("     ", "     ", "     "),
    1: ("     ", "  ●  ", "     "),
    2: ("●    ", "     ", "    ●"),
    3: ("●    ", "  ●  ", "    ●"),
    4: ("●   ●", "     ", "●   ●"),
    5: ("●   ●", "  ●  ", "●   ●"),
    6: ("●   ●", "●   ●", "●   ●"),
}
_BOARD_WIDTH: Final = 60
_HELP: Final = (
    ("pass 10", "bet; the start of a name is enough (dont 10, odds 20, fi 5)"),
    ("place 6 12", "bet 12 on the 6; a hop is written hop 2-3 5"),
    ("take place 6 [6]", "take a bet down, or part of it"),
    ("on|off|auto place 6", "call a bet on or off, or leave it to the rules"),
    ("undo, clear", "take down what is new since the last roll, or all that may go"),
    ("r, field 5 r", "roll; or bet and roll in one"),
    ("dice, sit", "at a shared table: pass the dice, take a seat again"),
    ("↑, Ctrl-U", "the last line again, clear the line"),
    ("q", "leave"),
)


def draw(session: Session, typed: str, console: Console, now: Time) -> Text:
    width, height = console.size
    top = [_heading(session, width), *_board(session), _status(session, now)]
    notice, style = session.notice
    bottom = [Text(printable(session.alarm), "bold reverse red")] if session.alarm else []
    bottom += (Text(printable(notice), style) if notice else _hint(session)).wrap(console, width)[:2]
    bottom.append(Text.assemble((f"{session.player}> ", "bold cyan"), typed, (" ", "reverse")))
    room = max(height - len(top) - len(bottom), 0)
    help = [_rule("Commands", width), *(Text.assemble((f"{keys:21}", "bold"), does) for keys, does in _HELP)]
    middle = help if session.helping else _middle(session, console, room)
    lines = [*top, *middle[:room], *[Text()] * (room - len(middle)), *bottom][-height:]
    for line in lines:
        line.truncate(width, overflow="ellipsis")
    return Text("\n", no_wrap=True).join(lines)


def _middle(session: Session, console: Console, room: int) -> list[Text]:
    width = console.width

    def section(title: str, paragraphs: list[Text], most: int) -> list[Text]:
        lines = [line for paragraph in paragraphs for line in paragraph.wrap(console, width)]
        if len(lines) > most:
            title += f" ({len(lines) - most} more lines in a taller window)"
        return [_rule(title, width), *lines[:most]]

    lines = section("On the layout", _bets(session), max(2, (room - 3) // 3))
    lines += section("You may bet", _allowed(session, width), max(1, room - len(lines) - 5))
    story = list(session.story.values())[-max(room - len(lines) - 1, 1) :]
    return [*lines, _rule("", width), *(Text(text, style) for text, style in story)]


def _rule(title: str, width: int) -> Text:
    return Text((f"── {title} " if title else "").ljust(width, "─"), "dim")


def _heading(session: Session, width: int) -> Text:
    table, money = session.table, session.money
    right = f" {session.player} has {money(session.balance, code=True)} "
    limits = f"{money(table.min_bet)} to {money(table.max_bet)}"
    left = f" {table.table} · {table.rulebook} · {limits} · vault {money(table.vault)}"
    room = max(width - len(right), 0)
    return Text.assemble((left[:room].ljust(room), "reverse"), (right, "bold reverse"))


def _short(amount: int, session: Session) -> str:
    whole = amount // 10**session.decimals
    for size, letter in ((10**12, "T"), (10**9, "G"), (10**6, "M"), (1000, "k")):
        if whole >= 10 * size:
            return f"{whole // size}{letter}"
    return session.money(amount).replace(",", "") if amount else ""


def _board(session: Session) -> list[Text]:
    """The puck, the numbers, and what the player has on each. The last throw lies beside them."""
    layout, points = session.seen.layout, session.table.rules.points
    size = _BOARD_WIDTH // (len(points) + 1)
    puck, numbers, stakes = Text(style=_FELT), Text(style=_FELT), Text(style=_FELT)
    for point in (None, *points):
        mark = Text(" ON ", "bold black on bright_white") if point else Text(" OFF ", "bold white on black")
        mark = mark if point == layout.point else Text()
        gap = size - len(mark)
        puck += Text.assemble(" " * (gap // 2), mark, " " * (gap - gap // 2))
        numbers.append(f"{point or '':^{size}}", "bold bright_yellow")
        mine = sum(bet.stake for bet in session.bets_of(session.player) if bet.number == point)
        label, style = (_short(mine, session), "bold bright_white") if point else ("you", "")
        stakes.append(f"{label:^{size}}", style)
    rolls = list(layout.throws or (roll.dice for roll in session.rolls.values()))
    faces = rolls[-1] if rolls else (0, 0)
    dice = [
        Text.assemble("  ", (f" {left} ", _DIE), " ", (f" {right} ", _DIE))
        for left, right in zip(_PIPS[faces[0]], _PIPS[faces[1]], strict=True)
    ]
    rows = [Text.assemble(felt, die) for felt, die in zip_longest((puck, numbers, stakes), dice)]
    last, *earlier = [str(sum(roll)) for roll in reversed(rolls[-16:])] or [""]
    before = f"before: {' '.join(earlier)}" if earlier else ""
    return [*rows, Text.assemble((f"{before:{len(numbers)}}", "dim"), (f"  {last:^15}", "bold"))]


def _status(session: Session, now: Time) -> Text:
    table, layout = session.table, session.seen.layout
    if session.offline:
        return Text("The backend is not answering. Still trying.", "bold red")
    if table.status != "open":
        return Text(printable(f"The table is {table.status}."), "bold yellow")
    parts = ["The table is draining"] if table.draining else []
    parts += [f"Round {layout.round}" if layout.round else "No round yet"]
    parts.append(f"the point is {layout.point}" if layout.point else "coming out")
    if table.dice_source == "dealer":
        parts.append("no more bets" if layout.bets_closed else "the dealer calls the dice")
    elif table.rules.shared:
        mine = layout.shooter == session.player
        parts.append("you have the dice" if mine else f"{layout.shooter or 'nobody'} has the dice")
    waits = layout.rollable_at and seconds_between(now, layout.rollable_at) > session.seconds_ahead
    if until := layout.rollable_at if waits else layout.deadline:
        minutes, seconds = divmod(max(int(seconds_between(now, until) - session.seconds_ahead), 0), 60)
        then = "the dice are free" if waits else "forfeit" if table.rules.idle == "forfeit" else "house rolls"
        parts.append(f"{then} in {minutes}:{seconds:02}")
    return Text(" · ".join(parts), "bold")


def _hint(session: Session) -> Text:
    layout, table = session.seen.layout, session.table
    if table.rules.shared and not session.seated:
        return Text("You have no seat: type `sit` to take one, or `q` to leave.", "dim")
    hints = [f"`{name_of(bet)} {session.money(bet.least)}` to bet" for bet in session.seen.allowed[:1]]
    if layout.round and layout.shooter == session.player and table.dice_source == "fair":
        hints.append("`r` to roll")
    return Text("Type " + ", ".join([*hints, "`?` for help", "`q` to leave"]) + ".", "dim")


def _stake(bet: BetView, session: Session) -> str:
    call = " (off)" if bet.off else " (on)" if bet.working else ""
    if bet.progress:
        call += f" ({len(bet.progress.done)} of {bet.progress.needed})"
    return f"{session.money(bet.stake)} on {name_of(bet)}{call}"


def _bets(session: Session) -> list[Text]:
    layout, seats = session.seen.layout, session.table.seats
    away = {seat.player for seat in seats if seat.away}
    lines = []
    for player in dict.fromkeys([session.player, *(seat.player for seat in seats)]):
        stakes = ", ".join(_stake(bet, session) for bet in session.bets_of(player))
        note = " (away)" if player in away else " (shooter)" if seats and player == layout.shooter else ""
        name = f"{player}{note}: ", "bold cyan" if player == session.player else "bold"
        lines.append(Text.assemble(name, stakes or ("no bets", "dim")))
    return lines


def _spots(spots: list[str]) -> str:
    named = list(filter(None, spots))
    on = "/".join(named) if len(named) <= 4 else f"{named[0]}…{named[-1]}"
    return "" if not on else f" [{on}]" if "" in spots else f" {on}"


def _allowed(session: Session, width: int) -> list[Text]:
    """Bets with the same least, most and multiple share an entry, which is broken only between bets."""
    allowed, money = session.seen.allowed, session.money
    groups: dict[tuple[int, int, int], dict[str, list[str]]] = {}
    for bet in allowed:
        spots = groups.setdefault((bet.least, bet.most, bet.multiple), {}).setdefault(bet.kind, [])
        spots.append(f"{bet.dice[0]}-{bet.dice[1]}" if bet.dice else str(bet.number or ""))
    lines = [Text()]
    for (least, most, multiple), kinds in groups.items():
        span = f"{money(least)}–{money(most)}" if least < most else money(least)
        lead = f"{span} in {money(multiple)}s: " if multiple > 1 else f"{span}: "
        for kind, spots in kinds.items():
            entry = Text.assemble((lead, "bold"), (kind, "green"), _spots(spots))
            gap = "" if not lines[-1] else " │ " if lead else ", "
            if len(lines[-1]) + len(gap) + len(entry) > width:
                lines.append(Text("" if lead else "  "))
                gap = ""
            lines[-1] += Text.assemble((gap, "dim"), entry)
            lead = ""
    return lines if allowed else [Text("nothing just now", "dim")]
