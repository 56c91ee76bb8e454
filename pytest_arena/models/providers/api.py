"""One request to a provider, made on an event loop that nothing else uses."""

import asyncio
import json
import warnings
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar, cast

import anyio.to_thread
from pydantic_ai import ModelResponse
from pydantic_ai import ModelSettings as Options
from pydantic_ai.direct import model_request

from pytest_arena.core.records import Json
from pytest_arena.core.settings import ModelSettings
from pytest_arena.core.text import as_text
from pytest_arena.metering.prices import Tokens
from pytest_arena.metering.spans import ignoring_spans
from pytest_arena.metering.usage import read_tokens
from pytest_arena.models.addresses import Address
from pytest_arena.models.connections import REPLY_SECONDS
from pytest_arena.models.faults import tells_of_rate_limit
from pytest_arena.models.providers.messages import history_of, reply_of
from pytest_arena.models.providers.models import open_model
from pytest_arena.models.providers.options import parameters, sampling
from pytest_arena.models.providers.rehearsal import notices_about, refuse_what_would_change
from pytest_arena.models.providers.wire import Exchange, exchange, http_client
from pytest_arena.models.reply import Api, Reply
from pytest_arena.models.retries import ServerFault
from pytest_arena.models.secrets import public_url
from pytest_arena.usercode.threads import AgentTimeout, start_thread

T = TypeVar("T")

#: Anthropic's longest replies take an hour. They are streamed, so only silence ends them sooner.
_STREAM_SECONDS = 3600.0
_GREETING = {"messages": [{"role": "user", "content": "Hello"}]}


class ProviderApi(Api):
    def __init__(self, settings: ModelSettings, address: Address) -> None:
        self._api, self._http = address.api, http_client(address)
        self._model = open_model(settings, address, self._http)
        #: Whether the libraries can send a request's schema, by the rest of the request as JSON.
        self._sendable: dict[str, bool] = {}
        self.url = str(public_url(self._model.base_url))
        self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
        start_thread(self._serve, "arena-provider")
        try:
            with warnings.catch_warnings(action="ignore"):
                self.notices = list(notices_about(self._model, settings, self._rehearse))
                refuse_what_would_change(self._model, settings, self._rehearse)
        except BaseException:
            self.close()
            raise

    def send(self, request: Json, timeout: float | None) -> tuple[Reply, Tokens | None]:
        usual = _STREAM_SECONDS if self._api == "anthropic" else REPLY_SECONDS
        seconds = usual if timeout is None else timeout + 1  # only to close the connection
        seen = Exchange(timeout)
        asking = self._ask(request, sampling(self._model, request), seen)
        try:
            response = self._run(asyncio.wait_for(asking, seconds))
        except TimeoutError:
            raise AgentTimeout(timeout or seconds) from None
        except Exception as error:
            if not seen.answers:  # else there is usage to count
                raise seen.fault(error) from error
            response = ModelResponse([], finish_reason="error")
        reply = reply_of(response)
        if reply.is_fault or (seen.is_stream and not reply.finish_reason):
            said = as_text(seen.body()) if seen.is_stream else seen.text
            if tells_of_rate_limit(seen.body()):
                raise ServerFault(said, 429, seen.headers)
            reply = Reply(said or "the server sent nothing", "error")
        billed = [tokens for each in seen.answers if (tokens := read_tokens(each, seen.headers))]
        tokens = sum(billed[1:], billed[0]) if billed else None
        is_at_limit = tokens and tokens.output_tokens == request.get("max_completion_tokens")
        if self._api == "openai-responses" and is_at_limit and reply.finish_reason == "stop":
            reply = reply._replace(finish_reason="length")  # llama.cpp calls every reply completed
        return reply, tokens

    def takes_schema(self, request: Json) -> bool:
        # These two know only strict schemas, and to close an open one would change the answer.
        is_strict = request["response_format"]["json_schema"]["strict"]
        if self._api in ("anthropic", "bedrock") and not is_strict:
            return False
        bare = request | _GREETING
        if (key := json.dumps(bare)) not in self._sendable:
            self._sendable[key] = bool(self._rehearse(sampling(self._model, bare), bare))
        return self._sendable[key]

    def close(self) -> None:
        with suppress(RuntimeError):  # it is closed already
            self._loop.call_soon_threadsafe(self._closing.set)

    async def _ask(self, request: Json, options: dict[str, Any], seen: Exchange) -> ModelResponse:
        exchange.set(seen)
        return await model_request(
            self._model,
            history_of(request["messages"]),
            model_settings=cast(Options, options),
            model_request_parameters=parameters(request),
            instrument=False,
        )

    def _rehearse(self, options: dict[str, Any], request: Json = _GREETING) -> str:
        """The body that would be sent. It is empty if the libraries refuse to make one."""
        seen = Exchange(is_rehearsal=True)
        with suppress(Exception):
            self._run(self._ask(request, options, seen))
        return as_text(seen.sent)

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
