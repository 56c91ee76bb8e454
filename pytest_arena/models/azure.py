"""Azure serves several APIs under one resource, and its portal shows many addresses for them."""

import os
import re
import threading
from urllib.parse import quote, urlsplit

from pytest_arena.core.errors import ArenaError, EndpointRefused
from pytest_arena.core.records import Json
from pytest_arena.core.settings import ModelSettings
from pytest_arena.metering.prices import Tokens
from pytest_arena.models import providers
from pytest_arena.models.addresses import Address
from pytest_arena.models.chat_completions import ChatCompletions
from pytest_arena.models.reply import Api, Reply
from pytest_arena.models.retries import ServerFault

_CLAUDE = re.compile(r"(?<=/anthropic)(/v1(/messages)?)?$")
_OPERATION = re.compile(r"/(chat/completions|responses)$")
#: The path of a resource or of a Foundry project, which names no API yet.
_ROOT = re.compile(r"(/api/projects/[^/]+)?(/openai)?")
#: The model inference API, at /models, takes no request without a version.
_INFERENCE_VERSION = "2024-05-01-preview"
_ONLY_RESPONSES = re.compile(r"OperationNotSupported|operation is unsupported|use /v1/responses")


def open_azure(settings: ModelSettings, given: Address) -> Api:
    if not given.url:
        raise ArenaError(
            "`provider: azure` needs your resource's address, such as "
            "https://NAME.openai.azure.com. Give it with --arena-base-url or AZURE_OPENAI_ENDPOINT."
        )
    if _CLAUDE.search(urlsplit(given.url).path):
        url, headers = _CLAUDE.sub("", given.url), ("api-key", "x-api-key")
        claude = given._replace(api="anthropic", url=url, key_headers=headers)
        return providers.connect(settings, claude)
    return Azure(settings, given._replace(key_headers=("api-key",)))


class Azure(Api):
    """Chat completions, or the Responses API for a deployment that has nothing else."""

    def __init__(self, settings: ModelSettings, given: Address) -> None:
        self._settings, self._given, self._lock = settings, given, threading.Lock()
        self._chat = ChatCompletions(chat_address(given, settings.model or ""))
        self._api: Api = self._chat
        self.url = self._chat.url

    def send(self, request: Json, timeout: float | None) -> tuple[Reply, Tokens | None]:
        api = self._api
        try:
            return api.send(request, timeout)
        except ServerFault as fault:
            is_elsewhere = fault.status == 404 and self._given.url.endswith("/responses")
            if api is not self._chat or not (is_elsewhere or _ONLY_RESPONSES.search(str(fault))):
                raise
        self._turn_to_responses()
        return self._api.send(request, timeout)

    def takes_schema(self, request: Json) -> bool:
        return self._api.takes_schema(request)

    def close(self) -> None:
        for api in {self._chat, self._api}:
            api.close()

    def _turn_to_responses(self) -> None:
        with self._lock:
            if self._api is self._chat:
                try:
                    self._api = providers.connect(self._settings, _responses_address(self._given))
                except ArenaError as error:
                    cause = f"{self._settings.model} has only the Responses API. {error}"
                    raise EndpointRefused(cause.removesuffix(".")) from None


def chat_address(given: Address, deployment: str) -> Address:
    url, query = _OPERATION.sub("", given.url), given.query
    parts = urlsplit(url)
    if (parts.hostname or "").endswith(".models.ai.azure.com"):  # one model, with no resource
        return given._replace(url=url)
    is_project = parts.path.startswith("/api/projects/")
    version = _INFERENCE_VERSION if parts.path == "/models" else os.getenv("OPENAI_API_VERSION")
    if version and "api-version=" not in query and not (is_project or url.endswith("/v1")):
        query = f"{query}&api-version={version}".lstrip("&")
    if _ROOT.fullmatch(parts.path):
        is_dated = re.search(r"api-version=\d", query)
        path = f"deployments/{quote(deployment, safe='')}" if is_dated else "v1"
        url = f"{url.removesuffix('/openai')}/openai/{path}"
    return given._replace(url=url, query=query)


def _responses_address(given: Address) -> Address:
    if given.url.endswith("/responses"):
        return given._replace(api="openai-responses", url=given.url.removesuffix("/responses"))
    root = re.sub(r"(?<!/)/(openai|models)(/.*)?$", "", given.url)
    query = re.sub(r"api-version=[^&]*&?", "", given.query).rstrip("&")
    return given._replace(api="openai-responses", url=f"{root}/openai/v1", query=query)
