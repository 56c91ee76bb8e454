"""Whose fault a server's error is: the model's, this row's, or that of every row."""

import json
import re
from collections.abc import Mapping

from pytest_arena.core.settings import ModelSettings
from pytest_arena.core.text import texts_in
from pytest_arena.models.reply import Reply
from pytest_arena.models.retries import ServerFault
from pytest_arena.models.secrets import key_variable, public_url

#: Where an error repeats the request or the model's output, whose words are not the server's.
_ECHOES = ("failed_generation", "input", "flagged_input", "body", "request")
#: The errors by which servers tell of the model's failure, and the finish reason of each.
_FAILURES = {
    "length": re.compile(r"max completion tokens reached|model output limit was reached"),
    "malformed": re.compile(
        r"tool_use_failed|output_parse_failed|json_validate_failed|malformed_function_call|"
        r"(error parsing|failed to parse) (tool call|input at pos)|"
        r"model produced (invalid|output that does not match)",
        re.I,
    ),
    "content_filter": re.compile(
        r"content_(filter|policy_violation)\b|content (filtering|management) policy|"
        r"(prompt|input|content|request) was flagged|Content Exists Risk|data_inspection_failed",
        re.I,
    ),
}
_RATE_LIMITS = (429, "429", "rate_limit_exceeded", "rate_limit_error")
_SPENT_QUOTA = re.compile(
    r"insufficient_quota|billing_hard_limit|credit balance is too low|enforced_spend_limit_reached|"
    r"specified (workspace )?API usage limits"
)
_BAD_KEY = re.compile(
    r"API_KEY_INVALID|invalid_api_key|reported as leaked|API Key is valid|Invalid API Key|"
    r"(UnrecognizedClient|ExpiredToken|InvalidSignature)Exception"
)
#: Bedrock says so with a 400.
_NO_SUCH_MODEL = re.compile(r"model identifier is invalid|with on-demand throughput")
_TOOLS = re.compile(r"\btools[.\[]\d|Invalid schema for function|support tools|tool choice", re.I)
_SETTINGS = {
    "temperature": re.compile(r"\btemperature\b", re.I),
    "reasoning_effort": re.compile(r"reasoning.effort|\beffort\b|thinking.level", re.I),
}
_TOKEN_LIMIT = re.compile(r"max_?(completion|output|new)?_?tokens|maximum tokens you req", re.I)
#: The token limit is refused only because this prompt is long, so other rows may pass.
_BESIDE_THE_PROMPT = re.compile(r"\b(inputs?|prompt|messages)\b|got -\d", re.I)
#: The most tokens that a request and its reply may have together.
_ROOM = re.compile(r"(?:context length is|\(TPM\): Limit|tokens` must be <=) (\d+)")


def status_fault(status: int | None, headers: Mapping[str, str], text: str) -> ServerFault:
    """For a response whose status is no success."""
    if location := headers.get("location"):
        text = f"it points to {public_url(location)}"
    return ServerFault(text, status, headers)


def tells_of_rate_limit(body: object) -> bool:
    """Gateways and streams tell of one in a response whose status is 200."""
    error = body.get("error") if isinstance(body, dict) else None
    return isinstance(error, dict) and any(error.get(k) in _RATE_LIMITS for k in ("code", "type"))


def words_of(error: str) -> str:
    """What the server itself says in an error, which mostly ends in JSON."""
    start, brace, rest = error.partition("{")
    try:
        body, _ = json.JSONDecoder().raw_decode(brace + rest)
        return " ".join([start, *texts_in(body.get("error") or body, _ECHOES)]).strip()
    except (ValueError, RecursionError):
        return error


def failure_in(error: str) -> Reply | None:
    """The reply that an error stands for, if it is the model that failed, or was stopped."""
    words = words_of(error)
    for finish_reason, says in _FAILURES.items():
        if says.search(words):
            return Reply(words, finish_reason)
    return None


def diagnose(fault: ServerFault, settings: ModelSettings, url: str) -> str | None:
    """The cause and the fix of a fault of the key, the account or the address."""
    status, said = fault.status, str(fault)
    if status == 401 or (status in (400, 403) and _BAD_KEY.search(said)):
        other = ", or AWS's credentials and region" if settings.provider == "bedrock" else ""
        return f"the server refused the key. Check {key_variable(settings)}{other}"
    if status == 402 or (status in (400, 403, 429) and _SPENT_QUOTA.search(said)):
        return "the account's quota is spent. Add credit"
    if status in (301, 302, 303, 307, 308):
        return f"{url} redirects, and the key is not sent on. Give the final URL"
    # Some gateways give a 404 for a model that takes no images, which is only this row's fault.
    is_unknown = status == 404 and "image" not in said.replace(settings.model or "", "")
    if is_unknown or (status == 400 and _NO_SUCH_MODEL.search(said)):
        return f"{url} does not serve {settings.model}. Check the name and the URL"
    return None


def refused_setting(fault: ServerFault, settings: ModelSettings) -> str | None:
    """The cause and the fix, if the server objects to something that every request has."""
    words, model = words_of(str(fault)), settings.model
    room = _ROOM.search(words)
    if room and settings.max_tokens and settings.max_tokens >= int(room[1]):
        return f"max_tokens leaves no room for a prompt. Give one well below {room[1]}"
    if fault.status not in (400, 422):
        return None
    if "budget_tokens" in words:
        return "max_tokens leaves no room for this reasoning_effort. Give a higher max_tokens"
    if _TOOLS.search(words):  # first, since a tool may have a parameter with a setting's name
        return f"{model} does not take these tools. Mend what its server names"
    for name, names_it in _SETTINGS.items():
        if getattr(settings, name) is not None and names_it.search(words):
            return f"{model} does not take this {name}. Remove the setting"
    if _TOKEN_LIMIT.search(words) and not _BESIDE_THE_PROMPT.search(words):
        return f"{model} does not take this max_tokens. Give one that it allows"
    return None
