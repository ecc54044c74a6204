"""`craps demo`."""

import typer

from ..common import console, fail


def demo() -> None:
    """Start a backend in a temporary folder, play some rounds, audit one, and clean up."""
    from ...client import ClientError
    from .tour import demo

    try:
        demo(console)
    except ClientError as error:
        fail(str(error))


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Run")(demo)
