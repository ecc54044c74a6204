"""`craps doctor`."""

import asyncio
import os
from typing import Final

import typer
from msgspec.structs import replace
from rich.text import Text

from ..runtime.settings import DEFAULT_PORT, NatsAccess, Settings, StreamSettings
from . import serve
from .common import DATA, Data, Db, Json, console, print_json, printable
from .options import NO_NATS, with_nats

_STYLES: Final = {"ok": "green", "warning": "yellow", "error": "bold red"}


@with_nats
def doctor(
    data: Data = DATA,
    db: Db = None,
    port: serve.Port = DEFAULT_PORT,
    roles: serve.Roles = serve.ALL_ROLES,
    test_controls: serve.TestControls = False,
    wallet: serve.Wallet = False,
    nats: NatsAccess = NO_NATS,
    nats_jetstream_domain: serve.JetStreamDomain = None,
    nats_server: serve.NatsServer = None,
    stream_replicas: serve.StreamReplicas = None,
    as_json: Json = False,
) -> None:
    """Check the database, the keys, the clock and NATS, with a worker's settings. It changes nothing."""
    from ..worker.doctor import examine

    settings = Settings(
        data=str(data),
        db=db,
        nats=replace(nats, jetstream_domain=nats_jetstream_domain),
        port=port,
        nats_server=nats_server,
        roles=serve.parse_roles(roles),
        seed_key=os.environ.get("CRAPS_SEED_KEY") or None,
        stream=StreamSettings(stream_replicas),
        test_controls=test_controls,
        wallet=wallet,
    )
    findings = asyncio.run(examine(settings))
    failed = any(finding.level == "error" for finding in findings)
    if as_json:
        print_json({"ok": not failed, "findings": findings})
    for finding in () if as_json else findings:
        line = f"{finding.subject:<12}{printable(finding.text)}"
        line += f"\n{'':<9}{'cure':<12}{printable(finding.cure)}" if finding.cure else ""
        console.print(Text.assemble((f"{finding.level:<9}", _STYLES[finding.level]), line), soft_wrap=True)
    raise typer.Exit(int(failed))


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Run")(doctor)
