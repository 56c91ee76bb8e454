"""One request to a provider, made on an event loop that nothing else uses."""

import asyncio
import warnings
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import anyio.to_thread
from pydantic_ai import ModelResponse
from pydantic_ai import ModelSettings as Options
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import ModelRequestRejectedError, UserError

from pytest_arena.agents.llm.providers.faults import fault_of, is_filtered_prompt, is_rate_limit
from pytest_arena.agents.llm.providers.messages import history_of, reply_of
from pytest_arena.agents.llm.providers.models import address_of, open_model
from pytest_arena.agents.llm.providers.options import parameters, sampling
from pytest_arena.agents.llm.providers.wire import Exchange, exchange, http_client
from pytest_arena.agents.llm.reply import Reply
from pytest_arena.agents.prices import Tokens
from pytest_arena.agents.retries import ServerFault
from pytest_arena.agents.secrets import public_url
from pytest_arena.agents.spans import ignoring_spans
from pytest_arena.agents.threads import AgentTimeout, start_thread
from pytest_arena.agents.usage import read_tokens
from pytest_arena.errors import ArenaError
from pytest_arena.records import Json
from pytest_arena.settings import ModelSettings

T = TypeVar("T")

_USUAL_TIMEOUT = 600.0
_GREETING = {"messages": [{"role": "user", "content": "Hello"}]}


class ProviderApi:
    def __init__(self, settings: ModelSettings) -> None:
        url, query = address_of(settings)
        self._http = http_client(query)
        self._model = open_model(settings, url, query, self._http)
        self.url = str(public_url(self._model.base_url))
        self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
        start_thread(self._serve, "arena-provider")
        try:
            self._refuse_what_is_dropped(settings)
        except BaseException:
            self.close()
            raise

    def send(self, request: Json, timeout: float | None) -> tuple[Reply, Tokens | None]:
        seconds = _USUAL_TIMEOUT if timeout is None else timeout + 1  # only to close the connection
        seen = Exchange()
        asking = self._ask(request, sampling(self._model, request), seen)
        try:
            response = self._run(asyncio.wait_for(asking, seconds))
        except TimeoutError:
            raise AgentTimeout(timeout or seconds) from None
        except Exception as error:
            if is_filtered_prompt(seen):
                return Reply("", "content_filter: the prompt"), Tokens()
            if not seen.answers:
                raise fault_of(error, seen) from error
            response = ModelResponse([], finish_reason="error")
        if (reply := reply_of(response)).is_fault:
            if is_rate_limit(seen):
                raise ServerFault(seen.text, 429, seen.headers)
            reply = Reply(seen.text or "the server sent nothing", "error")
        if not any(seen.answers) and response.usage.output_tokens:  # it was streamed
            return reply, Tokens.from_raw(response.usage)
        billed = [tokens for each in seen.answers if (tokens := read_tokens(each, seen.headers))]
        return reply, sum(billed[1:], billed[0]) if billed else None

    def close(self) -> None:
        with suppress(RuntimeError):  # it is closed already
            self._loop.call_soon_threadsafe(self._closing.set)

    async def _ask(self, request: Json, options: dict[str, Any], seen: Exchange) -> ModelResponse:
        exchange.set(seen)
        history, chosen = history_of(request["messages"]), cast(Options, options)
        ask = partial(model_request, self._model, history, model_settings=chosen, instrument=False)
        *better, plain = parameters(self._model, request)
        for way in better:
            try:
                return await ask(model_request_parameters=way)
            except (UserError, ModelRequestRejectedError):
                if seen.sent is not None:
                    raise
        return await ask(model_request_parameters=plain)

    def _refuse_what_is_dropped(self, settings: ModelSettings) -> None:
        """A setting is dropped if the request is the same without it."""
        given = {"temperature": settings.temperature, "reasoning_effort": settings.reasoning_effort}
        options = sampling(self._model, given)
        for name, option in (("temperature", "temperature"), ("reasoning_effort", "thinking")):
            is_off = option == "thinking" and options.get(option) is False
            if is_off and not self._model.profile.get("thinking_always_enabled"):
                continue
            others = {key: value for key, value in options.items() if key != option}
            if option in options and (is_off or self._rehearse(options) == self._rehearse(others)):
                beside = " while it reasons" * (
                    name == "temperature" and None not in given.values()
                )
                raise ArenaError(
                    f"{settings.model} does not take `{name}: {given[name]}`{beside}. "
                    "Remove the setting."
                )

    def _rehearse(self, options: dict[str, Any]) -> bytes | None:
        seen = Exchange(is_rehearsal=True)
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            self._run(self._ask(_GREETING, options, seen))
        return seen.sent

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        """In an empty context, so that no span of an instrumented SDK is taken for the trial's."""
        return ignoring_spans().run(asyncio.run_coroutine_threadsafe, work, self._loop).result()

    def _serve(self) -> None:
        async def until_closed() -> None:
            # Each call to Bedrock takes a thread, and the default allows 40.
            anyio.to_thread.current_default_thread_limiter().total_tokens = float("inf")
            async with self._http:
                await self._closing.wait()

        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(until_closed())
