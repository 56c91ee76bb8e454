"""A gate that cannot fail is refused before any call, or else the report cautions against it."""

import pytest

HALF = "return wrong if number % 2 else right"
#: Too few cases for significance, and too low a score to fall by a quarter of the scale.
FEW = {"size": 20, "was": "return right if number < 5 else wrong"}
PERCENT = """
from pytest_arena import Domain, Facts, Record, Sample

class Percent(Domain):
    facts = Facts(scale=100)

    def samples(self):
        return [Sample(id=str(n), inputs={"text": f"{n} yes"}) for n in range(10)]

    def evaluate(self, sample, agent):
        return Record(outcome="passed" if agent(sample.inputs) == "yes" else "wrong")
"""


@pytest.fixture
def collapse(project):
    """Run an agent that gets everything wrong, against a baseline run of another."""

    def run(*options, was="return right", size=10, **settings):
        project.quiz(size=size, agent=was, cluster_column=settings.get("cluster_column"))
        baseline = project.run_here().folder
        project.take_calls()
        project.quiz(size=size, agent="return wrong", baseline=str(baseline), **settings)
        return project.run_here(*options)

    return run


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (FEW, "5 independent cases, and a fall is significant only on 6 or more"),
        (FEW | {"repeats": 4}, "5 independent cases"),
        (FEW | {"min_score": 0}, "or set max_drop or min_score"),
        (FEW | {"cluster_column": "label"}, "2 independent cases"),
        ({"max_drop": 5}, "scores from 0 to 1, so no drop could fail. For 5 points in 100"),
        ({"max_drop": 1}, "no drop could fail"),
        ({"was": HALF, "max_drop": 0.5}, "lose all its score of 0.5. Lower max_drop"),
        ({"was": "return 'perhaps'"}, "all wrong or invalid. Name a run of an agent that works"),
        ({"was": "return wrong", "max_drop": 0}, "the baseline scored 0"),
        ({"min_score": -1}, "min_score must be"),
        ({"min_score": 80}, "min_score is 80, but classification scores from 0 to 1"),
    ],
    ids=lambda value: str(value)[:45],
)
def test_a_gate_whose_verdict_is_known_beforehand_is_refused(project, collapse, settings, said):
    ran = collapse(**settings)
    assert (ran.code, project.take_calls(), ran.folder.exists()) == (4, [], False)
    assert said in ran.text


@pytest.mark.parametrize(
    "settings",
    [{"size": 1}, {"size": 2, "max_drop": 0.99}, {"was": HALF, "max_drop": 0.49}],
    ids=str,
)
def test_the_weakest_gates_that_are_accepted_do_fail(collapse, settings):
    ran = collapse(**settings)
    assert (ran.code, ran.cases["gate"], "cautions" in ran.report) == (1, "failure", False)


@pytest.mark.parametrize(
    ("options", "settings", "code"),
    [([], FEW | {"min_score": 0.5}, 1), (["-k", "[1] or [2]"], {}, 0)],
    ids=["another gate can fail", "-k made the run small"],
)
def test_it_is_only_a_caution_where_the_suite_itself_can_fail(collapse, options, settings, code):
    ran = collapse(*options, **settings)
    [caution] = ran.report["cautions"]
    assert ran.code == code
    assert caution.startswith("the gate on the baseline cannot fail")
    assert caution in ran.text


def test_allowing_every_sample_to_err_is_a_caution(project):
    project.quiz(min_score=0.5, max_errors=10)
    assert "max_errors is 10, which allows every sample to err" in project.run_here().text


def test_gates_are_held_to_the_domains_own_scale(project):
    project.agent("return right")
    project.write("percent.py", PERCENT)
    suite = "domain: percent.py:Percent\nagent: agent.py\n"
    project.write("it.arena.yaml", suite + "min_score: 0.8")
    first = project.run_here(target=".")
    assert first.report["cautions"] == ["min_score is 0.8 on a scale of 0 to 100"]
    for max_drop, code in ((5, 0), (100, 4)):
        project.write("it.arena.yaml", f"{suite}baseline: outputs/run1\nmax_drop: {max_drop}")
        assert project.run_here(target=".").code == code


def test_a_resumed_run_cannot_be_its_own_baseline(project):
    project.quiz()
    first = project.run_here()
    ran = project.run_here("--arena-baseline", first.folder, resume=first)
    assert (ran.code, "is the run itself" in ran.text) == (4, True)


def test_early_stopping_with_no_gate_is_refused(project):
    project.quiz(early_stop=True)
    ran = project.run_here()
    assert (ran.code, "needs a gate to decide" in ran.text) == (4, True)


def test_min_score_0_asks_for_a_report_alone(project):
    project.quiz(agent="return wrong", min_score=0)
    ran = project.run_here()
    assert (ran.code, ran.report["overall_accuracy"], "cautions" in ran.report) == (0, 0, False)
