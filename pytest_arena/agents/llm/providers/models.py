"""Each provider's address, key and client. An SDK is imported only when it is needed."""

import os
import re
from typing import Any
from urllib.parse import quote, urlsplit

import httpx2
from pydantic_ai.models import Model

from pytest_arena.agents.secrets import key_of, key_variable
from pytest_arena.errors import ArenaError, Unavailable
from pytest_arena.settings import ModelSettings

#: What each provider's own SDK reads.
_URL_VARIABLES = {
    "openai-responses": "OPENAI_BASE_URL",
    "azure": "AZURE_OPENAI_ENDPOINT",
    "anthropic": "ANTHROPIC_BASE_URL",
    "google": "GOOGLE_GEMINI_BASE_URL",
    "bedrock": "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
}


def address_of(settings: ModelSettings) -> tuple[str, str]:
    """The URL, which is empty for the provider's own, and its query."""
    given = settings.base_url or os.environ.get(_URL_VARIABLES[settings.provider], "")
    url, _, query = given.partition("?")
    if settings.provider == "azure":
        return _azure_address(url.rstrip("/"), query, settings.model or "")
    return url.rstrip("/"), query


def open_model(settings: ModelSettings, url: str, query: str, http: httpx2.AsyncClient) -> Model:
    if settings.provider == "bedrock":
        from pytest_arena.agents.llm.providers.bedrock import open_bedrock

        return open_bedrock(settings, url, query)
    if not (key := key_of(settings)) and not url:
        raise Unavailable(
            f"{settings.model} needs a key. Set {key_variable(settings)}, or name a server that "
            "needs none with --arena-base-url."
        )
    opener = {"anthropic": _anthropic, "google": _google, "azure": _azure}
    # An SDK that is given no key would look for one of its own.
    return opener.get(settings.provider, _responses)(settings.model or "", url, key or "none", http)


def _responses(name: str, url: str, key: str, http: httpx2.AsyncClient) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    class Client(AsyncOpenAI):
        async def post(self, path: str, **request: Any) -> Any:
            for item in request["body"]["input"]:
                item.setdefault("type", "message")  # optional to OpenAI, but not to llama.cpp
            return await super().post(path, **request)

    url = url or "https://api.openai.com/v1"
    client = Client(api_key=key, base_url=url, http_client=http, max_retries=0)
    return OpenAIResponsesModel(name, provider=OpenAIProvider(openai_client=client))


def _azure(name: str, url: str, key: str, http: httpx2.AsyncClient) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    # The SDK's client for Azure takes only the dated addresses.
    client = AsyncOpenAI(
        api_key=key, base_url=url, default_headers={"api-key": key}, http_client=http, max_retries=0
    )
    return OpenAIChatModel(name, provider=OpenAIProvider(openai_client=client))


def _azure_address(url: str, query: str, deployment: str) -> tuple[str, str]:
    """From a resource's endpoint, or from any longer address that Azure's portal shows."""
    if not url:
        raise ArenaError(
            "`provider: azure` needs your resource's address, such as "
            "https://NAME.openai.azure.com. Give it with --arena-base-url or AZURE_OPENAI_ENDPOINT."
        )
    url = url.removesuffix("/chat/completions")
    version = os.environ.get("OPENAI_API_VERSION")
    if version and "api-version=" not in query and not url.endswith("/v1"):
        query = f"{query}&api-version={version}".lstrip("&")
    if urlsplit(url).path in ("", "/openai"):
        is_dated = re.search(r"api-version=\d", query)
        path = f"deployments/{quote(deployment, safe='')}" if is_dated else "v1"
        url = f"{url.removesuffix(urlsplit(url).path)}/openai/{path}"
    return url, query


def _anthropic(name: str, url: str, key: str, http: httpx2.AsyncClient) -> Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(
        api_key=key,
        base_url=url.removesuffix("/v1") or "https://api.anthropic.com",  # the SDK adds the /v1
        http_client=http,
        max_retries=0,
        open_telemetry=False,
    )
    return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client))


def _google(name: str, url: str, key: str, http: httpx2.AsyncClient) -> Model:
    from google.genai import Client
    from google.genai.types import HttpOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    version = re.search(r"/(v1(alpha|beta)?)$", url)
    options = HttpOptions(
        base_url=url[: version.start() if version else None] or None,
        api_version=version[1] if version else "v1beta",
        httpx_async_client=http,
    )
    client = Client(vertexai=False, api_key=key, http_options=options)
    return GoogleModel(name, provider=GoogleProvider(client=client))
