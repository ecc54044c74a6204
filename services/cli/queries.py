"""The queries: balances, tables, statements, and the way from a complaint to its round."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated, Any, Final

from msgspec.structs import asdict

from ...domain import events as ev
from ...domain.postings import postings
from ...domain.subjects import parse_subject
from ...domain.table.state import Status
from ...domain.views import TableView
from ...projections.analytics.books import is_unpaid
from ..people.money import Currency, parse_currency, show_money
from ..people.narration import describe
from ..people.times import show_time
from .command import Argument, Flag, Json, Player, Shared, Table, Tz, When, labels_of, refusal_json
from .output import answer, by_actor, columns, count, json_text, name_of, named, print_json, printable, say
from .remote import Craps, Row, Show, show_result, store_currency


def _among(when: When, newest_first: Annotated[bool, Flag("The latest at the top.")]) -> dict[str, Any]:
    return {"start": when.start, "end": when.end, "newest_first": newest_first}


Among = Annotated[dict[str, Any], Shared(_among)]  # A list's period and order, as the client takes them.
IsOpen = Annotated[bool | None, Flag("Only these.", names="--open/--ended")]
AtTable = Annotated[str | None, Flag("Only at this table.")]
Detail = Annotated[bool | None, Flag("With bets, forfeits and shortfalls. On, except with --json.")]
ForPlayer = Annotated[bool, Flag("Leave out what is staff's or another player's.")]
Label = Annotated[list[str] | None, Flag("Only with this label. May be repeated.", "NAME=TEXT")]
OnlyStatus = Annotated[Status | None, Flag("Only with this status.")]
Subject = Annotated[str, Argument("Such as cashier.ann.deposit.")]
Id = Annotated[str, Argument("The command's id.")]
Stale = Annotated[bool, Flag("Do not wait for the read models to catch up.")]
Barred = Annotated[bool, Flag("Only the excluded and the frozen.")]
_ROUND: Final = "round ending rolls wagered paid net adjusted carried_in carried_out"


async def _show_totals(view: Any, json: bool) -> None:
    fields = {name: count(value) if name == "busts" else value for name, value in asdict(view).items()}
    answer(json, view, *named(fields, await store_currency()))


async def bankroll(craps: Craps, player: Player, stale: Stale, json: Json) -> None:
    await _show_totals(await craps.bankroll(player, stale=stale), json)


async def vault(craps: Craps, table: Table, stale: Stale, json: Json) -> None:
    await _show_totals(await craps.vault(table, stale=stale), json)


async def protection(craps: Craps, player: Player, json: Json, tz: Tz) -> None:
    view, currency = await craps.protection(player), await store_currency()
    excluded = f"until {show_time(view.excluded_until, tz)} {tz}" if view.excluded_until else "no"
    answer(json, view, *named({"frozen": view.frozen, "excluded": excluded}, currency))
    rows = []
    for limit in view.limits:
        becomes = "lifted" if limit.next_amount is None else show_money(limit.next_amount, currency)
        change = f"{becomes} from {show_time(limit.changes_at, tz)} {tz}" if limit.changes_at else ""
        rows.append((limit.kind, limit.period, limit.amount, limit.used, change))
    if rows and not json:
        say("")
        say(columns(("limit", "period", "amount", "used", "change"), rows, currency=currency))


async def protections(craps: Craps, show: Show, barred: Barred, tz: Tz) -> None:
    def row(one: Any) -> Row:
        limits = (f"{to.kind} {show_money(to.amount, show.currency)} a {to.period}" for to in one.limits)
        return one.player, one.frozen, show_time(one.excluded_until, tz), ", ".join(limits)

    await show(craps.protections(barred=barred), f"player frozen excluded_until({tz}) limits", row)


def _status(table: TableView) -> str:
    return "draining" if table.draining and table.status == "open" else table.status


def _labels(labels: dict[str, str]) -> str:
    return ", ".join(f"{name}={text}" for name, text in labels.items())


async def table(craps: Craps, table: Table, json: Json) -> None:
    view = await craps.table(table)
    rules, currency = view.rules, await store_currency()
    seats = ", ".join(f"{seat.seat} {seat.player}" + " (away)" * seat.away for seat in view.seats)
    idle = "the stakes are forfeited" if rules.idle == "forfeit" else "the house rolls"
    has_clock = not (rules.shared and view.dice_source == "dealer")
    fields: dict[str, object] = {
        "table": view.table,
        "status": _status(view),
        "rulebook": view.rulebook,
        "dice": view.dice_source,
        "limits": f"{show_money(view.min_bet, currency)} to {show_money(view.max_bet, currency)}",
        "vault": show_money(view.vault, currency),
        "clock": f"after {rules.idle_seconds:,} idle seconds {idle}" if has_clock else "none",
        "bets": ", ".join(rules.bets),
        "labels": _labels(view.labels) or "none",
        "seats": (seats or "all free") if rules.shared else "each player has their own layout",
    }
    answer(json, view, *named(fields, currency))
    if (layout := view.layout) and layout.round and not json:
        puck = f"the point is {layout.point}" if layout.point else "the puck is off"
        shooter, closed = printable(layout.shooter or "nobody"), ", no more bets" * layout.bets_closed
        say(f"\nround {layout.round}: {puck}, {shooter} has the dice{closed}")
        calls = {None: "", True: "on", False: "off"}
        rows = [(bet.player, name_of(bet), bet.stake, calls[bet.working]) for bet in layout.bets]
        say(columns(("player", "bet", "stake", "called"), rows, currency=currency))


async def tables(craps: Craps, show: Show, stale: Stale, label: Label, status: OnlyStatus) -> None:
    def row(one: TableView) -> Row:
        amounts = one.min_bet, one.max_bet, one.vault
        seated = count(len(one.seats)) if one.rules.shared else None
        return one.table, _status(one), one.rulebook, one.dice_source, *amounts, seated, _labels(one.labels)

    found = craps.tables(labels=labels_of(label), status=status, stale=stale)
    await show(found, "table status rulebook dice min max vault seated labels", row)


def _round(one: Any, at: str, whose: str, tz: str) -> Row:
    amounts = (getattr(one, name) for name in _ROUND.split()[3:])
    return show_time(at, tz), whose, str(one.round), one.reason or "open", count(one.rolls), *amounts


async def rounds(
    craps: Craps, show: Show, among: Among, player: Player, open: IsOpen, table: AtTable, stale: Stale, tz: Tz
) -> None:
    found = partial(craps.rounds, player, open=open, table=table, stale=stale, **among)
    if table and not await anext(found(page_size=1), None):
        await craps.table(table)  # A misspelt name must not look like no play.
    await show(found(), f"time({tz}) table {_ROUND}", lambda one: _round(one, one.at, one.table, tz))


async def table_rounds(craps: Craps, show: Show, among: Among, table: Table, stale: Stale, tz: Tz) -> None:
    def row(one: Any) -> Row:
        return _round(one, one.started_at, one.player or f"({one.players} shared)", tz)

    await show(craps.table_rounds(table, stale=stale, **among), f"started({tz}) player {_ROUND}", row)


async def open_rounds(craps: Craps, show: Show, table: Table, stale: Stale, tz: Tz) -> None:
    def row(one: Any) -> Row:
        started, deadline = show_time(one.started_at, tz), show_time(one.deadline, tz)
        return str(one.round), one.player or "(shared)", started, count(one.rolls), deadline

    await show(craps.open_rounds(table, stale=stale), f"round player started({tz}) rolls deadline({tz})", row)


async def statement(
    craps: Craps, show: Show, among: Among, player: Player, detail: Detail, for_player: ForPlayer, tz: Tz
) -> None:
    def row(events: list[Any]) -> Row:
        event = events[-1]
        if hasattr(event, "fields"):  # Of a later release.
            return show_time(event.at, tz), event.name, "", "", None, event.fields.get("balance"), "", "", ""
        moved = sum(posting.bankroll for posting in postings(event))
        if type(event) is ev.BankrollChanged:
            moved = event.change
        elif type(event) is ev.TransferWrittenOff and event.verb == "credit":
            moved = -event.amount  # An earlier line counted it, and the wallet never did.
        told = [one for one in events if isinstance(one, ev.TableEvent | ev.TransferWrittenOff)]
        where = getattr(event, "table", ""), str(ev.round_of(event) or "")
        return _line(event, tz, (*where, moved, getattr(event, "balance", None)), told, show.currency)

    detail = not show.json if detail is None else detail
    events = craps.statement(player, detail=detail, staff=not for_player, **among)
    items: AsyncIterator[Any] = events if show.json else _with_reasons(events, among["newest_first"])
    await show(items, f"time({tz}) command table round change balance actor id what", row)


async def _with_reasons(events: AsyncIterator[Any], newest_first: bool) -> AsyncIterator[list[Any]]:
    """Each movement or unpaid bet, after the table events that explain it."""
    group: list[Any] = []
    async for event in events:
        unpaid = type(event) is ev.BetSettled and is_unpaid(event)
        is_reason = isinstance(event, ev.TableEvent) and not unpaid
        if newest_first and group and not is_reason:  # In this order, a movement's reasons follow it.
            yield group[::-1]
            group = []
        group.append(event)
        if not (newest_first or is_reason):
            yield group
            group = []
    if newest_first and group:
        yield group[::-1]


async def vault_statement(craps: Craps, show: Show, among: Among, table: Table, tz: Tz) -> None:
    def row(one: Any) -> Row:
        where = str(ev.round_of(one.event) or ""), getattr(one.event, "player", None)
        return _line(one.event, tz, (*where, one.change, one.balance), [one.event], show.currency)

    movements = craps.vault_statement(table, **among)
    await show(movements, f"time({tz}) command round player change balance actor id what", row)


def _line(event: ev.Event, tz: str, cells: Row, told: list[Any], currency: Currency | None) -> Row:
    """Of a statement."""
    cause = event.cause
    verb, *who = (parse_subject(cause.subject).verb, cause.actor, cause.id) if cause else ("clock", "", "")
    return show_time(event.at, tz), verb, *cells, *who, "; ".join(describe(one, currency) for one in told)


async def receipt(craps: Craps, subject: Subject, id: Id, json: Json, tz: Tz) -> None:
    outcome = await craps.receipt(subject, id)
    if json:
        print_json(refusal_json(outcome) if isinstance(outcome, Exception) else outcome.reply)
    elif isinstance(outcome, Exception):
        say(printable(f"refused: {outcome}"))
    else:
        for event in outcome.events[:1]:
            say(f"carried out at {show_time(event.at, tz)} {tz}{by_actor(event)}")
        outcome.replayed = False
        show_result(outcome, await store_currency())


async def health(craps: Craps, json: Json) -> None:
    reply = await craps.query("health")
    if json:
        print(json_text(reply, indent=0))
        return
    print("ok, and a test store: its dice and clock can be forced" if reply.get("test") else "ok")
    if currency := parse_currency(reply.get("currency"), reply.get("decimals")):
        print(f"Its currency is {currency}.")
