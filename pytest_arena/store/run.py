"""A run in memory: all that its journal says."""

from collections.abc import Callable, Collection, Iterable, Sized
from dataclasses import dataclass, field, replace
from itertools import product
from operator import attrgetter
from typing import NamedTuple

from pytest_arena.core.records import (
    ONLY_CALL,
    TEST,
    Answer,
    Call,
    Record,
    Sample,
    Score,
    Trial,
    Usage,
)
from pytest_arena.core.roles import MAIN
from pytest_arena.core.verdicts import Play, decide
from pytest_arena.store.events import Depends, Discard, Event, Noticed, Scored
from pytest_arena.store.header import Header
from pytest_arena.store.labels import Draw, Labels

_REDONE = ("error", "skipped")
_is_discarded = attrgetter("discarded")


@dataclass
class Items:
    """What only pytest knows of a shard, and a merge needs for its JUnit and its exit status."""

    #: The id of one of the run's items.
    first_id: str = ""
    #: The ids of whatever else failed beside the run, such as an ordinary test.
    others_failed: list[str] = field(default_factory=list)


class DropOut(NamedTuple):
    cases: int
    beaten_by: list[str]


@dataclass
class Run:
    """Each method takes one kind of the journal's events."""

    #: The setup of the latest start.
    header: Header = field(default_factory=Header)
    samples: dict[str, Sample] = field(default_factory=dict)
    #: Empty for a sample whose inputs are not known.
    fingerprints: dict[str, str] = field(default_factory=dict)
    #: Each sample's place in the dataset.
    positions: dict[str, int] = field(default_factory=dict)
    #: Every trial that any start selected: resuming a part of a run drops none of the rest.
    selected: set[Trial] = field(default_factory=set)
    #: Those of them whose items were skipped, and which are left out as if -k had not picked them.
    skipped: set[Trial] = field(default_factory=set)
    #: Those whose wrong answer an `xfail` expected. It counts in the score, and only warns.
    xfailed: set[Trial] = field(default_factory=set)
    #: The trials of the latest start, in the order of its plan.
    order: list[Trial] = field(default_factory=list)

    calls: dict[Trial, list[Call]] = field(default_factory=dict)
    scores: dict[Trial, dict[str, Score]] = field(default_factory=dict)
    records: dict[Trial, Record] = field(default_factory=dict)
    #: Of the trials that are yet to be scored, or to be scored again.
    plays: dict[Trial, Play] = field(default_factory=dict)

    #: What each role spent on calls that were made again, or that no result rests on.
    abandoned: dict[str, Usage] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    #: Every draw of answers to be labelled, and the latest labels for each scorer.
    draws: list[Draw] = field(default_factory=list)
    labels: dict[str, Labels] = field(default_factory=dict)
    #: Why the latest start ended before its last trial.
    stopped: str = ""
    #: In the latest start, each of its items whose fixtures could not be torn down, and why.
    failed_teardowns: list[str] = field(default_factory=list)
    #: Set if a race dropped it.
    dropped: DropOut | None = None
    #: The trials past that point. Chance decided which of them were asked, so none counts.
    after_drop: set[Trial] = field(default_factory=set)
    #: In a shard, once its latest start has come to an end.
    items: Items | None = None
    #: A baseline file has no rows, but digests of the cells that verdicts depend on, by sample.
    is_baseline_file: bool = False
    cell_digests: dict[str, dict[str, str]] = field(default_factory=dict)
    #: The columns of which long cells are blank, since its reader had no use for them.
    blanked: set[str] = field(default_factory=set)
    #: Notices of what was passed over in reading it, such as a line that was cut short.
    passed_over: list[str] = field(default_factory=list, compare=False)

    def start(self, header: Header, rescore: Collection[str] | None = None) -> None:
        """With `rescore`, no result stands, nor do the calls of the roles that it names."""
        old, new = self.header.scorers, header.scorers
        if old != new:
            self.void([name for name in old if old[name] != new.get(name)], ())
        if rescore is not None:
            self.records.clear()
            self.plays.clear()
            self.scores.clear()
            for trial in self.calls:
                self._abandon(trial, lambda call: call.role in rescore)
        self.header, self.stopped, self.items = header, "", None
        self.dropped, self.after_drop, self.failed_teardowns = None, set(), []

    def void(self, names: Collection[str], roles: Collection[str]) -> None:
        """These scores no longer hold, nor do the calls of these roles."""
        for scores, name in product(self.scores.values(), names):
            scores.pop(name, None)
        for trial in self.calls:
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
            self.plays.pop(trial, None)
            self.scores.pop(trial, None)
            self._abandon(trial, lambda call: not (keep_answers and call.survives_relabelling))
            if not keep_answers:
                self.selected.discard(trial)
        for key in dropped:
            for facts in (self.samples, self.positions, self.fingerprints):
                facts.pop(key, None)

    def select(self, trials: list[Trial]) -> None:
        """Errors among these trials are to be redone, and marked tests run afresh if they can."""
        self.order = trials
        self.selected.update(trials)
        self.skipped.difference_update(trials)
        begun = {*self.calls, *self.plays, *self.scores, *self.records, *self.xfailed}
        for trial in filter(begun.__contains__, trials):
            scores, is_kept = self.scores.get(trial, {}), self._keeps_verdict(trial)
            if not is_kept:
                scores.pop(TEST, None)
                self.xfailed.discard(trial)
            if self.header.keeps_verdicts and not is_kept:
                self._forget(trial)
                continue
            failed = [name for name, score in scores.items() if score.error]
            for name in failed:
                del scores[name]
            if record := self.records.get(trial):
                # A marked test must see the answer as it was said.
                is_tested = self.header.is_marked and not is_kept
                is_unreadable = is_tested and any(call.masked for call in record.calls)
                if failed or record.outcome in _REDONE or is_unreadable:
                    self._reopen(trial)

    def drop_out(self, cases: int, beaten_by: list[str], trials: int) -> None:
        """`trials` is how many of its order the race had looked at."""
        self.dropped = DropOut(cases, beaten_by)
        self.after_drop = set(self.order[trials:])

    def add(self, trial: Trial, event: Event) -> None:
        match event:
            case Call():
                if trial in self.calls:
                    self._abandon(trial, lambda call: call.key == event.key)
                self.calls.setdefault(trial, []).append(event)
                if event.role == MAIN:  # they were of another answer
                    self.scores.pop(trial, None)
                    self.plays.pop(trial, None)
            case Record():
                if event.outcome != "error":  # an error stands for all that its attempt cost
                    self._abandon(trial, _is_discarded)
                event.attach(self.calls.get(trial, ()))
                event.scores = self.scores.get(trial)
                self.selected.add(trial)
                self.records[trial] = event
                self.plays.pop(trial, None)
                if event.outcome == "skipped":
                    self.skipped.add(trial)
            case Scored():
                self.scores.setdefault(trial, {})[event.name] = event.score
            case Play():
                self.plays[trial] = event
            case Depends(owner, digests):
                known = self.header.depends.setdefault(owner, {})
                own_work = {name: None for name, digest in known.items() if digest is None}
                known |= digests | own_work
            case Discard():
                for call in self.calls.get(trial, ()):
                    call.discarded |= call.key in event.keys
            case Noticed() if event.text not in self.notices:
                self.notices.append(event.text)

    def compact(self, trial: Trial) -> None:
        """Let go of a trial's only call if its record tells as much. The journal keeps it."""
        record, calls = self.records[trial], self.calls.get(trial, ())
        if len(calls) == 1 and record.outcome != "error" and calls[0].holds_only(record.prediction):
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
        play = [self.plays[trial]] if trial in self.plays else []
        return [*self.calls.get(trial, ()), *play, *scores]

    def result(self, trial: Trial) -> Record | None:
        """A trial's final record, if it has one yet."""
        record, sample = self.records.get(trial), self.samples.get(trial.sample_id)
        if record is None or sample is None or (self.after_drop and trial in self.after_drop):
            return None
        record.cluster, record.group = sample.cluster, sample.group  # a resume may regroup them
        if record.outcome == "error":
            record.exempt_from = self.header.exempt.get(trial.sample_id, ())
        if self.xfailed and trial in self.xfailed:
            record = replace(record, advisory=True)
        if record.outcome == "error" or not self.header.is_marked:
            return record
        scores = self.scores.get(trial, {})
        outcome, score, message = decide(None, scores, self.header.deciders)
        if outcome == "pending":
            return None
        return replace(record, outcome=outcome, score=score, message=message, scores=scores)

    def play_of(self, trial: Trial) -> Play | None:
        """How a trial was played, whether or not it has been scored since."""
        if (record := self.records.get(trial)) is None:
            return self.plays.get(trial)
        is_the_scorers = self.header.decided_by == "scorers" and not record.is_unanswered
        return Play.of(record, with_verdict=not is_the_scorers)

    def trials(self) -> list[Trial]:
        """The selected trials in dataset order."""
        places = self.positions
        return sorted(self._counted(), key=lambda trial: (places[trial.sample_id], trial))

    def results(self) -> list[Record]:
        return list(filter(None, map(self.result, self.trials())))

    def advised_on(self) -> list[Record]:
        """The skipped trials that advisory scorers scored. They count in those metrics alone."""
        undecided = self.header.undecided if self.skipped else ()
        trials = sorted(trial for trial in self.skipped if trial.sample_id in undecided)
        return [record for record in map(self.result, trials) if record and record.scores]

    @property
    def is_finished(self) -> bool:
        return self.has_all(self.results())

    def has_all(self, results: Sized) -> bool:
        """Whether these, its results, are all that it was to have."""
        return self.header.complete and len(results) == len(self._counted())

    @property
    def has_answers(self) -> bool:
        """False of a run that has not started, or was read from its report alone."""
        return bool(self.header.suite)

    def write_off(self, role: str, usage: Usage) -> None:
        self.abandoned[role] = self.abandoned.get(role, Usage()).plus(usage)

    def _counted(self) -> list[Trial]:
        """In the order of the latest start, if it has them all. Little is then left to sort."""
        listed = self.order if self.selected == set(self.order) else self.selected
        return [t for t in listed if t.sample_id in self.positions and t not in self.skipped]

    def _keeps_verdict(self, trial: Trial) -> bool:
        """Whether its test's verdict stands, and nothing else of it needs the agent again."""
        scores = self.scores.get(trial, {})
        if not self.header.keeps_verdicts or TEST not in scores or scores[TEST].error:
            return False
        if trial in self.records and not any(score.error for score in scores.values()):
            return True
        play, calls = self.play_of(trial), self.calls.get(trial, ())
        return not (play is None or play.has_failed or any(call.masked for call in calls))

    def _forget(self, trial: Trial) -> None:
        for results in (self.records, self.plays, self.scores):
            results.pop(trial, None)
        self._abandon(trial, lambda _: True)

    def _reopen(self, trial: Trial) -> None:
        """Have a trial's scorers and its test run again."""
        play = self.play_of(trial)
        del self.records[trial]
        if play and not play.has_failed:
            self.plays[trial] = play

    def _abandon(self, trial: Trial, is_gone: Callable[[Call], bool]) -> None:
        calls = self.calls.get(trial, [])
        for call in list(filter(is_gone, calls)):
            calls.remove(call)
            self.write_off(call.role, call.spent)
