"""python -m tests.simulation [--seeds N] [--from S] [--seed S] [--jobs N] [--plant NAME] [--wallet]"""

import argparse
import os
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial

from tests.simulation.faults import RATES
from tests.simulation.plants import PLANTS
from tests.simulation.world import simulate

MAX_FAILURES_SHOWN = 10


def run_seed(plant, wallet, seed, show=None):
    with PLANTS[plant].patch() if plant else nullcontext():
        return simulate(seed, show, wallet=wallet)


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def arguments():
    parser = argparse.ArgumentParser("python -m tests.simulation", description="Run workers under faults.")
    parser.add_argument("--seeds", type=positive, default=2000, metavar="N", help="how many (default 2000)")
    parser.add_argument("--from", type=int, default=0, dest="first", metavar="S", help="the first seed")
    parser.add_argument("--seed", type=int, metavar="S", help="run only this seed, and print its trace")
    parser.add_argument("--jobs", type=positive, default=os.cpu_count(), metavar="N", help="processes to use")
    parser.add_argument(
        "--plant", choices=PLANTS, metavar="NAME", help=f"break the code: {', '.join(PLANTS)}"
    )
    parser.add_argument("--wallet", action="store_true", help="give every seed an outside wallet")
    return parser.parse_args()


def results(options):
    if options.seed is not None:
        yield run_seed(options.plant, options.wallet, options.seed, print)
        return
    seeds = range(options.first, options.first + options.seeds)
    with ProcessPoolExecutor(options.jobs) as pool:
        yield from pool.map(partial(run_seed, options.plant, options.wallet), seeds, chunksize=10)


def main():
    options, started = arguments(), time.monotonic()
    counts, broken, ran = Counter(dict.fromkeys(RATES, 0)), Counter(), 0
    for ran, result in enumerate(results(options), 1):
        counts.update(result.counts)
        if result.failure:
            broken[result.rule] += 1
            if broken.total() <= MAX_FAILURES_SHOWN:
                again = f"--seed {result.seed}" + (f" --plant {options.plant}" if options.plant else "")
                again += " --wallet" * options.wallet
                print(f"Seed {result.seed} failed. {result.failure[:1500]}")
                print(f"  Run it again: python -m tests.simulation {again}", flush=True)
        if ran % 1000 == 0:
            print(f"{ran:,} seeds, {broken.total()} failed", file=sys.stderr)
    for name in sorted(counts, key=str.lower):
        print(f"{counts[name]:>12,}  {name}")
    if options.seed is not None:
        print(f"Trace: {result.trace}")
    rules = "".join(f"; {rule}: {times}" for rule, times in broken.most_common())
    print(f"{ran:,} seeds in {time.monotonic() - started:.0f} s, {broken.total()} failed{rules}")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
