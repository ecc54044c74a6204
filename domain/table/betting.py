"""Placing bets. `allowed` runs the same checks as `place`, so the two cannot disagree."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Annotated

from msgspec import Struct

from .. import events as ev
from ..bets.bet import NEW_HAND, Bet
from ..bets.payouts import commission_to_add, liability_of
from ..bets.terms import BetName
from ..commands import MAX_AMOUNT, PlaceBets, Wager
from ..dice import Dice, SeedOrigin
from ..errors import Refusal
from ..meanings import HopDice, Kind, Number, means
from ..rulebooks.rules import STANDARD_KINDS, BetRule, Rules
from .decision import Decision
from .layout import Layout


class Allowed(Struct, frozen=True):
    """A bet that may be placed now: any multiple of `multiple` from `least` to `most`."""

    kind: Kind
    number: Number
    dice: HopDice
    least: Annotated[int, means("The least amount.")]
    most: Annotated[int, means("The largest amount that the limits, the bankroll and the vault allow.")]
    multiple: Annotated[int, means("The amount must be a multiple of this.")]


def describe(name: BetName) -> str:
    kind, number, dice = name
    return f"{kind} {dice[0]}-{dice[1]}" if dice else f"{kind} {number}" if number else kind


def look_up(rules: Rules, kind: str, number: int | None, dice: Dice | None) -> tuple[BetName, BetRule]:
    name = kind, number, dice[::-1] if dice and dice[0] > dice[1] else dice
    rule = rules.offers.get(name)
    if rule is not None:
        return name, rule
    rule = rules.bets.get(kind)
    if rule is None:
        if kind not in STANDARD_KINDS:
            raise Refusal("bad_request", f"`kind` {kind} is no bet; this table has {', '.join(rules.bets)}")
        raise Refusal("not_offered", f"this table does not offer {kind}")
    for field, given in (("number", number), ("dice", dice)):
        if given is None and rule.takes == field:
            raise Refusal("bad_request", f"{kind} needs `{field}`")
        if given is not None and rule.takes != field and not (field == "number" and rule.travels):
            raise Refusal("bad_request", f"{kind} takes no `{field}`")
    raise Refusal("not_offered", f"this table does not offer {describe(name)}")


def is_contract(rules: Rules, layout: Layout, bet: Bet) -> bool:
    return rules.bets[bet.kind].way.is_contract(bet, layout.point, layout.hand)


def check_multiple(name: BetName, rule: BetRule, amount: int) -> None:
    if amount % rule.multiple:
        message = f"{describe(name)} goes in multiples of {rule.multiple}, and {amount} is not one"
        raise Refusal("bad_multiple", message, multiple=rule.multiple)


class _Slip:
    """A betting slip: checks each wager of one command against the totals that the earlier ones leave."""

    __slots__ = ("account", "decision", "layout", "liability", "table")

    def __init__(self, decision: Decision, layout: Layout) -> None:
        assert decision.account is not None
        self.decision, self.table, self.account = decision, decision.table, decision.account
        self.layout = layout
        self.liability = 0

    def check_timing(self, name: BetName, rule: BetRule) -> tuple[Bet | None, int]:
        """May this bet be placed now at all? Gives the bet that it raises, and its greatest stake."""
        layout, player = self.layout, self.account.player
        kind, number, dice = name
        bet = layout.find(player, kind, number, dice) if layout.bets else None
        if layout.point is None and (rule.needs_point or rule.travels):
            raise Refusal("wrong_phase", f"{kind} is placed only with a point on")
        flat = rule.way.check_timing(layout, player, name, bet)
        cap = rule.odds_cap(self.table.rules, flat.stake, number or layout.point or 0) if flat else None
        if cap is None:
            cap = self.table.max_bet
        return bet, min(cap, rule.max_bet) if rule.max_bet else cap

    def least(self, rule: BetRule, standing: Bet | None) -> int:
        min_raise = self.table.rules.min_raise
        if standing and min_raise:
            return min(min_raise, rule.min_bet or min_raise)
        return self.table.min_bet_of(rule)

    def check_amount(
        self, name: BetName, rule: BetRule, bet: Bet | None, cap: int, amount: int
    ) -> tuple[int, int]:
        """May it be placed for this amount? Gives its commission, and the liability that it adds."""
        table, layout, account = self.table, self.layout, self.account
        least = self.least(rule, bet) if bet or rule.min_bet else table.min_bet
        if amount < least:
            what = "bet" if least == table.min_bet_of(rule) else "raise"
            raise Refusal("below_minimum", f"the least {what} is {least}", limit=least)
        stake = bet.stake + amount if bet else amount
        if stake > cap:
            raise Refusal("above_maximum", f"{describe(name)} may be {cap} at most, not {stake}", limit=cap)
        if rule.multiple != 1:
            check_multiple(name, rule, amount)
        if table.rules.limit_new_money:
            earlier = sum(b.new_money for b in layout.bets_of(account.player)) if layout.bets else 0
            if (added := earlier + amount) > table.max_bet:
                message = f"at most {table.max_bet} may be added between two rolls, not {added}"
                raise Refusal("above_maximum", message, limit=table.max_bet)
        is_charged = rule.commission_percent or rule.commission
        fee = commission_to_add(rule, bet, amount, name[1]) if is_charged else 0
        cost = self.decision.staked + amount + fee
        account.check_can_pay(cost, "these bets cost")
        if account.limits:
            account.check_limits("loss", cost, self.decision.at, self.decision.wall)
        change = liability_of(rule, stake, name[1], name[2], layout.point) - (bet.liability if bet else 0)
        if table.rules.cover_bets and table.vault + cost < table.liability + self.liability + change:
            raise Refusal("vault_short", f"the vault could not pay {describe(name)} for {stake}")
        return fee, change


def _check_may_bet(decision: Decision, layout: Layout | None, wagers: int = 1) -> None:
    assert decision.account is not None
    decision.check_in_play(layout)
    decision.check_seated()
    decision.account.check_not_barred(decision.wall or decision.at)
    if layout:
        decision.check_may_change(layout, wagers)


def place_bets(decision: Decision, command: PlaceBets, layout: Layout | None) -> None:
    place(decision, command.bets, layout)


def place(
    decision: Decision, wagers: Sequence[Wager], layout: Layout | None, origin: SeedOrigin | None = None
) -> Layout:
    """Place bets in order, starting a round if none is open. Gives the layout as it was before them."""
    table, player = decision.table, decision.player
    _check_may_bet(decision, layout, len(wagers))
    before = layout or decision.start_round(None if table.rules.shared else player, origin=origin)
    last = len(wagers) - 1
    layout = before.copy() if last else before
    slip = _Slip(decision, layout)
    for index, wager in enumerate(wagers):
        try:
            name, rule = look_up(table.rules, wager.kind, wager.number, wager.dice)
            bet, cap = slip.check_timing(name, rule)
            fee, change = slip.check_amount(name, rule, bet, cap, wager.amount)
        except Refusal as refusal:
            refusal.details["index"] = index
            raise
        stamp, limits = decision.stamp(), decision.changed_limits(layout)
        bet_id = bet.bet_id if bet else stamp[0]
        placed = ev.BetPlaced(*stamp, layout.round, player, *name, bet_id, wager.amount, fee, change, limits)
        decision.events.append(placed)
        decision.staked += wager.amount + fee
        if index < last:
            layout.placed(table.rules, placed)
            slip.liability += change
    return before


def allowed(decision: Decision) -> list[Allowed]:
    """The bets that the decision's player may place now, each taken alone."""
    table = decision.table
    layout = table.layout_of(decision.player)
    try:
        _check_may_bet(decision, layout)
        if layout is None:
            decision.check_may_start()
    except Refusal:
        return []
    hand = table.hand if table.rules.shared else NEW_HAND
    slip = _Slip(decision, layout or Layout(0, None, None, {}, hand, None, None, None, (0, 0)))
    return [found for name, rule in table.rules.offers.items() if (found := _range(slip, name, rule))]


def _range(slip: _Slip, name: BetName, rule: BetRule) -> Allowed | None:
    try:
        bet, cap = slip.check_timing(name, rule)
    except Refusal:
        return None

    def is_refused(amount: int) -> bool:
        try:
            slip.check_amount(name, rule, bet, cap, amount)
        except Refusal:
            return True
        return False

    step, top = rule.multiple, min(cap - (bet.stake if bet else 0), slip.account.balance, MAX_AMOUNT)
    amounts = range(-(-slip.least(rule, bet) // step) * step, top + 1, step)
    if not amounts or is_refused(amounts[0]):
        return None
    if is_refused(amounts[-1]):  # Above the minimum, a check that refuses an amount refuses all larger ones.
        amounts = amounts[: bisect_left(amounts, True, key=is_refused)]
    return Allowed(*name, amounts[0], amounts[-1], step)
