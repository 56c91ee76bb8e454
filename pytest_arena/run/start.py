"""Starting or resuming a run. Whatever can be refused is refused before the first call."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import PREDICTIONS, display_path
from pytest_arena.core.masking import mask
from pytest_arena.core.records import TEST, Sample, Trial
from pytest_arena.core.text import first_few
from pytest_arena.plan.header import header_for, shard_info
from pytest_arena.plan.plan import Plan
from pytest_arena.run.answers import read_answers
from pytest_arena.run.baseline import Baseline
from pytest_arena.run.gate_checks import check_gates
from pytest_arena.run.rescoring import asks_the_same
from pytest_arena.run.resuming import Resume
from pytest_arena.store.events import masked
from pytest_arena.store.header import Header, Provenance, SkippedSuite
from pytest_arena.store.journal import LOCK, Journal
from pytest_arena.store.migrations import events_of
from pytest_arena.store.run import Run

IMPORTED = "predictions.imported.csv"
#: pytest's options that pick samples by how they did before.
_BY_RESULTS = ("--lf", "--sw")


class Occasion(NamedTuple):
    """What the runs that start together have in common."""

    provenance: Provenance
    #: Their names.
    runs: list[str]
    #: What picked the trials, such as -k.
    left_out_by: str
    skipped_suites: dict[str, SkippedSuite]
    #: See `Header.rerun`.
    reruns: Mapping[str, list[str]] = {}


class Start:
    """One run's start, in two steps, so that no run is written to until all have been checked."""

    def __init__(self, plan: Plan, trials: list[Trial], folder: Path, occasion: Occasion) -> None:
        """A shard runs its share of `trials`, but is refused whatever the whole run would be."""
        self._plan, self._folder, self._picked = plan, folder, trials
        self._trials = [trial for trial in trials if trial in plan.share]
        self._header = header = header_for(plan, folder)
        header.run, header.skipped_suites = occasion.provenance.replace(), occasion.skipped_suites
        header.selection.left_out_by = occasion.left_out_by
        header.rerun = occasion.reruns.get(plan.name, [])
        if plan.shard:
            header.shard = shard_info(plan, trials, folder, occasion.runs)
        self.answers = None
        if (path := plan.settings.answers) and plan.domain.needs_agent:
            if folder.resolve().is_relative_to(path.resolve()):
                raise ArenaError(
                    f"{display_path(path)} is to be left as it is, but the run that scores its "
                    "answers would be written there. Choose another --output_dir or --resume_from."
                )
            self.answers = read_answers(path, plan, header, self._trials)
            header.roles |= mask(self.answers.roles)
            header.changed_on_resume = self.answers.changed_on_resume
            header.run.answers = display_path(path)
        for other in plan.versus.values():
            other.check(trials, folder)
        self.baseline: Baseline | None = None
        if plan.settings.resume_from is None:  # so that a refusal leaves no folder behind
            self._set_gates(Run())

    def compare_with(self, rescored: Run) -> None:
        """Take the baseline as it has been scored again."""
        assert self.baseline
        self._header.baseline = self.baseline.scores(rescored)
        if not self._plan.shard:  # which has only its own share of it
            self.baseline.require_scored(rescored)
            check_gates(self._plan, self._header, is_baseline_known=rescored.is_finished)

    @contextmanager
    def checked(self) -> Iterator[Journal]:
        """The journal, locked, if it may be continued. It is closed again if anything fails."""
        try:
            journal = Journal(self._folder, self._plan.samples)
            try:
                self._check(journal.run)
                yield journal
            except BaseException:
                journal.close()
                if not journal.path.stat().st_size:
                    journal.path.unlink()
                    (self._folder / LOCK).unlink(missing_ok=True)
                raise
        except OSError as error:
            raise ArenaError(
                f"Cannot write to {display_path(self._folder)}: {error.strerror}. "
                "Make room there, or choose another folder with --output_dir."
            ) from None

    def begin(self, journal: Journal) -> None:
        plan, run, resume = self._plan, journal.run, self._resume
        journal.void(*resume.void())
        journal.start(self._continued(run), resume.rescore())

        known = [key for key in resume.changed_rows if key in run.samples]
        relabelled = {key for key in known if key in plan.samples and asks_the_same(run, plan, key)}
        journal.drop_samples(sorted(relabelled), keep_answers=True)
        journal.drop_samples([key for key in known if key not in relabelled])
        imported = resume.imported or {}
        needed = {trial.sample_id for trial in self._trials} | run.samples.keys()
        journal.add_samples(self._new_samples(run, needed | relabelled | imported.keys()))

        if resume.imported is not None:
            shutil.copyfile(self._folder / PREDICTIONS, self._folder / IMPORTED)
        for key, record in imported.items():
            for event in events_of(record, plan.samples[key], plan.domain):
                journal.add(Trial(key), masked(event))
        if self.answers:
            run.passed_over += self.answers.passed_over
            for trial, event in self.answers.missing_from(run):
                journal.add(trial, event)
        journal.select(self._trials)

    def _check(self, run: Run) -> None:
        plan, folder, old = self._plan, display_path(self._folder), run.header
        if run.has_answers:
            if plan.settings.resume_from is None:
                raise ArenaError(f"{folder} already holds a run. Continue it with --resume_from.")
            if old.imported:
                raise ArenaError(
                    f"{folder} is a run of {old.imported.title}, so no suite resumes it."
                )
            if old.domain != plan.domain.name and not plan.keeps_scores:
                raise ArenaError(
                    f"{folder} is a run of {old.domain}, not of {plan.domain.name}. "
                    f"Resume it with --domain {old.suite}."
                )
            self._check_shard(run)
        elif run.records:
            raise ArenaError(f"The first line of the journal in {folder} is damaged. Restore it.")
        if self.answers and (others := self.answers.at_odds_with(run)):
            raise ArenaError(
                f"{folder} holds other answers than {self.answers.source}, to "
                f"{first_few(others)}. Score these in a new run, without --resume_from."
            )
        self._header.depends = plan.dependencies.now(old.depends)
        if self.answers:
            self._header.depends |= self.answers.depends
        self._resume = Resume(run, plan, self._header, self._folder)
        if plan.settings.resume_from:
            self._set_gates(run)

    def _check_shard(self, run: Run) -> None:
        plan, folder, was = self._plan, display_path(self._folder), run.header.shard
        if was is None:
            if plan.shard:
                raise ArenaError(f"{folder} is no shard. Resume it without --arena-shard.")
        elif plan.shard != (was.index, was.count):
            raise ArenaError(f"{folder} is a shard. Resume it with --arena-shard {was}.")
        elif run.selected.intersection(plan.trials) - plan.share:
            raise ArenaError(
                f"The cases are now dealt out differently, so {folder} holds some of another "
                "shard's. Restore the data and the options of its first run, or start anew."
            )

    def _set_gates(self, run: Run) -> None:
        """`run` is what earlier starts have left."""
        plan, header = self._plan, self._header
        header.selection.left_out = len(plan.share.difference(self._trials, run.selected))
        header.selection.by_results = self._is_picked_by_results(run)
        if (path := plan.settings.baseline) and header.rules.writes_file:
            from pytest_arena.run.baseline_update import check_update

            asked = {trial.sample_id for trial in plan.trials} | run.samples.keys()
            check_update(path, header, [s for key, s in plan.samples.items() if key in asked])
        if header.selection.by_results:
            return
        if path and not header.rules.update_baseline:
            trials = {*self._picked, *run.selected.intersection(plan.trials)}
            self.baseline = Baseline(path, plan, header, [t for t in plan.trials if t in trials])
            header.baseline = self.baseline.scores()
        check_gates(plan, header, is_baseline_known=not (self.baseline and self.baseline.changes))

    def _is_picked_by_results(self, run: Run) -> bool:
        plan, selection = self._plan, self._header.selection
        if len(self._picked) == len(plan.trials):
            return False
        if run.header.selection.by_results and (selection.left_out or plan.is_marked):
            return True
        if not any(option in selection.left_out_by for option in _BY_RESULTS):
            return False
        adds_trials = not (run.has_answers and run.selected.issuperset(self._trials))
        # To run only the failed assertions again would roll them until they pass.
        verdicts = (run.scores.get(trial, {}).get(TEST) for trial in self._trials)
        if plan.fixtures.within:  # whose verdicts are kept
            return adds_trials
        return adds_trials or any(v is not None and not (v or v.error) for v in verdicts)

    def _continued(self, run: Run) -> Header:
        """The header, with what it takes over from the earlier starts."""
        header, old = self._header, run.header
        if history := [*old.changed_on_resume, *self._resume.accepted()]:
            header.changed_on_resume = history
        if run.has_answers:
            header.run.started = old.run.started
        header.within_items |= old.within_items
        if not run.selected.issubset(self._plan.trials):  # what an earlier start took stays in it
            now, was = header.selection, old.selection
            now.limited_by = list(dict.fromkeys([*was.limited_by, *now.limited_by]))
            now.first_rows |= was.first_rows
        # A run that failed against its baseline does not become `latest` by losing that gate.
        header.run.baseline = old.baseline.path if old.baseline else old.run.baseline
        if header.shard and old.shard and run.selected.issuperset(self._trials):  # as after --lf
            header.shard.picked_sha256 = old.shard.picked_sha256
        return header

    def _new_samples(self, run: Run, needed: set[str]) -> Iterator[tuple[Sample, int, str]]:
        for position, (key, sample) in enumerate(self._plan.samples.items()):
            if key in needed:
                known = run.samples.get(key)
                if known and run.positions[key] == position and known == replace(sample, inputs={}):
                    run.samples[key] = sample  # which has its inputs too
                else:
                    yield sample, position, self._plan.fingerprints[key]
