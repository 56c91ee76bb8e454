"""Taking the answers of a stored run into a new one, as --arena-answers does."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from msgspec import Struct

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path
from pytest_arena.core.gates import EXPENSES
from pytest_arena.core.records import UNKNOWN_CALLS, Call, Json, Trial
from pytest_arena.core.roles import MAIN, SURROUNDINGS
from pytest_arena.core.settings import ANSWERERS
from pytest_arena.core.text import count, first_few
from pytest_arena.plan.plan import Plan
from pytest_arena.run.rescoring import Rescoring, asks_the_same, stored_calls
from pytest_arena.store.events import Event
from pytest_arena.store.folders import run_name
from pytest_arena.store.header import Digests, Header
from pytest_arena.store.opening import open_run
from pytest_arena.store.run import Run

_ASKED = {MAIN, *SURROUNDINGS}


class StoredAnswers(Struct, frozen=True):
    #: By role: who gave them and who graded them, and what the former depend on.
    roles: dict[str, Json]
    depends: Digests
    changed_on_resume: list[str]
    #: Each trial's calls, then whatever of its verdicts is to be kept.
    events: dict[Trial, list[Event]]
    passed_over: list[str]
    #: Which run they are from, for a message.
    source: str

    def missing_from(self, run: Run) -> Iterator[tuple[Trial, Event]]:
        """What a run that is scoring them has yet to be given."""
        for trial, events in self.events.items():
            if trial not in run.records or run.records[trial].outcome == "error":
                held = {call.key for call in run.calls.get(trial, ()) if not call.error}
                for event in events:
                    if not (isinstance(event, Call) and event.key in held):
                        yield trial, event

    def at_odds_with(self, run: Run) -> list[str]:
        """The trials to which a run holds another answer."""

        def said(events: Sequence[Event]) -> set[tuple[str, str]]:
            calls = (event for event in events if isinstance(event, Call))
            return {(c.key, c.answer.text) for c in calls if c.role == MAIN and not c.error}

        return [t.name for t, e in self.events.items() if said(run.calls.get(t, ())) - said(e)]


def read_answers(path: Path, plan: Plan, header: Header, trials: Sequence[Trial]) -> StoredAnswers:
    if plan.test_asks:
        raise ArenaError(
            f"{plan.name} takes `ask`, so it cannot be run on stored answers. Leave out "
            "--arena-answers, or that test."
        )
    # A marked test may take its own earlier answers, or else its suite's.
    try:
        names = (plan.name, run_name(plan.suite.name, plan.entry))
        run = open_run(path, plan.domain, *names, table=plan.samples)
    except ArenaError as error:
        raise ArenaError(f"The answers cannot be used. {error}") from None
    if not run.has_answers:
        raise ArenaError(f"{display_path(path)} has scores but no answers. Name a run folder.")
    untold = set(EXPENSES).intersection(run.header.unrecorded)
    if gate := next((gate for gate in plan.suite.gates if gate.metric in untold), None):
        raise ArenaError(
            f"{display_path(path)} does not tell {gate.metric}, on which there is a gate. Leave "
            "out --arena-answers, or that gate."
        )
    if plan.is_marked and run.header.within_items:
        raise ArenaError(
            f"The calls of {display_path(path)} were made within their items, and {plan.name} may "
            "check what they did there, which stored answers do not do again. Leave out "
            "--arena-answers, or that test."
        )
    if plan.test_file:
        _require_what_it_reads(run, path, plan.test_file)
    _require_same_questions(run, path, plan, trials)
    rescoring = Rescoring(run, plan, header)
    if lost := [trial.name for trial in trials if not rescoring.can_score(trial)]:
        raise ArenaError(
            f"{display_path(path)} cannot be scored again, for {count(len(lost), 'trial')} "
            f"({first_few(lost)}): it did not finish them, or {rescoring.why_not()}"
        )
    return StoredAnswers(
        rescoring.roles,
        {role: run.header.depends.get(role, {}) for role in rescoring.roles.keys() & _ASKED},
        run.header.changed_on_resume,
        {trial: rescoring.events_of(trial) for trial in trials},
        run.passed_over,
        f"{run.header.suite} in {display_path(path)}",
    )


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


def _require_what_it_reads(run: Run, path: Path, test_file: Path) -> None:
    """A scorer that reads what is missing ends in an error, but a test's answer would be wrong."""
    code, calls = test_file.read_bytes(), chain(*run.calls.values())
    for name in sorted({name for call in calls for name in call.answer.abridged}):
        if f".{name}".encode() in code:
            raise ArenaError(
                f"{display_path(test_file)} may read an answer's {name}, which "
                f"{display_path(path)} does not keep. Leave out --arena-answers."
            )


def _require_same_questions(run: Run, path: Path, plan: Plan, trials: Sequence[Trial]) -> None:
    def refuse(names: list[str], problem: str, fix: str) -> None:
        if names:
            which = f"{count(len(names), 'sample')} ({first_few(names)})"
            raise ArenaError(f"{display_path(path)} {problem} {which}. {fix}")

    lacking, partial = [], []
    for trial in trials:
        calls = stored_calls(run, trial)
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
    given = "another folder or other inputs" if plan.suite.workspaces else "other inputs"
    refuse(changed, f"was given {given} for", "Restore them, or ask the agent again.")
