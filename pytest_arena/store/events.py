"""What can be said of one trial. The journal and the wire carry these in the same form."""

from dataclasses import replace
from typing import NamedTuple, TypeVar

from pytest_arena.core.masking import mask
from pytest_arena.core.records import Answer, Call, Json, Record, Score


class Scored(NamedTuple):
    name: str
    score: Score


class Discard(NamedTuple):
    """The keys of calls that a resume is not to replay."""

    keys: list[str]


class Caution(NamedTuple):
    """Something for the run's summary, which this trial was the one to notice."""

    text: str


class Graded(NamedTuple):
    """What the domain made of the trial, kept for where replay could not make it again."""

    record: Record

    @classmethod
    def of(cls, record: Record) -> "Graded":
        """Without what the trial's calls and scores have added to its record."""
        kept = ("outcome", "score", "prediction", "message", "details", "advisory", "transcript")
        return cls(
            Record(**{name: getattr(record, name) for name in (*kept, "seconds", "original")})
        )


class Depends(NamedTuple):
    """Digests of what some code has turned out to depend on. None: it changes that itself."""

    owner: str
    digests: dict[str, str | None]


Event = Call | Scored | Record | Graded | Discard | Caution | Depends
E = TypeVar("E", bound=Event)
_TEXTS_OF_A_RECORD = ("prediction", "message", "details", "transcript", "label")


def masked(event: E) -> E:
    """The event as it may be stored. A call and a record keep what was said, as `original`."""
    found: Event = event
    match event:
        case Call():
            found = _masked_call(event)
        case Scored(name, score):
            texts = {key: mask(getattr(score, key)) for key in ("reason", "fields", "details")}
            if any(text is not getattr(score, key) for key, text in texts.items()):
                found = Scored(name, replace(score, **texts))
        case Record():
            texts = {key: mask(getattr(event, key)) for key in _TEXTS_OF_A_RECORD}
            if texts["prediction"] != event.prediction:
                texts["original"] = event.prediction
            if any(text is not getattr(event, key) for key, text in texts.items()):
                found = replace(event, **texts)
        case Graded(record):
            found = Graded(masked(record))
        case Caution(text):
            found = Caution(mask(text))
    return found  # type: ignore[return-value]


def _masked_call(call: Call) -> Call:
    if (error := mask(call.error)) != call.error:
        call = replace(call, error=error)
    answer = call.answer
    said = [answer.output, answer.text, answer.invalid, answer.messages]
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
        case Scored():
            return "score", {"name": event.name} | event.score.to_json()
        case Record():
            return "record", event.to_json()
        case Graded():
            return "graded", event.record.to_json()
    return type(event).__name__.lower(), event._asdict()


def decode(name: str, fields: Json) -> Event | None:
    match name:
        case "answer":
            return Call.from_json(fields)
        case "score":
            return Scored(fields["name"], Score.from_json(fields))
        case "record":
            return Record.from_json(fields)
        case "graded":
            return Graded(Record.from_json(fields))
        case "depends":
            return Depends(fields["owner"], fields["digests"])
        case "discard":
            return Discard(fields["keys"])
        case "caution":
            return Caution(fields["text"])
    return None
