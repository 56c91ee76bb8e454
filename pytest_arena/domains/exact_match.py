"""The user's own table, with one free-text answer a row."""

from dataclasses import dataclass

from pytest_arena.core.records import Record, Sample
from pytest_arena.core.settings import setting
from pytest_arena.core.text import composed, fold, one_line
from pytest_arena.domains.own_table import OwnTable, OwnTableSettings


@dataclass(frozen=True, kw_only=True)
class ExactMatchSettings(OwnTableSettings):
    case_sensitive: bool = setting(False, "Whether an answer must match in case too.")


class ExactMatch(OwnTable):
    name = "exact_match"
    description = "Your table, with one short answer a row."
    settings: ExactMatchSettings
    settings_class = ExactMatchSettings
    result_settings = ("case_sensitive",)

    def grade(self, sample: Sample, prediction: str) -> Record:
        answer, right = prediction.strip(), sample.label.strip()
        normal = composed if self.settings.case_sensitive else fold
        if normal(answer) == normal(right):
            return Record(outcome="passed", prediction=prediction)
        said = repr(one_line(answer, 60)) if answer else "nothing"
        message = f"answered {said}, expected {one_line(right, 60)!r}"
        return Record(
            outcome="wrong" if answer else "invalid", prediction=prediction, message=message
        )
