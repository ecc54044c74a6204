"""The report's charts, as SVG to put inline. They are given numbers only, never users' text."""

import sys
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any, Final

import pygal
from markupsafe import Markup
from pygal.style import Style

from ....projections.analytics.vault_history import VaultPoint
from ....projections.zones import zone_named
from ...people.money import Currency

# Importing pygal adds a finder for its map plug-ins, of a kind that breaks other users of sys.meta_path.
sys.meta_path[:] = [finder for finder in sys.meta_path if type(finder).__module__ != "pygal"]

_FIRST, _SECOND, _PALE = "#14694b", "#c2701d", "#b9c2bd"
_TICKS: Final = 2
_DAY: Final = 24 * 60


def _config(second_color: str, **more: int) -> Any:
    sizes = dict.fromkeys(("label_font_size", "major_label_font_size"), 11)
    greys = dict.fromkeys(("foreground", "foreground_strong", "foreground_subtle"), "#5d6862")
    clear = dict.fromkeys(("background", "plot_background"), "transparent")
    font, colors = "system-ui, sans-serif", (_FIRST, second_color)
    style = Style(colors=colors, opacity=1, font_family=font, **sizes, **greys, **clear)
    plain = {"js": (), "show_legend": False, "show_dots": False, "truncate_label": -1}
    return pygal.Config(style=style, margin=8, value_formatter=_short, **plain, **more)


def _short(value: float) -> str:
    return f"{value:,.0f}" if value == round(value) else f"{value:,.8f}".rstrip("0").rstrip(".")


def _inline(chart: Any) -> Markup:
    """Without the script, and the data for it, that pygal adds for its tooltips."""
    root = chart.render_tree()
    for parent in list(root.iter()):
        for child in list(parent):
            if child.tag in ("script", "desc", "title") or not isinstance(child.tag, str):
                parent.remove(child)
    root.set("aria-hidden", "true")  # The text beside a chart gives what it shows.
    return Markup(pygal.etree.etree.tostring(root, encoding="unicode"))


def vault_chart(points: Sequence[VaultPoint], tz: str, currency: Currency | None) -> Markup:
    """On the vault's own scale, and narrow enough for a phone."""
    points, unit = _thinned(points), 10 ** (currency.decimals if currency else 0)
    times = [datetime.fromisoformat(point.minute).replace(tzinfo=UTC) for point in points]
    if times[0] == times[-1]:  # A line needs two ends.
        points, times = [*points, points[-1]], [*times, times[0] + timedelta(minutes=1)]
    minutes = [(time - times[0]) // timedelta(minutes=1) for time in times]
    span, first = minutes[-1], times[0]
    pattern = "%b %Y" if span > 300 * _DAY else "%d %b" if span >= _TICKS * _DAY else "%d %b %H:%M"
    chart = pygal.XY(_config(_SECOND, width=340, height=170, margin_right=36, max_scale=5))
    ticks = sorted({span * step // _TICKS for step in range(_TICKS + 1)})
    clocks = {tick: (first + timedelta(minutes=tick)).astimezone(zone_named(tz)) for tick in ticks}
    chart.x_labels = [{"value": tick, "label": clock.strftime(pattern)} for tick, clock in clocks.items()]
    chart.add("vault", _steps(minutes, [point.balance / unit for point in points]))
    # A liability that stays far below the vault would press its line flat.
    if 10 * max(point.liability for point in points) >= min(point.balance for point in points):
        chart.add("liability", _steps(minutes, [point.liability / unit for point in points]))
    return _inline(chart)


def _thinned(points: Sequence[VaultPoint]) -> list[VaultPoint]:
    """About two points for each pixel, with every peak and trough kept."""
    size, kept = len(points) // 150 + 1, {*points[:2], points[-1]}
    for start in range(0, len(points), size):
        some = points[start : start + size]
        kept |= {pick(some, key=attrgetter(name)) for pick in (min, max) for name in ("balance", "liability")}
    return sorted(kept, key=attrgetter("minute", "balance"))


def _steps(minutes: list[int], values: list[float]) -> list[tuple[int, float]]:
    """A balance holds until it changes: a slope across a quiet night would be made up."""
    corners = [(minutes[0], values[0])]
    for minute, value in zip(minutes[1:], values[1:], strict=True):
        corners += [(minute, corners[-1][1]), (minute, value)]
    return corners


def count_chart(first: int, counts: Sequence[int], ways: Sequence[int], width: int) -> Markup:
    """How often each face or total came, from `first` upward, beside how often fair dice give it."""
    chart = pygal.Bar(_config(_PALE, width=width, height=220, max_scale=6))
    chart.x_labels = [str(first + index) for index in range(len(counts))]
    chart.add("thrown", counts)
    chart.add("fair", [sum(counts) * way / sum(ways) for way in ways])
    return _inline(chart)
