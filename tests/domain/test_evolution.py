"""Events and rules can change, and what was stored or exported before still verifies."""

from collections import defaultdict
from functools import cache

import pytest
from msgspec.structs import replace

from craps.domain import commands as cmd
from craps.domain import events as ev
from craps.domain.decider import TABLE
from craps.domain.replay import inference
from craps.domain.replay import round as round_replay
from craps.domain.replay.round import replay
from craps.domain.rulebooks.rules import RULES_VERSION
from craps.domain.table import decision, state
from craps.domain.table.decision import Decision
from craps.services.store.codec import NO_LINK, EventCodec, follows, link_of
from tests.audit.house import CausedGame
from tests.compatibility.rows import read_rows
from tests.support.play import refused


class GameUnder(CausedGame):
    """A table whose new rounds get this version of the rules."""

    def __init__(self, rules_version, *args, **settings):
        super().__init__(*args, **settings)
        self.rules_version = rules_version

    def play(self, move):
        if move.subject("t").startswith("craps.v1.cashier"):
            return super().play(move)
        cause = ev.Cause(move.subject("t"), move.command.id, None)
        context = replace(self.context(move.player), cause=cause, rules_version=self.rules_version)
        events = TABLE.decide(move.command, self.table, context)
        self._house().apply("t", events)
        return events


@cache
def format_1_tables():
    tables = defaultdict(list)
    for row in read_rows("events.jsonl"):
        if row.stream.startswith("t:"):
            tables[row.stream].append(bytes(row.state))
    return tables


def verdicts(events):
    """By round, as `craps verify` would give them."""
    rounds = defaultdict(list)
    for event in events:
        rounds[ev.round_of(event)].append(event)
    return {number: replay(events[0], number, own).verdict for number, own in rounds.items() if number}


def stranded(rules_version):
    """Round 2 has only a come bet that is off, and its player is frozen."""
    game = GameUnder(rules_version, "vault")
    ann = game.player("ann")
    ann.bet("pass_line", 10)
    game.throw("2-2")
    ann.bet("come", 10)
    game.throw("3-3 2-2")
    ann.do(cmd.Freeze, "a check")
    return game, ann


def test_a_round_is_played_and_replayed_under_the_rules_that_it_started_with():
    game, ann = stranded(rules_version=1)
    game.rules_version = RULES_VERSION  # The upgrade comes while the round is open.
    ann.take_down("come 6")
    assert verdicts(game.events) == {1: "verified", 2: "verified"}
    relabelled = [replace(e, rules_version=2) if type(e) is ev.RoundStarted else e for e in game.events]
    assert verdicts(relabelled) == {1: "verified", 2: "failed"}
    with refused("contract_bet"):
        stranded(rules_version=2)[1].take_down("come 6")


def test_a_round_under_later_rules_is_neither_played_nor_verified():
    game = GameUnder(RULES_VERSION + 1, "vault")
    ann = game.player("ann")
    ann.bet("field", 1)
    with refused("unavailable"):
        ann.bet("field", 1)
    assert "upgrade" in replay(game.events[0], 1, game.events[2:]).findings[0].message


class RoundCounted(ev.RoundEvent, frozen=True):
    rolls: int


@pytest.fixture
def next_release(monkeypatch):
    """It adds an event, fills a field that was left empty, and corrects what a win pays."""
    version, settle, end_round = RULES_VERSION + 1, Decision.settle, Decision.end_round

    def corrected(self, layout, bet, verdict, *rest):
        if layout.rules_version >= version and verdict[0] == "won":
            verdict = "won", (2 * verdict[1][0], verdict[1][1])
        return settle(self, layout, bet, verdict, *rest)

    def counted(self, layout, reason, note=None):
        if layout.rules_version >= version:
            self.events.append(RoundCounted(*self.stamp(), round=layout.round, rolls=layout.rolls))
            note = note or "counted"
        end_round(self, layout, reason, note)

    monkeypatch.setattr(Decision, "settle", corrected)
    monkeypatch.setattr(Decision, "end_round", counted)
    monkeypatch.setitem(state._EVOLVE, RoundCounted, lambda table, event: None)
    for module in (decision, inference, round_replay):
        monkeypatch.setattr(module, "RULES_VERSION", version)
    return version, EventCodec(ev.AnyEvent | RoundCounted)


def test_a_release_with_a_new_event_field_and_rule_still_verifies_every_old_round(next_release):
    version, mapper = next_release
    seen = set()
    for states in format_1_tables().values():
        assert all(map(follows, states, [NO_LINK, *map(link_of, states)]))
        seen |= set(verdicts([mapper.decode(stored) for stored in states]).values())
    assert seen == {"verified", "open"}

    game = GameUnder(RULES_VERSION, "vault")
    ann = game.player("ann")
    for game.rules_version, gain in ((RULES_VERSION, 10), (version, 30)):
        ann.bet("pass_line", 10)
        last = game.throw("3-4")
        assert ann.gain == gain
    assert (type(last[-2]), last[-1].note) == (RoundCounted, "counted")
    stored = mapper.to_stored_events("t:t", game.events, NO_LINK)
    assert verdicts([mapper.decode(row.state) for row in stored]) == {1: "verified", 2: "verified"}
