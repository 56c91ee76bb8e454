"""Keeping keys out of everything that is stored or shown."""

import os
import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pytest_arena.importing import scoped_variables
from pytest_arena.settings import HttpSettings, ModelSettings

_SECRET_NAME = re.compile(r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|AUTHORIZATION)$")
#: An environment variable in a header.
VARIABLE = re.compile(r"\$\{(\w+)\}")
_USUAL_KEYS = {
    "azure": ("AZURE_OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY",),
    "google": ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "bedrock": ("AWS_BEARER_TOKEN_BEDROCK",),
}
# Shorter values are placeholders or plain words, such as `postgres`, which an honest answer may
# hold too. The variable that is known to hold the key needs less.
_KEY_LENGTH, _OWN_KEY_LENGTH = 20, 8
# Text may have been cut short in mid-key, so this much of a key's start gives it away.
_TELLTALE = 12
#: One word with a long stretch of letters and digits, which no model's name or address has.
_TOKEN = re.compile(r"(?=.{,200}?(?=[a-zA-Z]{,15}\d)(?=\d{,15}[a-zA-Z])[^\W_]{16})[\w.+/=-]+")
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


def redactor(*models: ModelSettings) -> Callable[[Any], Any]:
    """A function that masks the secrets of the environment in any JSON value."""
    own = [secret for model in models for secret in _secrets_of(model)]
    others = [value for name, value in os.environ.items() if _is_secret(name)]
    for value in scoped_variables():  # an env_file's, whose secrets may have any name
        own += [word for word in _URL_PASSWORD.findall(value) if not word.isalpha()]
        others += [value] if _TOKEN.fullmatch(value) else []
    secrets = [
        value.strip()
        for values, least in ((own, _OWN_KEY_LENGTH), (others, _KEY_LENGTH))
        for value in values
        if len(value.strip()) >= least and not value.startswith(("/", "~"))  # a key's file
    ]

    def redact(value: Any) -> Any:
        if isinstance(value, str):
            for secret in secrets:
                value = _masked(value, secret)
        elif isinstance(value, dict):
            return {redact(key): redact(item) for key, item in value.items()}
        elif isinstance(value, list):
            return [redact(item) for item in value]
        return value

    return redact if secrets else lambda value: value


def _secrets_of(model: ModelSettings) -> Iterator[str]:
    agents = (getattr(getattr(model, role, None), "value", None) for role in ("agent", "grader"))
    services = [agent for agent in agents if isinstance(agent, HttpSettings)]
    yield key_of(model)
    for url in (model.base_url or "", *(service.url for service in services)):
        yield from _URL_PASSWORD.findall(url)
        query = parse_qsl(url.partition("?")[2])
        yield from (value for name, value in query if _is_secret(name))
    for name, value in (header for each in services for header in (each.headers or {}).items()):
        yield from (os.environ.get(variable, "") for variable in VARIABLE.findall(value))
        if _is_secret(name) and not VARIABLE.search(value):
            yield value.rpartition(" ")[2]


def _is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name.upper().replace("-", "_")))


def _masked(text: str, secret: str) -> str:
    """Mask the secret, and any start of it that is long enough to tell."""
    if secret[:_TELLTALE] in text:
        for length in range(len(secret), min(len(secret), _TELLTALE) - 1, -1):
            text = text.replace(secret[:length], "[redacted]")
    return text
