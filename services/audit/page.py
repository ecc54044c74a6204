"""One self-contained page that steps through a round. Like an export, it shows no balance."""

from base64 import b64encode
from collections.abc import Iterable
from hashlib import sha256
from importlib.resources import files
from typing import Final

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup
from msgspec import Struct

from ...domain import events as ev
from ...domain.dice import throw
from ...domain.rulebooks.rules import Rules
from ..runtime.errors import SetupError
from .bankrolls import bankrolls
from .round_record import Checked
from .story import DICE_PROOFS, VERDICTS, Step, bet_name, tell

MAX_STEPS: Final = 5000
_MAX_CHIPS: Final = 200_000  # Each step draws the whole layout.
_PIPS: Final = {1: "5", 2: "37", 3: "357", 4: "1379", 5: "13579", 6: "134679"}  # Cells of a 3 × 3 grid.
_AREAS: Final = ("Come", "Field", "Centre", "Don't pass", "Pass line")


class Chip(Struct, frozen=True):
    """`fate` is the outcome that this step gave the bet, or "" if it stands."""

    player: str
    name: str
    stake: int
    fate: str


def render(checked: Checked) -> str:
    steps = tell(checked)
    if len(steps) > MAX_STEPS or sum(len(step.bets) for step in steps) > _MAX_CHIPS:
        raise SetupError("the round is too long to draw on one page: use --export or --json")
    assets = files(__package__)
    style, script = ((assets / name).read_text("utf-8") for name in ("page.css", "page.js"))
    started = next((e for e in checked.events if type(e) is ev.RoundStarted), None)
    ended = next((e for e in checked.events if type(e) is ev.RoundEnded), None)
    rules = checked.opened.rules if checked.opened else None
    players = bankrolls(None, checked.events)
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"money": "{:,}".format, "signed": _signed}
    return environment.from_string((assets / "page.j2").read_text("utf-8")).render(
        checked=checked,
        record=checked.record,
        opened=checked.opened,
        started=started,
        ended=ended,
        steps=[(step, _spots(rules, step)) for step in steps],
        rolls=[(step.rolled, _derived(step.rolled, ended)) for step in steps if step.rolled],
        players=players,
        colours={player.player: index % 8 for index, player in enumerate(players)},
        numbers=rules.points if rules else (),
        areas=_areas(rules),
        pips=_PIPS,
        verdict=VERDICTS[checked.verdict],
        dice_proof=DICE_PROOFS[checked.dice],
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; img-src data:; style-src '{_hash(style)}'; script-src '{_hash(script)}'",
    )


def _signed(amount: int) -> str:
    return f"{amount:+,}".replace("-", "−") if amount else "0"


def _hash(text: str) -> str:
    return "sha256-" + b64encode(sha256(text.encode()).digest()).decode()


def _derived(rolled: ev.DiceRolled, ended: ev.RoundEnded | None) -> tuple[int, int] | None:
    try:
        seed = bytes.fromhex(ended.server_seed or "") if ended else b""
    except ValueError:
        return None
    return throw(seed, rolled.table, rolled.round, rolled.roll, rolled.client_seed or "") if seed else None


def _areas(rules: Rules | None) -> Iterable[str]:
    offered = (
        {_spot(rules, kind, None) for kind, rule in rules.bets.items() if rule.rule not in ("number", "odds")}
        if rules
        else set()
    )
    if rules and any(rule.hard for rule in rules.bets.values()):
        offered.add("Centre")
    return [area for area in _AREAS if area in offered]


def _spot(rules: Rules | None, kind: str, number: int | None) -> int | str:
    """Where on the felt a bet sits: on a number's box, or in one of the areas."""
    rule = rules.bets.get(kind) if rules else None
    if rules is None or rule is None or rule.hard:
        return "Centre"
    if number in rules.points and rule.rule in ("line", "odds", "number"):
        return number or 0
    if rule.rule in ("line", "odds"):
        return "Come" if rule.travels else "Don't pass" if rule.against else "Pass line"
    return "Field" if kind == "field" else "Centre"


def _spots(rules: Rules | None, step: Step) -> dict[int | str, list[Chip]]:
    spots: dict[int | str, list[Chip]] = {}
    stayed = {event.bet_id for event in step.settled if event.stays}
    for bet in step.bets:
        if bet.bet_id not in stayed:
            chip = Chip(bet.player, bet_name(bet), bet.stake, "")
            spots.setdefault(_spot(rules, bet.kind, bet.number), []).append(chip)
    for event in step.settled:
        chip = Chip(event.player, bet_name(event), event.stake, event.outcome)
        spots.setdefault(_spot(rules, event.kind, event.number), []).append(chip)
    return spots
