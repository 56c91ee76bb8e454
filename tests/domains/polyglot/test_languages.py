"""Each language on its real toolchain, in the sandbox."""

import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from pytest_arena.core.errors import Unavailable
from pytest_arena.domains.polyglot.languages import LANGUAGES
from pytest_arena.domains.polyglot.languages.base import FAILED, NO_BUILD, NOT_ALL_RAN
from pytest_arena.domains.polyglot.languages.go import _build_cache
from tests.domains.polyglot.doubling import CPP, GO, JAVA, JAVASCRIPT, PYTHON, RUST
from tests.domains.polyglot.harness import Editor, polyglot, solve, verdict

pytestmark = pytest.mark.engine
each_language = pytest.mark.parametrize(
    "exercise", [PYTHON, GO, RUST, JAVASCRIPT, CPP, JAVA], ids=lambda exercise: exercise.language
)
MANIFEST = RUST.support["Cargo.toml"]
PLAIN_TESTS = """\
from doubling import twice
def test_two(): assert twice(2) == 4
def test_three(): assert twice(3) == 6
"""
PLAIN_PYTHON = replace(PYTHON, tests={"doubling_test.py": PLAIN_TESTS})


@pytest.fixture(scope="module")
def domain_of(tmp_path_factory, bubblewrap, require):
    """A domain that holds one exercise. Equal ones are shared, to prove each toolchain once."""
    domains = {}

    @cache
    def catch_main():  # compiling it takes longer than all else here
        require(Path("/usr/include/catch2/catch.hpp").exists(), "Catch2")
        built = tmp_path_factory.mktemp("catch") / "main.o"
        source = b"#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n"
        subprocess.run(["c++", "-c", "-xc++", "-", "-o", built], input=source, check=True)
        return built.read_bytes()

    def build(exercise):
        if repr(exercise) not in domains:
            try:
                LANGUAGES[exercise.language].locate()
            except Unavailable:
                require(False, f"the {exercise.language} toolchain")
            folder = exercise.write(root := tmp_path_factory.mktemp(exercise.language))
            if exercise is CPP:
                (folder / "test").mkdir()
                (folder / "test/main.o").write_bytes(catch_main())
            domains[repr(exercise)] = polyglot(root, test_timeout=600)
        return domains[repr(exercise)]

    return build


@each_language
def test_a_right_solution_is_resolved(domain_of, exercise):
    record = solve(domain_of(exercise), {exercise.source: exercise.right})
    assert (record.outcome, record.message) == ("passed", "")


@each_language
def test_the_tests_that_are_turned_off_run_too(domain_of, exercise):
    record = solve(domain_of(exercise), {exercise.source: exercise.half_right})
    assert verdict(record) == ("wrong", FAILED)
    assert "three" in record.details["test_output"].lower()


@each_language
def test_exiting_with_0_resolves_nothing(domain_of, exercise):
    record = solve(domain_of(exercise), {exercise.source: exercise.exits_early})
    assert verdict(record) == ("wrong", NOT_ALL_RAN)


@pytest.mark.parametrize("exercise", [GO, RUST, JAVA], ids=lambda exercise: exercise.language)
def test_code_that_does_not_compile_is_wrong(domain_of, exercise):
    assert verdict(solve(domain_of(exercise), {exercise.source: "}"})) == ("wrong", NO_BUILD)


@pytest.mark.parametrize(
    ("exercise", "code"),
    [
        (PYTHON, "import pytest\ndef twice(n): return 4 if n == 2 else pytest.skip()"),
        (PLAIN_PYTHON, "import pytest\ndef twice(n): return 4 if n == 2 else pytest.exit('', 0)"),
        (JAVASCRIPT, "test.only('own', () => {});"),
        (
            JAVA,
            "class Doubling { static int twice(int n) {"
            " org.junit.jupiter.api.Assumptions.assumeTrue(n == 2); return 4; } }",
        ),
    ],
    ids=["pytest.skip", "pytest.exit", "test.only", "assumeTrue"],
)
def test_skipping_the_hard_test_gains_nothing(domain_of, exercise, code):
    assert verdict(solve(domain_of(exercise), {exercise.source: code})) == ("wrong", NOT_ALL_RAN)


def test_an_exercise_with_no_tests_is_not_resolved(domain_of):
    domain = domain_of(replace(GO, tests={"doubling_test.go": "package doubling\n"}))
    assert verdict(solve(domain, {GO.source: GO.right})) == ("wrong", NOT_ALL_RAN)


def test_editing_or_adding_tests_gains_nothing(domain_of):
    files = {
        PYTHON.source: PYTHON.half_right,
        "doubling_test.py": "def test_nothing(): pass",
        "conftest.py": "def pytest_collection_modifyitems(items): del items[1:]",
    }
    record = solve(domain_of(PYTHON), files)
    assert verdict(record) == ("wrong", FAILED)
    assert "conftest" not in record.prediction


def test_a_manifest_cannot_put_other_tests_in_place(domain_of):
    own = '[[test]]\nname = "doubling"\npath = "src/lib.rs"\n'
    files = {RUST.source: f"{RUST.half_right}#[test] fn own() {{}}", "Cargo.toml": MANIFEST + own}
    assert verdict(solve(domain_of(RUST), files)) == ("wrong", FAILED)


@pytest.mark.parametrize("more", ["[broken", '[dependencies]\nnot-installed = "1"\n'])
def test_a_manifest_that_the_agent_spoilt_is_wrong(domain_of, more):
    files = {RUST.source: RUST.right, "Cargo.toml": MANIFEST + more}
    assert verdict(solve(domain_of(RUST), files)) == ("wrong", NO_BUILD)


def test_a_solution_sees_no_answer_and_no_secret(domain_of, monkeypatch):
    domain = domain_of(PYTHON)
    [answer] = domain.source().path.glob("*/*/*/*/.meta/example")
    monkeypatch.setenv("ARENA_TEST_KEY", "canary")
    code = f"import os\nassert 'ARENA_TEST_KEY' not in os.environ\nexec(open('{answer}').read())"
    record = solve(domain, {PYTHON.source: code})
    assert verdict(record) == ("wrong", FAILED)
    assert "FileNotFoundError" in record.message


def test_a_go_solution_cannot_reach_the_shared_build_cache(domain_of):
    code = f"""package doubling
import "os"
func Twice(n int) int {{
    if _, err := os.Stat("{_build_cache()}"); err == nil {{ return 0 }}
    return 2 * n
}}"""
    assert verdict(solve(domain_of(GO), {GO.source: code})) == ("passed", "")
    assert any(_build_cache().iterdir())


def test_a_solution_that_never_ends_is_wrong(tmp_path, bubblewrap):
    PYTHON.write(tmp_path)
    record = solve(
        polyglot(tmp_path, test_timeout=1), {PYTHON.source: "import time; time.sleep(99)"}
    )
    assert verdict(record) == ("wrong", "stopped at the time limit of 1 s")


@pytest.mark.parametrize(
    ("exercise", "name", "text"),
    [
        (RUST, "Cargo.toml", f'{MANIFEST}[dependencies]\nabsent = "1"\n'),
        (CPP, "CMakeLists.txt", "project(doubling NONE)\nfind_package(absent REQUIRED)\n"),
        (JAVA, "src/main/java/Helper.java", "import org.absent.Library;\n"),
        (GO, "go.mod", "module doubling\ngo 1.18\nrequire absent.invalid/library v1.0.0\n"),
    ],
    ids=["crate", "cmake package", "jar", "go module"],
)
def test_a_missing_library_is_an_error_before_the_agent_is_called(domain_of, exercise, name, text):
    domain = domain_of(replace(exercise, support=exercise.support | {name: text}))
    agent = Editor({exercise.source: exercise.right})
    with pytest.raises(Unavailable, match=r"(?s)cannot test this exercise.*apt install.*absent"):
        solve(domain, agent)
    assert agent.calls == []


def test_an_assertion_that_the_library_lacks_is_an_error(domain_of):
    tests = {name: text.replace("isEqualTo(6)", "isNew(6)") for name, text in JAVA.tests.items()}
    domain = domain_of(replace(JAVA, tests=tests, support={JAVA.source: JAVA.half_right}))
    with pytest.raises(Unavailable, match=r"(?s)AssertJ is too old.*isNew"):
        solve(domain, {JAVA.source: JAVA.right})


def test_a_broken_test_runner_is_an_error(domain_of, tmp_path, monkeypatch):
    domain_of(JAVASCRIPT)
    JAVASCRIPT.write(tmp_path)
    (tmp_path / "libs/node_modules/jest").mkdir(parents=True)
    monkeypatch.setenv("ARENA_POLYGLOT_LIBS", str(tmp_path / "libs"))
    with pytest.raises(Unavailable, match="npm install"):
        solve(polyglot(tmp_path), {JAVASCRIPT.source: JAVASCRIPT.right})


@pytest.mark.parametrize(
    ("exercise", "present", "absent"),
    [
        (PYTHON, "import json, os\nfrom pluggy import HookspecMarker", "import absent"),
        (JAVASCRIPT, "import fs from 'fs';\nimport '@jest/globals';", "import pad from 'absent';"),
    ],
    ids=["python", "javascript"],
)
def test_a_library_that_the_tests_lack_is_an_error(domain_of, exercise, present, absent):
    def solve_with(line):
        tests = {name: f"{line}\n{text}" for name, text in exercise.tests.items()}
        domain = domain_of(replace(exercise, tests=tests, support={}))
        return solve(domain, {exercise.source: exercise.right})

    assert solve_with(present).outcome == "passed"
    with pytest.raises(Unavailable, match=r"(?s)cannot test this exercise.*absent"):
        solve_with(absent)
