"""Pass line rolls a second with no bus or store: our deciders beside crapssim, on the same fixed dice."""

import random
import time
from statistics import median

from craps.domain import commands as cmd
from craps.domain.account import state as accounts
from craps.domain.decider import TABLE, Context
from craps.domain.dice import SeedOrigin, Seeds
from craps.domain.postings import bankroll_changed, movements
from craps.domain.table.operating import open_table
from craps.domain.table.state import Table, evolve
from craps.services.people.rulebook_files import load_rulebooks

NOW = "2030-01-01T00:00:00.000000Z"
BANKROLL = 10**9


def ours(throws):
    """Every command is built and decided, and its events change the table and the account."""
    opening = cmd.OpenTable("vault", BANKROLL, dice_source="dealer", id="1")
    opened, funded = open_table(opening, Context(NOW, table="t", rulebooks=load_rulebooks()))
    table, account = Table.opened(opened), accounts.Account("ann", opened=True, balance=BANKROLL)
    evolve(table, funded)
    seeds = Seeds({}, SeedOrigin("", "", ""))

    def play(command):
        events = TABLE.decide(command, table, Context(NOW, None, seeds, account))
        for event in events:
            evolve(table, event)
        for movement in movements(events).values():
            accounts.evolve(account, bankroll_changed(account, movement, events[-1]))

    started = time.process_time()
    for dice in throws:
        if not table.layouts:
            play(cmd.PlaceBets((cmd.Wager("pass_line", 10),), id="1"))
        play(cmd.ReportRoll(dice, "ann", id="1"))
    return time.process_time() - started, account.balance + table.at_stake


def crapssim(throws):
    from crapssim import Table
    from crapssim.strategy import BetPassLine

    table = Table()
    player = table.add_player(BANKROLL, BetPassLine(10))
    started = time.process_time()
    table.fixed_run(throws)
    return time.process_time() - started, player.bankroll + player.total_bet_amount


def rolls_a_second(rolls=20_000, turns=61):
    """Ours and crapssim's, as medians of many short turns: they are closer than the machine's drift."""
    chance = random.Random(1)
    throws = [(chance.randint(1, 6), chance.randint(1, 6)) for _ in range(rolls)]
    runs = [(ours(throws), crapssim(throws)) for _ in range(turns)]
    if len({money for pair in runs for _, money in pair}) != 1:
        raise RuntimeError(f"the two played different games: {runs}")
    return tuple(rolls / median(seconds for seconds, _ in side) for side in zip(*runs, strict=True))
