"""Where a model is asked, in which API, and with which key."""

import os
from typing import NamedTuple

from pytest_arena.core.errors import ArenaError, Unavailable
from pytest_arena.core.settings import ModelSettings
from pytest_arena.models.secrets import is_address, key_of, key_variable, public_url

#: What each provider's own SDK reads.
_URL_VARIABLES = {
    "openai": "OPENAI_BASE_URL",
    "openai-responses": "OPENAI_BASE_URL",
    "azure": "AZURE_OPENAI_ENDPOINT",
    "anthropic": "ANTHROPIC_BASE_URL",
    "google": "GOOGLE_GEMINI_BASE_URL",
    "bedrock": "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
}
_OWN_URLS = {
    "openai": "https://api.openai.com/v1",
    "openai-responses": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "google": "https://generativelanguage.googleapis.com/",
}
#: What each SDK adds to an address. Users often copy one that has it already.
_PATHS = {
    "openai": "/chat/completions",
    "openai-responses": "/responses",
    "anthropic": "/messages",
}


class Address(NamedTuple):
    #: The provider whose API is spoken there.
    api: str
    #: Empty for Bedrock's own, which depends on the region.
    url: str
    query: str
    #: An SDK that is given no key would look for one of its own, so this is never empty.
    key: str
    #: Further headers that hold the key.
    key_headers: tuple[str, ...] = ()

    @property
    def headers(self) -> dict[str, str]:
        return dict.fromkeys(self.key_headers, self.key)


def address_of(settings: ModelSettings) -> Address:
    provider, key = settings.provider, key_of(settings)
    given = settings.base_url or os.environ.get(_URL_VARIABLES[provider], "")
    if given and not is_address(given):
        raise ArenaError(
            f"The base URL {public_url(given)} must start with http:// or https://, "
            "and then name a host, with a number for any port."
        )
    if not (key.isascii() and key.isprintable()):
        raise ArenaError(
            f"{key_variable(settings)} holds a character that no key has, such as a curly "
            "quotation mark or a line break. Paste the key again."
        )
    if not (given or key) and provider in _OWN_URLS:
        raise Unavailable(
            f"{settings.model} needs a key. Set {key_variable(settings)}, or name a server that "
            "needs none with --arena-base-url."
        )
    url, _, query = given.partition("?")
    if provider != "openai":  # whose replies are cached under the address as it is written
        url = url.rstrip("/")
    url = url.removesuffix(_PATHS.get(provider, ""))
    return Address(provider, url or _OWN_URLS.get(provider, ""), query, key or "none")
