"""Two namespaces, each with its own database, share one NATS and nothing else."""

import json

from tests.store.house import PASS_LINE, code_of
from tests.support.servers import Backend, PostgresServer
from tests.worker.in_process import calling, until


async def test_play_goes_on_in_one_namespace_while_the_others_database_is_down(tmp_path, nats_server):
    url, subjects = nats_server.url, set()

    async def note(message):
        subjects.add(message.subject)

    with PostgresServer(tmp_path / "postgres") as database:
        eur = Backend(
            tmp_path / "eur", url, database.new_database(), ("--namespace", "eur"), wait=False, http=True
        )
        usd = Backend(tmp_path / "usd", url, env={"CRAPS_NAMESPACE": "usd"}, wait=False, http=True)
        with eur, usd:
            eur.wait_until_ready()
            usd.wait_until_ready()
            async with calling(url, "eur") as euros, calling(url, "usd") as dollars:
                await dollars.nats.subscribe(">", cb=note)
                for caller, amount in [(euros, 100), (dollars, 500)]:
                    await caller.must("cashier.ann.deposit", amount=amount)
                    await caller.must(
                        "operator.t.open", rulebook="vault", vault=999, rules={"idle_seconds": 1}
                    )
                    assert (await caller.ask("query.bankroll.ann"))["balance"] == amount

                await euros.ask("cashier.bob.deposit", id="d", amount=1)
                for namespace, code in [("eur", "ok"), ("usd", "bad_request")]:
                    subject = f"{namespace}.craps.v1.cashier.bob.deposit"
                    assert code_of(await euros.ask("query.receipt", subject=subject, id="d")) == code

                database.stop()
                assert code_of(await euros.send("cashier.ann.deposit", amount=1)) == "unavailable"
                await dollars.must("player.ann.t.bet", bets=PASS_LINE)
                await until(lambda: "usd.craps.v1.event.table.t.RoundExpired" in subjects)
                assert (await dollars.ask("query.bankroll.ann"))["balance"] == 490
                assert [eur.get("/readyz")[0], usd.get("/readyz")[0]] == [503, 200]

                database.start()
                eur.wait_until_ready()
                assert (await euros.must("cashier.ann.deposit", amount=1))["balance"] == 101

                for subject, name in [("eur.$SRV.INFO.craps", "craps"), ("$SRV.INFO.eur_craps", "eur_craps")]:
                    info = json.loads((await euros.nats.request(subject, b"", 30)).data)
                    assert info["name"] == name
                    assert {endpoint["subject"][:13] for endpoint in info["endpoints"]} == {"eur.craps.v1."}
                streams = {info.config.name for info in await euros.nats.jsm().streams_info()}
    assert {"eur_CRAPS_EVENTS", "usd_CRAPS_EVENTS"} <= streams and all(name[3] == "_" for name in streams)
    assert {subject.partition(".")[0] for subject in subjects} <= {"eur", "usd", "_INBOX", "$JS", "$SRV"}
