"""Tables in which every row has one right label out of a few."""

from collections.abc import Sequence
from typing import ClassVar

from pytest_arena.core.protocols import Inputs, Model
from pytest_arena.core.records import Json, Record, Sample
from pytest_arena.core.text import first_few, fold, one_line
from pytest_arena.domains.base import render_inputs
from pytest_arena.domains.metrics import classification_metrics, pass_rate
from pytest_arena.domains.tabular import TableDomain


class LabelledDomain(TableDomain):
    """A classification benchmark needs only `name`, `columns`, `labels` and `instructions`."""

    #: Trimmed and in lower case.
    labels: Sequence[str]
    #: The built-in LLM agent's task.
    instructions: ClassVar[str] = "Classify the input."

    def check_label(self, label: str) -> str | None:
        if label.strip() and self.labels and fold(label) not in self.labels:
            allowed = first_few(self.labels, 20)
            return f"is {one_line(label)!r}, not one of {allowed}. Correct or remove it"
        return super().check_label(label)

    def grade(self, sample: Sample, prediction: str) -> Record:
        answer, right = fold(prediction), fold(sample.label)
        if answer == right:
            return Record(outcome="passed", prediction=prediction)
        if answer in self.labels:
            message = f"answered {answer}, expected {right}"
            return Record(outcome="wrong", prediction=prediction, message=message)
        said = repr(one_line(prediction, 60)) if answer else "nothing"
        message = f"answered {said}; the allowed labels are {first_few(self.labels, 20)}"
        return Record(outcome="invalid", prediction=prediction, message=message)

    def summarize(self, records: Sequence[Record]) -> Json:
        return pass_rate(records, self.facts.score_key) | classification_metrics(records)

    def ignored_settings(self) -> set[str]:
        return super().ignored_settings() - {"explain"}

    def consult(self, model: Model, inputs: Inputs) -> str:
        return model.choose(self.instructions, render_inputs(inputs), self.labels)
