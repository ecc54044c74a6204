import fcntl
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.servers import craps_environment
from tests.support.tools import in_ci, need

HERE = Path(__file__).parent


def install(environment):
    """Once for each change to package.json."""
    wanted, stamp = HERE / "package.json", HERE / "node_modules/.installed"
    with wanted.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Two test processes may get here together.
        if stamp.exists() and stamp.read_text() == wanted.read_text():
            return
        command = [need("npm"), "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
        done = subprocess.run(command, cwd=HERE, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            message = f"the Node packages are missing: run `npm install` in tests/node\n{done.stderr[-500:]}"
            raise pytest.fail.Exception(message) if in_ci() else pytest.skip.Exception(message)
        stamp.write_text(wanted.read_text())


@pytest.fixture(scope="session")
def run_node():
    """Runs the text of a module with the pinned packages, and gives its output."""
    node = need("node")
    environment = craps_environment({"PATH": os.pathsep.join([str(Path(node).parent), *os.get_exec_path()])})
    install(environment)

    def run(program, **settings):
        done = subprocess.run(
            [node, "--input-type=module"],
            input=program,
            cwd=HERE,
            env=environment | settings,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
