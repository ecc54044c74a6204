import json

import pytest

from craps.services.store import READ_MODELS_FILE, StoreError, open_store
from tests.store.house import House


@pytest.fixture
def data(tmp_path):
    """A stopped store with one open round."""
    with House(tmp_path / "live") as house:
        house.command("operator.main.open", rulebook="vault", vault=1000)
        house.command("cashier.ann.deposit", amount=100)
        house.command("player.ann.main.bet", bets=[{"kind": "pass_line", "amount": 10}])
    return tmp_path / "live"


@pytest.mark.parametrize("kept", [0, 4096], ids=["all of it", "all but the first page"])
def test_garbage_read_models_stop_no_audit_or_backup_and_a_rebuild_mends_them(craps, data, kept):
    assert not craps("rebuild", "--data", data)[0]
    path = data / READ_MODELS_FILE
    whole = path.read_bytes()
    path.write_bytes(whole[:kept].ljust(len(whole), b"x"))

    assert not craps("audit", "main", 1, "--data", data)[0]
    assert not craps("backup", data.parent / "backup", "--data", data)[0]
    status, out, _ = craps("audit", "--all", "--json", "--data", data)
    (problem,) = json.loads(out)["problems"]
    assert status == 1 and "craps rebuild" in problem
    with pytest.raises(StoreError, match="craps rebuild"):
        open_store(data, None)

    assert not craps("rebuild", "vault", "--data", data)[0]
    status, out, _ = craps("audit", "--all", "--json", "--data", data)
    assert not status and json.loads(out)["notes"] == []


def test_a_refusal_is_json_when_json_was_asked_for(craps, data):
    status, out, _ = craps("audit", "main", 9, "--json", "--data", data)
    assert (status, json.loads(out)["error"]["code"]) == (1, "unknown_round")


def test_the_export_is_written_even_if_the_reader_of_the_output_has_gone(craps, data, monkeypatch):
    def closed(*_):
        raise SystemExit(1)  # What rich does about a broken pipe.

    with monkeypatch.context() as patch:
        patch.setattr("craps.services.cli.audit._print_round", closed)
        patch.setattr("craps.services.cli.audit.EXPORT_WAIT_SECONDS", 0)  # No signer will come.
        craps("audit", "main", 1, "--export", data.parent / "proof.json", "--data", data)
    assert not craps("verify", data.parent / "proof.json", "--json")[0]
