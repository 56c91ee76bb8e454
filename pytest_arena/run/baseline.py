"""The run that a gate compares with: finding it, and pairing its trials with this run's."""

from collections import Counter
from collections.abc import Collection
from itertools import chain
from pathlib import Path

from pytest_arena.analysis.comparison import as_baseline, old_trials
from pytest_arena.analysis.gates import MOST_UNPAIRED
from pytest_arena.analysis.metrics import SCORE, sample_values
from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path, json_digest
from pytest_arena.core.gates import EXPENSES
from pytest_arena.core.records import Record, Trial, total
from pytest_arena.core.roles import JUDGE, UNCLAIMED
from pytest_arena.core.text import count, first_few
from pytest_arena.domains import registry
from pytest_arena.plan.plan import Plan
from pytest_arena.run.rescoring import Rescoring, asks_the_same
from pytest_arena.store.header import BaselineScores, Header
from pytest_arena.store.opening import open_run
from pytest_arena.store.pairing import is_on_other_table
from pytest_arena.store.run import Run


class Baseline:
    """Raises `ArenaError` unless it can stand against the `trials` of the run with this header."""

    def __init__(self, path: Path, plan: Plan, header: Header, trials: Collection[Trial]) -> None:
        self._plan, self._trials = plan, trials
        if plan.suite.follows_latest:
            from pytest_arena.run.latest import reference_run

            path = reference_run(plan, header)
        self.path = path
        self._name = f"The baseline {display_path(self.path)}"
        self._run = run = self._open()
        self._can_update = plan.suite.follows_latest or run.is_baseline_file
        #: The samples that cannot be paired, by the words that say why.
        self._unpaired: dict[str, list[str]] = {}
        shared = [key for key in plan.samples if key in run.samples]
        self._leave_out("had other inputs", [k for k in shared if not asks_the_same(run, plan, k)])
        self._sha256 = json_digest(sample_values(SCORE, run.results()))
        self._rescoring = rescoring = Rescoring(run, plan, header)
        if plan.is_marked:  # only pytest can run a test's assertions
            self._leave_out("had other labels", sorted(rescoring.edited))
            rescoring.edited = set()
        lost = {trial.sample_id for trial in run.records if not rescoring.can_score(trial)}
        #: Why its answers have to be scored again, if they do.
        self.changes = rescoring.all_changes()
        if run.has_answers and not plan.is_marked:
            self.changes += [
                f"scorer {name}"
                for name in header.scorers
                if name not in run.header.scorers and f"scorer {name}" not in self.changes
            ]
        elif not run.has_answers and is_on_other_table(run.header, header):
            self.changes.append("dataset")
        if self.changes:
            self._require_answers()
            self._leave_out(f"cannot be scored again: {rescoring.why_not()}", sorted(lost))
        answered = [r for r in run.results() if r.outcome != "error" or (self.changes and r.scores)]
        self._require_pairs(answered, run.results())
        due = {trial.sample_id for trial in trials if trial in plan.share}
        #: The trials to score again. A shard takes those of its own share.
        self.to_score: list[Trial] = []
        if self.changes:
            unscored = [record for record in run.records.values() if record.outcome == "skipped"]
            self.to_score = [r.trial for r in (*answered, *unscored) if r.sample_id in due]

    @property
    def run(self) -> Run:
        """Without the samples that cannot be paired."""
        return self._run

    def scores(self, rescored: Run | None = None) -> BaselineScores:
        """What a run's header keeps of it, so that reports need nothing but the journal."""
        run, gates = rescored or self._run, self._plan.suite.gates
        known = [metric for metric in EXPENSES if metric not in self._run.header.unrecorded]
        kept = as_baseline(run, run.results(), [g.metric for g in gates if g.metric in known])
        kept.path, kept.sha256, kept.trials = display_path(self.path), self._sha256, old_trials(run)
        kept.other_surroundings = self._rescoring.other_surroundings
        if rescored:
            roles = {JUDGE, *self._plan.judges, UNCLAIMED, *self._rescoring.new_graders}
            spent = [call.spent for call in chain(*run.calls.values()) if call.role in roles]
            spent += [usage for role, usage in run.abandoned.items() if role in roles]
            kept.scored_again, kept.also_changed = True, self.changes
            kept.usage = total(spent)._asdict()
            if not run.is_finished:
                kept.unfinished = run.stopped or "it was cut short"
        return kept.masked()

    def require_scored(self, rescored: Run) -> None:
        """Scoring again may have ended in errors, as when the judge is down."""
        failed = [record for record in rescored.results() if record.outcome == "error"]
        if failed and rescored.is_finished:
            cause = failed[0].message.partition("\n")[0]
            unscored = {record.trial for record in failed}
            ids = dict.fromkeys(record.sample_id for record in failed)
            self._unpaired[f"could not be scored again: {cause}"] = list(ids)
            answered = (r for r in self._run.results() if not r.is_unanswered)
            self._require_pairs(
                [r for r in answered if r.trial not in unscored], self._run.results()
            )

    def _open(self) -> Run:
        plan, name, resumed = self._plan, self._name, self._plan.settings.resume_from
        if resumed and self.path.resolve().is_relative_to(resumed.resolve()):
            raise ArenaError(f"{name} is the run itself, so the gate could not fail. Name another.")
        if self.path.suffix == ".jsonl" and not (self.path.exists() and self.path.stat().st_size):
            state = "is empty" if self.path.exists() else "does not exist"
            raise ArenaError(f"{name} {state}. Write it with --arena-update-baseline.")
        try:
            run = open_run(self.path, plan.domain, plan.name, table=plan.samples)
        except ArenaError as error:
            raise ArenaError(f"The baseline cannot be used. {error}") from None
        if run.is_baseline_file and run.header.suite not in (plan.name, plan.owner):
            raise ArenaError(
                f"{name} holds no run of {plan.name}, but {run.header.suite}. "
                "Add it with --arena-update-baseline."
            )
        domains = {run.header.domain or plan.domain.name, plan.domain.name}
        if len(domains) > 1 and not domains <= registry.GENERIC.keys():
            raise ArenaError(
                f"{name} and this run are of different domains: {run.header.domain} and "
                f"{plan.domain.name}."
            )
        if run.header.selection.by_results:
            raise ArenaError(
                f"{name} holds samples that --lf or --sw picked by their results, so any agent "
                "would seem better. Resume it without that option."
            )
        asked = {trial.sample_id for trial in self._trials}
        needed = (trial for trial in run.trials() if trial.sample_id in asked)
        if not run.header.complete or not all(map(run.result, needed)):
            raise ArenaError(
                f"{name} did not finish all its samples, so a regression could pass unseen. "
                "Resume it, without early stopping."
            )
        return run

    def _leave_out(self, why: str, ids: list[str]) -> None:
        self._unpaired[why] = ids
        self._run.drop_samples(ids)

    def _require_answers(self) -> None:
        changed = f"{self._name} was scored before this changed: the {'; '.join(self.changes)}."
        if not self._run.has_answers:
            raise ArenaError(
                f"{changed} It is a report alone, which holds no answers to score again. Name "
                "its whole folder, or make a new baseline."
            )
        if self._plan.is_marked and (self._run.header.within_items or self._plan.test_asks):
            raise ArenaError(
                f"{changed} Its calls were made within their tests, which cannot be run again on "
                "stored answers. Make a new baseline"
                f"{' with --arena-update-baseline' if self._can_update else ''}. To see what the "
                "agent's own change does, make it with the older agent."
            )
        if self._plan.is_marked:
            rest = "no baseline, and make that run the baseline"
            raise ArenaError(
                f"{changed} Run the test on its answers, with --arena-answers "
                f"{display_path(self.path)} and "
                f"{'--arena-update-baseline' if self._run.is_baseline_file else rest}."
            )

    def _require_pairs(self, usable: Collection[Record], stored: Collection[Record]) -> None:
        """A sample counts as paired by the share of its stored trials that can be used."""
        good, every = (Counter(record.sample_id for record in each) for each in (usable, stored))
        # What it skipped may be skipped again. If not, the gate itself finds too few pairs.
        skipped = {trial.sample_id for trial in self._run.skipped} - every.keys()
        asked = Counter(t.sample_id for t in self._trials if t.sample_id not in skipped)
        paired = sum(times * good[key] / every[key] for key, times in asked.items() if good[key])
        if (unpaired := asked.total() - paired) <= MOST_UNPAIRED * asked.total() + 1e-9:
            return
        explained = {key for ids in self._unpaired.values() for key in ids}
        causes = {
            "are not in it": [key for key in asked if key not in every and key not in explained],
            "ended in errors there, which a resume of it mends": [
                key for key in asked if good[key] < every[key] and key not in explained
            ],
        } | {why: [key for key in ids if key in asked] for why, ids in self._unpaired.items()}
        told = " ".join(
            f"{count(len(ids), 'sample')} ({first_few(ids, 3)}) {why.removesuffix('.')}."
            for why, ids in causes.items()
            if ids
        )
        fix = "with --arena-update-baseline" if self._can_update else "on these samples"
        raise ArenaError(
            f"{self._name} leaves {unpaired / asked.total():.0%} of this run with nothing to "
            f"compare with, and the most is {MOST_UNPAIRED:.0%}. {told} Make a new baseline {fix}."
        )
