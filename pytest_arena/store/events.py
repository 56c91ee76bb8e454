"""What can be said of one trial. The journal and the wire carry these in the same form."""

from typing import NamedTuple

from pytest_arena.records import Call, Json, Record, Score


class Scored(NamedTuple):
    name: str
    score: Score


class Discard(NamedTuple):
    """The keys of calls that a resume is not to replay."""

    keys: list[str]


class Caution(NamedTuple):
    """Something for the run's summary, which this trial was the one to notice."""

    text: str


Event = Call | Scored | Record | Discard | Caution


def encode(event: Event) -> tuple[str, Json]:
    """The event's name, and its fields."""
    match event:
        case Call():
            return "answer", event.to_json()
        case Scored():
            return "score", {"name": event.name} | event.score.to_json()
        case Record():
            return "record", event.to_json()
    return type(event).__name__.lower(), event._asdict()


def decode(name: str, fields: Json) -> Event | None:
    match name:
        case "answer":
            return Call.from_json(fields)
        case "score":
            return Scored(fields["name"], Score.from_json(fields))
        case "record":
            return Record.from_json(fields)
        case "discard":
            return Discard(fields["keys"])
        case "caution":
            return Caution(fields["text"])
    return None
