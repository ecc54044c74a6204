"""The queue, with no thread and a clock that the test moves."""

import json

from craps.domain.errors import Refusal
from craps.projections.requests import Ask
from craps.services.messages.requests import Reply, Request, Route, Tick, tick_request
from craps.services.server import queue
from craps.services.server.queue import QueuedRequest, RequestQueue
from tests.support.requests import command_request

WAGER = {"kind": "field", "amount": 1}


class Line:
    def __init__(self, limit=10_000):
        self.now, self.answers, self.refused = 0.0, [], []
        self.queue = RequestQueue(
            limit, self.answers.extend, lambda _: None, lambda _: None, lambda: self.now
        )

    def put(self, request, size=0):
        try:
            self.queue.submit(QueuedRequest(request, size=size))
        except Refusal as refusal:
            self.refused.append((request.route.player, refusal.code))

    def bet(self, player, wagers=1, count=1):
        for number in range(count):
            body = json.dumps({"id": str(number), "bets": [WAGER] * wagers}).encode()
            self.put(command_request(f"craps.v1.player.{player}.t.bet", body), len(body))

    def run(self, reply=Reply(b"")):  # noqa: B008
        batch = self.queue.take()
        self.queue.finish(batch, [reply] * len(batch))
        return [queued.request for queued in batch]

    def codes(self, player):
        return {reply.code for queued, reply in self.answers if queued.request.route.player == player}


def players(batch):
    return [request.route.player for request in batch]


def test_a_flood_of_large_commands_delays_others_by_one_and_its_sender_gets_busy():
    line = Line()
    line.bet("eve", wagers=100, count=500)
    line.bet("ann")
    assert players(line.run()) == ["eve", "ann"]
    assert set(line.refused) == {("eve", "busy")}
    assert 400 < len(line.refused) < 490


def test_one_players_commands_are_all_decided_in_the_order_sent():
    line = Line()
    line.bet("ann", count=1000)
    ids = []
    while batch := line.run():
        assert len(batch) <= queue.MAX_SHARE
        ids += [int(request.body.id) for request in batch]
    assert (ids, line.refused, line.queue.depth) == (list(range(1000)), [], 0)


def test_a_batch_is_bounded_by_work_and_not_by_count():
    line = Line()
    for number in range(100):
        line.bet(f"p{number}", wagers=100)
    assert 10 < len(line.run()) < 25


def test_short_requests_that_turn_out_costly_get_a_smaller_share_until_they_are_cheap_again():
    line, costly = Line(), Reply(b"", work=queue.MAX_SHARE)
    line.bet("eve")
    line.run(costly)
    line.bet("eve", count=20)
    assert [len(line.run(costly)), len(line.run()), len(line.run())] == [1, 1, 18]


def test_a_flood_cannot_fill_the_queue_for_others():
    line = Line(limit=100)
    for number in range(4):
        line.bet(f"eve{number}", count=1000)
        if number == 1:
            line.bet("ann")
    assert "ann" not in dict(line.refused)


def test_many_senders_of_large_commands_leave_room_for_ordinary_ones():
    line = Line()
    for number in range(2000):
        line.bet(f"eve{number}", wagers=100)
    line.bet("ann")
    assert len(line.refused) > 1000
    assert "ann" not in dict(line.refused)


def test_what_waited_too_long_behind_its_own_sender_gets_busy():
    line = Line()
    line.bet("eve", count=100)
    line.now += queue.MAX_WAIT_SECONDS + 0.1
    assert len(line.run()) == queue.MAX_SHARE
    assert (line.codes("eve"), len(line.answers), line.queue.depth) == ({None, "busy"}, 100, 0)


def test_a_query_that_waits_behind_a_load_is_not_told_that_the_database_is_down():
    line = Line()
    line.put(Request(Route("", "query", "layout", "ann", "t"), Ask()))
    line.now += queue.QUERY_SECONDS + 0.1
    line.queue.check_for_stall()
    assert line.codes("ann") == {"busy"}


def test_when_the_database_fails_held_commands_are_turned_away_too():
    line = Line()
    line.bet("eve", count=100)
    batch = line.queue.take()
    line.queue.fail(batch, [Reply(b"", "unavailable")] * len(batch))
    assert (line.codes("eve"), len(line.answers), line.run()) == ({"unavailable"}, 100, [])


def test_a_stall_answers_each_request_once_and_frees_its_share():
    line = Line()
    line.bet("eve", count=100)
    batch = line.queue.take()
    line.now += queue.STALL_SECONDS + 0.1
    line.queue.check_for_stall()
    line.queue.finish(batch, [Reply(b"")] * len(batch))
    assert (line.codes("eve"), len(line.answers), line.run()) == ({"unavailable"}, 100, [])
    line.queue.check_for_stall()
    line.bet("eve", count=100)
    assert len(line.run()) == queue.MAX_SHARE


def test_timers_are_never_held_back():
    line = Line(limit=8)
    for _ in range(100):
        line.put(tick_request("t", Tick()))
    assert len(line.run()) == 100
