"""One reply from a model, in its server's dialect, with what it cost."""

import re
from collections.abc import Iterator

from pytest_arena.agents.llm.reply import Api, Reply
from pytest_arena.agents.meter import Meter
from pytest_arena.agents.prices import Tokens, price
from pytest_arena.agents.retries import Retries, ServerFault
from pytest_arena.agents.secrets import is_address, key_of, key_variable, public_url
from pytest_arena.agents.usage import report_usage
from pytest_arena.errors import ArenaError, Crowded, is_out_of_files
from pytest_arena.records import Json
from pytest_arena.settings import ModelSettings
from pytest_arena.text import one_line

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
#: What a server may not know, and how it says so.
_DIALECT = {
    "response_format": re.compile(
        r"response.format|json.schema|structured.output|(text|output.?config)\.format|"
        r"output.format|outputConfig|JSON mode|response.mime.type",
        re.I,
    ),
    "max_completion_tokens": re.compile(
        r"^(?=.*max_completion_tokens).*(unsupported|unrecognized|unknown|extra|not (perm|supp))",
        re.I | re.S,
    ),
    "system": re.compile(
        r"(system|developer)\W+(role|message|instruction|prompt)s?\b.{0,40}\b(not|unsupported)\b|"
        r"(not|n't) support\W+(the )?system|roles must alternate",
        re.I,
    ),
}
#: Below this many words, a server's own count of a prompt says too little.
_LONG_PROMPT = 500


class Client:
    def __init__(self, settings: ModelSettings) -> None:
        if (url := settings.base_url) and not is_address(url):
            raise ArenaError(
                f"The base URL {public_url(url)} must start with http:// or https://, "
                "and then name a host, with a number for any port."
            )
        if not ((key := key_of(settings)).isascii() and key.isprintable()):
            raise ArenaError(
                f"{key_variable(settings)} holds a character that no key has, such as a curly "
                "quotation mark or a line break. Paste the key again."
            )
        self._settings, self._api = settings, _connect(settings)
        self.url = self._api.url
        self._retries = Retries(self.url, settings.max_retries, self._diagnose)
        self._unknown: frozenset[str] = frozenset()

    def close(self) -> None:
        self._api.close()

    def price(self, tokens: Tokens) -> float | None:
        return price(self._settings, self.url, tokens)

    def complete(self, request: Json, meter: Meter) -> Reply:
        sent = self._in_dialect(request)

        def adapt(fault: ServerFault) -> bool:
            nonlocal sent
            if fault.status in (400, 422, 500, 501):
                self._unknown |= {
                    name for name, says in _DIALECT.items() if says.search(str(fault))
                }
            before, sent = sent, self._in_dialect(request)
            return sent != before

        return self._retries.call(lambda: self._send(sent, meter), meter, adapt)

    def _send(self, request: Json, meter: Meter) -> Reply:
        try:
            reply, tokens = self._api.send(request, meter.context.timeout)
        except Exception as error:
            if is_out_of_files(error):
                raise Crowded("the process may open no more files (see ulimit -n)") from None
            raise
        if tokens is not None:
            given, written = int(tokens.input_tokens), int(tokens.output_tokens)
            report_usage(input_tokens=given, output_tokens=written, cost=self.price(tokens))
            for caution in self._silent_limits(request, tokens):
                meter.context.caution(caution)
        if reply.is_fault:
            said = one_line(reply.text, 300)
            raise ServerFault(f"the reply ended in {reply.finish_reason!r}, unfinished: {said!r}")
        return reply

    def _silent_limits(self, request: Json, tokens: Tokens) -> Iterator[str]:
        """What the usage shows of limits that the server set, or ignored, without a word."""
        model, most = self._settings.model, self._settings.max_tokens
        read = int(tokens.input_tokens)
        if most and int(tokens.output_tokens) - int(tokens.output_reasoning_tokens) > most:
            if "max_completion_tokens" in request and self._settings.provider == "openai":
                self._unknown |= {"max_completion_tokens"}
                yield f"{model} overran max_tokens, until the limit was sent under its older name"
            else:
                yield f"{model} wrote more than max_tokens allows: its server ignores the limit"
        texts = [m["content"] for m in request["messages"] if isinstance(m.get("content"), str)]
        if read and sum(map(len, texts)) > 4 * read:
            # No tokenizer takes much more than a word at once, or than 8 characters of dense text.
            words = [word for text in texts for word in text.split()]
            least = max(len(words), len("".join(set(words))) // 8)
            if least > max(_LONG_PROMPT, 1.25 * read):
                yield (
                    f"{model} counted far fewer tokens than some prompts have, so its server has "
                    "probably cut them. Give it a longer context, as with OLLAMA_CONTEXT_LENGTH"
                )

    def _in_dialect(self, request: Json) -> Json:
        sent = {name: value for name, value in request.items() if name not in self._unknown}
        if "max_completion_tokens" in request.keys() - sent.keys():
            sent["max_tokens"] = request["max_completion_tokens"]
        if "system" in self._unknown:
            sent["messages"] = _without_system(request["messages"])
        return sent

    def _diagnose(self, fault: ServerFault) -> str | None:
        settings, status, said = self._settings, fault.status, str(fault)
        given = [n for n in ("temperature", "reasoning_effort") if getattr(settings, n) is not None]
        if status == 401 or (status in (400, 403) and _BAD_KEY.search(said)):
            other = ", or AWS's credentials and region" * (settings.provider == "bedrock")
            return f"the server refused the key. Check {key_variable(settings)}{other}"
        if status == 402 or (status in (400, 403, 429) and _SPENT_QUOTA.search(said)):
            return "the account's quota is spent. Add credit"
        if status in (301, 302, 303, 307, 308):
            return f"{self.url} redirects, and the key is not sent on. Give the final URL"
        if status == 400 and "budget_tokens" in said:
            return "max_tokens leaves no room for this reasoning_effort. Give a higher max_tokens"
        if status == 404 or (status == 400 and _NO_SUCH_MODEL.search(said)):
            return f"{self.url} does not serve {settings.model}. Check the name and the URL"
        if status == 400 and (refused := [name for name in given if name in said]):
            return f"{settings.model} does not take this {refused[0]}. Remove the setting"
        return None


def _connect(settings: ModelSettings) -> Api:
    if settings.provider == "openai":
        from pytest_arena.agents.llm.chat_completions import ChatCompletions

        return ChatCompletions(settings)
    from pytest_arena.agents.llm.providers import connect

    return connect(settings)


def _without_system(messages: list[Json]) -> list[Json]:
    """The instructions become the start of the first turn."""
    if len(messages) < 2 or messages[0]["role"] != "system":
        return messages
    system, first, *rest = messages
    if first["role"] != "user":
        return [system | {"role": "user"}, first, *rest]
    if isinstance(content := first["content"], list):
        return [first | {"content": [{"type": "text", "text": system["content"]}, *content]}, *rest]
    return [first | {"content": f"{system['content']}\n\n{content}"}, *rest]
