"""PostgreSQL as operators really set it up: replicated, pooled, oddly named, and with narrow roles."""

import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import quote, urlsplit

import psycopg
import pytest
from psycopg.sql import SQL, Identifier

from craps.services.ops.backup import back_up
from craps.services.runtime.clock import now
from craps.services.runtime.settings import Settings
from craps.services.store import StoreError, open_store, opened
from craps.services.store.database import NewRow
from craps.services.store.postgres import MAX_CONNECTIONS
from craps.services.worker.doctor import check_store
from tests.compatibility import rows
from tests.compatibility.release import Release
from tests.ops.helpers import check_the_books, craps, go_on_without_a_stream
from tests.store.house import House, until
from tests.support.servers import Backend, PgBouncer, PostgresServer
from tests.support.tools import CHECKOUT


def run(url, *statements):
    with psycopg.connect(url, autocommit=True, prepare_threshold=None, client_encoding="UTF8") as connection:
        cursors = [connection.execute(statement) for statement in statements]
        return cursors[-1].fetchall() if cursors[-1].description else None


def play(house):
    """Through the engine, the heartbeat, the snapshots and the read models, with text from a user."""
    player, table = house.player(), house.table(labels={"name": "Città 🎲"})
    house.set_point(player, table)
    house.must(f"cashier.{player}.freeze", reason="è 🎲 '%s?")
    house.together([("cashier.saver.deposit", {"amount": 1})] * 101)
    house.engine.tidy()
    assert house.store.snapshots.latest(["a:saver"])
    assert house.store.database.server_time()[:13] in (now()[:13], house.store.last_pulse()[:13])
    house.read_models.rebuild(house.store)
    check_the_books(house)


def problems(data, url, level=None):
    found = check_store(Settings(str(data), url))
    return " | ".join(f"{one.text}: {one.cure}" for one in found if one.level == (level or "error"))


@pytest.mark.parametrize("change", ["RESTART WITH 1", "RESTART WITH 1000", "RESTART WITH 4 CACHE 50"])
def test_no_append_lands_at_or_below_the_last_position_whatever_the_sequence_says(tmp_path, postgres, change):
    with House(tmp_path, url := postgres.new_database()) as house:
        house.must("cashier.ann.deposit", amount=100)
        with house.store.database.locked() as session:  # Format 1 left such gaps after a failed append.
            session.copy_in([(2000, "r:gap", 1, "v1.Receipt", b"[]")])
        run(url, f"ALTER SEQUENCE stored_events_notification_id_seq {change}")
        house.must("cashier.ann.deposit", amount=3000)
        assert [entry[0] for entry in house.store.entries(2000, 10, everything=True)] == [2001, 2002]
        run(url, f"ALTER SEQUENCE stored_events_notification_id_seq {change}")
        go_on_without_a_stream(house)
        assert house.store.head() == 2003


@pytest.mark.parametrize("upgraded", [False, True])
def test_a_database_that_publishes_all_its_tables_is_served(tmp_path, postgres, upgraded):
    url = postgres.new_database()
    if upgraded:
        rows.load(tmp_path / "data", url)
    run(url, "CREATE PUBLICATION everything FOR ALL TABLES")
    with House(tmp_path / "data", url) as house:
        play(house)


@pytest.mark.parametrize(
    ("name", "options"),
    [("ascii", "ENCODING SQL_ASCII"), ('Odd "name" 100%? é', ""), (" a.b ", "")],
)
def test_any_legal_name_and_setting_is_served(tmp_path, postgres, name, options):
    database = Identifier(name)
    lax = ("DateStyle = 'German'", "TimeZone = 'Asia/Kathmandu'", "bytea_output = escape")
    lax += ("default_transaction_isolation = serializable", "standard_conforming_strings = off")
    run(
        postgres.url,
        SQL("CREATE DATABASE {} TEMPLATE template0 " + options).format(database),
        *(SQL("ALTER DATABASE {} SET " + setting).format(database) for setting in lax),
        SQL("ALTER DATABASE {0} SET search_path = {0}").format(database),
    )
    url = postgres.url.removesuffix("postgres") + quote(name, safe="")
    assert "search_path names no schema" in problems(tmp_path, url)
    run(url, SQL("CREATE SCHEMA {}").format(database))
    with House(tmp_path, url) as house:
        play(house)
    assert problems(tmp_path, url) == ""


def test_a_silent_first_host_is_tried_once_and_then_passed_over(tmp_path, postgres):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = postgres.new_database().replace("@", f"@127.0.0.1:{silent.getsockname()[1]},")
        with House(tmp_path, url) as house, ExitStack() as stack:
            for _ in range(3):  # Each needs a new connection, within a second.
                assert stack.enter_context(house.store.database.autocommit()).select("SELECT 1") == [(1,)]


def test_when_no_connection_can_be_had_the_message_gives_the_servers_reason(tmp_path, postgres):
    url = postgres.new_database()
    with House(tmp_path, url) as house, ExitStack() as stack:
        run(postgres.url, f"ALTER DATABASE {urlsplit(url).path[1:]} ALLOW_CONNECTIONS false")
        with pytest.raises(StoreError, match="not currently accepting connections"):
            for _ in range(MAX_CONNECTIONS):
                stack.enter_context(house.store.database.autocommit())


def test_stores_in_two_schemas_do_not_wait_for_each_other(tmp_path, postgres):
    run(url := postgres.new_database(), "CREATE SCHEMA one", "CREATE SCHEMA two")
    with (
        opened(tmp_path, f"{url}?options=-csearch_path%3Done", create=True) as (one, _),
        one.database.locked(),
        one.database.changing_schema(),
        House(tmp_path, f"{url}?options=-csearch_path%3Dtwo") as two,
    ):
        two.player()
        assert one.head() == 0


def test_behind_a_pooler_nothing_rests_on_the_session_or_is_left_in_it(tmp_path):
    lazy = {"wal_writer_delay": "10s"}
    with (
        PostgresServer(tmp_path / "postgres", settings=lazy) as server,
        PgBouncer(tmp_path, server) as pooler,
    ):
        with House(tmp_path, pooler.url) as house:
            with ThreadPoolExecutor(1) as pool:
                other = pool.submit(lambda: [house.store.head() for _ in range(200)])
                play(house)
                other.result()
            with house.store.database.autocommit() as session:
                limits = "SELECT current_setting('lock_timeout'), current_setting('statement_timeout')"
                assert session.select(limits) == [("4s", "20s")]
            left = """SELECT name FROM pg_settings WHERE source = 'session'
                      AND name NOT IN ('application_name', 'client_encoding') AND name !~ '^transaction_'
                      UNION SELECT name FROM pg_prepared_statements"""
            with ExitStack() as stack:  # An open transaction each, to reach every server session.
                sessions = [stack.enter_context(psycopg.connect(pooler.url)) for _ in range(pooler.size)]
                assert [row for session in sessions for row in session.execute(left)] == []
                for session in sessions:
                    session.execute("SET synchronous_commit = off")  # As another client may leave it.
            house.must("cashier.ann.deposit", amount=1)
            server.process.send_signal(server.orphan_signal)  # An immediate stop, with nothing flushed.
            server.process.wait()
        server.start()
        with House(tmp_path, server.url) as house:
            assert house.must("cashier.ann.deposit", amount=1)["balance"] == 2


def test_an_append_and_a_heartbeat_are_one_round_trip_each(tmp_path, postgres, monkeypatch):
    store, read_models = open_store(tmp_path, postgres.new_database(), create=True)
    store.pulse(now())
    sent, execute = [], psycopg.Cursor.execute
    monkeypatch.setattr(psycopg.Cursor, "execute", lambda *a, **k: sent.append(a[1]) or execute(*a, **k))
    store.append([NewRow("a:ann", 1, "v1.Test", b"{}")], {"store": 0})
    store.pulse(now())
    assert len(sent) == 2
    store.close()
    read_models.close()


@pytest.mark.parametrize(
    ("statement", "level", "says"),
    [
        ("ALTER TABLE stored_events DISABLE TRIGGER stored_events_in_order", "error", "can miss events"),
        ("DROP TRIGGER stored_events_append_only ON stored_events", "warning", "can be changed"),
        ("ALTER TABLE stored_events SET UNLOGGED", "error", "SET LOGGED"),
        ("ALTER DATABASE {} SET default_transaction_read_only = on", "error", "read-only"),
        ("UPDATE store_format SET version = 4", "error", "upgrade craps-backend"),
    ],
)
def test_the_doctor_names_each_problem_and_its_cure(tmp_path, postgres, statement, level, says):
    with House(tmp_path, url := postgres.new_database()):
        assert says not in problems(tmp_path, url, level)
        run(url, statement.format(urlsplit(url).path[1:]))
        assert says in problems(tmp_path, url, level)


def test_a_new_store_is_not_made_in_an_encoding_that_cannot_hold_users_text(tmp_path, postgres):
    run(postgres.url, "CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0")
    assert "ENCODING 'UTF8'" in problems(tmp_path, postgres.url.removesuffix("postgres") + "latin")


class TestWithItsOwnServer:
    """Roles and replication belong to a whole server."""

    @pytest.fixture(scope="class")
    @classmethod
    def own(cls, tmp_path_factory):
        with PostgresServer(tmp_path_factory.mktemp("roles")) as server:
            run(server.url, "CREATE ROLE admin LOGIN CREATEDB CREATEROLE")
            yield server

    @pytest.fixture
    def server(self, own):
        yield own
        run(own.url, "DROP DATABASE IF EXISTS craps WITH (FORCE)")
        run(own.url, "DROP ROLE IF EXISTS craps_owner, craps_worker, craps_reader, craps_pruner")

    def psql(self, server, script, **passwords):
        command = [server.bin / "psql", "-X", "-q", "-f", CHECKOUT / "deploy/postgres" / script]
        command.append(server.url.replace("craps@", "admin@"))
        return subprocess.run(command, env=server.environment | passwords, capture_output=True, check=False)

    def url(self, server, role):
        return f"postgresql://{role}@127.0.0.1:{server.port}/craps"

    def check_roles(self, server, data, serve=False):
        with House(data, worker := self.url(server, "craps_worker")) as house:
            play(house)
            go_on_without_a_stream(house)
        assert problems(data, worker) + problems(data, worker, "warning") == ""
        for statement in (
            "ALTER TABLE stored_events DISABLE TRIGGER stored_events_append_only",
            "DROP TRIGGER stored_events_append_only ON stored_events",
            "DROP FUNCTION craps_refuse_change CASCADE",
            "SET session_replication_role = replica",
            "DROP TABLE stored_events",
            "DROP SCHEMA public CASCADE",
            "UPDATE store_format SET version = 1",
            "TRUNCATE stored_events",
            "DELETE FROM stored_events",
            "UPDATE pruned SET position = 1",
            "DELETE FROM pruned_positions",
            "UPDATE archive_segments SET digest = ''",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                run(worker, statement)
        self.check_pruner(server, data, serve)
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            run(self.url(server, "craps_reader"), "SELECT * FROM seed_secrets")
        with opened(data, self.url(server, "craps_reader")) as (store, read_models):
            assert back_up(store, data / "backup", now())[1] == []
            assert read_models.watermarks()
            with pytest.raises(StoreError, match="permission denied"):
                store.append([NewRow("a:ann", 1, "v1.Test", b"{}")])

    def check_pruner(self, server, data, serve):
        done = self.psql(server, "pruner.sql", DB_PRUNER_PASSWORD="p")
        assert done.returncode == 0, done.stderr
        worker, pruner = self.url(server, "craps_worker"), self.url(server, "craps_pruner")
        archive, prune = (
            ("archive", data.with_name(data.name + "-archive"), "--db"),
            ("--prune-before", now()),
        )
        craps(*archive, worker)
        assert "prune as craps_pruner" in craps(*archive, worker, *prune, status=1)
        before = run(worker, "SELECT count(*) FROM stored_events")
        if serve:
            flags = "--roles", "archive", "--archive", archive[1], "--keep-days", 0
            with Backend(data, None, pruner, flags, http=True):
                until(lambda: run(worker, "SELECT count(*) FROM stored_events") < before)
        else:
            craps(*archive, pruner, *prune)
        assert run(worker, "SELECT count(*) FROM stored_events") < before
        assert [
            one for one in check_store(Settings(str(data), pruner, roles=("archive",))) if one.level != "ok"
        ] == []
        for statement in (
            "UPDATE stored_events SET state = ''",
            "INSERT INTO stored_events VALUES ('a:x', 1)",
            "SELECT * FROM seed_secrets",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                run(pruner, statement)

    def test_an_upgrade_by_the_owner_gives_each_role_only_what_it_needs(self, server, tmp_path):
        script = Release(2, tmp_path).examples.parent / "deploy/postgres/init.sql"
        done = self.psql(server, script, DB_PASSWORD="w", DB_OWNER_PASSWORD="o", DB_READER_PASSWORD="r")
        assert done.returncode == 0, done.stderr
        craps("upgrade", "--db", self.url(server, "craps_owner"))
        self.check_roles(server, tmp_path / "data", serve=True)

    def test_init_sql_by_an_admin_who_is_no_superuser(self, server, tmp_path):
        assert b"set DB_PASSWORD" in (done := self.psql(server, "init.sql")).stderr and done.returncode
        done = self.psql(server, "init.sql", DB_PASSWORD="it's", DB_READER_PASSWORD="a 'b'")
        assert done.returncode == 0, done.stderr
        with opened(tmp_path, made := server.new_database(), create=True):
            assert self.dump(server, self.url(server, "craps")) == self.dump(server, made)
        assert run(server.url, "SELECT rolcanlogin FROM pg_roles WHERE rolname = 'craps_owner'") == [(False,)]
        self.check_roles(server, tmp_path)

    def dump(self, server, url):
        command = [server.bin / "pg_dump", "--no-owner", "--no-privileges", url]
        text = subprocess.run(
            command, env=server.environment, capture_output=True, text=True, check=True
        ).stdout
        return [line for line in text.splitlines() if "restrict " not in line]

    def test_a_store_that_its_worker_owns_can_be_given_the_same_roles(self, server, tmp_path):
        run(
            server.url.replace("craps@", "admin@"),
            "CREATE ROLE craps_worker LOGIN",
            "GRANT craps_worker TO admin",
            "CREATE DATABASE craps OWNER craps_worker",
        )
        rows.load(data := tmp_path / "data", worker := self.url(server, "craps_worker"))
        with House(data, worker) as house:
            house.player()
        assert "can switch off the triggers" in problems(data, worker, "warning")
        done = self.psql(server, "separate-roles.sql", DB_READER_PASSWORD="r")
        assert done.returncode == 0, done.stderr
        self.check_roles(server, data)

    def test_the_doctor_warns_of_standbys_that_a_commit_does_not_wait_for(self, server, tmp_path):
        for names, warns in (("ANY 1 (a, b)", True), ("ANY 2 (a, b)", False), ("a, b", True), ("", False)):
            run(
                server.url,
                f"ALTER SYSTEM SET synchronous_standby_names = '{names}'",
                "SELECT pg_reload_conf()",
            )
            until(lambda names=names: run(server.url, "SHOW synchronous_standby_names") == [(names,)])
            assert ("1 of 2 standbys" in problems(tmp_path, server.url, "warning")) == warns


def test_a_rebuild_waits_for_a_projector_whatever_order_that_moves_its_watermarks_in(postgres, tmp_path):
    url, move = postgres.new_database(), "UPDATE checkpoints SET fault = NULL WHERE model = %s"
    with opened(tmp_path, url, create=True) as (store, read_models), ThreadPoolExecutor(1) as thread:
        read_models.prepare(store)
        with psycopg.connect(url) as projector:
            projector.execute(move, [read_models.models[-1].name])
            rebuild = thread.submit(read_models.rebuild, store)
            while not (rebuild.done() or store.database.select("SELECT 1 FROM pg_locks WHERE NOT granted")):
                time.sleep(0.01)
            projector.execute(move, [read_models.models[0].name])
        assert rebuild.result() is None
