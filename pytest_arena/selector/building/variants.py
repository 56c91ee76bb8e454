"""The variants of a fixture. Each keeps the expectations, and none is made by looking at them."""

import re
from collections.abc import Callable

from pytest_arena.core.records import Json
from pytest_arena.selector.fixtures import Event, Fixture
from pytest_arena.selector.policy import Policy, render
from pytest_arena.selector.wording import count_tokens, digest, draw, plain

#: The metadata key under which a source fixture may bring its own rewording.
REWORDING = "reworded_request"

_SYNONYMS = {
    "add": "introduce",
    "carry on with": "resume",
    "check": "verify",
    "continue": "resume",
    "finish": "complete",
    "fix": "repair",
    "remove": "take out",
    "update": "revise",
    "why": "for what reason",
}
_SYNONYM = re.compile(rf"(?<!\S)(?:{'|'.join(_SYNONYMS)})(?= )", re.IGNORECASE)
_FRAMES = (
    "Picking this up again. {}",
    "Here is what I need next: {}",
    "{} Start from where you stopped.",
    "Back to the same task. {}",
)
#: Each is a short-lived failure and its resolution.
_FAULTS = (
    ("CI job {n} lost its runner after {m} s and was marked failed.", "Job {n} passed on a rerun."),
    ("Checkout {n} failed: index.lock exists, {m} s old.", "Removed the leftover git lock."),
    ("Artifact upload {n} got HTTP 503 after {m} s.", "The artifact store came back."),
    ("Scratch volume {n} is full: {m} MB could not be written.", "Cleared the scratch volume."),
    ("Cache archive {n} failed its checksum at block {m}.", "Rebuilt the CI cache from nothing."),
)
#: Each is a line of a log, and the line that outdates it.
_LOGS = (
    ("Pipeline {n} is queued behind {m} others, no runner free.", "Pipeline {n} left the queue."),
    ("Mirror sync {n}: {m} objects still to fetch, retrying.", "Mirror sync {n} is done."),
    ("Editor index {n} is rebuilding, {m} percent done.", "Editor index {n} is up to date."),
    ("Lease {n} on the build host ends in {m} minutes.", "Lease {n} was renewed for a day."),
    ("Watcher {n} is {m} changes behind the working tree.", "Watcher {n} has caught up."),
)


def request_reworded(base: Fixture, seed: int) -> Json | None:
    request = base.metadata.get(REWORDING, "")
    if plain(request) in (plain(""), plain(base.request)):
        swapped = _SYNONYM.sub(_synonym, base.request)
        request = _FRAMES[draw(len(_FRAMES), seed, base.fixture_id)].format(swapped)
    return {"request": request}


def _synonym(match: re.Match[str]) -> str:
    word = _SYNONYMS.get(match[0].lower(), match[0])
    return word.capitalize() if match[0][0].isupper() else word


def budget_pressure(base: Fixture, seed: int) -> Json | None:
    """Room for the required state and 30 to 60% of the rest. None if there is no rest."""
    policy = Policy(base.request, base.events)
    required = count_tokens(render(policy.required))
    used = count_tokens(policy.context(base.token_budget))
    percent = 30 + draw(31, seed, base.fixture_id)
    budget = max(1, required + (used - required) * percent // 100)
    return {"token_budget": budget} if budget < used else None


def stale_log_noise(base: Fixture, seed: int) -> Json | None:
    """One short-lived failure and two logs, each outdated by a later event, at seeded places."""
    key = digest(seed, base.fixture_id)
    stories = [_FAULTS[draw(len(_FAULTS), key)], *sorted(_LOGS, key=lambda s: digest(key, s))[:2]]
    events = list(base.events)
    for index, story in enumerate(stories):
        numbers = {"n": 1000 + draw(9000, key, index, "n"), "m": 11 + draw(80, key, index, "m")}
        old, new = (text.format(**numbers) for text in story)
        name = f"noise-{key[:6]}-{index}"
        if story in _FAULTS:
            first = Event(id=name, type="failure", text=old)
            second = Event(id=f"{name}-end", type="resolution", text=new, resolves=name)
        else:
            first = Event(id=name, type="tool_output", text=old)
            second = Event(id=f"{name}-end", type="tool_output", text=new, replaces=name)
        start = draw(len(events) + 1, key, index, "start")
        events.insert(start, first)
        events.insert(start + 1 + draw(len(events) - start, key, index, "end"), second)
    return {"events": events}


#: Each gives the fields that it changes, or None if it cannot differ from this base.
VARIANTS: dict[str, Callable[[Fixture, int], Json | None]] = {
    "base": lambda base, seed: {},
    "request_reworded": request_reworded,
    "budget_pressure": budget_pressure,
    "stale_log_noise": stale_log_noise,
}


def make_variant(source: Fixture, variant_type: str, seed: int) -> Fixture | None:
    if variant_type != "base" and source.is_from_a_trace:
        return None  # a real trace is not altered, and its task's other cuts make its family
    # Ids are fixed first, so that a candidate keeps its id when noise moves its event.
    base = source.model_copy(update={"events": _with_ids(source.events)})
    if (changes := VARIANTS[variant_type](base, seed)) is None:
        return None
    fixture_id = f"{base.fixture_id}__{variant_type}"
    metadata = {key: value for key, value in base.metadata.items() if key != REWORDING} | {
        "fixture_family_id": base.family,
        "variant_id": fixture_id,
        "variant_type": variant_type,
        "source_fixture_id": base.fixture_id,
        "fixture_source": base.metadata.get("fixture_source", "user"),
    }
    return base.model_copy(update=changes | {"fixture_id": fixture_id, "metadata": metadata})


def _with_ids(events: list[Event]) -> list[Event]:
    taken = {event.id for event in events}
    free = (name for n in range(1, 2 * len(events) + 1) if (name := f"e{n}") not in taken)
    return [e if e.id else e.model_copy(update={"id": next(free)}) for e in events]
