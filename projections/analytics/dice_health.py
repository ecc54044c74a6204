"""Whether the dice behave like fair ones: their faces, their totals, and each roll against the one before.

A fold cannot see the roll before its batch, so it keeps the totals on tapes, and the query pairs them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate
from math import erfc, exp, lgamma, log, sqrt
from typing import Annotated, Final, Generic, Literal, TypeVar

from msgspec import Struct, field

from ...domain import events as ev
from ...domain.commands import Name
from ...domain.meanings import means
from ...domain.table.state import unknown_table
from ..model import Appended, Batch, First, Key, Query, Reader, ReadModel, Row, Total
from ..requests import Ask, AskPeriod, CountedFrom, CountedTo, End, Start, Zone
from . import slots

SUSPECT_BELOW: Final = 0.0001
# Fewer would leave cells so thin that the p-value could not be trusted as far out as that.
LEAST_FACES: Final = 120
LEAST_TOTALS: Final = 360
LEAST_PAIRS: Final = 360
# The serial test reads the latest tapes that hold this many rolls, so that its cost has a bound.
SERIAL_ROLLS: Final = 250_000
SERIAL_TAPES: Final = 20_000

WAYS: Final = (1, 2, 3, 4, 5, 6, 5, 4, 3, 2, 1)  # To throw each total from 2 to 12.
BANDS: Final = ((2, 3, 4), (5, 6), (7,), (8, 9), (10, 11, 12))
_BAND_OF: Final = {f"{total:x}": index for index, band in enumerate(BANDS) for total in band}
_DIGITS: Final = "0123456789abc"
_CHUNK_BITS: Final = 11  # Bounds a tape.


class ThrowCountRow(Row):
    relation = "throws"
    indexes = ("(slot)",)
    table_name: Key[str]
    slot: Key[str]
    low: Key[int]
    high: Key[int]
    rolls: Total


class DiceTapeRow(Row):
    """A word for each roll: its total as a hex digit, and at a solo table the player whose dice they were."""

    relation = "dice_tapes"
    indexes = ("(slot, started_at)",)
    table_name: Key[str]
    slot: Key[str]
    chunk: Key[int]
    started_at: First[str]
    rolls: Total
    tape: Appended


def fold(batch: Batch) -> Iterable[Row]:
    tapes: dict[tuple[str, str, int], list[ev.DiceRolled]] = defaultdict(list)
    for event in batch.of(ev.DiceRolled):
        tapes[event.table, slots.quarter_of(event.at), event.version >> _CHUNK_BITS].append(event)
    throws: dict[tuple[str, str, int, int], int] = defaultdict(int)
    for (table, quarter, chunk), rolls in tapes.items():
        solo, day = not batch.rules_of(table).shared, slots.day_of(quarter)
        words = [f"{_DIGITS[roll.total]}{roll.shooter if solo else ''} " for roll in rolls]
        yield DiceTapeRow(table, quarter, chunk, rolls[0].at, len(rolls), "".join(words))
        for (a, b), count in Counter([roll.dice for roll in rolls]).items():
            low, high = (a, b) if a < b else (b, a)  # A dealer may report either first.
            throws[table, quarter, low, high] += count
            throws[table, day, low, high] += count
    for key, count in throws.items():
        yield ThrowCountRow(*key, count)


class AskDice(Ask, frozen=True, kw_only=True):
    table: Annotated[Name | None, means("Only this table's dice.")] = None
    start: Start = field(default=None, name="from")
    end: End = field(default=None, name="to")
    tz: Zone = "UTC"


_Counts = TypeVar("_Counts")
Verdict = Literal["ok", "suspect", "too_little_data"]


class DiceTest(Struct, Generic[_Counts], frozen=True):
    """A chi-square test. `p` is null while there are fewer `samples` than it `needs`."""

    counts: Annotated[_Counts, means("What was seen.")]
    samples: Annotated[int, means("The sum of the counts.")]
    needs: Annotated[int, means("The fewest samples for a verdict.")]
    chi_square: Annotated[float, means("The statistic.")]
    freedom: Annotated[int, means("Its degrees of freedom.")]
    p: Annotated[float | None, means("The chance that fair dice stray this far; null with too few samples.")]
    verdict: Annotated[Verdict, means("`suspect` if `p` is below 0.0001.")]


class DiceHealth(Struct, frozen=True):
    """Chi-square tests of one table's dice, or of all tables' together."""

    table: Annotated[str | None, means("The table asked about; null for all.")]
    rolls: Annotated[int, means("How many rolls were counted.")]
    verdict: Annotated[Verdict, means("`suspect` if any test is.")]
    faces: Annotated[DiceTest[list[int]], means("How often each face from 1 to 6 came up.")]
    totals: Annotated[DiceTest[list[int]], means("How often each total from 2 to 12 came up.")]
    pairs: Annotated[
        DiceTest[list[list[int]]],
        means("Each total (columns) after the one before (rows), in the bands 2-4, 5-6, 7, 8-9 and 10-12."),
    ]
    start: CountedFrom = field(name="from")
    end: CountedTo = field(name="to")


def dice(reader: Reader, ask: AskDice) -> DiceHealth:
    asked = AskPeriod(start=ask.start, end=ask.end, tz=ask.tz)
    period = slots.widened(*asked.period())
    only, params = slots.having(table_name=ask.table)
    if ask.table and not reader.select("SELECT 1 FROM vaults WHERE table_name = ?", ask.table):
        raise unknown_table(ask.table)
    faces, totals = [0] * 6, [0] * 11
    sql = f"""WITH ranges (first_slot, past_slot) AS ({slots.values_of(slots.cover(*period))})
              SELECT low, high, big_sum(rolls) FROM ranges CROSS JOIN throws
              WHERE slot >= first_slot AND slot < past_slot {only} GROUP BY low, high"""
    for low, high, rolls in reader.select(sql, *params):
        faces[low - 1] += rolls
        faces[high - 1] += rolls
        totals[low + high - 2] += rolls
    pairs = _pairs(reader, slots.any_of(slots.quarters(*period)) + only, params)
    tests = (
        _test(faces, sum(faces), LEAST_FACES, *fit(faces, [1] * 6)),
        _test(totals, sum(totals), LEAST_TOTALS, *fit(totals, WAYS)),
        _test(pairs, sum(map(sum, pairs)), LEAST_PAIRS, *independence(pairs)),
    )
    worst_first: tuple[Verdict, ...] = ("suspect", "too_little_data", "ok")
    verdict = min((test.verdict for test in tests), key=worst_first.index)
    return DiceHealth(ask.table, sum(totals), verdict, *tests, *slots.stated(asked))


def _test(counts: _Counts, samples: int, needs: int, statistic: float, freedom: int) -> DiceTest[_Counts]:
    p = chi_square_tail(statistic, freedom) if samples >= needs else None
    verdict: Verdict = "too_little_data" if p is None else "suspect" if p < SUSPECT_BELOW else "ok"
    return DiceTest(counts, samples, needs, round(statistic, 3), freedom, p, verdict)


def chi_square_tail(statistic: float, freedom: int) -> float:
    """The chance of a statistic at least this large. For whole degrees of freedom it is a finite sum."""
    if statistic <= 0:
        return 1.0
    half, odd = statistic / 2, freedom % 2
    powers = (step + odd / 2 for step in range(freedom // 2))
    terms = sum(exp(power * log(half) - half - lgamma(power + 1)) for power in powers)
    return min(1.0, terms + (erfc(sqrt(half)) if odd else 0))


def fit(counts: Sequence[int], ways: Sequence[int]) -> tuple[float, int]:
    """How far the counts are from the proportions of `ways`: the statistic, and its degrees of freedom."""
    unit = sum(counts) / sum(ways)
    cells = zip(counts, ways, strict=True)
    return sum((n - unit * w) ** 2 / (unit * w) for n, w in cells) if unit else 0.0, len(ways) - 1


def independence(counts: Sequence[Sequence[int]]) -> tuple[float, int]:
    """How far a table's columns depend on its rows. Empty rows and columns are left out."""
    rows = [row for row in counts if any(row)]
    columns = [column for column in zip(*rows, strict=True) if any(column)]
    ways = [sum(row) for row in rows]
    return sum((fit(column, ways)[0] for column in columns), 0.0), max(0, len(rows) - 1) * (len(columns) - 1)


def _pairs(reader: Reader, where: str, params: list[object]) -> list[list[int]]:
    latest = f"""FROM dice_tapes WHERE {where}
                 ORDER BY slot DESC, started_at DESC, table_name DESC, chunk DESC LIMIT ?"""
    sizes = [rolls for (rolls,) in reader.select(f"SELECT rolls {latest}", *params, SERIAL_TAPES)]
    wanted = 1 + sum(so_far < SERIAL_ROLLS for so_far in accumulate(sizes[:-1]))
    counts = [[0] * len(BANDS) for _ in BANDS]
    before: dict[str, dict[str, int]] = {}  # By table, then by whose dice.
    tapes = reader.select(f"SELECT table_name, chunk, slot, tape {latest}", *params, wanted)
    for table, _, _, tape in sorted(tapes):
        last = before.setdefault(table, {})
        for word in tape.split():
            band, whose = _BAND_OF[word[0]], word[1:]
            if whose in last:
                counts[last[whose]][band] += 1
            last[whose] = band
    return counts


QUERY = Query("dice", (), AskDice, DiceHealth, dice, also_reads=("vault",))
MODEL = ReadModel("dice_health", 2, (ThrowCountRow, DiceTapeRow), fold, (QUERY,))
