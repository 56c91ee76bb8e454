"""The plain values that cross threads, processes, hosts and the disk."""

import copy
import hashlib
import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import lru_cache, reduce
from operator import attrgetter
from typing import Any, Literal, NamedTuple, Self

import msgspec

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.frameworks import Spending, reader_of
from pytest_arena.core.roles import MAIN, USER, WORLD, is_judge
from pytest_arena.core.text import as_json, as_text, clip, safe_name
from pytest_arena.core.thinking import is_unfinished_thinking, without_thinking
from pytest_arena.core.traces import (
    Message,
    ToolCall,
    is_prompt,
    listed_calls,
    messages_in,
    readable,
    tool_calls_in,
)

Json = dict[str, Any]
#: A trial is skipped if no scorer applies to it, and pending until its marked test has run.
Outcome = Literal["passed", "wrong", "invalid", "error", "not_run", "skipped", "pending"]
#: Those that a report counts.
OUTCOMES: tuple[Outcome, ...] = ("passed", "wrong", "invalid", "error", "not_run")

#: Who or what ended a conversation. Empty where there was none.
Ending = Literal["", "user", "agent", "max_turns"]

#: The name under which a marked test's verdict is a score.
TEST = "(test)"
#: What a checkpoint's key starts with.
CHECKPOINT = "checkpoint:"
#: Starts the key of what a scorer, a domain or a test has spent in requests of its own.
UNMETERED = "unmetered:"
#: The key of a role's only call, where its answer was stored without its inputs.
ONLY_CALL = "{role}:only"
#: The key of calls whose answers were not stored, and which are kept only for what they cost.
UNKNOWN_CALLS = "unknown"
#: The most characters that are kept of what a trial prints.
MAX_OUTPUT = 20_000

#: Stands for a Record's score that was left out.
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
        return fingerprint(self.inputs, self.label)


class Trial(NamedTuple):
    """One asking of a sample. There are several with `--arena-repeats` or `--arena-swap`."""

    sample_id: str
    repeat: int = 0
    swapped: bool = False

    @property
    def suffix(self) -> str:
        suffix = f"-repeat{self.repeat + 1}" if self.repeat else ""
        return f"{suffix}-swapped" if self.swapped else suffix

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
    #: Of a cost that is unknown, the part that is known.
    known_part: float = 0.0

    @property
    def known_cost(self) -> float:
        return self.known_part if self.cost is None else self.cost

    def plus(self, other: "Usage") -> "Usage":
        if self == NO_USAGE:  # so that a million records can share one
            return other
        if other == NO_USAGE:
            return self
        is_known = self.cost is not None and other.cost is not None
        cost = self.known_cost + other.known_cost
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            cost if is_known else None,
            self.cached_calls + other.cached_calls,
            0.0 if is_known else cost,
        )


NO_USAGE = Usage()
#: In many a run, all calls have the same usage.
_shared_usage = lru_cache(maxsize=2**10)(Usage)


class _LeftOut(list[ToolCall]):
    """Unlike `tool_calls=[]`, it does not say that no tool was called."""


@dataclass(slots=True)
class Answer:
    """What the agent did. An agent may return one, to have its messages stored too."""

    #: Whatever the agent returned, as a JSON value. A framework's result is taken apart.
    output: Any = None
    #: The conversation, in any of the forms that `core/message_parts.py` reads.
    messages: list[Message] = field(default_factory=list)
    _: KW_ONLY
    #: Left out, they are read from the messages.
    tool_calls: list[ToolCall] = field(default_factory=_LeftOut)
    #: The output as text, less any reasoning in tags. It is what is scored: the prediction.
    text: str = ""
    #: Why it is no answer at all, such as that a filter withheld it. Its trial is then invalid.
    invalid: str = ""
    usage: Usage = NO_USAGE
    seconds: float = 0.0
    #: A service had set a cookie, so its later answers in the trial may depend on this one.
    has_session: bool = False
    #: An agent sets it to end a conversation.
    done: bool = False
    ending: Ending = ""
    #: Whether a tool call would have been seen, where the messages and the calls do not tell.
    traced: bool | None = None
    #: The world as the trial left it, as a JSON value.
    state: Any = None
    #: What a built-in setup needs to make that world again.
    snapshot: Json | None = None
    #: It has been in a baseline file, which did not keep these fields whole.
    abridged: Sequence[str] = ()
    #: What a framework's result says of its usage. It is counted as the call ends, and not stored.
    spending: Spending | None = field(default=None, init=False, repr=False, compare=False)
    #: The text and the tool calls, where they were not given but read from the rest.
    _read: tuple[str | None, tuple[ToolCall, ...]] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.output is not None and type(self.output) is not str:
            self._take_result_apart()
        if type(self.tool_calls) is list and not (self.tool_calls or self.messages):
            self.traced = self.traced is not False  # `tool_calls=[]` says that none was called
        given, self.output = self.output, as_json(self.output)
        if self.state is not None:
            self.state = as_json(self.state)
        has_text, has_calls = self.text or isinstance(given, tuple), bool(self.tool_calls)
        # To a label, True is "True" and a tuple is not a list, so these keep their own spelling.
        is_structured = type(self.output) in (dict, list) and not isinstance(given, tuple)
        said = as_text(self.text or (self.output if is_structured else given))
        self.text = without_thinking(said)
        if not (self.text or self.invalid) and is_unfinished_thinking(said):
            self.invalid = "the reply ends within its reasoning, so it has no answer"
        if self.messages or self.tool_calls:
            self.messages = messages_in(self.messages)
            listed = listed_calls(as_json(self.tool_calls or []))
            self.tool_calls = listed or tool_calls_in(self.messages)
        self._read = (None if has_text else self.text, () if has_calls else tuple(self.tool_calls))

    def _take_result_apart(self) -> None:
        if read := reader_of(self.output):
            self.output, messages, self.spending, text = read(self.output)
            self.messages, self.text = self.messages or messages, self.text or text

    @property
    def is_traced(self) -> bool:
        """Only then does it mean anything that there are no tool calls."""
        if self.tool_calls or self.traced is not None:
            return bool(self.tool_calls or self.traced)
        return not all(map(is_prompt, self.messages))

    def copy(self) -> Self:
        """As it stands now, if its output or its messages were changed after it was made."""
        text, calls = self._read
        return replace(
            self,
            text="" if self.text == text else self.text,
            tool_calls=_LeftOut() if tuple(self.tool_calls) == calls else self.tool_calls,
        )

    def require_whole(self, name: str) -> None:
        if name in self.abridged:
            raise ArenaError(f"it reads the answer's {name}, which a baseline file does not keep")

    def to_json(self) -> Json:
        return self._completed(_answer_to_json(self))

    def _completed(self, fields: Json) -> Json:
        if self.text == self.output:
            fields.pop("text", None)
        if self.tool_calls:
            fields["tool_calls"] = as_json(self.tool_calls)
        return fields

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        return cls(**known_fields(cls, fields))


@dataclass(slots=True)
class Call:
    """One paid step of a trial. It is journalled as it ends, and replayed if it is asked again."""

    #: Says who was asked what, or names a checkpoint.
    key: str
    answer: Answer
    #: Who answered. Empty for a domain's own work.
    role: str = MAIN
    printed: str = ""
    #: Why there is no answer. Such a call is kept for what it cost.
    error: str = ""
    #: The trial had no use for the answer, so a resume asks again.
    discarded: bool = False
    #: Another run made the call, and has paid for it.
    shared: bool = False
    #: The answer held a secret, so what is stored is not quite what was said.
    masked: bool = False
    #: The answer as it was said, for as long as the run lasts. It is never journalled.
    original: Json | None = None

    def unmasked(self) -> "Call":
        if self.original is None:
            return self
        return replace(self, answer=Answer.from_json(self.original), masked=False, original=None)

    @property
    def spent(self) -> Usage:
        return NO_USAGE if self.shared else self.answer.usage

    @property
    def is_checkpoint(self) -> bool:
        return self.is_checkpointed and not self.key.rpartition(":")[0].endswith(f"/{self.role}")

    @property
    def is_checkpointed(self) -> bool:
        """True of a checkpoint, and of the calls that were made within one."""
        return self.key.startswith(CHECKPOINT)

    @property
    def is_of_play(self) -> bool:
        """Whether it was made while the trial was played, and not while it was scored."""
        return not is_judge(self.role)

    @property
    def is_of_answer(self) -> bool:
        """Of the play, and not the simulated user's."""
        return self.role == MAIN or (self.is_of_play and self.role != USER)

    @property
    def survives_relabelling(self) -> bool:
        """Whether it can still be replayed once its sample's label has been corrected.

        The agent never sees a label, and a grader's key tells what it was shown. But a domain's
        own work may have used the old label, and so may a grade that was stored without its inputs.
        """
        return self.role == MAIN or self.role not in ("", self.key.removesuffix(":only"))

    def holds_only(self, text: str) -> bool:
        """Whether this is the agent's own answer, and has nothing in it but this text."""
        answer, is_own = self.answer, self.role == MAIN and not self.shared
        has_more = answer.messages or answer.tool_calls or answer.state is not None
        is_plain = not (has_more or answer.traced or answer.abridged)
        return is_own and answer.output == text and is_plain

    def to_json(self) -> Json:
        return self.answer._completed(_call_to_json(self))

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        return cls(answer=Answer.from_json(fields), **known_fields(cls, fields))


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
    #: What a built-in scorer keeps for the report, such as the verdict in each order.
    details: Json | None = None
    #: The fault is the scorer's, not the answer's.
    error: bool = False
    #: The type of the exception that ended a marked test, unless it was a failed check.
    raised: str = ""

    def __bool__(self) -> bool:
        """Or `assert judge(...)` could never fail."""
        return self.value >= 1 if self.passed is None else bool(self.passed)

    @property
    def outcome(self) -> Outcome:
        if self.error:
            return "error"
        if self.passed:
            return "passed"
        return "invalid" if self.invalid else "wrong"

    @property
    def panel(self) -> Json:
        """Where a panel was asked: `questions`, `unanimous`, and the `members`' own scores."""
        found: Json = (self.details or {}).get("panel", {})
        return found

    def to_json(self) -> Json:
        return _score_to_json(self)

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        return cls(**known_fields(cls, fields))


@dataclass(slots=True, kw_only=True)
class Record:
    """The result of one trial. `Domain.evaluate` gives the first six fields, and `transcript`."""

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
    usage: Usage = NO_USAGE
    #: What the agent printed and logged.
    output: str = ""
    #: The conversation for people to read, as `{role, content}`. Left out, it is the answers'.
    transcript: list[dict[str, str]] | None = None
    ending: Ending = ""
    #: The calls that the result rests on.
    calls: Sequence[Call] = ()
    #: By the name of their scorer. One that does not apply has none.
    scores: dict[str, Score] | None = None
    #: Of an error: the scorers that do not apply to its sample, in whose metrics it does not count.
    exempt_from: Sequence[str] = ()
    #: Where a secret was masked in the prediction: the prediction as it was. Never journalled.
    original: str = ""

    def __post_init__(self) -> None:
        if self.score is _BY_OUTCOME:
            self.score = 1.0 if self.outcome == "passed" else 0.0

    @property
    def trial(self) -> Trial:
        return Trial(self.sample_id, self.repeat, self.swapped)

    @property
    def kind(self) -> str:
        """Its outcome as summaries count it: a failure that is advisory is a warning."""
        return "warning" if self.advisory and self.outcome != "passed" else self.outcome

    @property
    def is_unanswered(self) -> bool:
        """True of an error of the agent or the domain, which left nothing for a scorer."""
        return self.outcome == "error" and not self.scores

    @property
    def answer(self) -> Answer:
        return answer_of(self.calls, self.prediction, self.ending)

    @property
    def answer_usage(self) -> Usage:
        """What the answer took, whichever run paid for it."""
        usage = NO_USAGE if self.calls else self.usage
        for call in self.calls:
            if call.is_of_answer:
                usage = usage.plus(call.answer.usage)
        return usage

    def unmasked(self) -> "Record":
        if not (self.original or any(call.original for call in self.calls)):
            return self
        calls = [call.unmasked() for call in self.calls]
        return replace(self, prediction=self.original or self.prediction, calls=calls, original="")

    def assign(self, sample: Sample, trial: Trial) -> Self:
        """Say which trial this is the result of."""
        self.sample_id, self.repeat, self.swapped = trial
        self.label, self.cluster, self.group = sample.label, sample.cluster, sample.group
        return self

    def attach(self, calls: Sequence[Call]) -> None:
        """Add what the trial's calls spent, printed and said, which the journal holds only once."""
        self.calls, printed, said = calls, "", []
        for call in calls:
            printed += call.printed
            if call.is_of_answer:
                self.usage = self.usage.plus(call.spent)
                said += call.answer.messages or _with_thinking(call.answer)
        if printed or self.output:
            self.output = clip(printed + self.output, MAX_OUTPUT)
        if said and not self.transcript:
            self.transcript = readable(said)

    def to_json(self) -> Json:
        """Without its calls and scores, which are stored by themselves."""
        return _record_to_json(self)

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        return cls(**known_fields(cls, fields))


def fingerprint(inputs: Mapping[str, Any], label: str = "") -> str:
    parts = [label]
    for key in sorted(inputs):
        text = value if isinstance(value := inputs[key], str) else json.dumps(value, sort_keys=True)
        parts += (f"{key}\0{len(text)}", text)
    # One by one, since a text that has been journalled keeps its bytes.
    data = b"\0".join([part.encode("utf-8", "surrogatepass") for part in parts])
    return hashlib.sha256(data).hexdigest()[:20]


def answer_of(calls: Sequence[Call], prediction: str, ending: Ending = "") -> Answer:
    """The agent's answer. Where the domain called it several times, it has all the messages."""
    if world := next((call for call in calls if call.role == WORLD), None):
        others = [call for call in calls if call is not world]
        answer = copy.copy(answer_of(others, prediction, ending))
        answer.state, answer.snapshot = world.answer.state, world.answer.snapshot
        return answer
    answers = [call.answer for call in calls if call.role == MAIN]
    if len(answers) == 1 and answers[0].text == prediction and not ending:
        return answers[0]
    outputs = [answer.output for answer in answers if answer.text == prediction]
    return Answer(
        outputs[-1] if outputs else prediction,
        [message for answer in answers for message in answer.messages],
        tool_calls=[call for answer in answers for call in answer.tool_calls],
        text=prediction,
        invalid=answers[-1].invalid if ending and answers else "",
        done=ending == "agent",
        ending=ending,
        traced=any(answer.is_traced for answer in answers),
        usage=total(answer.usage for answer in answers),
        seconds=sum(answer.seconds for answer in answers),
        abridged=tuple(sorted({name for answer in answers for name in answer.abridged})),
    )


def _with_thinking(answer: Answer) -> list[Message]:
    """The whole reply for people to read, if its text lacks the reasoning."""
    output, text = answer.output, answer.text
    has_more = isinstance(output, str) and output != text and without_thinking(output) == text
    return [{"role": "assistant", "content": output}] if has_more else []


def total(usages: Iterable[Usage]) -> Usage:
    return reduce(Usage.plus, usages, NO_USAGE)


def known_fields(cls: Any, fields: Json) -> Json:
    """A later release may have stored more."""
    names, known = cls.__annotations__, {}
    for name, value in fields.items():
        if name in names:
            known[sys.intern(name)] = value  # or a call would compare it with each parameter
    if "usage" in known:
        known["usage"] = _shared_usage(*map(known["usage"].get, Usage._fields, NO_USAGE))
    return known


def _serialiser(blank: object, paths: Sequence[str]) -> Callable[[object], Json]:
    """Its function gives a value's attributes as JSON, less those that are as in a blank one."""
    values_of = attrgetter(*paths)
    names = [path.rpartition(".")[2] for path in paths]
    fields = [(name, Any, default) for name, default in zip(names, values_of(blank), strict=True)]
    struct = msgspec.defstruct("Stored", fields, omit_defaults=True)

    def to_json(value: object) -> Json:
        found: Json = msgspec.to_builtins(struct(*values_of(value)), enc_hook=as_json)
        if "usage" in found and (usage := found.pop("usage")) != NO_USAGE:
            found["usage"] = dict(zip(Usage._fields, usage))  # noqa: B905 (which is slower)
        return found

    return to_json


def _names(cls: Any, *without: str) -> list[str]:
    return [name for name in cls.__slots__ if name not in without]


_OF_AN_ANSWER = _names(Answer, "tool_calls", "spending", "_read")
_answer_to_json = _serialiser(Answer(), _OF_AN_ANSWER)
_call_to_json = _serialiser(
    Call("", Answer()), [*_names(Call, "answer"), *(f"answer.{name}" for name in _OF_AN_ANSWER)]
)
_score_to_json = _serialiser(Score(-1), _names(Score))
_record_to_json = _serialiser(
    Record(outcome="", score=-1),  # type: ignore[arg-type]
    _names(Record, "calls", "scores", "exempt_from"),
)
