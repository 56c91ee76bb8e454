"""Reading the run whose answers a `versus` scorer sets beside this one's."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path
from pytest_arena.core.records import Answer, Sample, Trial
from pytest_arena.core.text import count, first_few
from pytest_arena.store.opening import open_run
from pytest_arena.store.pairing import has_same_inputs
from pytest_arena.suites import Suite


class OtherRun(Struct, frozen=True):
    scorer: str
    path: Path
    #: For each sample, one for each repeat.
    answers: dict[str, list[Answer]]
    #: The samples for which it was given other inputs.
    changed: set[str]

    def answer_to(self, trial: Trial) -> Answer:
        """If it has fewer repeats, they are taken in turn."""
        answers = self.answers[trial.sample_id]
        return answers[trial.repeat % len(answers)]

    def content(self) -> list[object]:
        """What a score depends on, wherever the run lies."""
        return [(key, [a.text for a in self.answers[key]]) for key in sorted(self.answers)]

    def check(self, trials: Sequence[Trial], folder: Path) -> None:
        """Refuse it unless it can stand against these trials, whose run is in `folder`."""
        name = f"Scorer {self.scorer!r}: {display_path(self.path)}"
        if folder.resolve().is_relative_to(self.path):
            raise ArenaError(f"{name} is the run itself. Name another under `against`.")
        asked = dict.fromkeys(trial.sample_id for trial in trials)
        if changed := [key for key in asked if key in self.changed]:
            raise ArenaError(
                f"{name} was given other inputs for {count(len(changed), 'sample')} "
                f"({first_few(changed)}). Restore them, or run its agent again."
            )
        if lacking := [key for key in asked if key not in self.answers]:
            raise ArenaError(
                f"{name} has no answer to {count(len(lacking), 'sample')} ({first_few(lacking)}). "
                "Resume it, or pick the samples that it has."
            )


def read_other_run(
    scorer: str, path: Path, suite: Suite, samples: Mapping[str, Sample]
) -> OtherRun:
    try:
        run = open_run(path, suite.domain, suite.name, table=samples)
    except ArenaError as error:
        raise suite.written["scorers"].error(f"`against`: {error}", scorer, "against") from None
    if not run.has_answers:
        problem = f"{display_path(path)} has scores but no answers. Name a run folder."
        raise suite.written["scorers"].error(problem, scorer, "against")
    answers: dict[str, list[Answer]] = {}
    for trial, record in sorted(run.records.items()):
        if not record.is_unanswered and trial.sample_id in samples and not trial.swapped:
            answers.setdefault(trial.sample_id, []).append(record.answer)
    changed = {key for key in answers if not has_same_inputs(run, samples[key])}
    return OtherRun(scorer, path, answers, changed)
