"""Record the stores, the wire contract and the public names that later releases are held to.

    python -m tests.compatibility.record [--overwrite] [FOLDER]

The folder is named for the current format. What a release has recorded is never recorded again.
"""

import argparse
import asyncio
import json
import shutil
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from craps.services.engine.repository import Stream
from craps.services.followers.archiver import Archiver
from craps.services.ops.backup import back_up
from craps.services.people.rulebook_files import BUILT_IN
from craps.services.runtime.clock import now
from craps.services.store import opened, schema
from craps.services.store.archive import segments
from craps.services.store.archive.destinations import Folder
from craps.services.store.codec import decode_event, link_of
from craps.services.store.database import FORMAT
from craps.services.store.snapshots import Snapshot
from tests.apidoc.tour import NO_HURRY, Script, connected, published, send, tour, wager
from tests.compatibility import rows
from tests.compatibility.names import public_names
from tests.compatibility.recorded import RECORDED, WALLET_FLAGS
from tests.ops.helpers import go_on_without_a_stream
from tests.store.house import House
from tests.support.servers import Backend, PostgresServer, run_craps
from tests.wallet.bank import ServedBank, mute, saying

LONG_STREAMS = ("a:sam", "t:vegas")  # Long enough for a worker to look for their snapshots.
ABANDONED_BET = json.dumps({"id": "abandoned", "bets": [wager("field", 10)]}).encode()


def write_lines(path, lines):
    path.write_text(
        "".join(json.dumps(line, ensure_ascii=False, separators=(",", ":")) + "\n" for line in lines), "utf-8"
    )


def craps(*args):
    done = run_craps(*args)
    assert done.returncode == 0, done.stdout + done.stderr


async def record_the_wire(connection, folder):
    steps = await tour().play(connection)
    write_lines(folder / "wire.jsonl", steps)
    firsts = {}
    for event in await published(connection, steps[-1]):
        event["headers"] = {name: text for name, text in event["headers"].items() if "-Expected-" not in name}
        firsts.setdefault(event["body"]["type"], event)
    write_lines(folder / "published.jsonl", firsts.values())


async def roll_to_a_point(connection, rulebook, name):
    """Leaves a round open at a fair table."""
    steps, player = [], f"craps.v1.player.eve.fair-{rulebook}"
    while not steps or not steps[-1]["reply"]["layout"]["point"]:
        id = f"{name}-{len(steps)}"
        for verb, request in (("bet", {"bets": [wager("pass_line", 10)]}), ("roll", {"client_seed": id})):
            steps.append(
                await send(connection, {"subject": f"{player}.{verb}", "request": {"id": id} | request})
            )
    return steps


async def open_fair_rounds(connection, name, rulebooks):
    script = Script(name)
    for rulebook in rulebooks:
        script.do(f"operator.fair-{rulebook}.open", rulebook=rulebook, vault=10**6, rules=NO_HURRY)
        if rulebook != "vault":
            script.do(f"player.eve.fair-{rulebook}.join")
    steps = await script.play(connection)
    for rulebook in rulebooks:
        steps += await roll_to_a_point(connection, rulebook, name)
    return steps


async def play(data, folder):
    """The tour; then fair rounds carried over a restore and a change of keys, and some that follow."""
    with Backend(data) as backend:
        async with connected(backend.url) as connection:
            await record_the_wire(connection, folder)
            steps = await open_fair_rounds(connection, "before", BUILT_IN[:2])
            saver = Script("saving")
            for _ in range(100):
                saver.do("cashier.sam.deposit", amount=1)
            await saver.play(connection)
    with opened(data, None) as (store, _):
        (first_key,) = store.identity().keys
    with House(data) as house:
        await asyncio.to_thread(go_on_without_a_stream, house)
    craps("keys", "rotate", "--data", data)
    craps("keys", "retire", first_key, "--data", data)
    save_snapshots(data)
    last = Script("last")
    last.do("cashier.sam.withdraw", amount=30)
    last.bet("ann.vegas", wager("field", 5))
    for name in ("bankroll.ann", "bankroll.eve", "bankroll.sam", "vault.vegas", "stats"):
        last.ask(f"query.{name}")
    for name in ("table.vegas", "layout.bob.solo", *(f"layout.eve.fair-{rulebook}" for rulebook in BUILT_IN)):
        last.ask(f"query.{name}")
    with Backend(data) as backend:
        async with connected(backend.url) as connection:
            steps += await open_fair_rounds(connection, "after", BUILT_IN[2:])
            steps += await last.play(connection)
            await keep_a_checkpoint(connection, data, folder)
    write_lines(folder / "afterwards.jsonl", steps)


async def keep_a_checkpoint(connection, data, folder):
    """A signed note of the whole log, its key, and a round's proof that rests on it."""
    with opened(data, None) as (store, _):
        size = len(store.links(0, 10**6))
    while True:
        reply = (await send(connection, {"subject": "craps.v1.query.checkpoint", "request": {}}))["reply"]
        if int(reply["note"].split("\n")[1]) >= size:
            break
        await asyncio.sleep(0.1)
    (folder / "checkpoint.txt").write_text(reply["note"], "utf-8")
    (folder / "verifier-key.txt").write_text(reply["key"] + "\n")
    craps("audit", "fair", 1, "--export", folder / "proof.json", "--data", data)


async def play_with_a_wallet(data, folder):
    """A test store with an outside wallet. It is left with a stake in play, and a credit that is due."""
    bank, steps = ServedBank({"ann": 1000, "bob": 1000, "cy": 0, "dee": 100}), []

    async def do(subject, outcome="ok", **request):
        script = Script(f"wallet-{len(steps)}")
        script.do(subject, outcome, **request)
        steps.extend(await script.play(connection))

    async def tap(player, dice, *bets):
        script = Script("")
        script.ask("test.solo.next_dice", dice=[dice])
        await script.play(connection)
        await do(f"player.{player}.solo.roll", bets=list(bets))

    async def until_stored(topic, stream):
        with opened(data, None) as (store, _):
            while (stream, f"v1.{topic}") not in {(row[1], row[3]) for row in store.entries(0, 10**6)}:
                await asyncio.sleep(0.05)

    async def let_the_wallet_fail_dee():
        """Her clock is extended, her rollback refused and her refund written off."""
        await do("operator.brief.open", rulebook="vault", vault=1000)
        await do("player.dee.brief.bet", bets=[wager("pass_line", 10)])
        bank.manner["dee", "debit"] = bank.manner["dee", "rollback"] = saying({"what": "?"})
        await connection.request("craps.v1.player.dee.brief.bet", ABANDONED_BET, 30)
        await until_stored("RollbackDue", "a:dee")
        await connection.request("craps.v1.test.clock.advance", b'{"seconds": 600}', 30)
        await until_stored("ClockExtended", "t:brief")
        bank.manner["dee", "rollback"] = saying({"ok": False, "error": {"code": "unknown_debit"}})
        await until_stored("RollbackRefused", "a:dee")
        bank.manner["dee", "credit"] = saying({"ok": False, "error": {"code": "closed"}})
        await do("operator.brief.pause", drain=True)
        await do("operator.brief.void", round=1, reason="the table is replaced")
        asked = {"subject": "craps.v1.query.wallet_pending", "request": {}}
        (refund,) = (await send(connection, asked))["reply"]["pending"]
        await do("cashier.dee.write_off", ref=refund["ref"], reason="paid by hand")
        del bank.cash["dee"]

    with Backend(data, args=(*WALLET_FLAGS, "--currency", "EUR")) as backend:
        async with connected(backend.url) as connection:
            await bank.serve(connection)
            await let_the_wallet_fail_dee()
            await do("operator.solo.open", rulebook="vault", vault=10**6, rules=NO_HURRY)
            await do("operator.shared.open", rulebook="american", vault=10**6, rules=NO_HURRY)
            await do("player.cy.shared.join")
            await do("cashier.bob.set_limit", kind="loss", period="month", amount=500)
            await tap("ann", [1, 2], wager("field", 10))
            await do("player.ann.solo.bet", "insufficient_funds", bets=[wager("field", 5000)])
            bank.manner["bob", "debit"] = mute
            await connection.request("craps.v1.player.bob.solo.bet", ABANDONED_BET, 30)
            await until_stored("RollbackDue", "a:bob")
            bank.manner.clear()
            await tap("bob", [3, 3], wager("pass_line", 10))
            bank.manner["ann", "credit"] = saying(
                {"ok": False, "error": {"code": "closed", "message": "back soon"}}
            )
            await tap("ann", [1, 2], wager("field", 10))
            await until_stored("TransferFailed", "a:ann")
    write_lines(folder / "wire.jsonl", steps)
    (folder / "cash.json").write_text(json.dumps(bank.cash) + "\n")


def save_snapshots(data):
    """A worker waits for 1,000 events before it saves a table, which is more than a fixture should hold."""
    with opened(data, None) as (store, _):
        for name in LONG_STREAMS:
            stream, states = Stream.empty(name), [*store.stream(name)]
            for state in states:
                stream.evolve(decode_event(state))
            if name not in store.snapshots.latest([name]):
                store.snapshots.save([Snapshot(name, stream.version, link_of(states[-1]), stream.state)])


def keep_an_archive(data, folder):
    """Of the store as it was just recorded, with a backup. Neither names the recording machine's folders."""
    with opened(data, None) as (store, _), patch.object(segments, "ROWS", 300):
        back_up(store, folder / "backup.zst", now())
        Archiver(store, Folder(folder / "archive"), Path("/"), now).catch_up()


def postgres_schema(scratch):
    from craps.services.store.postgres_log import PostgresEventLog

    with (
        PostgresServer(scratch) as server,
        closing(PostgresEventLog(server.new_database())) as database,
    ):
        return schema.statements(database)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=RECORDED.with_name(f"format-{FORMAT}"))
    parser.add_argument(
        "--overwrite", action="store_true", help="replace a recording that was never released"
    )
    options = parser.parse_args()
    if options.folder.exists() and not options.overwrite:
        parser.error(f"{options.folder} exists. If no release has shipped with it, give --overwrite")
    with tempfile.TemporaryDirectory() as scratch:
        draft, statements = Path(scratch, "draft"), postgres_schema(Path(scratch, "postgres"))
        for playing, folder in ((play, draft), (play_with_a_wallet, draft / "wallet")):
            folder.mkdir()
            asyncio.run(playing(data := Path(scratch, playing.__name__), folder))
            craps("audit", "--all", "--data", data)
            rows.dump(data, statements, folder)
        keep_an_archive(Path(scratch, "play"), draft)
        (draft / "names.txt").write_text("\n".join(public_names()) + "\n")
        shutil.rmtree(options.folder / "archive", ignore_errors=True)  # Its folder has the store's name.
        shutil.copytree(draft, options.folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    print(f"Recorded in {options.folder}")


if __name__ == "__main__":
    main()
