import csv
import json
import os
import shutil
import subprocess

import pytest

from pytest_arena.core.errors import ArenaError, Unavailable
from pytest_arena.core.records import Record
from pytest_arena.domains.polyglot import subsets
from tests.domains.polyglot.doubling import GO, PYTHON, RUST
from tests.domains.polyglot.harness import Editor, polyglot, solve, verdict


@pytest.fixture(scope="module")
def domain(tmp_path_factory):
    PYTHON.write(root := tmp_path_factory.mktemp("exercises"))
    return polyglot(root, unsandboxed=True)


def git(folder, *words):
    return subprocess.check_output(["git", "-C", folder, *words], text=True).split()


def test_the_agent_gets_a_clean_repository_with_no_tests_and_no_answers(domain):
    seen = {}

    def look(folder):
        seen["files"] = sorted(path.name for path in folder.iterdir())
        seen["git"] = git(folder, "ls-files") + git(folder, "status", "--short")
        seen["commits"] = git(folder, "rev-list", "--all")

    solve(domain, agent := Editor(look))
    solve(domain, again := Editor({}))
    [inputs] = agent.calls
    assert seen == {
        "files": [".docs", ".git", "doubling.py"],
        "git": [".docs/instructions.md", "doubling.py"],
        "commits": [inputs.pop("base_commit")],
    }
    assert [again.calls[0]["base_commit"]] == seen["commits"]
    assert not os.path.lexists(inputs.pop("git_tempdir"))
    assert "doubling.py" in inputs.pop("test_description")
    assert inputs == {
        "problem_statement": "Write `twice`, which doubles a number.",
        "language": "python",
    }


def test_the_prediction_is_a_patch_that_git_applies(domain, tmp_path):
    code = PYTHON.right.encode() + b"# caf\xc3\xa9, and no newline"

    def edit_and_commit(folder):
        (folder / PYTHON.source).write_bytes(code)
        git(folder, "-c", "user.name=a", "-c", "user.email=a@invalid", "commit", "-qam", "Solve")

    record = solve(domain, edit_and_commit)
    assert (record.outcome, record.details["result"]) == ("passed", "resolved")
    (tmp_path / PYTHON.source).touch()
    subprocess.run(["git", "apply"], input=record.prediction.encode(), cwd=tmp_path, check=True)
    assert (tmp_path / PYTHON.source).read_bytes() == code


@pytest.mark.parametrize("files", [{}, {"other.py": PYTHON.right}])
def test_an_untouched_stub_is_an_empty_patch(domain, files):
    record = solve(domain, files)
    assert verdict(record) == ("invalid", "empty_patch: no change to doubling.py")
    assert record.details == {"result": "empty_patch"}


@pytest.mark.parametrize(
    ("make", "problem"),
    [
        (lambda path, answer: path.symlink_to(answer), "is a link, or lies behind one"),
        (lambda path, answer: path.symlink_to(path), "is a link, or lies behind one"),
        (
            lambda path, answer: (
                path.parent.rename(f"{path.parent}-"),
                path.parent.symlink_to(answer.parent),
            ),
            "is a link, or lies behind one",
        ),
        (lambda path, answer: os.mkfifo(path), "is not a plain file"),
        (lambda path, answer: path.write_text("#" * 2_000_000), "is larger than 1 MB"),
    ],
    ids=["link", "loop", "linked folder", "pipe", "huge"],
)
def test_what_is_no_plain_file_is_not_read(domain, tmp_path, make, problem):
    (answer := tmp_path / PYTHON.source).write_text(PYTHON.right)

    def swap(folder):
        (folder / PYTHON.source).unlink()
        make(folder / PYTHON.source, answer)

    record = solve(domain, swap)
    assert (*verdict(record), record.prediction) == ("invalid", f"doubling.py {problem}", "")


def test_the_fingerprint_follows_the_tests_and_not_the_place(tmp_path):
    def fingerprint(root):
        return polyglot(root, unsandboxed=True).samples()[0].fingerprint()

    PYTHON.write(tmp_path / "a")
    folder = PYTHON.write(tmp_path / "b")
    assert fingerprint(tmp_path / "a") == fingerprint(tmp_path / "b")
    (folder / "doubling_test.py").write_text("def test_other(): pass")
    assert fingerprint(tmp_path / "a") != fingerprint(tmp_path / "b")


def test_the_subsets_are_the_published_ones(reference_data):
    with (reference_data / "polyglot/exercises.csv").open() as file:
        rows = list(csv.DictReader(file))
    for column, ids in (("in_small", subsets.SMALL), ("in_medium", subsets.MEDIUM)):
        assert [row["instance_id"] for row in rows if row[column] == "True"] == ids


def test_the_small_exercises_come_first():
    found = {"cpp__aaa", *subsets.FULL}
    assert subsets.pick("all", found, "data") == [*subsets.FULL, "cpp__aaa"]
    assert subsets.pick("full", found, "data")[:10] == subsets.pick("small", found, "data")
    assert [len(subsets.pick(name, found, "")) for name in ("small", "medium", "full")] == [
        10,
        50,
        59,
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"subset": "smal"}, "no subset 'smal'. Did you mean 'small'"),
        ({"subset": "small"}, "lacks 10 exercises of the subset small.*--subset all"),
        ({"split": "test"}, "no split 'test'"),
    ],
)
def test_a_selection_that_cannot_be_had_is_refused(domain, settings, message):
    with pytest.raises(ArenaError, match=message):
        polyglot(domain.source().path, **settings).samples()


def listing(**files):
    config = json.dumps(
        {"files": {"solution": ["doubling.py"], "test": ["doubling_test.py"]} | files}
    )
    return lambda folder: (folder / ".meta/config.json").write_text(config)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: shutil.rmtree(folder), "has no exercises.*<language>/exercises"),
        (lambda folder: shutil.rmtree(folder / ".meta"), "Cannot read .*config.json"),
        (lambda folder: shutil.rmtree(folder / ".docs"), "has no task"),
        (lambda folder: (folder / ".meta/config.json").write_text("{"), "is not JSON"),
        (
            lambda folder: (folder / ".meta/config.json").write_text("[]"),
            "must have files.solution",
        ),
        (lambda folder: (folder / "doubling_test.py").unlink(), "lacks its test file"),
        (lambda folder: (folder / "hint").symlink_to(".meta/example"), "hint is a link"),
        (lambda folder: folder.parents[2].rename(folder.parents[3] / "ruby"), "exercises in ruby"),
        (listing(solution=["../escape.py"]), "must have files.solution"),
        (listing(solution=["/escape.py"]), "must have files.solution"),
        (listing(solution="doubling.py"), "must have files.solution"),
        (listing(test=[]), "must have files.test"),
        (listing(solution=["doubling_test.py"]), "is a solution file, but also a test"),
    ],
)
def test_a_spoilt_exercise_is_named(tmp_path, spoil, message):
    spoil(PYTHON.write(tmp_path))
    with pytest.raises(ArenaError, match=message):
        polyglot(tmp_path, unsandboxed=True).samples()


def test_without_data_it_names_the_command(tmp_path):
    with pytest.raises(Unavailable, match="arena curate polyglot --data-dir"):
        polyglot(data_dir=tmp_path).samples()


@pytest.fixture
def only_git(tmp_path, monkeypatch):
    (tmp_path / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path))


def test_without_a_sandbox_it_refuses(tmp_path, only_git):
    PYTHON.write(tmp_path)
    with pytest.raises(Unavailable, match=r"bubblewrap.*--arena-unsandboxed"):
        polyglot(tmp_path).samples()
    assert "no sandbox" in polyglot(tmp_path, unsandboxed=True).source().note


def test_a_missing_toolchain_is_an_error_and_costs_no_call(tmp_path, only_git):
    GO.write(tmp_path)
    RUST.write(tmp_path)
    with pytest.raises(Unavailable, match=r"apt install golang-go.*rustup"):
        polyglot(tmp_path, unsandboxed=True).samples()

    PYTHON.write(tmp_path)  # now there is something to run
    domain, agent = polyglot(tmp_path, unsandboxed=True), Editor({})
    assert "apt install golang-go" in domain.source().note
    with pytest.raises(Unavailable, match="The go exercises need go"):
        solve(domain, agent)
    assert agent.calls == []


def test_the_report_keeps_errors_in_the_denominator_and_out_of_the_lists():
    def record(key, outcome, result=None):
        details = result and {"result": result}
        return Record(outcome=outcome, details=details, sample_id=key, group=key.split("__")[0])

    records = [
        record("go__a", "passed", "resolved"),
        record("go__b", "wrong", "unresolved"),
        record("cpp__c", "invalid", "empty_patch"),
        record("cpp__d", "error"),
    ]
    assert polyglot().summarize(records) == {
        "accuracy_score": 0.25,
        "total_resolved_instances": 1,
        "total_submitted_instances": 4,
        "total_instances": 4,
        "total_resolved_ids": ["go__a"],
        "total_unresolved_ids": ["go__b"],
        "total_emptypatch_ids": ["cpp__c"],
        "languages": {
            "cpp": {"accuracy_score": 0.0, "resolved": 0, "total": 2},
            "go": {"accuracy_score": 0.5, "resolved": 1, "total": 2},
        },
    }
    repeated = polyglot().summarize([*records, record("go__a", "wrong", "unresolved")])
    assert repeated["total_resolved_ids"] == []
    assert repeated["total_unresolved_ids"] == ["go__a", "go__b"]
    assert polyglot().summarize([])["accuracy_score"] == 0
