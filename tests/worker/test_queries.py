"""Queries, as another service sees them."""

from tests.store.house import code_of, types_of, until
from tests.support.servers import Backend
from tests.worker.caller import Caller


def pick(reply, names):
    return [reply[name] for name in names.split()]


def test_an_answer_reflects_every_command_acknowledged_before_it(caller):
    player = caller.player(1)
    for balance in range(2, 30):
        caller.must(f"cashier.{player}.deposit", amount=1)
        assert caller.ask(f"bankroll.{player}")["balance"] == balance


def test_the_read_models_agree_with_a_played_round(caller):
    player, table = caller.player(), caller.table(dice_source="dealer", labels={"district": "north"})
    caller.bet(player, table)
    caller.must(f"dealer.{table}.roll", player=player, dice=[5, 6])
    caller.bet(player, table)
    layout = caller.must(f"dealer.{table}.roll", player=player, dice=[2, 2])["layout"]
    caller.must(f"cashier.{player}.withdraw", amount=100)
    caller.must(f"operator.{table}.skim", amount=1000)

    totals = "balance at_stake deposited withdrawn wagered paid decided net"
    assert pick(caller.ask(f"bankroll.{player}"), totals) == [900, 10, 1000, 100, 20, 20, 10, 10]
    totals = "status balance at_stake liability funded skimmed wagered paid busts"
    assert pick(caller.ask(f"vault.{table}"), totals) == ["open", 99_000, 10, 20, 100_000, 1000, 20, 20, 0]
    shown = pick(caller.ask(f"table.{table}"), "status rulebook labels vault seats")
    assert shown == ["open", "vault", {"district": "north"}, 99_000, []]
    seen = caller.ask(f"layout.{player}.{table}")
    assert seen["layout"] == layout | {"version": layout["version"] + 1, "now": seen["layout"]["now"]}
    assert seen["layout"]["now"] > layout["now"]
    assert {"pass_odds", "come", "field"} <= {offer["kind"] for offer in seen["allowed"]}
    assert [r["round"] for r in caller.ask(f"open_rounds.{table}")["rounds"]] == [2]
    assert [r["round"] for r in caller.ask(f"rounds.{player}", open=True)["rounds"]] == [2]
    played, playing = (caller.ask(f"round.{table}", round=number) for number in (1, 2))
    assert (pick(played, "verdict problems"), playing["verdict"]) == (["verified", []], "open")
    assert types_of(played["events"])[-3:] == ["DiceRolled", "BetSettled", "RoundEnded"]


def test_following_next_gives_every_item_once(caller):
    def every(query, field):
        page = caller.ask(query, limit=2)
        items = page[field]
        while page["next"] is not None:
            page = caller.ask(query, limit=2, after=page["next"])
            items += page[field]
        return items

    player, tables = caller.player(), [caller.table() for _ in range(5)]
    for table in tables:
        caller.bet(player, table)
    assert [m["balance"] for m in every(f"statement.{player}", "movements")] == [
        1000,
        990,
        980,
        970,
        960,
        950,
    ]
    assert sorted(r["table"] for r in every(f"rounds.{player}", "rounds")) == sorted(tables)
    assert [t["table"] for t in every("tables", "tables") if t["table"] in tables] == sorted(tables)


def test_roles_run_apart_and_without_projections_only_a_stale_query_is_answered(tmp_path, nats_server):
    def worker(roles, **options):
        return Backend(tmp_path / "data", nats_server.url, args=("--roles", roles), **options)

    with worker("commands"), Caller(nats_server.url) as caller:
        player, table = caller.player(), caller.table(rules={"idle_seconds": 1})
        caller.bet(player, table)
        assert caller.published() == []
        with worker("projections,relay,timers", http=True):
            until(lambda: any(b"RoundExpired" in message.data for message in caller.published()))
            assert caller.ask(f"bankroll.{player}")["balance"] == 990
        caller.must(f"cashier.{player}.deposit", amount=500)
        reply, headers = caller.send(f"query.bankroll.{player}")
        assert (code_of(reply), headers["Nats-Service-Error-Code"]) == ("unavailable", "503")
        assert caller.ask(f"bankroll.{player}", stale=True)["balance"] == 990
        assert caller.ask("health") == {"ok": True}
