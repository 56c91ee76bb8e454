"""An answer or a verdict is reused only while all that it depends on is as it was."""

import base64
import json

import pytest

from pytest_arena import ArenaError, evaluate
from tests.models.mock_server import MockServer, completion
from tests.numbered import KEYS, rows, run
from tests.trial.exam import POLITE, verdict

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


@pytest.mark.parametrize(
    ("code", "keys", "said"),
    [
        ("def agent(inputs): return os.environ['MODEL']", {"env_file": "a.env"}, "env_file"),
        ("def agent(inputs): return Path('a.env').read_text()", {}, "file a.env"),
        ("TEXT = open('a.env').read()\ndef agent(inputs): return TEXT", {}, "file a.env"),
    ],
)
def test_a_resume_is_refused_if_what_the_agent_reads_has_changed(project, code, keys, said):
    project.write("bot.py", f"import os\nfrom pathlib import Path\n{code}")
    project.write("a.env", "MODEL=large\nBOT_API_KEY=sk-first0123456789abcdef")
    cut = run(4, agent="bot.py", max_calls=2, **keys)
    project.write("a.env", "MODEL=large\nBOT_API_KEY=sk-other0123456789abcdef")
    cut = run(4, agent="bot.py", max_calls=1, resume_from=cut, **keys)
    project.write("a.env", "MODEL=tiny")
    with pytest.raises(ArenaError, match=f"agent's {said}"):
        run(4, agent="bot.py", resume_from=cut, **keys)
    forced = run(4, agent="bot.py", resume_from=cut, force_resume=True, **keys)
    assert forced.report["agent"]["changed_on_resume"] == [f"agent's {said}"]


@pytest.mark.slow
def test_what_an_xdist_worker_reads_counts_too(project):
    project.write("prompt.md", "Be brief.")
    project.quiz(agent="Path('prompt.md').read_text()\nreturn right")
    cut = project.run("-n2", "--arena-max-calls=4")
    project.write("prompt.md", "Be long.")
    assert "agent's file ../prompt.md" in project.run("-n2", resume=cut).text


def test_what_an_agent_changes_by_itself_is_no_setting(project):
    def answer(number):
        asked.append(int(log.read_text() or 0) + config["offset"])
        log.write_text(str(number))
        return number

    asked, config, log = [], {"offset": 0}, project.write("log", "")
    cut = run(6, answer, max_calls=2, num_workers=1)
    cut = run(6, answer, max_calls=2, num_workers=1, resume_from=cut)
    config["offset"] = 1
    with pytest.raises(ArenaError, match="because this changed: the agent's value config\\."):
        run(6, answer, resume_from=cut)


def test_a_resume_redoes_the_scores_whose_data_changed(project):
    def judge(question):
        return question["answer"] < (project.path / "bar").read_text()

    def short(sample, answer):
        return len(answer.text) <= limits[0]

    limits, keys = [1], {"judge": judge, "scorers": {"polite": POLITE, "short": short}}
    project.write("bar", "9")
    first = run(4, **keys)
    project.write("bar", "1")
    limits[0] = 0
    metrics = run(4, resume_from=first, **keys).report["metrics"]
    assert (first.score, metrics["polite"]["score"], metrics["short"]["score"]) == (1, 0.25, 0)


def test_a_judge_of_the_users_own_is_asked_again_in_a_new_run(project, monkeypatch):
    project.write("judge.py", "import os\ndef judge(question): return os.environ['MOOD']")
    keys = {"judge": "judge.py", "scorers": {"polite": POLITE}}
    monkeypatch.setenv("MOOD", "pass")
    first = run(2, **keys)
    monkeypatch.setenv("MOOD", "fail")
    assert (first.score, run(2, answers=first, **keys).score) == (1, 0)


def test_another_server_is_another_agent_and_another_judge(project, server):
    with MockServer() as other:
        server.respond, other.respond = lambda _: verdict("pass"), lambda _: verdict("fail")
        cut = evaluate(rows(4), **KEYS, model="m", base_url=server.url, max_calls=2)
        with pytest.raises(ArenaError, match="agent's server"):
            evaluate(rows(4), **KEYS, model="m", base_url=other.url, resume_from=cut)
        keys = {"scorers": {"polite": POLITE}}
        first = run(2, judge={"model": "m", "base_url": server.url}, **keys)
        again = run(2, judge={"model": "m", "base_url": other.url}, resume_from=first, **keys)
        other.shutdown()
    assert (first.score, again.score) == (1, 0)


def test_a_server_that_never_answered_may_be_corrected(project, server):
    server.respond = lambda request: (404, {"error": {"message": "no such page"}}, {})
    cut = evaluate(rows(1), **KEYS, model="m", base_url=server.url + "/typo")
    server.respond = lambda request: completion("0")
    assert evaluate(rows(1), **KEYS, model="m", base_url=server.url, resume_from=cut).passed


def test_an_answer_to_other_options_or_another_image_is_not_scored_again(project, server):
    def table(*options):
        return [{"id": 1, "q": "Which?", "options": list(options), "label": "A", "image": "a.png"}]

    server.respond = lambda request: completion("Answer: A")
    (project.path / "a.png").write_bytes(PNG)
    keys = KEYS | {"scorers": {"s": {"type": "choice", "choices_column": "options"}}}
    keys["image_columns"] = ["image"]
    first = evaluate(table("cat", "dog"), **keys, model="m", base_url=server.url)
    assert evaluate(table("cat", "dog"), **keys, answers=first).passed
    with pytest.raises(ArenaError, match="other inputs"):
        evaluate(table("dog", "cat"), **keys, answers=first)
    (project.path / "a.png").write_bytes(PNG + b"\0")
    with pytest.raises(ArenaError, match="other inputs"):
        evaluate(table("cat", "dog"), **keys, answers=first)


@pytest.mark.parametrize(
    ("file", "old", "new"), [("evalsuites/quiz.yaml", "contains", "exact"), ("b.py", "!", "?")]
)
def test_a_leaderboard_leaves_out_an_entry_that_is_out_of_date(project, file, old, new):
    project.write("b.py", "def agent(inputs): return inputs['text'] + '!'")
    agents = {"alpha": "../agent.py", "beta": "../b.py"}
    project.quiz(domain=None, scorers={"s": "contains"}, agents=agents, min_score=0.9)
    project.suite(domain=None, scorers={"s": "contains"}, agents=agents, min_score=0.9, agent=None)
    first = project.run_here()
    assert (first.code, project.run_here("-k", "alpha", resume=first).code) == (0, 0)
    project.write(file, (project.path / file).read_text().replace(old, new))
    ran = project.run_here("-k", "alpha", resume=first)
    assert (ran.code, [row["name"] for row in ran.report["leaderboard"]]) == (1, ["alpha"])


def test_a_changed_test_does_not_keep_the_verdicts_of_the_old_one(project):
    test = "import pytest\n@pytest.mark.arena('quiz', min_score=0.5)\ndef test_it(prediction): {}"
    project.quiz(size=4)
    first = project.run_here(target=project.write("test_it.py", test.format("pass")))
    project.write("test_it.py", test.format("assert prediction == 'no'"))
    ran = project.run_here("-k", "1", target="test_it.py", resume=first)
    counts = json.loads((ran.folder / "test_it/report.json").read_text())["counts"]
    assert (ran.code, counts["passed"], counts["not_run"]) == (1, 1, 3)
