import pytest

from pytest_arena.core.records import Record
from pytest_arena.domains.imo_grading import ImoGrading, shared_terms
from pytest_arena.domains.tabular import TableSettings


@pytest.mark.parametrize(
    ("label", "prediction", "points_off"),
    [
        ("Correct", " CORRECT ", 0),
        ("Correct", "almost", 1),
        ("Partial", "almost", 5),
        ("Partial", "7 points", 7),
        ("Incorrect", "", 7),
    ],
)
def test_the_error_is_in_points_and_no_grade_costs_seven(label, prediction, points_off):
    domain = ImoGrading(TableSettings())
    report = domain.summarize([Record(outcome="wrong", label=label, prediction=prediction)])
    assert report["normalized_mean_absolute_error"] == points_off / 7
    assert f"off by {points_off}.00 of 7" in domain.highlights(report)[0]


@pytest.mark.parametrize(
    ("answer", "grade"),
    [("Parity: the total is 1275", "correct"), ("parity, 1275", "partial"), ("", "incorrect")],
)
def test_the_baseline_grades_by_shared_terms(answer, grade):
    solution = "The total 1275 keeps its parity under moves."
    assert shared_terms({"solution": solution, "student_answer": answer}) == grade


def test_reads_a_data_folder_laid_out_as_hyperagents_does(tmp_path):
    (tmp_path / "imo").mkdir()
    (tmp_path / "imo/gradingbench_filtered_100_val.csv").write_text(
        "Grading ID,Problem,Solution,Grading guidelines,Response,Points,Reward\n"
        "GB-1,p,s,g,r,6,Almost\n"
    )
    [sample] = ImoGrading(TableSettings(data_dir=tmp_path, split="val")).samples()
    assert (sample.id, sample.label) == ("GB-1", "Almost")
    assert sample.inputs == {
        "problem": "p",
        "solution": "s",
        "grading_guidelines": "g",
        "student_answer": "r",
    }
