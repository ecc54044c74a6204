"""The copy of the events in JetStream."""

import json

from craps.services.ops.migration import migrate
from craps.services.ops.restore import Restore
from craps.services.store import opened
from craps.services.store.keyring import Keyring
from tests.store.house import House, code_of, until
from tests.support.servers import Backend
from tests.worker.caller import STREAM, Caller, metrics_of


def stored(data, db=None):
    """Each event's id and data, as the stream should have them."""
    with opened(data, db) as (store, _):
        identity = store.identity()
        return [(f"{identity.epoch_at(e[0])}:{e[0]}", json.loads(e[4])) for e in store.entries(0, 10**6)]


def copies(clouds):
    return [(cloud["id"], cloud["data"]) for cloud in clouds]


def deposit(caller):
    return caller.must("cashier.ann.deposit", amount=1)["events"][0]


def refused_because(backend, caller):
    until(lambda: '"serving"' in backend.log() and metrics_of(backend)["craps_stream_mismatch"])
    reply, _ = caller.send("cashier.ann.deposit", {"id": "refused", "amount": 1})
    assert code_of(reply) == code_of(caller.send("query.health")[0]) == "unavailable"
    assert (backend.get("/readyz")[0], backend.get("/livez")[0]) == (503, 200)
    return reply["error"]["message"]


def test_every_event_is_a_cloud_event_in_the_stores_order(backend, caller):
    player, table = caller.player(), caller.table()
    caller.bet(player, table)
    caller.finish_round(player, table)
    clouds = caller.published_through(deposit(caller))
    assert copies(clouds) == stored(backend.data_dir)[: len(clouds)]
    versions = {}
    for message, cloud in zip(caller.published(), clouds, strict=False):
        event = cloud["data"]
        of_account = event["type"] in ("Deposited", "Withdrawn", "BankrollChanged")
        stream = f"account.{event['player']}" if of_account else f"table.{event['table']}"
        assert message.subject == f"craps.v1.event.{stream}.{event['type']}"
        assert message.headers["Content-Type"] == "application/cloudevents+json"
        assert [cloud["specversion"], cloud["type"]] == ["1.0", f"craps.v1.{event['type']}"]
        assert cloud["source"] and cloud["time"] == event["at"]
        assert event["version"] == versions.get(stream, 0) + 1
        versions[stream] = event["version"]


def test_a_lost_stream_is_published_again_with_the_same_ids(backend, caller):
    before = caller.published_through(last := deposit(caller))
    caller.wait_for(caller.jetstream.delete_stream(STREAM))
    assert caller.published_through(last)[: len(before)] == before


def test_a_round_expires_with_no_request_arriving(caller):
    player, table = caller.player(), caller.table(rules={"idle_seconds": 1})
    heard = caller.wait_for(caller.nats.subscribe(f"craps.v1.event.table.{table}.RoundExpired"))
    deadline = caller.bet(player, table)["layout"]["deadline"]
    expired = json.loads(caller.wait_for(heard.next_msg(30)).data)["data"]
    assert (expired["cause"], expired["forfeited"]) == (None, 10) and expired["at"] >= deadline


def test_a_store_that_is_behind_the_stream_or_foreign_to_it_takes_no_commands(tmp_path, nats_server):
    data, copy = tmp_path / "data", tmp_path / "copy"
    with House(data) as house, Backend(data, nats_server.url):
        player, table = house.player(), house.table()
        house.set_point(player, table)
        copy.mkdir()
        copy.joinpath("seed.key").write_bytes(data.joinpath("seed.key").read_bytes())
        with house.store.database.autocommit() as sql:
            sql.execute("VACUUM INTO ?", str(copy / "events.sqlite3"))
        revealed = house.finish_round(player, table)
    with Caller(nats_server.url) as caller:
        with Backend(data, nats_server.url):
            history = caller.published_through(deposit(caller))
        with Backend(tmp_path / "other", nats_server.url, wait=False, http=True) as foreign:
            assert "another store" in refused_because(foreign, caller)
        with Backend(copy, nats_server.url, wait=False, http=True) as behind:
            assert "craps restore --in-place" in refused_because(behind, caller)
            Restore(copy, None, Keyring(copy, None)).in_place()
            clouds = caller.published_through(last := caller.bet(player, table)["events"][-1])
    assert clouds[: len(history)] == history and last["round"] > revealed["round"]
    assert clouds[-1]["id"].split(":")[0] != history[-1]["id"].split(":")[0]


def test_after_a_migration_the_relay_goes_on_without_repeats_and_takes_new_settings(
    tmp_path, nats_server, postgres
):
    data, db = tmp_path / "data", postgres.new_database()
    limits = "--stream-max-age-days", 2, "--stream-max-bytes", 10**7
    with Caller(nats_server.url) as caller:

        def settings():
            config = caller.wait_for(caller.jetstream.stream_info(STREAM)).config
            return config.max_age, config.max_bytes

        with Backend(data, nats_server.url, args=limits):
            caller.published_through(deposit(caller))
            assert settings() == (2 * 86_400, 10**7)
            migrate(data, db)
            assert code_of(caller.send("cashier.ann.deposit", {"id": "1", "amount": 1})[0]) == "unavailable"
            assert code_of(caller.send("query.health")[0]) == "unavailable"
        with Backend(data, nats_server.url, db, env={"CRAPS_STREAM_MAX_BYTES": 0}):
            assert copies(caller.published_through(deposit(caller))) == stored(data, db)
            assert settings() == (2 * 86_400, -1)
