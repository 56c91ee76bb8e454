"""Putting one answer to a suite's scorers, and to its judge on their behalf."""

import inspect
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from pytest_arena.core.errors import Crowded, EndpointRefused, JudgeError, RunStopped
from pytest_arena.core.masking import mask
from pytest_arena.core.records import JUDGE, Answer, Json, Record, Score
from pytest_arena.core.text import clip
from pytest_arena.domains.base import render_inputs
from pytest_arena.metering.meter import finish
from pytest_arena.scorers.context import Judge
from pytest_arena.scorers.scorer import Scorer
from pytest_arena.trial.failures import MAX_MESSAGE, describe_error
from pytest_arena.trial.replay import Calls
from pytest_arena.usercode.context import TrialContext
from pytest_arena.usercode.debugger import is_quit
from pytest_arena.usercode.threads import AgentTimeout, in_this_process

_PASS_OR_FAIL = {"pass": 1.0, "fail": 0.0}
_WORST_FIRST = ("error", "wrong", "invalid", "passed")


class Verdict(Score):
    """An async scorer may `await judge(...)`, or not."""

    def __await__(self) -> Generator[None, None, Self]:
        yield from ()
        return self


@dataclass
class TrialJudge:
    """The `judge` that scorers and marked tests call."""

    context: TrialContext
    answer: Answer
    #: Tells its verdicts from those of another judge.
    identity: str
    #: The trial's calls as they stand, so that no question is paid for twice.
    calls: Callable[[], Calls]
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
    ) -> Score:
        values, sample = choices or _PASS_OR_FAIL, self.context.sample
        if not (isinstance(rubric, str) and rubric.strip()):
            raise JudgeError("judge() takes a rubric: some text that says what passes")
        if not (isinstance(values, Mapping) and all(0 <= value <= 1 for value in values.values())):
            raise JudgeError("judge() takes choices such as {'poor': 0, 'fair': 0.5, 'good': 1}")
        text = self.answer.text if text is None else str(text)
        question: Json = {
            "rubric": rubric,
            "inputs": render_inputs({**sample.inputs, **dict.fromkeys(self.images, "(an image)")}),
            "label": sample.label if label is None else str(label),
            **({"answer": text} if second is None else {"first": text, "second": str(second)}),
            "verdicts": list(map(str, values)),
        }
        question = mask(question)
        try:
            said = self.calls().ask(
                JUDGE,
                question | {"judge": self.identity},
                lambda judge, meter: judge.start(self.context)(question, meter),
            )
        except JudgeError:
            raise
        except AgentTimeout as timeout:
            raise JudgeError(f"the judge {timeout.lateness}") from None
        except (Exception, EndpointRefused) as error:
            raise JudgeError(f"the judge failed: {describe_error(error)}") from None
        verdict, reason = said.output["verdict"], said.output["reason"]
        value = float(list(values.values())[question["verdicts"].index(verdict)])
        return Verdict(value, value >= 1, f"the judge says {verdict}: {reason}".removesuffix(": "))


def run_scorer(
    scorer: Scorer,
    context: TrialContext,
    answer: Answer,
    judge: Judge,
    on_error: Callable[[BaseException], object],
    other: Answer | None,
) -> Score | None:
    """A scorer's fault becomes its score. What ends the run or the trial goes through."""
    call = partial(scorer.score, context.sample, answer, judge, other)
    try:
        if scorer.is_built_in:
            score = call()
        elif scorer.asks_judge:  # whose calls have the timeout, and may wait long for their turn
            score = in_this_process(lambda: _on_this_thread(call()))
        else:
            score = finish(call, context)
    except (RunStopped, Crowded, KeyboardInterrupt):
        raise
    except BaseException as error:
        if is_quit(error):
            raise
        on_error(error)
        late = f"it {error.lateness}" if isinstance(error, AgentTimeout) else ""
        exited = f"it called sys.exit({error.code!r})" if isinstance(error, SystemExit) else ""
        said = late or exited or describe_error(error)
        said = said.replace("\n", " (its text is answer.text)\n", "'Answer'" in str(error))
        score = Score(0.0, False, said, error=True)
    assert score is None or isinstance(score, Score)
    if score is not None:
        score.reason = clip(mask(score.reason), MAX_MESSAGE)
    return score


def decide(record: Record, scorers: Sequence[Scorer], scores: Mapping[str, Score]) -> None:
    """Give a record the outcome that its scores make."""
    deciding = [scorer.name for scorer in scorers if not scorer.advisory]
    found = {name: scores[name] for name in deciding if name in scores}
    if not (found if deciding else scores):
        record.outcome, record.score, record.message = "skipped", 0.0, "no scorer applies"
        return
    failed = sorted(
        ((name, score) for name, score in found.items() if not score),
        key=lambda each: _WORST_FIRST.index(each[1].outcome),
    )
    record.outcome = failed[0][1].outcome if failed else "passed"
    record.score = found[deciding[0]].value if len(deciding) == 1 else float(not failed)
    record.message = "\n".join(
        f"the scorer {name} failed: {score.reason}" if score.error else f"{name}: {score.reason}"
        for name, score in failed
    )


def _on_this_thread(result: Any) -> Any:
    """A judge's call blocks, so its scorer cannot share the loop of the other async functions."""
    if isinstance(result, Score) or not inspect.isawaitable(result):
        return result
    import asyncio

    return asyncio.run(result)  # type: ignore[arg-type]
