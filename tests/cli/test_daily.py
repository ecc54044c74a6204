"""The daily commands, against a real backend."""

import asyncio
import json
import re
import subprocess
import sys

import pytest

from craps.domain.events import EVENT_TYPES
from craps.services.cli import remote
from craps.services.cli.api import commands
from craps.services.people.narration import describe
from craps.services.testing import event
from tests.support.servers import CRAPS, free_port, run_craps
from tests.support.tools import CHECKOUT


def bet(backend, player, table, times=1, then_roll=True):
    async def play():
        async with backend.client() as client:
            for _ in range(times):
                await client.player(player, table).bet("field", 10)
                if then_roll:
                    await client.dealer(table).roll((3, 4), player=player)

    asyncio.run(play())


def test_the_manuals_examples_run(craps, backend):
    manual = (CHECKOUT / "docs/command-line.md").read_text()
    lines = "".join(re.findall(r"```sh\n(.*?)```", manual, re.DOTALL)).splitlines()
    assert lines

    async def play():
        async with backend.client() as client:
            await client.player("ann", "main").bet("pass_line", 10)

    for line in lines:
        if line.startswith(
            "craps play"
        ):  # It needs a terminal, so make the moves that the manual goes on from.
            asyncio.run(play())
        else:
            assert craps(line.removeprefix("craps ")).out


def test_a_command_repeated_with_its_id_happens_once(craps):
    first = json.loads(craps("deposit once 70 --json").out)
    again = json.loads(craps(f"deposit once 70 --json --id {first['id']}").out)
    assert again == first | {"replayed": True}
    assert json.loads(craps("bankroll once --json").out)["balance"] == 70
    assert (
        json.loads(craps(f"receipt cashier.once.deposit {first['id']} --json").out)["events"]
        == first["events"]
    )


def test_a_dispute_is_found_corrected_and_shown_with_its_actor(craps, backend, monkeypatch):
    craps("open disputed vault 1000 --dice-source dealer --no-take-down --idle-seconds 900")
    rules = json.loads(craps("table disputed --json").out)["rules"]
    assert (rules["take_down"], rules["idle_seconds"]) == (False, 900)
    craps("deposit dee 100")
    bet(backend, "dee", "disputed", 3)
    bet(backend, "dee", "disputed", then_roll=False)

    def numbers(line):
        return [row["round"] for row in json.loads(craps(f"{line} --json").out)]

    assert numbers("rounds dee --from 2020-01-01") == [1, 2, 3, 4]
    assert numbers("rounds dee --to 2020-01-01") == []
    assert numbers("rounds dee --ended --newest-first --limit 2") == [3, 2]
    assert numbers("rounds dee --open") == numbers("open-rounds disputed") == [4]
    craps("adjust disputed 2 dee -5 --reason 'paid twice' --actor sam --id fix")
    monkeypatch.setattr(remote, "_ROWS_AT_ONCE", 4)
    lines = craps("statement dee").out.splitlines()
    assert len(lines) == 6 + 2
    assert lines[-1].split()[2:] == ["adjust", "disputed", "2", "-5", "55", "sam", "fix"]


def test_users_text_cannot_drive_the_terminal(craps):
    evil = "[red]\x1b[2J\nx"
    outputs = [
        craps(f"open evil vault 5 --label 'a={evil}'") and craps("tables"),
        craps("table evil"),
        craps(f"deposit eve 5 --id e --actor '{evil}'") and craps("statement eve"),
        craps("receipt cashier.eve.deposit e"),
        craps(f"freeze eve --reason '{evil}'"),
        craps("tail --player eve --durable evil --limit 2"),
    ]
    for output in outputs:
        assert r"[red]\x1b[2J\nx" in output.out
        assert "\x1b" not in output.out


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("bankroll nobody", 1, "unknown_player"),
        ("fund nowhere 5", 1, "unknown_table"),
        ("deposit a.b 5", 2, "the player 'a.b'"),
        ("deposit ann 0", 2, "amount"),
        ("deposit ann 5 --id ''", 2, "id"),
        ("withdraw ann", 2, "either an amount or --all"),
        ("open t vault 5 --label x", 2, "NAME=TEXT"),
        ("open t poker 5", 2, "poker"),
        ("limits t 9 1", 2, "above"),
        ("exclude ann soon", 2, "cannot read 'soon'"),
        ("exclude ann 2101011200000", 2, "cannot read"),
        ("exclude ann 01/02/2099", 2, "01/02/2099"),
        ("skim t", 2, "either an amount or --all"),
        ("set-labels t", 2, "either the labels or --none"),
        ("set-labels t a=1 a=2", 2, "given twice"),
        ("next-dice t 3-7", 2, "two faces"),
        ("tail --after x", 2, "needs --durable"),
        ("health --namespace a.b", 2, "a namespace is"),
        ("rounds ann --from tuesday", 2, "must be a date"),
        ("risk --table caf\udce9", 2, "is not text"),
        ("receipt nonsense 1", 2, "unknown role"),
        ("health --nats-creds /nonexistent", 2, "there is no file"),
        ("tail --table a --player b", 2, "not both"),
        ("play ann main", 2, "needs a terminal"),
    ],
)
def test_a_failure_is_one_line_that_names_its_cause(craps, line, status, cause):
    failed = craps(line, status)
    assert (failed.out, failed.err.count("\n")) == ("", 1)
    assert cause in failed.err


def test_rounds_at_a_misspelt_table_are_no_empty_list(craps):
    craps("deposit speller 5")
    craps("open spelt vault 5")
    assert craps("rounds speller --table spelt").out == "none\n"
    assert "unknown_table" in craps("rounds speller --table spelled", 1).err


def test_health_shows_the_mark_of_a_test_store(craps):
    assert json.loads(craps("health --json").out) == {"ok": True, "test": True}
    assert "test store" in craps("health").out


def test_a_script_gets_a_refusal_as_json(craps):
    assert json.loads(craps("withdraw nobody 1 --json", 1).out)["error"]["code"] == "unknown_player"


def test_with_no_server_there_is_one_line_that_says_what_to_do(craps, nats_server):
    failed = craps(f"health --timeout 0.2 --nats 127.0.0.1:{free_port()}", 1)
    assert re.fullmatch(r"craps: cannot connect to NATS at \S+: start `craps serve`.*\n", failed.err)
    failed = craps(f"deposit ann 5 --id mine --timeout 0.3 --nats {nats_server.url}", 1)
    assert re.fullmatch(r"craps: the outcome is unknown \(.*\): run it again with --id mine\n", failed.err)


def test_on_a_terminal_closing_a_table_asks_first(craps, monkeypatch):
    craps("open kept vault 5")
    sys.stdin.write("n\n")
    sys.stdin.seek(0)
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    craps("close kept", 1)
    assert json.loads(craps("vault kept --json").out)["status"] == "open"
    assert "closes" in craps("close kept --yes").out


def test_on_a_terminal_adjust_shows_earlier_corrections_and_asks_about_a_stranger(
    craps, backend, monkeypatch
):
    craps("open asked vault 1000 --dice-source dealer")
    for player in ("played", "stranger"):
        craps(f"deposit {player} 100")
    bet(backend, "played", "asked")
    assert craps("adjust asked 1 stranger 1 --reason 'by a script\u202e' --actor sam").err == ""
    sys.stdin.write("n\n")
    sys.stdin.seek(0)
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    assert "by sam: +1 for stranger (by a script\\u202e)" in craps("adjust asked 1 played 5 --reason r").err
    assert "stranger did not play in round 1" in craps("adjust asked 1 stranger 50 --reason r", 1).err
    craps("adjust asked 1 stranger 20 --reason r --yes")
    assert json.loads(craps("bankroll stranger --json").out)["balance"] == 121


def test_an_exclusion_is_read_in_the_zone_that_is_given(craps):
    craps("deposit roman 1")
    craps("exclude roman '8 Aug 2099' --tz Europe/Rome")
    assert json.loads(craps("protection roman --json").out)["excluded_until"].startswith("2099-08-07T22:00")


def test_a_tail_of_an_unknown_table_says_so_and_waits_for_it(craps, backend):
    command = [*CRAPS, "tail", "--table", "unopened", "--limit", "1", "--nats", backend.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as tail:
        try:
            assert "Waiting" in tail.stderr.readline()
            assert "no table" in tail.stderr.readline()
            craps("open unopened vault 1")
            assert "opens" in tail.communicate(timeout=60)[0]
        finally:
            tail.kill()


def test_a_durable_tail_goes_on_where_it_stopped(craps):
    for amount in (1, 2):
        craps(f"deposit tailed {amount}")
    lines = [craps("tail --player tailed --durable tailed --limit 1 --json").out for _ in range(2)]
    assert [json.loads(line)["data"]["amount"] for line in lines] == [1, 2]


def test_every_event_has_its_words():
    for kind in EVENT_TYPES:
        given = {"dice": (1, 2)} if kind.__name__ == "DiceRolled" else {}
        assert " " in describe(event(kind, **given)), kind


def test_the_demo_shows_a_bust_an_expiry_and_an_audit_and_leaves_nothing_behind(tmp_path):
    (temporary := tmp_path / "tmp").mkdir()
    elsewhere = {"CRAPS_DATA": tmp_path / "real", "CRAPS_NATS": f"127.0.0.1:{free_port()}"}
    done = run_craps("demo", env={"TMPDIR": temporary, **elsewhere}, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    for shown in (
        "the vault is bust",
        "ends (expired)",
        "the client checked the seed",
        "vaults hold 114,050",
    ):
        assert shown in done.stdout
    assert "verified" in done.stdout.partition("An audit")[2].lower()
    assert list(tmp_path.rglob("*")) == [temporary]


def test_the_api_description_replaces_only_its_own_files(craps, tmp_path):
    (tmp_path / "events.md").write_text("# My notes on craps events")
    assert "events.md" in craps(f"api --write {tmp_path}", 2).err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["# My notes on craps events"]


def test_every_command_takes_a_namespace_and_opens_no_others_store(craps, tmp_path):
    leaves = {path: command for path, command in commands() if not hasattr(command, "commands")}
    assert [path for path, one in leaves.items() if "namespace" not in {p.name for p in one.params}] == []
    assert "has no namespace" in craps(f"backup {tmp_path}/copy --namespace eu", 2).err
    assert list(tmp_path.iterdir()) == []
    assert "no backend is serving in the namespace eu" in craps("health --namespace eu --timeout 0.2", 1).err
    assert craps("edges vault --namespace eu").out


def test_json_has_no_character_that_a_terminal_acts_on(craps):
    reason = "a\u202eb\x1b[2J\x9b\u2028\U000e0041 é"
    craps("deposit jay 1")
    for line in (f"freeze jay --reason '{reason}' --id j --json", "receipt cashier.jay.freeze j --json"):
        out = craps(line).out
        assert out.replace("\n", "").isprintable()
        assert json.loads(out)["events"][0]["reason"] == reason


def test_a_draining_table_says_so(craps):
    craps("open drained vault 5")
    assert "draining" in craps("pause drained --drain").out
    assert re.search(r"status +draining", craps("table drained").out)
    assert re.search(r"drained +draining", craps("tables").out)


@pytest.mark.parametrize(
    ("line", "unwanted"), [("--help", "craps.domain"), ("rules vault", "nats"), ("stats", "nats")]
)
def test_a_command_loads_only_what_it_needs(backend, line, unwanted):
    env = {"PYTHONPROFILEIMPORTTIME": "1", "CRAPS_DATA": backend.data}
    done = run_craps(*line.split(), env=env)
    loaded = done.stderr.split()
    assert (done.returncode, "typer" in loaded, unwanted in loaded) == (0, True, False)


def test_the_verbs_that_the_manual_leaves_out_do_what_they_say(craps, backend):
    async def sit():
        async with backend.client() as client:
            await client.player("vic", "verbs").join()

    craps("open verbs italian 5000 --min-bet 5")
    craps("deposit vic 500")
    asyncio.run(sit())
    for line, said in {
        "fund verbs 300 --from vic": "funded with 300 by vic",
        "skim verbs 300 --to vic": "300 is skimmed from the vault to vic",
        "set-labels verbs owner=sam": "owner=sam",
        "pause verbs": "is paused",
        "resume verbs": "resumes",
        "unseat verbs vic": "vic leaves seat",
        "next-dice verbs 3-4 6-6": "give 3-4, 6-6",
        "advance 1": "it is 20",
        "player-limit vic loss week 150": "limit for a week is 150",
        "player-limit vic loss week --lift": "is lifted from",
        "freeze vic --reason why": "is frozen",
        "unfreeze vic": "is unfrozen",
        "withdraw vic --all": "withdraws 500",
        "close verbs --no-refund": "open bets are forfeited",
    }.items():
        assert said in craps(line).out, line
