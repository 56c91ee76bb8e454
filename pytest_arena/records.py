"""The plain values that cross threads, processes, hosts and the disk."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NamedTuple, Self

from pytest_arena.text import as_json, as_text, safe_name
from pytest_arena.traces import Message, ToolCall, tool_calls_in

Json = dict[str, Any]
Outcome = Literal["passed", "wrong", "invalid", "error", "not_run"]
OUTCOMES: tuple[Outcome, ...] = ("passed", "wrong", "invalid", "error", "not_run")

_BY_OUTCOME = float("nan")


@dataclass(slots=True, kw_only=True)
class Sample:
    """One question: a table row, a game episode, a coding exercise, an invariant."""

    id: str
    #: What the agent is asked, as JSON values. Never holds the label.
    inputs: Mapping[str, Any] = field(default_factory=dict)
    #: The right answer, where there is one.
    label: str = ""
    #: The sample's columns in `predictions.csv` and `report.html`.
    row: Mapping[str, str] = field(default_factory=dict)
    #: Samples that share a cluster count as one case in intervals and tests.
    cluster: str = ""
    #: What a domain breaks its score down by, such as a task or a language.
    group: str = ""

    def fingerprint(self) -> str:
        """A digest of the question and its answer, by which runs tell that their data agree."""
        digest = hashlib.sha256(self.label.encode(errors="surrogatepass"))
        for key in sorted(self.inputs):
            value = self.inputs[key]
            text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
            digest.update(f"\0{key}\0{len(text)}\0{text}".encode(errors="surrogatepass"))
        return digest.hexdigest()[:20]


class Trial(NamedTuple):
    """One asking of a sample. There are several with `--arena-repeats` or `--arena-swap`."""

    sample_id: str
    repeat: int = 0
    swapped: bool = False

    @property
    def suffix(self) -> str:
        return (f"-repeat{self.repeat + 1}" if self.repeat else "") + "-swapped" * self.swapped

    @property
    def name(self) -> str:
        return safe_name(self.sample_id) + self.suffix


class Usage(NamedTuple):
    """What was spent. A cost of None is unknown, which is not the same as free."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    cached_calls: int = 0

    def plus(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
            self.cached_calls + other.cached_calls,
        )

    def minus(self, other: "Usage") -> "Usage":
        return self.plus(Usage(*(-(amount or 0) for amount in other)))  # type: ignore[arg-type]


@dataclass(slots=True)
class Answer:
    """What the agent did. An agent may return one, to have its messages stored too."""

    #: Whatever the agent returned, as a JSON value.
    output: Any = None
    #: The conversation, in OpenAI's or Anthropic's form.
    messages: list[Message] = field(default_factory=list)
    _: KW_ONLY
    #: Left out, they are read from the messages.
    tool_calls: list[ToolCall] = field(default_factory=list)
    #: The output as text, which reports call the prediction.
    text: str = ""
    usage: Usage = Usage()
    seconds: float = 0.0

    def __post_init__(self) -> None:
        given, self.output = self.output, as_json(self.output)
        # To a label, True is "True" and a tuple is not a list, so these keep their own spelling.
        is_structured = isinstance(self.output, dict | list) and not isinstance(given, tuple)
        self.text = as_text(self.text or (self.output if is_structured else given))
        self.messages = [
            message if isinstance(message, dict) else {"role": "agent", "content": message}
            for message in as_json(self.messages or [])
        ]
        calls = [ToolCall(**call) for call in as_json(self.tool_calls or [])]
        self.tool_calls = calls or tool_calls_in(self.messages)


@dataclass(slots=True)
class Score:
    """What one scorer made of an answer."""

    #: From 0 to 1.
    value: float
    #: Left out, the scorer's `threshold` decides.
    passed: bool | None = None
    reason: str = ""
    _: KW_ONLY
    #: The answer was not in a form that the scorer can read.
    invalid: bool = False
    #: Whether each field of a structured answer was right.
    fields: dict[str, bool] | None = None


@dataclass(slots=True, kw_only=True)
class Record:
    """The result of one trial. `Domain.evaluate` fills in the first six fields at most."""

    outcome: Outcome
    #: From 0 to 1; the primary score is their mean. Left out, it is 1 if passed, else 0.
    score: float = _BY_OUTCOME
    prediction: str = ""
    #: Why it did not pass. The first line stands alone in the terminal's summary.
    message: str = ""
    #: The domain's own JSON values. `report.html` shows them, and `steps`, a list of flat
    #: dicts, one by one.
    details: Json | None = None
    #: A failure that only warns: pytest shows it as an xfail.
    advisory: bool = False

    sample_id: str = ""
    repeat: int = 0
    swapped: bool = False
    label: str = ""
    cluster: str = ""
    group: str = ""
    seconds: float = 0.0
    usage: Usage = Usage()
    #: What the agent printed and logged.
    output: str = ""
    #: The model's conversation, as `{role, content}` messages.
    transcript: list[dict[str, str]] | None = None

    def __post_init__(self) -> None:
        if self.score is _BY_OUTCOME:
            self.score = float(self.outcome == "passed")

    @property
    def trial(self) -> Trial:
        return Trial(self.sample_id, self.repeat, self.swapped)

    def assign(self, sample: Sample, trial: Trial) -> Self:
        """Say which trial this is the result of."""
        self.sample_id, self.repeat, self.swapped = trial
        self.label, self.cluster, self.group = sample.label, sample.cluster, sample.group
        return self

    def to_json(self) -> Json:
        """The fields that differ from their defaults."""
        fields = {name: value for name, blank in _BLANKS if (value := getattr(self, name)) != blank}
        if "usage" in fields:
            fields["usage"] = self.usage._asdict()
        return {"outcome": self.outcome, "score": self.score, **fields}

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        return cls(**{**fields, "usage": Usage(**fields.get("usage", {}))})


_BLANKS = [(name, getattr(Record(outcome="not_run"), name)) for name in Record.__slots__]
