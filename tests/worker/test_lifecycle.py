"""Starting, stopping and dying."""

import json
import signal
import socket
import subprocess

import pytest

from craps.domain.clock import later
from craps.services.runtime.clock import now
from craps.services.store import opened
from tests.ops.helpers import craps
from tests.store.house import House, code_of, events_of, types_of, until
from tests.support.servers import Backend, free_port
from tests.worker.caller import Caller, Depositors, log_lines, metrics_of


def living():
    """Each process's parent, by its id."""
    listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,stat="], text=True)
    rows = (line.split() for line in listing.splitlines())
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}


def children_of(backend):
    return {pid for pid, parent in living().items() if parent == backend.pid}


def test_after_kill_9_no_child_is_left_and_every_reply_is_given_again(tmp_path, db_url):
    with Backend(tmp_path / "data", db=db_url) as backend, Caller(backend.url) as caller:
        player, table = caller.player(), caller.table()
        layout = caller.set_point(player, table)
        with Depositors(caller, ["a", "b", "c", "d"]) as load:
            children = children_of(backend)
            backend.kill()
            assert len(children) == 2
            until(lambda: not children & living().keys())
            backend.start()
            load.wait_for_more()
        repeats = [(f"cashier.{who}.deposit", {"id": id, "amount": 1}) for who, id in load.replies]
        assert caller.together(repeats) == list(load.replies.values())
        load.check_each_counted_once()
        ended = caller.finish_round(player, table)
        assert (ended["round"], ended["reason"]) == (layout["round"], "decided")
        published = [cloud["data"] for cloud in caller.published_through(ended)]
        assert types_of(published).count("Deposited") == len(load.replies) + 1


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_full_queue_answers_busy_and_a_signal_drains_what_was_taken(tmp_path, stop):
    backend = Backend(tmp_path / "data", args=("--queue-limit", 5), http=True)
    with backend, Caller(backend.url) as caller, opened(backend.data_dir, None) as (store, _):
        children = children_of(backend)
        with store.database.writing():  # While this holds the lock, nothing leaves the queue.
            deposits = [caller.request("cashier.ann.deposit", {"id": f"{n}", "amount": 1}) for n in range(20)]
            jobs = [caller.begin(deposit) for deposit in deposits]
            last, headers = caller.send("cashier.ann.deposit", {"id": "last", "amount": 1})
            assert (code_of(last), headers["Nats-Service-Error-Code"]) == ("busy", "503")
            waiting = [job for job in jobs if not job.done()]
            backend.process.send_signal(stop)
            until(lambda: backend.get("/readyz") == (503, "draining\n"))
        codes = {job: code_of(json.loads(job.result().data)) for job in jobs}
        assert waiting and codes == {job: "ok" if job in waiting else "busy" for job in jobs}
        assert backend.process.wait(30) == 0
        assert store.versions(["a:ann"]) == {"a:ann": len(waiting)}
    assert not children & living().keys()
    assert log_lines(backend)[-1]["event"] == "stopped"


def test_timers_outlive_a_restart_and_an_outage_gives_the_time_back(tmp_path, nats_server):
    def stop_with_a_round_overdue(data, stopped_for):
        with House(data, clock=lambda: later(now(), -stopped_for)) as house:
            table = house.table(rules={"idle_seconds": 1})
            house.bet(house.player(), table)
        return table

    def events_after_the_bet(table):
        with opened(tmp_path / "data", None) as (store, _):
            until(lambda: "RoundExpired" in types_of(events_of(store, table)))
            return events_of(store, table)[4:]

    table = stop_with_a_round_overdue(tmp_path / "data", 3600)
    with Backend(tmp_path / "data", nats_server.url) as backend, Caller(nats_server.url) as caller:
        restarted, _, expired, _ = events_after_the_bet(table)
        assert (restarted["type"], restarted["reason"]) == ("ClockRestarted", "outage")
        assert expired["at"] >= restarted["deadline"]

        table = caller.table(rules={"idle_seconds": 1})
        deadline = caller.bet(caller.player(), table)["layout"]["deadline"]
        backend.kill()
        until(lambda: now() > deadline)
        backend.start()
        assert events_after_the_bet(table)[-1]["reason"] == "expired"


def test_what_stops_a_start_gets_one_clear_line(tmp_path, backend):
    def serve(*args, data=tmp_path / "data", status=1, **options):
        return craps("serve", "--data", data, "--port", free_port(), *args, status=status, **options)

    House(tmp_path / "data").__exit__()
    (tmp_path / "file").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port} is in use" in serve("--port", port)
        assert f"cannot listen on 127.0.0.1:{port}" in serve("--http-port", port, "--log-level", "error")
    assert "was not found" in serve("--nats-server", tmp_path / "absent")
    assert "cannot write to" in serve(data=tmp_path / "file/data")
    assert "another `craps serve` is using" in serve(data=backend.data_dir)
    said = serve(env={"CRAPS_SEED_KEY": "ab" * 32})
    assert "wrong seed key" in said and "abab" not in said
    assert "64 hex digits" in serve(env={"CRAPS_SEED_KEY": "short"}, status=2)
    said = serve("--db", f"postgresql://craps:s3cret@127.0.0.1:{free_port()}/craps")
    assert "PostgreSQL at 127.0.0.1" in said and "s3cret" not in said
    assert metrics_of(backend)["craps_ready"]
