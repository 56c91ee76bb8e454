"""Running one trial. Whatever the agent or the domain does, the result is a Record."""

import math
import sys
import time
from collections.abc import Callable, Container
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pytest_arena.agents.context import Limiter, TrialContext, current
from pytest_arena.agents.debugger import debugger, is_quit
from pytest_arena.agents.meter import LoadedAgent
from pytest_arena.agents.secrets import redactor
from pytest_arena.agents.threads import in_this_process
from pytest_arena.agents.usage import counting_usage
from pytest_arena.agents.user import ClassAgent
from pytest_arena.engine.failures import MAX_MESSAGE, describe_error
from pytest_arena.engine.plan import Plan
from pytest_arena.engine.replay import Calls, NotStored, StartOver, TrialAgent
from pytest_arena.engine.scoring import TrialJudge, decide, run_scorer
from pytest_arena.errors import ArenaError, Crowded, JudgeError, RunStopped
from pytest_arena.records import (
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
from pytest_arena.scorers.context import Judge
from pytest_arena.store.events import Caution, Discard, Event, Scored
from pytest_arena.text import as_json, as_text, clip, fold
from pytest_arena.traces import messages_in, readable


class TrialRunner:
    def __init__(self, plan: Plan, *, keep_errors: bool = False) -> None:
        self.plan = plan
        #: With `keep_errors`, each trial's exception, for a debugger.
        self.errors: dict[Trial, BaseException] = {}
        self._keep_errors = keep_errors
        self.redact = redactor(plan.settings, *filter(None, [plan.judge]))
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
        token = current.set(context)
        try:
            record, calls = self._attempt(context, kept, save)
            record.prediction = self.redact(record.prediction)
            if record.outcome in ("passed", "wrong", "invalid"):
                record = self._scored(record, calls, kept, save)
        finally:
            current.reset(token)
            debugger.leave(context)
        return self._masked(record, context).assign(context.sample, trial)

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
            redact=self.redact,
            caution=lambda text: log(Caution(text)),
        )

    def _find_agent(self, role: str) -> tuple[LoadedAgent, str] | None:
        spec = self.plan.agents[role]
        return (self._agents[role], spec.endpoint) if spec.load else None

    def _attempt(
        self, context: TrialContext, kept: list[Event], save: Callable[[Event], None]
    ) -> tuple[Record, Calls]:
        afresh: set[str] = set()
        while True:
            stored = {key: call for key, call in _calls_in(kept).items() if call.role != JUDGE}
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
        return record, calls

    def _scored(
        self, record: Record, calls: Calls, kept: list[Event], save: Callable[[Event], None]
    ) -> Record:
        context, used, scores = calls.context, list(calls.used.values()), _scores_in(kept)
        if why := _why_invalid(used):
            for scorer in self.plan.scorers:
                save(Scored(scorer.name, Score(0.0, False, why, invalid=True)))
            return replace(record, outcome="invalid", score=0.0, message=why)
        if not self.plan.scorers:
            return record
        answer = answer_of(used, record.prediction)
        judge = self._judge(context, answer, kept, save)
        keep_error = partial(self._keep_error, context.trial)
        try:
            for scorer in (scorer for scorer in self.plan.scorers if scorer.name not in scores):
                rival = self.plan.rivals.get(scorer.name)
                other = rival.answer_to(context.trial) if rival else None
                with counting_usage(scorer.name, JUDGE, save):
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
        with counting_usage("domain", "", calls.keep):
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

    def _masked(self, record: Record, context: TrialContext) -> Record:
        redact = self.redact
        if context.hint and record.outcome != "passed" and context.hint not in record.message:
            record.message = f"{context.hint}; {record.message}"
        # Wrong labels share a few messages.
        record.message = sys.intern(clip(as_text(redact(record.message)), MAX_MESSAGE))
        record.output = context.printed.take(redact)
        record.details, record.transcript = redact(record.details), redact(record.transcript)
        return record


def _keeping(kept: list[Event], log: Callable[[Event], None]) -> Callable[[Event], None]:
    def save(event: Event) -> None:
        kept.append(event)
        log(event)

    return save


def _calls_in(kept: list[Event]) -> dict[str, Call]:
    return {event.key: event for event in kept if isinstance(event, Call)}


def _scores_in(kept: list[Event]) -> dict[str, Score]:
    scores = {}
    for event in kept:
        if isinstance(event, Scored):
            scores[event.name] = event.score
        elif isinstance(event, Call) and event.role == MAIN:  # they were of another answer
            scores.clear()
    return scores


def _why_invalid(calls: list[Call]) -> str:
    """Where a trial has several answers, what one of them is worth is for the domain to say."""
    answers = [call.answer for call in calls if call.role == MAIN]
    return answers[0].invalid if len(answers) == 1 else ""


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
