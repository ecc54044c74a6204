"""Events can change: old ones are upcast as they are read, and newer ones stop the reader."""

import pytest
from msgspec import Struct

from craps.services.runtime.clock import now
from craps.services.runtime.settings import Settings
from craps.services.store import UnknownFormatError
from craps.services.store.codec import NO_LINK, EventCodec, follows, link_of
from craps.services.store.database import NewRow
from craps.services.worker.doctor import check_store
from tests.store.house import House, code_of


class Base(
    Struct, frozen=True, tag=lambda name: name.rpartition(".")[2], tag_field="type", omit_defaults=True
):
    version: int


class Who(Struct, frozen=True, omit_defaults=True):
    name: str


class First:
    class Paid(Base, frozen=True):
        sum: int
        by: Who

    class Closed(Base, frozen=True):
        pass

    mapper = EventCodec(Paid | Closed, {})


class Second:
    """A later release renames a field, and adds a field and an event."""

    class Badged(Who, frozen=True):
        badge: int = 0

    class Paid(Base, frozen=True):
        amount: int
        by: "Second.Badged"

    class Closed(Base, frozen=True):
        by: "Second.Badged | None" = None

    class Tipped(Base, frozen=True):
        pass


def rename_sum(fields):
    if "sum" in fields:
        fields["amount"] = fields.pop("sum")


LATER = EventCodec(Second.Paid | Second.Closed | Second.Tipped, {"Paid": [rename_sum]})


def test_an_old_event_is_read_into_todays_struct_and_the_chain_goes_on_from_its_bytes():
    old = First.mapper.to_stored_events("a:ann", [First.Paid(1, 5, Who("ann")), First.Closed(2)], NO_LINK)
    (new,) = LATER.to_stored_events(
        "a:ann", [Second.Paid(3, 6, Second.Badged("bo", 7))], link_of(old[1].state)
    )
    assert [LATER.decode(row.state) for row in (*old, new)] == [
        Second.Paid(1, 5, Second.Badged("ann")),
        Second.Closed(2),
        Second.Paid(3, 6, Second.Badged("bo", 7)),
    ]
    assert (
        LATER.decode_current([old[1].state, new.state] * 70)
        == [Second.Closed(2), LATER.decode(new.state)] * 70
    )
    assert LATER.decode_current([new.state] * 150 + [old[0].state]) is None
    assert follows(old[0].state, NO_LINK) and follows(new.state, link_of(old[1].state))


@pytest.mark.parametrize(
    ("reader", "state", "says"),
    [
        (First.mapper, b'{"type":"Tipped","version":1', "the type 'Tipped'"),
        (First.mapper, b'{"type":"Closed","version":1,"by":{"name":"a"}', "the field 'by'"),
        (
            First.mapper,
            b'{"type":"Paid","version":1,"sum":1,"by":{"name":"a","badge":1}',
            "the field 'by.badge'",
        ),
    ],
)
def test_what_a_later_release_adds_is_never_dropped(reader, state, says):
    state = b'%b,"link":"%b"}' % (state, NO_LINK)
    assert reader.decode_current([state]) is None
    with pytest.raises(UnknownFormatError, match=f"{says}.*upgrade"):
        reader.decode(state)


def test_a_worker_stops_when_a_later_release_upgrades_the_store(tmp_path, db_url):
    with House(tmp_path, db_url) as house:
        house.player()
        with house.store.database.writing() as sql:
            sql.execute("UPDATE store_format SET version = 4")
        with pytest.raises(UnknownFormatError, match=r"format 4.*upgrade"):
            house.store.pulse(now())


@pytest.mark.parametrize(
    ("state", "says"),
    [
        (b"\xff", "unreadable after version 2"),
        (b"[]", "unreadable after version 2"),
        (b'{"type":"EpochStarted","version":3,"at":"x","epoch":"nonsense"}', "unreadable after version 2"),
        (b'{"type":"Sharded","version":3}', "upgrade"),
    ],
)
def test_an_unreadable_row_of_the_stores_own_stream_stops_commands_with_its_cause(tmp_path, state, says):
    with House(tmp_path) as house:
        house.player()
        house.store.append([NewRow("store", 3, "v1.Test", state)])
        assert code_of(house.command("cashier.ann.deposit", amount=1)) == "unavailable"
        assert says in house.engine.trouble
        (found,) = (one for one in check_store(Settings(str(tmp_path))) if one.level == "error")
        assert says in found.text + found.cure
