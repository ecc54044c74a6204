from contextlib import ExitStack
from itertools import combinations_with_replacement

import pytest

from craps.services.store import opened
from tests.back_office.play import MARKUP, evening, projected
from tests.projections.conftest import craps, played, stored  # noqa: F401
from tests.store.house import PASS_LINE, House


@pytest.fixture
def read(tmp_path_factory):
    """Stores a casino's play in SQLite, and gives a reader of the read models."""
    with ExitStack() as stack:

        def read(casino):
            pair = stack.enter_context(opened(tmp_path_factory.mktemp("store"), None, create=True))
            return stack.enter_context(projected(pair, casino.again()))

        yield read


@pytest.fixture(scope="session")
def evening_data(tmp_path_factory):
    """The data folder of an evening's play, with markup in a label and a reason."""
    folder = tmp_path_factory.mktemp("evening")
    with opened(folder, None, create=True) as (store, _):
        evening(380, {"district": MARKUP}, MARKUP).save(store)
    return folder


@pytest.fixture(scope="session")
def dispute(tmp_path_factory):
    """Robert's roll pays one of ann's bets at a shared table, and staff correct and freeze her."""
    staff = {"actor": "samantha"}
    hops = [
        {"kind": "hop", "amount": 1, "dice": dice} for dice in combinations_with_replacement(range(1, 7), 2)
    ]
    with House(tmp_path_factory.mktemp("dispute")) as house:
        house.must("operator.t.open", rulebook="american", vault=100_000, rules={"betting_seconds": 0})
        for player in ("robert", "ann"):
            house.must(f"cashier.{player}.deposit", amount=1000, **staff)
            house.must(f"player.{player}.t.join")
        house.must("cashier.ann.set_limit", kind="loss", period="day", amount=500)
        house.must("player.ann.t.bet", id="anns-bet", bets=hops)
        house.must("player.robert.t.roll", id="his-roll", actor="his-app", bets=PASS_LINE)
        house.must(
            "operator.t.adjust", id="case-44", player="ann", round=1, amount=-5, reason="overpaid", **staff
        )
        house.must("cashier.ann.freeze", id="case-44", reason="laundering", **staff)
        house.must("cashier.ann.unfreeze")
        house.must("cashier.ann.exclude", until="2099-06-01")
        house.read_models.catch_up(house.store)
        yield house
