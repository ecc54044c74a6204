import pytest

from craps.domain.errors import Refusal
from craps.projections.zones import TimeError, zone_named
from craps.services.cli.command import period_of
from craps.services.messages.books import AskBooks
from craps.services.people.times import read_span, show_period, show_time

NOW = "2026-12-22T23:30:00.000000Z"  # Already the 23rd in Rome.


def utc(text):
    return f"{text}:00.000000Z"


@pytest.mark.parametrize(
    "text",
    [
        *("2026-12-22", "2026/12/22", "20261222", "22 Dec 2026", "22-DEC-2026", "December 22nd, 2026"),
        *("Tue, 22 Dec 2026", "22/12/2026", "12/22/2026", "22.12.2026", "yesterday", "2026-W52-2"),
        *(" 22\u00a0Dec\u00a02026\n", "\u200e2026\u201112\u201122", "２０２６-１２-２２", "2026-12-22+01:00"),
    ],
)
def test_a_day_however_it_is_written(text):
    assert read_span(text, "europe/rome", NOW) == (utc("2026-12-21T23:00"), utc("2026-12-22T23:00"), "day")


@pytest.mark.parametrize(
    "text",
    [
        *("2026-12-22 14:30", "2026-12-22T14:30:00", "22 Dec 2026, 2:30\u202fPM", "yesterday at 14:30"),
        *("2026-12-22T13:30Z", "2026-12-22 19:00 +05:30", "20261222T133000Z", "2026-12-22 13:30:00 UTC"),
        "2026-12-22T08:30:00.000000000-0500",
    ],
)
def test_a_moment_however_it_is_written(text):
    assert read_span(text, "Europe/Rome", NOW).start == utc("2026-12-22T13:30")


@pytest.mark.parametrize(
    ("text", "tz", "start", "end"),
    [
        ("2026-12", "Asia/Kolkata", "2026-11-30T18:30", "2026-12-31T18:30"),
        ("last month", "UTC", "2026-11-01T00:00", "2026-12-01T00:00"),
        ("Sept 2026", "-3", "2026-09-01T03:00", "2026-10-01T03:00"),
        ("2026-03-29", "Europe/Rome", "2026-03-28T23:00", "2026-03-29T22:00"),
        ("2026-10-25", "Europe/Rome", "2026-10-24T22:00", "2026-10-25T23:00"),
        ("2026-03-08", "America/Havana", "2026-03-08T05:00", "2026-03-09T04:00"),  # It has no midnight.
        ("2026-11-01", "America/Havana", "2026-11-01T04:00", "2026-11-02T05:00"),  # It has two.
    ],
)
def test_periods_follow_the_zone(text, tz, start, end):
    assert read_span(text, tz, NOW)[:2] == (utc(start), utc(end))


@pytest.mark.parametrize(
    ("text", "tz", "cause"),
    [
        ("03/04/2026", "UTC", "2026-04-03 .day first. or 2026-03-04"),
        ("22/12/26", "UTC", "four digits"),
        ("22 Dec", "UTC", "four digits"),
        ("2101011200000", "UTC", "write it as"),
        ("2026-02-30", "UTC", "day"),
        ("Mon 22 Dec 2026", "UTC", "Tuesday"),
        ("2026-12-22 14:30 IST", "UTC", "write it as"),
        ("", "UTC", "write it as"),
        ("2026-03-29 02:30", "Europe/Rome", "does not exist"),
        ("2026-10-25 02:30", "Europe/Rome", r"twice.*\+02:00 or .*\+01:00"),
        ("0001-01-01", "Asia/Tokyo", "outside the calendar"),
        ("today", "Rome", "Europe/Rome"),
        ("today", "EST", "America/New_York"),
        ("today", "../etc/passwd", "not a time zone"),
    ],
)
def test_what_has_no_one_meaning_is_refused(text, tz, cause):
    with pytest.raises(TimeError, match=cause):
        read_span(text, tz, NOW)


def test_what_is_shown_reads_back():
    for moment in ("2026-10-24T23:30", "2026-10-25T00:30", "2026-10-25T01:30", "2026-10-25T02:30"):
        assert read_span(show_time(utc(moment), "Europe/Rome"), "Europe/Rome").start == utc(moment)
    assert (
        show_period(utc("2026-12-21T23:00"), None, "europe/rome") == "from 2026-12-22 00:00:00 (Europe/Rome)"
    )


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("2026-12-22", "22 Dec 2026"), "use --day"),
        (("2026-12-23", "2026-12-22"), "is after --to"),
        ((None, None, "2026-12"), "is a month"),
        (("2026-12-01", None, "today"), "one period"),
    ],
)
def test_flags_that_name_no_period_get_a_message(flags, cause, capsys):
    with pytest.raises(SystemExit) as stopped:
        period_of("UTC", *flags)
    assert stopped.value.code == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "advice"),
    [("CEST", "give one such as"), ("Rome", "mean Europe/Rome"), ("Europe/Roma", "mean Europe/Rome")],
)
def test_an_unknown_zone_is_not_taken_for_one_that_is_hours_away(name, advice):
    with pytest.raises(TimeError, match=advice):
        zone_named(name)


@pytest.mark.parametrize(
    "text",
    ["today 10:00", "13/04/2026", "22 Dec 2026", "20261222", "2026-W52-2", "2026-12", "2026-02-30", ""],
)
@pytest.mark.parametrize("field", ["start", "end", "day"])
def test_the_wire_takes_no_spelling_that_is_only_for_people(field, text):
    with pytest.raises(Refusal, match="must be a date"):
        AskBooks(**{field: text}).period()


@pytest.mark.parametrize(
    ("field", "text", "start"),
    [
        ("start", "2026-12-22", "2026-12-21T23:00"),
        ("start", "2026-12-22T14:30:00", "2026-12-22T13:30"),
        ("start", "2026-12-22t14:30:00.000000000z", "2026-12-22T14:30"),
        ("start", "2026-12-22 14:30:00+05:30", "2026-12-22T09:00"),
        ("day", "2026-12-22", "2026-12-21T23:00"),
        ("month", "2026-12", "2026-11-30T23:00"),
    ],
)
def test_the_wire_takes_a_date_or_an_rfc_3339_time(field, text, start):
    assert AskBooks(**{field: text}, tz="Europe/Rome").period()[0] == utc(start)
