"""One completion from the server, through its passing faults and its dialects."""

import email.utils
import os
import random
import re
import time
from functools import partial
from typing import Any

import openai

from pytest_arena.agents.llm.cache import Reply
from pytest_arena.agents.meter import Meter
from pytest_arena.agents.prices import price
from pytest_arena.agents.secrets import public_url
from pytest_arena.agents.usage import amount, report_usage
from pytest_arena.errors import ArenaError, Crowded, EndpointRefused, Unavailable, is_out_of_files
from pytest_arena.records import Json
from pytest_arena.settings import ModelSettings
from pytest_arena.text import one_line

_FIRST_BACKOFF = 0.5
_MAX_BACKOFF = 30.0
# Asked to wait longer than this, it is better to stop and resume.
_MAX_RETRY_AFTER = 300.0
_PASSING_STATUSES = (408, 409, 429)
_SPENT_QUOTA = re.compile(r"insufficient_quota|billing_hard_limit|exceeded your current quota")
#: The parameters that a server may not know, and how it says so.
_DIALECT = {
    "response_format": re.compile(r"response.format|json.schema|structured.output", re.I),
    "max_completion_tokens": re.compile(
        r"(?=.*max_completion_tokens).*(unsupported|unrecognized|unknown|extra|not (perm|supp))",
        re.I | re.S,
    ),
}


class ModelError(Exception):
    """The server gave no completion for this sample."""


class Client:
    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        url = settings.base_url or os.environ.get("OPENAI_BASE_URL") or None
        key = os.environ.get(settings.api_key_env, "").strip()
        if not key and not url:
            raise Unavailable(
                f"{settings.model} needs a key. Set {settings.api_key_env}, or name a server "
                "that needs none with --arena-base-url."
            )
        if url and not re.match(r"https?://[^/\s]", url):
            raise ArenaError(f"The base URL {public_url(url)} must start with http:// or https://.")
        # Retries are ours, so that each one is held to the run's limits.
        self._openai = openai.OpenAI(api_key=key or "none", base_url=url, max_retries=0)
        self.url = public_url(str(self._openai.base_url))
        self._unknown: set[str] = set()
        #: One call has used up its retries in vain, so the next ones need not.
        self._is_unreachable = False
        # The client imports this on first use, when there may be no descriptor left to do it with.
        self._completions = self._openai.chat.completions

    def close(self) -> None:
        self._openai.close()

    def complete(self, request: Json, meter: Meter) -> Reply:
        attempts = retries = 0
        while True:
            attempts += 1
            sent = self._in_dialect(request)
            send = partial(self._send, sent, meter.context.timeout)
            try:
                reply: Reply = meter.request(send, is_retry=attempts > 1, pause_after=_pause_after)
                self._is_unreachable = False
                return reply
            except openai.APIError as error:
                if self._learn_dialect(error, sent):
                    continue
                self._is_unreachable &= _status(error) is None
                last = retries >= self.settings.max_retries or self._is_unreachable
                self._stop_if_hopeless(error, sent, last)
                if last or not _may_pass(error):
                    tries = f" ({retries + 1} tries)" if retries else ""
                    raise ModelError(f"{one_line(_said(error), 500)}{tries}") from None
                backoff = min(_FIRST_BACKOFF * 2**retries, _MAX_BACKOFF) * random.uniform(0.5, 1)
                meter.pause(backoff if (asked := _retry_after(error)) is None else asked)
                retries += 1

    def _send(self, request: Json, timeout: float | None) -> Reply:
        if timeout is not None:
            request = request | {"timeout": timeout + 1}  # only to close the connection
        try:
            completion = self._completions.create(**request)
        except Exception as error:
            if is_out_of_files(error):
                raise Crowded("the process may open no more files (see ulimit -n)") from None
            raise
        self._report_usage(getattr(completion, "usage", None))
        choice = next(iter(getattr(completion, "choices", None) or ()), None)
        if (message := getattr(choice, "message", None)) is None:
            raise ModelError(f"The server's reply holds no message: {one_line(str(completion))}")
        text = message.content or getattr(message, "refusal", None) or ""
        if isinstance(text, list):  # some servers send the content in parts
            text = "".join(part.get("text", "") for part in text if isinstance(part, dict))
        return Reply(str(text), str(getattr(choice, "finish_reason", None)))

    def _report_usage(self, used: Any) -> None:
        given, written = (getattr(used, f"{kind}_tokens", 0) for kind in ("prompt", "completion"))
        cached = getattr(getattr(used, "prompt_tokens_details", None), "cached_tokens", 0)
        counts = [amount(number or 0) for number in (given, written, cached)]
        tokens = [int(number or 0) for number in counts]
        cost = price(self.settings, *tokens) if used and None not in counts else None
        report_usage(input_tokens=tokens[0], output_tokens=tokens[1], cost=cost)

    def _in_dialect(self, request: Json) -> Json:
        sent = {name: value for name, value in request.items() if name not in self._unknown}
        if "max_completion_tokens" in request.keys() - sent.keys():
            sent["max_tokens"] = request["max_completion_tokens"]
        return sent

    def _learn_dialect(self, error: openai.APIError, sent: Json) -> bool:
        if _status(error) not in (400, 422, 500, 501):
            return False
        refused = {
            name for name, says in _DIALECT.items() if name in sent and says.search(_said(error))
        }
        self._unknown |= refused
        return bool(refused)

    def _stop_if_hopeless(self, error: openai.APIError, sent: Json, last_try: bool) -> None:
        """Stop the run on a fault that every other sample would meet too."""
        status, said = _status(error), one_line(_said(error), 300)
        refused = [n for n in ("temperature", "reasoning_effort") if n in sent and n in said]
        if status in (401, 403):
            cause = f"the server refused the key. Check {self.settings.api_key_env}"
        elif status == 402 or _SPENT_QUOTA.search(_said(error)):
            cause = "the account's quota is spent. Add credit"
        elif status == 404:
            cause = f"{self.url} does not serve {self.settings.model}. Check the name and the URL"
        elif status == 400 and refused:
            cause = f"{self.settings.model} does not take this {refused[0]}. Remove the setting"
        elif (_retry_after(error) or 0) > _MAX_RETRY_AFTER:
            cause = f"the server asks for a pause of {_retry_after(error):.0f} s. Wait"
        elif last_try and type(error.__cause__).__name__ == "ConnectError":
            self._is_unreachable = True
            cause = f"{self.url} cannot be reached. Start the server or check the URL"
        else:
            return
        raise EndpointRefused(f"{cause}. ({said})")


def _said(error: openai.APIError) -> str:
    """The body has the error's code and parameter, and the whole of an unusual server's reply."""
    return (
        f"HTTP {_status(error)}: {error.body}" if error.body else f"{error} {error.__cause__ or ''}"
    )


def _status(error: openai.APIError) -> int | None:
    return error.status_code if isinstance(error, openai.APIStatusError) else None


def _may_pass(error: openai.APIError) -> bool:
    status = _status(error)
    return status is None or status in _PASSING_STATUSES or status >= 500


def _pause_after(error: BaseException) -> float | None:
    """For how long all calls to the endpoint are to pause, if it asked for fewer."""
    if isinstance(error, openai.RateLimitError):
        pause = _retry_after(error) or 0.0
        return pause if pause <= _MAX_RETRY_AFTER else 0.0  # a longer one stops the suite
    return None


def _retry_after(error: openai.APIError) -> float | None:
    """The pause that the server asks for, as milliseconds, seconds or a date."""
    if not isinstance(error, openai.APIStatusError):
        return None
    headers = error.response.headers
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    date = email.utils.parsedate_tz(headers.get("retry-after", ""))
    return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else None
