"""Dice that prove less than others are shown for what they are."""

import json

import pytest

from craps.domain import commands as cmd
from craps.services.audit.whole import audit_store
from craps.services.store.identity import StoreMode
from tests.audit.house import GameHouse, Intruder

FIELD = (cmd.Wager("field", 5),)


def test_forced_dice_are_shown_as_forced_and_fail_a_store_that_is_not_for_tests(tmp_path, craps):
    with GameHouse(tmp_path, mode=StoreMode(test=True)) as house:
        game = house.open("t", "vault")
        ann = game.player("ann")
        game.do(cmd.NextDice, ((6, 6),))
        ann.bet("field", 5)
        ann.roll(client_seed="mine")
        files = "--export", tmp_path / "proof", "--html", tmp_path / "page"
        status, out, _ = craps("audit", "t", 1, *files, "--data", tmp_path)
        assert (status, "forced" in out, "gives every roll" in out) == (0, True, False)
        assert json.loads(craps("verify", tmp_path / "proof", "--json")[1])["dice"] == "forced"
        page = (tmp_path / "page").read_text()
        assert ("Forced dice" in page, "✓" in page) == (True, False)

        house.read_models.catch_up(house.store)
        report = audit_store(house.store, house.read_models)
        assert (report.problems, "revealed dice" in report.compared) == ([], False)
        assert report.notes == ["this is a test store: 1 rolls were forced, and prove nothing"]
        Intruder(house.store).delete("store", 3)
        assert (
            "dice were forced, and this is not a test store"
            in audit_store(house.store, house.read_models).problems[0]
        )


@pytest.mark.parametrize("ticketed", [True, False])
def test_a_tap_is_one_step_and_without_a_ticket_its_roll_has_no_proof(house, craps, ticketed):
    game = house.open("t", "vault")
    ann = game.player("ann")
    ticket = game.seeds.ticket("t", "ann", game.account("ann").ticket_serial("t")).ticket
    ann.do(cmd.RollDice, "mine", FIELD, ticket if ticketed else None)
    status, out, _ = craps("audit", "t", 1, "--data", house.data)
    (roll,) = (line for line in out.splitlines() if " makes " in line)
    assert (status, "client seed “mine”" in roll, "Not proved" in out) == (0, True, not ticketed)
