"""The round's page, in a real Chromium."""

import pytest

from craps.domain import commands as cmd
from craps.services.audit.page import render
from craps.services.audit.round_reader import audit_round
from craps.services.runtime.errors import SetupError
from tests.audit.house import Intruder, play_to_the_end, set_currency
from tests.support.browser import Browser, serious_faults


@pytest.fixture(scope="module")
def browser():
    with Browser() as browser:
        yield browser


@pytest.fixture
def look(house, browser):
    visits = []

    def look(player=None, round=1, **options):
        page = house.data / "round.html"
        page.write_text(render(audit_round(house.store, house.read_models, "t", round), player), "utf-8")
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
    second = audit_round(house.store, house.read_models, "t", 2)
    assert "You began with 12 on the table" in render(second, "ann")
    assert ("cheating" in render(second), "cheating" in render(second, "ann")) == (True, False)
    with pytest.raises(SetupError, match="bob had no bet"):
        render(second, "bob")


def test_a_players_copy_at_a_shared_table_says_you_in_the_tables_name_and_currency(house, look):
    set_currency(house.store)
    game = house.open("t", "american", 10**6, labels={"name": "Riviera"})
    players = [game.player(f"p_{digit * 32}", 10**5) for digit in "abcd"]
    for player in players:
        player.do(cmd.Join)
        player.bet("pass_line", 1250)
    play_to_the_end(players[0], client_seed="fresh")
    page = look(players[1].name, width=320, height=553)
    assert page.inner_text("h1") == "Round 1 at Riviera"
    assert page.inner_text("#verdict b") == "The dice are not proved for you"
    assert page.locator("#verdict").bounding_box()["y"] < page.locator("#bets").bounding_box()["y"] < 553
    assert page.locator("#bets tbody td").all_inner_texts()[:2] == ["Pass line", "12.50"]
    steps = page.inner_text("#steps")
    assert ("You bet 12.50 on pass line" in steps, steps.count("on pass line"), "p_" in steps) == (
        True,
        1,
        False,
    )
    assert [one.name in page.content() for one in players] == [False, True, False, False]
    assert page.locator("html").evaluate("root => root.scrollWidth") <= 320
    proved, staffs = look(players[0].name, color_scheme="dark"), look()
    assert proved.inner_text("#verdict b") == "The dice are proved for you"
    assert [serious_faults(one) for one in (page, proved, staffs)] == [[], [], []]


@pytest.mark.parametrize(
    ("how", "doubt"),
    [
        ("a bet and a roll", None),
        ("a tap with its ticket", None),
        ("a tap", "picked the seed after"),
        ("no seed", "No client seed"),
        ("the dealer", "The dealer threw"),
        ("the house", "The house threw"),
    ],
)
def test_a_players_copy_is_green_only_if_the_dice_are_proved_for_them(house, look, how, doubt):
    source = "dealer" if how == "the dealer" else "fair"
    game = house.open("t", "american" if how == "the house" else "vault", dice_source=source)
    ann = game.player("ann")
    if how.startswith("a tap"):
        ticket = game.seeds.ticket("t", "ann", 1).ticket if "ticket" in how else None
        ann.do(cmd.RollDice, "fresh", (cmd.Wager("field", 10),), ticket)
    elif how == "the house":
        ann.do(cmd.Join)
        ann.bet("field", 10)
        while house.tables["t"].layouts.get(1):
            game.wait(600)
    else:
        ann.bet("field", 10)
        game.throw("3-4") if how == "the dealer" else ann.roll(
            client_seed="" if how == "no seed" else "fresh"
        )
    verdict = look("ann").locator("#verdict")
    assert verdict.get_attribute("class") == ("verdict open" if doubt else "verdict verified")
    assert verdict.locator("b").inner_text() == f"The dice are {'not ' if doubt else ''}proved for you"
    assert (doubt or "could not have chosen") in verdict.inner_text()
    assert ("Dice not proved" in look().inner_text("#verdict")) == bool(doubt)
