"""We never soften pytest's own result."""

import random
from xml.etree import ElementTree

import pytest

HAS_SUBTESTS = pytest.version_tuple >= (9,)
EIGHT_OF_TEN = "return wrong if number % 10 < 2 else right"
FOLDERS = ("", "data/", "data/unit/", "outputs/", "outputs/old/", "evalsuites/", "tests/")
FIXTURES = """
import pytest

@pytest.fixture
def broken(): raise OSError

@pytest.fixture
def leaky():
    yield
    raise OSError
"""
GREEN = [
    "def NAME(): pass",
    "def NAME(): pytest.skip()",
    "@pytest.mark.xfail\ndef NAME(): assert False",
    "@pytest.mark.parametrize('sample', [1, 2])\ndef NAME(sample): assert sample",
    "def NAME(capsys): print('mine'); assert capsys.readouterr().out == 'mine\\n'",
]
RED = [
    "def NAME(): assert False",
    "def NAME(broken): pass",
    "def NAME(leaky): pass",
    "@pytest.mark.xfail(strict=True)\ndef NAME(): pass",
]
#: Each has failures, and a gate that passes all the same.
MARKED = [
    "def NAME(sample, prediction): assert prediction == sample.label",
    "def NAME(sample): assert sample.id != '0' or pytest.skip(); assert sample.id != '1'",
    "def NAME(sample): assert sample.id != '0' or pytest.xfail()",
]
if HAS_SUBTESTS:
    RED.append("def NAME(subtests):\n    with subtests.test(): pytest.skip()\n    assert False")
    RED.append("def NAME(subtests):\n    with subtests.test(): assert False")
    MARKED.append(
        "def NAME(sample, subtests):\n"
        "    for _ in range(2):\n"
        "        with subtests.test(): assert sample.id != '0'"
    )


def ordinary_cases(junit_file):
    return sorted(
        (case.get("classname"), case.get("name"), [child.tag for child in case])
        for case in ElementTree.parse(junit_file).iter("testcase")
        if case.get("name").startswith("test_ordinary")
    )


@pytest.mark.parametrize("seed", range(16))
def test_ordinary_tests_fare_the_same_with_and_without_us(project, monkeypatch, seed):
    draw = random.Random(seed)
    project.quiz(size=4, agent="print('chatter')\n" + EIGHT_OF_TEN, min_score=0.5)
    if draw.random() < 0.5:
        project.write("beside.arena.yaml", "domain: search_arena\nnum_samples: 3\nmin_score: 0")
    # One failure at most, so that excusing one too many turns the run green.
    red = RED[seed // 2 % len(RED) :][: seed % 2]
    ordinary = [*red, *draw.choices(GREEN, k=draw.randint(1, 4))]
    tests = [test.replace("NAME", f"test_ordinary_{n}") for n, test in enumerate(ordinary)]
    tests += [
        "@pytest.mark.arena('quiz', min_score=0.25)\n" + test.replace("NAME", f"test_marked_{n}")
        for n, test in enumerate(draw.sample(MARKED, draw.randint(0, 2)))
    ]
    draw.shuffle(tests)
    for n, folder in enumerate(draw.sample(FOLDERS, 3)):
        project.write(f"{folder}test_file_{n}.py", "\n".join([FIXTURES, *tests[n::3]]))

    with monkeypatch.context() as without_us:
        without_us.delenv("PYTEST_PLUGINS")
        alone = project.pytest_here("-k", "ordinary", "--junitxml=alone.xml", "-W", "ignore")
    ran = project.run_here("-n", 2 if seed == 1 else 0, target=".")
    assert ordinary_cases(ran.junit_file) == ordinary_cases(project.path / "alone.xml") != []
    assert ran.code == alone.ret == len(red)


@pytest.mark.parametrize("folder", ["data", "outputs", "data/polyglots", "outputs/mine"])
def test_tests_in_folders_named_like_ours_are_collected(project, folder):
    project.quiz(size=2)
    project.write(f"{folder}/test_theirs.py", "def test_theirs(): assert False")
    ran = project.run_here(target=".")
    assert (ran.code, ran.cases["test_theirs"]) == (1, "failure")


@pytest.mark.parametrize(
    ("returncode", "min_score", "code"), [(1, 0.5, 1), (7, 0.5, 7), (None, 0.5, 2), (0, 0.9, 1)]
)
def test_pytest_exit_keeps_its_code_unless_that_hides_a_failed_gate(
    project, returncode, min_score, code
):
    project.quiz(agent=EIGHT_OF_TEN, min_score=min_score)
    project.write("test_last.py", f"import pytest\ndef test_it(): pytest.exit('', {returncode})")
    ran = project.run_here("test_last.py")
    assert (ran.code, ran.report["complete"]) == (code, True)


def test_pytest_exit_with_0_does_not_pass_a_gate_that_never_ran(project):
    project.quiz(min_score=0.5)
    project.write("test_first.py", "import pytest\ndef test_it(): pytest.exit('', 0)")
    ran = project.run_here("evalsuites", target="test_first.py")
    assert (ran.code, ran.cases["gate"], project.take_calls()) == (1, "failure", [])


def test_a_gate_does_not_excuse_a_file_that_cannot_be_collected(project):
    project.quiz(agent=EIGHT_OF_TEN, min_score=0.5)
    project.write("test_broken.py", "import nowhere")
    assert (project.run_here(target=".").code, project.take_calls()) == (2, [])
    tolerant = project.run_here("--continue-on-collection-errors", target=".")
    assert (tolerant.code, tolerant.cases["gate"]) == (1, "passed")


def test_a_gate_does_not_excuse_a_marked_tests_teardown(project):
    project.quiz(size=2)
    marked = "@pytest.mark.arena('quiz', min_score=0.5)\ndef test_it(sample, leaky): pass"
    project.write("test_it.py", FIXTURES + marked)
    assert project.run_here(target="test_it.py").code == 1


@pytest.mark.skipif(not HAS_SUBTESTS, reason="subtests came with pytest 9")
@pytest.mark.parametrize("then", ["assert False", "with subtests.test(): assert False"])
def test_a_skipped_subtest_does_not_excuse_a_marked_tests_failure(project, then):
    project.quiz(size=4)
    project.write(
        "test_it.py",
        f"""
        import pytest

        @pytest.mark.arena("quiz", min_score=0.9)
        def test_it(sample, subtests):
            if sample.id != "0":
                with subtests.test(): pytest.skip()
                {then}
        """,
    )
    ran = project.run_here(target="test_it.py")
    assert (ran.code, ran.report["suites"]["test_it"]["score"]) == (1, 0.25)


@pytest.mark.parametrize(
    ("agent", "options", "code"),
    [
        (EIGHT_OF_TEN, [], 0),
        (EIGHT_OF_TEN, ["-n", 1], 0),
        ("return right", ["--arena-max-calls", 3], 1),
    ],
    ids=["failures that the gate allows", "under xdist", "no failure but the gate's"],
)
def test_other_plugins_see_the_final_status(project, agent, options, code):
    project.quiz(agent=agent, min_score=0.5)
    project.write(
        "conftest.py",
        """
        import pytest

        @pytest.hookimpl(tryfirst=True)
        def pytest_sessionfinish(session, exitstatus):
            print("saw", int(exitstatus), int(session.exitstatus), session.testsfailed)
        """,
    )
    ran = project.run_here(*options)
    assert ran.code == code
    assert f"saw {code} {code} {code}" in ran.text
