import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.simulation.disasters import DISASTERS
from tests.simulation.faults import RATES
from tests.simulation.plants import PLANTS
from tests.simulation.world import simulate
from tests.support.play import RULEBOOKS

SEEDS = 100
RARE_PATHS = (
    "append conflict",
    "append with the others locked out",
    "backup restored with no word to the workers",
    "batch of several",
    "batch refused by the stream",
    "batch torn",
    "ClockRestarted: outage",
    "commits lost under running workers",
    "event recovered",
    "loss accepted",
    "rebuild finished",
    "refusal checked",
    "reply: id_reused",
    "reply: internal",
    "reply: replayed",
    "reply: unavailable",
    "roll by the house",
    "RoundEnded: expired",
    "RoundEnded: reseeded",
    "RoundEnded: voided",
    "segment pruned",
    "snapshot loaded",
    "stream found ahead of the store",
    "TableClosed",
    "VaultBusted",
)


def command(*args, hash_seed="0"):
    return subprocess.run(
        [sys.executable, "-m", "tests.simulation", *args],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": hash_seed},
        capture_output=True,
        text=True,
        check=False,
    )


def test_every_promise_holds_while_every_fault_strikes():
    counts = Counter()
    for seed in range(SEEDS):
        result = simulate(seed)
        assert not result.failure, f"python -m tests.simulation --seed {seed}\n{result.failure}"
        counts.update(result.counts)
    disasters = [disaster.__name__.replace("_", " ") for disaster in DISASTERS]
    wanted = [*RATES, *disasters, *RARE_PATHS, *(f"table of {name}" for name in RULEBOOKS)]
    assert [name for name in wanted if not counts[name]] == [], "these never happened"


def test_a_seed_always_gives_the_same_trace_and_no_other_seed_does():
    first, again = ([simulate(seed) for seed in order] for order in (range(6), reversed(range(6))))
    assert first == again[::-1]
    assert len({result.trace for result in first}) == len(first)


def test_a_trace_is_the_same_in_another_process_with_other_string_hashes():
    for hash_seed in ("1", "2"):
        assert f"Trace: {simulate(7).trace}" in command("--seed", "7", hash_seed=hash_seed).stdout


@pytest.mark.parametrize("name", PLANTS)
def test_a_planted_fault_is_caught_by_the_check_that_is_meant_for_it(name, monkeypatch):
    plant = PLANTS[name]
    if plant.needs:  # Only to find it in fewer seeds.
        monkeypatch.setattr("tests.simulation.world.DISASTERS", [plant.needs])
    for seed in range(300):
        with plant.patch():
            caught = simulate(seed, wallet=plant.wallet).rule in plant.rules
        if caught:
            assert not simulate(seed, wallet=plant.wallet).failure, "the seed fails with nothing planted"
            return
    pytest.fail("no seed caught it")


def test_a_failure_prints_the_command_that_reproduces_it():
    run = command("--seeds", "4", "--jobs", "1", "--plant", "skip-the-receipt-check")
    assert run.returncode == 1
    complaint, advice = run.stdout.splitlines()[:2]
    again = command(*advice.partition("python -m tests.simulation ")[2].split())
    assert again.returncode == 1
    assert complaint in again.stdout
