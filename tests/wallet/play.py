"""Play at a backend with a wallet."""

from craps.services.followers.relay.outbox import StreamError
from craps.services.runtime.clock import now
from craps.services.store import opened
from craps.services.store.identity import StoreMode
from craps.services.store.keyring import Keyring
from tests.store.house import House, until

FIELD = [{"kind": "field", "amount": 10}]
LINE = [{"kind": "pass_line", "amount": 10}]
WALLET = {"wallet": True, "test_controls": True}


def with_a_wallet(data, db=None):
    """A new store, for a worker that has the settings WALLET."""
    data.mkdir()
    with opened(data, db, create=True) as (store, _):
        Keyring(data, None).unlock(store, now(), StoreMode(test=True, wallet=True))
    return House(data, db)


async def full(*_):
    """In place of a stream's `publish`."""
    raise StreamError("JetStream is full")


def tap(caller, player, table, dice, bets=FIELD):
    caller.must(f"test.{table}.next_dice", dice=[dice])
    return caller.command(f"player.{player}.{table}.roll", bets=bets)


def pending(caller, player):
    return [one for one in caller.ask("wallet_pending", limit=1000)["pending"] if one["player"] == player]


def settle(caller, player):
    until(lambda: not pending(caller, player))
