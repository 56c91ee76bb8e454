"""An agent that is a program."""

from pytest_arena.agents.meter import LoadedAgent
from pytest_arena.settings import CommandSettings


def digest_of_command(program: CommandSettings) -> str:
    raise NotImplementedError


def load_command(program: CommandSettings) -> LoadedAgent:
    raise NotImplementedError
