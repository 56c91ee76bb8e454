"""Running one trial: play, score, decide. Whatever the agent does, the result is a Record."""

import sys
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_arena.agents.parameters import WORLD_PARAMETER
from pytest_arena.agents.python import ClassAgent
from pytest_arena.core.errors import ArenaError, JudgeError, OutOfResources, RunStopped
from pytest_arena.core.files import mask_files
from pytest_arena.core.masking import mask
from pytest_arena.core.records import TEST, Answer, Call, Record, Score, Trial, answer_of
from pytest_arena.core.roles import MAIN, is_judge
from pytest_arena.core.text import as_text, clip
from pytest_arena.core.verdicts import Play, verdict_of
from pytest_arena.metering.meter import LoadedAgent
from pytest_arena.plan.dependencies import FileWatch
from pytest_arena.plan.plan import Plan
from pytest_arena.scorers.context import Judge
from pytest_arena.scorers.narrowing import Parts
from pytest_arena.store.events import Discard, Event, Noticed, Scored, masked
from pytest_arena.trial.failures import MAX_MESSAGE, ends_the_trial
from pytest_arena.trial.journal import TrialJournal
from pytest_arena.trial.judge import TrialJudge
from pytest_arena.trial.playing import Way, evaluate, play_trial, watched
from pytest_arena.trial.replay import Calls, NotStored, replayable
from pytest_arena.trial.scoring import run_scorer
from pytest_arena.usercode.context import Limiter, TrialContext, current
from pytest_arena.usercode.debugger import debugger
from pytest_arena.usercode.threads import CallWithin

if TYPE_CHECKING:
    from pytest_arena.trial.asking import Asking
    from pytest_arena.trial.world import Worlds

_MASKED = (
    "the answer held a secret and was stored masked, so it cannot be scored anew. "
    "Resume this run without --arena-answers, which asks the agent again"
)


class TrialRunner:
    def __init__(self, plan: Plan, *, keep_errors: bool = False) -> None:
        self.plan = plan
        #: With `keep_errors`, each trial's exception, for a debugger.
        self.errors: dict[Trial, BaseException] = {}
        #: The values of the fixtures that the agent takes, once pytest has set them up.
        self.fixtures: Mapping[str, object] = {}
        self._keep_errors = keep_errors
        self._deciders = plan.setup.deciders
        self._files = FileWatch(plan.dependencies)
        self._agents: dict[str, LoadedAgent] = {}
        self._worlds: Worlds | None = None
        self._way: Way = partial(evaluate, plan.domain)
        if plan.suite.converses:
            from pytest_arena.trial.conversation import converse

            self._way = partial(converse, plan)
        if not plan.is_one_call:
            self._way = partial(watched, self._way)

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
                self._check_parameters(role, spec.description["name"], agent)
                is_idle = spec.kind == "user" and WORLD_PARAMETER not in agent.parameters
                if is_idle and role == MAIN and self.plan.suite.workspaces:
                    raise ArenaError(
                        f"{spec.description['name']} is not told where its workspace is. Write "
                        "`def agent(inputs, world)`, where `world` is that folder's Path."
                    )
        if (world := self.plan.world) and world.kind in kinds:
            from pytest_arena.trial.world import Worlds

            self._worlds = Worlds(world.load())
            self._way = partial(self._worlds.play, self._way)

    @property
    def fixture_names(self) -> list[str]:
        """The parameters of the agent that only pytest can fill."""
        taken = self._agents[MAIN].parameters if MAIN in self._agents else ()
        return [name for name in taken if name != WORLD_PARAMETER]

    def _check_parameters(self, role: str, name: str, agent: LoadedAgent) -> None:
        for parameter, is_needed in agent.parameters.items():
            if parameter != WORLD_PARAMETER and role != MAIN:
                raise ArenaError(f"{name} takes `{parameter}`, which needs a default.")
            if parameter == WORLD_PARAMETER and is_needed and not self.plan.world:
                raise ArenaError(
                    f"{name} takes `world`, but the suite makes none. Add `setup: path.py:name`."
                )

    def run(
        self,
        trial: Trial,
        folder: Path,
        limiter: Limiter,
        kept: list[Event],
        log: Callable[[Event], None],
        timeout: float | None = None,
        call_within: CallWithin | None = None,
    ) -> Record:
        """Whatever is journalled goes to `log`. `timeout` holds where the suite has none, and
        `call_within` makes the calls of a play that has to stay on this thread.

        Raises `OutOfResources` if the trial is to be tried again; `kept` then has its calls so far.
        """
        context = self._context(trial, folder, limiter, log, timeout)
        journal, token = TrialJournal(kept, log), current.set(context)
        try:
            context.call_within = call_within
            play = self._play(context, journal)
            context.call_within = None
            if (self.plan.scorers or journal.has_invalid_answer) and not play.has_failed:
                play = self._score(play, context, journal)
            record = play.record(journal.scores, self._deciders)
        except BaseException as error:
            if isinstance(error, OutOfResources) or not ends_the_trial(error):
                raise
            record = _not_run(error)
        finally:
            current.reset(token)
            debugger.leave(context)
            if context.outputs:
                mask_files(context.outputs)
        for found in self._files.news():
            log(found)
        return _finished(record, context)

    def asking(
        self,
        trial: Trial,
        folder: Path,
        limiter: Limiter,
        kept: list[Event],
        log: Callable[[Event], None],
    ) -> "tuple[Asking, Judge]":
        """For a test that plays its own trial. `run` does the rest, once `kept` has the play."""
        from pytest_arena.trial.asking import Asking

        context, journal = self._context(trial, folder, limiter, log, None), TrialJournal(kept, log)
        asking = Asking(context, journal, self.plan.agents[MAIN].endpoint)
        return asking, self._judge_for_test(lambda: (context, asking.as_judged), journal)

    def judge_of(
        self, record: Record, folder: Path, limiter: Limiter, log: Callable[[Event], None]
    ) -> Judge:
        """For a marked test, which asks once its trial has ended."""

        def subject() -> tuple[TrialContext, Answer]:
            return self._context(record.trial, folder, limiter, log, None), record.answer

        verdicts: list[Event] = [call for call in record.calls if is_judge(call.role)]
        return self._judge_for_test(subject, TrialJournal(verdicts, log))

    def close(self) -> None:
        for agent in self._agents.values():
            agent.close()
        if self._worlds:
            self._worlds.close()
        if self.plan.suite.workspaces:
            self.plan.suite.workspaces.close()

    def _play(self, context: TrialContext, journal: TrialJournal) -> Play:
        """Stored calls are replayed where that is safe. Elsewhere a stored play stands whole."""
        plan, stored = self.plan, journal.calls_of_play
        if plan.test_asks:
            return journal.play or Play.failed("only its own test can ask this case")
        # Stored answers come with their play only where they cannot be replayed.
        is_safe = plan.replay_safe and not (journal.play and plan.settings.answers)
        # Not even a checkpoint holds in a fresh world.
        usable = replayable(stored, is_safe=is_safe) if stored and not self._worlds else []
        if len(usable) < len(stored):
            is_masked, can_ask = any(call.masked for call in stored), MAIN in self._agents
            is_unscored = any(scorer.name not in journal.scores for scorer in plan.scorers)
            is_untested = plan.is_marked and TEST not in journal.scores
            needs_real_text = is_untested or (is_unscored and can_ask)
            if journal.play and not (is_masked and needs_real_text):
                return journal.play
            if is_masked and not can_ask:
                return Play.failed(_MASKED)
            journal.add(Discard([call.key for call in stored if call not in usable]))
        on_error = partial(self._keep_error, context.trial)
        play = play_trial(self._way, context, journal, self._find_agent, on_error)
        if plan.scorers and not plan.replay_safe and not play.has_failed:
            journal.add(play)  # so that a kill while it is being scored does not cost the play
        return play

    def _score(self, play: Play, context: TrialContext, journal: TrialJournal) -> Play:
        """Journal the scores that are still due. An invalid answer fails them, and its play."""
        is_safe = self.plan.replay_safe  # elsewhere, discarded calls are of an attempt that was cut
        calls = [
            call
            for call in journal.calls_of_play
            if not call.discarded or (is_safe and not call.is_checkpointed)
        ]
        scorers = [each for each in self.plan.scorers if context.sample.id not in each.exempt]
        if why := _why_invalid(calls, play):
            for scorer in scorers:
                journal.add(Scored(scorer.name, verdict_of("invalid", 0.0, why)))
            if self.plan.setup.leaves_out({s.name for s in self.plan.scorers if s not in scorers}):
                return play
            return replace(play, verdict=verdict_of("invalid", 0.0, why))
        if due := [scorer for scorer in scorers if scorer.name not in journal.scores]:
            answer = answer_of(calls, play.prediction, play.ending)
            is_masked = any(call.masked for call in calls)
            parts: Parts = {}
            on_error = partial(self._keep_error, context.trial)
            for scorer in due:
                if is_masked:
                    score: Score | None = verdict_of("error", 0.0, _MASKED)
                else:
                    other = self.plan.answer_against(scorer, context.trial)
                    judge = self._judge(context, answer, journal, scorer.judges)
                    call = partial(scorer.score, context.sample, answer, judge, other, parts)
                    score = run_scorer(scorer, call, context, journal, on_error)
                if score is not None:
                    journal.add(Scored(scorer.name, score))
        return play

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
            arguments={**self.fixtures},
            notify=lambda text: log(Noticed(mask(text))),
        )

    def _find_agent(self, role: str) -> tuple[LoadedAgent, str] | None:
        spec = self.plan.agents[role]
        return (self._agents[role], spec.endpoint) if spec.load else None

    def _judge(
        self, context: TrialContext, answer: Answer, journal: TrialJournal, roles: Sequence[str]
    ) -> Judge:
        def calls(context: TrialContext) -> Calls:
            return Calls(context, self._find_agent, dict(journal.calls), journal.add)

        images = self.plan.settings.image_columns
        return TrialJudge(context, answer, roles, self.plan.judge_digests, calls, images)

    def _judge_for_test(
        self, subject: Callable[[], tuple[TrialContext, Answer]], journal: TrialJournal
    ) -> Judge:
        def ask(*args: Any, **keywords: Any) -> Score:
            __tracebackhide__ = True
            roles = self.plan.suite.judges.default
            if not (roles and self.plan.judges.keys() >= set(roles)):
                raise JudgeError("no judge is loaded. Name `judge` among the test's parameters")
            try:
                return self._judge(*subject(), journal, roles)(*args, **keywords)
            except OutOfResources as cause:
                raise JudgeError(f"the judge was not asked: {cause}") from None

        return ask

    def _keep_error(self, trial: Trial, error: BaseException) -> None:
        if self._keep_errors:
            self.errors[trial] = error


def _why_invalid(calls: list[Call], play: Play) -> str:
    """A domain may recover from an invalid answer, or give credit up to it, but not pass on it."""
    answers = [call.answer for call in calls if call.role == MAIN and not call.is_checkpoint]
    may_pass = play.verdict is None or play.verdict.passed
    return answers[-1].invalid if len(answers) == 1 or (answers and may_pass) else ""


def _not_run(error: BaseException) -> Record:
    if isinstance(error, RunStopped):
        cause = {"refused": True} if isinstance(error, NotStored) else None
        return Record(outcome="not_run", message=str(error), details=cause)
    return Record(outcome="not_run", message="interrupted", details={"interrupted": True})


def _finished(record: Record, context: TrialContext) -> Record:
    cause = context.failure_cause
    if cause and record.outcome not in ("passed", "pending") and cause not in record.message:
        record.message = f"{cause}; {record.message}"
    record = masked(record.assign(context.sample, context.trial))
    if record.message:  # wrong labels share a few
        record.message = sys.intern(clip(as_text(record.message), MAX_MESSAGE))
    record.output = context.printed.take()
    return record
