"""Tool calls are read from every form of message, and reach a scorer from every kind of agent."""

import json
import sys

import pytest

from pytest_arena import Answer, ToolCall, evaluate
from pytest_arena.core.traces import last_reply
from tests.models.mock_server import completion
from tests.scorers.scoring import rows_of

ARGUMENTS = {"order": 7}
FOUND = ToolCall("find", ARGUMENTS, "late")


def asks(*calls):
    listed = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": '{"order": 7}'}}
        for id, name in calls
    ]
    return {"role": "assistant", "content": None, "tool_calls": listed}


def result(id, content):
    return {"role": "tool", "tool_call_id": id, "content": content}


def anthropic(**outcome):
    use = {"type": "tool_use", "id": "a", "name": "find", "input": ARGUMENTS}
    text = [{"type": "text", "text": "late"}]
    answered = {"type": "tool_result", "tool_use_id": "a", "content": text, **outcome}
    return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [answered]}]


SORRY = {"role": "assistant", "content": "Sorry."}
CHAT = [{"role": "user", "content": "Where is 7?"}, asks(("a", "find")), result("a", "late"), SORRY]
FORMS = {
    "chat": CHAT,
    "anthropic": [*anthropic(), SORRY],
    "responses": [
        {"type": "function_call", "call_id": "a", "name": "find", "arguments": '{"order": 7}'},
        {"type": "function_call_output", "id": "b", "call_id": "a", "output": "late"},
        {"type": "message", "role": "assistant", "content": [{"type": "x", "text": "Sorry."}]},
    ],
    "langchain": [
        {"type": "ai", "tool_calls": [{"id": "a", "name": "find", "args": ARGUMENTS}]},
        {"type": "tool", "tool_call_id": "a", "content": "late", "status": "success"},
        {"type": "ai", "content": "Sorry."},
    ],
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_call_and_reply(form):
    assert Answer("", FORMS[form]).tool_calls == [FOUND]
    assert last_reply(FORMS[form]) == "Sorry."


def test_a_result_that_is_marked_as_an_error_fails_its_call():
    assert Answer("", anthropic(is_error=True)).tool_calls[0].failed


def test_a_result_belongs_to_the_latest_call_with_its_id():
    messages = [asks(("a", "lost")), asks(("a", "x"), ("b", "y")), result("b", 2), result("a", 1)]
    messages += [asks(("", "x"), ("", "y")), result("", 3), result("", 4), result("z", 5)]
    assert [call.result for call in Answer("", messages).tool_calls] == [None, 1, 2, 3, 4]


@pytest.mark.engine
def test_pydantic_ais_own_messages_are_read():
    from pydantic_ai import Agent
    from pydantic_ai.models.test import TestModel

    def find(order: int) -> str:
        return "late"

    said = Agent(TestModel(), tools=[find]).run_sync("Where is it?").all_messages()
    assert Answer("", said).tool_calls == [ToolCall("find", {"order": 0}, "late")]


class TaskAgent:
    def forward(self, inputs):
        return "Sorry.", CHAT


def find(order: int):
    """Look an order up."""
    return "late"


@pytest.mark.parametrize("kind", ["function", "class", "service", "column", "model"])
def test_each_kind_of_agent_gives_its_calls_to_the_scorer(project, server, kind):
    settings = {
        "function": {"agent": lambda inputs: Answer("Sorry.", CHAT)},
        "class": {"agent": TaskAgent},
        "service": {"agent": {"url": server.url, "answer": "said", "messages": "log"}},
        "column": {"answer_column": "log"},
        "model": {"model": "m", "base_url": server.url, "tools": [find]},
    }[kind]
    if kind == "model":
        body = {"choices": [{"message": CHAT[1], "finish_reason": "tool_calls"}]}
        server.answers((200, body, {}), completion("Sorry."))
    else:
        server.answers((200, {"said": "Sorry.", "log": CHAT}, {}))
    row = {"q": "Where is 7?", "label": [{"name": "find", "arguments": ARGUMENTS}], "log": CHAT}
    run = evaluate([row], input_columns=["q"], scorers="tools", **settings)
    [trial] = run.frame().to_dict("records")
    assert (run.score, trial["prediction"], trial["tool_calls"]) == (1, "Sorry.", [FOUND])


def test_a_program_gives_its_calls_in_a_field_of_its_output(project):
    program = [sys.executable, "-S", "-c", f"print({json.dumps({'log': CHAT})!r})"]
    rows = [{"q": "?", "label": [{"name": "find", "arguments": {"order": n}}]} for n in (7, 8)]
    scorers = {"acts": {"type": "tools", "field": "log"}}
    assert evaluate(rows, agent={"command": program}, scorers=scorers).score == 0.5


@pytest.mark.slow
def test_tau_bench_runs_pass_the_rules_as_often_as_is_known(project, reference_data):
    path = reference_data / "tau_airline/trajectories.jsonl.gz"
    rows = rows_of(path)
    names = {call.name for row in rows for call in Answer("", row["messages"]).tool_calls}
    names |= {call["name"] for row in rows for call in row["expected_calls"]}
    writing = [name for name in names if name.startswith(("book_", "cancel_", "send_", "update_"))]
    rules = {
        "in_order": {"order": "strict"},
        "among_others": {"extra": "allow"},
        "by_name": {"extra": "allow", "arguments": "ignore"},
        "writes": {"only": writing, "failed": "^Error"},
    }
    scorers = {name: {"type": "tools", **keys} for name, keys in rules.items()}
    run = evaluate(path, answer_column="messages", label_column="expected_calls", scorers=scorers)
    metrics = run.report["metrics"]
    assert [round(metrics[name]["score"] * 200) for name in rules] == [12, 76, 114, 87]
    assert {(metrics[name]["n"], metrics[name]["errors"]) for name in rules} == {(200, 0)}


def test_tau_bench_runs_give_the_published_pass_hat_k(project, reference_data):
    runs = {}
    for row in rows_of(reference_data / "tau_airline/trajectories.jsonl.gz"):
        runs.setdefault(row["task_id"], []).append(row)

    def replay(inputs):
        row = runs[int(inputs["task"])].pop()
        return Answer(int(row["reward"]), row["messages"])

    tasks = [{"task": task, "label": 1} for task in runs]
    metrics = evaluate(tasks, agent=replay, scorers="number", repeats=4).report["metrics"]
    assert [round(metrics[f"pass^{k}"]["score"], 3) for k in (1, 2, 3, 4)] == [
        0.42,
        0.273,
        0.22,
        0.2,
    ]
