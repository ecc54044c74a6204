"""The referee's checks of what protects a player: real time on their clock, and their limits."""

from collections import Counter, defaultdict
from datetime import date
from itertools import pairwise

from craps.domain import events as ev
from craps.domain.clock import seconds_between
from craps.services.store.event_store import OUTAGE_SECONDS
from tests.simulation.scheduler import require

_TOLERANCE_SECONDS = _STEADY_SECONDS = 0.5  # For the time that a reading of the clock spends on its way.


class Clocks:
    """Measures in simulated seconds, which no step of any wall clock changes."""

    def __init__(self, world):
        self._world = world
        self._offsets = []  # Of each cold start, which has only a wall clock to go by.
        self._wound = {}  # By table and round: when its clock last started.

    def cold_start(self, time):
        self._offsets.append(seconds_between(self._world.time(), time))

    def see(self, table, event, author):
        world, key = self._world, (event.table, getattr(event, "round", None))
        ahead = seconds_between(world.time(author.real_seconds - world.now), event.at)
        steady = world.follows_the_wall or ahead <= max(self._offsets) + _STEADY_SECONDS
        require(steady, "steady time", f"{event} is stamped {ahead:.1f} s ahead")
        if type(event) in (ev.RoundStarted, ev.DiceRolled):
            self._wound[key] = author.real_seconds
        elif type(event) is ev.RoundExpired and key in self._wound:
            had, due = author.real_seconds - self._wound[key], table.rules.idle_seconds
            fair = had >= due - self._unseen_leaps() - _TOLERANCE_SECONDS
            require(fair, "fair clocks", f"{key} was forfeited after {had:.2f} s of its {due}")

    def forget(self):
        self._wound.clear()

    def _unseen_leaps(self):
        """A cold start on a clock that is a few seconds fast looks like a restart that took as long."""
        gaps = (high - low for low, high in pairwise(sorted(self._offsets)))
        return sum(gap for gap in gaps if gap <= OUTAGE_SECONDS + 1)


def _period(name, day):
    return {"day": day, "week": date.fromisoformat(day).isocalendar()[:2], "month": day[:7]}[name]


class Limits:
    """Its own sums, by period. Stakes that are open when a period starts count in it."""

    def __init__(self, counts):
        self._counts = counts
        self._day = defaultdict(str)
        self._used = Counter()  # By player, kind and period.
        self._stakes = defaultdict(Counter)  # By player, then table and bet. Only those placed under a limit.
        self._limits = defaultdict(dict)  # By player, then kind and period: before, amount, and from when.

    def see(self, event):
        player, kind = getattr(event, "player", None), type(event)
        if kind is ev.PlayerLimitSet:
            before = self._holding(player, (event.kind, event.period), event.at)
            at_once = event.effective_at <= event.at
            self._limits[player][event.kind, event.period] = (
                before,
                event.amount,
                "" if at_once else event.effective_at,
            )
        elif kind is ev.Deposited:
            self._spend(event, "deposit", event.amount, checked=True)
        elif kind is ev.BetPlaced:
            self._spend(event, "loss", event.amount + event.fee, checked=True)
            if any(kind == "loss" for kind, _ in self._limits[player]):
                self._stakes[player][event.table, event.bet_id] += event.amount
        elif kind is ev.BetSettled:
            self._spend(event, "loss", -event.payout)
            if not event.stays:
                self._stakes[player] -= Counter({(event.table, event.bet_id): event.stake})
        elif kind is ev.PayoutAdjusted:
            self._spend(event, "loss", -event.amount)

    def _holding(self, player, key, at):
        before, amount, starts = self._limits[player].get(key, (None, None, ""))
        return amount if at >= starts else before

    def _spend(self, event, kind, amount, *, checked=False):
        player = event.player
        day = self._day[player] = max(self._day[player], event.at[:10])
        for name in ("day", "week", "month"):
            key = player, kind, name, _period(name, day)
            if key not in self._used and kind == "loss":
                self._used[key] = self._stakes[player].total()
                self._counts["stake carried into a new period"] += bool(self._used[key])
            self._used[key] += amount
            most = self._holding(player, (kind, name), event.at) if checked else None
            require(
                most is None or self._used[key] <= most, "limits", f"{key} is at {self._used[key]} of {most}"
            )
