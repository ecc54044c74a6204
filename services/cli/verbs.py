"""The commands that change something: the cashier's, the operator's, and the test controls."""

import re
import signal
import sys
from functools import partial
from typing import Annotated, Any, get_args

import typer
from msgspec.structs import fields

from ...domain.commands import RuleChanges
from ...domain.dice import Dice
from ...domain.events import BetPlaced, DiceSource, LimitKind, PayoutAdjusted, Period, RoundStarted
from ..people.money import show_money
from ..people.times import show_time
from .command import Argument, Command, Flag, Json, Player, Shared, Table, Tz, labels_of, span_of
from .output import answer, by_actor, fail, printable
from .remote import Craps, Reason, Send, store_currency

_AMOUNT = Argument("In whole units: 1250 for what is shown as 12.50.")
Amount, AmountOrAll = Annotated[int, _AMOUNT], Annotated[int | None, _AMOUNT]
WholeBalance = Annotated[bool, Flag("The whole balance.")]
AllSpare = Annotated[bool, Flag("All that the vault can spare.")]
From = Annotated[str | None, Flag("Take it from this player's cash.", "PLAYER", names="--from")]
To = Annotated[str | None, Flag("Pay it into this player's cash.", "PLAYER")]
Least = Annotated[int, Argument("The least amount that may be placed.", "MIN")]
Most = Annotated[int, Argument("The most that one bet may hold.", "MAX")]
Drain = Annotated[bool, Flag("Let rounds in play go on, and start no more.")]
Round = Annotated[int, Argument("The round's number at this table.")]
Refund = Annotated[bool, Flag("Return the open bets, or forfeit them.", default=True)]
Until = Annotated[str, Argument("Such as 2030-01-31 or 31 Jan 2030 18:00.")]
Labels = Annotated[list[str] | None, Argument("All of them.", "NAME=TEXT...")]
NoLabels = Annotated[bool, Flag("Remove every label.")]
Throws = Annotated[list[str] | None, Argument("Such as 3-4; with none, fair dice.", "THROW...")]
Kind = Annotated[LimitKind, Argument("deposit or loss.")]
Per = Annotated[Period, Argument("day, week or month, in UTC.")]
Cap = Annotated[int | None, Argument("The most in that period.")]
Lift = Annotated[bool, Flag("Remove the limit.")]
Yes = Annotated[bool, Flag("On a terminal, do not ask first.", names="--yes -y")]


def _verb(method: str, **terms: Any) -> Command:
    """A command that only passes its terms on to the client: an operator's if it names a table."""
    declared = {name: get_args(term)[1].declare(name, get_args(term)[0]) for name, term in terms.items()}
    flags = Shared(dict, **declared)

    async def pass_on(given: Annotated[dict[str, Any], flags], craps: Craps, send: Send) -> None:
        for instead in given.keys() & {"all", "lift"}:  # Each takes the place of the amount.
            if given[instead] == (given["amount"] is not None):
                fail(f"give either an amount or --{instead}", 2)
        role = craps.operator(given.pop("table")) if "table" in given else craps.cashier(given.pop("player"))
        given.pop("lift", None)  # The amount is None, which lifts the limit.
        if everything := given.pop("all", False):
            del given["amount"]
        await send(getattr(role, f"{method}_all" if everything else method), **given)

    return Command(pass_on)


deposit = _verb("deposit", player=Player, amount=Amount)
withdraw = _verb("withdraw", player=Player, amount=AmountOrAll, all=WholeBalance)
player_limit = _verb("set_limit", player=Player, kind=Kind, period=Per, amount=Cap, lift=Lift)
freeze = _verb("freeze", player=Player, reason=Reason)
unfreeze = _verb("unfreeze", player=Player)
fund = _verb("fund", table=Table, amount=Amount, from_=From)
skim = _verb("skim", table=Table, amount=AmountOrAll, all=AllSpare, to=To)
limits = _verb("set_limits", table=Table, min_bet=Least, max_bet=Most)
pause = _verb("pause", table=Table, drain=Drain)
resume = _verb("resume", table=Table)
void = _verb("void", table=Table, round=Round, reason=Reason, refund=Refund)
unseat = _verb("unseat", table=Table, player=Player)


def _confirm(question: str, yes: bool) -> None:
    if not yes and sys.stdin.isatty():
        # The event loop's own handler would put Ctrl-C off until the question is answered.
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            typer.confirm(printable(question), abort=True, err=True)
        finally:
            signal.signal(signal.SIGINT, handler)


async def exclude(craps: Craps, send: Send, player: Player, until: Until, yes: Yes, tz: Tz) -> None:
    end = span_of("UNTIL", until, tz).start
    _confirm(f"Exclude {player} until {show_time(end, tz)} {tz}? It cannot be undone.", yes)
    await send(craps.cashier(player).exclude, end)


def _rule_flag(name: str, annotation: Any) -> Any:
    kind, meaning = get_args(annotation)
    mark = Flag(meaning.description, panel="Changes to the rulebook")
    return mark.declare(name, bool | None if bool in get_args(kind) else int | None)


_RULES = Shared(RuleChanges, **{rule.name: _rule_flag(rule.name, rule.type) for rule in fields(RuleChanges)})


async def open(
    rules: Annotated[RuleChanges, _RULES],
    craps: Craps,
    send: Send,
    table: Table,
    rulebook: Annotated[str, Argument("vault, italian, american, crapless, or one of your own.")],
    vault: Annotated[int, Argument("What the vault starts with.", "AMOUNT")],
    label: Annotated[list[str] | None, Flag("May be repeated.", "NAME=TEXT")],
    min_bet: Annotated[int, Flag("The least amount that may be placed.")] = 1,
    max_bet: Annotated[int, Flag("The most that one bet may hold.")] = 10_000,
    dice_source: Annotated[DiceSource, Flag("Who throws the dice.")] = "fair",
) -> None:
    terms: dict[str, Any] = {"min_bet": min_bet, "max_bet": max_bet, "dice_source": dice_source}
    changes = None if rules == RuleChanges() else rules
    await send(craps.operator(table).open, rulebook, vault, rules=changes, labels=labels_of(label), **terms)


async def set_labels(craps: Craps, send: Send, table: Table, labels: Labels, none: NoLabels) -> None:
    if none == bool(labels):
        fail("give either the labels or --none", 2)
    await send(craps.operator(table).set_labels, labels_of(labels))


async def _adjust(
    craps: Craps,
    send: Send,
    table: Table,
    round: Round,
    player: Player,
    amount: Annotated[int, Argument("To the player; negative takes it back.")],
    reason: Reason,
    yes: Yes,
    tz: Tz,
) -> None:
    if not yes and sys.stdin.isatty():
        money, played = partial(show_money, currency=await store_currency(), code=True), set[str]()
        for event in (await craps.round(table, round, check=False)).events:
            if isinstance(event, RoundStarted | BetPlaced):
                played.update(bet.player for bet in getattr(event, "carried", [event]))
            elif isinstance(event, PayoutAdjusted):
                when, change = show_time(event.at, tz) + by_actor(event), money(event.amount, signed=True)
                line = f"Corrected before, at {when}: {change} for {event.player} ({event.reason})"
                print(printable(line), file=sys.stderr)
        if amount > 0 and player not in played:
            _confirm(f"{player} did not play in round {round} at {table}. Pay them {money(amount)}?", yes)
    await send(craps.operator(table).adjust, player, round, amount, reason)


# A negative amount looks like a flag.
adjust = Command(_adjust, context_settings={"ignore_unknown_options": True})


async def close(craps: Craps, send: Send, table: Table, refund: Refund, yes: Yes) -> None:
    _confirm(f"Close {table} for good?", yes)
    await send(craps.operator(table).close, refund=refund)


def _throw(text: str) -> Dice:
    faces = re.fullmatch(r"([1-6])[-,+\N{EN DASH}]([1-6])", text.strip())
    if not faces:
        fail(f"a throw is two faces from 1 to 6, written 3-4, and not {text[:40]!r}", 2)
    return int(faces[1]), int(faces[2])


async def next_dice(craps: Craps, table: Table, throws: Throws, json: Json) -> None:
    dice = [_throw(text) for text in throws or ()]
    await craps.next_dice(table, *dice)
    outcome = "give " + ", ".join(f"{one}-{other}" for one, other in dice) if dice else "are fair"
    answer(json, {"ok": True, "dice": dice}, f"the next rolls at {table} {outcome}")


async def advance(craps: Craps, seconds: Annotated[int, Argument("How far.")], tz: Tz, json: Json) -> None:
    now = await craps.advance(seconds)
    answer(json, {"ok": True, "now": now}, f"it is {show_time(now, tz)} {tz}")
