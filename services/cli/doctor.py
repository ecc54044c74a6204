"""`craps doctor`."""

import asyncio
import os
from typing import Final

import typer
from rich.text import Text

from ..runtime.settings import DEFAULT_PORT, Settings, StreamSettings
from . import common, serve
from .common import DATA, Data, Db, Json, console, nats_access, print_json, printable

_STYLES: Final = {"ok": "green", "warning": "yellow", "error": "bold red"}


def doctor(
    data: Data = DATA,
    db: Db = None,
    port: serve.Port = DEFAULT_PORT,
    roles: serve.Roles = serve.ALL_ROLES,
    test_controls: serve.TestControls = False,
    wallet: serve.Wallet = False,
    nats: common.Nats = None,
    nats_creds: common.NatsCreds = None,
    nats_nkey: common.NatsNkey = None,
    nats_user: common.NatsUser = None,
    nats_password: common.NatsPassword = None,
    nats_ca: common.NatsCa = None,
    nats_cert: common.NatsCert = None,
    nats_key: common.NatsKey = None,
    nats_inbox_prefix: common.NatsInboxPrefix = None,
    namespace: common.Namespace = None,
    nats_jetstream_domain: serve.JetStreamDomain = None,
    nats_server: serve.NatsServer = None,
    stream_replicas: serve.StreamReplicas = None,
    as_json: Json = False,
) -> None:
    """Check the database, the keys, the clock and NATS, with a worker's settings. It changes nothing."""
    from ..worker.doctor import examine

    login = nats_creds, nats_nkey, nats_user, nats_password, nats_ca, nats_cert, nats_key, nats_inbox_prefix
    settings = Settings(
        data=str(data),
        db=db,
        nats=nats_access(nats, *login, namespace, nats_jetstream_domain),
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
