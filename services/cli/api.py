"""`craps api`: the description of every subject, request, reply and event."""

from pathlib import Path
from typing import Annotated

import typer

from .common import fail


def register(app: typer.Typer) -> None:
    app.command("api", rich_help_panel="Run")(describe_api)


def files() -> dict[str, str]:
    """The text of every generated file, by name: the API's description, and the page of flags."""
    from .. import apidoc
    from .output import flags

    return apidoc.files() | {"flags.md": flags.page()}


def describe_api(
    schemas: Annotated[bool, typer.Option("--schemas", help="Print the JSON Schemas alone.")] = False,
    write: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write both, and the reference's tables, into this folder."),
    ] = None,
) -> None:
    """Print this release's AsyncAPI document, for code generators and validators."""
    if write is None:
        print(files()["schemas.json" if schemas else "asyncapi.json"], end="")
        return
    if schemas:
        fail("give either --schemas or --write, which writes the schemas too", 2)
    write.mkdir(parents=True, exist_ok=True)
    for name, text in files().items():
        (write / name).write_text(text, "utf-8")
        print(write / name)
