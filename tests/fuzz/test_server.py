"""Against a running `craps serve`: no request stops it, deafens it, or fails the commands around it."""

import json
import re
import resource
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz import inputs
from tests.fuzz.inputs import fuzz
from tests.fuzz.wire import Wire, frame
from tests.support.servers import Backend, NatsServer

MEMORY_TO_SPARE = 150 * 2**20
REFUSAL_HEADERS = re.compile(
    rb"NATS/1.0\r\n(Craps-Replayed: true\r\n)?"
    rb"Nats-Service-Error: [ -~]+\r\nNats-Service-Error-Code: 4\d\d\r\n\r\n"
)


class Served:
    def __init__(self, backend, wire):
        self.backend, self.wire, self._deposits = backend, wire, count(1)

    def among_honest_commands(self, requests):
        """The answers to these, sent between two deposits that must each count once."""
        numbers = next(self._deposits), next(self._deposits)
        first, last = (
            (b"craps.v1.cashier.honest.deposit", b'{"id":"%d","amount":1}' % n, None) for n in numbers
        )
        before, *answers, after = self.wire.ask_together([first, *requests, last])
        assert (before.json.get("balance"), after.json.get("balance")) == numbers, (before, after)
        return answers


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with NatsServer(folder) as nats, Backend(folder / "data", nats.url) as backend, Wire(nats.port) as wire:
        wire.ask_together([(subject.encode(), body, None) for subject, body in inputs.opening_moves()])
        yield Served(backend, wire)
        assert backend.running
        assert "Traceback" not in backend.log()


REQUESTS = st.one_of(
    (inputs.commands() | inputs.queries()).map(lambda request: (request[0].encode(), request[1])),
    st.tuples(
        inputs.SUBJECTS, st.sampled_from([b"", b"{}", b'{"id":"1","amount":1}']) | st.binary(max_size=9)
    ),
)


@fuzz(50)
@given(st.lists(st.tuples(REQUESTS, inputs.HEADERS), min_size=3, max_size=6))
def test_every_request_gets_a_well_formed_answer_and_its_neighbours_are_served(served, requests):
    for answer in served.among_honest_commands([(*request, headers) for request, headers in requests]):
        if answer.json["ok"]:
            assert answer.headers in (b"", b"NATS/1.0\r\nCraps-Replayed: true\r\n\r\n")
        elif "read models are behind" not in answer.json["error"]["message"]:  # A crowded machine's doing.
            assert REFUSAL_HEADERS.fullmatch(answer.headers), answer


traces = count()


@fuzz(40)
@given(inputs.HEADERS)
def test_of_the_headers_only_a_valid_traceparent_reaches_an_event(served, headers):
    body = b'{"id":"%d","amount":1}' % next(traces)
    (answer,) = served.among_honest_commands([(b"craps.v1.cashier.traced.deposit", body, headers)])
    kept = answer.json["events"][0]["cause"].get("traceparent")
    assert kept is None or (re.fullmatch("[0-9a-f-]{55}", kept) and kept.encode() in headers)


@fuzz(40)
@given(st.lists(inputs.TOKENS, max_size=3).map(b".".join), inputs.HEADERS)
def test_a_command_whose_reply_is_not_an_inbox_is_never_carried_out(served, reply, headers):
    served.wire.send(frame(b"craps.v1.cashier.nobody.deposit", b'{"id":"1","amount":1}', reply, headers))
    (answer,) = served.among_honest_commands([(b"craps.v1.query.protection.nobody", b"", None)])
    assert answer.code == "unknown_player"


def test_huge_and_deeply_nested_bodies_are_refused_under_a_cap_on_memory(served):
    status = Path(f"/proc/{served.backend.pid}/status").read_text()
    cap = int(re.search(r"VmData:\s+(\d+) kB", status)[1]) * 1024 + MEMORY_TO_SPARE
    resource.prlimit(served.backend.pid, resource.RLIMIT_DATA, (cap, cap))
    opening = b'{"id":"1","rulebook":"vault","vault":1,'
    nested = [
        b"[" * 60_000,
        b'{"a":' * 12_000,
        opening + b'"labels":' + b'{"a":' * 12_000,
        opening + b'"rules":' + b"[" * 60_000,
        opening + b'"unknown":' + b"[" * 30_000 + b"]" * 30_000 + b"}",
        opening + b'"max_bet":' + b"9" * 60_000 + b"}",
        opening + b'"max_bet":1e' + b"9" * 60_000 + b"}",
        opening + b'"labels":%b}' % json.dumps(dict.fromkeys(map(str, range(5000)), "")).encode(),
    ]
    subject = b"craps.v1.operator.hostile.open"
    answers = served.among_honest_commands([(subject, body, None) for body in nested])
    assert [answer.code for answer in answers] == ["bad_request"] * len(nested)
    for _ in range(25):  # In all, more than the cap has room for.
        answers = served.among_honest_commands([(subject, b"[" * 10**6, None)] * 8)
        assert {answer.code for answer in answers} == {"too_large"}
    (answer,) = served.among_honest_commands([(b"craps.v1.query.health", b"", b"traceparent: " * 70_000)])
    assert answer.json["ok"]
