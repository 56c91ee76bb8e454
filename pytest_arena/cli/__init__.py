"""The `arena` command. Each subcommand is a module here with a click `command`."""

import importlib
import io
import sys
from typing import Any

import click

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.garbage import fewer_collections
from pytest_arena.core.text import printable
from pytest_arena.core.version import VERSION
from pytest_arena.usercode.importing import Scope

COMMANDS = (
    "init",
    "list",
    "curate",
    "audit",
    "plan",
    "report",
    "merge",
    "import",
    "compare",
    "label",
    "calibrate",
    "history",
    "rank",
    "ensemble",
    "selector",
)


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Imports a command only when it is used, and turns bad input into a message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*COMMANDS]  # once it is imported, `list` here is the command's module

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows takes only Windows-1252
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            with Scope(sys.path), fewer_collections():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (ArenaError, OSError) as error:
            raise _BadInput(printable(str(error))) from None


@click.group(
    "arena",
    cls=_Commands,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "token_normalize_func": lambda flag: flag.replace("_", "-"),
    },
)
@click.version_option(VERSION)
def main() -> None:
    """Prepare data for pytest-arena, and work with its runs.

    Evaluations themselves run under pytest: `pytest evalsuites --domain search_arena`.
    """
