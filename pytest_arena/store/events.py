"""What can be said of one trial. The journal and the wire carry these in the same form."""

from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple, TypeVar, cast

from pytest_arena.core.masking import has_secrets, mask
from pytest_arena.core.records import Answer, Call, Json, Record, Score
from pytest_arena.core.verdicts import Play


class Scored(NamedTuple):
    name: str
    score: Score


class Discard(NamedTuple):
    """The keys of calls that a resume is not to replay."""

    keys: list[str]


class Noticed(NamedTuple):
    """A notice for the run's summary."""

    text: str


class Depends(NamedTuple):
    """Digests of what some code has turned out to depend on. None: it changes that itself."""

    owner: str
    digests: dict[str, str | None]


Event = Call | Play | Scored | Record | Discard | Noticed | Depends
E = TypeVar("E", bound=Event)
_TEXTS_OF_A_RECORD = ("prediction", "message", "details", "transcript", "label", "cluster", "group")
T = TypeVar("T", Score, Play, Record)


def masked(event: E) -> E:
    """The event as it may be stored. What was said stays at hand, as `original`."""
    if not has_secrets():
        return event
    found: Event = event
    match event:
        case Call():
            found = _masked_call(event)
        case Scored(name, score):
            if (stored := _masked_fields(score, "reason", "fields", "details")) is not score:
                found = Scored(name, stored)
        case Play(verdict=None):
            found = _masked_fields(event, "prediction", "details", "transcript")
        case Play(verdict=Score() as verdict):
            found = _masked_fields(event, "prediction", "details", "transcript")
            found = replace(found, verdict=_masked_fields(verdict, "reason", "details"))
        case Record():
            found = _masked_fields(event, *_TEXTS_OF_A_RECORD)
        case Noticed(text):
            found = Noticed(mask(text))
    return cast(E, found)


def _masked_fields(value: T, *names: str) -> T:
    """A `prediction` comes first among the names."""
    said = attrgetter(*names)(value)
    if (stored := mask(said)) is said:
        return value
    changed = dict(zip(names, stored, strict=True))
    if changed.get("prediction", said[0]) != said[0]:
        changed["original"] = said[0]
    return replace(value, **changed)


def _masked_call(call: Call) -> Call:
    if (error := mask(call.error)) != call.error:
        call = replace(call, error=error)
    answer = call.answer
    said = [answer.output, answer.text, answer.invalid, answer.messages]
    said += [answer.state, answer.snapshot]
    if not answer.tool_calls and mask(said) is said:
        return call
    original = answer.to_json()
    if (stored := mask(original)) is original:
        return call
    return replace(call, answer=Answer.from_json(stored), masked=True, original=original)


def encode(event: Event) -> tuple[str, Json]:
    """The event's name, and its fields."""
    match event:
        case Call():
            return "answer", event.to_json()
        case Record():
            return "record", event.to_json()
        case Scored():
            return "score", {"name": event.name} | event.score.to_json()
        case Play():
            return "play", event.to_json()
        case Noticed():
            return "notice", event._asdict()
    return type(event).__name__.lower(), event._asdict()


def decode(name: str, fields: Json) -> Event | None:
    match name:
        case "answer":
            return Call.from_json(fields)
        case "score":
            return Scored(fields["name"], Score.from_json(fields))
        case "record":
            return Record.from_json(fields)
        case "play":
            return Play.from_json(fields)
        case "depends":
            return Depends(fields["owner"], fields["digests"])
        case "discard":
            return Discard(fields["keys"])
        case "notice":
            return Noticed(fields["text"])
    return None
