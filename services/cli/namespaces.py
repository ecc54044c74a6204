"""`--namespace` for the commands that do not use NATS, so that a script can give it to every command.

One that opens a store checks that the store is that namespace's. The rest have no use for it.
"""

import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from ..runtime.errors import DamageError, SetupError
from ..runtime.settings import check_namespace
from .common import fail, setting
from .options import option, with_options

_Checked = Annotated[str | None, setting("namespace", "Refuse the store of any other.", metavar="NAME")]
_Unused = Annotated[
    str | None, typer.Option("--namespace", metavar="NAME", help="It makes no difference here.")
]


def _check_store(namespace: str, data: Path, db: str | None) -> None:
    from ..store import StoreError, opened

    # A store that is missing or damaged is the command's own business.
    with suppress(SetupError, StoreError, DamageError), opened(data, db) as (store, _):
        identity = store.identity()
        if identity.epochs and (theirs := identity.mode.namespace) != namespace:
            whose = f"belongs to the namespace {theirs}" if theirs else "has no namespace"
            where = store.database.description
            fail(f"the store in {where} {whose}: name that of {namespace} with --data or --db", 2)


def _with_namespace(command: Callable[..., Any]) -> Callable[..., Any]:
    parameters = inspect.signature(command).parameters
    if "namespace" in parameters:
        return command
    opens_store = "data" in parameters and "db" in parameters

    @functools.wraps(command)
    def run(namespace: str | None, **given: Any) -> Any:
        if namespace and opens_store:
            _check_store(check_namespace(namespace), given["data"], given["db"])
        return command(**given)

    flag = option("namespace", _Checked if opens_store else _Unused)
    return with_options(run, [*parameters.values(), flag])


def give_every_command_a_namespace(app: typer.Typer) -> None:
    for command in app.registered_commands:
        if command.callback:
            command.callback = _with_namespace(command.callback)
    for group in app.registered_groups:
        if group.typer_instance:
            give_every_command_a_namespace(group.typer_instance)
