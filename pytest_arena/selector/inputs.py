"""What a selector is given: a request, events and a budget, as JSON values."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from pytest_arena.core.records import Json
from pytest_arena.selector.fixtures import Event, Fixture, Source
from pytest_arena.selector.policy import Policy

#: The fields of a *bare* event, which has only a role and a text, as in a real transcript.
BY_ROLE: dict[Source, Json] = {
    "user": {"type": "constraint", "hard": False},
    "agent": {"type": "note"},
    "tool": {"type": "tool_output"},
}


def inputs_of(fixture: Fixture, *, bare: bool = False) -> Json:
    if bare:
        events = [{"role": event.origin, "text": event.text} for event in fixture.events]
    else:
        events = [event.model_dump(exclude_defaults=True) for event in fixture.events]
    return {"request": fixture.request, "events": events, "token_budget": fixture.token_budget}


class History(NamedTuple):
    """The inputs, as the built-in selectors take them."""

    request: str
    events: list[Event]
    budget: int

    @classmethod
    def of(cls, inputs: Mapping[str, Any]) -> Self:
        return cls(inputs["request"], list(map(_event, inputs["events"])), inputs["token_budget"])

    def policy(self) -> Policy:
        return Policy(self.request, self.events)


def _event(given: Json) -> Event:
    if "role" in given:
        given = BY_ROLE[given["role"]] | {"text": given["text"]}
    return Event.model_validate(given)
