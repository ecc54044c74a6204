"""The examples of the client's pages, each run in order as one program."""

import ast
import asyncio
import inspect
import re
import subprocess
import sys

import pytest

from tests.support.servers import run_craps
from tests.support.tools import CHECKOUT


def blocks_of(page):
    return re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs" / page).read_text(), re.DOTALL)


FILES = {found[1]: block for block in blocks_of("client.md") if (found := re.match(r"# (\w+\.py)\n", block))}


@pytest.mark.parametrize("page", ["client.md", "vault-game.md"])
async def test_the_examples_run(craps_backend, page):
    program = "\n".join(block for block in blocks_of(page) if block not in FILES.values())
    assert "Client()" not in program  # It would go to the default port, and not to this backend.
    program = program.replace("nats://127.0.0.1:4222", craps_backend.url)
    code = compile(program, page, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    assert code.co_flags & inspect.CO_COROUTINE
    await asyncio.wait_for(eval(code, {}), 120)
    audit = run_craps("audit", "--all", "--data", craps_backend.data)
    assert audit.returncode == 0, audit.stdout + audit.stderr


def test_a_callers_own_project_gets_a_backend_from_the_fixture(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=170, check=False)
    assert "1 passed" in done.stdout, done.stdout
