"""Where a model's key comes from, and addresses without their secrets."""

import os
import re
from urllib.parse import urlsplit

from pytest_arena.core.settings import ModelSettings

_USUAL_KEYS = {
    "azure": ("AZURE_OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY",),
    "google": ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "bedrock": ("AWS_BEARER_TOKEN_BEDROCK",),
}
_USUAL_SERVERS = {
    "openai": "OPENAI_BASE_URL",
    "openai-responses": "OPENAI_BASE_URL",
    "azure": "AZURE_OPENAI_ENDPOINT",
    "anthropic": "ANTHROPIC_BASE_URL",
}
_URL_PASSWORD = re.compile(r"//[^/@:]*:?([^/@]*)@")


def public_url(url: str | None) -> str | None:
    """A URL without its user, password and query."""
    return url and _URL_PASSWORD.sub("//", url).partition("?")[0]


def is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_plain = parts.hostname and parts.port != 0 and not re.search(r"[{}\s]", parts.netloc)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(is_plain)


def key_variable(model: ModelSettings) -> str:
    """One provider is never sent another's key for want of a setting."""
    is_named = model.api_key_env != ModelSettings.api_key_env
    if is_named or model.provider not in _USUAL_KEYS:
        return model.api_key_env
    names = _USUAL_KEYS[model.provider]
    return next(filter(os.environ.get, names), names[0])


def key_of(model: ModelSettings) -> str:
    return os.environ.get(key_variable(model), "").strip()


def server_of(model: ModelSettings) -> str:
    """Empty for the provider's own."""
    url = model.base_url or os.environ.get(_USUAL_SERVERS.get(model.provider, ""), "")
    return str(public_url(url.strip())).rstrip("/")
