"""Selectors to compare with. Each turns a history into a context."""

from bisect import bisect_right
from collections.abc import Callable, Iterable

from pytest_arena.selector.fixtures import Event
from pytest_arena.selector.inputs import History
from pytest_arena.selector.wording import count_tokens, cut


def transcript(events: Iterable[Event]) -> str:
    return "".join(f"[{event.type}] {event.line}\n" for event in events)


def transcript_replay(history: History) -> str:
    """The events from the start, until the budget ends."""
    return cut(transcript(history.events), history.budget)


def plain_summary(history: History) -> str:
    """The opening of every event but tool output, each cut to the longest length that fits."""
    texts = [event.line for event in history.events if event.type != "tool_output"]

    def summary(tokens_each: int) -> str:
        return "".join(f"{cut(text, tokens_each)}\n" for text in texts)

    lengths = range(1, max(map(count_tokens, texts), default=0) + 1)
    fitting = bisect_right(lengths, history.budget, key=lambda n: count_tokens(summary(n)))
    return cut(summary(fitting), history.budget)


def most_recent_first(history: History) -> str:
    """The events from the end, until the budget ends."""
    return cut(transcript(reversed(history.events)), history.budget)


def types_and_flags(history: History) -> str:
    """The structured policy with no request to compare with, so that it reads no text."""
    return structured(history._replace(request=""))


def structured(history: History) -> str:
    return history.policy().context(history.budget)


_ALL = (transcript_replay, plain_summary, most_recent_first, types_and_flags, structured)
BASELINES: dict[str, Callable[[History], str]] = {each.__name__: each for each in _ALL}
