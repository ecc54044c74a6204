"""The page as an adopter sets it up: in a frame, in their own words and colours, and as the demo."""

import json
import re
import subprocess
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from craps.services.gateway.settings import GatewaySettings
from craps.services.gateway.site import site_routes
from craps.services.people.felt import languages
from craps.services.runtime.errors import SetupError
from tests.gateway.casino import Casino
from tests.gateway.conftest import HOST_PORT
from tests.gateway.page.tabs import Tab, serving
from tests.support.gateway import GatewayServer
from tests.support.servers import CRAPS, Backend, craps_environment

ENGLISH, ITALIAN = languages()["en"], languages()["it"]
ALL_WORDS = """[...document.querySelectorAll("body *:not(code, noscript)")].flatMap((each) => [
    each.ariaLabel, each.title, ...[...each.childNodes].filter((n) => n.nodeType === 3).map((n) => n.data),
]).join(" ")"""


@pytest.fixture
def framed(casino, tabs):
    """A site that frames a table, keeps what it hears, and answers with its `token` once it has one."""

    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(
                b"""<iframe width=1200 height=700></iframe><script>
                var heard = [], token, send = (message) => frames[0].postMessage(message, "*");
                onmessage = ({ data }) => {
                    heard.push(data);
                    if (data.type === "craps:need-token" && token) send({ type: "craps:token", token });
                };
                </script>"""
            )

        def log_message(self, *_):
            pass

    def frame(table, token=None):
        site = tabs.open(url, None, also_from=casino.gateway.url).page
        if token is None:
            site.clock.install()
        address = f"{casino.gateway.url}/#/table/{table}"
        site.evaluate(
            "([to, given]) => { token = given; document.querySelector('iframe').src = to }", [address, token]
        )
        site.wait_for_function("heard.length")
        return site, Tab(site.frames[1])

    with serving(ThreadingHTTPServer(("127.0.0.1", HOST_PORT), Site)) as url:
        yield frame


def test_a_site_that_is_slow_with_its_token_gets_a_game_and_its_messages(casino, staff, framed):
    table, ann = staff.open("vault"), casino.player(5)
    staff.force(table, [1, 2])
    site, tab = framed(table)
    site.clock.fast_forward(4000)
    tab.shows(roll="Watching")  # The page has stopped waiting.
    site.evaluate("token => send({ type: 'craps:token', token })", ann.token)
    tab.shows(balance="5")
    tab.bet("pass_line")
    tab.roll()
    tab.shows(roll="Add funds")
    site.wait_for_function("heard.some(({ type }) => type === 'craps:round')")
    staff.do(f"cashier.{ann.player}.deposit", amount=20)
    site.evaluate("send({ type: 'craps:refresh' })")
    site.wait_for_function("heard.at(-1).balance === 20")

    def heard(kind, *names):
        return [
            tuple(each[name] for name in names) for each in site.evaluate("heard") if each["type"] == kind
        ]

    assert heard("craps:balance", "balance") == [(5,), (0,), (20,)]
    assert heard("craps:round", "table", "round", "wagered", "paid", "net") == [(table, 1, 5, 0, -5)]
    assert heard("craps:need-funds", "balance", "needed") == [(0, 1)]


def test_a_token_that_is_renewed_as_another_player_stakes_nothing_of_theirs(casino, staff, framed):
    table, ann, bob = staff.open("vault"), casino.player(100), casino.player(200)
    site, tab = framed(table, ann.token)
    tab.shows(balance="100")
    site.evaluate("given => { token = given }", bob.token)
    expired = {"ok": False, "error": {"code": "unauthorized", "message": "expired", "details": {}}}
    site.route("**/bet", lambda route: route.fulfill(status=401, json=expired), times=1)
    tab.page.click("[data-spot=field]")
    tab.shows(message="You are now signed in as another player", balance="200")
    assert [who.get("/v1/me/bankroll").json()["wagered"] for who in (ann, bob)] == [0, 0]


def test_without_a_token_the_page_says_to_sign_in(strict, tabs):
    tab = tabs.open(strict.gateway.url, strict.spectator)
    tab.shows(screen="Sign in to play")
    tab.page.fill("#token", strict.player(name="Ann").token)
    tab.page.get_by_role("button", name="Sign in").click()
    tab.shows(welcome="Ann")


def test_italian_has_every_text_with_the_same_placeholders():
    def placeholders(words):
        return {key: set(re.findall(r"\{\w+\}", text)) for key, text in words.items()}

    assert placeholders(ITALIAN) == placeholders(ENGLISH)


def test_an_adopters_words_colours_and_currency_leave_nothing_of_ours(tmp_path, tabs):
    greek = {key: re.sub(r"(\{\w+\})|[A-Za-z]", lambda m: m[1] or "λ", text) for key, text in ENGLISH.items()}
    strings, sheet = tmp_path / "strings.json", tmp_path / "own.css"
    strings.write_text(json.dumps(greek | {"language": "el"}, ensure_ascii=False), "utf-8-sig")
    sheet.write_text(":root { --felt: #102080 }")
    with (
        Backend(tmp_path / "data", args=["--test-controls", "--currency", "EUR"]) as backend,
        GatewayServer(
            tmp_path, backend.url, "--forced-dice", "--strings", strings, "--stylesheet", sheet
        ) as gateway,
        Casino(backend, gateway) as casino,
    ):
        table, ann = casino.staff.open("american", min_bet=50), casino.player(1_234_550)
        casino.staff.force(table, [5, 6])
        tab = tabs.open(gateway.url, ann, table)
        tab.bet("pass_line", "lay 4", "buy 6", "come", "horn")
        tab.roll()
        tab.unfold(1)
        expect(tab.page.locator("#history .line").first).to_be_visible()
        expect(tab.page.locator("#felt .cloth")).to_have_css("background-color", "rgb(16, 32, 128)")
        tab.key("?")
        seen = tab.page.evaluate(ALL_WORDS)
        tab.resize(320, 553)
        seen += tab.page.evaluate(ALL_WORDS)
        tab.go(None)
        tab.shows(stakes="10,00")
        assert re.findall("[A-Za-z]{2,}", seen + tab.page.evaluate(ALL_WORDS)) == []

        tab.page.goto(f"{gateway.url}/?lang=it#/table/{table}")
        tab.shows(balance="12.355,25\N{NO-BREAK SPACE}€", roll="Lancia")
        expect(tab.page.locator("html")).to_have_attribute("lang", "it")
        assert tab.misfits() == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"turn.rol": "Go"}', "the nearest is 'turn.roll'"),
        (b'{"turn.tap": "Bet {sum}"}', "only these placeholders: {amount}"),
        (b'{"language": "Italian"}', "a tag such as it"),
        (b'{"turn.roll": 1}', "Expected `str`"),
        (b'{"turn.roll": "Go",}', "line 1 column"),
        ('{"turn.roll": "Già"}'.encode("cp1252"), "in UTF-8"),
        (None, "No such file"),
    ],
)
def test_a_bad_file_of_words_is_refused_with_its_cause(tmp_path, content, cause):
    if content:
        (tmp_path / "words.json").write_bytes(content)
    with pytest.raises(SetupError, match=re.escape(cause)):
        site_routes(GatewaySettings(None, None, strings=tmp_path / "words.json"))


@contextmanager
def demo(*flags):
    command = [*CRAPS, "demo", "--web", "--port", "0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=craps_environment()) as running:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", running.stdout.readline())[0]
        finally:
            running.terminate()
    assert running.returncode == 0


def test_a_browser_is_one_guest_of_the_demo_also_after_a_restart(tmp_path, tabs):
    with demo("--data", tmp_path / "demo") as url:
        tab = tabs.open(url, None, viewport={"width": 360, "height": 740}, reduced_motion="no-preference")
        with tab.page.context.expect_page() as opened:
            tab.page.get_by_text("Seat another guest").click()
        tab.page.get_by_label("Play at The Vault").click()
        tab.pick(1000)
        tab.bet("pass_line")
        Tab(opened.value).shows(welcome="Guest 21,000 in play money")
        context = tab.page.context
        for page in context.pages:
            page.close()
    with demo("--data", tmp_path / "demo") as again:
        assert again == url
        tab = Tab(context.new_page())
        tab.page.goto(f"{url}/#/table/american")
        tab.shows(roll="New chips")
        tab.roll()
        tab.shows(message="New chips: +1,000.", balance="1,000")
        tab.go(None)
        tab.go("solo")
        tab.press("Clear")
        tab.shows(balance="2,000")
        tab.bet("field")
        tab.roll()
        tab.press("Bet 5 and roll")
        expect(tab.page.locator("#history .badge")).to_have_text(["Proved", "Proved"])


def test_the_demo_takes_no_folder_that_holds_something_else(tmp_path):
    (tmp_path / "craps.sqlite3").touch()
    command = [*CRAPS, "demo", "--web", "--data", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, env=craps_environment(), check=False)
    assert done.returncode == 2 and "an empty folder or an earlier demo's" in done.stderr
