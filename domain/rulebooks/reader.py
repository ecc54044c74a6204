"""From a rulebook's text to its `Rules`: its own settings, laid over those of the one it extends."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Final

from msgspec.structs import asdict, replace

from ..bets.bet import ANY
from ..bets.edges import player_edges
from ..bets.terms import Commission
from ..bets.ways import MAX_COUNT, WAYS
from ..commands import MAX_AMOUNT, MAX_BET, MAX_IDLE_SECONDS, MAX_ODDS_MULTIPLE, MAX_SEATS
from . import text
from .rules import BetRule, Rules, problems
from .text import Reader, RulebookError, mistake

MAX_KINDS: Final = 64

_Settings = dict[str, Any]


def _commission(key: str, value: Any) -> _Settings | None:
    """Each of its settings is one value, or a table by number."""
    if text.is_false(value):
        return None
    if not isinstance(value, dict):
        raise mistake(key, 'a table such as { percent = 5, of = "stake", when = "won" }', value)
    return _read(key, value, _COMMISSION)


def _each(read: Reader) -> Reader:
    table = partial(text.by_number, read)
    return lambda key, value: table(key, value) if isinstance(value, dict) else {ANY: read(key, value)}


def _limit(least: int, most: int) -> Reader:
    """`false` lifts one that was inherited."""
    return lambda key, value: None if text.is_false(value) else text.whole(least, most)(key, value)


_COMMISSION: Final[dict[str, Reader]] = {
    "percent": _each(text.share),
    "of": _each(text.choice("stake", "profit")),
    "when": _each(text.choice("placed", "won")),
}
_TABLE: Final[dict[str, Reader]] = {
    "extends": text.name,
    "seats": text.whole(1, MAX_SEATS),
    "points": text.totals,
    "idle": text.choice("forfeit", "roll"),
    "idle_seconds": text.whole(1, MAX_IDLE_SECONDS),
    "betting_seconds": text.whole(0, MAX_IDLE_SECONDS - 1),
    "odds_multiple": _limit(1, MAX_ODDS_MULTIPLE),
    "min_raise": _limit(1, MAX_BET),
    "unseat_seconds": text.whole(0, MAX_IDLE_SECONDS),
    "min_vault": text.whole(0, MAX_AMOUNT),
    "daily_adjust_limit": _limit(0, MAX_AMOUNT),
    "bets": text.section,
    **dict.fromkeys(("shared", "point_needs_line_bet", "limit_new_money"), text.switch),
    **dict.fromkeys(("cover_bets", "take_down", "player_edge"), text.switch),
}
_DEFAULTS: Final[_Settings] = {
    "seats": 0,
    "points": (4, 5, 6, 8, 9, 10),
    "point_needs_line_bet": False,
    "limit_new_money": False,
    "cover_bets": True,
    "take_down": True,
    "betting_seconds": 0,
    "odds_multiple": None,
    "bets": {},
}

_EVERY_BET: Final = ("like", "rule", "pays", "multiple", "min_bet", "max_bet")
_BET: Final[dict[str, Reader]] = {
    "like": text.name,
    "rule": text.choice(*WAYS),
    "pays": _each(text.price),
    "multiple": text.whole(1, 1000),
    "min_bet": _limit(1, MAX_BET),
    "max_bet": _limit(1, MAX_BET),
    "commission": _commission,
    "repeats": partial(text.by_number, text.whole(1, MAX_COUNT)),
    "takes": text.choice("nothing", "number", "dice"),
    "pushes": text.totals,
    "totals": text.totals,
    "behind": text.name,
    "cap": text.choice("max_bet", "odds_multiple", "odds_multiple_to_win", "by_number"),
    "caps": partial(text.by_number, text.whole(1, MAX_ODDS_MULTIPLE)),
    **dict.fromkeys(("commission_percent", "win_commission_percent"), text.whole(0, 99)),
    **dict.fromkeys(("against", "travels", "raisable", "put", "stays", "hard"), text.switch),
    **dict.fromkeys(("needs_point", "off_on_come_out", "callable"), text.switch),
}


def read_rulebook(source: str, find_base: Callable[[str], Rules], *, check_edges: bool = True) -> Rules:
    """`find_base` gives the rulebook that this one extends. Raises RulebookError."""
    own = _read("", text.parse(source), _TABLE)
    base = asdict(find_base(own.pop("extends"))) if "extends" in own else _DEFAULTS
    allows_player_edge = own.pop("player_edge", False)
    rules = _table(base, own, _bets(base["bets"], own.get("bets", {})))
    for key, expected in problems(rules):
        raise RulebookError(f"{key}: expected {expected}")
    if check_edges and not allows_player_edge:
        for key, how in player_edges(rules):
            raise RulebookError(f"{key}: {how}; expected none, or player_edge = true at the top of the file")
    return rules


def _read(section: str, value: Any, readers: Mapping[str, Reader]) -> _Settings:
    prefix, written = section and f"{section}.", text.section(section, value)
    for key in written:
        if key not in readers:
            where = "this setting above the first [heading]" if key in _TABLE else text.one_of(readers, key)
            raise mistake(prefix + key, where, key)
    return {key: readers[key](prefix + key, value) for key, value in written.items()}


def _table(base: _Settings, own: _Settings, bets: dict[str, BetRule]) -> Rules:
    settings = {**base, **own, "bets": bets}
    for key in ("shared", "idle", "idle_seconds"):
        if key not in settings:
            raise RulebookError(f'{key}: expected this setting, or a line such as extends = "italian"')
    for key in ("seats", "unseat_seconds"):
        if own.get(key) and not settings["shared"]:
            raise RulebookError(f"{key}: expected shared = true with it")
    settings["seats"] = (settings["seats"] or MAX_SEATS) if settings["shared"] else 0
    if not any(rule.cap.startswith("odds_multiple") for rule in bets.values()):
        if own.get("odds_multiple"):
            raise RulebookError('odds_multiple: expected odds with cap = "odds_multiple", or it does nothing')
        settings["odds_multiple"] = None
    return Rules(**settings)


def _bets(inherited: dict[str, BetRule], written: _Settings) -> dict[str, BetRule]:
    bets, known = dict(inherited), dict(inherited)  # A removed bet can still be what another is like.
    for kind, value in written.items():
        key = f"bets.{kind}"
        if kind in _TABLE:
            raise mistake(key, "this setting above the first [heading]", kind)
        if not text.is_false(value):
            bets[kind] = known[kind] = _bet(key, kind, _read(key, value, _BET), known)
        elif bets.pop(kind, None) is None:
            removable = text.one_of(inherited, kind) if inherited else "none"
            raise mistake(key, f"a bet to remove: {removable}", kind)
    if not 1 <= len(bets) <= MAX_KINDS:
        raise mistake("bets", f"1 to {MAX_KINDS} kinds of bet", len(bets))
    return {kind: _behind_its_flat_bet(kind, rule, bets) for kind, rule in bets.items()}


def _bet(key: str, kind: str, own: _Settings, known: dict[str, BetRule]) -> BetRule:
    like = own.pop("like", None)
    if like is not None and like not in known:
        raise mistake(f"{key}.like", f"an earlier bet: {text.one_of(known, like)}", like)
    model = known.get(like or kind)
    if model is not None and own.get("rule", model.rule) != model.rule:
        if like:
            raise mistake(f"{key}.rule", f"{model.rule}, the rule of {like}", own["rule"])
        model = None
    if model is None:
        if "rule" not in own:
            others = f", or the name to be {text.one_of(known, kind)}" if known else ""
            raise RulebookError(f"{key}: expected `rule` or `like` for a new bet{others}")
        model = BetRule(own["rule"], {}, WAYS[own["rule"]].takes)
    settings = (*_EVERY_BET, *model.way.settings.split())
    for setting in own:
        if setting not in settings:
            expected = f"a {model.rule} bet's setting ({', '.join(settings)})"
            raise mistake(f"{key}.{setting}", expected, setting)
    if "pays" in own:  # A changed bet keeps its other prices; a bet that is like another names all its own.
        names_all = like or (ANY in own["pays"] and ANY in model.pays)
        own["pays"] = _overlay(f"{key}.pays", {} if names_all else model.pays, own["pays"])
    if "repeats" in own:
        own["repeats"] = _overlay(f"{key}.repeats", {} if like else model.repeats, own["repeats"])
    elif model.repeats and "pays" in own:  # A number that loses its price loses its count.
        own["repeats"] = {number: n for number, n in model.repeats.items() if number in own["pays"]}
    if "commission" in own or model.commission:
        own |= _commissions(key, model, own)
    if "caps" in own:
        own["caps"] = _overlay(f"{key}.caps", model.caps, own["caps"])
        if own.setdefault("cap", "by_number") != "by_number":
            raise mistake(f"{key}.cap", "by_number with `caps`", own["cap"])
    elif own.get("cap", "by_number") != "by_number":
        own["caps"] = {}
    return replace(model, **own)


def _commissions(key: str, model: BetRule, own: _Settings) -> _Settings:
    """The commission on each number: what is written for it, or else what the bet had."""
    cleared = {name: own.get(name, 0) for name in ("commission_percent", "win_commission_percent")}
    is_replaced = own["commission"] is None if "commission" in own else "commission_percent" in own
    if not is_replaced and (percent := next(filter(cleared.get, cleared), None)):
        raise RulebookError(f"{key}.{percent}: expected commission = false with it: a bet has one commission")
    written, numbers = own.get("commission", {}), own.get("pays", model.pays)
    if is_replaced:
        return cleared | {"commission": {}}
    for setting, by_number in written.items():
        for number, value in by_number.items():
            if value is None or number not in (ANY, *numbers):
                expected = f"a value for some of {', '.join(numbers)}"
                raise mistake(f"{key}.commission.{setting}.{number}", expected, value is not None and number)
    found = {}
    for number in numbers:
        settings = {
            setting: by_number[at]
            for setting, by_number in written.items()
            for at in (ANY, number)
            if at in by_number
        }
        settings = _inherited_commission(model, number) | settings
        if "percent" not in settings:
            raise RulebookError(f"{key}.commission.percent: expected one for {number}, even if it is 0")
        found[number] = Commission(settings["percent"], settings["of"], settings["when"])
    return cleared | {"commission": found}


def _inherited_commission(model: BetRule, number: str) -> _Settings:
    alike = set(model.commission.values())  # One that every number has holds on a new number too.
    if charge := alike.pop() if len(alike) == 1 else model.commission.get(number):
        return {"percent": charge.share, "of": charge.of, "when": charge.when}
    if model.win_commission_percent:
        return {"percent": text.share("", model.win_commission_percent), "of": "profit", "when": "won"}
    percent = {"percent": text.share("", model.commission_percent)} if model.commission_percent else {}
    return percent | {"of": "stake", "when": "placed"}


def _overlay(key: str, old: _Settings, new: _Settings) -> _Settings:
    for number, value in new.items():
        if value is None and number not in old:
            raise mistake(f"{key}.{number}", "a value, as there is none to remove", False)
    merged = {number: value for number, value in (old | new).items() if value is not None}
    return dict(sorted(merged.items(), key=lambda item: (len(item[0]), item[0])))


def _behind_its_flat_bet(kind: str, rule: BetRule, bets: dict[str, BetRule]) -> BetRule:
    """Odds take their side and their number from their flat bet, so the two cannot disagree."""
    if not rule.way.needs_flat_bet:
        return rule
    lines = [name for name, other in bets.items() if other.way.has_come_out]
    if rule.behind not in lines:
        expected = f"a line bet of this rulebook ({', '.join(lines) or 'it has none'})"
        raise mistake(f"bets.{kind}.behind", expected, rule.behind)
    flat = bets[rule.behind]
    return replace(rule, against=flat.against, takes="number" if flat.travels else "nothing")
