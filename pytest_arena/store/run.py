"""A run in memory: all that its journal says."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from itertools import product

from pytest_arena.core.records import (
    MAIN,
    ONLY_CALL,
    TEST,
    Answer,
    Call,
    Json,
    Record,
    Sample,
    Score,
    Trial,
    Usage,
)
from pytest_arena.store.events import Caution, Depends, Discard, Event, Graded, Scored
from pytest_arena.store.labels import Draw, Labels

_REDONE = ("error", "skipped")


@dataclass
class Items:
    """What only pytest knows of a shard, and a merge needs for its JUnit and its exit status."""

    #: The id of one of the run's items.
    first_id: str = ""
    #: The names of the trials whose failure a mark expected.
    xfailed: list[str] = field(default_factory=list)
    #: The ids of whatever else failed beside the run, such as an ordinary test.
    others_failed: list[str] = field(default_factory=list)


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

    calls: dict[Trial, list[Call]] = field(default_factory=dict)
    scores: dict[Trial, dict[str, Score]] = field(default_factory=dict)
    records: dict[Trial, Record] = field(default_factory=dict)
    #: The domain's verdicts on trials that are yet to be scored, or to be scored again.
    graded: dict[Trial, Graded] = field(default_factory=dict)

    #: What each role spent on calls that were made again, or that no result rests on.
    abandoned: dict[str, Usage] = field(default_factory=dict)
    cautions: list[str] = field(default_factory=list)
    #: Every draw of answers to be labelled, and the latest labels for each scorer.
    draws: list[Draw] = field(default_factory=list)
    labels: dict[str, Labels] = field(default_factory=dict)
    #: Why the latest start ended before its last trial.
    stopped: str = ""
    #: If a race dropped it: after how many `cases`, and which entries it was `beaten_by`.
    dropped: Json | None = None
    #: The trials past that point. Chance decided which of them were asked, so none counts.
    unraced: set[Trial] = field(default_factory=set)
    #: In a shard, once its latest start has come to an end.
    items: Items | None = None
    #: What there is to say about the journal itself, such as a line that was cut short.
    notes: list[str] = field(default_factory=list, compare=False)

    def start(self, header: Json, rescore: Collection[str] | None = None) -> None:
        """With `rescore`, no result stands, nor do the calls of the roles that it names."""
        old, new = (each.get("scorers", {}) for each in (self.header, header))
        if old != new:
            self.void([name for name in old if old[name] != new.get(name)], ())
        if rescore is not None:
            self.records.clear()
            self.graded.clear()
            self.scores.clear()
            for trial in self.calls:
                self._abandon(trial, lambda call: call.role in rescore)
        self.header, self.stopped, self.items = header, "", None
        self.dropped, self.unraced = None, set()

    def void(self, names: Collection[str], roles: Collection[str]) -> None:
        """These scores no longer hold, nor do the calls of these roles."""
        for scores, name in product(self.scores.values(), names):
            scores.pop(name, None)
        for trial in self.calls if roles else ():
            self._abandon(trial, lambda call: call.role in roles)
        for trial in list(self.records):
            self._reopen(trial)

    def add_sample(self, sample: Sample, position: int, fingerprint: str) -> None:
        self.samples[sample.id] = sample
        self.positions[sample.id] = position
        self.fingerprints[sample.id] = fingerprint

    def drop_samples(self, ids: Iterable[str], *, keep_answers: bool = False) -> None:
        dropped = set(ids)
        for trial in [trial for trial in self.selected if trial.sample_id in dropped]:
            self.records.pop(trial, None)
            self.graded.pop(trial, None)
            self.scores.pop(trial, None)
            self._abandon(trial, lambda call: not (keep_answers and call.outlasts_its_row))
            if not keep_answers:
                self.selected.discard(trial)
        for key in dropped:
            for facts in (self.samples, self.positions, self.fingerprints):
                facts.pop(key, None)

    def select(self, trials: list[Trial]) -> None:
        """Errors among these trials are to be redone, and marked tests run afresh."""
        self.order = trials
        self.selected.update(trials)
        self.skipped.difference_update(trials)
        for trial in trials:
            scores = self.scores.get(trial, {})
            scores.pop(TEST, None)
            failed = [name for name, score in scores.items() if score.error]
            for name in failed:
                del scores[name]
            if record := self.records.get(trial):
                # A marked test must see the answer as it was said.
                is_unreadable = self.header.get("marked") and any(c.masked for c in record.calls)
                if failed or record.outcome in _REDONE or is_unreadable:
                    self._reopen(trial)

    def drop_out(self, cases: int, beaten_by: list[str], trials: int) -> None:
        """`trials` is how many of its order the race had looked at."""
        self.dropped = {"cases": cases, "beaten_by": beaten_by}
        self.unraced = set(self.order[trials:])

    def add(self, trial: Trial, event: Event) -> None:
        match event:
            case Call():
                if trial in self.calls:
                    self._abandon(trial, lambda call: call.key == event.key)
                self.calls.setdefault(trial, []).append(event)
                if event.role == MAIN:  # they were of another answer
                    self.scores.pop(trial, None)
                    self.graded.pop(trial, None)
            case Graded():
                self.graded[trial] = event
            case Depends(owner, digests):
                known = self.header.setdefault("depends", {}).setdefault(owner, {})
                known |= {
                    name: each for name, each in digests.items() if known.get(name, "") is not None
                }
            case Scored():
                self.scores.setdefault(trial, {})[event.name] = event.score
            case Record():
                if event.outcome != "error":  # an error stands for all that its attempt cost
                    self._abandon(trial, lambda call: call.discarded)
                event.attach(self.calls.get(trial, ()))
                event.scores = self.scores.get(trial)
                self.selected.add(trial)
                self.records[trial] = event
                self.graded.pop(trial, None)
                if event.outcome == "skipped":
                    self.skipped.add(trial)
            case Discard():
                for call in self.calls.get(trial, ()):
                    call.discarded |= call.key in event.keys
            case Caution() if event.text not in self.cautions:
                self.cautions.append(event.text)

    def compact(self, trial: Trial) -> None:
        """Let go of a trial's only call if its record tells as much. The journal keeps it."""
        record, calls = self.records[trial], self.calls.get(trial, ())
        if len(calls) == 1 and record.outcome != "error" and calls[0].is_just(record.prediction):
            del self.calls[trial]
            record.calls = ()

    def calls_of(self, trial: Trial) -> list[Call]:
        """With one that stands for the call that `compact` let go of."""
        if trial in self.calls or (record := self.records.get(trial)) is None:
            return self.calls.get(trial, [])
        return [Call(ONLY_CALL.format(role=MAIN), Answer(record.prediction, usage=record.usage))]

    def kept(self, trial: Trial) -> list[Event]:
        """What a further attempt at a trial need not do again."""
        if trial not in self.calls and trial not in self.scores:
            return []
        scores = (Scored(k, v) for k, v in self.scores.get(trial, {}).items() if not v.error)
        graded = [self.graded[trial]] if trial in self.graded else []
        return [*self.calls.get(trial, ()), *graded, *scores]

    def result(self, trial: Trial) -> Record | None:
        """A trial's final record, if it has one yet."""
        record = None if trial in self.unraced else self.records.get(trial)
        if record is None or (sample := self.samples.get(trial.sample_id)) is None:
            return None
        record.cluster, record.group = sample.cluster, sample.group  # a resume may regroup them
        if record.outcome == "error" or not self.header.get("marked"):
            return record
        scores = self.scores.get(trial, {})
        if (test := scores.get(TEST)) is None:
            return None
        return replace(
            record, outcome=test.outcome, score=test.value, message=test.reason, scores=scores
        )

    def trials(self) -> list[Trial]:
        """The selected trials in dataset order."""
        known = (trial for trial in self.selected - self.skipped if trial.sample_id in self.samples)
        return sorted(known, key=lambda trial: (self.positions[trial.sample_id], trial))

    def results(self) -> list[Record]:
        return [record for trial in self.trials() if (record := self.result(trial))]

    @property
    def is_finished(self) -> bool:
        return self.header.get("complete") is not False and all(map(self.result, self.trials()))

    @property
    def has_answers(self) -> bool:
        """False of a run that was read from its report alone."""
        return "suite" in self.header

    def write_off(self, role: str, usage: Usage) -> None:
        self.abandoned[role] = self.abandoned.get(role, Usage()).plus(usage)

    def _reopen(self, trial: Trial) -> None:
        """Have a trial's scorers and its test run again."""
        if (record := self.records.pop(trial)).outcome not in _REDONE:
            self.graded[trial] = Graded.of(record)

    def _abandon(self, trial: Trial, is_gone: Callable[[Call], bool]) -> None:
        calls = self.calls.get(trial, [])
        for call in [call for call in calls if is_gone(call)]:
            calls.remove(call)
            self.write_off(call.role, call.spent)
