import gzip
import json
from pathlib import Path

import pytest

from pytest_arena import Answer, evaluate
from pytest_arena.selector import most_recent_first
from pytest_arena.selector.candidates import replay
from pytest_arena.selector.fixtures import load_fixtures
from pytest_arena.selector.importing import cuts
from pytest_arena.selector.importing.masking import masker
from pytest_arena.selector.importing.passages import MAX_LENGTH
from pytest_arena.selector.inputs import inputs_of
from pytest_arena.selector.scoring import ContextMeter
from tests.selector import traces
from tests.selector.traces import anthropic, openai, responses, steps

NEEDED = '"order_id": "ORD-770"'


@pytest.fixture
def imported(arena, project):
    """The fixtures of a file with this content, in the order of their steps."""
    made = []

    def run(content, *options):
        folder = Path(f"out{len(made)}")
        made.append(file := Path(f"trace{len(made)}.json"))
        file.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        ran = arena("selector", "import", file, "--out", folder, *options)
        assert ran.exit_code == 0, ran.output
        return sorted(load_fixtures(folder), key=lambda fixture: int(fixture.metadata["step"]))

    return run


def lines(*values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


def test_a_cut_expects_the_passage_that_holds_what_the_step_uses(imported):
    [cut] = imported(openai(steps()))
    assert (cut.request, cut.expected_inclusions) == (traces.TASK, [NEEDED])
    assert max(len(event.text) for event in cut.events) <= MAX_LENGTH
    assert "RC-AFTER" not in cut.to_text()
    newest = most_recent_first(inputs_of(cut))
    scores = [ContextMeter(cut).score(text).quality for text in (NEEDED, "ORD-770", newest)]
    assert scores == [1, 0, 0]


def test_what_the_selector_is_given_does_not_depend_on_the_step(imported):
    other = [*steps()[:2], ("paint", {"colour": "green"}, "Done")]
    [one], [two] = imported(openai(steps())), imported(openai(other))
    assert inputs_of(one) == inputs_of(two)
    assert two.expected_inclusions == ['"colour": "green"']


@pytest.mark.parametrize(
    "content",
    [
        anthropic(steps()),
        responses(steps()),
        {"system": "Be kind.", "messages": anthropic(steps())},
        [{"messages": json.dumps(openai(steps()))}],
        lines(*openai(steps())).encode(),
        lines(openai(steps()), anthropic(steps())).replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(lines({"messages": openai(steps())}).encode()),
    ],
    ids=range(7),
)
def test_every_form_of_a_conversation_gives_the_same_fixture(imported, content):
    [plain], [other] = imported(openai(steps())), imported(content)
    assert other.model_dump(exclude={"metadata"}) == plain.model_dump(exclude={"metadata"})


def test_a_conversation_without_calls_is_cut_before_a_reply(imported):
    said = ["Help.", "What is it?", "Build 4471 broke.", traces.NOISE, "And?", "Revert 4471."]
    roles = ["user", "assistant"] * 3
    [cut] = imported([{"role": r, "content": s} for r, s in zip(roles, said, strict=True)])
    assert cut.expected_inclusions == ["Build 4471 broke."]


@pytest.mark.parametrize(
    "trace", [traces.swe_agent(), traces.mini(), traces.mini(as_calls=True)], ids=range(3)
)
def test_a_coding_trace_resolves_its_failure_and_loses_its_solution(imported, trace):
    first, *_, last = imported(trace)
    assert (first.request, first.category) == (traces.ISSUE, "coding")
    assert first.expected_inclusions == ["found in shop/tax_rules.py"]
    failures = [
        (c.text, c.status)
        for cut in (first, last)
        for c in replay(cut.events)
        if c.kind == "failure"
    ]
    said = "pytest failed: FAILED test_sum - assert 9 == 10"
    assert failures == [(said, "active"), (said, "resolved")]
    hidden = (traces.FIX, "return total", "diff --git", "half_done", "Another")
    assert [text for text in hidden if text in last.to_text()] == []
    assert "def add" in last.to_text()


def test_a_failure_is_resolved_by_its_own_command_alone_and_may_come_back(imported):
    def pay(card, result):
        return "pay", {"invoice": "first", "card": card}, result

    tries = [pay("a", "Error: no funds"), pay("b", "Error: expired"), ("pay", {"x": "y"}, "ok")]
    tries += [pay("c", "ok"), pay("d", "Error: twice")]
    *_, cut = imported(openai(tries + steps()))
    found = [(c.status, c.recurrences) for c in replay(cut.events) if c.kind == "failure"]
    assert found == [("superseded", 0), ("resolved", 0), ("active", 1)]


def test_a_task_is_a_family(imported):
    def families(*documents, most=12):
        return sorted(cut.family for cut in imported(lines(*documents).encode(), "--cuts", most))

    numbered = [{"task_id": n // 2, "messages": openai(steps(n), f"Hi {n}")} for n in range(4)]
    assert families(*numbered) == ["task-0", "task-0", "task-1", "task-1"]
    assert families(*numbered, most=1) == ["task-0", "task-1"]
    tasks = (traces.TASK, f"Hi! {traces.TASK}", "Another task for ACC-100.")
    assert len({*families(*(openai(steps(n), task) for n, task in enumerate(tasks)))}) == 2
    assert len({*families(traces.swe_agent(), traces.mini())}) == 1


def test_a_run_folder(arena, project):
    rows = [{"id": n, "question": f"Task {n}", "label": "LABEL-9"} for n in range(2)]

    def agent(inputs):
        return Answer("done", openai(steps(), f"{inputs['question']} of ACC-100"))

    run = evaluate(rows, agent=agent, scorers="exact", repeats=2)
    ran = arena("selector", "import", run.folder.parent, "--out", "out")
    assert "Read 4 traces, and wrote 2 fixtures of 2 tasks" in ran.output
    assert "Skipped" not in ran.output
    assert [cut.expected_inclusions for cut in load_fixtures(Path("out"))] == [[NEEDED]] * 2


def test_a_long_history_keeps_its_newest_events_and_its_failures(imported, monkeypatch):
    monkeypatch.setattr(cuts, "MAX_EVENTS", 20)
    early = [("ping", {}, "Error: down"), ("read", {}, traces.NOISE), ("ping", {}, "up")]
    [cut] = imported(openai(early + steps()))
    assert (len(cut.events), cut.events[0].type) == (21, "failure")


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("/home/maria/app owned by maria", "/home/user/app owned by user"),
        ("/Users/jo.ng/x and /__home__li__src", "/Users/user/x and /__home__user__src"),
        ("C:\\Users\\Ana Ruiz\\a.txt", "C:\\Users\\user\\a.txt"),
        ("Write to a.b+c@mail.example.org.", "Write to [email]."),
        (f"sk-proj-{'a1' * 12} ghp_{'B' * 36} AKIA{'Z' * 16}", "[key] [key] [key]"),
        ("DB_PASSWORD=hunter and api_key: 'abcdefgh'", "DB_PASSWORD=[key] and api_key: '[key]'"),
        ("Authorization: Bearer abc123def456", "Authorization: Bearer [key]"),
        ("postgres://app:s3cret@db/shop", "postgres://app:[key]@db/shop"),
        ("-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----", "[key]"),
        *[(same, same) for same in ("token = next_token(x1)", "task-run-20240101-final", "a@1.2")],
    ],
)
def test_masking(text, masked):
    assert masker(repr(text))(text, "") == masked


def test_every_part_of_a_trace_is_masked(imported):
    private = "maria@example.org"
    login = ("login", {"password": "hunter", "to": private}, json.dumps({private: "/home/maria"}))
    [cut] = imported({"task_id": private, "messages": openai([login, *steps()], private)})
    assert [word for word in ("maria", "hunter") if word in cut.to_text()] == []


def test_what_is_no_trace_is_named_and_the_rest_go_on(arena, project):
    files = {
        "notes.json": '{"title": "notes"}',
        "table.jsonl": lines({"a": 1}, {"a": 2}),
        "empty.traj": "",
        "cut.json": json.dumps(openai(steps()), indent=1)[:300],
        "odd.json": lines([{"object": "response"}]),
        "good.jsonl": '{"messages": [\n' + lines(openai(steps())),
    }
    for name, text in files.items():
        project.write(f"traces/{name}", text)
    ran = arena("selector", "import", "traces", "gone.json", "--out", "out")
    assert (ran.exit_code, len(load_fixtures(Path("out")))) == (0, 1)
    skipped = [line.split()[1].split(":")[0] for line in ran.stderr.splitlines()]
    assert skipped == [*(f"traces/{name}" for name in sorted(files)), "gone.json"]
    assert "good.jsonl:1: not JSON" in ran.stderr
    assert arena("selector", "import", "traces/notes.json", "--out", "none").exit_code == 2


def test_a_second_import_keeps_an_edited_fixture(arena, project):
    project.write("trace.json", lines(openai(steps())))
    arena("selector", "import", "trace.json", "--out", "out")
    [file] = Path("out").iterdir()
    file.write_text("edited")
    assert "Left 1 as" in arena("selector", "import", "trace.json", "--out", "out").output
    assert file.read_text() == "edited"


def test_traces_with_nothing_to_select_are_refused(arena, project):
    project.write("trace.json", lines(openai(steps()[:2])))
    ran = arena("selector", "import", "trace.json", "--out", "out")
    assert (ran.exit_code, "no step uses a value" in ran.output) == (2, True)
