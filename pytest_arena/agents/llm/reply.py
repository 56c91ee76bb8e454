"""What a model said to one request, and the API that it is asked through."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from pytest_arena.records import Json

if TYPE_CHECKING:
    from pytest_arena.agents.prices import Tokens

#: The finish reasons by which servers say that they failed, and that they withheld a reply.
_FAILED = {"error", "insufficient_system_resource", "abort", "network_error", "engine_overloaded"}
_FILTERED = {"content_filter", "safety", "recitation", "prohibited_content", "sensitive", "refusal"}


class Reply(NamedTuple):
    text: str
    #: In OpenAI's words, such as stop, length or content_filter.
    finish_reason: str
    #: In OpenAI's form.
    tool_calls: Sequence[Json] = ()
    #: What the server wants back with this message, such as its signed reasoning.
    state: Mapping[str, Any] = {}

    @property
    def is_fault(self) -> bool:
        is_blank = not (self.text or self.tool_calls) and self.finish_reason in ("", "None")
        return is_blank or self.finish_reason.lower() in _FAILED

    @property
    def is_filtered(self) -> bool:
        return self.finish_reason.lower().partition(":")[0] in _FILTERED

    def as_message(self) -> Json:
        if self.tool_calls:
            calls = list(self.tool_calls)
            return {"role": "assistant", "content": self.text or None, "tool_calls": calls}
        return {"role": "assistant", "content": self.text}


class Api(Protocol):
    """One provider's way of asking. It never retries, and is used by many threads at once."""

    #: Where it asks, without any secret.
    url: str

    def send(self, request: Json, timeout: float | None) -> tuple[Reply, "Tokens | None"]:
        """`request` is in the form of OpenAI's chat completions. Raises `ServerFault`.

        A tool's message may have `is_error`, and the assistant's has its reply's `state`.
        """

    def close(self) -> None: ...
