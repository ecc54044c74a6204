"""An export proves its round to someone who has no server, store or key."""

import hashlib
import json
import re
import subprocess
import sys

import pytest
from msgspec.structs import replace

from craps.domain import commands as cmd
from craps.domain import events as ev
from craps.domain.dice import throw
from craps.services.audit import proof
from craps.services.audit.notes import VerifierKey
from craps.services.audit.round_reader import audit_round
from craps.services.audit.signature import attest, check_signature, declare
from craps.services.features.signed_log.signing_keys import SigningKeys
from craps.services.runtime.errors import SetupError
from craps.services.store.codec import seal
from tests.audit.house import GameHouse, play_to_the_end
from tests.signed_log.signing import sign
from tests.support.tools import CHECKOUT

RELEASED = (CHECKOUT / "tests/audit/export-1.0.json").read_text("utf-8")  # Written by release 1.0.


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """Ann's ended round with a later correction, and bob's, which is open."""
    with GameHouse(tmp_path_factory.mktemp("store")) as house:
        game = house.open("t", "vault", labels={"zone": "Süd", "7": "x", "area": "y"})
        ann, bob = game.player("ann", 987_654), game.player("bob")
        ann.bet("pass_line", 10)
        started = bob.bet("field", 5)[0]
        play_to_the_end(ann, client_seed='dé 🎲 "\\\n')
        game.do(cmd.Adjust, "ann", 1, 3, "goodwill")
        assert isinstance(started, ev.RoundStarted)
        live = game.seeds.seed(started.seed_origin, "t", 2)
        sign(house)
        texts = []
        for number in (1, 2):
            checked = audit_round(house.store, house.read_models, "t", number)
            attestation = attest(house.store, checked.record)
            declaration = declare(check_signature(checked, attestation), SigningKeys(house.data, None).sign)
            texts.append(
                proof.export(checked.record, replace(attestation, declaration=str(declaration))).decode()
            )
        return *texts, live.hex()


@pytest.fixture
def verify(tmp_path, craps):
    def run(content, *args):
        content = json.dumps(content) if isinstance(content, dict) else content
        (tmp_path / "proof.json").write_bytes(content.encode() if isinstance(content, str) else content)
        status, out, err = craps("verify", tmp_path / "proof.json", *args)
        return status, out + err

    return run


def test_an_export_shows_no_balance_no_other_round_and_no_live_seed(exports, verify):
    ended, still_open, live_seed = exports
    assert {event["round"] for event in json.loads(ended)["events"]} == {1}
    assert [word for word in ("balance", "987654", "987644", "bob") if word in ended] == []
    assert live_seed not in still_open
    status, out = verify(still_open, "--json")
    assert (status, json.loads(out)["verdict"]) == (0, "open")


def through(**options):
    return lambda text: json.dumps(json.loads(text, **options))


def numbers_first(pairs):
    """As JavaScript orders an object."""
    return dict(sorted(pairs, key=lambda pair: int(pair[0]) if pair[0].isdigit() else 99))


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(json.loads(text), indent="\t", ensure_ascii=True, sort_keys=True),
        through(object_pairs_hook=lambda pairs: dict(reversed(pairs))),
        through(object_pairs_hook=numbers_first),
        through(parse_int=float),
        lambda text: re.sub(r'(?<=[^\\]": ")([\dT:-]+)\.000000Z"', r'\1+00:00"', text),
    ],
)
def test_an_export_verifies_however_it_was_saved_and_fails_with_a_value_changed(
    exports, verify, resave, released
):
    text = RELEASED if released else exports[0]
    status, out = verify(resave(text))
    assert (status, "verified" in out, "consistent:" in out) == (0, not released, released), out
    for old, new in (('"amount": 10', '"amount": 11'), ('"7": "x"', '"7": "z"')):
        assert verify(resave(text.replace(old, new)))[0] == 1


def test_a_tap_of_release_2_is_verified_and_its_first_roll_is_not_called_proved(verify, tmp_path):
    text = (CHECKOUT / "tests/audit/export-2.0-tap.json").read_text("utf-8")
    status, out = verify(text, "--key", json.loads(text)["key"], "--html", tmp_path / "p", "--player", "ann")
    assert (status, "Not proved: Roll 1: the house picked the round's number" in out) == (0, True)
    assert "The dice are not proved for you" in (tmp_path / "p").read_text()
    assert json.loads(verify(text, "--json")[1])["rolls"][0]["proved_for"] is None


def test_an_old_export_whose_order_is_beyond_recovery_is_not_called_a_failure(verify):
    document = json.loads(RELEASED)
    document["opened"]["labels"] = dict.fromkeys("abcdefgh", "")
    status, out = verify(json.dumps(document, sort_keys=True))
    assert (status, "put in another order" in out) == (2, True)


def test_verify_names_the_key_and_with_one_given_fails_on_any_other(exports, verify, tmp_path):
    key = json.loads(exports[0])["key"]
    other = str(VerifierKey.of(key.partition("+")[0], bytes(32)))
    status, out = verify(exports[0], "--html", tmp_path / "page.html")
    assert (status, f"signed by {key}" in out) == (0, True)
    assert f"signed by {key}" in (tmp_path / "page.html").read_text()
    status, out = verify(exports[0], "--key", other, "--key", key, "--json")
    assert (status, json.loads(out)["signature"]["trusted"]) == (0, True)
    status, out = verify(exports[0], "--key", other)
    assert (status, "not by the key given" in out) == (1, True)
    status, out = verify(RELEASED, "--key", key)
    assert (status, "it is unsigned" in out) == (1, True)


@pytest.mark.parametrize("forged", [slice(2), slice(-1, None)], ids=["the first run", "the last run"])
def test_a_made_up_event_with_sound_links_is_not_in_the_checkpoint(exports, verify, forged):
    """Bob's events part ann's first command from the rest, so her last link says nothing of it."""
    document = json.loads(exports[0])
    for event in document["events"][forged]:
        event["cause"]["actor"] = "max"
    link = None
    for event in document["events"]:
        del event["link"]
        _, link = seal(event, document["links"].get(str(event["version"] - 1), "").encode() or link)
        event["link"] = document["last_link"] = link.decode()
    status, out = verify(document)
    assert (status, "it is not in the signed checkpoint" in out, "hash link" in out) == (1, True, False)
    for field in ("checkpoint", "key", "inclusion", "declaration"):
        del document[field]
    assert verify(document)[0] == 0


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*path, key))
    else:
        yield path, value


def test_changing_any_value_in_an_export_fails_it(exports, tmp_path):
    found = list(leaves(json.loads(exports[0])))
    assert len(found) > 150
    for (*way, last), value in found:
        document = holder = json.loads(exports[0])
        for key in way:
            holder = holder[key]
        if isinstance(value, str):
            holder[last] = ("1" if value[:1] == "0" else "0") + value[1:]
        else:
            holder[last] = not value if isinstance(value, bool) else (value or 0) + 1
        (tmp_path / "proof.json").write_text(json.dumps(document))
        try:
            verdict = proof.verify(tmp_path / "proof.json").verdict
        except SetupError:
            verdict = "failed"
        assert verdict == "failed", (*way, last)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda events: events.pop(), "events were cut off or added"),
        (lambda events: events.pop(0), "lacks its RoundStarted"),
        (lambda events: events.pop(2), "is missing, so its link cannot be checked"),
        (lambda events: events.insert(2, events[2]), "two of its events have the same version"),
        (lambda events: events.insert(2, events.pop(3)), "out of order"),
        (
            lambda events: events[1].update(note="paid in cash"),
            "version 4: the event does not match its hash",
        ),
        (lambda events: events[1].update(amount="10"), "version 4: the event is unreadable"),
        (lambda events: events[2].update(dice=[0, 10**18]), "no dice show 0"),
        (lambda events: events[1].update(kind="nothing"), "nothing is no bet"),
    ],
)
def test_an_edited_export_fails_and_says_where(exports, verify, tmp_path, edit, message):
    document = json.loads(exports[0])
    edit(document["events"])
    status, out = verify(document, "--html", tmp_path / "page.html")
    assert (status, message in out) == (1, True), out
    assert 'class="verdict failed"' in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "it is empty"),
        (lambda text: text[: len(text) // 2], "its JSON breaks at line"),
        (lambda text: b"\x89PNG\r\n\x1a\n\xff", "it is not UTF-8"),
        (lambda text: "[1, 2]", 'it lacks "format"'),
        (lambda text: "[" * 200_000, "nested too deeply"),
        (lambda text: text + " " * 300_000, "too large"),
        (lambda text: text.replace('"amount": 10', '"amount": 99, "amount": 10'), "same field twice"),
        (lambda text: text.replace('"amount": 10', '"amount": ' + "9" * 5000), "digits"),
        (lambda text: text.replace("goodwill", "\\ud800"), "surrogate"),
        (lambda text: text.replace('"last_link"', '"final"'), "unknown field `final`"),
    ],
)
def test_a_damaged_file_gets_one_line_and_exit_2(exports, verify, monkeypatch, damage, message):
    monkeypatch.setattr(proof, "MAX_FILE_BYTES", 250_000)
    status, out = verify(damage(exports[0]))
    assert (status, message in out, out.count("\n")) == (2, True, 1), out


def test_a_missing_file_is_named(craps, tmp_path):
    status, _, err = craps("verify", tmp_path / "gone.json")
    assert (status, "gone.json: No such file" in err) == (2, True)


def test_the_ten_lines_in_the_docs_check_an_export(exports, tmp_path):
    (script,) = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/fair-dice.md").read_text(), re.DOTALL)
    assert len([line for line in script.splitlines() if line]) <= 10

    def run(text):
        (tmp_path / "proof.json").write_text(text, "utf-8")
        command = [sys.executable, "-I", "-S", "-c", script, tmp_path / "proof.json"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    honest = run(exports[0])
    assert (honest.returncode, honest.stdout.count("\n")) == (0, exports[0].count('"DiceRolled"'))
    document = json.loads(exports[0])
    dice = document["events"][2]["dice"]
    dice[0] = dice[0] % 6 + 1
    assert "AssertionError" in run(json.dumps(document)).stderr


def test_the_worked_example_in_the_docs_is_what_the_dice_give():
    text, seed = (CHECKOUT / "docs/fair-dice.md").read_text(), bytes(range(32))
    a, b = throw(seed, "main", 7, 1, "lucky")
    assert [x for x in (seed.hex(), hashlib.sha256(seed).hexdigest(), f"{a} and {b}") if x not in text] == []
