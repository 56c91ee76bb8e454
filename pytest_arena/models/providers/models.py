"""Each provider's client. An SDK is imported only when it is needed."""

from typing import Any

import httpx2
from pydantic_ai.models import Model

from pytest_arena.core.settings import ModelSettings
from pytest_arena.models.addresses import Address


def open_model(settings: ModelSettings, address: Address, http: httpx2.AsyncClient) -> Model:
    if address.api == "bedrock":
        from pytest_arena.models.providers.bedrock import open_bedrock

        return open_bedrock(settings, address.url, address.query)
    opener = {"anthropic": _anthropic, "google": _google, "openai-responses": _responses}
    return opener[address.api](settings.model or "", address, http)


def _responses(name: str, address: Address, http: httpx2.AsyncClient) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    class Client(AsyncOpenAI):
        async def post(self, path: str, **request: Any) -> Any:
            for item in request["body"]["input"]:
                item.setdefault("type", "message")  # optional to OpenAI, but not to llama.cpp
            return await super().post(path, **request)

    client = Client(api_key=address.key, base_url=address.url, http_client=http, max_retries=0)
    return OpenAIResponsesModel(name, provider=OpenAIProvider(openai_client=client))


def _anthropic(name: str, address: Address, http: httpx2.AsyncClient) -> Model:
    from anthropic import DEFAULT_TIMEOUT, AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(
        api_key=address.key,
        base_url=address.url.removesuffix("/v1"),  # the SDK adds it
        http_client=http,
        # Only with this does the SDK have long requests streamed. `http` sets the real timeouts.
        timeout=DEFAULT_TIMEOUT,
        max_retries=0,
        open_telemetry=False,
    )
    return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client))


def _google(name: str, address: Address, http: httpx2.AsyncClient) -> Model:
    from google.genai import Client
    from google.genai.types import HttpOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    root, _, version = address.url.rpartition("/")
    if version not in ("v1", "v1alpha", "v1beta"):
        root, version = address.url, "v1beta"
    options = HttpOptions(
        base_url=root,
        api_version=version,
        httpx_async_client=http,
        # It is never used, but the SDK's own would fail on a proxy that it cannot set up.
        httpx_client=httpx2.Client(trust_env=False),
    )
    client = Client(vertexai=False, api_key=address.key, http_options=options)
    return GoogleModel(name, provider=GoogleProvider(client=client))
