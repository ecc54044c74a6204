"""Rulebooks, exported rounds, keys and settings."""

import json
import os
import re
import resource
from hashlib import sha256
from importlib.resources import files
from unittest.mock import patch

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from craps.domain.errors import Refusal
from craps.domain.rulebooks.text import RulebookError
from craps.services.audit import proof
from craps.services.audit.round_reader import audit_round
from craps.services.audit.story import tell
from craps.services.cli import serve as serve_command
from craps.services.cli.command import Command
from craps.services.people.rulebook_files import BUILT_IN
from craps.services.runtime.errors import SetupError
from craps.services.runtime.files import as_text
from craps.services.store import StoreError, open_store
from craps.services.store.keyring import parse_keys
from craps.services.worker import bootstrap
from tests.fuzz import inputs
from tests.fuzz.inputs import fuzz
from tests.fuzz.played import Played
from tests.support.play import Game, RandomPlayer, rulebook
from tests.support.servers import run_craps

SOURCES = [(files("craps.domain") / "rulebooks" / f"{name}.toml").read_text() for name in BUILT_IN]
TOML_VALUES = [
    *("0", "1", "-1", "7", "13", "9" * 30, "1.5", "nan", "true", "false", "[]", "{}", "[7]", "[2, 2]", '""'),
    *('"0:1"', '"1:0"', '"1:999"', '"line"', '"odds"', '"fire"', '"collect"', '"number"', '"one_roll"'),
    *('"field"', '"pass_odds"', '"vault"', '"roll"', '"forfeit"', '{ 7 = "1:1" }', "2027-01-01", '"\\u0000"'),
]
MEMORY_CAP = 400 * 2**20


@st.composite
def rulebooks(draw):
    """A built-in rulebook with some values or bytes changed."""
    source = draw(st.sampled_from(SOURCES))
    for _ in range(draw(st.integers(1, 2))):
        values = list(re.finditer(r'(?<== )("[^"]*"|\[[^]]*]|\w+)', source))
        start, end = draw(st.sampled_from([value.span() for value in values]))
        source = source[:start] + draw(st.sampled_from(TOML_VALUES)) + source[end:]
    data = source.encode(draw(st.sampled_from(["utf-8", "utf-8", "utf-16", "utf-8-sig"])))
    return draw(inputs.torn(data)) if draw(st.integers(0, 3)) == 3 else data


@fuzz(100)
@given(rulebooks() | st.binary(max_size=30))
def test_a_rulebook_is_refused_in_one_printable_line_or_can_be_played(data):
    try:
        rules = rulebook(as_text(data), check_edges=False)
    except (RulebookError, KeyError) as error:  # KeyError: `extends` names none of the harness's rulebooks.
        assert str(error).isprintable()
        assert isinstance(error, RulebookError) or b"extends" in data.replace(b"\0", b"")
        return
    game = Game(rules, dice_source="fair")
    player = RandomPlayer(game, 0)
    assert any(not isinstance(outcome, Refusal) for _, outcome in [player.step() for _ in range(40)])
    assert game.vault >= 0


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    with Played(folder) as played:
        checked = audit_round(played.store, played.read_models, "shared", 1)
    assert checked.verdict == "verified"
    return folder / "round.json", json.loads(proof.export(checked.record))


def verdict_on(path, data):
    path.write_bytes(data)
    try:
        return proof.verify(path).verdict
    except SetupError as error:
        assert error.status == 2
        return "unreadable"


@fuzz(100)
@given(st.data())
def test_an_export_verifies_only_if_its_events_are_unchanged(export, data):
    path, original = export
    changed = data.draw(inputs.bent(original))
    same = all(json.dumps(changed.get(part)) == json.dumps(original[part]) for part in ("opened", "events"))
    verdict = verdict_on(path, json.dumps(changed).encode())
    assert same or verdict in ("failed", "unreadable")
    assert verdict == "verified" or json.dumps(changed) != json.dumps(original)


@fuzz(120)
@given(st.data())
def test_a_forged_export_with_sound_links_gets_a_verdict_and_can_be_told(export, data):
    """Anyone can work the hashes out again, so the replay itself meets the forged events."""
    path, original = export
    forged = original | data.draw(inputs.bent({part: original[part] for part in ("opened", "events")}))
    link = None
    for event in [forged["opened"], *(forged["events"] if type(forged["events"]) is list else ())]:
        if type(event) is dict:
            version = event.get("version")
            before = forged["links"].get(str(version - 1)) if type(version) is int else None
            event.pop("link", None)
            text = json.dumps(event, separators=(",", ":"), ensure_ascii=False)
            previous = "0" * 64 if link is None else before or link
            link = event["link"] = sha256((previous + text).encode(errors="replace")).hexdigest()
    verdict = verdict_on(path, json.dumps(forged | {"last_link": link}).encode())
    assert verdict == "verified" or json.dumps(forged) != json.dumps(original)
    if verdict != "unreadable":
        assert all(tell(proof.verify(path)))


@fuzz(100)
@given(st.data())
def test_a_damaged_export_gets_a_verdict_or_is_called_unreadable(export, data):
    path, original = export
    text = json.dumps(original).encode()
    damaged = data.draw(inputs.torn(text))
    if verdict_on(path, damaged) == "verified":
        assert json.loads(damaged)["events"] == original["events"]


@pytest.mark.parametrize("command", ["verify", "edges"])
@pytest.mark.parametrize("shape", ["nested", "endless"])
def test_a_huge_or_deeply_nested_file_is_refused_under_a_cap_on_memory(tmp_path, command, shape):
    path = tmp_path / "hostile.toml"
    with path.open("wb") as file:
        file.write(b"[" * 2**20 if command == "verify" else b"a = " + b"[" * 30_000)
        if shape == "endless":
            file.truncate(4 * MEMORY_CAP)  # A hole: it takes no room on the disk.
    cap = (MEMORY_CAP, MEMORY_CAP)
    run = run_craps(command, path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, cap))
    assert (run.returncode, run.stderr.count("\n")) == (2, 1), run.stderr
    assert re.search("nested|large|TOML", run.stderr)


@fuzz(100)
@given(inputs.torn(b"ab" * 32 + b"," + b"cd" * 32))
def test_keys_are_whole_or_are_refused_without_being_quoted(data):
    try:
        keys = parse_keys(data.decode(errors="surrogateescape"), "CRAPS_SEED_KEY")
    except SetupError as error:
        assert "abab" not in str(error)
        assert "cdcd" not in str(error)
    else:
        assert {len(key) for key in keys.values()} == {32}


@fuzz(100)
@given(
    inputs.torn(
        b"postgresql://craps:{}@127.0.0.1:1/craps?sslmode=disable", st.binary(max_size=2) | inputs.TOKENS
    )
)
def test_a_bad_database_url_is_a_plain_error(tmp_path, data):
    url = data.replace(b"\0", b"").decode(errors="surrogateescape").replace("{}", "secret")
    refusing = patch.object(psycopg, "connect", side_effect=psycopg.OperationalError("no connection is made"))
    with refusing, pytest.raises((SetupError, StoreError)):
        open_store(tmp_path, url)


SERVE = Command(serve_command.serve)
VARIABLES = [option.envvar for option in SERVE.params if option.envvar]
SETTINGS = inputs.TEXTS.filter(lambda text: not {"\0", "\ud800"} & set(text)) | st.sampled_from(
    [
        "nan",
        "inf",
        "1e999",
        "-0",
        "65536",
        "0x10",
        "1_0",
        "relay,",
        "commands,x",
        "DEBUG",
        "_INBOX.>",
        "\udcff",
    ]
)


@fuzz(60)
@given(st.dictionaries(st.sampled_from(VARIABLES), SETTINGS, min_size=1, max_size=2))
def test_a_setting_is_bad_usage_or_is_within_its_range(environment):
    # Nothing is started, and no address is tried.
    with (
        patch.object(bootstrap, "serve") as started,
        patch.dict(os.environ, dict.fromkeys(VARIABLES, "") | environment),
        pytest.raises(SystemExit) as ended,
    ):
        SERVE.main([], "craps serve")
    assert ended.value.code == (0 if started.called else 2)
    if started.called:
        (settings,) = started.call_args.args
        assert 0 < settings.port < 2**16
        assert settings.roles
        assert settings.queue_limit > 0
        assert 0 <= (settings.stream.max_age_days or 0) * 86_400 * 10**9 < 2**63
