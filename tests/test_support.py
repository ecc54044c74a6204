"""The promises that every other test leans on."""

import os
import socket
import subprocess
import sys
import time

from tests.support.tools import CHECKOUT

KILLED_RUN = """
import os, signal, sys
from tests.support.servers import NatsServer
print(NatsServer(sys.argv[1]).start().port, flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_server_does_not_outlive_a_test_run_that_is_killed(tmp_path):
    command = [sys.executable, "-c", KILLED_RUN, tmp_path]
    port = int(subprocess.run(command, cwd=CHECKOUT, capture_output=True, check=False).stdout)
    deadline = time.monotonic() + 10
    while listening(port) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not listening(port)


def test_in_ci_a_skipped_test_or_module_is_a_failure(tmp_path):
    (tmp_path / "test_one.py").write_text("import pytest\ndef test_one(): pytest.skip('no')")
    (tmp_path / "test_all.py").write_text("import pytest\npytest.importorskip('not_installed')")
    command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", "--continue-on-collection-errors"]
    environment = os.environ | {
        "CI": "true",
        "PYTHONPATH": str(CHECKOUT),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert "1 failed, 1 error" in done.stdout
