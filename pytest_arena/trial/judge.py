"""The `judge` that scorers and marked tests call."""

from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextvars import copy_context
from copy import copy
from functools import partial
from typing import Self, TypeVar

from msgspec import Struct

from pytest_arena.core.errors import EndpointRefused, JudgeError, OutOfResources
from pytest_arena.core.masking import mask
from pytest_arena.core.records import Answer, Json, Score
from pytest_arena.core.roles import judge_name
from pytest_arena.domains.base import render_inputs
from pytest_arena.scorers.context import RowRubric
from pytest_arena.scorers.transcripts import transcript_of
from pytest_arena.trial.failures import describe_error
from pytest_arena.trial.replay import Calls
from pytest_arena.usercode.context import TrialContext
from pytest_arena.usercode.threads import AgentTimeout, settle, start_thread

T = TypeVar("T")
_PASS_OR_FAIL = {"pass": 1.0, "fail": 0.0}


class _AwaitableScore(Score):
    """An async scorer may `await judge(...)`, or not."""

    def __await__(self) -> Generator[None, None, Self]:
        yield from ()
        return self

    def __repr__(self) -> str:
        """What a failed `assert judge(...)` shows."""
        return f"Score({self.value}, reason={self.reason!r})"


class TrialJudge(Struct):
    context: TrialContext
    answer: Answer
    #: That of the one judge, or of each member of a panel.
    roles: Sequence[str]
    #: For each role, what tells its verdicts from those of another judge.
    identities: Mapping[str, str]
    #: The trial's calls as they stand, so that no question is paid for twice.
    calls: Callable[[TrialContext], Calls]
    #: The inputs that a judge is not shown, since as text they would be paid for and not seen.
    images: Sequence[str]

    def __call__(
        self,
        rubric: str,
        choices: Mapping[str, float] | None = None,
        *,
        text: str | None = None,
        label: str | None = None,
        second: str | None = None,
        transcript: bool | tuple[str, str] = True,
        context: str | None = None,
    ) -> Score:
        values, sample = choices or _PASS_OR_FAIL, self.context.sample
        if not (isinstance(rubric, str) and rubric.strip()):
            raise JudgeError("judge() takes a rubric: some text that says what passes")
        if not (isinstance(values, Mapping) and all(0 <= value <= 1 for value in values.values())):
            raise JudgeError("judge() takes choices such as {'poor': 0, 'fair': 0.5, 'good': 1}")
        text = self.answer.text if text is None else str(text)
        question: Json = {
            "rubric": str(rubric),
            "inputs": render_inputs({**sample.inputs, **dict.fromkeys(self.images, "(an image)")}),
            "label": sample.label if label is None else str(label),
            **self._transcripts(transcript, is_pair=second is not None),
            **({"answer": text} if second is None else {"first": text, "second": str(second)}),
            "verdicts": list(map(str, values)),
        }
        if context is not None:
            question["context"] = str(context)
        if isinstance(rubric, RowRubric):
            question["rubric_note"] = rubric.note
        question, worth = mask(question), [float(value) for value in values.values()]
        if len(self.roles) == 1:
            value, reason = self._ask(self.context, self.roles[0], question, worth)
            return _AwaitableScore(value, value >= 1, reason)
        # Each gets a clock of its own, which stands still while it waits for its turn.
        asks = [partial(self._ask, copy(self.context), r, question, worth) for r in self.roles]
        said = dict(zip(map(judge_name, self.roles), _side_by_side(asks), strict=True))
        return _of_panel(said)

    def _ask(
        self, context: TrialContext, role: str, question: Json, worth: Sequence[float]
    ) -> tuple[float, str]:
        """The value of one judge's verdict, and a reason that has the verdict in it."""
        who = f"the judge {judge_name(role)}".rstrip()
        try:
            said = self.calls(context).ask(
                role,
                question | {"judge": self.identities[role]},
                lambda judge, meter: judge.start(context)(question, meter),
            )
        except JudgeError as error:
            raise JudgeError(str(error).replace("the judge", who, 1)) from None
        except AgentTimeout as timeout:
            raise JudgeError(f"{who} {timeout.lateness}") from None
        except (Exception, EndpointRefused) as error:
            raise JudgeError(f"{who} failed: {describe_error(error)}") from None
        verdict, reason = said.output["verdict"], said.output["reason"]
        value = worth[question["verdicts"].index(verdict)]
        return value, f"{who} says {verdict}: {reason}".removesuffix(": ")

    def _transcripts(self, given: bool | tuple[str, str], *, is_pair: bool) -> dict[str, str]:
        """No key where there is nothing to show, so that stored verdicts on such answers hold."""
        if is_pair:  # the judge must not learn more of one answer than of the other
            names = ("first_transcript", "second_transcript")
            both = given if isinstance(given, tuple) else ()
            return dict(zip(names, both, strict=True)) if any(both) else {}
        if not isinstance(given, bool):
            raise JudgeError("judge() takes transcript=True or transcript=False")
        text = transcript_of(self.answer, self.context.sample.inputs) if given else ""
        return {"transcript": text} if text else {}


def _of_panel(said: Mapping[str, tuple[float, str]]) -> Score:
    """The lower median, so that a pass takes more than half of the members."""
    values = sorted(value for value, _ in said.values())
    median = values[(len(values) - 1) // 2]
    deciding_first = sorted(said.values(), key=lambda each: each[0] != median)
    reason = "\n".join(reason for _, reason in deciding_first)
    reason = f"{values.count(median)} of {len(values)} agree; {reason}"
    return _AwaitableScore(median, median >= 1, reason, details={"members": said})


def _side_by_side(asks: Sequence[Callable[[], T]]) -> list[T]:
    """All come to their end before any fault is raised, since each is paid for."""
    futures: list[Future[T]] = [Future() for _ in asks]
    for ask, future in zip(asks, futures, strict=True):
        try:
            start_thread(partial(copy_context().run, settle, future, ask), "arena-judge")
        except OutOfResources:
            settle(future, ask)
    wait(futures)
    for future in futures:  # a limit that was reached says more than a member's fault
        if (error := future.exception()) and not isinstance(error, JudgeError):
            raise error
    return [future.result() for future in futures]
