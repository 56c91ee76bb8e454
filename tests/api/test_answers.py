"""What an agent did is stored whole, and reaches the tests that judge it."""

import json

import pytest

from pytest_arena import Answer, evaluate

AGENT = """
import dataclasses
import pydantic
from pytest_arena import Answer, report_usage

class City(pydantic.BaseModel):
    city: str
    zips: list[int]

@dataclasses.dataclass
class Town:
    city: str
    zips: tuple

ASKED = {"role": "user", "content": "Où?"}
CALL = {"id": "c", "type": "function", "function": {"name": "find", "arguments": '{"q": 1}'}}
OPENAI = [
    ASKED,
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "found it"},
]
USE = {"type": "tool_use", "id": "c", "name": "find", "input": {"q": 1}}
RESULT = {"type": "tool_result", "tool_use_id": "c", "content": "timed out", "is_error": True}
ANTHROPIC = [ASKED, {"role": "assistant", "content": [USE]}, {"role": "user", "content": [RESULT]}]
PARIS = {"city": "Paris", "zips": [75001]}

def agent(inputs):
    number = int(inputs["text"].split()[0])
    with open("calls.log", "a") as log:
        print(number, file=log)
    report_usage(input_tokens=7, cost=0.5)
    return [
        City(**PARIS),
        Town("Paris", (75001,)),
        Answer(City(**PARIS), messages=OPENAI),
        Answer(PARIS, messages=ANTHROPIC),
        Answer(PARIS, tool_calls=[{"name": "find", "arguments": {"q": 1}, "result": [2]}]),
    ][number]
"""
TEST = """
import json
import pytest
from pytest_arena import ToolCall
from agent import ANTHROPIC, OPENAI, PARIS

CALLS = {
    "2": [ToolCall("find", {"q": 1}, "found it")],
    "3": [ToolCall("find", {"q": 1}, "timed out", failed=True)],
    "4": [ToolCall("find", {"q": 1}, [2])],
}

@pytest.mark.arena("quiz")
def test_whole(sample, answer, prediction):
    assert answer.output == json.loads(prediction) == PARIS
    assert answer.text == prediction
    assert answer.messages == {"2": OPENAI, "3": ANTHROPIC}.get(sample.id, [])
    assert answer.tool_calls == CALLS.get(sample.id, [])
    assert (answer.usage.input_tokens, answer.usage.cost) == (7, 0.5)
"""


def stored_calls(run):
    events = map(json.loads, (run.folder / "journal.jsonl").read_text().splitlines())
    return [event for event in events if event["event"] == "answer"]


@pytest.mark.slow
def test_whole_answers_reach_a_marked_test_under_xdist_on_resume_and_when_scored_again(project):
    project.quiz(size=5)
    project.write("agent.py", AGENT)
    test = project.write("test_whole.py", TEST)
    first = project.run_here("-n2", target=test)
    assert (list(first.cases.values()), project.take_calls()) == (["passed"] * 5, [0, 1, 2, 3, 4])
    assert project.run_here(target=test, resume=first).cases == first.cases
    assert project.run_here(f"--arena-answers={first.folder}", target=test).cases == first.cases
    assert project.take_calls() == []


def test_reports_show_structured_output_as_json_and_each_tool_call(project):
    project.quiz(size=5)
    project.write("agent.py", AGENT)
    run = evaluate("evalsuites/quiz.yaml")
    predictions = list(map(json.loads, run.frame()["prediction"]))
    assert predictions == [{"city": "Paris", "zips": [75001]}] * 5
    page = (run.folder / "report.html").read_text(encoding="utf-8")
    assert [said for said in ("find(", "found it", "timed out") if said not in page] == []


def test_the_objects_of_a_client_library_are_messages(project):
    from openai.types.chat import ChatCompletionMessage

    call = {"id": "c", "type": "function", "function": {"name": "find", "arguments": "{oops"}}
    reply = ChatCompletionMessage(role="assistant", tool_calls=[call])
    answer = Answer("yes", messages=[reply, {"role": "tool", "tool_call_id": "c", "content": "?"}])
    project.quiz(size=1)
    [stored] = stored_calls(evaluate("evalsuites/quiz.yaml", agent=lambda inputs: answer))
    assert stored["messages"][0]["tool_calls"] == [call]
    assert stored["tool_calls"] == [
        {"name": "find", "arguments": "{oops", "result": "?", "failed": False}
    ]


def test_a_history_that_the_agent_goes_on_using_is_stored_as_it_was(project):
    history = []

    def agent(inputs):
        history[:] = [{"role": "user", "content": inputs["text"]}]
        return Answer("yes", messages=history)

    project.quiz(size=3)
    run = evaluate("evalsuites/quiz.yaml", agent=agent, num_workers=1)
    said = [call["messages"][0]["content"] for call in stored_calls(run)]
    assert said == ["0 yes", "1 no", "2 yes"]


def test_an_answer_that_is_filled_in_step_by_step_is_judged_as_it_ends(project):
    def calling(name):
        return {"role": "assistant", "tool_calls": [{"function": {"name": name}}]}

    def agent(inputs):
        answer = Answer("no", [calling("guess")])
        answer.messages.append(calling("check"))
        answer.output = "yes"
        return answer

    project.quiz(size=2)
    run = evaluate("evalsuites/quiz.yaml", agent=agent)
    assert run.frame()["prediction"].tolist() == ["yes", "yes"]
    assert [call["name"] for call in stored_calls(run)[0]["tool_calls"]] == ["guess", "check"]


def test_a_key_is_masked_wherever_an_answer_holds_it(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", key := "tok-0123456789abcdefghij")
    call = {"id": "c", "function": {"name": "buy", "arguments": json.dumps({"token": key})}}
    answer = Answer({key: [key]}, messages=[{"role": "assistant", "tool_calls": [call]}])
    project.quiz(size=1)
    run = evaluate("evalsuites/quiz.yaml", agent=lambda inputs: answer)
    assert stored_calls(run)[0]["tool_calls"][0]["name"] == "buy"
    assert [path.name for path in run.folder.iterdir() if key.encode() in path.read_bytes()] == []


@pytest.mark.parametrize(
    ("kind", "outcome"),
    [("circle", "error"), ("NaN", "invalid"), ("bytes", "invalid"), ("object", "invalid")],
)
def test_output_that_is_not_json_still_makes_a_run_that_opens(project, kind, outcome):
    circle = {}
    circle["self"] = circle
    odd = {"circle": circle, "NaN": float("nan"), "bytes": b"\xff", "object": object()}[kind]
    project.quiz(size=1)
    run = evaluate("evalsuites/quiz.yaml", agent=lambda inputs: Answer({"odd": odd}))
    again = evaluate("evalsuites/quiz.yaml", answers=run)
    assert (run.passed, again.report["counts"][outcome]) == (False, 1)
    assert again.frame()["prediction"].tolist() == run.frame()["prediction"].tolist()


def test_a_domains_own_transcript_survives_a_rebuild_of_the_reports(project, arena):
    project.write(
        "talk.py",
        """
        from pytest_arena import Domain, Record, Sample

        class Talk(Domain):
            def samples(self): return [Sample(id="a", inputs={"text": "Hello"})]
            def evaluate(self, sample, agent):
                said = {"role": "referee", "content": "The player said " + agent(sample.inputs)}
                return Record(outcome="passed", transcript=[said])
        """,
    )
    page = evaluate(domain="talk.py:Talk", agent=lambda inputs: "check").folder / "report.html"
    assert "The player said check" in page.read_text(encoding="utf-8")
    page.unlink()
    assert arena("report", "--dname", page.parent).exit_code == 0
    assert "The player said check" in page.read_text(encoding="utf-8")
