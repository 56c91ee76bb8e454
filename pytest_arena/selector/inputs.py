"""What a selector is given: a request, events and a budget, as JSON values."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from pytest_arena.core.records import Json
from pytest_arena.selector.fixtures import KINDS, Event, Fixture, Source

#: All that a role tells of an event. What a user says is a wish, though not known to be a hard one.
BY_ROLE: dict[Source, Json] = {
    "user": {"type": "constraint", "hard": False},
    "agent": {"type": "note"},
    "tool": {"type": "tool_output"},
}


def inputs_of(fixture: Fixture, *, bare: bool = False) -> Json:
    events = [
        {"role": event.source or KINDS[event.type][1], "text": event.text}
        if bare
        else event.model_dump(exclude_defaults=True)
        for event in fixture.events
    ]
    return {"request": fixture.request, "events": events, "token_budget": fixture.token_budget}


class History(NamedTuple):
    """The inputs, as the built-in selectors take them."""

    request: str
    events: list[Event]
    budget: int

    @classmethod
    def of(cls, inputs: Mapping[str, Any]) -> Self:
        events = [
            BY_ROLE[event["role"]] | {"text": event["text"]} if "role" in event else event
            for event in inputs["events"]
        ]
        return cls(inputs["request"], [*map(Event.model_validate, events)], inputs["token_budget"])
