"""A game's buttons: the tap, clear and undo, owners, the lobby, and chosen dice."""

import asyncio

import pytest

from craps.domain import events as ev
from craps.services.client import Expect, Unfair, Wager, refusals
from craps.services.runtime.errors import SetupError
from craps.services.testing import Sandbox
from tests.client.test_calls import listed


@pytest.fixture
def backend(shared_craps_backend):
    return shared_craps_backend


async def test_a_round_that_a_tap_starts_is_proved_to_its_end(craps, ann, new_table):
    player = craps.player(ann, await new_table())
    result = await player.tap(Wager("pass_line", 10))
    while result.layout.round:
        result = await player.tap(Wager("field", 1))
    assert result.verified == (1,)


async def test_two_taps_at_once_stake_once(craps, ann, new_table):
    player = craps.player(ann, await new_table())
    taps = await asyncio.gather(*(player.tap(Wager("field", 10)) for _ in "12"), return_exceptions=True)
    assert sorted(type(tap).__name__ for tap in taps) == ["LayoutChanged", "PlayerResult"]
    assert (await craps.bankroll(ann)).decided == 10


async def test_a_tap_that_starts_a_round_with_no_ticket_is_not_called_proved(craps, ann, new_table):
    table = await new_table()
    player = craps.player(ann, table)
    await player.bet("field", 1)
    await craps.operator(table).void(1, "behind the handle's back")
    result = await player.tap(Wager("field", 1), expect=None)
    assert (len(result.events_of(ev.RoundEnded)), result.verified) == (1, ())


@pytest.mark.parametrize("bets", [(), (Wager("field", 5),)])
async def test_a_rolls_id_gives_the_first_result_in_a_new_process(backend, craps, ann, new_table, bets):
    table = await new_table()
    if not bets:
        await craps.player(ann, table).bet("field", 5)
    first = await craps.player(ann, table).roll(bets=bets, id="press-1")
    await craps.player(ann, table).bet("pass_line", 10)
    async with backend.client() as other:
        player = other.player(ann, table)
        again = await player.roll(bets=bets, id="press-1")
        assert (again.replayed, again.events, again.balance) == (True, first.events, first.balance)
        for different in ({"bets": [Wager("field", 6)]}, {"bets": bets, "client_seed": "mine"}):
            with pytest.raises(refusals.IdReused):
                await player.roll(id="press-1", **different)
        assert (await player.roll()).events_of(ev.DiceRolled)[0].round == 2


async def test_a_refused_rolls_id_gives_that_refusal_in_a_new_process(backend, craps, ann, new_table):
    table = await new_table()
    async with backend.client() as other:
        for client, replayed in ((craps, False), (other, True)):
            with pytest.raises(refusals.InsufficientFunds) as caught:
                await client.player(ann, table).tap(Wager("field", 5000), id="too much")
            assert caught.value.replayed == replayed


async def test_undo_clear_and_expect_by_version(backend, craps, ann, new_table):
    table = await new_table("american")
    player = craps.player(ann, table)
    await player.join()
    seen = Expect(version=(await player.bets(Wager("pass_line", 10), Wager("place", 12, 6))).layout.version)
    await player.bet("field", 1, expect=seen)
    backend.dice(table, (2, 2))
    before = await player.roll(expect=seen)
    with pytest.raises(refusals.LayoutChanged):
        await player.bet("field", 1, expect=seen)
    await player.bets(Wager("place", 6, 6), Wager("buy", 20, 10))
    undone = await player.take_down_new()
    assert (undone.balance, undone.layout.bets) == (before.balance, before.layout.bets)
    assert [bet.kind for bet in (await player.take_down_all()).layout.bets] == ["pass_line"]


async def test_an_owner_funds_skims_and_is_found_in_the_lobby(craps, ann, new_table):
    table = await new_table()
    operator = craps.operator(table)
    await operator.set_labels({"owner": ann})
    await operator.fund(400, from_=ann)
    await operator.skim(100, to=ann)
    assert (await operator.skim_all(to=ann)).vault == 0
    assert (await craps.bankroll(ann)).balance == 101_000
    assert [one.table for one in await listed(craps.lobby(labels={"owner": ann}))] == [table]
    assert await listed(craps.tables(labels={"owner": ann}, status="paused")) == []


async def test_forced_dice_are_taken_only_when_asked_for_and_prove_nothing(backend, craps, ann, new_table):
    table = await new_table()
    backend.dice(table, (3, 4), (5, 6))
    won = await craps.player(ann, table).tap(Wager("pass_line", 10))
    assert (won.dice, won.balance, won.verified) == ((3, 4), 1010, ())
    async with backend.client(accept_forced_dice=False) as strict, strict.follow(table, table=table) as feed:
        with pytest.raises(Unfair, match="forced"):
            await strict.player(ann, table).tap(Wager("pass_line", 10))
        with pytest.raises(Unfair, match="forced"):
            await asyncio.wait_for(listed(feed), 60)


async def test_a_checkpoint_extends_an_earlier_one(craps, ann):
    sizes = []
    for _ in range(2):
        await craps.cashier(ann).deposit(1)
        sizes.append(int((await craps.checkpoint()).note.splitlines()[1]))
    assert sizes[0] < sizes[1]
    assert (await craps.consistency(*sizes)).proof


def test_a_sandbox_without_test_controls_says_how_to_get_them():
    with pytest.raises(SetupError, match="test_controls=True"):
        Sandbox().advance(1)
