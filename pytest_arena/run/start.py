"""Starting or resuming a run. Whatever can be refused is refused before the first call."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path
from pytest_arena.core.masking import mask
from pytest_arena.core.records import JUDGE, MAIN, TEST, Json, Record, Sample, Trial
from pytest_arena.core.text import count, first_few
from pytest_arena.domains.tabular import PREDICTIONS
from pytest_arena.plan.plan import Plan
from pytest_arena.run.baseline import Baseline, is_latest
from pytest_arena.run.gate_checks import check_gates
from pytest_arena.run.rescoring import Rescoring, asks_the_same, read_answers
from pytest_arena.store.events import masked
from pytest_arena.store.identity import (
    DOMAIN,
    asking,
    changed_dependencies,
    changed_roles,
    changes,
    owner_of,
    scoring,
)
from pytest_arena.store.journal import LOCK, Journal
from pytest_arena.store.migrations.format_1 import UNKNOWN_CALLS
from pytest_arena.store.pairing import BY_RESULTS, edited_rows, is_picked_by_results
from pytest_arena.store.run import Run
from pytest_arena.store.stored import changed_samples, events_of

IMPORTED = "predictions.imported.csv"


class Opening:
    """One run's start, in two steps, so that no run is written to until all have been checked."""

    def __init__(self, plan: Plan, trials: list[Trial], folder: Path, about: Json) -> None:
        """`about` is what the header is to say of this start, beyond the plan.

        A shard runs its share of `trials`, but is refused whatever the whole run would be.
        """
        self._plan, self._folder, self._picked = plan, folder, trials
        self._trials = [trial for trial in trials if trial in plan.share]
        self._header = header = plan.header(folder)
        header["run"], header["selection"]["left_out_by"] = about["run"], about["left_out_by"]
        if skipped := about.get("skipped_suites"):
            header["skipped_suites"] = skipped
        if plan.shard:
            header["shard"] = plan.about_shard(trials, folder)
            header["shard"] |= {"runs": about["runs"], "trials": len(self._trials)}
        self.answers = None
        if (path := plan.settings.answers) and plan.domain.needs_agent:
            if folder.resolve().is_relative_to(path.resolve()):
                raise ArenaError(
                    f"{display_path(path)} is to be left as it is, but the run that scores its "
                    "answers would be written there. Choose another --output_dir or --resume_from."
                )
            self.answers = read_answers(path, plan, header, self._trials)
            header["agent"] = mask(self.answers.agent)
            header["run"] = header["run"] | {"answers": display_path(path)}
        for rival in plan.rivals.values():
            rival.check(trials, folder)
        self.baseline: Baseline | None = None
        if plan.settings.resume_from is None:  # so that a refusal leaves no folder behind
            self._set_gates(Run())

    def is_at_odds_with(self, run: Run) -> list[str]:
        """The trials to which a run holds other answers than those that are to be scored."""
        return self.answers.at_odds_with(run) if self.answers else []

    def compare_with(self, rescored: Run) -> None:
        """Take the baseline as it has been scored again."""
        assert self.baseline
        self._header["baseline"] = self.baseline.to_json(rescored)
        if not self._plan.shard:  # which has only its own share of it
            self.baseline.require_scored(rescored)
            check_gates(self._plan, self._header, is_baseline_known=rescored.is_finished)

    @contextmanager
    def checked(self) -> Iterator[Journal]:
        """The journal, locked, if it may be continued. It is closed again if anything fails."""
        try:
            journal = Journal(self._folder)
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
        plan, run, old = self._plan, journal.run, journal.run.header
        graders = {*changed_roles(old, self._header), *self._voided.keys() & plan.answerers}
        rescore = {"", *graders} if self._scoring_changes else None
        if self._changes and plan.agents[MAIN].kind == "column":  # to read it again costs nothing
            rescore = {"", MAIN, *(rescore or ())}
        scores = [
            scorer.name
            for scorer in plan.scorers
            if owner_of(scorer.name) in self._voided
            or (scorer.asks_judge and JUDGE in self._voided)
        ]
        scores += [TEST] if plan.is_marked and self._voided.keys() & {TEST, JUDGE} else []
        journal.void(scores, [JUDGE] if JUDGE in self._voided else [])
        journal.start(self._full_header(run), rescore)

        known = [key for key in self._outdated if key in run.samples]
        relabelled = {key for key in known if key in plan.samples and asks_the_same(run, plan, key)}
        journal.drop_samples(sorted(relabelled), keep_answers=True)
        journal.drop_samples([key for key in known if key not in relabelled])
        stale = set(self._outdated)
        imported = {s.id: record for s, record in self._imported if record and s.id not in stale}
        needed = {trial.sample_id for trial in self._trials} | run.samples.keys()
        journal.add_samples(self._new_samples(run, needed | relabelled | imported.keys()))

        if self._is_foreign:
            shutil.copyfile(self._folder / PREDICTIONS, self._folder / IMPORTED)
        for key, record in imported.items():
            for event in events_of(record, plan.samples[key], plan.domain):
                journal.add(Trial(key), masked(event))
        if self.answers:
            run.notes += self.answers.notes
            for trial, event in self.answers.missing_from(run):
                journal.add(trial, event)
        journal.select(self._trials)

    def _check(self, run: Run) -> None:
        plan, folder, old, new = (
            self._plan,
            display_path(self._folder),
            mask(run.header),
            self._header,
        )
        if old and plan.settings.resume_from is None:
            raise ArenaError(f"{folder} already holds a run. Continue it with --resume_from.")
        if not old and run.records:
            raise ArenaError(f"The first line of the journal in {folder} is damaged. Restore it.")
        if old and old["domain"] != plan.domain.name and not plan.keeps_scores:
            raise ArenaError(
                f"{folder} is a run of {old['domain']}, not of {plan.domain.name}. "
                f"Resume it with --domain {old['suite']}."
            )
        if old:
            self._check_shard(run)
        if self.answers and (others := self.is_at_odds_with(run)):
            raise ArenaError(
                f"{folder} holds other answers than {self.answers.source}, to "
                f"{first_few(others)}. Score these in a new run, without --resume_from."
            )
        # An import is repeated until it has once come to its end.
        self._is_foreign = (self._folder / PREDICTIONS).exists() and not run.order
        self._imported: list[tuple[Sample, Record | None]] = []
        earlier = run
        if self._is_foreign:
            self._imported, earlier = plan.domain.restore(self._folder), Run()
            for position, (sample, _) in enumerate(self._imported):
                earlier.add_sample(sample, position, sample.fingerprint() if sample.inputs else "")
        current = ((sample, plan.fingerprints[key]) for key, sample in plan.samples.items())
        self._outdated = changed_samples(earlier, current)
        self._outdated += [key for key in earlier.samples if key not in plan.samples]
        # A grader reads its guidelines, and the user's own domain may read anything.
        reads_any_cell = plan.scorers or len(plan.answerers) > 1 or DOMAIN in plan.dependencies.code
        if (reads_any_cell or plan.settings.force_resume) and not self._is_foreign:
            self._outdated += edited_rows(run, plan.samples.values())
        if "images" in old:
            self._outdated += [
                k for k in run.samples if k in plan.samples and not asks_the_same(run, plan, k)
            ]
        self._outdated = list(dict.fromkeys(self._outdated))

        new["depends"] = plan.dependencies.now(old.get("depends", {}))
        if self.answers:
            new["depends"][MAIN] = self.answers.depends
        has_answers = any(not call.error for calls in run.calls.values() for call in calls)
        #: What has changed that the stored answers and scores depend on, by its owner.
        self._voided = changed_dependencies(old, new) if has_answers else {}
        self._changes, self._scoring_changes = self._voided.pop(MAIN, []), []
        if old:
            before, after = (asking(h) | {"seed": h["settings"].get("seed", 0)} for h in (old, new))
            self._scoring_changes = changes(
                scoring(old), scoring(new), old_format=old.get("format")
            )
            keys = (call.key for calls in run.calls.values() for call in calls)
            if old.get("scorers") != new.get("scorers") and UNKNOWN_CALLS in keys:
                self._scoring_changes.append("scorers, for which some answers must be asked again")
            self._changes += changes(before, after, old_format=old.get("format"))
        found = [f"the {change}" for change in self._changes + self._scoring_changes]
        if rows := self._outdated:
            found.append(f"{count(len(rows), 'row')} of the data ({first_few(rows)})")
        if found and not plan.settings.force_resume:
            raise ArenaError(
                f"Cannot resume {folder}, because this changed: {'; '.join(found)}. "
                "Give the options of the first run, start a new run, or add --arena-force-resume "
                "to keep the finished answers to unchanged rows all the same."
            )
        if not self._scoring_changes:  # only what the domain or a grader reads has changed
            owners = self._voided.keys() & {DOMAIN, *plan.answerers}
            self._scoring_changes = [change for owner in owners for change in self._voided[owner]]
        if self._scoring_changes and not plan.domain.replay_safe:
            self._keep_verdicts(run)
        if plan.settings.resume_from:
            self._set_gates(run)

    def _keep_verdicts(self, run: Run) -> None:
        """A forced resume cannot work them out again where replay is not safe."""
        plan = self._plan
        rescoring = Rescoring(run, plan, self._header)
        if DOMAIN not in rescoring.changes and not rescoring.new_graders:
            self._changes += [] if self._changes else self._scoring_changes
            self._scoring_changes = []  # only other code in the domain's files has changed
        elif not all(
            rescoring.can_score(t) for t, r in run.records.items() if r.outcome != "error"
        ):
            raise ArenaError(f"Cannot resume {display_path(self._folder)}: {rescoring.why_not()}")

    def _set_gates(self, run: Run) -> None:
        """`run` is what earlier starts have left."""
        plan, header = self._plan, self._header
        header["selection"] |= self._selection_after(run)
        if is_picked_by_results(header):
            return
        if (path := plan.settings.baseline) and plan.settings.update_baseline:
            if not is_latest(plan):
                raise ArenaError(
                    f"--arena-update-baseline is for the baseline `latest`, and this one is "
                    f"{display_path(path)}. Replace that with the folder of a newer run."
                )
        elif path:
            trials = {*self._picked, *run.selected.intersection(plan.trials)}
            self.baseline = Baseline(path, plan, header, [t for t in plan.trials if t in trials])
            header["baseline"] = self.baseline.to_json()
        check_gates(plan, header, is_baseline_known=not (self.baseline and self.baseline.changes))

    def _selection_after(self, run: Run) -> Json:
        plan, picker = self._plan, self._header["selection"]["left_out_by"]
        left_out = len(plan.share.difference(self._trials, run.selected))
        if len(self._picked) == len(plan.trials):
            return {"left_out": left_out, "by_results": False}
        is_by_results = is_picked_by_results(run.header) and (left_out > 0 or plan.is_marked)
        if any(option in picker for option in BY_RESULTS):
            adds_trials = not run.header or not run.selected.issuperset(self._trials)
            # To run only the failed assertions again would roll them until they pass.
            verdicts = (run.scores.get(trial, {}).get(TEST) for trial in self._trials)
            rolls_again = any(v is not None and not (v or v.error) for v in verdicts)
            is_by_results |= adds_trials or rolls_again
        return {"left_out": left_out, "by_results": is_by_results}

    def _check_shard(self, run: Run) -> None:
        plan, folder, was = self._plan, display_path(self._folder), run.header.get("shard")
        if plan.shard != (was and (was["index"], was["count"])):
            option = was and "--arena-shard {index}/{count}".format_map(was)
            raise ArenaError(
                f"{folder} is a shard. Resume it with {option}."
                if was
                else f"{folder} is no shard. Resume it without --arena-shard."
            )
        if was and run.selected.intersection(plan.trials) - plan.share:
            raise ArenaError(
                f"The cases are now dealt out differently, so {folder} holds some of another "
                "shard's. Restore the data and the options of its first run, or start anew."
            )

    def _full_header(self, run: Run) -> Json:
        header, old = dict(self._header), run.header
        forced = self._plan.settings.force_resume
        earlier = old.get("agent", {}).get("changed_on_resume", ())
        if history := [*earlier, *self._changes, *(self._scoring_changes if forced else ())]:
            header["agent"] = header["agent"] | {"changed_on_resume": history}
        if old:
            header["run"] = header["run"] | {"started": old.get("run", {}).get("started")}
        # A run that failed against its baseline does not become `latest` by losing that gate.
        if path := old.get("baseline", {}).get("path") or old.get("run", {}).get("baseline"):
            header["run"] = header["run"] | {"baseline": path}
        if "shard" in old and run.selected.issuperset(self._trials):  # as after --lf
            header["shard"] = header["shard"] | {"picked_sha256": old["shard"]["picked_sha256"]}
        return header

    def _new_samples(self, run: Run, needed: set[str]) -> Iterator[tuple[Sample, int, str]]:
        for position, (key, sample) in enumerate(self._plan.samples.items()):
            if key in needed:
                known = run.samples.get(key)
                if known and run.positions[key] == position and known == replace(sample, inputs={}):
                    run.samples[key] = sample  # rather than a second copy of its text
                else:
                    yield sample, position, self._plan.fingerprints[key]
