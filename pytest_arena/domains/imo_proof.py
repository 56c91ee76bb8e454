"""Prove olympiad problems. A second agent grades each proof."""

import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import PREDICTIONS, display_path
from pytest_arena.core.protocols import Agent, Inputs, Model, Role
from pytest_arena.core.records import Json, Record, Sample
from pytest_arena.core.text import count, first_few, fold, one_line
from pytest_arena.data.csv_writer import write_csv
from pytest_arena.data.curation import replacing_together
from pytest_arena.data.tables import read_table
from pytest_arena.domains.base import render_inputs
from pytest_arena.domains.curated import WHOLE, closing_words, refuse_ids, write_whole
from pytest_arena.domains.download import fetch_table, locate
from pytest_arena.domains.facts import Facts
from pytest_arena.domains.imo_grading import FULL_MARKS, POINTS, ImoGrading, imo_bench
from pytest_arena.domains.metrics import shares
from pytest_arena.domains.tabular import Columns, TableDomain
from pytest_arena.stats.intervals import mean

_ID, _PROOF = "Problem ID", "Response"
_GRADINGS = Path("gradings", PREDICTIONS)
_GRADER_INPUTS = ImoGrading.columns.inputs
_NEEDED = [_ID, *(column for column in _GRADER_INPUTS.values() if column != _PROOF)]
_INSTRUCTIONS = (
    "Solve this olympiad problem. Write a complete and rigorous proof: justify every step, cover "
    "every case, and state the final answer if the problem asks for one. An answer with no proof "
    "earns nothing. If you cannot finish, say plainly what you have proved and what is left."
)


class ImoProof(TableDomain):
    name = "imo_proof"
    description = "Prove olympiad problems, for a grader that gives 0, 1, 6 or 7 points."
    facts = Facts(score_key="points_percentage", staged_fraction=10 / 60)
    item_noun = "problem"
    replay_safe = True
    columns = Columns(id=_ID, inputs={"problem": "Problem"}, label=None)
    default_model = ImoGrading.default_model
    answer_checkpoint = "proof"
    origin = imo_bench("proofbench.csv", "4811b9244d85932fbc7d723ae91cf998db9637f4")

    def data_files(self, data_dir: Path, subset: str) -> list[Path]:
        return [*super().data_files(data_dir, subset), data_dir / f"imo/proofbench{subset}.csv"]

    def read(self, source: Path | str) -> list[Sample]:
        samples = super().read(source)
        if samples and (missing := [name for name in _NEEDED if name not in samples[0].row]):
            raise ArenaError(
                f"{display_path(source)} has no column {first_few(missing)}, which the grader "
                f"needs. The columns are {first_few(samples[0].row, 20)}."
            )
        return samples

    def consult(self, model: Model, inputs: Inputs) -> str:
        return model.write(_INSTRUCTIONS, inputs["problem"])

    def roles(self) -> Mapping[str, Role]:
        return {"grader": Role(self.settings.grader, _consult_as_grader)}

    def ignored_settings(self) -> set[str]:
        used = {"grader"} if self.settings.grader else {"grader", "explain"}
        return super().ignored_settings() - used

    def evaluate(self, sample: Sample, agent: Agent) -> Record:
        proof = agent.checkpoint(self.answer_checkpoint, lambda: agent(sample.inputs))
        if not proof.strip():
            return Record(outcome="invalid", prediction=proof, message="wrote no proof")
        row = {**sample.row, _PROOF: proof}
        inputs = {name: row[column] for name, column in _GRADER_INPUTS.items()}
        try:
            grade = agent.role("grader")({"domain": "imo_proof_grading", **inputs})
        except Exception as error:  # caught to keep the proof, and to say whose fault it is
            where = "".join(traceback.format_tb(error.__traceback__, limit=-3))
            message = f"the grader failed: {type(error).__name__}: {error}\n{where}"
            return Record(outcome="error", prediction=proof, message=message.rstrip())
        return _graded(proof, grade)

    def grade(self, sample: Sample, prediction: str) -> Record:
        """Only the grader can judge a proof, so a stored one is yet to be run."""
        return Record(outcome="not_run", prediction=prediction, message="not graded yet")

    def summarize(self, records: Sequence[Record]) -> Json:
        grades = [grade for record in records if (grade := _grade_of(record))]
        points = sum(POINTS[grade] for grade in grades)
        return {
            "points_percentage": points / (FULL_MARKS * len(records)) if records else 0.0,
            "correct_percentage": mean([record.outcome == "passed" for record in records]),
            "total": len(records),
            "label_distribution": {"prediction": shares(grades)},
        }

    def highlights(self, report: Json) -> list[str]:
        given = report["label_distribution"]["prediction"]
        mix = ", ".join(
            f"{given[grade]:.0%} {grade}" for grade in reversed(POINTS) if grade in given
        )
        return [f"Grades: {mix}."] if mix else []

    def export(self, folder: Path, samples: Mapping[str, Sample], records: list[Record]) -> None:
        rows = [
            {**samples[r.sample_id].row, _PROOF: r.prediction, "prediction": _grade_of(r)}
            for r in records
        ]
        columns = rows[0] if rows else (_PROOF, "prediction")
        write_csv(folder / _GRADINGS, list(dict.fromkeys([_ID, *columns])), rows)

    def restore(self, folder: Path) -> list[tuple[Sample, Record | None]]:
        """Read a run folder, with or without its `gradings`, or that subfolder alone."""
        stored = super().restore(folder)
        if (folder / _GRADINGS).is_file():
            table = read_table(folder / _GRADINGS, columns=[_ID, "prediction"])
            gradings = {row[_ID].strip(): row for row in table.rows}
            return [
                (sample, _with_grade(proof, gradings.get(sample.id, {})))
                for sample, proof in stored
            ]
        if any(_is_grading(sample, record) for sample, record in stored):
            return [(sample, _from_grading(sample, grade)) for sample, grade in stored]
        return stored

    def curate(self, *, source: str | None, data_dir: Path, ids: Path | None, seed: int) -> str:
        refuse_ids(self.name, ids)
        address = locate(self.origin, source)
        table = fetch_table(self.origin, address, _NEEDED, encoding=self.settings.encoding)
        if not (problems := self._samples_of(table)):
            raise ArenaError(
                f"{display_path(address)} has no problems in it. Name another --source."
            )
        folder = data_dir / self.name
        with replacing_together(folder) as draft:
            write_whole(table, address, folder, draft)
        closing = closing_words(self.name, self.origin, source, data_dir)
        return (
            f"{display_path(folder / WHOLE)} has {count(len(problems), 'problem')}.\n"
            f"{closing} --arena-model NAME"
        )


def _consult_as_grader(model: Model, inputs: Inputs) -> str:
    question = render_inputs({name: inputs[name] for name in _GRADER_INPUTS})
    return model.choose(ImoGrading.instructions, question, ImoGrading.labels)


def _graded(proof: str, answer: str) -> Record:
    if (grade := fold(answer)) not in POINTS:
        said = repr(one_line(answer, 60)) if grade else "nothing"
        message = f"the grader answered {said}; the allowed grades are {first_few(POINTS)}"
        return Record(outcome="error", prediction=proof, message=message)
    points = POINTS[grade]
    passed = points == FULL_MARKS
    return Record(
        outcome="passed" if passed else "wrong",
        score=points / FULL_MARKS,
        prediction=proof,
        message="" if passed else f"graded {grade}: {points} of {FULL_MARKS} points",
        details={"grade": grade, "points": points},
    )


def _grade_of(record: Record) -> str:
    return str((record.details or {}).get("grade", ""))


def _with_grade(proof: Record | None, grading: Mapping[str, str]) -> Record | None:
    """A stored proof with its grade, unless that grade was for another text."""
    if proof is None or not grading.get("prediction", "").strip():
        return proof
    if grading.get(_PROOF, proof.prediction).split() != proof.prediction.split():
        return proof
    return _graded(proof.prediction, grading["prediction"])


def _from_grading(sample: Sample, grade: Record | None) -> Record | None:
    """In a table of gradings, the proof is a column and the prediction is the grade."""
    proof = sample.row.get(_PROOF)
    if proof is not None and not proof.strip():
        return None
    return _graded(proof or "", grade.prediction if grade else "")


def _is_grading(sample: Sample, record: Record | None) -> bool:
    """Whether a stored row is the grader's. A prover that wrote "correct" must not pass for it."""
    bare_grade = not sample.inputs and record is not None and fold(record.prediction) in POINTS
    return bare_grade or _PROOF in sample.row
