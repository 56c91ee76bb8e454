"""Running one trial. Whatever the agent or the domain does, the result is a Record."""

import json
import math
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pytest_arena.agents.cast import TrialAgent, load_cast
from pytest_arena.agents.context import Permits, TrialContext, current
from pytest_arena.agents.secrets import redactor
from pytest_arena.engine.plan import Plan
from pytest_arena.errors import RunStopped
from pytest_arena.files import display_path
from pytest_arena.records import OUTCOMES, Json, Record, Sample, Trial, Usage
from pytest_arena.text import as_text, clip, fold

_MAX_MESSAGE = 4_000
_MAX_OUTPUT = 20_000
_ONE_CALL = Usage(calls=1, cost=None)  # the usual one, shared to save memory
_PACKAGE = str(Path(__file__).parents[1])


class TrialRunner:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.timeout = plan.settings.timeout or plan.domain.default_timeout
        self._starters = load_cast(plan.domain, plan.agents)
        self._redact = redactor(plan.settings)

    def run(
        self,
        trial: Trial,
        folder: Path,
        permits: Permits,
        checkpoints: Json,
        save_checkpoint: Callable[[str, Json], None],
    ) -> Record:
        sample = self.plan.samples[trial.sample_id]
        context = TrialContext(
            sample=sample,
            trial=trial,
            run_folder=folder,
            permits=permits,
            timeout=self.timeout,
            redact=self._redact,
            checkpoints=checkpoints,
            save_checkpoint=lambda name, state: save_checkpoint(name, self._redact(_plain(state))),
        )
        token = current.set(context)
        started = time.perf_counter()
        try:
            record = self._evaluate(sample, trial, context)
        except RunStopped as stop:
            record = Record(outcome="not_run", message=str(stop))
        except BaseException as error:
            record = Record(outcome="error", message=_describe(error))
        finally:
            current.reset(token)
        record.seconds = round(time.perf_counter() - started, 6)
        return self._finished(record, context).assign(sample, trial)

    def _evaluate(self, sample: Sample, trial: Trial, context: TrialContext) -> Record:
        domain = self.plan.domain
        agent = TrialAgent(domain.name, self._starters, context)
        if not trial.swapped:
            return _checked(domain.evaluate(sample, agent), domain.max_score)
        (one, one_input), (other, other_input) = domain.sides.items()
        opposite = {one: other, other: one}
        inputs = {one_input: sample.inputs[other_input], other_input: sample.inputs[one_input]}
        label = opposite.get(fold(sample.label), sample.label)
        mirrored = replace(sample, inputs={**sample.inputs, **inputs}, label=label)
        record = _checked(domain.evaluate(mirrored, agent), domain.max_score)
        # From here on, a label names the dataset's side, not the position it was shown in.
        record.prediction = opposite.get(fold(record.prediction), record.prediction)
        record.message = record.message and f"with the sides swapped, {record.message}"
        return record

    def _finished(self, record: Record, context: TrialContext) -> Record:
        redact = self._redact
        if context.hint and record.outcome != "passed":
            record.message = f"{context.hint}; {record.message}"
        record.message = clip(as_text(redact(record.message)), _MAX_MESSAGE)
        record.prediction = redact(record.prediction)
        record.output = clip(as_text(redact("".join(context.output))), _MAX_OUTPUT)
        record.details = redact(record.details)
        record.transcript = redact(context.transcript) or None
        record.usage = _ONE_CALL if context.usage == _ONE_CALL else context.usage
        return record


def _checked(record: object, max_score: float) -> Record:
    """A user's domain may return anything, and the journal must take what is returned."""
    if not isinstance(record, Record) or record.outcome not in OUTCOMES[:-1]:
        outcomes = ", ".join(OUTCOMES[:-1])
        raise TypeError(f"evaluate() must return a Record with one of {outcomes}, not {record!r}")
    if not (math.isfinite(record.score) and 0 <= record.score <= max_score):
        raise ValueError(f"evaluate() gave the score {record.score}, not 0 to {max_score:g}")
    return Record(
        outcome=record.outcome,
        score=float(record.score),
        prediction=as_text(record.prediction),
        message=as_text(record.message),
        details=record.details and _plain(record.details),
        advisory=bool(record.advisory),
    )


def _plain(value: Json) -> Json:
    """As it will come back from the journal, so that a resumed run sees the same."""
    plain: Json = json.loads(json.dumps(value, default=as_text), parse_constant=lambda _: None)
    return plain


def _describe(error: BaseException) -> str:
    """The error in one line, then the traceback through the user's own code."""
    described = traceback.TracebackException.from_exception(error)
    headline = "".join(described.format_exception_only()).strip()
    if type(error).__module__.startswith("pytest_arena."):
        return str(error)
    if isinstance(error, SystemExit):
        headline = f"the agent called sys.exit({error.code!r})"
    own = [frame for frame in described.stack if not frame.filename.startswith(_PACKAGE)]
    frames = [frame for frame in own if "concurrent" not in Path(frame.filename).parts[-3:]]
    places = [
        (display_path(f.filename), f.lineno or 0, f.name, f.line) for f in frames or described.stack
    ]
    stack = "".join(traceback.format_list(places))
    return f"{headline}\n{stack}".rstrip()
