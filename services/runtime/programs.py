"""Finding the one program that the backend starts: nats-server."""

import os
import shutil
import sys
from pathlib import Path

# Debian puts it in /usr/sbin, which is on neither an ordinary user's PATH nor a service's.
_SYSTEM_FOLDERS = ("/usr/local/bin", "/usr/local/sbin", "/usr/bin", "/usr/sbin", "/opt/homebrew/bin")


def find_nats_server(setting: str | None = None) -> str | None:
    """The path of nats-server, or None.

    A setting (a path, or a name on PATH) is final: if it is wrong, no other copy is run in its place.
    Without one, look beside this Python, then on PATH, then where system packages put it.
    """
    if setting:
        found = shutil.which(os.path.expanduser(setting))  # noqa: PTH111 (Path would drop a leading "./")
    else:
        folders = (str(Path(sys.executable).parent), *os.get_exec_path(), *_SYSTEM_FOLDERS)
        found = shutil.which("nats-server", path=os.pathsep.join(filter(None, folders)))
    return str(Path(found).absolute()) if found else None
