"""A run in memory: all that its journal says."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce

from pytest_arena.records import Json, Record, Sample, Trial, Usage
from pytest_arena.reports.gates import EarlyStop, Gate


@dataclass
class Run:
    #: The setup of the latest start.
    header: Json = field(default_factory=dict)
    samples: dict[str, Sample] = field(default_factory=dict)
    #: Empty for a sample whose inputs are not known.
    fingerprints: dict[str, str] = field(default_factory=dict)
    #: Each sample's place in the dataset.
    positions: dict[str, int] = field(default_factory=dict)
    #: Every trial that any start selected: resuming a part of a run drops none of the rest.
    selected: set[Trial] = field(default_factory=set)
    #: Those of them whose items were skipped, and which are left out as if -k had not picked them.
    skipped: set[Trial] = field(default_factory=set)
    #: The trials of the latest start, in the order of its plan.
    order: list[Trial] = field(default_factory=list)
    records: dict[Trial, Record] = field(default_factory=dict)
    checkpoints: dict[Trial, Json] = field(default_factory=dict)
    #: What a marked test made of an answer: its failure, or None if it passed.
    judgements: dict[Trial, str | None] = field(default_factory=dict)
    #: What was spent on attempts that were stopped midway, or erred and were redone.
    abandoned: Usage = Usage()
    #: Why the latest start ended before its last trial.
    stopped: str = ""

    def start(self, header: Json) -> None:
        self.header, self.stopped = header, ""

    def add_sample(self, sample: Sample, position: int, fingerprint: str) -> None:
        self.samples[sample.id] = sample
        self.positions[sample.id] = position
        self.fingerprints[sample.id] = fingerprint

    def drop_samples(self, ids: Iterable[str]) -> None:
        dropped = set(ids)
        for trial in [trial for trial in self.selected if trial.sample_id in dropped]:
            self.selected.discard(trial)
            for results in (self.records, self.checkpoints, self.judgements):
                results.pop(trial, None)
        for key in dropped:
            for facts in (self.samples, self.positions, self.fingerprints):
                facts.pop(key, None)

    def select(self, trials: list[Trial]) -> None:
        """Errors among these trials are to be redone, and marked tests judge afresh."""
        self.order = trials
        self.selected.update(trials)
        self.skipped.difference_update(trials)
        for trial in trials:
            self.judgements.pop(trial, None)
            if (record := self.records.get(trial)) and record.outcome == "error":
                self.abandon(trial, self.records.pop(trial).usage)

    def skip(self, trial: Trial) -> None:
        self.skipped.add(trial)

    def abandon(self, trial: Trial, usage: Usage) -> None:
        """What a checkpoint has saved of an attempt is not lost: the next attempt reports it."""
        self.abandoned = self.abandoned.plus(usage.minus(self._saved(trial)))

    def pending(self) -> Usage:
        """What the checkpoints of unfinished trials have cost."""
        unfinished = (trial for trial in self.checkpoints if trial not in self.records)
        return reduce(Usage.plus, map(self._saved, unfinished), Usage())

    def _saved(self, trial: Trial) -> Usage:
        states = self.checkpoints.get(trial, {}).values()
        saved = (Usage(*state.get("usage", ())) for state in states)
        return max(saved, key=lambda so_far: so_far.calls, default=Usage())

    def reopen(self) -> None:
        """Have each trial whose answer is in a checkpoint judged again."""
        for trial in self.checkpoints.keys() & self.records.keys():
            self.abandon(trial, self.records.pop(trial).usage)

    def add_checkpoint(self, trial: Trial, name: str, state: Json) -> None:
        self.checkpoints.setdefault(trial, {})[name] = state

    def add_judgement(self, trial: Trial, failure: str | None) -> None:
        self.judgements[trial] = failure

    def add_record(self, record: Record) -> None:
        trial = record.trial
        self.selected.add(trial)
        self.records[trial] = record

    def result(self, trial: Trial) -> Record | None:
        """A trial's final record, if it has one yet."""
        record = self.records.get(trial)
        if record is None or (sample := self.samples.get(trial.sample_id)) is None:
            return None
        record.cluster, record.group = sample.cluster, sample.group  # a resume may regroup them
        if record.outcome == "error" or not self.header.get("judged_by_test"):
            return record
        if trial not in self.judgements:
            return None
        failure = self.judgements[trial]
        if failure is None:
            return replace(record, outcome="passed", score=1.0, message="")
        return replace(record, outcome="wrong", score=0.0, message=failure)

    def trials(self) -> list[Trial]:
        """The selected trials in dataset order."""
        known = (trial for trial in self.selected - self.skipped if trial.sample_id in self.samples)
        return sorted(known, key=lambda trial: (self.positions[trial.sample_id], trial))

    def results(self) -> list[Record]:
        return [record for trial in self.trials() if (record := self.result(trial))]

    @property
    def gate(self) -> Gate:
        settings = self.header["settings"]
        return Gate(
            min_score=settings.get("min_score"),
            baseline=self.header.get("baseline", {}).get("scores"),
            max_drop=settings.get("max_drop"),
            max_errors=settings.get("max_errors", 0),
            scale=self.header["scale"],
        )

    def early_stop(self) -> EarlyStop | None:
        """The sequential test of the gate, as far as the results go, if the run asks for one."""
        if not self.header["settings"].get("early_stop"):
            return None
        order = [trial for trial in self.order if trial.sample_id in self.samples]
        test = EarlyStop(self.gate, order, self.samples, self.skipped)
        test.advance(self.result)
        return test
