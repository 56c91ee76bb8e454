"""`arena label` and `arena calibrate`, with sheets as people and spreadsheets send them back."""

import csv
import json

import openpyxl
import pytest

from pytest_arena import evaluate
from tests.scorers.scoring import rows_of

HOSTILE = ['=HYPERLINK("x")', "@cmd", "+1 more", "a\r\nb\x07", "héllo 世界", "long " * 9000, "-x"]


def answer(inputs):
    return f"reply to {inputs['q']}"


def lenient(sample, answer):
    """People pass two in four; this passes three."""
    return int(sample.inputs["q"].split()[1]) % 4 != 3


def truth(row):
    return int(row["q"].split()[1]) % 4 < 2


def run_of(size=40, ids=str, **settings):
    rows = [{"id": ids(n), "q": f"question {n}", "topic": n // 4} for n in range(size)]
    keys = {"id_column": "id", "input_columns": "q", "agent": answer, "scorers": {"good": lenient}}
    return evaluate(rows, **keys | settings)


@pytest.fixture
def label(project, arena):
    def draw(run, *options, out="sheet.csv"):
        done = arena("label", run.folder, "--scorer", "good", "--out", out, *options)
        assert done.exit_code == 0, done.output
        with (project.path / out).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file)) if out.endswith(".csv") else None

    return draw


@pytest.fixture
def calibrate(project, arena):
    """The calibration, or the message that refuses it."""

    def check(run, rows):
        file = rows if isinstance(rows, str) else project.table("back.csv", rows)
        done = arena("calibrate", run.folder, "--scorer", "good", "--labels", file, "--json")
        assert done.exit_code in (0, 2)
        return done.stderr if done.exit_code else json.loads(done.stdout)

    return check


def filled(rows, yes="yes", no="no"):
    return [row | {"human": yes if truth(row) else no} for row in rows]


def only(rows, *columns):
    return [{name: row[name] for name in columns} for row in rows]


def report_of(run):
    return json.loads((run.folder / "report.json").read_text())


def test_a_drawn_sheet_corrects_the_score_in_every_report(project, arena, label, calibrate):
    run = run_of(200)
    rows = label(run, "-n", 80)
    assert list(rows[0]) == ["id", "q", "answer", "human", "fingerprint"]
    assert ({row["human"] for row in rows}, len({row["id"] for row in rows})) == ({""}, 80)
    assert (
        label(run, "-n", 90, out="more.csv")[:80]
        == rows
        != label(run, "--seed", 1, out="b.csv")[:80]
    )
    found = calibrate(run, filled(rows))
    wrong = sorted(int(row["id"]) for row in rows if int(row["id"]) % 4 == 2)
    assert [int(each["id"]) for each in found["disagreements"]] == wrong
    assert (found["agreement"], found["true_positive_rate"]) == (1 - len(wrong) / 80, 1)
    low, high = found["confidence_interval"]
    assert low < 0.5 < high < found["judge_score"] == 0.75
    assert (found["cautions"], found["labels_worth"] > 0) == ([], True)
    assert report_of(run) == run.report | {"calibration": {"good": found}}

    said = f"good: {found['corrected_score']:.3f} by the human labels"
    printed = arena("calibrate", run.folder, "--scorer=good", "--labels=back.csv").stdout
    assert f"[{wrong[0]}] question {wrong[0]} answer: reply to" in " ".join(printed.split())
    assert f"worth {found['labels_worth']} more" in printed
    assert said in arena("report", "--dname", run.folder).stdout
    assert said in (run.folder / "summary.md").read_text()


def test_labels_in_any_spelling_and_order_give_one_result(label, calibrate):
    run = run_of()
    rows = label(run, "-n", 20)
    clean = calibrate(run, filled(rows[:16]))
    for words in (("PASS", "Fail"), ("1", "0"), ("TRUE", "FALSE"), (" Yes ", "n"), ("1.0", "0,0")):
        back = sorted(filled(rows[:16], *words) + rows[16:], key=lambda row: row["id"])
        assert calibrate(run, back) == clean
    assert calibrate(run, only(filled(rows[:16]), "id", "human") * 2) == clean


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"human": "maybe"}, "line 2: 'maybe' is no label"),
        ({"human": "2"}, "'2' is no label"),
        ({"id": "nope"}, "no answer with the id 'nope'"),
        ({"id": "999"}, "no answer with the id '999'"),
        ({"answer": "another reply"}, "have changed since"),
    ],
)
def test_a_bad_row_is_refused_and_nothing_is_stored(label, calibrate, edit, message):
    run = run_of(8)
    first, *rest = filled(label(run))
    assert message in calibrate(run, [first | edit, *rest])
    assert report_of(run) == run.report


def test_no_labels_and_contrary_labels_are_refused(label, calibrate):
    run = run_of(8)
    rows = label(run)
    assert "has no labels" in calibrate(run, rows)
    assert "no column 'human'" in calibrate(run, only(rows, "id"))
    assert "has another label above" in calibrate(run, filled(rows) + filled(rows, "no", "yes"))


def test_a_sheet_is_never_overwritten_and_bad_options_are_refused(project, arena):
    run = run_of(4)
    mine = project.write("mine.csv", "id,human\n0,yes\n")
    for folder, scorer, out, message in (
        (run.folder, "good", mine, "already exists"),
        (run.folder, "good", "a.txt", "End its name in .csv or .xlsx"),
        (run.folder, "goood", "a.csv", "Did you mean 'good'?"),
        ("nowhere", "good", "a.csv", "no run at nowhere"),
    ):
        done = arena("label", folder, "--scorer", scorer, "--out", out)
        assert (done.exit_code, message in done.stderr) == (2, True)
    assert (mine.read_text(), list(project.path.glob("a.*"))) == ("id,human\n0,yes\n", [])


def test_text_stays_text_in_both_formats(project, label, calibrate):
    rows = [{"human": text, "label": "=1"} for text in HOSTILE]
    run = evaluate(rows, agent=lambda inputs: inputs["human"], scorers={"good": "exact"})
    drawn = label(run)
    assert list(drawn[0])[:4] == ["id", "human (input)", "reference", "answer"]
    cells = [cell for row in drawn for cell in row.values()]
    assert not any(cell.startswith(("=", "@", "+")) or len(cell) > 32_767 for cell in cells)
    assert (project.path / "sheet.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    from_csv = calibrate(run, [row | {"human": "no"} for row in drawn])
    assert from_csv["labelled"] == len(rows)

    label(run, out="sheet.xlsx")
    book = openpyxl.load_workbook("sheet.xlsx")
    assert {cell.data_type for row in book.active for cell in row if cell.value} == {"s"}
    assert HOSTILE[0] in [cell.value for cell in book.active["D"]]
    for cell in book.active["E"][1:]:
        cell.value = False
    book.save("sheet.xlsx")
    assert calibrate(run, "sheet.xlsx") == from_csv


def test_what_a_spreadsheet_does_to_ids_and_answers_does_no_harm(label, calibrate):
    ids = {
        "007": "7",
        "7": "7",
        "1.10": "1.1",
        "1234567890123456789": "1.23457E+18",
        "3-4": "04-Mar",
        "世界": "??",
    }
    answers = {
        "1/2": "02-Jan",
        "0.50": "0.5",
        "true": "WAHR",
        "a\nb ": "a\r\nb",
        "né 世": "né ?",
        "word " * 99: ("word " * 99)[:255],
    }
    rows = [{"id": key, "q": "a", "said": said} for key, said in zip(ids, answers, strict=True)]
    run = evaluate(
        rows, id_column="id", answer_column="said", scorers={"good": lambda s, a: s.id < "2"}
    )
    drawn = [row | {"human": str(row["id"] == "007")} for row in label(run)]
    saved = [row | {"id": ids[row["id"]], "answer": answers[row["answer"]]} for row in drawn]
    assert calibrate(run, saved) == calibrate(run, drawn)
    assert calibrate(run, [{"id": "1.1", "human": 0}])["disagreements"][0]["id"] == "1.10"
    assert "have changed" in calibrate(run, [{"id": "007", "answer": "3/4", "human": 1}])
    assert "could be any of 007, 7" in calibrate(run, [{"id": "7.0", "human": 1}])


def test_a_label_for_a_changed_answer_is_refused(label, calibrate):
    old = run_of(8)
    rows = filled(label(old))
    new = run_of(8, agent=lambda inputs: answer(inputs).replace("3", "3!"))
    for back in (
        rows,
        only(rows, "id", "human", "answer"),
        only(rows, "id", "human", "fingerprint"),
    ):
        assert "have changed since they were labelled, for 1 row (3)" in calibrate(new, back)
    assert calibrate(run_of(8), rows)["cautions"] == []

    edited = [{"id": n, "q": f"question {n}" + " again" * (n == 5)} for n in range(8)]
    keys = {"id_column": "id", "agent": answer, "scorers": {"good": lenient}}
    evaluate(edited, **keys, resume_from=old, force_resume=True)
    assert "for 1 row (5)" in calibrate(old, only(rows, "id", "human"))


def test_labels_that_were_not_drawn_get_a_caution(project, calibrate):
    run = run_of(8, repeats=2)
    with (run.folder / "predictions.csv").open() as file:
        found = calibrate(run, filled(list(csv.DictReader(file))[:6]))
    assert [each["id"] for each in found["disagreements"]] == ["2", "2-repeat2"]
    assert "only if they are a random sample" in found["cautions"][0]
    assert "random sample" in (run.folder / "summary.md").read_text()


def test_a_calibration_lasts_only_while_it_fits(label, calibrate):
    run = run_of(num_samples=20)
    rows = filled(label(run, "-n", 10))
    found = calibrate(run, rows)
    assert run_of(num_samples=20, resume_from=run).report["calibration"] == {"good": found}
    other_judge = {"scorers": {"good": lambda sample, answer: True}, "num_samples": 20}
    for change in (other_judge, {}):
        report = run_of(resume_from=run, **change).report
        assert "calibration" not in report
        assert "the calibration of good is left out" in report["cautions"][-1]
    assert "drawn from a part of the run" in calibrate(run, rows)["cautions"][0]
    assert "cautions" not in report_of(run)


def test_a_scorer_beside_a_domain_can_be_calibrated_but_not_versus(
    project, arena, label, calibrate
):
    project.quiz(4, scorers={"good": "exact"})
    run = evaluate("evalsuites/quiz.yaml")
    rows = [row | {"human": "yes"} for row in label(run)]
    assert sorted(row["text"] for row in rows) == ["0 yes", "1 no", "2 yes", "3 no"]
    assert (calibrate(run, rows)["kappa"], report_of(run)["overall_accuracy"]) == (None, 1)
    versus = {"good": {"type": "versus", "against": run}}
    duel = evaluate("evalsuites/quiz.yaml", scorers=versus, judge=lambda question: "tie")
    assert "compares two answers" in calibrate(duel, rows)


def test_repeats_and_clusters_count_as_one_case(label, calibrate):
    def width(name, **settings):
        run = run_of(24, **settings)
        rows = [r | {"human": int(r["q"].split()[1]) < 12} for r in label(run, out=f"{name}.csv")]
        low, high = calibrate(run, rows)["confidence_interval"]
        return high - low

    assert width("a") == pytest.approx(width("b", repeats=3))
    assert width("c", cluster_column="topic") > 1.5 * width("d")


def test_an_agents_error_stays_in_the_score_and_a_judges_is_no_verdict(label, calibrate):
    def agent(inputs):
        return "ok" if truth(inputs) else 1 / 0

    run = run_of(agent=agent, scorers={"good": lambda sample, answer: 1 / int(sample.id) > 0})
    rows = filled(label(run))
    found = calibrate(run, rows)
    assert (len(rows), found["agreement"], found["corrected_score"]) == (20, 1, 0.5)
    assert found["judge_score"] == run.report["metrics"]["good"]["score"] == 19 / 40
    assert "failed on every labelled answer" in calibrate(run, [{"id": 0, "human": 1}])


@pytest.mark.slow
def test_real_verdicts_give_the_published_figures(reference_data, calibrate):
    rows = rows_of(reference_data / "nq_judged/judged.jsonl.gz")
    scorers = {"good": lambda sample, answer: sample.row["gpt4"] == "1"}
    keys = {"id_column": "id", "input_columns": "question", "answer_column": "answer"}
    run = evaluate(only(rows, "id", "question", "answer", "gpt4"), **keys, scorers=scorers)
    found = calibrate(run, only([row for row in rows if row["labelled"]], "id", "answer", "human"))
    assert (found["kappa"], found["judge_score"]) == pytest.approx((0.747296, 0.516151), abs=1e-6)
    assert found["corrected_score"] == pytest.approx(0.560411, abs=0.01)
    assert found["confidence_interval"] == pytest.approx([0.504363, 0.616458], abs=0.01)


def test_labels_with_gaps_or_from_another_run_get_a_caution(label, calibrate):
    run = run_of()
    rows = filled(label(run, "-n", 30))
    assert calibrate(run, rows[:20][::-1])["cautions"] == []
    assert "passed over" in calibrate(run, [r for r in rows if truth(r)])["cautions"][0]
    assert calibrate(run_of(agent=None, answers=run), rows)["cautions"] == []
    assert "from this run" in calibrate(run_of(200), rows)["cautions"][0]
