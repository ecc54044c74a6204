"""Everything that callers can name, one a line."""

import importlib
import inspect
import json
import re
from typing import get_args

from craps.domain.errors import STATUS
from craps.services.cli.api import commands, files

PUBLIC_MODULES = ("craps.services.client", "craps.services.client.refusals", "craps.services.testing")


def _command_line():
    for path, command in commands():
        params = command.params
        yield f"command {path}"
        arguments = [param for param in params if param.param_type_name == "argument"]
        yield from (f"argument {path} {n} {param.name}" for n, param in enumerate(arguments, 1))
        for param in (param for param in params if param not in arguments):
            yield from (f"flag {path} {flag}" for flag in (*param.opts, *param.secondary_opts))
            if param.envvar:
                yield f"variable {path} {param.envvar}"


def _parameters(name, function):
    """With the place of each that can be given by position, and each keyword of a typed `**options`."""
    named = [found for found in inspect.signature(function).parameters.values() if found.name != "self"]
    for place, found in enumerate(named, 1):
        if not found.name.startswith("_"):
            yield f"python {name}({found.name})"
            if found.kind <= found.POSITIONAL_OR_KEYWORD:
                yield f"python {name}({place}: {found.name})"
            elif found.kind is found.VAR_KEYWORD:
                for options in get_args(found.annotation):
                    yield from (f"python {name}({keyword})" for keyword in options.__annotations__)


def _members(name, kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("craps.")]
    for member in {
        member for base in ours for member in (*vars(base), *vars(base).get("__annotations__", ()))
    }:
        found = getattr(kind, member, None)
        if not member.startswith("_"):
            yield f"python {name}.{member}"
        if inspect.isfunction(found) and (member == "__init__" or not member.startswith("_")):
            yield from _parameters(f"{name}.{member}", found)


def _python():
    for module in map(importlib.import_module, PUBLIC_MODULES):
        own = [
            name
            for name, found in vars(module).items()
            if inspect.isclass(found) and inspect.getmodule(found) is module
        ]
        for name in getattr(module, "__all__", own):
            found, full = getattr(module, name), f"{module.__name__}.{name}"
            if not name.startswith("_"):
                yield f"python {full}"
                if inspect.isclass(found) and name in getattr(module, "__all__", ()):
                    yield from _members(full, found)


def _wire():
    document = json.loads(files()["asyncapi.json"])
    yield from (f"subject {c['address']}" for c in document["channels"].values() if c["address"])
    yield from (f"code {code} {status}" for code, status in STATUS.items())
    for name, schema in document["components"]["schemas"].items():
        yield f"schema {name}"
        if not re.fullmatch(r"\w+CloudEvent", name):  # Each has the fields of CloudEvent.
            yield from (f"field {name}.{field}" for field in schema.get("properties", ()))


def public_names():
    return sorted({*_command_line(), *_python(), *_wire()})
