"""The round's page, in a real Chromium."""

import pytest

from craps.domain import commands as cmd
from craps.services.audit.page import render
from craps.services.audit.round_reader import audit_round
from craps.services.runtime.errors import SetupError
from tests.audit.house import Intruder, play_to_the_end
from tests.support.browser import Browser


@pytest.fixture(scope="module")
def browser():
    with Browser() as browser:
        yield browser


@pytest.fixture
def look(house, browser):
    visits = []

    def look(player=None, **options):
        page = house.data / "round.html"
        page.write_text(render(audit_round(house.store, house.views, "t", 1), player), "utf-8")
        visits.append(browser.open(page, **options))
        return visits[-1].page

    yield look
    for visit in visits:
        visit.page.close()
        assert (visit.requests, visit.errors) == ([], [])


def test_the_page_steps_through_dice_puck_layout_and_payments(house, look):
    game = house.open("t", "vault", dice_source="dealer")
    ann = game.player("ann", 987_654)
    ann.bet("pass_line", 10)
    game.throw("1-3")
    ann.bet("place 6", 12)
    game.throw("3-3 3-4")
    page = look()
    felt = page.locator(".felt")
    assert page.inner_text("#verdict b") == "Verified"
    assert (page.inner_text("#count"), felt.locator(".puck").inner_text()) == ("1 of 5", "OFF")
    page.click("#next")
    assert [die.locator("i").count() for die in felt.locator(".dice .die").all()] == [1, 3]
    assert felt.locator("[data-number='4'] .puck").inner_text() == "ON"
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    assert felt.locator("[data-spot='place 6'] .won .chip").inner_text() == "12"
    assert page.inner_text("[aria-current] .gain") == "+14"
    page.click("#steps li:last-child")
    assert (felt.locator(".lost").count(), page.is_disabled("#next")) == (2, True)
    assert "987" not in page.inner_text("main")

    Intruder(house.store).edit("t:t", 8, payout=13)
    page = look()
    assert "the rules give payout 14" in page.inner_text("#problems")
    assert (page.inner_text("#verdict b"), page.inner_text("#count")) == ("Failed", "4 of 5")


def test_markup_in_a_seed_label_actor_or_reason_is_shown_as_text_beside_the_proof(house, look):
    seed, label, actor, reason = texts = [
        "</script><img src=x onerror=alert(1)>",
        '"><svg onload=alert(2)>',
        "<!--<script>alert(3)</script>",
        "</style><iframe src=y>{{ 7 * 7 }}&amp;" + "w" * 300,
    ]
    game = house.open("t", "vault", labels={"<b>k</b>": label})
    ann = game.player("ann")
    ann.bet("pass_line", 10)
    play_to_the_end(ann, client_seed=seed, actor=actor)
    ended = next(event for event in house.events if hasattr(event, "server_seed"))
    game.do(cmd.Adjust, "ann", 1, 5, reason)
    page = look(width=390)
    shown = page.inner_text("body")
    assert [text for text in (*texts, "<b>k</b>", ended.server_seed) if text not in shown] == []
    assert (page.locator("img, svg, iframe").count(), page.locator("script").count()) == (0, 2)
    assert page.locator("#proof tbody .gain").count() == page.locator("#steps .line.roll").count() > 0
    assert page.locator("html").evaluate("root => root.scrollWidth") <= 390


def test_a_players_copy_starts_with_their_result_and_has_no_staff_names_or_notes(house, look):
    game = house.open("t", "vault", dice_source="dealer", labels={"watch": "card counter"})
    ann = game.player("ann")
    ann.do(cmd.PlaceBets, (cmd.Wager("pass_line", 10),), actor="Samantha")
    game.throw("2-2")
    ann.bet("place 6", 12)
    game.throw("1-3")
    game.do(cmd.Adjust, "ann", 1, 5, "she keeps complaining", actor="Maximilian")
    page = look("ann", width=390)
    assert page.inner_text("#summary h2") == "You won 10 in this round"
    for text in ("put down 22, and got back 20", "12 stayed on the table", "paid you 5 as a correction"):
        assert text in page.inner_text("#summary")
    assert page.locator("html").evaluate("root => root.scrollWidth") <= 390
    source = (house.data / "round.html").read_text()
    assert [
        word for word in ("Samantha", "Maximilian", "complaining", "card counter") if word in source
    ] == []

    game.do(cmd.Void, 2, "suspected of cheating")
    second = audit_round(house.store, house.views, "t", 2)
    assert "You began with 12 on the table" in render(second, "ann")
    assert ("cheating" in render(second), "cheating" in render(second, "ann")) == (True, False)
    with pytest.raises(SetupError, match="bob had no bet"):
        render(second, "bob")
