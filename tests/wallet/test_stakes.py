"""The debits behind open bets, with the engine driven in this process."""

import json
import shutil
from contextlib import contextmanager
from functools import partial

import pytest

from craps.services.engine import Engine
from craps.services.features.wallet import house as wallet_house
from craps.services.features.wallet.handlers import wallet_engine
from craps.services.people.rulebook_files import load_rulebooks
from craps.services.store.identity import StoreMode
from tests.audit.house import GameHouse
from tests.audit.test_wallet import send
from tests.wallet.play import FIELD


@contextmanager
def serving(folder):
    folder.mkdir(exist_ok=True)
    with GameHouse(folder, mode=StoreMode(wallet=True)) as house:
        make = partial(Engine, house.store, load_rulebooks(), house.keyring.read, lambda: house.now)
        house.engine = wallet_engine(make, lambda rows: None, 2)
        yield house


def test_a_credit_that_is_lost_and_made_again_has_the_same_ref(tmp_path):
    with serving(tmp_path / "backup") as house:
        house.open("t", "vault", dice_source="dealer")
        send(house, "player.ann.t.bet", bets=FIELD)
    refs = []
    for number, dice in enumerate(([1, 2], [4, 5], [6, 6])):  # The last pays more, so it is another transfer.
        with serving(shutil.copytree(tmp_path / "backup", tmp_path / str(number))) as house:
            send(house, "dealer.t.roll", id=f"roll-{number}", dice=dice, player="ann")
            refs.append(json.loads(list(house.store.stream("a:ann"))[-1])["ref"])
    assert refs[0] == refs[1] != refs[2]


def test_the_stakes_that_are_followed_have_a_limit_until_their_bets_end(tmp_path, monkeypatch):
    monkeypatch.setattr(wallet_house, "MAX_OPEN_STAKES", 2)
    with serving(tmp_path) as house:
        house.open("t", "vault", dice_source="dealer")
        for _ in range(2):
            send(house, "player.ann.t.bet", bets=FIELD)
        with pytest.raises(AssertionError, match="too_many_changes"):
            send(house, "player.ann.t.bet", bets=FIELD)
        send(house, "dealer.t.roll", dice=[3, 4], player="ann")
        send(house, "player.ann.t.bet", bets=FIELD)
