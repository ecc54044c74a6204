"""Real servers on free loopback ports. Each is a context manager, and works outside pytest too."""

import json
import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
import weakref
from collections import deque
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import unquote, urlsplit

from tests.support.processes import Server, StartError
from tests.support.tools import need

CRAPS = (sys.executable, "-m", "craps.services.cli")

_claims = deque()
_MAX_CLAIMS = 128


def free_port():
    """A TCP port that nothing else will take, even while its server is down.

    It lies below the range used for outgoing connections, and other test processes keep off it because we
    hold the UDP port of the same number.
    """
    while True:
        port = random.SystemRandom().randrange(12_000, 32_000)
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(("127.0.0.1", port))
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        if len(_claims) > _MAX_CLAIMS:
            _claims.popleft().close()
        return port


class NatsServer(Server):
    """nats-server with JetStream.

    `config` is a configuration's text or its Path; the address and the store's folder override it.
    """

    def __init__(self, directory, config=None, port=None, *, args=(), env=None, jetstream=True):
        self.directory = Path(directory).absolute()
        super().__init__(self.directory / "nats-server.log")
        self.port = port or free_port()
        self.url = f"nats://127.0.0.1:{self.port}"
        self.config, self.args, self.env, self.jetstream = config, args, env or {}, jetstream

    def start(self):
        self.directory.mkdir(parents=True, exist_ok=True)
        command = [need("nats-server"), "-a", "127.0.0.1", "-p", self.port]
        command += ["-js", "-sd", self.directory] if self.jetstream else []
        if isinstance(self.config, str):
            (self.directory / "nats.conf").write_text(self.config)
            command += ["-c", self.directory / "nats.conf"]
        elif self.config:
            command += ["-c", self.config]
        self._spawn([*command, *self.args], env={**os.environ, **self.env})
        self._wait_until(self._greets)
        return self

    def _greets(self):
        with socket.create_connection(("127.0.0.1", self.port), timeout=2) as connection:
            return connection.recv(4) == b"INFO"


def _remove_in_background(folder):
    """A whole run's databases are tens of thousands of files, and nobody need wait for them."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run(["sh", "-c", 'rm -rf "$0" &', folder], check=True, **quiet)


class PostgresServer(Server):
    """A throwaway PostgreSQL that syncs every commit. `settings` are more of its parameters."""

    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave.
    orphan_signal = signal.SIGQUIT  # SIGKILL would leak its shared memory.

    def __init__(self, directory, port=None, *, settings=None):
        self.directory = Path(directory).absolute()
        super().__init__(self.directory / "postgres.log")
        self.port = port or free_port()
        self.url = self._url("postgres")
        self.settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 200,
            "fsync": "on",
            **(settings or {}),
        }
        self.bin = Path(need("postgres")).resolve().parent
        self.data = self.directory / "data"
        self.environment = {"PATH": os.defpath, "LC_ALL": "C"}  # For running the programs in `bin`.
        self._options = {"cwd": "/", "env": self.environment}
        if os.geteuid() == 0:
            self._leave_root()
        if root := self._unpacked_root():
            libraries = [*root.glob("usr/lib/*-linux-*"), *root.glob("lib/*-linux-*")]
            self.environment["LD_LIBRARY_PATH"] = ":".join(map(str, libraries))

    def start(self):
        if not (self.data / "PG_VERSION").exists():
            self._create()
        settings = [f"--{name}={value}" for name, value in self.settings.items()]
        deadline = time.monotonic() + self.start_seconds
        while True:
            self._spawn([self.bin / "postgres", "-D", self.data, *settings], **self._options)
            try:
                self._wait_until(self._accepts)
            except StartError as error:
                # After a kill, the old sessions take a moment to notice and let go.
                if "shared memory block" not in str(error)[-400:] or time.monotonic() > deadline:
                    raise
            else:
                return self

    def new_database(self):
        """The URL of a new, empty database."""
        name = f"craps_{uuid.uuid4().hex[:12]}"
        self._execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database):
        return f"postgresql://craps@127.0.0.1:{self.port}/{database}"

    def _execute(self, statement):
        import psycopg

        with psycopg.connect(self.url, autocommit=True, connect_timeout=10) as connection:
            connection.execute(statement)

    def _accepts(self):
        import psycopg

        try:
            self._execute("SELECT 1")
        except psycopg.OperationalError:
            return False
        return True

    def _create(self):
        self.data.parent.mkdir(parents=True, exist_ok=True)
        options = ["--username=craps", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        command = [self.bin / "initdb", "-D", self.data, *options]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **self._options)
        if done.returncode:
            raise StartError(f"initdb failed:\n{done.stderr}")

    def _unpacked_root(self):
        """The folder that `make` unpacked the packages into, if that is where this copy is from."""
        return next((up for up in self.bin.parents if up.parts[-2:] == ("programs", "postgres")), None)

    def _leave_root(self):
        """PostgreSQL refuses to run as root, and no other user can enter root's folders."""
        nobody = pwd.getpwnam("nobody")
        self._options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        home = Path(tempfile.mkdtemp(prefix="craps-postgres-"))
        weakref.finalize(self, _remove_in_background, home)
        os.chown(home, nobody.pw_uid, nobody.pw_gid)
        self.data = home / "data"
        if root := self._unpacked_root():
            copy = shutil.copytree(root, home / "programs/postgres", symlinks=True)
            self.bin = copy / self.bin.relative_to(root)


class PgBouncer(Server):
    """PgBouncer in transaction mode, before a PostgresServer, with `size` sessions on it."""

    stop_signal = signal.SIGKILL
    size = 4

    def __init__(self, directory, postgres):
        self.directory, self._postgres = Path(directory).absolute(), postgres
        super().__init__(self.directory / "pgbouncer.log")
        self.port = free_port()
        self.url = f"postgresql://craps@127.0.0.1:{self.port}/postgres"

    def start(self):
        config = self.directory / "pgbouncer.ini"
        config.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._postgres.port} user=craps\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = any\npool_mode = transaction\ndefault_pool_size = {self.size}\n"
            "server_round_robin = 1\n"
        )
        self._spawn([need("pgbouncer"), *(["--user=nobody"] if os.geteuid() == 0 else []), config])
        self._wait_until(lambda: not socket.create_connection(("127.0.0.1", self.port)).close())
        return self


class Backend(Server):
    """`craps serve`, as a user runs it. Without `nats_url` it starts its own nats-server.

    `start` waits for the health query, which any worker on the same NATS may answer. With `http=True` it
    opens `http_port` and waits for this very worker's /readyz instead; with `wait=False`, for nothing.
    """

    def __init__(self, data_dir, nats_url=None, db=None, args=(), env=None, *, wait=True, http=False):
        self.data_dir = Path(data_dir).absolute()
        self.port = None if nats_url else free_port()
        self.http_port = free_port() if http else None
        self.url = nats_url or f"nats://127.0.0.1:{self.port}"
        self.db, self.args, self.env, self.wait = db, args, env, wait
        # Beside the folder, which the backend makes for itself and which workers may share.
        super().__init__(self.data_dir.parent / f"{self.data_dir.name}-{uuid.uuid4().hex[:6]}.log")

    def start(self, wait=None):
        command = [*CRAPS, "serve", "--data", self.data_dir]
        command += ["--port", self.port] if self.port else ["--nats", self.url]
        command += ["--db", self.db] if self.db else []
        command += ["--http-port", self.http_port] if self.http_port else []
        self._spawn([*command, *self.args], env=craps_environment(self.env))
        if self.wait if wait is None else wait:
            self.wait_until_ready()
        return self

    def wait_until_ready(self):
        if self.http_port:
            self._wait_until(lambda: self.get("/readyz")[0] == 200)
        else:
            self._wait_until(lambda: is_healthy(self.url))

    def get(self, path):
        """The status and text of a page on the HTTP port."""
        connection = HTTPConnection("127.0.0.1", self.http_port, timeout=5)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()


def is_healthy(nats_url):
    """Ask the health query on a plain socket, so that it works inside a running event loop too."""
    address = urlsplit(nats_url.split(",")[0])
    hello = {"verbose": False, "headers": True, "no_responders": True}
    if address.username:
        hello |= {"user": unquote(address.username), "pass": unquote(address.password or "")}
    inbox = f"_INBOX.{uuid.uuid4().hex}"
    request = f"CONNECT {json.dumps(hello)}\r\nSUB {inbox} 1\r\nPUB craps.v1.query.health {inbox} 0\r\n\r\n"
    with (
        socket.create_connection((address.hostname, address.port), timeout=3) as connection,
        connection.makefile("rb") as incoming,
    ):
        connection.sendall(request.encode())
        for line in incoming:
            if line.startswith((b"MSG", b"HMSG")):
                body = incoming.read(int(line.split()[-1])).rpartition(b"\r\n\r\n")[2]
                return bool(body) and json.loads(body).get("ok") is True
    return False


def craps_environment(env=None):
    """Ours without its CRAPS_ settings, which could point a test at a real store; then `env`."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("CRAPS_")}
    environment = inherited | {name: str(value) for name, value in (env or {}).items()}
    path = environment.get("PYTHONPATH"), str(Path(__file__).with_name("no_extras"))
    return environment | {"PYTHONPATH": os.pathsep.join(filter(None, path))}


def run_craps(*args, env=None, timeout=120, **options):
    """Run the command line to its end, and capture its output as text."""
    command = [*CRAPS, *map(str, args)]
    environment = craps_environment(env)
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=timeout, check=False, **options
    )
