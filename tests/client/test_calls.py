"""Every command and query, against a real backend."""

import asyncio
import inspect
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from types import MappingProxyType
from typing import get_args

import pytest

from craps.domain import events as ev
from craps.domain.errors import STATUS
from craps.services.client import (
    Cashier,
    Client,
    Dealer,
    Operator,
    Player,
    Refused,
    Unreachable,
    Wager,
    refusals,
)
from craps.services.messages.queries import QUERIES
from craps.services.messages.subjects import COMMANDS


async def listed(items):
    return [item async for item in items]


def test_importing_the_client_does_not_load_the_server():
    script = "import sys, craps.services.client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    modules = set(loaded.stdout.split())
    assert "nats" in modules
    server = {"eventsourcing", "sqlite3", "typer", "structlog", "rich", "uvloop", "psycopg"}
    assert modules & (server | {"craps.services.engine", "craps.services.store"}) == set()


def test_every_command_query_and_error_code_has_its_place_in_the_client():
    roles = {"cashier": Cashier, "operator": Operator, "player": Player, "dealer": Dealer, "test": Client}
    assert [(r, verb) for r, verbs in COMMANDS.items() for verb in verbs if not hasattr(roles[r], verb)] == []
    inside_other_calls = {"feed", "roll_receipt", "table_events", "round_record", "inclusion", "declaration"}
    inside_other_calls.add("staff_statement")
    assert {name for name in QUERIES if not hasattr(Client, name)} <= inside_other_calls
    assert [
        code for code, s in STATUS.items() if s < 500 and type(refusals.refused(code, "", s)) is Refused
    ] == []


async def test_a_round_is_played_and_its_dice_are_proved(craps, ann, new_table):
    table = await new_table()
    result = await craps.player(ann, table).bet("pass_line", 10)
    rolls = []
    while result.layout.round:
        result = await craps.player(ann, table).roll()  # A new handle has to look before it rolls.
        rolls += result.events_of(ev.DiceRolled)
    assert result.verified == (1,)
    assert result.balance in (990, 1010)
    assert len({roll.client_seed for roll in rolls}) == len(rolls)
    assert all(len(roll.client_seed) == 32 for roll in rolls)
    audit = await craps.round(table, 1)
    assert (audit.verdict, audit.checked) == ("verified", True)
    assert [event for event in audit.events if isinstance(event, ev.DiceRolled)] == rolls
    [figures] = await listed(craps.stats(["kind"], table=table))
    assert (figures.kind, figures.house) == ("pass_line", 1000 - result.balance)
    health = await craps.dice(table)
    assert (health.rolls, sum(health.faces.counts)) == (len(rolls), 2 * len(rolls))


async def test_a_double_tap_rolls_once(craps, ann, new_table):
    player = craps.player(ann, await new_table())
    await player.bet("pass_line", 10)
    first, second = await asyncio.gather(player.roll(), player.roll(), return_exceptions=True)
    assert first.dice
    assert isinstance(second, refusals.LayoutChanged)


async def test_a_roll_repeated_with_its_id_is_the_same_roll(craps, ann, new_table):
    table = await new_table()
    await craps.player(ann, table).bet("pass_line", 10)
    first = await craps.player(ann, table).roll(id="throw")
    again = await craps.player(ann, table).roll(id="throw")
    assert (first.replayed, again.replayed, again.events) == (False, True, first.events)


async def test_a_refusal_is_raised_by_its_code_and_kept_as_a_receipt(craps, ann):
    cashier, subject = craps.cashier(ann), f"cashier.{ann}.withdraw"
    with pytest.raises(refusals.InsufficientFunds) as caught:
        await cashier.withdraw(1001, id="much")
    assert (caught.value.code, caught.value.status, caught.value.id) == ("insufficient_funds", 409, "much")
    assert isinstance(await craps.receipt(subject, "much"), refusals.InsufficientFunds)
    with pytest.raises(refusals.IdReused):
        await cashier.withdraw(1, id="much")
    done = await cashier.withdraw_all()
    assert (await craps.receipt(subject, done.id)).events == done.events
    with pytest.raises(refusals.UnknownReceipt):
        await craps.receipt(subject, "never")


@pytest.mark.parametrize("name", ["a.b", "*", ">", "a b", "", "a\n", "x" * 65, "é", "a\r\nPUB x 0", 7])
async def test_a_name_cannot_change_the_subject(name):
    craps = Client()  # Never connected: nothing may be sent.
    handles = (craps.cashier, craps.operator, craps.dealer, craps.follow)
    for make in (*handles, lambda n: craps.player("ann", n), lambda n: craps.watch(table=n)):
        with pytest.raises(refusals.BadRequest):
            make(name)
    for ask in (craps.bankroll(name), craps.round(name, 1), anext(craps.statement(name)), craps.query(name)):
        with pytest.raises(refusals.BadRequest):
            await ask


@pytest.mark.parametrize("amount", [0, -1, 10.0, "10", True, None, 10**30, object()])
async def test_a_bad_amount_is_refused_before_it_is_sent(amount):
    with pytest.raises(refusals.BadRequest):
        await Client().cashier("ann").deposit(amount)


async def test_a_client_that_is_not_connected_says_so():
    with pytest.raises(Unreachable, match="not connected"):
        await Client().cashier("ann").deposit(1)


async def test_lists_are_read_across_their_pages(craps, ann, new_table):
    table, other = await new_table(dice_source="dealer"), await new_table()
    for _ in range(5):
        await craps.player(ann, table).bet("field", 1)
        await craps.dealer(table).roll((1, 2), player=ann)
    await craps.player(ann, table).bet("field", 1)
    assert [r.round for r in await listed(craps.rounds(ann, page_size=2))] == [1, 2, 3, 4, 5, 6]
    assert [r.round for r in await listed(craps.rounds(ann, open=True))] == [6]
    assert await listed(craps.rounds(ann, start=datetime.now(UTC) + timedelta(days=1))) == []
    assert [m.version for m in await listed(craps.statement(ann, page_size=5))] == list(range(1, 13))
    assert {table, other} <= {t.table for t in await listed(craps.tables(page_size=1))}
    assert [(r.round, r.player) for r in await listed(craps.open_rounds(table))] == [(6, ann)]


async def test_each_query_takes_every_keyword_that_it_declares(craps, ann, new_table):
    names = {"player": ann, "table": await new_table(labels={"owner": ann})}
    values = {"start": date(2020, 1, 1), "end": datetime.now(UTC), "page_size": 500, "status": "open"}
    values |= {"labels": MappingProxyType({"owner": ann}), "stale": False, "newest_first": True}
    asked = 0
    for name, method in inspect.getmembers(Client, inspect.isfunction):
        parameters = inspect.signature(method).parameters
        if "ask" in parameters and not name.startswith("_"):
            given = {one: names[one] for one in names if one in parameters}
            given |= {one: values[one] for one in get_args(parameters["ask"].annotation)[0].__annotations__}
            answer = getattr(craps, name)(**given)
            await (answer if inspect.isawaitable(answer) else listed(answer))
            asked += 1
    assert asked == 12
    with pytest.raises(refusals.BadRequest, match="newest"):
        await listed(craps.rounds(ann, newest=True))


async def test_a_live_table_is_run_from_opening_to_closing(craps, ann, new_table):
    table = await new_table("italian", dice_source="dealer", labels={"room": "blue"})
    operator, dealer, player = craps.operator(table), craps.dealer(table), craps.player(ann, table)
    await player.join(3)
    await player.bets(Wager("place", 12, 6), Wager("hop", 5, dice=(2, 3)))
    await player.take_down("hop", dice=(2, 3))
    await player.set_working("place", True, number=6)
    await dealer.close_bets()
    await dealer.open_bets()
    closed = await dealer.close_bets()
    assert (await dealer.roll((3, 3), expect=closed.layout)).layout.point == 6
    assert (await player.pass_dice()).balance == 1002
    await operator.set_limits(5, 50)
    await operator.pause()
    assert (await craps.layout(ann, table)).allowed == []
    await operator.resume()
    await operator.void(1, "a die left the table", refund=False)
    await player.leave()
    await player.join()
    await operator.unseat(ann)
    await operator.fund(10)
    await operator.close()
    assert (await operator.skim(8)).vault == (await craps.vault(table)).balance == 100_000
    view = await craps.table(table)
    assert (view.status, view.max_bet, view.seats, view.labels) == ("closed", 50, (), {"room": "blue"})


async def test_an_adjustment_moves_money_and_names_its_actor_everywhere(shared_craps_backend, ann, new_table):
    table = await new_table(dice_source="dealer")
    async with shared_craps_backend.client(actor="desk") as craps:
        await craps.player(ann, table).bet("field", 10)
        await craps.dealer(table).roll((3, 4), player=ann)
        await craps.operator(table).adjust(ann, 1, 25, "misread dice", actor="sam")
        assert (await craps.operator(table).adjust(ann, 1, -5, "too much")).vault == 99_990
        bankroll = await craps.bankroll(ann)
        assert (bankroll.balance, bankroll.adjusted, bankroll.net) == (1010, 20, -10)
        moves = (await listed(craps.statement(ann, staff=True)))[-2:]
        assert [(move.change, move.cause.actor) for move in moves] == [(25, "sam"), (-5, "desk")]
        audit = await craps.round(table, 1)
        assert [e.cause.actor for e in audit.events if isinstance(e, ev.PayoutAdjusted)] == ["sam", "desk"]
        assert audit.verdict == "verified"


async def test_a_limit_tightens_at_once_loosens_later_and_holds_across_tables(craps, ann, new_table):
    first, second, cashier = await new_table(), await new_table(), craps.cashier(ann)
    await cashier.set_limit("deposit", "month", 1000)
    await cashier.set_limit("loss", "month", 30)
    await cashier.set_limit("loss", "month", None)
    await craps.player(ann, first).bet("field", 30)
    with pytest.raises(refusals.LimitReached):
        await craps.player(ann, second).bet("field", 1)
    with pytest.raises(refusals.LimitReached):
        await cashier.deposit(1)
    loss = next(limit for limit in (await craps.protection(ann)).limits if limit.kind == "loss")
    assert (loss.amount, loss.used, loss.next_amount, bool(loss.changes_at)) == (30, 30, None, True)


async def test_an_excluded_player_can_only_finish_and_withdraw(craps, ann, new_table):
    player, cashier = craps.player(ann, await new_table()), craps.cashier(ann)
    await player.bet("field", 10)
    await cashier.exclude(datetime.now(UTC).date() + timedelta(days=30))
    for barred in (player.bet("field", 1), cashier.deposit(1)):
        with pytest.raises(refusals.SelfExcluded):
            await barred
    assert (await player.roll()).verified == (1,)
    assert (await cashier.withdraw_all()).balance == 0


async def test_a_frozen_account_moves_no_money_until_it_is_unfrozen(craps, ann):
    cashier = craps.cashier(ann)
    await cashier.freeze("a chargeback")
    assert (await craps.protection(ann)).frozen
    with pytest.raises(refusals.AccountFrozen):
        await cashier.withdraw(1)
    await cashier.unfreeze()
    assert (await cashier.withdraw(1)).balance == 999
