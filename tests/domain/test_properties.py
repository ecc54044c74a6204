"""What holds after any command, in random play by several players on every rulebook."""

import itertools
from collections import Counter
from contextlib import suppress

import msgspec
import pytest

from craps.domain import commands as cmd
from craps.domain import events as ev
from craps.domain.account import state as accounts
from craps.domain.account.state import Account
from craps.domain.bets.payouts import liability_of
from craps.domain.clock import later
from craps.domain.decider import ACCOUNT, TABLE, Context
from craps.domain.errors import Refusal
from craps.domain.house import Doubts
from craps.domain.table.state import Table, evolve
from tests.domain.test_own_bets import STRIP
from tests.support.play import RULEBOOKS, SCREEN_WEIGHTS, VERBS, Game, RandomPlayer, rulebook

# An operator's combinations of switches, beside the built-in ones.
BOOKS = RULEBOOKS | {
    "solo_american": rulebook(
        'extends = "american"\nshared = false\nlimit_new_money = true\ntake_down = false', check_edges=False
    ),
    "strip": rulebook(STRIP),
    "shared_vault": rulebook('extends = "vault"\nshared = true\nseats = 2\nidle = "roll"', check_edges=False),
}
every_table = pytest.mark.parametrize(
    ("book", "dice", "covered"),
    [
        case
        for case in itertools.product(BOOKS, ("fair", "dealer"), (True, False))
        if case[:2] != ("solo_american", "dealer")
    ],
)


def start(book, dice, covered, seed=0, **weights):
    game = Game(BOOKS[book], dice_source=dice, cover_bets=covered, vault=2000 if covered else 50, max_bet=500)
    return game, RandomPlayer(
        game, f"{book}{dice}{covered}{seed}", **SCREEN_WEIGHTS, force=1, drain=0.5, **weights
    )


def bets_on(table):
    return [(layout, bet) for layout in table.layouts.values() for bet in layout.bets.values()]


def check_totals(table):
    bets = bets_on(table)
    assert table.at_stake == sum(bet.stake for _, bet in bets)
    assert table.fees_held == sum(bet.fee for _, bet in bets)
    assert table.liability == sum(
        liability_of(table.rules.bets[bet.kind], bet.stake, bet.number, bet.dice, layout.point)
        for layout, bet in bets
    )


def check_layouts(table):
    bets = bets_on(table)
    assert len({(bet.player, bet.kind, bet.number, bet.dice) for _, bet in bets}) == len(bets)
    for layout, bet in bets:
        rule = table.rules.bets[bet.kind]
        assert bet.stake > 0 and bet.stake % rule.multiple == 0
        assert table.seat_of(bet.player) if table.rules.shared else layout.player == bet.player
        if rule.rule == "odds":
            flat = layout.find(bet.player, rule.behind, bet.number)
            assert flat is not None
            cap = rule.odds_cap(table.rules, flat.stake, bet.number or layout.point)
            assert cap is None or bet.stake <= cap
    for layout in table.layouts.values():
        assert layout.bets or layout.held or (layout.point and not table.rules.point_needs_line_bet)


def check_seats(table):
    present = [seat.player for seat in table.seats if not seat.away]
    assert table.shooter in (present or [None])
    assert len({seat.seat for seat in table.seats}) == len(table.seats)
    assert all(table.layout_of(None).bets_of(seat.player) for seat in table.seats if seat.away)


def is_transfer(event):
    return isinstance(event, ev.VaultFunded | ev.VaultSkimmed) and event.player


def money_brought_in(events):
    signs = {ev.Deposited: 1, ev.VaultFunded: 1, ev.Withdrawn: -1, ev.VaultSkimmed: -1}
    return sum(
        signs[type(event)] * event.amount
        for event in events
        if type(event) in signs and not is_transfer(event)
    )


@every_table
def test_money_is_conserved_and_the_table_stays_whole_after_every_command(book, dice, covered, seed=0):
    game, player = start(book, dice, covered, seed)
    money = game.vault
    for step in range(600):
        player.weights["close"] = 10 * (step > 570)
        _, outcome = player.step()
        money += 0 if isinstance(outcome, Refusal) else money_brought_in(outcome)
        balances = [game.vault, *(account.balance for account in game.accounts.values())]
        assert sum(balances) == money
        assert min(balances) >= 0
        check_totals(game.table)
        check_layouts(game.table)
        check_seats(game.table)

    held = game.table.at_stake + game.table.fees_held
    nets = sum(event.net for event in game.events if type(event) is ev.BetSettled)
    adjusted = sum(event.amount for event in game.events if type(event) is ev.PayoutAdjusted)
    transferred = sum(-event.change for event in game.account_events if getattr(event, "transfer", False))
    assert game.vault == money_brought_in(game.events) + transferred + held - nets - adjusted


@every_table
def test_the_stored_events_rebuild_the_same_table_and_accounts(book, dice, covered, seed=1):
    game, player = start(book, dice, covered, seed)
    for _ in range(250):
        player.step()

    stored = msgspec.json.decode(msgspec.json.encode(game.events), type=list[ev.AnyEvent])
    table = Table.opened(stored[0])
    for event in stored[1:]:
        evolve(table, event)
    rebuilt = {name: Account(name) for name in game.accounts}
    for event in msgspec.json.decode(msgspec.json.encode(game.account_events), type=list[ev.AnyEvent]):
        accounts.evolve(rebuilt[event.player], event)

    assert [event.version for event in stored] == list(range(1, len(stored) + 1))
    assert (table, rebuilt) == (game.table, game.accounts)
    assert msgspec.json.decode(msgspec.json.encode(table), type=Table) == table


@every_table
def test_deciding_changes_nothing_and_gives_the_same_answer_twice(book, dice, covered, seed=2):
    game, player = start(book, dice, covered, seed)

    def answer(move):
        try:
            if VERBS[type(move.command)][0] == "cashier":
                return ACCOUNT.decide(move.command, game.account(move.player), Context(game.now))
            return TABLE.decide(move.command, game.table, game.context(move.player))
        except Refusal as refusal:
            return refusal.code

    for _ in range(200):
        before = msgspec.json.encode((game.table, game.accounts))
        move = player.move()
        assert answer(move) == answer(move)
        assert msgspec.json.encode((game.table, game.accounts)) == before
        with suppress(Refusal):
            game.play(move)


@every_table
def test_what_allowed_offers_is_accepted_and_nothing_else_is(book, dice, covered, seed=3):
    game, player = start(book, dice, covered, seed, protect=2)

    def is_accepted(name, bet, amount):
        wager = cmd.Wager(bet[0], amount, *bet[1:])
        try:
            return bool(TABLE.decide(cmd.PlaceBets((wager,), id="try"), game.table, game.context(name)))
        except Refusal:
            return False

    tried = Counter()
    for step in range(300):
        player.step()
        if step % 10 or not game.accounts:
            continue
        name = player.random.choice(list(game.accounts))
        offers = {
            (a.kind, a.number, a.dice): range(a.least, a.most + 1, a.multiple) for a in game.allowed(name)
        }
        for bet, rule in game.table.rules.offers.items():
            amounts = offers.get(bet, range(0))
            ends = [amounts[0], amounts[-1]] if amounts else [game.table.min_bet]
            near = {end + by for end in ends for by in (-1, 0, 1, rule.multiple)}
            for amount in {*near, 20, player.random.randint(1, 600)} - {0}:
                assert is_accepted(name, bet, amount) == (amount in amounts), (bet, amount, amounts)
                tried[amount in amounts] += 1
    assert tried[True] and tried[False]


@pytest.mark.parametrize("covered", [True, False])
@pytest.mark.parametrize("book", BOOKS)
def test_a_fair_table_left_alone_ends_with_no_bets_or_a_vault_that_cannot_pay(book, covered, seed=4):
    game, player = start(book, "fair", covered, seed)
    left_with_bets = 0
    for _ in range(15):
        for _ in range(30):
            player.step()
        game.do(cmd.Resume)
        left_with_bets += bool(bets_on(game.table))
        for _ in range(500):
            if not game.wait(game.table.rules.idle_seconds):
                break
        else:
            pytest.fail("the house is still rolling")
        if bets_on(game.table) and game.status != "busted":
            assert game.vault < game.table.at_stake + game.table.fees_held
    assert left_with_bets


def test_random_play_reaches_every_verb_and_every_table_event():
    verbs, seen = set(), set()
    for book, dice in itertools.product(("vault", "italian"), ("fair", "dealer")):
        game, player = start(book, dice, covered=False, protect=3, call=8, dealer=4)
        for step in range(1200):
            player.weights["close"] = 20 * (step > 1170)
            game.doubts = Doubts(turned_away={"t": {"ann": later(game.now, 400)}})
            move, outcome = player.step()
            if not isinstance(outcome, Refusal):
                verbs.add(type(move.command))
        seen |= {type(event) for event in game.events + game.account_events}

    assert verbs == set(VERBS) - {cmd.OpenTable, cmd.WriteOff}
    assert seen == set(ev.EVENT_TYPES) - set(ev.WALLET_EVENTS)
