"""Options that many commands share. typer reads a function's signature, so sharing is done by editing it."""

import functools
from collections.abc import Callable, Sequence
from inspect import Parameter, Signature, signature
from typing import Any, Final, TypeVar

from ..runtime.settings import DEFAULT_PORT, NatsAccess
from . import common

NO_NATS: Final = NatsAccess()
LOCAL_NATS: Final = NatsAccess((f"nats://127.0.0.1:{DEFAULT_PORT}",))
_NATS_OPTIONS: Final = {  # In the order of NatsAccess's fields.
    "nats": common.Nats,
    "nats_creds": common.NatsCreds,
    "nats_nkey": common.NatsNkey,
    "nats_user": common.NatsUser,
    "nats_password": common.NatsPassword,
    "nats_ca": common.NatsCa,
    "nats_cert": common.NatsCert,
    "nats_key": common.NatsKey,
    "nats_inbox_prefix": common.NatsInboxPrefix,
}
_T = TypeVar("_T")


def options_of(function: Callable[..., object], but: Sequence[str] = ()) -> list[Parameter]:
    found = signature(function).parameters.values()
    return [one.replace(kind=one.KEYWORD_ONLY) for one in found if one.name not in but]


def option(name: str, annotation: object) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def with_options(function: _T, options: Sequence[Parameter]) -> _T:
    """Have typer see these as the function's parameters."""
    function.__signature__ = Signature(options)  # type: ignore[attr-defined]
    function.__annotations__ = {one.name: one.annotation for one in options}
    return function


def with_nats(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a parameter `nats: NatsAccess` into the flags for the address, the login and the namespace."""
    options = list(signature(command).parameters.values())
    place = [one.name for one in options].index("nats")
    nats = options[place]
    flags = [option(*flag).replace(kind=nats.kind) for flag in _NATS_OPTIONS.items()]
    flags[0] = flags[0].replace(default=",".join(nats.default.urls) or None)
    options[place : place + 1] = flags

    @functools.wraps(command)
    def run(*args: Any, **kwargs: Any) -> None:
        bound = signature(run).bind(*args, **kwargs)
        bound.apply_defaults()
        given = bound.arguments
        access = common.nats_access(*map(given.pop, (*_NATS_OPTIONS, "namespace")))
        command(nats=access, **given)

    return with_options(run, [*options, option("namespace", common.Namespace)])
