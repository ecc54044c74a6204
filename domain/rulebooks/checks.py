"""Settings that make sense alone, but that the engine could not play soundly together."""

from collections.abc import Iterator

from .rules import ANY, BetRule, Rules

Problem = tuple[str, str]  # A key, and what was expected there.


def problems(rules: Rules) -> Iterator[Problem]:
    if not rules.points or 7 in rules.points:
        yield "points", "at least one total, and not 7"
    if rules.betting_seconds >= rules.idle_seconds:
        yield "betting_seconds", f"less than idle_seconds ({rules.idle_seconds})"
    if rules.shared and rules.idle == "forfeit":
        yield "idle", '"roll" at a shared table, or one idle shooter would cost everyone their stakes'
    if not any(rule.rule == "line" and not rule.travels for rule in rules.bets.values()):
        if rules.shared:
            yield "bets", "a line bet such as pass_line, which a shooter needs"
        if rules.point_needs_line_bet:
            yield "bets", "a line bet such as pass_line, without which no point is set"
    for kind, rule in rules.bets.items():
        for key, expected in (*_price_problems(rules, rule), *_bet_problems(rules, rule)):
            yield f"bets.{kind}.{key}", expected


def _price_problems(rules: Rules, rule: BetRule) -> Iterator[Problem]:
    if rule.rule in ("line", "collect"):
        if set(rule.pays) != {ANY}:
            yield "pays", 'a single price, such as "1:1"'
        return
    if not rule.pays or ANY in rule.pays:
        yield "pays", 'a price for each number, such as { "4, 10" = "2:1" }'
        return
    if rule.takes == "dice":
        yield from ((f"pays.{key}", 'two faces, such as "2-3"') for key in rule.pays if "-" not in key)
        return
    known = {
        "odds": rules.points,
        "fire": range(1, len(rules.points) + 1),
        "number": [n for n in range(2, 13) if n != 7 and not (rule.hard and n % 2)],
        "one_roll": range(2, 13),
    }[rule.rule]
    for key in rule.pays:
        if "-" in key or int(key) not in known:
            yield f"pays.{key}", f"one of {', '.join(map(str, known))}"


def _bet_problems(rules: Rules, rule: BetRule) -> Iterator[Problem]:
    if rule.rule == "line":
        if set(rule.pushes) & set(rules.points):
            yield "pushes", "no total that is a point"
        for key, is_set in (("off_on_come_out", rule.off_on_come_out), ("needs_point", rule.needs_point)):
            if is_set and not rule.travels:
                yield key, "false, as this bet starts on the table's come-out"
    elif rule.rule == "odds":
        yield from _odds_problems(rules, rule)
    elif rule.rule == "number":
        yield from _number_problems(rule)
    elif rule.rule == "one_roll" and rule.takes == "nothing" and set(rule.pushes) & set(rule.prices):
        yield "pushes", "no total that also has a price"
    elif rule.rule == "collect" and (not rule.totals or 7 in rule.totals):
        yield "totals", "at least one total, and not 7"
    elif rule.rule == "fire" and rules.point_needs_line_bet:
        yield "rule", "point_needs_line_bet = false, or this bet might never be decided"


def _odds_problems(rules: Rules, rule: BetRule) -> Iterator[Problem]:
    for point in rules.points:
        if point not in rule.prices:
            yield f"pays.{point}", "a price, as odds need one for every point"
        if rule.cap == "by_number" and str(point) not in rule.caps:
            yield f"caps.{point}", "a cap, as odds need one for every point"
    for key in rule.caps:
        if key not in map(str, rules.points):
            yield f"caps.{key}", f"one of {', '.join(map(str, rules.points))}"
    if rule.cap.startswith("odds_multiple") and rules.odds_multiple is None:
        yield "cap", "an odds_multiple in the rulebook, or another cap"


def _number_problems(rule: BetRule) -> Iterator[Problem]:
    if rule.hard and rule.against:
        yield "against", "false for a hard bet"
    if rule.commission_percent:
        if rule.stays:
            yield "stays", "false with commission_percent, which is paid once; use win_commission_percent"
        if rule.win_commission_percent:
            yield "win_commission_percent", "0 with commission_percent: a bet has one commission"
        # Otherwise a refund could cost more than the win for which the vault keeps money.
        if any(wins < risks for wins, risks in rule.pays.values()):
            yield "commission_percent", "0 for a price below 1:1; use win_commission_percent"
