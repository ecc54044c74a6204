import re

import pytest

from craps.domain import commands as cmd
from craps.projections.analytics.stats import AskStats, stats
from craps.services.features.back_office.asking import up_to_date
from craps.services.features.back_office.report import MODELS, render
from tests.audit.house import set_currency
from tests.back_office.play import MARKUP, projected
from tests.projections.casino import Casino
from tests.support.browser import Browser, serious_faults
from tests.support.play import START


def report_on(stored, casino, **ask):
    with projected(stored, casino) as reader:
        return render(stored[0], reader, AskStats(**ask), casino.now)


def test_the_report_shows_the_figures_in_a_browser_with_no_network_and_markup_as_text(
    craps, evening_data, tmp_path
):
    assert craps("report", "--html", tmp_path / "report.html").status == 0
    with up_to_date(evening_data, None, *MODELS) as (_, reader):
        total = stats(reader, AskStats()).rows[0]
    with Browser() as browser:
        visit = browser.open(tmp_path / "report.html")
        page = visit.page
        assert page.inner_text("#decided").split()[0] == f"{total.decided:,}"
        assert page.inner_text("#house").split()[0] == f"{total.house:,}"
        findings = page.inner_text("#findings")
        assert "The dice of cellar fail on faces" in findings
        assert ("harbour had 1 correction, of +25" in findings, "terrace" in findings) == (True, False)
        assert page.inner_text("#result") == f"{total.total:+,}"
        assert sorted(page.locator("#vault h3").all_inner_texts()) == ["cellar", "harbour", "terrace"]
        assert f"district: {MARKUP}" in page.inner_text("#tables")
        assert MARKUP in page.inner_text("#apart")
        drawn = {"#vault .serie-0 path.line": 3, "#dice .bar rect": 2 * (6 + 11), "#hold circle": 15}
        for shapes, number in drawn.items():
            widths = page.locator(shapes).evaluate_all("all => all.map(s => s.getBoundingClientRect().width)")
            assert len(widths) == number
            assert min(widths) > 4
        assert page.locator("#winners .bar").count() > 0
        assert page.locator("script, img, a, iframe").count() == 0
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert page.locator("section").evaluate_all("all => all.every(s => s.scrollWidth <= s.clientWidth)")
        assert (visit.requests, visit.errors, serious_faults(page)) == ([], [], [])


def test_a_report_on_one_table_leaves_the_others_out(evening_data):
    with up_to_date(evening_data, None, *MODELS) as (store, reader):
        page = render(store, reader, AskStats(table="terrace"), START)
    assert "Worth a look" not in page
    assert "cellar" not in page
    assert "harbour" not in page


@pytest.mark.parametrize("opened", [False, True], ids=["no table", "no play"])
def test_a_report_on_nothing_says_so(stored, opened):
    casino = Casino()
    if opened:
        casino.open("t", "vault")
    page = report_on(stored, casino)
    assert "No bet was decided" in page
    assert "too few rolls" in page
    assert ("No money moved" in page) != opened


def test_a_bust_is_worth_a_look(stored):
    casino = Casino()
    game = casino.open("t", "vault", vault=10)
    game.player("ann").bet("field", 100)
    game.throw("6-6")
    assert "<b>290</b> of players' wins unpaid at <b>t</b>" in report_on(stored, casino)


def test_days_are_the_zones_and_doubtful_corrections_are_flagged_with_their_text_escaped(stored):
    casino = Casino()
    game = casino.open("t", "vault", {"owner": "ann"})
    ann, _ = game.player("ann"), game.player("bob")
    for hours in (0, 13.5):  # 11:00 in Rome, and 00:30 on the next day.
        game.wait(hours * 3600)
        ann.bet("field", 100)
        game.throw("3-4")
    for player, amount in (("ann", 7), ("ann", 7), ("bob", 500)):
        game.do(cmd.Adjust, player, 1, amount, "\u202eevil\x1b[2J")
    game.do(cmd.SetLabels, {"owner": "bob"})
    page = report_on(stored, casino, tz="Europe/Rome")
    text = " ".join(re.sub("<[^>]*>", " ", page).split())
    assert "2027-01-05 100 +3 +100 2027-01-06 100 +3 -414" in text
    assert "+500 for bob in round 1 at t is for someone who did not play in it" in text
    assert "+7 for ann in round 1 at t is one of 2" in text
    assert "2027-01-06 00:30:00: \\u202eevil\\u001b[2J" in text
    assert ("owner: bob" in text, "owner: ann" in text) == (True, False)


def test_vaults_at_risk_come_first_on_a_phone_in_the_stores_currency(stored, tmp_path):
    casino = Casino()
    bust = casino.open("bust", "vault", vault=10)
    bust.player("ann", 10**6).bet("field", 100)
    bust.throw("6-6")
    bust.wait(86_400)
    casino.open("owing", "vault", vault=40).player("bob").bet("pass_line", 100)
    casino.open("thin", "vault", vault=1000, max_bet=100).do(cmd.Skim, 995)
    for number in range(25):
        game = casino.open(f"busy-{number}", "vault")
        game.player(f"p{number}", 10**6).bet("field", 1250)
        game.throw("3-4")
    casino.save(stored[0])
    set_currency(stored[0])
    (tmp_path / "report.html").write_text(report_on(stored, casino, start=casino.now[:10]), "utf-8")
    with Browser() as browser:
        page = browser.open(tmp_path / "report.html", width=320, height=553).page
        rows = page.locator("main > :first-child tbody tr")
        assert [" ".join(text.split()) for text in rows.all_inner_texts()] == [
            "bust is bust, and takes no bets until it is funded 0.00 0.00",
            "owing is 0.60 short of its liability 1.40 2.00",
            "thin can pay no maximum bet of 1.00 0.05 0.00",
        ]
        assert page.locator("section").evaluate_all("all => all.every(s => s.scrollWidth <= s.clientWidth)")
        assert page.locator("#vault h3").all_inner_texts()[:2] == ["owing", "thin"]
        assert (page.inner_text("#result"), "amounts in EUR" in page.inner_text("header")) == (
            "+312.50",
            True,
        )
        assert "Nothing stands out" not in page.inner_text("main")
        assert serious_faults(page) == []


@pytest.mark.parametrize(("fall", "lowest"), [("bust", 0), ("win", 5), ("skim", 7)])
def test_a_vaults_lowest_shows_however_soon_it_was_refilled(stored, fall, lowest):
    casino = Casino()
    game = casino.open("t", "vault", vault=500)
    ann = game.player("ann", 10**6)
    for _ in range(400):  # Into another block of the stream.
        ann.bet("field", 10)
        ann.take_down("field")
    if fall == "skim":
        game.do(cmd.Skim, 493)
    else:
        ann.bet("field", 1000 if fall == "bust" else 495)
        game.throw("2-2")
    game.do(cmd.Fund, 900)
    assert f"Lowest {lowest}." in report_on(stored, casino)


def test_one_lucky_long_shot_is_no_finding_and_chosen_dice_are(stored):
    casino = Casino()
    floor, game = casino.open("floor", "american", vault=10**7), casino.open("t", "vault")
    ann, bob = floor.player("ann"), game.player("bob")
    ann.do(cmd.Join)
    ann.bet("hop 3-3", 100)
    floor.throw("3-3")
    assert "Nothing stands out" in report_on(stored, casino)
    for _ in range(30):
        bob.bet("pass_line", 10)
        game.throw("5-6", bob)
    text = " ".join(re.sub("<[^>]*>", " ", report_on(stored, casino)).split())
    assert "Far beyond chance" in text
    assert ("bob won 300 in 30 rolls" in text, "ann won" in text) == (True, False)


def test_a_hold_that_is_off_day_after_day_is_a_finding(stored):
    casino = Casino()
    game = casino.open("t", "vault")
    ann = game.player("ann", 10**6)
    for _ in range(3):
        for _ in range(12):
            ann.bet("field", 10)
            game.throw("2-2")
        game.wait(86_400)
    assert "Hold at <b>t</b> is -100.00%" in " ".join(report_on(stored, casino).split())
