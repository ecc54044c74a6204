"""The queries that the engine answers."""

from craps.domain.views import TableBrief, TableView
from tests.store.house import code_of, new_name


def test_a_layout_can_be_had_without_what_is_allowed(caller):
    player, table = caller.player(), caller.table()
    caller.bet(player, table)
    whole, quick = (caller.ask(f"layout.{player}.{table}", allowed=wanted) for wanted in (True, False))
    assert (bool(whole["allowed"]), quick["allowed"]) == (True, [])
    assert quick["layout"]["bets"] == whole["layout"]["bets"] != []
    assert code_of(caller.ask(f"layout.nobody.{table}", allowed=False)) == "unknown_player"
    assert code_of(caller.ask(f"layout.{player}.nowhere", allowed=False)) == "unknown_table"


def test_the_lobby_is_filtered_by_labels_and_status(caller):
    city = new_name()
    north, paused, south = (caller.table(labels={"city": city, "side": side}) for side in ("n", "n", "s"))
    caller.must(f"operator.{paused}.pause")

    def names(**filters):
        return {table["table"] for table in caller.ask("tables", **filters)["tables"]}

    assert names(labels={"city": city}) == {north, paused, south}
    assert names(labels={"city": city, "side": "n"}) == {north, paused}
    assert names(labels={"city": city}, status="paused") == {paused}
    assert code_of(caller.ask("tables", status="shut")) == "bad_request"


def test_a_brief_table_is_the_whole_one_without_its_rules_and_layout(caller):
    labels = {"city": new_name()}
    caller.table(rulebook="italian", labels=labels)
    (whole,), (brief,) = (caller.ask("tables", labels=labels, brief=flag)["tables"] for flag in (False, True))
    assert whole == brief | {"rules": whole["rules"], "layout": whole["layout"]}
    assert set(TableView.__struct_fields__) - set(TableBrief.__struct_fields__) == {"rules", "layout"}
