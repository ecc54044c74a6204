"""A worker's settings, and the machine's clock."""

from typing import Final, Literal, get_args

from msgspec import Struct

Role = Literal["commands", "projections", "relay", "timers"]
ROLES: Final[tuple[Role, ...]] = get_args(Role)
DEFAULT_DATA: Final = "craps-data"
DEFAULT_PORT: Final = 4222
DEFAULT_QUEUE_LIMIT: Final = 10_000


class NatsAccess(Struct, frozen=True):
    """Where NATS is, and how to log in. All but `urls`, `user`, `password` and `inbox_prefix` are files."""

    urls: tuple[str, ...] = ()
    creds: str | None = None
    nkey: str | None = None
    user: str | None = None
    password: str | None = None
    ca: str | None = None
    cert: str | None = None
    key: str | None = None
    inbox_prefix: str | None = None

    def __repr__(self) -> str:
        return f"NatsAccess({self.where})"

    @property
    def where(self) -> str:
        """The addresses, without any login that they hold."""
        return ", ".join(url.rpartition("@")[2] if "@" in url else url for url in self.urls)


class StreamSettings(Struct, frozen=True):
    """None leaves an existing stream as it is, and gives a new one a single replica and no limit."""

    replicas: int | None = None
    max_age_days: float | None = None
    max_bytes: int | None = None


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
    log_level: str = "info"
    log_format: str = "auto"

    def __repr__(self) -> str:
        return f"Settings(roles={self.roles})"  # The rest holds secrets.
