"""A long seeded run: every bet's hold against its exact edge, and what the folds cost.

    python -m benchmarks.analytics [--rolls 1000000] [--rulebook american]

The deciders play with the product's own fair dice, and the real read models answer. Exits with 1 if a bet is
four standard deviations out, or the dice fail a test.
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from craps.domain import commands as cmd
from craps.domain.events import BetSettled
from craps.domain.table.rolling import line_bettors
from craps.projections.analytics import dice_health, stats, vault_history
from craps.projections.model import Batch
from craps.projections.projector import BATCH_EVENTS, Watermark
from craps.services.features.back_office.analytics import UNUSUAL_Z
from craps.services.features.back_office.report import every_group
from craps.services.store import ReadModelStore, opened
from tests.support.play import Game

MODELS = (stats.MODEL, dice_health.MODEL, vault_history.MODEL)
STAKE = 60


def play(rulebook, rolls, seed):
    """Batches of events. The shooter keeps a line bet, and now and then adds some of all the others."""
    game, pick = Game(rulebook, dice_source="fair", vault=10**12), random.Random(seed)
    shooter, rules = game.player("ann", 10**12), game.table.rules
    line = (cmd.Wager("pass_line", STAKE),)
    for roll in range(rolls):
        layout = next(iter(game.table.layouts.values()), None)
        if layout is None or (layout.point is None and not line_bettors(rules, layout)):
            shooter.do(cmd.PlaceBets, line)
        if pick.random() < 0.125:
            (layout,) = game.table.layouts.values()
            wagers = [
                cmd.Wager(offer.kind, min(STAKE, offer.most), offer.number, offer.dice)
                for offer in game.allowed("ann")
                if pick.random() < 0.3 and not layout.find("ann", offer.kind, offer.number, offer.dice)
            ]
            if wagers:
                shooter.do(cmd.PlaceBets, tuple(wagers))
        shooter.roll(client_seed=str(seed))
        if len(game.events) >= BATCH_EVENTS or roll == rolls - 1:
            yield Batch(game.events + game.account_events, lambda _: rules)
            game.events, game.account_events = [], []


def by_number(event):
    """As if each number had a player of its own, so that `stats` can tell place 6 from place 4."""
    if type(event) is not BetSettled:
        return event
    on = "-".join(map(str, event.dice)) if event.dice else event.number or event.point
    is_line = event.kind in ("pass_line", "dont_pass", "come", "dont_come")  # Its number is its luck.
    return replace(event, player=str(on) if on and not is_line else "any")


def run(rulebook, rolls, seed=1):
    """Each bet's figures, the dice's health, and each fold's CPU microseconds an event."""
    seconds, events, at = Counter(), 0, Watermark()
    with tempfile.TemporaryDirectory() as folder, opened(Path(folder), None, create=True) as (store, every):
        read_models = ReadModelStore(every.database, MODELS)
        read_models.prepare(store)
        for played in play(rulebook, rolls, seed):
            batch, changes = replace(played, events=[*map(by_number, played.events)]), {}
            for model in MODELS:
                started = time.process_time()
                changes[model.name] = list(model.fold(batch))
                seconds[model.name] += time.process_time() - started
            events += len(batch.events)
            assert read_models.commit(changes, at, at := Watermark(events))
        with read_models.reading() as reader:
            bets = list(every_group(reader, stats.AskStats(), "kind", "player"))
            dice = dice_health.dice(reader, dice_health.AskDice())
    return bets, dice, {name: spent / events * 1e6 for name, spent in seconds.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rolls", type=int, default=1_000_000)
    parser.add_argument("--rulebook", default="american")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    bets, dice, costs = run(options.rulebook, options.rolls, options.seed)
    print(f"{'bet':22}{'decisions':>10}{'hold':>9}{'expected':>9}{'z':>6}")
    for bet in (bets := [bet for bet in bets if bet.bets]):
        name = f"{bet.kind} {bet.player}".removesuffix(" any")
        print(f"{name:22}{bet.bets:10,}{bet.hold:9.2%}{bet.expected_hold:9.2%}{bet.z:+6.1f}")
    furthest = max(abs(bet.z) for bet in bets)
    spread = (sum(bet.z**2 for bet in bets) / len(bets)) ** 0.5
    print(f"\n{dice.rolls:,} rolls, {sum(bet.bets for bet in bets):,} decisions of {len(bets)} bets")
    print(f"largest |z| {furthest:.2f}, root mean square of z {spread:.2f}")
    print(f"dice: faces p {dice.faces.p:.3f}, totals p {dice.totals.p:.3f}, pairs p {dice.pairs.p:.3f}")
    print("folds, CPU µs an event:", ", ".join(f"{name} {cost:.2f}" for name, cost in costs.items()))
    raise SystemExit(int(furthest >= UNUSUAL_Z or dice.verdict != "ok"))


if __name__ == "__main__":
    main()
