"""Keeping keys out of everything that is stored or shown."""

import os
import re
from collections.abc import Callable
from typing import Any

from pytest_arena.settings import ModelSettings

_SECRET_NAME = re.compile(r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD)$")
# Shorter values are placeholders or plain words, such as `postgres`, which an honest answer may
# hold too. The variable that is known to hold the key needs less.
_KEY_LENGTH, _OWN_KEY_LENGTH = 20, 8
# Text may have been cut short in mid-key, so this much of a key's start gives it away.
_TELLTALE = 12
_URL_PASSWORD = re.compile(r"//[^/@:]*:?([^/@]*)@")


def public_url(url: str | None) -> str | None:
    """A URL without its user, password and query."""
    return url and _URL_PASSWORD.sub("//", url).partition("?")[0]


def redactor(*models: ModelSettings) -> Callable[[Any], Any]:
    """A function that masks the secrets of the environment in any JSON value."""
    own = [os.environ.get(model.api_key_env, "") for model in models]
    own += [found for model in models for found in _URL_PASSWORD.findall(model.base_url or "")]
    others = (value for name, value in os.environ.items() if _SECRET_NAME.search(name.upper()))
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


def _masked(text: str, secret: str) -> str:
    """Mask the secret, and any start of it that is long enough to tell."""
    if secret[:_TELLTALE] in text:
        for length in range(len(secret), min(len(secret), _TELLTALE) - 1, -1):
            text = text.replace(secret[:length], "[redacted]")
    return text
