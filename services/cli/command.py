"""How a function becomes a command: its parameters are its flags, many of which commands share."""

import asyncio
import inspect
import math
import re
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple, NoReturn, get_args

import typer
from msgspec.structs import fields
from typer._click.globals import get_current_context
from typer.core import TyperCommand, TyperGroup
from typer.main import _get_param
from typer.models import ParamMeta
from typer.utils import get_params_from_function

from ...domain.clock import Time
from ...domain.errors import Refusal
from ...domain.rulebooks.text import RulebookError
from ...projections.projector import ProjectionError
from ...projections.zones import Span, TimeError
from ..people.money import TypingError, parse_amount
from ..people.times import read_span, show_time, zone_name
from ..runtime.errors import DamageError, SetupError
from ..runtime.settings import DEFAULT_DATA, check_namespace
from .output import fail, print_json

Function = Callable[..., Any]


class Flag:
    """Makes a parameter the flag `--its-name`, or else `names`. `more` is typer's, such as `min`."""

    def __init__(self, help: str, metavar: str = "", *, names: str = "", panel: str = "", **more: Any):
        self._names, self._metavar = names.split(), metavar
        self._more = {"help": help, "rich_help_panel": panel or None, **more}

    def declare(self, name: str, kind: Any, default: Any = ParamMeta.empty) -> Any:
        """With no default, a switch is off, what may be None is None, and anything else is needed."""
        more, optional = dict(self._more), type(None) in get_args(kind)
        implied = more.pop("default", False if kind is bool else None if optional else ...)
        default = implied if default is ParamMeta.empty else default
        if int in (kind, *get_args(kind)):
            more["parser"] = self.number
        if isinstance(self, Setting):
            more["envvar"] = f"CRAPS_{name.upper()}"
        if isinstance(self, Argument):
            info = typer.Argument(default, metavar=self._metavar or name.upper(), **more)
        else:  # With no name given, typer adds `--no-its-name`, which a switch that is off does not need.
            names = self._names or ([f"--{name.replace('_', '-')}"] if default is False else [])
            info = typer.Option(default, *names, metavar=self._metavar or None, **more)
        return _get_param(ParamMeta(name=name, annotation=kind, default=info))

    def number(self, given: str | int) -> int:
        """Reads a whole number as people type it."""
        try:
            value = given if isinstance(given, int) else parse_amount(given)
        except TypingError as error:
            raise typer.BadParameter(str(error)) from None
        if re.search(r"^[^.]*\.0+$|,00?$", str(given).strip()):
            get_current_context().meta["typed_decimals"] = given  # In a currency, 10.00 is not 10.
        if value < self._more.get("min", value):
            raise typer.BadParameter(f"{value:,} is below the minimum, {self._more['min']:,}")
        if value > self._more.get("max", value):
            raise typer.BadParameter(f"{value:,} is above the maximum, {self._more['max']:,}")
        return value


class Setting(Flag):
    """A flag that the variable CRAPS_ITS_NAME gives too."""


class Argument(Flag):
    """A parameter that is given by its place."""


class Shared:
    """Makes a parameter stand for all the flags of `make`, a function or class, and be what it returns."""

    def __init__(self, make: Callable[..., Any], **flags: Any) -> None:
        """With `flags`, which are declared already, `make` is given those in place of its own parameters."""
        self.make, self._parts = make, flags or _parts_of(make)

    def flags(self) -> dict[str, Any]:
        """Its own, and then those that it shares. Flags with one name are one flag."""
        found = {name: part for name, part in self._parts.items() if not isinstance(part, Shared)}
        for part in self._parts.values():
            if isinstance(part, Shared):
                found |= {name: flag for name, flag in part.flags().items() if name not in found}
        return found

    def arguments(self) -> dict[str, Any]:
        return {
            name: part.make(**part.arguments()) if isinstance(part, Shared) else value_of(name)
            for name, part in self._parts.items()
        }


def _parts_of(function: Callable[..., Any]) -> dict[str, Any]:
    parts = {}
    for name, one in get_params_from_function(function).items():
        (mark,) = one.metadata
        parts[name] = mark if isinstance(mark, Shared) else mark.declare(name, one.annotation, one.default)
    return parts


def fields_of(struct: Any, **marks: Flag) -> Shared:
    """Flags for these fields of a Struct, which gives their types and defaults. They come as a dict."""
    found = {field.name: (field.type, field.default) for field in fields(struct)}
    return Shared(dict, **{name: mark.declare(name, *found[name]) for name, mark in marks.items()})


def value_of(name: str) -> Any:
    """None if the command has no such flag."""
    value = get_current_context().params.get(name)
    if isinstance(value, float) and math.isnan(value):  # It passes every test of a range.
        fail(f"--{name.replace('_', '-')} must be a number", 2)
    return (list(value) or None) if isinstance(value, tuple | list) else value


def is_typed(name: str) -> bool:
    """Whether a flag is on the command line, and not from its variable or its default."""
    source = get_current_context().get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


def listed(text: str | None) -> tuple[str, ...]:
    return tuple((text or "").replace(",", " ").split())


def labels_of(given: list[str] | None) -> dict[str, str]:
    labels: dict[str, str] = {}
    for name, equals, text in (label.partition("=") for label in given or ()):
        if not equals:
            fail(f"a label is NAME=TEXT, and not {name!r}", 2)
        if labels.setdefault(name, text) != text:
            fail(f"the label {name!r} is given twice", 2)
    return labels


def _checked_zone(tz: str) -> str:
    try:
        return zone_name(tz)
    except TimeError as error:
        fail(f"--tz: {error}", 2)


DATA = Path(DEFAULT_DATA)
Json = Annotated[bool, Flag("Print JSON, for scripts.")]
Data = Annotated[Path, Setting("The folder for SQLite, the seed key and NATS's data.", "DIR", default=DATA)]
Db = Annotated[str | None, Setting("A postgresql:// URL, in place of SQLite.", "URL")]
Rulebooks = Annotated[Path | None, Setting("A folder of your own rulebooks.", "DIR")]
Projections = Annotated[Path | None, Setting("A folder of your own read models.", "DIR")]
Table = Annotated[str, Argument("The table's name.")]
Player = Annotated[str, Argument("The player's id.")]
_TZ_HELP = "The zone of times that are typed and shown, such as Europe/Rome."
Tz = Annotated[str, Setting(_TZ_HELP, "ZONE", callback=_checked_zone, default="UTC")]
_FROM_HELP = "Such as yesterday, 22 Dec 2026 or 2026-12-22 14:30."


class Period(NamedTuple):
    """An end that is left open is None."""

    start: Time | None
    end: Time | None
    tz: str


def period_of(
    tz: Tz,
    start: Annotated[str | None, Flag(_FROM_HELP, "TIME", names="--from")] = None,
    end: Annotated[str | None, Flag("Up to but not including this.", "TIME", names="--to")] = None,
    day: Annotated[str | None, Flag("One day, such as yesterday.", "DATE")] = None,
    month: Annotated[str | None, Flag("One month, such as 2026-12.", "MONTH")] = None,
) -> Period:
    if (day is not None) + (month is not None) + (start is not None or end is not None) > 1:
        fail("give one period: --day, --month, or --from and --to", 2)
    for unit, text, example in (("day", day, "2026-12-22 or yesterday"), ("month", month, "2026-12")):
        if text is not None:
            span = span_of(f"--{unit}", text, tz)
            if span.unit != unit:
                fail(f"--{unit} takes a {unit}, such as {example}, and {text!r} is a {span.unit}", 2)
            return Period(span.start, span.end, tz)
    first = None if start is None else span_of("--from", start, tz)
    last = None if end is None else span_of("--to", end, tz)
    if first and last and first.start == last.start:
        whole = f": for the whole {first.unit} use --{first.unit}" if first.unit in ("day", "month") else ""
        fail(f"the period is empty, because --to is the first moment that is left out{whole}", 2)
    if first and last and first.start > last.start:
        fail(f"--from ({show_time(first.start, tz)}) is after --to ({show_time(last.start, tz)})", 2)
    return Period(first.start if first else None, last.start if last else None, tz)


When = Annotated[Period, Shared(period_of)]


def span_of(flag: str, text: str, tz: str) -> Span:
    try:
        return read_span(text, tz)
    except TimeError as error:
        fail(f"{flag} must be a date or a time: {error}", 2)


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
        ignored = Flag("It makes no difference here.", "NAME")
        mark = Setting("Refuse the store of any other.", "NAME") if self._guards_store else ignored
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
