"""`craps serve` and `craps doctor`, and the settings of a worker."""

import asyncio
import os
from functools import partial
from typing import Annotated, Any, Final

import typer
from msgspec.structs import replace
from rich.text import Text

from ..people.money import MAX_DECIMALS
from ..runtime.settings import ROLES, Settings, StreamSettings
from ..worker import bootstrap
from ..worker.doctor import examine
from .command import Data, Db, Flag, Json, Projections, Rulebooks, Setting, Shared, fields_of, listed
from .connection import NatsSetting, OptionalNats
from .output import fail, print_json, printable, say

_ALL_ROLES: Final = ",".join(ROLES)
_STYLES: Final = {"ok": "green", "warning": "yellow", "error": "bold red"}

_Stream = partial(Setting, panel="Event stream")
_Archive = partial(Setting, panel="Archive")
_Monitoring = partial(Setting, panel="Monitoring")
_MaxAge = Annotated[float | None, _Stream("Drop older events; 0 keeps all.", min=0, max=36500)]
_MaxBytes = Annotated[int | None, _Stream("Drop the oldest past this; 0 keeps all.", min=0, max=2**62)]

_WORKER: Final = fields_of(
    Settings,
    port=Setting("Of its own nats-server, without --nats.", min=1, max=65535),
    test_controls=Setting("Make a test store, whose dice and clock can be forced. It stays one."),
    wallet=Setting("Make a store whose players' cash is in your own wallet. It stays one."),
    nats_server=NatsSetting("The program to start.", "FILE"),
)
_SERVING: Final = fields_of(
    Settings,
    queue_limit=Setting("Waiting commands, past which the answer is `busy`.", min=1),
    wallet_timeout=Setting("Seconds to wait for each of its answers.", min=0.1, max=30),
    currency=Setting("What people are shown, such as EUR. The store keeps it.", "CODE"),
    decimals=Setting("With 2, 1250 is 12.50. By default, the currency's own.", min=0, max=MAX_DECIMALS),
    reset_clock=Flag("Believe the wall clock even if stored events are in its future."),
    http_port=_Monitoring("Serve /metrics, /livez and /readyz.", min=1, max=65535),
    http_host=_Monitoring("The address for that."),
    log_level=_Monitoring("`info` logs each command.", case_sensitive=False),
    log_format=_Monitoring("`auto` is JSON unless on a terminal.", case_sensitive=False),
    archive=_Archive("Keep copying the log to this folder or s3:// URL.", "DEST"),
    keep_days=_Archive("Delete older rows from the database, once archived.", min=0, max=36500),
)


def _worker(
    access: OptionalNats,
    fields: Annotated[dict[str, Any], _WORKER],
    data: Data,
    db: Db,
    nats_jetstream_domain: Annotated[str | None, NatsSetting("JetStream, seen from a leaf node.")],
    stream_replicas: Annotated[int | None, _Stream("Copies of it.", min=1, max=5)],
    roles: Annotated[str, Setting("What this worker does. `commands` answers queries too.")] = _ALL_ROLES,
) -> Settings:
    if not (given := set(listed(roles.lower()))) or given - set(ROLES):
        fail(f"--roles takes any of {', '.join(ROLES)}, and not {roles!r}", 2)
    return Settings(
        data=str(data),
        db=db,
        nats=replace(access, jetstream_domain=nats_jetstream_domain),
        roles=tuple(role for role in ROLES if role in given),
        seed_key=os.environ.get("CRAPS_SEED_KEY") or None,
        stream=StreamSettings(stream_replicas),
        **fields,
    )


Worker = Annotated[Settings, Shared(_worker)]  # The settings that `craps doctor` takes too.


def serve(
    worker: Worker,
    fields: Annotated[dict[str, Any], _SERVING],
    rulebooks: Rulebooks,
    projections: Projections,
    stream_max_age_days: _MaxAge,
    stream_max_bytes: _MaxBytes,
) -> None:
    if fields["keep_days"] is not None and not fields["archive"]:
        fail("--keep-days needs --archive", 2)
    signing_key = os.environ.get("CRAPS_SIGNING_KEY") if "checkpoints" in worker.roles else None
    settings = replace(
        worker,
        rulebooks=str(rulebooks) if rulebooks else None,
        projections=str(projections) if projections else None,
        signing_key=signing_key or None,
        stream=StreamSettings(worker.stream.replicas, stream_max_age_days, stream_max_bytes),
        **fields,
    )
    bootstrap.serve(settings)


def doctor(worker: Worker, json: Json) -> None:
    findings = asyncio.run(examine(worker))
    failed = any(finding.level == "error" for finding in findings)
    if json:
        print_json({"ok": not failed, "findings": findings})
    for finding in () if json else findings:
        line = f"{finding.subject:<12}{printable(finding.text)}"
        line += f"\n{'':<9}{'cure':<12}{printable(finding.cure)}" if finding.cure else ""
        say(Text.assemble((f"{finding.level:<9}", _STYLES[finding.level]), line))
    raise typer.Exit(int(failed))
