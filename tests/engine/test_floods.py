"""One caller's flood of queries, over NATS."""

import asyncio
import json
from collections import Counter

from tests.store.house import code_of
from tests.worker.caller import Caller


def test_a_flood_of_costly_queries_gets_busy_and_everyone_else_is_answered(backend, caller):
    player, table = caller.player(), caller.table(rulebook="american")

    async def flood(flooder):
        messages = await asyncio.gather(*(flooder.request("query.tables", {"limit": 3}) for _ in range(200)))
        return Counter(code_of(json.loads(message.data)) for message in messages)

    with Caller(backend.url) as flooder:
        flooding = flooder.begin(flood(flooder))
        asked = (f"bankroll.{player}", f"statement.{player}", f"table.{table}", "tables", "health")
        assert [code_of(caller.send(f"query.{query}")[0]) for query in asked] == ["ok"] * 5
        assert set(flooding.result()) == {"ok", "busy"}


def test_a_burst_of_cheap_queries_is_answered_in_full(caller):
    player = caller.player()
    jobs = [caller.begin(caller.request(f"query.bankroll.{player}")) for _ in range(300)]
    assert {json.loads(job.result().data).get("balance") for job in jobs} == {1000}
