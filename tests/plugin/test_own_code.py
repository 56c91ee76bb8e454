"""The user's agents and domains, in each of their forms."""

import re

import pytest

from pytest_arena import load_run

TASK_AGENT = """
from agent.base import System

class TaskAgent(System):
    def forward(self, inputs):
        assert sorted(inputs) == ["domain", "text"], "the label is never an input"
        assert not hasattr(self, "used"), "one object per sample"
        self.used = True
        self.log(self.model)
        return inputs["text"].split()[1], [{"role": "assistant", "text": "thinking"}]
"""
BASE = """
class System:
    def __init__(self, model, chat_history_file):
        self.model = model
        self.log = lambda text: open(chat_history_file, "w").write(text)
"""
DOMAIN = """
from dataclasses import dataclass
from pytest_arena import Domain, Facts, Record, Sample, Settings, setting

@dataclass(frozen=True, kw_only=True)
class SumsSettings(Settings):
    largest: int = setting(3, "The largest number.")

class Sums(Domain):
    facts = Facts(score_key="closeness")
    settings_class = SumsSettings

    def samples(self):
        for n in range(1, self.settings.largest + 1):
            yield Sample(id=str(n), inputs={"numbers": [n, n]}, label=str(2 * n))

    def evaluate(self, sample, agent):
        answer = agent.checkpoint("answer", lambda: agent(sample.inputs))
        if sample.id == "4" and not (agent.folder.parents[1] / "mended").exists():
            return "not a record"
        score = int(answer) / int(sample.label)
        return Record(outcome="passed" if score == 1 else "wrong", score=score, prediction=answer)
"""


def test_an_unchanged_task_agent_imports_its_neighbours(project):
    project.quiz(size=3)
    project.write("theirs/task_agent.py", TASK_AGENT)
    project.write("theirs/agent/__init__.py", "")
    project.write("theirs/agent/base.py", BASE)
    ran = project.run_here("--agent_path", "theirs/task_agent.py", "--arena-model", "tiny")
    assert ran.code == 0
    assert (ran.folder / "agent_evals/chat_history_2.md").read_text() == "tiny"
    assert load_run(ran.folder)["messages"][2] == [{"role": "assistant", "text": "thinking"}]


def test_a_named_function_in_a_module(project):
    project.quiz(size=2)
    project.write("shop/__init__.py", "")
    project.write("shop/judges.py", "def agreeable(inputs): return 'yes'")
    ran = project.run_here("--arena-agent", "shop.judges:agreeable")
    assert ran.report["question_ids_passed"] == ["0"]


def test_a_domain_by_path_with_its_own_settings_and_checkpoints(project, arena):
    project.write("sums.py", DOMAIN)
    project.write(
        "adder.py", "def agent(inputs): print('asked'); return min(sum(inputs['numbers']), 6)"
    )
    project.write("sums.arena.yaml", "domain: sums.py:Sums\nlargest: 4\nagent: adder.py")
    first = project.run_here(target=".")
    assert first.report["question_ids_errored"] == ["4"]
    assert "evaluate() must return a Record" in first.text

    (first.folder / "mended").touch()
    report = project.run_here(target=".", resume=first).report
    assert (report["closeness"], report["sample_scores"]["4"]) == (3.75 / 4, 0.75)
    assert report["usage"]["calls"] == 4
    assert (first.folder / "journal.jsonl").read_text().count("asked") == 4

    (first.folder / "report.json").unlink()
    assert arena("report", "--dname", first.folder).exit_code == 0
    assert first.report == report
    assert load_run(first.folder)["score"].tolist() == [1, 1, 1, 0.75]

    assert "abandoned" not in report["usage"], "the checkpoint kept the call"
    project.write("sums.py", DOMAIN + "    def summarize(self, records): return {'closeness': 0.1}")
    assert "the domain's code" in project.run_here(target=".", resume=first).text
    assert "must leave closeness the mean" in project.run_here(target=".").text


@pytest.mark.slow
def test_a_domain_by_entry_point(project):
    project.write("sums.py", DOMAIN)
    project.write("sums-1.dist-info/METADATA", "Name: sums\nVersion: 1")
    project.write("sums-1.dist-info/entry_points.txt", "[pytest_arena.domains]\nsums = sums:Sums")
    project.write("adder.py", "def agent(inputs): return sum(inputs['numbers'])")
    project.write("evalsuites/mine.yaml", "domain: sums\nagent: ../adder.py")
    assert project.run("--domain", "sums").report["closeness"] == 1


@pytest.mark.parametrize("indent", ["", "    "], ids=["at the top", "within the function"])
def test_no_agent_gets_another_ones_neighbour(project, indent):
    project.quiz(size=2)
    lines = ["import helper", "def agent(inputs):"][:: -1 if indent else 1]
    source = "\n".join([*lines, "    return helper.ANSWER"]).replace("import", indent + "import")
    for name, answer in (("v1", "yes"), ("v2", "no")):
        project.write(f"{name}/agent.py", source)
        project.write(f"{name}/helper.py", f"ANSWER = {answer!r}")
        project.suite(name, agent=f"../{name}/agent.py")
    both = project.run_here()
    assert (both.code, both.folder.exists()) == (4, False)
    assert re.search(r"would get v./helper.py in place of its own v./helper.py", both.text)
    assert project.run_here("--domain", "v2").report["question_ids_passed"] == ["1"]


def test_a_function_is_not_credited_to_a_model(project):
    project.quiz(size=2)
    ran = project.run_here("--arena-model", "gpt-4o")
    assert "model" not in ran.report["agent"]
    assert "agent.py: a function, which is not given the model gpt-4o" in ran.text


def test_a_score_beyond_its_range_is_an_error(project):
    project.write("sums.py", DOMAIN)
    project.write("adder.py", "def agent(inputs): return 4")
    project.write("sums.arena.yaml", "domain: sums.py:Sums\nagent: adder.py")
    ran = project.run_here(target=".")
    assert ran.report["question_ids_errored"] == ["1"]
    assert "gave the score 2.0, not 0 to 1" in ran.text


def test_an_input_column_named_domain_reaches_the_agent(project):
    project.write("quiz.csv", "id,domain,label\n0,law,law\n1,art,art\n")
    project.write("agent.py", "def agent(inputs): return inputs['domain']")
    project.suite(input_columns=None)
    assert project.run_here().report["total_correct"] == 2


@pytest.mark.parametrize("target", ["evalsuites", "test_marked.py"])
def test_a_file_that_the_agent_leaves_open_is_flushed_at_exit(project, target):
    project.quiz(size=3)
    project.write(
        "agent.py",
        """
        log = open("left_open.txt", "w")

        def agent(inputs):
            log.write("x")
            return "yes"
        """,
    )
    project.write(
        "test_marked.py",
        """
        import pytest

        @pytest.mark.arena("quiz")
        def test_it(prediction):
            assert prediction == "no"
        """,
    )
    project.run("-p", "anyio", target=target)  # whose hook for forks keeps pytest's config alive
    assert (project.path / "left_open.txt").read_text() == "xxx"
