"""What a game's screen sends and shows: taps, tickets, clear and undo, chips, owners, and chosen dice."""

import copy
from collections import Counter

import msgspec
import pytest
from msgspec.structs import replace

from craps.domain import commands as cmd
from craps.domain import events as ev
from craps.domain.account.state import MAX_TICKET_TABLES, Account
from craps.domain.decider import ACCOUNT
from craps.domain.errors import Refusal
from craps.domain.replay.round import replay
from craps.domain.table.decision import MAX_CHANGES_PER_ROUND
from craps.domain.views import with_throws
from tests.audit.house import CausedGame
from tests.domain.test_own_bets import RULES
from tests.support.play import RULEBOOKS, SCREEN_WEIGHTS, START, Game, Move, RandomPlayer, refused, types

BOOKS = {**RULEBOOKS, "strip": RULES}
every_book = pytest.mark.parametrize("book", BOOKS)


def fair(book="vault", **settings):
    game = Game(book, dice_source="fair", **settings)
    return game, game.player("ann")


def force(game, *throws):
    game.do(cmd.NextDice, throws)


def shown(game, player):
    return with_throws(game._house().layout(game.table, player), game.table)


def random_play(book, seed, kind=Game, **weights):
    game = kind(BOOKS[book], dice_source="fair", vault=(60, 10**5)[seed % 2], cover_bets=False, max_bet=500)
    return game, RandomPlayer(game, seed, **SCREEN_WEIGHTS | weights)


def fork(game):
    """A second game in the same state, without the history."""
    other = copy.copy(game)
    other.table, other.accounts = copy.deepcopy(
        (game.table, game.accounts), {id(game.table.rules): game.table.rules}
    )
    other.events, other.account_events = [], []
    return other


def money_and_layouts(game):
    return game.vault, {name: game.balance(name) for name in game.accounts}, copy.deepcopy(game.table.layouts)


@every_book
@pytest.mark.parametrize("seed", [0, 1])
def test_a_tap_is_its_bet_and_its_roll_or_else_changes_nothing(book, seed):
    game, player = random_play(book, seed)
    seen = Counter()
    for _ in range(120):
        player.step()
        tap = player._tap("ann")
        tap = Move(replace(tap.command, ticket=None), tap.player)
        together, apart = fork(game), fork(game)
        try:
            apart.play(Move(cmd.PlaceBets(tap.command.bets, id="bet"), tap.player))
            apart.play(Move(replace(tap.command, bets=()), tap.player))
        except Refusal:
            with pytest.raises(Refusal):
                together.play(tap)
            assert (together.table, together.accounts) == (game.table, game.accounts)
            seen["refused"] += 1
        else:
            together.play(tap)
            assert together.events == apart.events
            assert money_and_layouts(together) == money_and_layouts(apart)
            moved = [e.player for e in together.account_events if type(e) is ev.BankrollChanged]
            assert moved.count(tap.player) == 1
            seen["played"] += 1
    assert min(seen["played"], seen["refused"]) >= 3


@every_book
def test_taking_down_what_is_new_restores_the_layout_and_the_bankroll(book):
    def standing(game, name):
        bets = [bet for layout in game.table.layouts.values() for bet in layout.bets.values()]
        return bets, game.balance(name), game.vault, game.table.liability, game.table.fees_held

    game, player = random_play(book, 1, pause=0, protect=0, join=15, skim=0, transfer=0)
    undone = 0
    for _ in range(150):
        player.step()
        trial, name = fork(game), game.table.shooter or "ann"
        try:
            trial.do(cmd.TakeDown, new=True, by=name)
            before = standing(trial, name)
            for _ in range(3):
                trial.play(RandomPlayer(trial, trial.table.version)._bet(name))
        except Refusal:
            continue
        trial.do(cmd.TakeDown, new=True, by=name)
        assert standing(trial, name) == before
        undone += 1
    assert undone >= 10


@every_book
def test_no_seed_serves_two_rounds_and_every_round_replays(book):
    game, player = random_play(book, 2, CausedGame, force=1, roll=5)
    for step in range(900):
        player.step()
        if step % 300 == 299:  # A restore takes the accounts' serials back, and changes the epoch.
            game.seeds = replace(game.seeds, fresh=replace(game.seeds.fresh, epoch=f"epoch-{step}"))
            for account in game.accounts.values():
                account.tickets = {}
    started = [event for event in game.events if type(event) is ev.RoundStarted]
    assert len({event.commitment for event in started}) == len(started)
    assert any(event.seed_origin.ticket for event in started)
    for number, events in game.rounds().items():
        assert replay(game.events[0], number, events).findings == []


def test_a_ticket_starts_one_round_with_its_commitment_even_if_no_money_moves():
    game, ann = fair()
    bob = game.player("bob")
    promised = shown(game, "ann").next
    bob.bet("field", 1)  # So the round's number is not the one that was next.
    with refused("layout_changed"):
        game.player("cat").tap({"field": 1}, ticket=promised.ticket)
    force(game, (6, 6))
    events = ann.tap({"dont_pass": 10}, ticket=promised.ticket)
    assert (events[0].commitment, events[-1].reason, ann.gain) == (promised.commitment, "decided", 0)
    with refused("layout_changed"):
        ann.tap({"dont_pass": 10}, ticket=promised.ticket)
    following = shown(game, "ann").next
    assert following.commitment != promised.commitment
    ann.bet("field", 1)
    assert shown(game, "ann").next is None
    with refused("layout_changed"):
        ann.tap({"field": 1}, ticket=following.ticket)


def test_a_ticket_never_comes_again_though_its_table_is_forgotten():
    account, used = Account("ann", version=1), set()
    for number in range(3 * MAX_TICKET_TABLES):
        table = f"t{number % (MAX_TICKET_TABLES + 7)}"
        assert (table, account.ticket_serial(table)) not in used
        used.add((table, account.ticket_serial(table)))
        tap = ev.BankrollChanged(account.version + 1, START, None, "ann", table, 1, 1, 0, 0, ticket=True)
        ACCOUNT.evolve(account, tap)
    assert len(account.tickets) == MAX_TICKET_TABLES


def test_clear_takes_what_may_come_down_and_undo_takes_what_no_roll_has_seen():
    game = Game("italian")
    ann = game.player("ann")
    assert ann.do(cmd.TakeDown, all=True) == []
    ann.bets({"pass_line": 10, "buy 4": 20})
    game.throw("3-3")
    ann.bets({"pass_line": 5, "pass_odds": 30, "buy 4": 1})
    assert [(bet.kind, bet.removable) for bet in ann.layout.bets][:2] == [("pass_line", False), ("buy", True)]
    ann.do(cmd.TakeDown, new=True)
    assert (ann.stakes, ann.gain) == ({"pass_line": 10, "buy 4": 20}, -31)
    ann.do(cmd.TakeDown, all=True)
    assert (ann.stakes, ann.gain) == ({"pass_line": 10}, -10)


def test_undo_works_where_nothing_else_comes_down():
    _, ann = fair(take_down=False)
    ann.bet("field", 10)
    assert ann.do(cmd.TakeDown, all=True) == []
    assert types(ann.do(cmd.TakeDown, new=True)) == ["BetSettled", "RoundEnded"]


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ({}, cmd.TakeDown),
        ({"all": True, "new": True}, cmd.TakeDown),
        ({"all": True, "amount": 5}, cmd.TakeDown),
        ({"amount": 5, "all": True}, cmd.Skim),
        ({"expect": {"version": 1, "rolls": 0}}, cmd.RollDice),
        ({"expect": {"round": None}}, cmd.RollDice),
    ],
)
def test_a_body_that_could_mean_two_things_is_refused(body, kind):
    with pytest.raises(msgspec.ValidationError, match=r"give|only"):
        msgspec.convert(body | {"id": "1"}, kind)


@pytest.mark.parametrize("by_version", [True, False])
def test_players_who_bet_together_all_pass_and_a_roll_spoils_what_they_saw(by_version):
    game = Game("italian")
    players = [game.player(name) for name in ("ann", "bob", "cat")]
    seen = cmd.Expect(version=game.table.version) if by_version else cmd.Expect(None, 0)
    for player in players:
        player.do(cmd.PlaceBets, (cmd.Wager("pass_line", 10),), expect=seen)
    game.throw("3-4" if by_version else "3-3")
    with refused("layout_changed"):
        players[1].do(cmd.PlaceBets, (cmd.Wager("any_seven", 10),), expect=seen)


def test_at_a_solo_table_only_ones_own_dice_spoil_a_version():
    game = Game("vault")
    ann, bob = game.player("ann"), game.player("bob")
    ann.bet("pass_line", 10)
    seen = cmd.Expect(version=game.table.version)
    bob.bet("field", 1)
    game.throw("1-1", bob)
    ann.do(cmd.PlaceBets, (cmd.Wager("field", 1),), expect=seen)
    game.throw("2-2")
    ann.bet("place 6", 6)
    seen = cmd.Expect(version=game.table.version)
    game.throw("2-2")  # It ends the round, and the place bet starts the next.
    assert ann.layout.bets[0].off
    with refused("layout_changed"):
        ann.do(cmd.TakeDown, all=True, expect=seen)


def test_a_small_chip_goes_on_a_standing_bet():
    game, ann = fair(min_bet=10, min_raise=5)
    with refused("below_minimum", limit=10):
        ann.bet("field", 5)
    ann.bets({"field": 10})
    ann.bet("field", 5)
    with refused("below_minimum", limit=5):
        ann.bet("field", 4)
    assert {offer.kind: offer.least for offer in game.allowed("ann")}.items() >= {
        ("field", 5),
        ("pass_line", 10),
    }


def test_a_shared_layout_shows_its_clock_its_throws_and_its_side_bets():
    game, ann = fair("american", betting_seconds=5)
    ann.bets({"pass_line": 10, "small": 1})
    assert (ann.layout.now, ann.layout.rollable_at) == (START, START.replace(":00.", ":05."))
    force(game, (2, 2), *[(4, 4)] * 19, (1, 2))
    for _ in range(21):
        game.wait(60)  # The house rolls, and its dice are forced too.
    layout = shown(game, "ann")
    assert layout.throws == (*[(4, 4)] * 19, (1, 2))
    assert (layout.bets[1].progress.done, layout.bets[1].progress.needed) == ((3, 4), 5)
    assert not game.wait(60)[0].forced


def test_a_seat_is_freed_once_it_has_had_no_bet_for_long_enough_while_bets_were_taken():
    game = Game("italian", unseat_seconds=30)
    game.player("ann")
    bob = game.player("bob")
    bob.bet("any_seven", 1)
    assert game.wait(29) == []
    assert types(game.wait(1)) == ["PlayerLeft", "DicePassed"]
    game.throw("1-1")
    game.do(cmd.Pause)
    assert game.wait(100) == []
    game.do(cmd.Resume)
    assert game.wait(29) == []
    assert (game.wait(1)[0].player, game.table.seats) == ("bob", ())


def test_a_low_vault_starts_no_round_and_lets_an_open_one_finish():
    game, ann = fair(vault=100, min_vault=100)
    bob = game.player("bob")
    ann.bet("pass_line", 10)
    game.do(cmd.Skim, all=True)
    with refused("vault_short", needed=100):
        bob.bet("field", 1)
    assert game.allowed("bob") == []
    assert (game.vault, game.do(cmd.Skim, all=True)) == (20, [])
    ann.bet("field", 1)


def test_an_owners_transfers_are_no_play_and_need_their_money():
    game, ann = fair(vault=100)
    ann.do(cmd.SetPlayerLimit, "loss", "day", 10)
    game.do(cmd.Fund, 500, "ann")
    assert (game.account_events[-1].transfer, ann.gain, game.vault) == (True, -500, 600)
    game.do(cmd.Skim, to="ann", all=True)
    with refused("limit_reached", left=10):
        ann.bet("field", 11)
    with refused("insufficient_funds"):
        game.do(cmd.Fund, 10_101, "ann")
    with refused("unknown_player"):
        game.do(cmd.Fund, 1, "nobody")
    ann.do(cmd.Freeze, "a check")
    with refused("account_frozen"):
        game.do(cmd.Fund, 1, "ann")


def test_corrections_in_both_directions_count_against_the_days_limit():
    game, ann = fair(daily_adjust_limit=100)
    ann.tap({"field": 1})
    game.do(cmd.Adjust, "ann", 1, 60, "a dispute")
    with refused("limit_reached", left=40):
        game.do(cmd.Adjust, "ann", 1, -41, "a mistake")
    game.wait(86_400)
    game.do(cmd.Adjust, "ann", 1, -100, "a mistake")


@pytest.mark.parametrize("timer", [True, False])
def test_a_refusal_says_that_the_round_expired_until_the_player_starts_another(timer):
    game, ann = fair()
    ann.bet("pass_line", 10)
    game.wait(600, timer=timer)
    with refused("nothing_to_roll", expired=True, expired_round=1):
        ann.roll()
    ann.tap({"field": 1})
    with refused("nothing_to_roll") as caught:
        ann.roll()
    assert caught.value.details == {}


def test_a_player_cannot_fill_a_round_for_free_and_can_always_get_out():
    game, ann = fair("italian")
    bob = game.player("bob")
    bob.bet("place 6", 6)
    for _ in range(MAX_CHANGES_PER_ROUND // 100):
        ann.do(cmd.PlaceBets, (cmd.Wager("place", 1, 8),) * 100)
    changes = (
        lambda: ann.bet("place 8", 1),
        lambda: ann.take_down("place 8", 1),
        lambda: ann.call("place 8", True),
        lambda: ann.do(cmd.Join, 9),
        lambda: ann.do(cmd.PassDice),
    )
    for change in changes:
        with refused("too_many_changes", limit=MAX_CHANGES_PER_ROUND):
            change()
    bob.bet("place 6", 6)
    ann.take_down("place 8")
    assert ann.gain == 0


def test_a_loss_limit_that_forbids_the_line_bet_costs_no_come_bet():
    game, ann = fair()
    force(game, (2, 2), (3, 3), (2, 2), (4, 4), (3, 3))
    ann.tap({"pass_line": 1})
    ann.tap({"come": 10})
    ann.roll()
    with refused("nothing_to_roll"):
        ann.roll()
    ann.do(cmd.SetPlayerLimit, "loss", "day", 0)
    ann.roll()
    ann.roll()
    assert ann.gain == 11
