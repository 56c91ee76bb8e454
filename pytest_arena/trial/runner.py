"""Running one trial. Whatever the agent or the domain does, the result is a Record."""

import math
import sys
import time
from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from pytest_arena.agents.user import ClassAgent
from pytest_arena.core.errors import ArenaError, Crowded, JudgeError, RunStopped
from pytest_arena.core.files import mask_files
from pytest_arena.core.masking import mask
from pytest_arena.core.records import (
    JUDGE,
    MAIN,
    ONLY_CALL,
    OUTCOMES,
    Answer,
    Call,
    Record,
    Sample,
    Score,
    Trial,
    answer_of,
)
from pytest_arena.core.text import as_json, as_text, clip, fold
from pytest_arena.core.traces import messages_in, readable
from pytest_arena.metering.meter import LoadedAgent
from pytest_arena.metering.usage import counting_usage
from pytest_arena.plan.dependencies import FileWatch
from pytest_arena.plan.plan import Plan
from pytest_arena.scorers.context import Judge
from pytest_arena.store.events import Caution, Discard, Event, Graded, Scored, masked
from pytest_arena.store.identity import DOMAIN, owner_of
from pytest_arena.trial.failures import MAX_MESSAGE, describe_error
from pytest_arena.trial.replay import Calls, NotStored, StartOver, TrialAgent, replayable
from pytest_arena.trial.scoring import TrialJudge, decide, run_scorer
from pytest_arena.usercode.context import Limiter, TrialContext, current
from pytest_arena.usercode.debugger import debugger, is_quit
from pytest_arena.usercode.reading import noting_files
from pytest_arena.usercode.threads import in_this_process

_ANSWERED = ("passed", "wrong", "invalid")
_MASKED = (
    "the answer held a secret and was stored masked, so it cannot be scored anew. "
    "Resume this run without --arena-answers, which asks the agent again"
)


class TrialRunner:
    def __init__(self, plan: Plan, *, keep_errors: bool = False) -> None:
        self.plan = plan
        #: With `keep_errors`, each trial's exception, for a debugger.
        self.errors: dict[Trial, BaseException] = {}
        self._keep_errors = keep_errors
        self._files = FileWatch(plan.dependencies)
        self._agents: dict[str, LoadedAgent] = {}

    def load(self, kinds: Container[str]) -> None:
        """Load the agents of these kinds, so that a fault in one is known before any call."""
        for role, spec in self.plan.agents.items():
            if spec.load and spec.kind in kinds:
                self._agents[role] = agent = spec.load()
                takes_model = spec.kind == "llm" or isinstance(agent, ClassAgent)
                if role == MAIN and "model" in self.plan.suite.entry_keys and not takes_model:
                    raise ArenaError(
                        f"{spec.description['name']} is not given a model, so this entry would not "
                        "ask the one that it names. Under `agents`, give that agent an entry of "
                        "its own."
                    )

    def run(
        self,
        trial: Trial,
        folder: Path,
        limiter: Limiter,
        kept: list[Event],
        log: Callable[[Event], None],
        timeout: float | None = None,
    ) -> Record:
        """Whatever is journalled goes to `log`. `timeout` holds where the suite has none.

        Raises `Crowded` if the trial is to be tried again; `kept` then has its calls so far.
        """
        context, save = self._context(trial, folder, limiter, log, timeout), _keeping(kept, log)
        kept[:] = [event.unmasked() if isinstance(event, Call) else event for event in kept]
        token = current.set(context)
        try:
            record, calls = self._graded(context, kept, save)
            if record.outcome in _ANSWERED:
                record = self._scored(record, calls, context, kept, save)
        finally:
            current.reset(token)
            debugger.leave(context)
            mask_files(context.outputs)
        for found in self._files.news():
            log(found)
        return _finished(record.assign(context.sample, trial), context)

    def judge_of(
        self, record: Record, folder: Path, limiter: Limiter, log: Callable[[Event], None]
    ) -> Judge:
        """For a marked test, which asks once its trial has ended."""
        kept: list[Event] = [call for call in record.calls if call.role == JUDGE]

        def ask(*args: Any, **keywords: Any) -> Score:
            __tracebackhide__ = True
            if JUDGE not in self.plan.agents:
                raise JudgeError("no judge is loaded. Name `judge` among the test's parameters")
            context = self._context(record.trial, folder, limiter, log, None)
            judge = self._judge(context, record.answer, kept, _keeping(kept, log))
            try:
                return judge(*args, **keywords)
            except Crowded as cause:
                raise JudgeError(f"the judge was not asked: {cause}") from None

        return ask

    def close(self) -> None:
        for agent in self._agents.values():
            agent.close()

    def _context(
        self,
        trial: Trial,
        folder: Path,
        limiter: Limiter,
        log: Callable[[Event], None],
        timeout: float | None,
    ) -> TrialContext:
        return TrialContext(
            domain=self.plan.domain.name,
            sample=self.plan.samples[trial.sample_id],
            trial=trial,
            run_folder=folder,
            limiter=limiter,
            timeout=self.plan.settings.timeout or self.plan.domain.default_timeout or timeout,
            opened=self._files.opened,
            caution=lambda text: log(Caution(mask(text))),
        )

    def _find_agent(self, role: str) -> tuple[LoadedAgent, str] | None:
        spec = self.plan.agents[role]
        return (self._agents[role], spec.endpoint) if spec.load else None

    def _graded(
        self, context: TrialContext, kept: list[Event], save: Callable[[Event], None]
    ) -> tuple[Record, list[Call]]:
        """The domain's verdict, and the calls that it rests on."""
        plan, stored = self.plan, _answers_in(kept)
        usable = replayable(stored, is_safe=plan.domain.replay_safe)
        if len(usable) < len(stored):
            can_ask, is_masked = self._find_agent(MAIN), any(call.masked for call in stored)
            needs_text = plan.is_marked or {s.name for s in plan.scorers} - _scores_in(kept).keys()
            graded = _graded_in(kept)
            if graded and not (is_masked and needs_text and (can_ask or plan.is_marked)):
                return graded.record.unmasked(), stored
            if is_masked and not can_ask:
                return Record(outcome="error", message=_MASKED), []
            save(Discard([call.key for call in stored if call not in usable]))
        record, used = self._attempt(context, kept, save)
        if plan.scorers and not plan.domain.replay_safe and record.outcome in _ANSWERED:
            save(Graded.of(record))
        # A checkpoint that is replayed stands for the calls that were made within it too.
        calls = (
            c for c in _answers_in(kept) if c.key in used or (c.is_checkpointed and not c.discarded)
        )
        return record, list(calls)

    def _attempt(
        self, context: TrialContext, kept: list[Event], save: Callable[[Event], None]
    ) -> tuple[Record, Container[str]]:
        afresh: set[str] = set()
        while True:
            stored = {call.key: call for call in _answers_in(kept)}
            usable = {k: c for k, c in stored.items() if c.is_checkpointed or c.role not in afresh}
            calls = Calls(context, self._find_agent, usable, save)
            started = time.perf_counter() - context.waited
            try:
                record = self._evaluate(calls)
                # A domain that calls its attempt an error wants a new one. One that raised may
                # have a fault of its own, which is no reason to pay for its answers again.
                void = calls.used if record.outcome == "error" else {}
            except StartOver as role:
                afresh.add(str(role))
                continue
            except Crowded:
                raise
            except BaseException as error:
                record, void = self._failed(error, context.trial), {}
            break
        seconds = time.perf_counter() - context.waited - started + calls.replayed_seconds
        record.seconds = round(max(seconds, 0.0), 6)
        unused = {key: call for key, call in stored.items() if key not in calls.used}
        gone = [key for key, call in (unused | void).items() if not call.is_checkpointed]
        if gone and record.outcome != "not_run":
            save(Discard(gone))
        return record, calls.used

    def _scored(
        self,
        record: Record,
        calls: list[Call],
        context: TrialContext,
        kept: list[Event],
        save: Callable[[Event], None],
    ) -> Record:
        if why := _why_invalid(calls, record):
            for scorer in self.plan.scorers:
                save(Scored(scorer.name, Score(0.0, False, why, invalid=True)))
            return replace(record, outcome="invalid", score=0.0, message=why)
        if not self.plan.scorers:
            return record
        answer, scores = answer_of(calls, record.prediction), _scores_in(kept)
        judge, is_masked = self._judge(context, answer, kept, save), any(c.masked for c in calls)
        keep_error = partial(self._keep_error, context.trial)
        try:
            for scorer in (scorer for scorer in self.plan.scorers if scorer.name not in scores):
                rival = self.plan.rivals.get(scorer.name)
                other = rival.answer_to(context.trial) if rival else None
                score: Score | None = Score(0.0, False, _MASKED, error=True)
                if not is_masked:
                    with (
                        counting_usage(scorer.name, JUDGE, save),
                        noting_files(context.opened, owner_of(scorer.name)),
                    ):
                        score = run_scorer(scorer, context, answer, judge, keep_error, other)
                if score is not None:
                    scores[scorer.name] = score
                    save(Scored(scorer.name, score))
        except Crowded:
            raise
        except BaseException as error:
            return self._failed(error, context.trial)
        if self.plan.scorers_decide:
            decide(record, self.plan.scorers, scores)
        return record

    def _judge(
        self,
        context: TrialContext,
        answer: Answer,
        kept: list[Event],
        save: Callable[[Event], None],
    ) -> Judge:
        def calls() -> Calls:
            return Calls(context, self._find_agent, _calls_in(kept), save)

        images = self.plan.settings.image_columns
        return TrialJudge(context, answer, self.plan.judge_digest, calls, images)

    def _keep_error(self, trial: Trial, error: BaseException) -> None:
        if self._keep_errors:
            self.errors[trial] = error

    def _evaluate(self, calls: Calls) -> Record:
        domain, sample, trial = self.plan.domain, calls.context.sample, calls.context.trial
        question = _swapped(sample, self.plan) if trial.swapped else sample
        agent = TrialAgent(calls)
        with counting_usage("domain", "", calls.keep), noting_files(calls.context.opened, DOMAIN):
            record = _checked(in_this_process(lambda: domain.evaluate(question, agent)), self.plan)
        guessed = calls.used.get(ONLY_CALL.format(role=MAIN))
        if guessed and guessed.answer.text != record.prediction:
            raise calls.lacking(MAIN)  # what was stored is not the answer, but made from it
        if trial.swapped:
            # From here on, a label names the dataset's side, not the position it was shown in.
            record.prediction = _opposite(record.prediction, self.plan)
            record.message = record.message and f"with the sides swapped, {record.message}"
        return record

    def _failed(self, error: BaseException, trial: Trial) -> Record:
        if isinstance(error, RunStopped):
            cause = {"refused": True} if isinstance(error, NotStored) else None
            return Record(outcome="not_run", message=str(error), details=cause)
        if isinstance(error, KeyboardInterrupt) or is_quit(error):
            return Record(outcome="not_run", message="interrupted", details={"interrupted": True})
        self._keep_error(trial, error)
        return Record(outcome="error", message=describe_error(error))


def _finished(record: Record, context: TrialContext) -> Record:
    if context.hint and record.outcome != "passed" and context.hint not in record.message:
        record.message = f"{context.hint}; {record.message}"
    record = masked(record)
    # Wrong labels share a few messages.
    record.message = sys.intern(clip(as_text(record.message), MAX_MESSAGE))
    record.output = context.printed.take()
    return record


def _keeping(kept: list[Event], log: Callable[[Event], None]) -> Callable[[Event], None]:
    """The trial goes on with each event as it is. Only what leaves the trial is masked."""

    def save(event: Event) -> None:
        kept.append(event)
        log(masked(event))

    return save


def _calls_in(kept: list[Event]) -> dict[str, Call]:
    calls: dict[str, Call] = {}
    for event in kept:
        if isinstance(event, Call):
            calls.pop(event.key, None)  # so that they stay in the order in which they were made
            calls[event.key] = event
        elif isinstance(event, Discard):
            calls = {key: call for key, call in calls.items() if key not in event.keys}
    return calls


def _answers_in(kept: list[Event]) -> list[Call]:
    return [call for call in _calls_in(kept).values() if call.role != JUDGE]


def _since_last_answer(kept: list[Event]) -> Iterator[Event]:
    """Newest first. What came before was said of another answer."""
    return takewhile(lambda e: not (isinstance(e, Call) and e.role == MAIN), reversed(kept))


def _scores_in(kept: list[Event]) -> dict[str, Score]:
    scored = [event for event in _since_last_answer(kept) if isinstance(event, Scored)]
    return dict(reversed(scored))


def _graded_in(kept: list[Event]) -> Graded | None:
    return next((event for event in _since_last_answer(kept) if isinstance(event, Graded)), None)


def _why_invalid(calls: list[Call], record: Record) -> str:
    """A domain may recover from an invalid answer, or give credit up to it, but not pass on it."""
    answers = [call.answer for call in calls if call.role == MAIN and not call.is_checkpoint]
    return (
        answers[-1].invalid if len(answers) == 1 or (answers and record.outcome == "passed") else ""
    )


def _swapped(sample: Sample, plan: Plan) -> Sample:
    one, other = plan.domain.sides.values()
    inputs = {**sample.inputs, one: sample.inputs[other], other: sample.inputs[one]}
    return replace(sample, inputs=inputs, label=_opposite(sample.label, plan))


def _opposite(label: str, plan: Plan) -> str:
    one, other = plan.domain.sides
    return {one: other, other: one}.get(fold(label), label)


def _checked(record: object, plan: Plan) -> Record:
    """A user's domain may return anything, and the journal must take what is returned."""
    if not isinstance(record, Record) or record.outcome not in OUTCOMES[:-1]:
        outcomes = ", ".join(OUTCOMES[:-1])
        raise TypeError(f"evaluate() must return a Record with one of {outcomes}, not {record!r}")
    if not (math.isfinite(record.score) and 0 <= record.score <= plan.domain.max_score):
        most = plan.domain.max_score
        raise ValueError(f"evaluate() gave the score {record.score}, not 0 to {most:g}")
    said = messages_in(record.transcript) if record.transcript else ()
    return Record(
        outcome=record.outcome,
        score=float(record.score),
        prediction=as_text(record.prediction),
        message=as_text(record.message),
        details=record.details and as_json(record.details),
        advisory=bool(record.advisory),
        transcript=readable(said) or None,
    )
