import signal
from random import Random

import pytest
import structlog
from hypothesis import HealthCheck, settings

from tests.support.servers import NatsServer, PostgresServer
from tests.support.tools import in_ci

# The same examples on every run, and no verdict that depends on how busy the machine is.
settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def _loggers_are_not_cached(monkeypatch):
    """A command that is run in this process would otherwise hide later tests' logs from `capture_logs`."""
    configure = structlog.configure
    monkeypatch.setattr(
        structlog, "configure", lambda **given: configure(**given | {"cache_logger_on_first_use": False})
    )
    yield
    structlog.reset_defaults()


@pytest.fixture
def nats_server(tmp_path_factory):
    """A fresh nats-server with JetStream."""
    with NatsServer(tmp_path_factory.mktemp("nats")) as server:
        yield server


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """A PostgreSQL that tests share. A test that stops or kills one starts its own."""
    with PostgresServer(tmp_path_factory.mktemp("postgres")) as server:
        yield server
        # A last checkpoint would sync every file of every test's database.
        server.stop_signal = signal.SIGQUIT


@pytest.fixture(params=["sqlite", "postgres"])
def db_url(request):
    """The value for --db: None for SQLite, then a fresh PostgreSQL database."""
    return None if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()


def _fail_if_skipped_in_ci(report):
    if report.skipped and in_ci() and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))


@pytest.fixture
def same_dice(monkeypatch):
    monkeypatch.setattr("secrets.token_bytes", Random(0).randbytes)
