import io
import os
import shlex
import sys
from types import SimpleNamespace

import pytest

from craps.services.cli import main
from craps.services.testing import shared_craps_backend  # noqa: F401


@pytest.fixture
def craps(shared_craps_backend, monkeypatch, capsys):  # noqa: F811
    """Run a command line in this process, which is much quicker than starting one."""
    for name in [name for name in os.environ if name.startswith("CRAPS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("CRAPS_NATS", shared_craps_backend.url)
    monkeypatch.setenv("CRAPS_DATA", str(shared_craps_backend.data))
    monkeypatch.setenv("CRAPS_TIMEOUT", "60")
    monkeypatch.setattr(sys, "stdin", io.StringIO())

    def run(line, status=0):
        monkeypatch.setattr(sys, "argv", ["craps", *shlex.split(line, comments=True)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert (ended.value.code or 0) == status, f"{line}: {err}"
        return SimpleNamespace(out=out, err=err)

    return run
