"""Each kind of run that 0.2.0 stored opens, gives its figures, and resumes for the rest."""

import json
import shutil
from pathlib import Path

import pytest

from pytest_arena import compare, evaluate, load_run
from pytest_arena.store.opening import open_run
from tests.models.mock_server import completion

#: What the agents and the judge add to the log of calls.
LOUD, SHY, JUDGE = 1, 2, 100
RUNS = ["good", "gated", "cut", "marked/test_is_heard", "notes", "notes_whole", "board/shy"]


@pytest.fixture(autouse=True)
def _stored(project):
    shutil.copytree(Path(__file__).parent / "v2/kinds", project.path, dirs_exist_ok=True)


def rounded(number):
    """The last digits of an interval depend on how Student's quantile is worked out."""
    return round(float(number), 12)


def report_in(name):
    return json.loads(Path("runs", name, "report.json").read_text(), parse_float=rounded)


def figures(report, like):
    """What `report` has under the keys of `like`, at any depth, without its sentences."""
    if isinstance(like, dict):
        return {k: figures(report[k], like[k]) for k in like if k not in ("reason", "cautions")}
    if isinstance(like, list):
        return [figures(*pair) for pair in zip(report, like, strict=True)]
    return report


@pytest.mark.parametrize("name", RUNS)
def test_each_opens_and_gives_the_same_figures(arena, name):
    old, table = report_in(name), Path("runs", name, "predictions.csv")
    rows = table.read_bytes()
    table.unlink()
    assert arena("report", "--dname", table.parent).exit_code == 0
    new = report_in(name)
    if name == "gated":  # its error now pairs with nothing
        assert (old.pop("comparison")["paired"], new["comparison"]["paired"]) == (8, 7)
        assert [gate["passed"] for gate in old.pop("gates")] == [True, True]
        assert (old.pop("gate")["passed"], new["gate"]["passed"]) == (True, False)
    assert (figures(new, old), table.read_bytes()) == (figures(old, old), rows)
    outcomes = load_run(table.parent)["outcome"].tolist()
    assert {key: outcomes.count(key) for key in old["counts"]} == old["counts"]


def test_a_leaderboard_keeps_its_ranks_and_resumes_for_its_error(project, arena):
    def standings(report):
        return [(r["name"], r["score"], r["rank"], r["cost"]) for r in report["leaderboard"]]

    old = report_in("board")
    assert arena("report", "--dname", "runs/board").exit_code == 0
    assert standings(report_in("board")) == standings(old)
    resumed = evaluate("board.arena.yaml", resume_from="runs/board")
    assert (standings(resumed.report), project.take_calls()) == (standings(old), [SHY])


def judge_replies_alone():
    """As 0.2.0 did. Its verdicts hold only for that, since these answers have tool calls."""
    suite = Path("judged.arena.yaml")
    suite.write_text(suite.read_text().replace("loud.}", "loud., transcript: false}"))


def test_a_cut_run_pays_only_for_the_rest(project):
    judge_replies_alone()
    run = evaluate("judged.arena.yaml", resume_from="runs/cut")
    assert project.take_calls() == [LOUD] * 4 + [JUDGE] * 5
    assert (run.passed, report_in("cut")["metrics"]) == (True, report_in("good")["metrics"])
    assert (run.report["usage"]["cost"], run.report["judge_usage"]["cost"]) == (2, 2)


def test_a_baseline_whose_judge_saw_no_tool_calls_is_judged_again(project):
    assert evaluate("judged.arena.yaml", baseline="runs/good").passed
    assert project.take_calls() == [LOUD] * 8 + [JUDGE] * 16


def test_a_stored_run_is_a_baseline_and_can_be_compared(project):
    judge_replies_alone()
    run = evaluate("judged.arena.yaml", baseline="runs/good")
    assert (run.passed, run.report["comparison"]["delta"]) == (True, 0)
    assert project.take_calls() == [LOUD] * 8 + [JUDGE] * 8
    assert compare("runs/good", "runs/gated")["broken"] == ["2", "6", "7", "8"]


def test_a_marked_test_keeps_its_answers_and_its_judge_now_sees_their_calls(project):
    old = report_in("marked/test_is_heard")
    assert project.pytest_here("test_words.py", "--resume_from=runs/marked").ret == 0
    new = report_in("marked/test_is_heard")
    assert (new["counts"], project.take_calls()) == (old["counts"], [JUDGE] * 6)


def test_a_users_domain_keeps_its_checkpoint_and_its_verdicts(project):
    whole = report_in("notes_whole")
    run = evaluate("notes.arena.yaml", resume_from="runs/notes")
    assert (run.report["sample_scores"], project.take_calls()) == (
        whole["sample_scores"],
        [LOUD] * 3,
    )
    again = evaluate("notes.arena.yaml", answers="runs/notes_whole")
    assert (again.report["sample_scores"], project.take_calls()) == (whole["sample_scores"], [])


def test_a_run_of_one_of_our_own_selectors_resumes_although_its_file_has_changed(project):
    folder = shutil.copytree(Path(__file__).parent / "v2/selector", project.path / "selected")
    agent = "pytest_arena.selector:most_recent_first"
    with pytest.warns(UserWarning, match="shipped fixtures"):
        run = evaluate(domain="coding_continuation", agent=agent, num_samples=3, resume_from=folder)
    assert (run.report["complete"], run.report["usage"]["calls"]) == (True, 3)
    assert "abandoned" not in run.report["usage"]


def test_what_a_user_s_domain_gave_in_a_loose_type_still_opens():
    journal = Path("runs/notes_whole/journal.jsonl")
    start, *events = map(json.loads, journal.read_text().splitlines())
    start["header"]["can_ensemble"], start["header"]["gate"]["max_errors"] = 1, 0.25
    events = [event | {"cluster": 7} if event["event"] == "sample" else event for event in events]
    journal.write_text("".join(f"{json.dumps(event)}\n" for event in (start, *events)))
    assert {record.cluster for record in open_run(journal).results()} == {"7"}


def test_a_script_that_was_one_call_is_scored_again_and_resumed(project, server, monkeypatch):
    shutil.copytree(Path(__file__).parent / "v2/turns", project.path, dirs_exist_ok=True)
    suite = {"id_column": "id", "turns_column": "turns", "scorers": "exact"}
    heard = {"heard": {"type": "contains", "of": "messages", "value": "Hello"}}
    again = evaluate("turns.jsonl", answers="whole", **suite | {"scorers": heard})
    assert list(again.frame()["outcome"]) == ["passed", "wrong"]

    # Replies are cached by their server's address, so requests to the old one go by a proxy.
    monkeypatch.setenv("http_proxy", server.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    server.respond = lambda request: completion("no")
    model = {"model": "m", "base_url": "http://127.0.0.1:45625/v1", "cache": "cache"}
    run = evaluate("turns.jsonl", resume_from="cut", **suite, **model)
    assert (run.score, run.report["usage"]["cached_calls"], len(server.requests)) == (1, 2, 1)
