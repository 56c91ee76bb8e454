"""Samples as items: outcomes, selection and the other things that pytest users expect."""

import csv
import re
from xml.etree import ElementTree

import pytest

from tests.project import without_timings

MIXED = """
if number == 1: return wrong
if number == 2: return "Well, it depends on a number of things."
if number == 3: raise RuntimeError("boom")
if number == 4: sys.exit(3)
return right.upper() + " "
"""


@pytest.mark.slow
def test_report_junit_and_terminal_agree_with_and_without_xdist(project):
    project.quiz(agent=MIXED)
    reports = []
    for workers in (0, 2):
        ran = project.run("-n", workers)
        assert ran.code == 1
        assert project.take_calls() == list(range(10))
        assert ran.cases == {f"sample[{n}]": "passed" for n in range(10)} | {
            "sample[1]": "failure",
            "sample[2]": "failure",
            "sample[3]": "error",
            "sample[4]": "error",
        }
        assert re.search(r"= 6 passed, 2 (errors, 2 wrong|wrong, 2 errors) in", ran.text)
        assert "6 passed, 1 wrong, 1 invalid, 2 errors" in ran.text
        assert "the allowed labels are no, yes" in ran.text
        assert "[3] RuntimeError: boom" in ran.text
        assert "[4] the agent called sys.exit(3)" in ran.text
        assert "quiz.csv (10 samples)" in ran.text
        reports.append((without_timings(ran.report), (ran.folder / "predictions.csv").read_bytes()))
    assert reports[0] == reports[1]
    report = reports[0][0]
    assert (report["overall_accuracy"], report["total"], report["complete"]) == (0.6, 10, True)
    assert report["counts"] == {"passed": 6, "wrong": 1, "invalid": 1, "error": 2, "not_run": 0}
    assert report["question_ids_failed"] == ["1", "2", "3", "4"]
    assert report["question_ids_errored"] == ["3", "4"]
    assert report["confusion_matrix"]["no"] == {"no": 3, "yes": 1, "(error)": 1, "(invalid)": 0}


def test_a_node_id_picks_one_item(project):
    project.quiz(size=20, repeats=2)
    project.run_here(
        "evalsuites/quiz.yaml::sample[3]-repeat2", target="evalsuites/quiz.yaml::sample[1]"
    )
    assert project.take_calls() == [1, 3]


def test_k_picks_samples_and_only_those_are_asked(project):
    project.quiz(size=20)
    assert project.run_here("-k", "[1]").report["question_ids_passed"] == ["1"]
    assert project.take_calls() == [1]


@pytest.mark.parametrize("option", ["--collect-only", "--setup-plan"])
def test_looking_asks_nothing_and_writes_nothing(project, option):
    project.quiz(size=3)
    ran = project.run_here(option, "-q")
    assert ran.code == 0
    assert "evalsuites/quiz.yaml::sample[2]" in ran.text
    assert project.take_calls() == []
    assert not (project.path / "outputs").exists()


def test_lf_reruns_wrong_answers_and_errors_but_not_the_gate(project):
    project.quiz(agent=MIXED, min_score=0.9)
    project.run_here()
    project.take_calls()
    project.run_here("--lf")
    assert project.take_calls() == [1, 2, 3, 4]


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 2])
def test_x_stops_the_calls_too(project, workers):
    project.quiz(size=300, agent="time.sleep(0.02); return wrong if number == 3 else right")
    ran = project.run_here("-x", "-n", workers, "--num_workers", 2)
    calls = project.take_calls()
    assert ran.code != 0
    assert len(calls) < 30
    assert ran.report["complete"] is False
    assert ran.report["total"] == len(calls), "calls in flight are paid for, so they are kept"


def test_samples_that_a_mark_skips_are_not_asked(project):
    project.quiz(size=4, min_score=1)
    project.write(
        "conftest.py",
        """
        import pytest

        def pytest_collection_modifyitems(items):
            items[0].add_marker(pytest.mark.skip)
            items[1].add_marker(pytest.mark.skipif("1 > 0", reason=""))
            items[2].add_marker(pytest.mark.skipif("0 > 1", reason=""))
        """,
    )
    ran = project.run_here()
    assert ran.code == 0
    assert project.take_calls() == [2, 3]
    assert ran.report["question_ids_passed"] == ["2", "3"]


def test_a_sample_that_a_hook_skips_is_not_scored(project):
    project.quiz(size=4, min_score=1, agent="return wrong if number == 1 else right")
    hook = "def pytest_runtest_setup(item):\n    if '[1]' in item.name: pytest.skip()"
    project.write("conftest.py", f"import pytest\n{hook}")
    ran = project.run_here()
    assert (ran.code, ran.report["total"], ran.report["complete"]) == (0, 3, True)


@pytest.mark.slow
def test_each_sample_keeps_its_own_output_and_time(project):
    project.quiz(
        size=6,
        agent="""
        import logging
        print("said", number); time.sleep(0.1); logging.getLogger("a").warning("logged %s", number)
        return right
        """,
    )
    ran = project.run("-o", "junit_logging=system-out")
    assert "said" not in ran.text
    for number, case in enumerate(ElementTree.parse(ran.junit_file).iter("testcase")):
        output = case.findtext("system-out")
        assert re.findall(r"(said|logged) (\d)", output) == [
            ("said", str(number)),
            ("logged", str(number)),
        ]
        assert float(case.get("time")) >= 0.1


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 1])
def test_odd_answers_and_hostile_text(project, workers):
    ids = ["a b", "x(1)#", "../x", "a::b", "i" * 40_000, "\x1b[31m<script>]]>", "007", "7", "7.0"]
    project.quiz(
        agent="""
        import enum
        class Text(str):
            def __str__(self): return "decorated"
        nasty = "\\x00\\x1b[2J]]><script>\\ud800" + "x" * 1_000_000
        if number == 8: raise ValueError(nasty)
        answer = enum.Enum("Answer", {"YES": "yes"}).YES
        return [answer, Text("yes"), b"yes", float("nan"), None, {"a": 1}, "\\ud800", nasty][number]
        """
    )
    project.table(
        "quiz.csv", [{"id": id, "text": f"{n} yes", "label": "yes"} for n, id in enumerate(ids)]
    )
    ran = project.run_here("-n", workers, "-v", "--color=no")
    assert ran.report["counts"] == {"passed": 3, "wrong": 0, "invalid": 5, "error": 1, "not_run": 0}
    assert ran.report["question_ids_passed"] + ran.report["question_ids_failed"] == ids
    assert all(re.fullmatch(r"sample\[[\w.+-]{1,40}\]", name) for name in ran.cases)
    assert ran.junit_file.stat().st_size < 20_000
    assert len(ran.text) < 30_000
    assert not set(ran.text) & {"\x00", "\x1b"}


def test_wrong_answers_can_be_skips_in_junit_alone(project):
    project.quiz(size=4, agent=MIXED)
    ran = project.run_here("--arena-junit-wrong", "skipped", "-k", "not 3")
    assert list(ran.cases.values()) == ["passed", "skipped", "skipped"]
    assert ran.code == 1
    assert "1 passed, 1 deselected, 2 wrong" in ran.text


def test_predictions_are_the_datasets_columns_and_the_answer(project):
    project.quiz(size=2, agent='return ["=1+1", "None"][number]')
    ran = project.run_here()
    with (ran.folder / "predictions.csv").open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [
            ["id", "text", "label", "prediction"],
            ["0", "0 yes", "yes", "'=1+1"],
            ["1", "1 no", "no", "None"],
        ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "body"),
    [
        (["--num_workers", 4], "time.sleep(0.2)"),
        (["--num_workers", 4], "await asyncio.sleep(0.2)"),
        (["--num_workers", 4, "-n", 2, "--dist", "loadfile"], "time.sleep(0.2)"),
    ],
)
def test_num_workers_is_the_total_in_flight(project, options, body):
    project.quiz(
        size=12,
        agent=f"""
        flight = Path(__file__).with_name("flight"); flight.mkdir(exist_ok=True)
        (flight / str(number)).touch()
        {body}
        seen = len(os.listdir(flight)); (flight / str(number)).unlink()
        return str(seen)
        """,
    )
    answers = project.run_here(*options).report["label_distribution"]["prediction"]
    assert max(map(int, answers)) == 4
