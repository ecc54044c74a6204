"""What people read is in the store's currency. Flags and JSON stay in whole units."""

import json

import pytest

from craps.services.cli.play.session import Session
from craps.services.people.money import TypingError, parse_money
from craps.services.testing import Sandbox
from tests.cli.test_play import screen


@pytest.fixture(scope="module")
def backend():
    with Sandbox("--currency", "EUR", test_controls=True) as backend:
        yield backend


@pytest.fixture
async def played(backend):
    """Ann types a bet as the screen shows money, and loses it."""
    async with backend.client() as client:
        await client.operator("main").open("vault", 1_000_000)
        await client.cashier("ann").deposit(123_456)
        await client.next_dice("main", (3, 4))
        session = Session(client, "ann", "main")
        await session.sit_down()
        await session.do("field 12.5 r")
    return screen(session)


def test_every_command_shows_money_alike(craps, played, backend):
    assert "ann has 1,222.06 EUR" in played
    assert "field of 12.50 loses" in played
    for line, shown in {
        "deposit ann 44": "ann deposits 0.44 balance 1,222.50 EUR",
        "player-limit ann loss day 5000": "is 50.00",
        "bankroll ann": "balance 1,222.50",
        "health": "EUR with 2 decimals",
        "health --json": '"currency": "EUR", "decimals": 2',
        "vault main": "busts 0 currency EUR",
        "table main": "limits 0.01 to 100.00 vault 10,012.50",
        "tables": "0.01 100.00 10,012.50",
        "rounds ann": " 1 12.50 0.00 -12.50",
        "table-rounds main": " 1 12.50 0.00 -12.50",
        "statement ann": "-12.50 1,222.06",
        "vault-statement main": "bets 12.50 on field",
        "protection ann": "loss day 50.00 12.50",
        "protections": "loss 50.00 a day",
        "tail --player ann --durable euros --limit 1": "ann deposits 1,234.56",
        "stats": "all 1 12.50 12.50",
        f"stats --nats {backend.url}": "all 1 12.50 12.50",
        "risk --table main": "bust with 10,012.50 EUR",
        "risk vault --kind pass_line": "pass_line 16,200.00",
        "risk vault --kind pass_line --json": '"vault_needed": 1620000',
        "books": "1,235.00",
        f"books --nats {backend.url}": "1,235.00",
    }.items():
        assert shown in " ".join(craps(line).out.split()), line
    assert json.loads(craps("bankroll ann --json").out)["balance"] == 122_250


@pytest.mark.parametrize("amount", ["10.00", "1,000.00", "1.000,00"])
def test_an_amount_typed_as_it_is_shown_is_not_taken_for_units(craps, amount):
    assert "give whole units" in craps(f"deposit bob {amount}", 2).err
    assert "unknown_player" in craps("bankroll bob", 1).err


def test_at_the_table_an_amount_is_typed_as_it_is_shown():
    typed = ("10", "10.5", "0.05", "1,000.50", "1.000.000")
    assert [parse_money(text, 2) for text in typed] == [1000, 1050, 5, 100_050, 100_000_000]
    for text in ("1.005", "10,50", ".", "1.2.3", "1.²"):
        with pytest.raises(TypingError):
            parse_money(text, 2)
