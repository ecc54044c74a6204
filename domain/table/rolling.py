"""Rolling: who may throw, what a throw settles, and what happens when the vault cannot pay."""

from typing import Literal

from .. import events as ev
from ..bets.bet import MOVED, Bet, Roll, Verdict, next_point
from ..bets.payouts import payment
from ..commands import CloseBets, NextDice, OpenBets, ReportRoll, RollDice
from ..dice import Dice, SeedOrigin
from ..errors import Refusal
from ..rulebooks.rules import Rules
from .betting import allowed, is_contract, place
from .decision import Decision, layout_changed
from .layout import Layout
from .state import Table

_Source = Literal["seed", "ticket", "test", "dealer"]  # Of a roll's dice.
_Settled = list[tuple[Bet, Verdict]]


def can_roll(rules: Rules, layout: Layout) -> bool:
    if layout.point is not None:
        return True
    for bet in layout.bets.values():
        way = rules.bets[bet.kind].way
        if not (way.needs_flat_bet or way.is_off(rules, bet, None)):
            return True
    return False


def line_bettors(rules: Rules, layout: Layout) -> set[str]:
    kinds = rules.line_kinds
    return {bet.player for bet in layout.bets.values() if bet.kind in kinds}


def next_shooter(table: Table, among: set[str] | None = None) -> str | None:
    """The first player upward from the shooter, wrapping round, who is at the table; never the shooter."""
    held = table.seat_of(table.shooter)
    start = held.seat if held else 0
    for seat in sorted(table.seats, key=lambda seat: (seat.seat <= start, seat.seat)):
        if not seat.away and seat is not held and (among is None or seat.player in among):
            return seat.player
    return None


def check_is_shooter(decision: Decision) -> None:
    decision.check_seated()
    shooter = decision.table.shooter
    if shooter != decision.player:
        raise Refusal("not_shooter", f"{shooter} holds the dice", shooter=shooter)


def _rollable(decision: Decision, layout: Layout | None) -> Layout:
    if layout and (layout.point or can_roll(decision.table.rules, layout) or _may_roll_out(decision, layout)):
        return layout
    raise Refusal("nothing_to_roll", "a roll needs a point on, or a bet that is not off")


def _may_roll_out(decision: Decision, layout: Layout) -> bool:
    """Bets that are off and cannot come down wait for a line bet, which the player may be unable to place.

    Forfeiting them would punish the player, and refunding them would give an edge. So the dice may roll.
    """
    rules = decision.table.rules
    are_stuck = not rules.take_down or any(is_contract(rules, layout, bet) for bet in layout.bets.values())
    if layout.rules_version < 2 or not are_stuck:
        return False
    return not any(offer.kind in rules.line_kinds for offer in allowed(decision))


def roll_dice(decision: Decision, command: RollDice, layout: Layout | None) -> None:
    table, rules = decision.table, decision.table.rules
    _check_dice_are_fair(table)
    decision.check_in_play()
    if rules.shared:
        check_is_shooter(decision)
    origin = None if command.ticket is None else _redeem(decision, command.ticket, layout)
    if command.bets:
        layout = decision.after(place(decision, command.bets, layout, origin))
    if rules.shared and not (layout and (layout.point or decision.player in line_bettors(rules, layout))):
        raise Refusal("needs_line_bet", "the shooter needs a line bet of their own to roll a come-out")
    layout = _rollable(decision, layout)
    if rules.betting_seconds and (opens := table.rollable_at(layout)) and decision.at < opens:
        raise Refusal("too_early", f"betting is open until {opens}", until=opens)
    first = len(decision.events)
    roll_fair_dice(decision, layout, command.client_seed)
    if rolled_on_a_stale_seed(decision, layout) and (left := decision.after(layout, first)).point:
        decision.reseed(left)


def rolled_on_a_stale_seed(decision: Decision, layout: Layout) -> bool:
    """Whoever knows a seed could keep its round open for ever, so a stale one is replaced.

    That is after a roll and not before, or the house would commit to a seed with the client seed in hand.
    """
    if layout.seed_origin is None or not decision.seeds.is_stale(layout.seed_origin):
        return False
    return any(type(event) is ev.DiceRolled and not event.forced for event in decision.events)


def _redeem(decision: Decision, text: str, layout: Layout | None) -> SeedOrigin:
    """The origin of the seed that a ticket promised."""
    account, name = decision.account, decision.table.name
    assert account is not None
    origin = decision.seeds.redeem(text, name, account.player, account.ticket_serial(name), account.ticket_at)
    if layout is not None or origin is None:
        raise layout_changed(layout, "this ticket starts no round, as it is used, outdated or not yours")
    return origin


def roll_fair_dice(decision: Decision, layout: Layout, client_seed: str) -> None:
    table, origin = decision.table, layout.seed_origin
    assert origin is not None
    if table.forced:
        _play(decision, layout, table.forced[0], client_seed, "test")
        return
    ticketed = bool(origin.ticket) and not layout.rolls and layout.rules_version >= 3
    round = 0 if ticketed else layout.round
    dice = decision.seeds.dice(origin, table.name, round, layout.rolls + 1, client_seed)
    _play(decision, layout, dice, client_seed, "ticket" if ticketed else "seed")


def force_dice(decision: Decision, command: NextDice, _: Layout | None) -> None:
    """The engine lets this command through only on a test store."""
    _check_dice_are_fair(decision.table)
    decision.check_not_closed()
    if command.dice != decision.table.forced:
        decision.add(ev.DiceForced, dice=command.dice)


def _check_dice_are_fair(table: Table) -> None:
    if table.dice_source != "fair":
        raise Refusal("not_offered", "this table has dealer's dice: the dealer reports each roll")


def report_roll(decision: Decision, command: ReportRoll, layout: Layout | None) -> None:
    table = decision.table
    if table.dice_source != "dealer":
        raise Refusal("not_offered", "this table has fair dice: the shooter rolls them")
    if table.rules.shared == (command.player is not None):
        needs = "a shared table takes no" if table.rules.shared else "a solo table needs the"
        raise Refusal("bad_request", f"a roll at {needs} `player`")
    decision.check_in_play()
    if not table.rules.shared:
        layout = _rollable(decision, layout)
    elif layout is None or not layout.bets_closed:
        raise Refusal("bets_open", "close the bets before reporting a throw")
    _play(decision, layout, command.dice, None, "dealer")


def _check_is_live(decision: Decision) -> None:
    if not decision.table.is_live:
        raise Refusal("not_offered", "bets are closed and opened only at a shared table with dealer's dice")
    decision.check_in_play()


def close_bets(decision: Decision, _: CloseBets, layout: Layout | None) -> None:
    _check_is_live(decision)
    layout = layout or decision.start_round(None)
    if not layout.bets_closed:
        decision.add(ev.BetsClosed, round=layout.round)


def open_bets(decision: Decision, _: OpenBets, layout: Layout | None) -> None:
    _check_is_live(decision)
    if layout and layout.bets_closed:
        decision.add(ev.BetsOpened, round=layout.round)


def _play(decision: Decision, layout: Layout, dice: Dice, client_seed: str | None, source: _Source) -> None:
    table, rules = decision.table, decision.table.rules
    total, point, number = dice[0] + dice[1], layout.point, layout.rolls + 1
    roll = Roll(dice, total, point, layout.hand)
    settled: _Settled = []
    moved: list[Bet] = []
    standing = 0
    for bet in layout.bets.values():
        verdict = rules.bets[bet.kind].way.judge(rules, bet, roll)
        if verdict is None:
            standing += 1
        elif verdict is MOVED:
            moved.append(bet)
            standing += 1
        else:
            settled.append((bet, verdict))
            if verdict[0] == "won" and rules.bets[bet.kind].stays:
                standing += 1

    point_after = next_point(rules.points, point, total)
    if point_after and rules.point_needs_line_bet:
        holds_the_point = standing if point else _sets_a_point(table, layout)
        if not holds_the_point:
            point_after = None
    vault = table.vault + decision.staked
    shooter, deadline, first = layout.player or table.shooter, decision.new_deadline(), len(decision.events)
    thrown = number, dice, total, point, point_after, shooter, client_seed
    decision.add(ev.DiceRolled, layout.round, *thrown, vault, deadline, source == "test", source == "ticket")
    owed = _pay(decision, layout, settled, number, vault) if settled else 0
    for bet in moved:
        decision.add(ev.BetMoved, layout.round, bet.player, bet.kind, total, None, bet.bet_id)
    if owed > vault:
        decision.add(ev.VaultBusted, round=layout.round, due=owed, paid=vault, shortfall=owed - vault)
    if total == 7 and point and rules.shared and (heir := next_shooter(table)):
        decision.add(ev.DicePassed, previous=shooter, shooter=heir, round=layout.round)
    if point_after is None:
        decision.end_round(layout, "decided")
        if standing:
            decision.start_round(layout.player, decision.after(layout, first))


def _sets_a_point(table: Table, layout: Layout) -> bool:
    """A line bet does. So does a roll-out, which is the only roll at a solo table with no working bet."""
    rules = table.rules
    for bet in layout.bets.values():
        if bet.kind in rules.line_kinds:
            return True
    return not (rules.shared or can_roll(rules, layout))


def _pay(decision: Decision, layout: Layout, settled: _Settled, roll: int, vault: int) -> int:
    """Settle the bets that a roll decided, and give what they were owed in all."""
    rules, first = decision.table.rules, len(decision.events)
    owed = 0
    for bet, verdict in settled:
        owed += decision.settle(layout, bet, verdict, roll)
    if owed > vault:
        del decision.events[first:]
        dues = [(bet.player, payment(rules.bets[bet.kind], bet, verdict)[0]) for bet, verdict in settled]
        for (bet, verdict), payout in zip(settled, share_out(vault, dues), strict=True):
            decision.settle(layout, bet, verdict, roll, payout)
    return owed


def share_out(vault: int, dues: list[tuple[str, int]]) -> list[int]:
    """Share a busted vault among players in proportion; each share pays its player's bets in order."""
    owed: dict[str, int] = {}
    for player, due in dues:
        owed[player] = owed.get(player, 0) + due
    total = sum(owed.values())
    shares = {player: vault * due // total for player, due in owed.items()}
    for player in sorted(player for player in owed if owed[player])[: vault - sum(shares.values())]:
        shares[player] += 1
    payouts = []
    for player, due in dues:
        payouts.append(min(due, shares[player]))
        shares[player] -= payouts[-1]
    return payouts
