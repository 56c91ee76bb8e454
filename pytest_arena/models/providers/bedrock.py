"""Amazon Bedrock's Converse API, with an API key or with AWS's ordinary credentials."""

import os
import re
from typing import Any
from urllib.parse import urlsplit

import botocore.session
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError
from botocore.utils import get_environ_proxies
from pydantic_ai.models import Model
from pydantic_ai.models.bedrock import BedrockConverseModel
from pydantic_ai.providers.bedrock import BedrockProvider

from pytest_arena.core.errors import ArenaError, Unavailable
from pytest_arena.core.settings import ModelSettings
from pytest_arena.models.connections import CONNECT_SECONDS
from pytest_arena.models.providers.wire import exchange
from pytest_arena.models.secrets import key_of, key_variable

_CONNECTIONS = 1024
#: A call that has timed out keeps its thread for so long at most.
_READ_SECONDS = 3600


def open_bedrock(settings: ModelSettings, url: str, query: str) -> Model:
    try:
        client = _client(settings, url)
    except (BotoCoreError, ValueError) as error:
        raise ArenaError(f"AWS's settings cannot be used: {error}. Correct them.") from None
    _check_proxy(client.meta.endpoint_url)
    key = key_of(settings)

    def on_request(params: dict[str, Any], **_: object) -> None:
        if query:
            params["url"] += f"?{query}"
        if key:
            params["headers"]["Authorization"] = f"Bearer {key}"
        exchange.get().record_request(params["body"])

    def on_response(response_dict: dict[str, Any], **_: object) -> None:
        status, headers = response_dict["status_code"], response_dict["headers"]
        exchange.get().record_response(status, headers, response_dict["body"])

    client.meta.events.register("before-call", on_request)
    client.meta.events.register("before-parse", on_response)
    provider = BedrockProvider(bedrock_client=client)
    return BedrockConverseModel(settings.model or "", provider=provider)


def _check_proxy(url: str) -> None:
    parts = urlsplit(url)
    kind, is_named, _ = get_environ_proxies(url).get(parts.scheme, "").partition("://")
    if is_named and kind not in ("http", "https"):
        raise ArenaError(
            f"{parts.scheme.upper()}_PROXY holds a {kind} proxy, which AWS's SDK cannot use. "
            f"Name an HTTP proxy, or add {parts.hostname} to NO_PROXY."
        )


def _client(settings: ModelSettings, url: str) -> Any:
    session, host = botocore.session.Session(), urlsplit(url).hostname or ""
    is_amazon = not url or host.endswith((".amazonaws.com", ".api.aws"))
    if not is_amazon:  # looking up the machine's role would call AWS's metadata address
        session.get_component("credential_provider").remove("iam-role")
    names_a_key = settings.api_key_env != ModelSettings.api_key_env
    signs = not (key_of(settings) or names_a_key) and session.get_credentials() is not None
    if is_amazon and not (signs or key_of(settings)):
        other = "" if names_a_key else ", or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        raise Unavailable(f"{settings.model} needs a key. Set {key_variable(settings)}{other}.")
    in_host = re.search(r"\.([a-z]{2}(-[a-z]+)+-\d)\.", host)
    region = in_host[1] if in_host else os.environ.get("AWS_REGION")
    region = region or session.get_config_variable("region")
    if is_amazon and not region:
        raise ArenaError("`provider: bedrock` needs a region. Set AWS_REGION, as to us-east-1.")
    config = Config(
        signature_version="v4" if signs else UNSIGNED,
        retries={"total_max_attempts": 1, "mode": "standard"},
        max_pool_connections=_CONNECTIONS,
        connect_timeout=CONNECT_SECONDS,
        read_timeout=_READ_SECONDS,
    )
    return session.create_client(
        "bedrock-runtime", region or "us-east-1", endpoint_url=url or None, config=config
    )
