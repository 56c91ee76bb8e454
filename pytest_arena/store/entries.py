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


Entry = Call | Scored | Record | Discard | Caution


def encode(entry: Entry) -> tuple[str, Json]:
    """The event's name, and its fields."""
    match entry:
        case Call():
            return "answer", entry.to_json()
        case Scored():
            return "score", {"name": entry.name} | entry.score.to_json()
        case Record():
            return "record", entry.to_json()
    return type(entry).__name__.lower(), entry._asdict()


def decode(event: str, fields: Json) -> Entry | None:
    match event:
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
