"""`craps api`: the description of every subject, request, reply and event, and the page of flags."""

import inspect
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Final

from .. import apidoc
from ..runtime.files import FileKind, check_target, opens_with, write_file
from ..store.read_models_own import load_models
from . import build, load
from .command import Flag, Projections
from .output import escaped, fail

_OURS: Final = rb'#.*Written by `craps api|\{.*"title": "craps'
Schemas = Annotated[bool, Flag("Print the JSON Schemas alone.")]
Write = Annotated[Path | None, Flag("Write both, and the reference's tables, into this folder.", "DIR")]


def files(projections: Path | None = None) -> dict[str, str]:
    """The text of every generated file, by name: the API's description, and the page of flags."""
    return apidoc.files(load_models(projections)) | {"flags.md": _flags_page()}


def api(schemas: Schemas, write: Write, projections: Projections) -> None:
    if write is None:
        print(escaped(files(projections)["schemas.json" if schemas else "asyncapi.json"]), end="")
        return
    if schemas:
        fail("give either --schemas or --write, which writes the schemas too", 2)
    write.mkdir(parents=True, exist_ok=True)
    texts, kind = files(projections), FileKind("API description", opens_with(_OURS))
    for name in texts:
        check_target(write / name, kind)
    for name, text in texts.items():
        write_file(write / name, text.encode(), kind)
        print(write / name)


_SHARED_BY: Final = 6  # An option that this many commands have is explained once.
_HEADING: Final = "| argument or flag | variable | default | meaning |\n|---|---|---|---|"


def commands() -> Iterator[tuple[str, Any]]:
    """Every command, with its path, such as "craps keys rotate"."""
    yield "craps", (root := build())
    for name in sorted(root.commands):
        yield f"craps {name}", (command := load(name))
        for verb, child in sorted(getattr(command, "commands", {}).items()):
            yield f"craps {name} {verb}", child


def _name(param: Any) -> str:
    if param.param_type_name == "argument":
        return f"`{param.name.upper()}`" + ("" if param.required else "?")
    return ", ".join(f"`{flag}`" for flag in (*param.opts, *param.secondary_opts))


def _row(param: Any) -> str:
    variable = f"`{param.envvar}`" if param.envvar else ""
    default = getattr(param.default, "value", param.default)
    shown = "" if default is None or default is False else "on" if default is True else f"`{default}`"
    meaning = " ".join((param.help or "").split()).replace("|", r"\|")
    return f"| {_name(param)} | {variable} | {'needed' if param.required else shown} | {meaning} |"


def _flags_page() -> str:
    found = dict(commands())
    uses = Counter(_row(p) for one in found.values() for p in one.params if p.param_type_name == "option")
    shared = [row for row, count in uses.items() if count >= _SHARED_BY]
    blocks = [
        "# Every command and flag",
        "Written by `craps api --write docs/api`. [The command line](../command-line.md) shows them in use.",
        "## Shared flags",
        "\n".join([_HEADING, *shared]),
    ]
    for path, command in found.items():
        blocks += [f"## {path}", inspect.cleandoc(command.help or "")]
        if own := [_row(param) for param in command.params if _row(param) not in shared]:
            blocks.append("\n".join([_HEADING, *own]))
        if also := [_name(param) for param in command.params if _row(param) in shared]:
            blocks.append(f"Shared flags: {', '.join(also)}.")
    return "\n\n".join(filter(None, blocks)) + "\n"
