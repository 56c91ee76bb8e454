"""The other providers' APIs."""

from pytest_arena.agents.llm.reply import Api
from pytest_arena.settings import ModelSettings


def connect(settings: ModelSettings) -> Api:
    raise NotImplementedError
