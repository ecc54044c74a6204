"""A worker's settings, and how any program reaches NATS."""

import re
from typing import Final, Literal, get_args

from msgspec import Struct
from msgspec.structs import force_setattr

from .errors import SetupError

Role = Literal["commands", "projections", "relay", "timers", "checkpoints", "archive"]
ROLES: Final[tuple[Role, ...]] = get_args(Role)
DEFAULT_DATA: Final = "craps-data"
DEFAULT_PORT: Final = 4222
DEFAULT_QUEUE_LIMIT: Final = 10_000
_ADDRESS: Final = re.compile(r"(\w+://)?(\[[^]]*\]|[^:/]+)(:\d+)?(/.*)?")


def check_namespace(name: str) -> str:
    """A namespace has to be one token of a subject, and fit in the name of a stream or a service."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}", name):
        rule = "1 to 32 letters, digits, _ and -, starting with a letter or a digit"
        raise SetupError(f"a namespace is {rule}, and not {name[:50]!r}", status=2)
    return name


class NatsAccess(Struct, frozen=True):
    """Where NATS is, and how to log in. `creds`, `nkey`, `ca`, `cert` and `key` are files.

    `urls` may also be one string, with commas between.
    """

    urls: tuple[str, ...] = ()
    creds: str | None = None
    nkey: str | None = None
    user: str | None = None
    password: str | None = None
    ca: str | None = None
    cert: str | None = None
    key: str | None = None
    inbox_prefix: str | None = None
    namespace: str | None = None
    jetstream_domain: str | None = None

    def __post_init__(self) -> None:
        urls: str | tuple[str, ...] = self.urls
        force_setattr(self, "urls", tuple(urls.replace(",", " ").split() if isinstance(urls, str) else urls))
        force_setattr(self, "namespace", check_namespace(self.namespace) if self.namespace else None)
        if self.jetstream_domain and not re.fullmatch(r"[^\s.*>]+", self.jetstream_domain):
            raise SetupError(f"{self.jetstream_domain[:50]!r} cannot be a JetStream domain", status=2)

    @property
    def jetstream_api(self) -> str:
        """The prefix of JetStream's subjects."""
        return f"$JS.{self.jetstream_domain}.API" if self.jetstream_domain else "$JS.API"

    def subject(self, subject: str) -> str:
        """The subject as it is on the wire in this namespace."""
        return f"{self.namespace}.{subject}" if self.namespace else subject

    def stream(self, name: str) -> str:
        """The name of a stream or a service in this namespace."""
        return f"{self.namespace}_{name}" if self.namespace else name

    def __repr__(self) -> str:
        return f"NatsAccess({self.where})"

    @property
    def where(self) -> str:
        """The addresses, without any login that they hold."""
        shown = (url.rpartition("@")[2] for url in self.urls)
        # What is no address may be the start of a password that held a comma.
        return ", ".join(url if _ADDRESS.fullmatch(url) else "(not an address)" for url in shown)


class StreamSettings(Struct, frozen=True):
    """None leaves an existing stream as it is, and gives a new one a single replica and no limit."""

    replicas: int | None = None
    max_age_days: float | None = None
    max_bytes: int | None = None
    default_max_bytes: int | None = None  # For a stream that has no limit, if `max_bytes` is None.


class Settings(Struct, frozen=True):
    data: str = DEFAULT_DATA
    db: str | None = None
    nats: NatsAccess = NatsAccess()
    port: int = DEFAULT_PORT
    nats_server: str | None = None
    roles: tuple[Role, ...] = ROLES
    rulebooks: str | None = None
    seed_key: str | None = None
    stream: StreamSettings = StreamSettings()
    http_host: str = "127.0.0.1"
    http_port: int | None = None
    queue_limit: int = DEFAULT_QUEUE_LIMIT
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["auto", "json", "console"] = "auto"
    test_controls: bool = False
    wallet: bool = False
    reset_clock: bool = False
    signing_key: str | None = None
    wallet_timeout: float = 2
    currency: str | None = None
    decimals: int | None = None
    projections: str | None = None
    archive: str | None = None
    keep_days: float | None = None

    def __repr__(self) -> str:
        return f"Settings(roles={self.roles})"  # The rest holds secrets.
