"""The OpenAPI document is valid and true, and no request that it suggests gets a 500."""

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def schema(casino):
    loaded = schemathesis.openapi.from_dict(casino.http.get("/openapi.json").json())
    loaded.validate()
    return loaded


@pytest.mark.parametrize("mode", GenerationMode)
def test_no_request_gets_a_500_or_an_answer_that_is_not_described(casino, staff, schema, mode):
    table, ann = staff.open("american"), casino.player(10**9)
    ann.do(table, "join")
    ann.bet(table, "pass_line", 10)
    ann.do(table, "roll")
    operations = [result.ok() for result in schema.get_all_operations()]
    answered = set()

    def try_out(operation):
        @settings(max_examples=5, suppress_health_check=list(HealthCheck))
        @given(operation.as_strategy(generation_mode=mode))
        def send(case):
            places = [dict(case.path_parameters or {})]
            if "table" in places[0] and not operation.path.endswith("/feed"):  # A real feed never ends.
                places.append({name: {"table": table, "round": 1}[name] for name in places[0]})
            for case.path_parameters in places:
                response = case.call(casino.gateway.url, headers=ann.headers)
                case.validate_response(response, checks=CHECKS)
                if response.status_code == 200:
                    answered.add(operation.path)

        send()

    for operation in operations:
        if mode is GenerationMode.POSITIVE or operation.definition.raw["parameters"]:
            try_out(operation)
    if mode is GenerationMode.POSITIVE:
        reads = {operation.path for operation in operations if operation.method == "get"}
        assert reads - answered == {"/v1/tables/{table}/feed"}
