"""Selectors to compare with. Each turns a request, events and a budget into a context."""

from bisect import bisect_right
from collections.abc import Callable, Sequence

from pytest_arena.selector.fixtures import Event
from pytest_arena.selector.policy import Policy, render
from pytest_arena.selector.wording import count_tokens, cut

Selector = Callable[[str, Sequence[Event], int], str]


def _line(event: Event) -> str:
    return f"[{event.type}] {' '.join(event.text.split())}\n"


def transcript(events: Sequence[Event]) -> str:
    return "".join(map(_line, events))


def transcript_replay(request: str, events: Sequence[Event], budget: int) -> str:
    """The events from the start, until the budget ends."""
    return cut(transcript(events), budget)


def plain_summary(request: str, events: Sequence[Event], budget: int) -> str:
    """The opening of every event but tool output, each cut to the longest length that fits."""
    texts = [" ".join(event.text.split()) for event in events if event.type != "tool_output"]

    def summary(tokens_each: int) -> str:
        return "".join(f"{cut(text, tokens_each)}\n" for text in texts)

    longest = max(map(count_tokens, texts), default=0)
    fitting = bisect_right(range(1, longest + 1), budget, key=lambda n: count_tokens(summary(n)))
    return cut(summary(fitting), budget)


def most_recent_first(request: str, events: Sequence[Event], budget: int) -> str:
    """The events from the end, until the budget ends."""
    return cut(transcript(events[::-1]), budget)


def types_and_flags(request: str, events: Sequence[Event], budget: int) -> str:
    """The structured policy with no request to compare with, so that it reads no text."""
    return render(Policy("", events).select(budget))


def structured(request: str, events: Sequence[Event], budget: int) -> str:
    return render(Policy(request, events).select(budget))


BASELINES: dict[str, Selector] = {
    selector.__name__: selector
    for selector in (
        transcript_replay,
        plain_summary,
        most_recent_first,
        types_and_flags,
        structured,
    )
}
