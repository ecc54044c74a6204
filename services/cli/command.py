"""How a function becomes a command. Its parameters are its arguments and flags: see `flags.py`."""

import asyncio
import inspect
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from pathlib import Path
from typing import Any, NoReturn

from typer.core import TyperCommand, TyperGroup

from ...domain.errors import Refusal
from ...domain.rulebooks.text import RulebookError
from ...projections.projector import ProjectionError
from ..runtime.errors import DamageError, SetupError
from ..runtime.settings import check_namespace
from .flags import Flag, Setting, Shared, is_typed, value_of
from .output import fail, print_json

Function = Callable[..., Any]
_IGNORED = Flag("It makes no difference here.", "NAME")


def refusal_json(refusal: Any) -> dict[str, Any]:
    return {"ok": False, "error": {name: getattr(refusal, name) for name in ("code", "message", "details")}}


def refuse(refusal: Any) -> NoReturn:
    """End with the domain's Refusal or the client's Refused."""
    if value_of("json"):
        print_json(refusal_json(refusal))
    fail(f"{refusal.message} ({refusal.code})", 2 if refusal.status == 400 else 1)


async def _call_inside(function: Function, arguments: dict[str, Any]) -> None:
    """An argument that is a context manager, such as the client, stays open while the command runs."""
    async with AsyncExitStack() as stack:
        for name, value in arguments.items():
            if isinstance(value, AbstractAsyncContextManager):
                arguments[name] = await stack.enter_async_context(value)
        await function(**arguments)


def identity_in(data: Path, db: str | None) -> Any:
    """None if the store is missing or damaged, which is the command's own business."""
    from ..store import StoreError, opened  # Most commands never open it.

    with suppress(SetupError, StoreError, DamageError), opened(data, db) as (store, _):
        return store.identity()
    return None


def _check_owner(data: Path, db: str | None, namespace: str) -> None:
    check_namespace(namespace)
    if (found := identity_in(data, db)) and found.epochs and (theirs := found.mode.namespace) != namespace:
        whose = f"belongs to the namespace {theirs}" if theirs else "has no namespace"
        where = "that database" if db else data
        fail(f"the store in {where} {whose}: name that of {namespace} with --data or --db", 2)


class Command(TyperCommand):
    """Runs a function, which may be async, and turns what it raises into a message and an exit status."""

    def __init__(self, function: Function, **more: Any) -> None:
        self._function, self._parameters = function, Shared(function)
        flags = self._parameters.flags()
        self._guards_store = "namespace" not in flags and "data" in flags and "db" in flags
        # Every command takes --namespace, so that a script can always give it.
        mark = Setting("Refuse the store of any other.", "NAME") if self._guards_store else _IGNORED
        flags.setdefault("namespace", mark.declare("namespace", str | None))
        super().__init__(None, params=[*flags.values()], help=inspect.getdoc(function), **more)

    def invoke(self, ctx: Any) -> None:
        try:
            if self._guards_store and ctx.params["namespace"]:
                _check_owner(ctx.params["data"], ctx.params["db"], ctx.params["namespace"])
            arguments = self._parameters.arguments()
            if inspect.iscoroutinefunction(self._function):
                asyncio.run(_call_inside(self._function, arguments))
            else:
                self._function(**arguments)
        except Refusal as refusal:
            refuse(refusal)
        except SetupError as error:
            fail(str(error), error.status)
        except RulebookError as error:
            fail(str(error), 2)
        except UnicodeEncodeError as error:  # Python hands on the bytes that it cannot read.
            fail(f"{error.object[:80]!a} is not text in this locale's encoding", 2)
        except (OSError, DamageError, ProjectionError) as error:
            fail(str(error))


class Group(TyperGroup):
    """Commands such as `craps keys rotate`. With none named, it runs the `default` one or shows its help."""

    def __init__(self, commands: dict[str, Function], default: str | None = None, help: str = "") -> None:
        super().__init__(help=inspect.cleandoc(help), no_args_is_help=default is None)
        self._default = default
        for name, function in commands.items():
            command = self.commands[name] = Command(function)
            command.name = name
        if default:
            self.params = self.commands[default].params

    def invoke(self, ctx: Any) -> Any:
        if self._default and not ctx._protected_args:
            return self.commands[self._default].invoke(ctx)
        # Flags may come before the command's name too, and must still win over the variables.
        for one in ctx.command.params:
            if is_typed(one.name):
                ctx.args.insert(0, one.opts[0] if one.is_flag else f"{one.opts[0]}={ctx.params[one.name]}")
        return super().invoke(ctx)
