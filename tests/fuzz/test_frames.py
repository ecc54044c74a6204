"""The reader of NATS's frames, however the network cuts them up."""

from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from nats.errors import ProtocolError
from structlog.testing import capture_logs

from craps.services.bus.connection import Connection
from tests.fuzz import inputs
from tests.fuzz.inputs import fuzz
from tests.simulation.scheduler import finish

PAYLOADS = st.binary(max_size=12) | st.sampled_from(
    [b"\r\n", b"PING\r\n", b"\r\nMSG a 1 3\r\nxyz\r\n", b"\r"]
)
MESSAGES = st.tuples(inputs.SUBJECTS, st.just(b"") | inputs.TOKENS, PAYLOADS, PAYLOADS)
CUTS = st.lists(st.integers(1, 40), min_size=1, max_size=8)


class Listener(Connection):
    """Keeps what the reader hands on, in order."""

    def __init__(self):
        super().__init__()
        self.heard = []
        self.handlers[1] = lambda *message: self.heard.append(message)

    async def _process_ping(self):
        self.heard.append("ping")

    async def _process_err(self, message):
        self.heard.append(message)

    def feed(self, data, cuts):
        while data:
            cuts = [*cuts[1:], cuts[0]]
            finish(self._ps.parse(data[: cuts[0]]))
            data = data[cuts[0] :]


def on_the_wire(item):
    if item == "ping":
        return b"PING\r\n"
    subject, reply, body, headers = item
    sizes = b"%d %d" % (len(headers), len(headers) + len(body)) if headers else b"%d" % len(body)
    words = [b"HMSG" if headers else b"MSG", subject, b"1", reply, sizes]
    return b" ".join(filter(None, words)) + b"\r\n" + headers + body + b"\r\n"


@fuzz(80)
@given(st.lists(MESSAGES | st.just("ping"), max_size=5), CUTS)
def test_every_message_arrives_whole_and_in_order_at_any_chunking(items, cuts):
    listener = Listener()
    listener.feed(b"".join(map(on_the_wire, items)), cuts)
    assert listener.heard == items


@fuzz(20)
@given(MESSAGES, MESSAGES, CUTS)
def test_a_handler_that_raises_costs_only_its_own_message(first, second, cuts):
    listener = Listener()

    def fail_once(*_):
        listener.handlers[1] = lambda *message: listener.heard.append(message)
        raise RuntimeError("a bug")

    listener.handlers[1] = fail_once
    with capture_logs() as logs:
        listener.feed(on_the_wire(first) + on_the_wire(second), cuts)
    assert listener.heard == [second]
    assert len(logs) == 1


@fuzz(100)
@given(
    inputs.torn(
        b"MSG a.b 1 _INBOX.x 3\r\nabc\r\nPING\r\nHMSG a 1 12 14\r\nNATS/1.0\r\n\r\nhi\r\n",
        st.sampled_from([b"", b" ", b"-", b"-9", b"-22", b"99", b"\r\n", b"\xff", b"MSG ", b"x"]),
    ),
    CUTS,
)
@example(b"MSG a.b 1 _INBOX.x -93\r\nabc\r\nPING\r\nHMSG a 1 12 14\r\nNATS/1.0\r\n\r\nhi\r\n", [1])
def test_a_broken_frame_is_read_on_from_or_is_a_protocol_error_and_never_loops(data, cuts):
    listener = Listener()

    def count(*_):
        listener.heard.append(None)
        if len(listener.heard) > len(data):
            pytest.fail("the reader is going round in a circle")  # Not an Exception, so it gets out.

    listener.handlers[1] = count
    with suppress(ProtocolError):  # The client then reconnects.
        listener.feed(data, cuts)


def test_a_line_with_no_end_is_not_kept_for_ever():
    with pytest.raises(ProtocolError):
        Listener().feed(b"MSG " + b"x" * 2**21, [2**16])
