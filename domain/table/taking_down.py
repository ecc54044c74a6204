"""Changing a bet that is on the layout: taking it down, and calling it on or off."""

from .. import events as ev
from ..bets.bet import Bet
from ..bets.terms import BetName
from ..commands import SetWorking, TakeDown
from ..errors import Refusal
from .betting import check_multiple, describe, is_contract, look_up
from .decision import Decision, about
from .layout import Layout
from .rolling import can_roll


def _own_bet(decision: Decision, layout: Layout | None, name: BetName) -> tuple[Layout, Bet]:
    decision.check_in_play(layout)
    decision.check_seated()
    bet = layout.find(decision.player, *name) if layout else None
    if layout is None or bet is None:
        raise Refusal("no_such_bet", f"{decision.player} has no {describe(name)} bet")
    return layout, bet


def take_down(decision: Decision, command: TakeDown, layout: Layout | None) -> None:
    if command.kind is None:
        decision.check_in_play(layout)
        decision.check_seated()
        if layout is None:
            return
        refund = _take_new(decision, layout) if command.new else _take_all(decision, layout)
    else:
        name, _ = look_up(decision.table.rules, command.kind, command.number, command.dice)
        layout, bet = _own_bet(decision, layout, name)
        refund = _take_one(decision, layout, bet, command.amount or bet.stake)
    if decision.events:
        decision.check_vault_covers(refund)
        decision.end_if_cleared(decision.after(layout))


def _newest_first(decision: Decision, layout: Layout) -> list[Bet]:
    """The player's bets, with odds before their flat bet."""
    return layout.bets_of(decision.player)[::-1]


def _take_new(decision: Decision, layout: Layout) -> int:
    """No die has seen this money, so no rule holds it to the table."""
    bets = [bet for bet in _newest_first(decision, layout) if bet.bet_id in layout.new]
    return sum(decision.give_back(layout, bet, layout.new[bet.bet_id].amount, undone=True) for bet in bets)


def _take_all(decision: Decision, layout: Layout) -> int:
    rules = decision.table.rules
    if not (rules.take_down or _is_stranded(decision, layout)):
        return 0
    bets = [bet for bet in _newest_first(decision, layout) if not is_contract(rules, layout, bet)]
    return sum(decision.give_back(layout, bet, bet.stake) for bet in bets)


def _is_stranded(decision: Decision, layout: Layout) -> bool:
    """A barred player cannot place the bet that would let them roll, and must not lose a stake by that."""
    assert decision.account is not None
    deadline = decision.table.deadline(layout) or decision.at
    return decision.account.is_barred(deadline) and not can_roll(decision.table.rules, layout)


def _take_one(decision: Decision, layout: Layout, bet: Bet, amount: int) -> int:
    table, name, stranded = decision.table, (bet.kind, bet.number, bet.dice), _is_stranded(decision, layout)
    if not (table.rules.take_down or stranded):
        raise Refusal("contract_bet", "bets cannot be taken down at this table")
    # Version 1 refunded a stranded player's contract bets, which gave the player an edge.
    if is_contract(table.rules, layout, bet) and not (stranded and layout.rules_version == 1):
        raise Refusal("contract_bet", f"{describe(name)} has to stay until it is decided")
    left = bet.stake - amount
    if left < 0:
        raise Refusal("above_maximum", f"{describe(name)} is only {bet.stake}", limit=bet.stake)
    rule = table.rules.bets[bet.kind]
    if 0 < left < (least := table.min_bet_of(rule)):
        raise Refusal("below_minimum", f"that would leave {left}, and the least bet is {least}", limit=least)
    check_multiple(name, rule, left)
    if left:  # A whole bet can always come down.
        decision.check_may_change(layout)
    refund = decision.give_back(layout, bet, amount)
    for odds in layout.bets_of(bet.player):
        if table.rules.bets[odds.kind].behind == bet.kind and odds.number == bet.number:
            excess = odds.stake - _supported(decision, layout, odds, left)
            if excess:
                refund += decision.give_back(layout, odds, excess)
    return refund


def _supported(decision: Decision, layout: Layout, odds: Bet, flat: int) -> int:
    """How much of these odds can stay behind a flat bet of this size."""
    if not flat:
        return 0
    rules = decision.table.rules
    rule = rules.bets[odds.kind]
    cap = rule.odds_cap(rules, flat, odds.number or layout.point or 0)
    if cap is None or odds.stake <= cap:
        return odds.stake
    stays = cap - cap % rule.multiple
    return stays if stays >= decision.table.min_bet_of(rule) else 0


def set_working(decision: Decision, command: SetWorking, layout: Layout | None) -> None:
    name, rule = look_up(decision.table.rules, command.kind, command.number, None)
    if not rule.callable:
        raise Refusal("not_offered", f"{command.kind} cannot be called on or off at this table")
    layout, bet = _own_bet(decision, layout, name)
    if bet.working != command.working:
        decision.check_may_change(layout)
        decision.add(ev.WorkingSet, *about(layout, bet), working=command.working)
