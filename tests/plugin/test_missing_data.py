"""A gate that never ran is no pass."""

import re
import sys

import pytest

MARKED = "import pytest\n@pytest.mark.arena({})\ndef test_it(sample): pass\ndef test_other(): pass"
MISSING = ["split: test", "subset: _mine", "dataset: ../gone.csv"]


@pytest.mark.parametrize("data", MISSING)
@pytest.mark.parametrize("gate", ["min_score: 0.5", "baseline: ../outputs/run1"])
def test_a_gated_suite_whose_named_data_is_missing_is_a_usage_error(project, data, gate):
    project.quiz(size=2)
    project.write("evalsuites/gated.yaml", f"domain: search_arena\n{gate}\n{data}")
    ran = project.run_here()
    assert (ran.code, project.take_calls()) == (4, [])
    assert "gated.yaml" in ran.text


@pytest.mark.parametrize(
    "suite",
    [
        "domain: search_arena\nsplit: test",
        "domain: imo_proof\nmin_score: 0.5",
        "domain: balrog_babyai\nmin_score: 0.5",
    ],
    ids=["no gate", "a download that was never made", "an extra that is not installed"],
)
def test_any_other_suite_without_data_is_skipped_unless_strict(project, monkeypatch, suite):
    monkeypatch.setitem(sys.modules, "pytest_arena.domains.balrog.babyai_engine", None)
    project.quiz(size=2)
    project.write("evalsuites/lacking.yaml", suite)
    ran = project.run_here()
    assert ran.code == 0
    assert re.search("lacking: (There is no data/|balrog_babyai needs the balrog extra)", ran.text)
    project.write("evalsuites/lacking.yaml", f"{suite}\nstrict: true")
    strict = project.run_here()
    assert (strict.code, strict.cases["gate"]) == (1, "failure")
    assert "A strict run fails for this" in strict.text


@pytest.mark.parametrize("workers", [0, 1])
def test_a_strict_run_of_nothing_but_skipped_suites_fails(project, workers):
    project.shipped("imo_proof")
    ran = project.run_here("--arena-strict", "-n", workers)
    assert (ran.code, ran.cases["gate"]) == (1, "failure")


@pytest.mark.parametrize(
    ("marker", "arguments", "code"),
    [
        ("'imo_proof', min_score=0.5", ["test_it.py::test_it"], 4),
        ("'imo_proof', min_score=0.5", ["test_it.py"], 4),
        ("'imo_proof', min_score=0.5", ["test_it.py::test_other"], 0),
        ("'imo_proof', min_score=0.5", ["."], 0),
        ("'imo_proof', min_score=0.5", [".", "--arena-strict"], 1),
        ("'imo_proof'", ["test_it.py"], 0),
        ("'search_arena', min_score=0.5, split='test'", ["."], 4),
    ],
    ids=str,
)
def test_a_gated_marked_test_that_was_named_must_run(project, marker, arguments, code):
    project.write("test_it.py", MARKED.format(marker))
    assert project.run_here(*arguments[1:], target=arguments[0]).code == code
