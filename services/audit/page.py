"""One self-contained page that steps through a round. Like an export, it shows no balance."""

from base64 import b64encode
from contextlib import suppress
from hashlib import sha256
from importlib.resources import files
from typing import Any, Final

import msgspec
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from ...domain import events as ev
from ...domain.bets.bet import Bet
from ..people import felt
from ..people.times import zone_name
from ..runtime.errors import SetupError
from ..runtime.files import FileKind, opens_with
from .players_copy import players_copy
from .round_record import Checked
from .story import YOU, PlayersStory, Step, Story, when

MAX_STEPS: Final = 5000
_MAX_CHIPS: Final = 200_000  # Each step lists the whole layout.
PAGE_FILE: Final = FileKind("round's page", opens_with(rb"\s*<!doctype html>.*<title>Round \d+ at "))


def render(checked: Checked, player: str | None = None, tz: str = "UTC", name: str | None = None) -> str:
    """With a `player` it is their copy. `name` is the table's name now, if that is known."""
    story = Story(checked) if player is None else PlayersStory(players_copy(checked, player))
    checked, steps = story.checked, list(story.own_steps()) if type(story) is PlayersStory else story.steps
    if len(steps) > MAX_STEPS or sum(len(step.bets) for step in steps) > _MAX_CHIPS:
        raise SetupError("the round is too long to draw on one page: use --export or --json")
    record, labels = checked.record, checked.opened.labels if checked.opened else {}
    thrown = zip((step.rolled for step in story.steps if step.rolled), story.proofs, strict=True)
    assets = files(__package__)
    style = felt.style() + (assets / "page.css").read_text("utf-8")
    script = felt.script() + (assets / "page.js").read_text("utf-8")
    colours = {result.player: index % 16 for index, result in enumerate(story.results)}
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_visible
    )
    environment.filters |= {
        "money": checked.money,
        "signed": lambda amount: checked.money(amount, signed=True).replace("-", "−"),
        "time": lambda at: when(at, tz),
    }
    environment.policies["json.dumps_kwargs"] = {}  # Unsorted: the rules have an order.
    return environment.from_string((assets / "page.j2").read_text("utf-8")).render(
        story=story,
        steps=steps,
        name=name or labels.get("name") or record.table,
        rolls=[(one, _derived(one, story.ended), proof) for one, proof in thrown],
        colours=colours,
        zone=zone_name(tz),
        drawn={
            "rules": msgspec.to_builtins(checked.opened.rules) if checked.opened else None,
            "steps": [_drawing(step) for step in steps],
            "decimals": record.currency.decimals if record.currency else 0,
            "colours": colours,
            "you": None if player is None else YOU,
        },
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; img-src data:; style-src '{_hash(style)}'; script-src '{_hash(script)}'",
    )


def _visible(value: object) -> object:
    """Users' text with each control character spelled out, so that U+202E cannot turn a line around."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in value)


def _hash(text: str) -> str:
    return "sha256-" + b64encode(sha256(text.encode()).digest()).decode()


def _derived(rolled: ev.DiceRolled, ended: ev.RoundEnded | None) -> tuple[int, int] | None:
    with suppress(ValueError):  # A failed round's seed may be anything.
        if ended and (seed := bytes.fromhex(ended.server_seed or "")):
            return rolled.dice_from(seed)
    return None


def _drawing(step: Step) -> dict[str, Any]:
    """What the felt's `draw` takes: the bets that stand after the step, and those that it settled."""
    stayed = {event.bet_id for event in step.settled if event.stays}
    standing = [_chips(bet) for bet in step.bets if bet.bet_id not in stayed]
    return {
        "point": step.point,
        "dice": step.rolled and step.rolled.dice,
        "call": _visible(step.main_line.text),
        "bets": standing
        + [_chips(event) | {"outcome": event.outcome, "net": event.net} for event in step.settled],
        "totals": step.hand.totals if step.hand else (),
        "points": step.hand.points if step.hand else (),
    }


def _chips(bet: Bet | ev.BetSettled) -> dict[str, Any]:
    return {name: getattr(bet, name) for name in ("player", "kind", "number", "dice", "stake")}
