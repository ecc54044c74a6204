"""The signer signs only what extends its last note, whatever has been done to the store."""

import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from craps.services.audit.merkle import proves_consistency
from craps.services.audit.notes import Fork, VerifierKey
from craps.services.features.signed_log.log import signed_part
from craps.services.features.signed_log.signer import MEMORY_FILE
from craps.services.features.signed_log.signing_keys import SigningKeys
from craps.services.features.signed_log.status import finding, signing_status
from tests.audit.house import GameHouse
from tests.signed_log.signing import (
    TAMPERINGS,
    change_actor,
    deposit,
    forget_notes,
    key_of,
    sign,
    signer_in,
    tamper,
)


def test_each_note_extends_the_last_with_two_signers_taking_turns(tmp_path, db_url):
    with GameHouse(tmp_path, db_url) as house:
        signers, heads = [signer_in(house.store, tmp_path) for _ in range(2)], []
        for turn, count in enumerate((0, 3, 253, 1, 300, 0, 40)):
            deposit(house, count)
            heads.append(signers[turn % 2].step().head)
        last = heads[-1]
        assert [head.size for head in heads] == [0, 3, 256, 257, 557, 557, 597]
        for head in heads:
            proof = signed_part(house.store, last.size).consistency(head.size, last.size)
            assert proves_consistency(head.size, head.root, last.size, last.root, proof)
    assert stat.S_IMODE((tmp_path / "signing.key").stat().st_mode) == 0o600
    assert (tmp_path / "signing.key").read_text() != (tmp_path / "seed.key").read_text()


@pytest.mark.parametrize("how", TAMPERINGS)
@pytest.mark.parametrize("memory", ["process", "file", "store", "nats"])
def test_any_one_memory_of_the_last_note_stops_the_signer(house, how, memory):
    deposit(house, 20)
    signer = signer_in(house.store, house.data)
    note = signer.step()
    tamper(house.store, house.read_models, how)
    if memory != "store":
        forget_notes(house.store)
    if memory != "file":
        (house.data / MEMORY_FILE).unlink()
    if memory != "process":
        signer = signer_in(house.store, house.data)
    deposit(house, 2, "yan")
    assert signer.step(str(note) if memory == "nats" else None) is None
    status = signing_status(house.store)
    assert (status.note, "were signed" in status.fault) == (str(note), True)
    assert finding(house.store).level == "warning"


def test_a_change_under_the_stored_hashes_is_found_by_a_signer_that_keeps_running(house):
    deposit(house, 1)
    deposit(house, 600, "yan")
    signer = signer_in(house.store, house.data)
    signer.step()
    tamper(house.store, house.read_models, change_actor)
    assert [signer.step() for _ in range(2)][-1] is None
    assert "are not those that went into the tree" in signing_status(house.store).fault


def test_a_stopped_signer_stops_the_others_until_a_restore_forks_a_new_origin(house):
    deposit(house, 300)
    signer = signer_in(house.store, house.data)
    first = signer.step()
    tamper(house.store, house.read_models, TAMPERINGS[0])
    assert signer.step() is None
    assert "300 events were signed, and the store has only 299" in signing_status(house.store).fault
    (house.data / MEMORY_FILE).unlink()
    assert sign(house) is None
    forget_notes(house.store)
    assert (signer.step(), signing_status(house.store).signing) == (None, False)
    house.restore()
    deposit(house, 4, "yan")
    second = signer.step(str(first))
    assert (second.head.size, second.head.fork) == (303, Fork(first.head.origin, 299))
    assert second.head.origin != first.head.origin
    assert second.signer([key_of(house.store)]) == first.signer([key_of(house.store)]) is not None


def test_a_note_on_nats_that_another_key_signed_cannot_stop_it(house):
    deposit(house, 3)
    note = sign(house)
    forged = type(note.head)(note.head.origin, 99, bytes(32)).sign(key_of(house.store).name, [bytes(32)])
    assert signer_in(house.store, house.data).step(str(forged)) == note


def test_only_a_worker_that_holds_the_stores_key_signs(house, tmp_path_factory):
    keyless, other = tmp_path_factory.mktemp("keyless"), tmp_path_factory.mktemp("other")
    assert signer_in(house.store, keyless, may_make_key=False).step() is None
    assert "does not sign" in signing_status(house.store).reason
    note = sign(house)
    deposit(house, 1)
    SigningKeys(other, None).add()
    assert [signer_in(house.store, folder).step() for folder in (keyless, other)] == [None, None]
    assert (list(keyless.iterdir()), signing_status(house.store).note) == ([], str(note))


def test_the_seed_key_is_never_used_to_sign(house):
    (house.data / "signing.key").write_text((house.data / "seed.key").read_text())
    assert (sign(house), signing_status(house.store).signing) == (None, False)


def test_a_huge_file_is_not_read_as_signing_keys(house, craps):
    (house.data / "signing.key").write_text("ab" * 32 + " " * 2**20)
    status, _, err = craps("signing-key", "--data", house.data)
    assert (status, "too large to be a key file" in err) == (2, True)


def test_a_key_is_rotated_with_both_signing_for_a_while_and_replaced_when_lost(house, craps):
    def run(*flags):
        status, out, err = craps("signing-key", *flags, "--data", house.data)
        return (
            [VerifierKey.parse(line) for line in out.splitlines() if line[:6] == "craps/"]
            if not status
            else err
        )

    assert "make one with --new" in run()
    signer = signer_in(house.store, house.data)
    before = signer.step()
    old, new = run("--new")
    assert "has not signed yet" in run("--retire")
    both = signer.step()
    assert (both.signer([old]), both.signer([new]), key_of(house.store)) == (old, new, new)
    assert run("--retire") == [new]
    assert (signer.step().signer([old]), before.signer([old])) == (None, old)

    (house.data / "signing.key").unlink()
    assert "add --lost" in run("--new")
    assert signer.step() is None
    (third,) = run("--lost")
    assert signer.step().signer([third]) == third


def test_signing_keys_that_are_added_at_once_are_all_kept(tmp_path):
    keys = SigningKeys(tmp_path, None)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: keys.add(), range(8)))
    assert len(keys.read()) == 8
