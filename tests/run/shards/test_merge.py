import json
import shutil
from pathlib import Path

import pytest

from pytest_arena import compare, evaluate
from tests.trial.exam import POLITE, SUITE, Exam

SOME_WRONG = "return wrong if number % 3 == 0 else right"
MARKED = """
import pytest

@pytest.mark.arena("quiz")
def test_right(sample, prediction):
    if sample.id == "1":
        pytest.skip("not this one")
    assert prediction == sample.label

class TestKnown:
    @pytest.mark.xfail
    @pytest.mark.arena("quiz", num_samples=1)
    def test_flaw(self, prediction):
        assert prediction == "never"
"""
OWN_DOMAIN = """
from pytest_arena import Domain, Record, Sample

class Echo(Domain):
    single_process = True

    def samples(self):
        return [Sample(id=str(n), inputs={"text": f"{n} yes"}) for n in range(4)]

    def evaluate(self, sample, agent):
        (agent.folder / "note.txt").write_text(agent(sample.inputs))
        return Record(outcome="passed")
"""


def python_shards(among=2, **settings):
    return [evaluate(SUITE, shard=f"{n + 1}/{among}", **settings) for n in range(among)]


def test_scorers_a_judge_repeats_and_a_baseline_merge_into_the_unsharded_run(
    project, shards, merge, outcome
):
    exam, scorers = Exam(project), {"right": "contains", "kind": POLITE | {"advisory": True}}
    shared = {"judge": {"agent": "../judge.py"}, "slices": ["half"], "repeats": 2}
    exam.set(scorers, size=8, **shared)
    evaluate(SUITE)
    project.agent("assert number != 5; " + SOME_WRONG)
    gates = [{"metric": "right", "min": 0.4}, {"slice": {"half": "b"}, "min": 0.9}]
    exam.suite(scorers, gates=gates, baseline="latest", max_drop=0.6, max_errors=2, **shared)
    project.take_calls()
    parts = shards(3)
    calls, merged = project.take_calls(), merge(*reversed(parts))
    assert [part.code for part in parts] == [0, 0, 0]
    assert project.take_calls() == []
    assert outcome(merged) == outcome(project.run_here())
    assert project.take_calls() == calls
    assert merged.code == 1
    assert [gate["passed"] for gate in merged.report["gates"]] == [True, True, False]


@pytest.mark.slow
@pytest.mark.parametrize("beside", [False, True])
def test_suites_marked_tests_and_entries_merge_into_the_unsharded_run(
    project, shards, merge, outcome, beside
):
    entries = {"ours": {"agent": "../agent.py"}, "yes": {"agent": "../yes.py"}}
    project.quiz(size=5, agent="return wrong if number == 3 else right", min_score=0.5)
    project.suite(agent=None, agents=entries, min_score=0.5)
    project.write("yes.py", "def agent(inputs): return 'yes'")
    project.write("evalsuites/test_marked.py", MARKED)
    if beside:
        project.suite("other", num_samples=4, junit_wrong="skipped")
    parts = shards(2)
    merged = merge(*parts)
    assert "Passed: quiz" not in (parts[0].folder / "summary.md").read_text()
    assert outcome(merged) == outcome(project.run_here())
    assert merged.code == 1


def test_an_expected_failure_does_not_fail_the_merge_and_any_other_test_does(
    project, shards, merge
):
    project.quiz(size=2)
    project.write("evalsuites/test_marked.py", MARKED)
    assert merge(*shards(1)).code == 0
    project.write("evalsuites/test_plain.py", "def test_plain(): assert False")
    merged = merge(*shards(1))
    assert (merged.code, merged.cases["test_plain"]) == (1, "failure")


def test_a_suite_that_every_shard_skips_fails_a_strict_merge_alone(project, shards, merge):
    project.quiz(size=2)
    project.suite("other", min_score=0.5)
    assert merge(*shards(2, "-k", "quiz")).code == 0
    merged = merge(*shards(2, "-k", "quiz", "--arena-strict"))
    assert (merged.code, merged.cases["gate"]) == (1, "failure")
    (whole,) = shards(1, "--arena-strict")
    assert merge(*shards(1, "-k", "quiz", "--arena-strict", resume=whole)).code == 0


def test_an_empty_shard_passes_and_is_missed_if_it_is_missing(project, shards, merge, outcome):
    project.quiz(num_samples=2, min_score=0.5, strict=True)
    parts = shards(3)
    assert ([part.code for part in parts], parts[2].cases) == ([0, 0, 0], {})
    assert outcome(merge(*parts)) == outcome(project.run_here())
    assert "quiz is missing 1 shard: 3/3" in merge(*parts[:2]).text


@pytest.mark.slow
def test_shards_under_xdist(project, shards, merge, outcome):
    project.quiz(size=2, agent=SOME_WRONG, min_score=0.5, repeats=2)
    parts = shards(3, "-n2")
    assert [part.code for part in parts] == [0, 0, 0]
    assert outcome(merge(*parts)) == outcome(project.run_here())


def test_the_same_k_in_every_shard_is_a_partial_run_and_in_one_is_refused(
    project, shards, merge, outcome
):
    project.quiz(size=4, agent=SOME_WRONG, min_score=0.9)
    picked, whole = shards(2, "-k", "not 0 and not 3"), project.run_here("--arena-shard=2/2")
    assert outcome(merge(*picked)) == outcome(project.run_here("-k", "not 0 and not 3"))
    mixed = merge(picked[0], whole)
    assert mixed.code == 2
    assert "the selection by -k" in mixed.text


def test_a_killed_shard_is_refused_until_it_is_resumed(project, merge):
    project.quiz(size=6, agent="assert number != 2 or Path('mended').exists(); return right")
    first, second = python_shards()
    journal = first.folder / "journal.jsonl"
    whole = journal.read_bytes()
    without_a_sample = whole.replace(whole.splitlines(keepends=True)[1], b"")
    for damaged in (b"", without_a_sample, whole[:-300], whole[:-5]):
        journal.write_bytes(damaged)
        refused = merge(first, second)
        assert (refused.code, refused.folder.exists()) == (2, False)
        assert "is unfinished" in refused.text
    project.write("mended", "")
    with pytest.warns(UserWarning, match="cut short"):
        evaluate(SUITE, shard="1/2", resume_from=first)
    merged = merge(first, second)
    assert (merged.code, merged.report["counts"]["passed"]) == (0, 6)
    assert (merged.report["usage"]["calls"], merged.report["usage"]["abandoned"]["calls"]) == (6, 1)


@pytest.mark.parametrize(
    ("edit", "settings", "named"),
    [
        (("agent.py", "return right", "return wrong"), {}, "the agent's code"),
        (("quiz.csv", "3 no,no", "3 no,yes"), {}, "the data"),
        (("quiz.csv", "0 yes,yes,a", "0 yes,yes,b"), {}, "the data"),
        ((), {"scorers": "exact"}, "the scorer"),
        ((), {"min_score": 0.1}, "the gates"),
        ((), {"gates": [{"min": 0.1}]}, "the gates"),
        ((), {"baseline": "latest", "max_drop": 0.1}, "the baseline"),
        ((), {"num_samples": 3}, "the selection"),
        ((), {"repeats": 2}, "the selection"),
        ((), {"shard": "2/3"}, "of 2 and 3 shards"),
        ((), {"shard": "1/2"}, "is repeated"),
        ((), {"shard": None}, "is no shard"),
        ((), {"max_calls": 1}, "is unfinished: 1 trial not run"),
    ],
)
def test_what_is_not_one_whole_run_is_refused(project, merge, edit, settings, named):
    Exam(project).set(min_score=0.5, slices=["half"])
    if "baseline" in settings:
        evaluate(SUITE)
    first = evaluate(SUITE, shard="1/2")
    if edit:
        file = project.path / edit[0]
        file.write_text(file.read_text().replace(*edit[1:]))
    merged = merge(first, evaluate(SUITE, **{"shard": "2/2"} | settings))
    assert (merged.code, merged.folder.exists(), merged.junit_file.exists()) == (2, False, False)
    assert named in merged.text


def test_a_changed_test_and_a_suite_that_a_shard_lacks_are_refused(project, merge):
    project.quiz(size=2)
    file = project.write("evalsuites/test_marked.py", MARKED)
    first = project.run_here("--arena-shard=1/2")
    lacking = project.run_here("--arena-shard=2/2", "-k", "not test_right")
    assert "test_right is missing 1 shard: 2/2" in merge(first, lacking).text
    shutil.rmtree(first.folder / "test_right")
    assert "The shards of test_right are missing" in merge(first, lacking).text
    first = project.run_here("--arena-shard=1/2")
    file.write_text(MARKED.replace("never", "sometimes"))
    assert "the test's code" in merge(first, project.run_here("--arena-shard=2/2")).text


def test_the_merged_folder_is_a_whole_run(project, arena):
    project.quiz(size=6, agent=SOME_WRONG, min_score=0.5)
    parts, out = python_shards(), project.path / "outputs" / "whole"
    assert [part.passed for part in parts] == [True, True]
    assert arena("merge", *(part.folder for part in parts), "--out", out).exit_code == 0
    assert arena("merge", *(part.folder for part in parts), "--out", out).exit_code == 2
    written = (out / "report.json").read_text()
    assert arena("report", "--dname", out).exit_code == 0
    assert (out / "report.json").read_text() == written
    project.take_calls()
    again = python_shards(answers=out, baseline="latest", max_drop=0.1)
    assert arena("merge", *(part.folder for part in again), "--out", "again").exit_code == 0
    assert (
        json.loads((project.path / "again/report.json").read_text())["run"]["baseline"]
        == "outputs/whole"
    )
    assert (compare(out, "again")["paired"], compare(out, "again")["delta"]) == (6, 0)
    assert evaluate(SUITE, resume_from=out).score == pytest.approx(4 / 6)
    assert project.take_calls() == []


def test_shards_from_other_machines_are_merged_where_they_were_downloaded(
    project, merge, arena, tmp_path, monkeypatch
):
    project.agent("return right")
    project.write("echo.py", OWN_DOMAIN)
    project.write(SUITE, "domain: ../echo.py:Echo\nagent: ../agent.py")
    for number in (1, 2):
        machine = shutil.copytree(project.path, tmp_path / f"machine{number}")
        with monkeypatch.context() as there:
            there.chdir(machine)
            project.pytest_here(SUITE, f"--arena-shard={number}/2", "--run_id=ci")
        shutil.move(machine / "outputs/ci", project.path / "downloads" / "of" / "ci" / str(number))
        shutil.rmtree(machine)
    merged = merge(project.path / "downloads")
    assert (merged.code, merged.report["counts"]["passed"]) == (0, 4)
    assert len(list(merged.folder.glob("samples/*/note.txt"))) == 4
    assert arena("report", "--dname", merged.folder).exit_code == 0


def test_stored_shards_still_merge(merge):
    merged = merge(Path(__file__).parents[2] / "formats" / "shards")
    assert (merged.code, merged.report["question_ids_failed"]) == (1, ["c"])
    assert merged.cases == {
        **dict.fromkeys(("sample[a]", "sample[b]"), "passed"),
        **dict.fromkeys(("sample[c]", "gate"), "failure"),
    }
