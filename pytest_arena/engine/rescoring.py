"""Taking the answers of a stored run into a new one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_arena.engine.plan import Plan
from pytest_arena.errors import ArenaError
from pytest_arena.files import display_path
from pytest_arena.records import JUDGE, MAIN, Call, Json, Trial
from pytest_arena.settings import ANSWERERS
from pytest_arena.store.folders import run_name
from pytest_arena.store.format_1 import UNKNOWN_CALLS, split
from pytest_arena.store.identity import changed_roles, roles
from pytest_arena.store.run import Run
from pytest_arena.store.stored import has_same_inputs, open_run
from pytest_arena.text import count, first_few


@dataclass(frozen=True)
class StoredAnswers:
    #: Who gave them, as a header says it.
    agent: Json
    calls: dict[Trial, list[Call]]
    notes: list[str]
    #: Which run they are from, for a message.
    source: str

    def missing_from(self, run: Run) -> Iterator[tuple[Trial, Call]]:
        """What a run that is scoring them has yet to be given."""
        for trial, calls in self.calls.items():
            if trial not in run.records or run.records[trial].outcome == "error":
                held = {call.key for call in run.calls.get(trial, ()) if not call.error}
                yield from ((trial, call) for call in calls if call.key not in held)

    def at_odds_with(self, run: Run) -> list[str]:
        """The trials to which a run holds another answer."""

        def said(calls: Sequence[Call]) -> set[tuple[str, str]]:
            return {(c.key, c.answer.text) for c in calls if c.role == MAIN and not c.error}

        return [t.name for t, c in self.calls.items() if said(run.calls.get(t, ())) - said(c)]


def read_answers(path: Path, plan: Plan, header: Json, trials: Sequence[Trial]) -> StoredAnswers:
    # A marked test may take its own earlier answers, or else its suite's.
    try:
        run = open_run(path, plan.domain, plan.name, run_name(plan.suite.name, plan.entry))
    except ArenaError as error:
        raise ArenaError(f"The answers cannot be used. {error}") from None
    if "suite" not in run.header:
        raise ArenaError(f"{display_path(path)} has scores but no answers. Name a run folder.")
    _require_same_questions(run, path, plan, trials)

    # A grader that the suite does not name is the stored one. One that changed is asked afresh.
    named = {role: about for role, about in roles(header).items() if about["kind"] != "stored"}
    graders = roles(run.header) | named
    agent = run.header["agent"] | ({"roles": graders} if graders else {})
    outdated = {"", JUDGE, *changed_roles(run.header, {"agent": agent})}
    edited, calls = set(edited_rows(run, plan)), {}
    for trial in trials:
        own = (call for call in _calls_of(run, trial) if call.role not in outdated)
        calls[trial] = [c for c in own if c.outlasts_its_row or trial.sample_id not in edited]
        calls[trial] += _verdicts_of(run, trial) if plan.judge else ()
    return StoredAnswers(agent, calls, run.notes, f"{run.header['suite']} in {display_path(path)}")


def require_one_agent_each(readers: Iterable[tuple[Plan, StoredAnswers]]) -> None:
    """A lone run's answers would otherwise be scored as those of every suite beside it too."""
    first: dict[str, Plan] = {}
    for plan, answers in readers:
        other = first.setdefault(answers.source, plan)
        alike = (getattr(plan.settings, key) == getattr(other.settings, key) for key in ANSWERERS)
        if plan.entry != other.entry or not all(alike):
            raise ArenaError(
                f"{other.name} and {plan.name} have different agents, but both would score the "
                f"answers of {answers.source}. Pick the one to score with --domain or -k."
            )


def _calls_of(run: Run, trial: Trial) -> Sequence[Call]:
    if record := run.records.get(trial):
        if record.outcome == "error" and not record.calls:  # it killed its worker
            return split(record, [], run.header)[:1]
        return record.calls
    return [call for call in run.calls.get(trial, ()) if not (call.error or call.discarded)]


def _verdicts_of(run: Run, trial: Trial) -> list[Call]:
    """Their keys say who was shown what, so one is reused only if the same is asked again."""
    calls = run.calls.get(trial, ())
    return [replace(call, shared=True) for call in calls if call.role == JUDGE and not call.error]


def _require_same_questions(run: Run, path: Path, plan: Plan, trials: Sequence[Trial]) -> None:
    def refuse(names: list[str], problem: str, fix: str) -> None:
        if names:
            which = f"{count(len(names), 'sample')} ({first_few(names)})"
            raise ArenaError(f"{display_path(path)} {problem} {which}. {fix}")

    lacking, partial = [], []
    for trial in trials:
        calls = _calls_of(run, trial)
        if not any(call.role == MAIN for call in calls):
            if trial not in run.records:
                lacking.append(trial.name)
            elif any(call.key == UNKNOWN_CALLS for call in calls):
                partial.append(trial.name)
    refuse(lacking, "has no answer to", "Resume it, or pick the samples and repeats that it has.")
    refuse(partial, "holds the verdict but not each answer of", "Run it without --arena-answers.")
    changed = [
        key
        for key in dict.fromkeys(trial.sample_id for trial in trials)
        if not asks_the_same(run, plan, key)
    ]
    refuse(changed, "was given other inputs for", "Restore them, or ask the agent again.")


def asks_the_same(run: Run, plan: Plan, key: str) -> bool:
    """Whether a sample's inputs are those that a run stored, whatever became of its label."""
    is_unchanged = run.fingerprints[key] == plan.fingerprints[key]
    return is_unchanged or has_same_inputs(run, plan.samples[key])


def edited_rows(run: Run, plan: Plan) -> Iterator[str]:
    """The samples of which any cell is no longer as a run stored it."""
    for key, stored in run.samples.items():
        row = plan.samples[key].row if key in plan.samples else {}
        if any(row.get(column, cell) != cell for column, cell in stored.row.items()):
            yield key
