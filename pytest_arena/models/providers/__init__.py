"""The APIs other than OpenAI's chat completions. pydantic-ai speaks them."""

from pytest_arena.core.errors import Unavailable
from pytest_arena.core.settings import ModelSettings
from pytest_arena.models.addresses import Address
from pytest_arena.models.reply import Api


def connect(settings: ModelSettings, address: Address) -> Api:
    try:
        from pytest_arena.models.providers.api import ProviderApi

        return ProviderApi(settings, address)
    except ImportError as error:
        missing = getattr(error.__cause__, "name", None) or error.name or "more packages"
        raise Unavailable(
            f"`provider: {settings.provider}` needs {missing.partition('.')[0]}. "
            "Run `pip install 'pytest-arena[providers]'`."
        ) from None
