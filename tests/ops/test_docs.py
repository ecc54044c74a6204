import re

import typer

from craps.services.cli import build
from tests.support.tools import CHECKOUT


def flags_of(command):
    own = {flag for param in command.params for flag in param.opts if flag.startswith("--")}
    return own.union(*map(flags_of, getattr(command, "commands", {}).values()))


def test_the_manual_names_every_flag_and_no_other():
    commands = typer.main.get_command(build()).commands
    for page, names in [
        ("operating", ["serve"]),
        ("store", ["backup", "restore", "migrate", "keys", "lost", "upgrade"]),
    ]:
        named = set(re.findall(r"--[a-z][a-z-]+", (CHECKOUT / f"docs/{page}.md").read_text()))
        flags = {flag for name in names for flag in flags_of(commands[name])}
        if page == "store":  # They log in to NATS as every other command does.
            flags = {flag for flag in flags if not flag.startswith(("--nats-", "--namespace"))}
        assert named | {"--in-place"} == flags | {"--in-place"}
