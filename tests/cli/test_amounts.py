"""Whole numbers as people type them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from craps.services.people.money import TypingError, parse_amount

THOUSANDS = ["1000", "1,000", "1_000", "1 000", "1\xa0000", "1\u202f000", "1'000", "1,000.00", "1.000,00"]


@pytest.mark.parametrize("text", [*THOUSANDS, "1000.000", " +1000\r\n", "01000", "\uff11\uff10\uff10\uff10"])
def test_a_thousand(text):
    assert parse_amount(text) == 1000


def test_other_plain_forms():
    forms = {"10.0": 10, "1.00": 1, "0.000": 0, "\u22125": -5, "1.000.000": 10**6, "1,00,000": 10**5}
    assert {text: parse_amount(text) for text in forms} == forms


@given(st.integers(-(10**15), 10**15))
def test_what_we_print_is_read_back(amount):
    assert parse_amount(f"{amount:,}") == amount


@pytest.mark.parametrize("text", ["1.000", "-25.000", "1.500", "1,5", "10,00", "1000,000", "0,100"])
def test_two_readings_are_refused(text):
    with pytest.raises(TypingError, match="ambiguous"):
        parse_amount(text)


@pytest.mark.parametrize(
    "text", ["", "-", "10.5", "1e3", "10\xb2", "$5", "1 0", "1,000.5", "1,000 000", "9" * 5000]
)
def test_anything_else_is_refused(text):
    with pytest.raises(TypingError):
        parse_amount(text)


def test_the_command_line_reads_amounts_so(craps):
    assert "ambiguous" in craps("deposit typist 1.000", status=2).err
    assert "balance 1,000" in craps("deposit typist 1,000").out
    assert "balance 1,010" in craps("deposit typist 10.0").out
    assert "ambiguous" in craps("open typed vault 5,000 --max-bet 2.000", status=2).err
    assert "minimum" in craps("tables --limit 0", status=2).err
