"""Subjects, bodies and cursors: each gets an answer or a refusal that names its cause, and never a fault."""

import json
import re
from inspect import iscoroutinefunction
from itertools import count

from hypothesis import given
from hypothesis import strategies as st

from craps.domain.errors import Refusal
from craps.services.audit.whole import audit_store
from craps.services.bus.connection import is_inbox
from craps.services.messages.queries import QUERIES, query_route
from craps.services.messages.requests import answer, command_route, decode_body, refuse
from craps.services.server.queries.answers import answers
from craps.services.server.queries.sources import Sources
from tests.fuzz import inputs
from tests.fuzz.inputs import fuzz
from tests.support.requests import command_request

serial = count()


def assert_clear(refusal):
    assert refusal.status < 500
    assert json.loads(refuse(refusal).body)["error"]["message"]


@fuzz(150)
@given(inputs.SUBJECTS)
def test_a_subject_is_refused_or_holds_only_plain_names(subject):
    text = subject.decode("latin-1")
    try:
        route = (query_route if text.startswith("craps.v1.query.") else command_route)(text)
    except Refusal as refusal:
        assert_clear(refusal)
        assert refusal.message.isascii()
        assert refusal.message.isprintable()
    else:
        assert re.fullmatch(r"[\w-]{1,64}(\.[\w-]{1,64})+", route.subject, re.ASCII)


@fuzz(100)
@given(inputs.torn(b"_INBOX.abc.def", inputs.TOKENS | st.sampled_from([b" ", b"\r\n", b".", b".*", b".>"])))
def test_a_reply_subject_that_is_taken_is_one_literal_inbox(reply):
    if is_inbox(reply):
        assert reply.startswith((b"_INBOX", b"_R_."))
        assert all(
            re.fullmatch(rb"[!-~]+", token) and token not in (b"*", b">") for token in reply.split(b".")
        )


def test_no_body_fails_in_the_engine_or_fails_its_neighbours_or_wedges_a_read_model(played):
    outcomes = set()

    @fuzz(60)
    @given(st.lists(inputs.commands(), min_size=3, max_size=6))
    def batch_is_served(commands):
        requests = []
        for subject, body in commands:
            try:
                requests.append(command_request(subject, body))
            except Refusal as refusal:
                assert_clear(refusal)
        honest = command_request("craps.v1.cashier.honest.deposit", b'{"id":"%d","amount":1}' % next(serial))
        *replies, last = played.engine.run([*requests, honest])
        assert last.code is None
        outcomes.update(json.loads(reply.body).get("error", {}).get("code") for reply in replies)
        assert not outcomes & {"internal", "unavailable"}

    batch_is_served()
    assert None in outcomes and len(outcomes) > 5, "the bodies do not reach the rules"
    played.read_models.catch_up(played.store)
    assert audit_store(played.store, played.read_models).problems == []


def ask(played, subject, body):
    route = query_route(subject)
    endpoint = QUERIES[route.verb]
    read = answers(played.read_models.models).get(route.verb)
    try:
        request = decode_body(endpoint.request, body)
        if read and not iscoroutinefunction(read):
            names = [getattr(route, param) for param in endpoint.params]
            reply = answer(read(Sources(played.store, played.read_models), request, *names))
            assert json.loads(reply.body)["ok"]
    except Refusal as refusal:
        assert_clear(refusal)


@fuzz(120)
@given(inputs.queries())
def test_no_query_fails_in_the_database(played, query):
    ask(played, *query)


@fuzz(150)
@given(
    st.sampled_from(["after", "from", "to"]), inputs.TEXTS | st.lists(inputs.TEXTS, max_size=4).map("/".join)
)
def test_no_cursor_or_time_fails_in_any_query_that_takes_one(played, field, text):
    for name, endpoint in QUERIES.items():
        fields = endpoint.request.__struct_encode_fields__
        if field in fields:
            subject = ".".join([name, *({"player": "ann", "table": "solo"}[p] for p in endpoint.params)])
            body = {key: value for key, value in {"round": 1, "by": ["day"]}.items() if key in fields}
            ask(played, f"craps.v1.query.{subject}", json.dumps(body | {field: text}).encode())
