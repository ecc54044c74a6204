"""Changing a bet that is on the layout: taking it down, and calling it on or off."""

from .. import events as ev
from ..bets.bet import Bet, odds_cap, rides_on
from ..commands import SetWorking, TakeDown
from ..errors import Refusal
from ..rulebooks.rules import BetName, Rules
from .betting import check_multiple, describe, is_past_its_start, look_up
from .decision import Decision
from .layout import Layout
from .rolling import can_roll


def is_contract(rules: Rules, layout: Layout, bet: Bet) -> bool:
    """Whether the bet has to stay, because the rolls that favour the player are behind it."""
    rule = rules.bets[bet.kind]
    if rule.rule == "line":
        return not rule.against and rides_on(rule, bet.number, layout.point) is not None
    return is_past_its_start(rule, layout)


def _own_bet(decision: Decision, layout: Layout | None, name: BetName) -> tuple[Layout, Bet]:
    decision.check_in_play(layout)
    decision.check_seated()
    bet = layout.find(decision.player, *name) if layout else None
    if layout is None or bet is None:
        raise Refusal("no_such_bet", f"{decision.player} has no {describe(name)} bet")
    return layout, bet


def take_down(decision: Decision, command: TakeDown, layout: Layout | None) -> None:
    assert decision.account is not None
    table = decision.table
    name, rule = look_up(table.rules, command.kind, command.number, command.dice)
    layout, bet = _own_bet(decision, layout, name)
    # A barred player cannot place the bet that would let them roll, and must not lose a stake by that.
    stranded = decision.account.is_barred(table.deadline(layout) or decision.at) and not can_roll(
        table.rules, layout
    )
    if not stranded and not table.rules.take_down:
        raise Refusal("contract_bet", "bets cannot be taken down at this table")
    if not stranded and is_contract(table.rules, layout, bet):
        raise Refusal("contract_bet", f"{describe(name)} has to stay until it is decided")
    amount = command.amount or bet.stake
    left = bet.stake - amount
    if left < 0:
        raise Refusal("above_maximum", f"{describe(name)} is only {bet.stake}", limit=bet.stake)
    if 0 < left < table.min_bet:
        message = f"that would leave {left}, and the least bet is {table.min_bet}"
        raise Refusal("below_minimum", message, limit=table.min_bet)
    check_multiple(name, rule, left)
    refund = decision.give_back(layout, bet, amount)
    for odds in layout.bets_of(bet.player):
        if table.rules.bets[odds.kind].behind == bet.kind and odds.number == bet.number:
            excess = odds.stake - _supported(decision, layout, odds, left)
            if excess:
                refund += decision.give_back(layout, odds, excess)
    decision.check_vault_covers(refund)
    decision.end_if_cleared(decision.after(layout))


def _supported(decision: Decision, layout: Layout, odds: Bet, flat: int) -> int:
    """How much of these odds can stay behind a flat bet of this size."""
    if not flat:
        return 0
    rules = decision.table.rules
    rule = rules.bets[odds.kind]
    cap = odds_cap(rules, rule, flat, odds.number or layout.point or 0)
    if cap is None or odds.stake <= cap:
        return odds.stake
    stays = cap - cap % rule.multiple
    return stays if stays >= decision.table.min_bet else 0


def set_working(decision: Decision, command: SetWorking, layout: Layout | None) -> None:
    name, rule = look_up(decision.table.rules, command.kind, command.number, None)
    if not rule.callable:
        raise Refusal("not_offered", f"{command.kind} cannot be called on or off at this table")
    layout, bet = _own_bet(decision, layout, name)
    if bet.working != command.working:
        decision.events.append(
            ev.WorkingSet(
                *decision.stamp(),
                round=layout.round,
                player=bet.player,
                kind=bet.kind,
                number=bet.number,
                dice=bet.dice,
                bet_id=bet.bet_id,
                working=command.working,
            )
        )
