"""The tree against RFC 9162's definition, and our notes and proofs against Go's sumdb packages."""

import base64
import hashlib
import json
import os
import subprocess
from pathlib import Path

import pytest

from craps.services.audit import merkle
from craps.services.audit.notes import Fork, Note, NoteError, TreeHead, VerifierKey, read_key, read_note
from craps.services.features.signed_log.log import MerkleLog
from craps.services.features.signed_log.signing_keys import SigningKeys
from tests.signed_log.signing import deposit, key_of, sign
from tests.support.tools import CHECKOUT, need

SECRET = bytes(range(32))
KEY = VerifierKey.of("craps/ab", SECRET)
NOTE = TreeHead("craps/ab/ab-1-0", 7, bytes(32), Fork("craps/ab/ab-0-0", 5)).sign("craps/ab", [SECRET])


def defined_root(leaves):
    if len(leaves) < 2:
        return hashlib.sha256(b"\0" + leaves[0] if leaves else b"").digest()
    split = max(2**n for n in range(30) if 2**n < len(leaves))
    return hashlib.sha256(b"\1" + defined_root(leaves[:split]) + defined_root(leaves[split:])).digest()


def test_every_proof_of_small_trees_holds_and_fails_with_any_hash_changed():
    leaves = [bytes([n]) for n in range(20)]

    def hashes(path):
        return [defined_root(leaves[part.start : part.stop]) for part in path]

    def spoiled(proof):
        yield [*proof, bytes(32)]
        for n in range(len(proof)):
            yield [*proof[:n], bytes(32), *proof[n + 1 :]]
            yield proof[:n] + proof[n + 1 :]

    for size in range(1, len(leaves) + 1):
        root = defined_root(leaves[:size])
        assert merkle.root_of(merkle.leaf_hashes(leaves[:size])) == root
        for index in range(size):
            proof = hashes(merkle.inclusion_path(index, size))
            assert merkle.proves_inclusion(leaves[index], index, size, root, proof)
            assert not merkle.proves_inclusion(b"other", index, size, root, proof)
            assert not any(
                merkle.proves_inclusion(leaves[index], index, size, root, p) for p in spoiled(proof)
            )
        for old in range(size + 1):
            proof, old_root = hashes(merkle.consistency_path(old, size)), defined_root(leaves[:old])
            assert merkle.proves_consistency(old, old_root, size, root, proof)
            assert not merkle.proves_consistency(old, bytes(32), size, root, proof)
            assert not any(merkle.proves_consistency(old, old_root, size, root, p) for p in spoiled(proof))


def test_the_signed_root_is_the_rfcs_over_the_events_links(house):
    assert sign(house).head.root == defined_root([])
    house.open("t", "vault")
    deposit(house, 800)
    links = [bytes.fromhex(json.loads(entry[4])["link"]) for entry in house.store.entries(0, 10_000)]
    head = sign(house).head
    assert (head.size, head.root) == (802, defined_root(links))
    assert head.origin.endswith(str(house.store.identity().epoch))


def test_go_accepts_our_notes_and_proofs_and_refuses_changed_ones(house, tmp_path):
    go, packages = need("go"), Path(need("go-mod")).parents[3]
    notes = []
    for count in (1, 6, 249, 1, 600, 171):  # Sizes on both sides of a tile's end.
        deposit(house, count)
        notes.append(sign(house))
    key = key_of(house.store)
    SigningKeys(house.data, None).add()
    house.restore()
    deposit(house, 5)
    notes.append(sign(house))  # With a fork line, and a second signature.
    log, size = MerkleLog(house.store, house.store.head()), notes[-1].head.size
    links = [bytes.fromhex(link.decode()) for _, link in house.store.links(0, size)]

    def text(hashes):
        return [base64.b64encode(one).decode() for one in hashes]

    latest = {"Key": str(key), "Note": str(notes[-1])}
    cases = [
        latest | {"Old": str(old), "Proof": text(log.consistency(old.head.size, size))} for old in notes
    ] + [
        latest | {"Index": n, "Leaf": text([links[n]])[0], "Proof": text(log.inclusion(n, size))}
        for n in (0, 255, 256, 700, 1023, 1024, size - 1)
    ]
    wrong = [
        cases[1] | {"Proof": cases[2]["Proof"]},
        cases[-1] | {"Leaf": cases[-2]["Leaf"]},
        cases[0] | {"Note": str(notes[-1]).replace(f"\n{size}\n", f"\n{size + 1}\n")},
        cases[0] | {"Key": str(VerifierKey.of(key.name, SECRET))},
    ]
    environment = {"GO111MODULE": "off", "GOPATH": str(packages), "CGO_ENABLED": "0", "GOFLAGS": ""}
    environment |= {"GOROOT": str(Path(go).resolve().parents[1]), "GOCACHE": str(CHECKOUT / ".venv/go-cache")}
    run = subprocess.run(
        [go, "run", Path(__file__).with_name("check.go")],
        input=json.dumps(cases + wrong),
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    verdicts = [line.partition(":")[0] for line in run.stdout.splitlines()]
    assert verdicts == ["ok"] * len(cases) + ["refused"] * len(wrong), run.stdout + run.stderr


def test_a_note_reads_back_and_signatures_of_unknown_keys_are_ignored():
    assert Note.parse(str(NOTE)) == NOTE
    assert NOTE.head.fork == Fork("craps/ab/ab-0-0", 5)
    cosigned = Note.parse(f"{NOTE}— witness.example/w {'A' * 104}\n")
    assert cosigned.signer([VerifierKey.of("craps/ab", bytes(32)), KEY]) == KEY
    assert Note.parse(str(NOTE).replace("\n7\n", "\n8\n")).signer([KEY]) is None


@pytest.mark.parametrize(
    ("old", "new"), [("\n7\n", "\n07\n"), ("\n\n", "\n"), ("—", "-"), ("ab-1", "ab\x1b")]
)
def test_what_the_format_forbids_is_no_note(old, new):
    with pytest.raises(NoteError):
        Note.parse(str(NOTE).replace(old, new))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.rstrip().encode(),
        lambda text: ("\n" + text + "\n\n").replace("\n", " \r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("cp1252"),
        lambda text: json.dumps({"note": text, "key": text}).encode(),
    ],
)
def test_a_note_and_a_key_are_read_however_they_were_saved(tmp_path, save):
    (tmp_path / "note").write_bytes(save(str(NOTE)))
    (tmp_path / "key").write_bytes(save(f"{KEY}\n"))
    assert (read_note(tmp_path / "note"), read_key(str(tmp_path / "key"))) == (NOTE, KEY)
