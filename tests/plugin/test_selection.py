"""A verdict on part of the data says so, and a strict run fails unless that was deliberate."""

import shutil

import pytest

SUITE = "evalsuites/quiz.yaml"
ODD = [f"{SUITE}::sample[{n}]" for n in range(1, 20, 2)]
EVEN_ITEMS = """
import pytest

def pytest_collection_modifyitems(items):
    for item in items[::2]:
        {}
"""
#: The arguments, what a conftest does to the even items, and the reason that reports give.
ACCIDENTS = {
    "-k": ([SUITE, "-k", "1] or 3] or 5] or 7] or 9]"], "pass", "picked by -k"),
    "-m": (
        [SUITE, "-m", "not filterwarnings"],
        "item.add_marker('filterwarnings')",
        "picked by -m",
    ),
    "--deselect": ([SUITE, *(f"--deselect={id}" for id in ODD)], "pass", "picked by --deselect"),
    "node ids": (ODD, "pass", "picked by a node id"),
    "conftest": ([SUITE], "items.remove(item)", "picked by a plugin or a conftest"),
    "skip": ([SUITE], "item.add_marker('skip')", "10 skipped"),
    "skip under xdist": ([SUITE, "-n", 1], "item.add_marker('skip')", "10 skipped"),
}


def assert_told_everywhere(ran, part):
    places = {
        "terminal": ran.text,
        "gate": ran.report["gate"]["reason"],
        "junit": ran.junit_file.read_text(),
        "page": (ran.folder / "report.html").read_text(encoding="utf-8"),
        "summary": (ran.folder / "summary.md").read_text().replace("\\", ""),
    }
    assert [place for place, text in places.items() if part not in text] == []


@pytest.mark.slow
@pytest.mark.parametrize("way", ACCIDENTS)
def test_samples_left_out_are_told_of_and_fail_a_strict_run(project, way):
    (target, *options), change, why = ACCIDENTS[way]
    project.quiz(size=20, min_score=0.9)
    project.write("conftest.py", EVEN_ITEMS.format(change))
    ran = project.run_here(*options, target=target)
    skipped = 10 * way.startswith("skip")
    assert ran.code == 0
    assert ran.report["selection"] == {"selected": 10, "available": 20, "skipped": skipped}
    assert_told_everywhere(ran, f"10 of 20 samples ({why})")
    strict = project.run_here(*options, "--arena-strict", target=target)
    assert (strict.code, strict.cases["gate"]) == (1, "failure")


@pytest.mark.parametrize(("strict", "code"), [(False, 0), (True, 1)])
def test_lf_does_not_pass_for_the_whole_suite(project, strict, code):
    project.quiz(size=20, agent="return wrong if number % 2 else right", min_score=0.9)
    assert project.run_here().code == 1
    project.quiz(size=20, agent="return wrong if number == 0 else right", min_score=0.9)
    ran = project.run_here("--lf", *["--arena-strict"] * strict)
    assert (ran.code, ran.report["partial"]) == (code, "10 of 20 samples (picked by --lf)")
    assert [gate["name"] for gate in ran.report["gates"]] == ["strict"] * strict


@pytest.mark.parametrize(
    ("settings", "why"), [({"num_samples": 10}, "num_samples is 10"), ({"staged": True}, "staged")]
)
def test_a_deliberate_part_is_told_of_and_passes_a_strict_run(project, settings, why):
    project.quiz(size=20, min_score=0.9, strict=True, **settings)
    ran = project.run_here()
    assert ran.code == 0
    assert ran.report["selection"] == {"selected": 10, "available": 20, "skipped": 0}
    assert_told_everywhere(ran, f"10 of 20 samples ({why})")


def test_a_decided_early_stop_passes_a_strict_run(project):
    project.quiz(size=100, min_score=0.3, early_stop=True, strict=True)
    ran = project.run_here()
    assert (ran.code, ran.report["stopped_early"]) == (0, True)
    assert "of 100 cases" in ran.report["gate"]["reason"]
    assert "not run: the gate was decided early" in ran.junit_file.read_text()


def test_a_whole_run_of_the_chosen_domain_passes_a_strict_run(project):
    project.quiz(min_score=0.9)
    project.suite("other", min_score=0.9)
    project.write(
        "test_it.py", "import pytest\n@pytest.mark.arena('other')\ndef test_it(sample): 0"
    )
    ran = project.run_here("--domain", "quiz", "--arena-strict", target=".")
    assert (ran.code, "partial" in ran.report) == (0, False)
    assert ran.report["selection"] == {"selected": 10, "available": 10, "skipped": 0}


def test_repeats_left_out_count_too_and_strict_needs_no_gate(project):
    project.quiz(repeats=2, strict=True)
    ran = project.run_here("-k", "not repeat2")
    assert ran.code == 1
    assert_told_everywhere(ran, "10 of 20 trials (picked by -k)")


def test_a_marked_test_that_skips_samples_says_so(project):
    project.quiz(size=20)
    project.write(
        "test_it.py",
        """
        import pytest

        @pytest.mark.arena("quiz", min_score=0.9)
        def test_it(sample):
            if sample.label == "no":
                pytest.skip()
        """,
    )
    ran = project.run_here(target="test_it.py")
    assert ran.code == 0
    assert "10 of 20 samples (10 skipped)" in ran.report["suites"]["test_it"]["gate"]["reason"]
    assert "10 of 20" in (ran.folder / "report.html").read_text(encoding="utf-8")
    assert project.run_here("--arena-strict", target="test_it.py").code == 1


@pytest.mark.parametrize("marked", [False, True], ids=["suite", "marked test"])
@pytest.mark.parametrize("options", [["-k", "ordinary"], ["--lf"]], ids=" ".join)
def test_a_gate_that_is_left_out_whole_is_named_and_fails_a_strict_run(project, options, marked):
    project.quiz(min_score=0.9)
    gated = "evalsuites"
    if marked:
        test = """
        import pytest

        class TestIt:
            @pytest.mark.arena("quiz", min_score=0.9)
            def test_it(self, sample): pass
        """
        gated = project.write("marked/test_it.py", test).parent.name
    project.write("other/test_other.py", "import os\ndef test_ordinary(): os.stat('mended')")
    project.run_here("other", target=gated)
    project.write("mended", "")
    shutil.copytree(".pytest_cache", "second_cache")
    ran = project.run_here("other", *options, target=gated)
    assert ran.code == 0
    assert f"all its samples were left out by {options[0]}" in ran.text
    options = [*options, "--arena-strict", "-o", "cache_dir=second_cache"]
    strict = project.run_here("other", *options, target=gated)
    assert (strict.code, strict.cases["gate"]) == (1, "failure")


def test_resuming_a_part_makes_the_run_whole(project):
    project.quiz(min_score=0.9)
    whole = project.run_here("--arena-strict", resume=project.run_here("-k", "[1]"))
    assert (whole.code, "partial" in whole.report) == (0, False)


def test_stepwise_does_not_pass_for_the_whole_suite(project):
    project.quiz(size=20, agent="return wrong if number == 10 else right", min_score=0.9)
    project.run_here("--stepwise")
    project.agent("return right")
    ran = project.run_here("--stepwise", "--arena-strict")
    assert ran.code == 1
    assert_told_everywhere(ran, "10 of 20 samples (picked by ")
