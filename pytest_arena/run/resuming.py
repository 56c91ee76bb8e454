"""What has changed since a run's last start, and which of its results that makes void."""

from pathlib import Path

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import PREDICTIONS, display_path
from pytest_arena.core.records import TEST, UNKNOWN_CALLS, Record
from pytest_arena.core.roles import MAIN, SURROUNDINGS, USER
from pytest_arena.core.text import count, first_few
from pytest_arena.plan.plan import Plan
from pytest_arena.run.rescoring import Rescoring, asks_the_same
from pytest_arena.store.header import Header
from pytest_arena.store.identity import (
    DOMAIN,
    asking,
    changed_dependencies,
    changed_graders,
    changes,
    owner_of,
    scoring,
)
from pytest_arena.store.pairing import changed_samples, edited_rows
from pytest_arena.store.run import Run


class Resume:
    """Raises `ArenaError` if the run cannot go on under the plan. A new run has no changes."""

    def __init__(self, run: Run, plan: Plan, new: Header, folder: Path) -> None:
        self._run, self._plan, self._old, self._new = run, plan, run.header.masked(), new
        #: The verdicts of a bare `predictions.csv`, by sample, if the folder has one to import.
        self.imported: dict[str, Record] | None = None
        # An import is repeated until it has once come to its end.
        if (folder / PREDICTIONS).exists() and not run.order:
            rows, earlier = plan.domain.restore(folder), Run()
            for position, (sample, _) in enumerate(rows):
                earlier.add_sample(sample, position, sample.fingerprint() if sample.inputs else "")
            self.changed_rows = self._changed_in(earlier)
            stale = set(self.changed_rows)
            self.imported = {s.id: record for s, record in rows if record and s.id not in stale}
        else:
            self.changed_rows = list(dict.fromkeys(self._changed_in(run) + self._edited_rows()))

        is_paid = any(not call.error for calls in run.calls.values() for call in calls)
        #: What has changed that the stored answers and scores depend on, by its owner.
        self._voided = changed_dependencies(self._old.depends, new.depends) if is_paid else {}
        #: What has changed in who is asked, and in how the domain and its graders score.
        self._of_agent = [c for role in (MAIN, *SURROUNDINGS) for c in self._voided.pop(role, [])]
        if plan.is_marked and (self._old.within_items or new.within_items):
            # Its verdicts cannot be worked out again, so they stand or fall with the answers.
            self._of_agent += [
                c for owner in (TEST, *plan.judges) for c in self._voided.pop(owner, [])
            ]
        self._of_scoring: list[str] = []
        if run.has_answers:
            self._compare_setups()
        self._require_force(folder)
        if not self._of_scoring:  # only what the domain or a grader reads may have changed
            for owner in self._voided.keys() & {DOMAIN, *plan.answerers}:
                self._of_scoring += self._voided[owner]
        if self._of_scoring and not plan.replay_safe:
            self._keep_plays(folder)

    def void(self) -> tuple[list[str], list[str]]:
        """The names of the scores that no longer hold, and the roles whose calls do not."""
        judges = self._voided.keys() & self._plan.judges
        scores = [
            scorer.name
            for scorer in self._plan.scorers
            if owner_of(scorer.name) in self._voided
            or (scorer.asks_judge and judges & {*scorer.judges})
        ]
        if self._plan.is_marked and (TEST in self._voided or judges):
            scores.append(TEST)
        return scores, sorted(judges)

    def rescore(self) -> set[str] | None:
        """If every trial is to be played again: the roles whose calls are not to be replayed."""
        roles = None
        if self._of_scoring:
            graders = self._voided.keys() & self._plan.answerers
            roles = {"", *changed_graders(self._old, self._new), *graders}
        if self._of_agent and self._plan.agents[MAIN].kind == "column":  # which costs nothing
            roles = {"", MAIN, *(roles or ())}
        return roles

    def accepted(self) -> list[str]:
        """The changes that make the run a mixture, for its report."""
        is_forced = self._plan.settings.force_resume
        return self._of_agent + self._of_scoring if is_forced else self._of_agent

    def _changed_in(self, run: Run) -> list[str]:
        plan = self._plan
        current = ((sample, plan.fingerprints[key]) for key, sample in plan.samples.items())
        return changed_samples(run, current) + [k for k in run.samples if k not in plan.samples]

    def _edited_rows(self) -> list[str]:
        """Those that have changed in a way that their fingerprints do not show."""
        run, plan, found = self._run, self._plan, list[str]()
        # A grader reads its guidelines, and the user's own domain may read anything.
        reads_any_cell = plan.scorers or len(plan.answerers) > 1 or DOMAIN in plan.dependencies.code
        if reads_any_cell or plan.world or USER in plan.agents or plan.settings.force_resume:
            found += edited_rows(run, plan.samples.values())
        if self._old.images:
            shared = (key for key in run.samples if key in plan.samples)
            found += [key for key in shared if not asks_the_same(run, plan, key)]
        return found

    def _compare_setups(self) -> None:
        old, new = self._old, self._new
        was, now = (asking(each) | {"seed": each.seed} for each in (old, new))
        self._of_agent += changes(was, now, old.unrecorded)
        self._of_scoring = changes(scoring(old), scoring(new), old.unrecorded)
        keys = (call.key for calls in self._run.calls.values() for call in calls)
        if old.scorers != new.scorers and UNKNOWN_CALLS in keys:
            self._of_scoring.append("scorers, for which some answers must be asked again")

    def _require_force(self, folder: Path) -> None:
        found = [f"the {change}" for change in self._of_agent + self._of_scoring]
        if rows := self.changed_rows:
            folders = " or the task's folder" if self._plan.suite.workspaces else ""
            found.append(f"{count(len(rows), 'row')} of the data{folders} ({first_few(rows)})")
        if found and not self._plan.settings.force_resume:
            again = " If only the labels or the scoring changed, use --arena-answers."
            raise ArenaError(
                f"Cannot resume {display_path(folder)}, because this changed: {'; '.join(found)}. "
                "Give the options of the first run, start a new run, or add --arena-force-resume "
                "to keep the finished answers to unchanged rows all the same."
                + (again if self._plan.scorers and not self._of_agent else "")
            )

    def _keep_plays(self, folder: Path) -> None:
        """Where replay is not safe, a domain's verdicts cannot be worked out again."""
        rescoring, records = Rescoring(self._run, self._plan, self._new), self._run.records
        if DOMAIN not in rescoring.changes and not rescoring.new_graders:
            # Only other code in the domain's files has changed.
            self._of_agent, self._of_scoring = self._of_agent or self._of_scoring, []
        elif not all(rescoring.can_score(t) for t in records if records[t].outcome != "error"):
            raise ArenaError(f"Cannot resume {display_path(folder)}: {rescoring.why_not()}")
