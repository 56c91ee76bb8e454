"""Scoring a stored run's answers again, for nothing."""

import json
import threading

import pytest

from pytest_arena import ArenaError, evaluate
from tests.domains.polyglot.doubling import PYTHON
from tests.models.mock_server import completion
from tests.project import without_timings

SUITE = "evalsuites/quiz.yaml"
MIXED = "return {3: wrong, 4: 'maybe', 5: right.upper()}.get(number, right)"
NEVER_LOADED = "raise SystemExit('the agent was loaded')"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


@pytest.fixture
def first(project):
    """A finished run, whose agent can no longer be loaded."""
    project.quiz(agent=MIXED)
    run = evaluate(SUITE, run_id="first")
    project.take_calls()
    project.write("agent.py", NEVER_LOADED)
    return run


def test_the_same_suite_gives_the_same_report_and_leaves_the_run_alone(project, first):
    before = contents(first.folder)
    again = project.run_here("--arena-answers=outputs/first")
    assert (again.code, contents(first.folder)) == (1, before)
    assert without_timings(again.report) == without_timings(first.report)
    assert again.report["run"]["answers"] == "outputs/first"
    assert (
        contents(again.folder)[again.folder / "predictions.csv"]
        == (before[first.folder / "predictions.csv"])
    )


def test_neither_the_agents_file_nor_the_first_run_is_needed_afterwards(project, first):
    (project.path / "agent.py").unlink()
    second = evaluate(SUITE, answers=first)
    first.folder.rename(project.path / "elsewhere")
    third = evaluate(SUITE, answers=second)
    assert without_timings(third.report) == without_timings(first.report)


def test_a_model_is_not_asked_again(project, server):
    project.quiz(size=3)
    project.suite(agent=None, model="gpt-4o", base_url=server.url)
    server.respond = lambda request: completion('{"answer": "yes"}')
    first = evaluate(SUITE)
    again = evaluate(SUITE, answers=first, max_calls=0)
    assert (len(server.requests), again.report["question_ids_failed"]) == (3, ["1"])
    assert without_timings(again.report) == without_timings(first.report)


def test_new_labels_settings_and_gates_decide(project, first):
    edit(project.path / "quiz.csv", "3 no,no", "3 no,yes")
    edit(project.path / "quiz.csv", "0 yes,yes", "0 yes,no")
    project.suite(answers="../outputs/first", min_score=0.8)
    relabelled = project.run_here()
    assert (relabelled.code, relabelled.report["question_ids_failed"]) == (0, ["0", "4"])
    exact = evaluate(SUITE, domain="exact_match", case_sensitive=True)
    assert (exact.passed, exact.report["question_ids_failed"]) == (False, ["0", "4", "5"])


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("3 no,no", "3 no?,no", "other inputs for 1 sample (3)"),
        ("3 no,no", "3 yes,yes", "other inputs for 1 sample (3)"),
        ("9,9 no,no", "9,9 no,no\n10,10 yes,yes", "no answer to 1 sample (10)"),
    ],
    ids=["input", "input and label", "new row"],
)
def test_other_questions_are_a_usage_error(project, first, old, new, problem):
    edit(project.path / "quiz.csv", old, new)
    refused = project.run_here("--arena-answers=outputs/first", "--arena-min-score=0")
    assert (refused.code, refused.folder.exists()) == (pytest.ExitCode.USAGE_ERROR, False)
    assert problem in refused.text


def test_an_unfinished_run_serves_for_the_samples_that_it_has(project):
    project.quiz(num_workers=1)
    cut = evaluate(SUITE, max_calls=4, run_id="cut")
    with pytest.raises(ArenaError, match="no answer to 6 samples"):
        evaluate(SUITE, answers=cut)
    picked = project.run_here("--arena-answers=outputs/cut", "-k", "[1] or [3]")
    assert (picked.code, picked.report["question_ids_passed"]) == (0, ["1", "3"])
    assert project.take_calls() == [0, 1, 2, 3]


def test_an_error_stays_an_error_until_the_first_run_is_resumed(project):
    project.quiz(agent="assert number != 3 or Path('up').exists(), 'down'; return right")
    first = evaluate(SUITE)
    project.write("up", "")
    again = evaluate(SUITE, answers=first, min_score=0.5)
    assert (again.passed, again.report["question_ids_errored"]) == (False, ["3"])
    assert "down" in again.frame()["message"][3]
    assert not evaluate(SUITE, answers=first, min_score=0.5, resume_from=again).passed
    assert project.take_calls() == list(range(10))

    evaluate(SUITE, resume_from=first)
    assert evaluate(SUITE, answers=first).passed


def test_a_resumed_scoring_takes_the_answers_that_replaced_errors(project):
    project.quiz(size=2, agent="assert number or Path('up').exists(); return right")
    first = evaluate(SUITE)
    again = evaluate(SUITE, answers=first)
    project.write("up", "")
    assert (again.passed, evaluate(SUITE, resume_from=first).passed) == (False, True)
    assert evaluate(SUITE, answers=first, resume_from=again).passed


def test_bare_predictions_are_answers(project, first):
    (bare := project.path / "bare").mkdir()
    (first.folder / "predictions.csv").rename(bare / "predictions.csv")
    assert evaluate(SUITE, answers=bare).report["question_ids_failed"] == ["3", "4"]
    edit(project.path / "quiz.csv", "3 no,no", "3 no?,no")
    with pytest.raises(ArenaError, match="other inputs for 1 sample"):
        evaluate(SUITE, answers=bare)


def test_an_answer_that_came_too_late_does_not_count_when_scored_again(project):
    project.quiz(size=1)
    is_over = threading.Event()
    first = evaluate(SUITE, agent=lambda inputs: is_over.wait(20) and "yes", timeout=0.01)
    is_over.set()
    assert evaluate(SUITE, answers=first).report["question_ids_errored"] == ["0"]


def test_a_report_alone_has_no_answers(project, first):
    (first.folder / "report.json").rename(project.path / "scores.json")
    with pytest.raises(ArenaError, match="scores but no answers"):
        evaluate(SUITE, answers="scores.json")


@pytest.mark.parametrize("place", ["resume_from", "output_dir"])
def test_the_new_run_may_not_be_written_into_the_old(first, place):
    before = contents(first.folder)
    with pytest.raises(ArenaError):
        evaluate(SUITE, answers=first, min_score=0.1, **{place: first.folder})
    assert contents(first.folder) == before


def test_a_resume_with_other_answers_does_not_show_the_earlier_ones_under_their_name(project):
    project.quiz(agent="return wrong if Path('drunk').exists() else right")
    good = evaluate(SUITE)
    project.write("drunk", "")
    bad = evaluate(SUITE)
    scored = evaluate(SUITE, answers=good)
    with pytest.raises(ArenaError, match="answers"):
        evaluate(SUITE, answers=bad, resume_from=scored)


@pytest.mark.parametrize("event", ["answer", "select", "record"])
def test_a_scoring_that_was_cut_short_resumes(first, event):
    again = evaluate(SUITE, answers=first)
    journal = again.folder / "journal.jsonl"
    whole = journal.read_bytes()
    for path in again.folder.iterdir():  # reports come last
        path.unlink()
    journal.write_bytes(whole[: whole.index(b'{"event":"%s"' % event.encode()) + 20])
    with pytest.warns(UserWarning, match="cut short"):
        resumed = evaluate(SUITE, answers=first, resume_from=again.folder)
    assert without_timings(resumed.report) == without_timings(first.report)


def test_each_repeat_and_each_order_keeps_its_own_answer(project):
    rows = [{"id": n, "left": "x" * n, "right": "xx", "label": "ab"[n < 2]} for n in (0, 1, 3)]
    pairs = {"domain": "classification", "id_column": "id", "sides": {"a": "left", "b": "right"}}
    replies = iter("aaabbbbaabab")
    both = pairs | {"repeats": 2, "swap": True}
    first = evaluate(rows, agent=lambda inputs: next(replies), num_workers=1, **both)
    again = evaluate(rows, answers=first, **both)
    assert without_timings(again.report) == without_timings(first.report)
    columns = ["sample_id", "repeat", "swapped", "prediction", "outcome"]
    assert again.frame()[columns].equals(first.frame()[columns])

    fewer = evaluate(rows, answers=first, **pairs)
    assert fewer.frame()["prediction"].tolist() == ["a", "b", "a"]
    for more in ({"repeats": 2}, {"swap": True}):
        with pytest.raises(ArenaError, match="no answer to 3 samples"):
            evaluate(rows, answers=fewer, **pairs, **more)


def test_several_suites_each_take_their_own_answers(project):
    project.quiz(size=4)
    project.write("other.py", "def agent(inputs): return 'no'")
    project.suite("other", agent="../other.py")
    first = project.run_here()
    again = project.run_here(f"--arena-answers={first.folder}")
    assert {name: s["score"] for name, s in again.report["suites"].items()} == {
        "other": 0.5,
        "quiz": 1,
    }
    assert project.take_calls() == [0, 1, 2, 3]


def test_two_suites_of_one_agent_may_score_the_same_answers(project, first):
    project.suite("exact", domain="exact_match", case_sensitive=True)
    suites = project.run_here("--arena-answers=outputs/first").report["suites"]
    assert {name: suite["score"] for name, suite in suites.items()} == {"exact": 0.7, "quiz": 0.8}


def test_a_suite_does_not_pass_on_the_answers_of_its_neighbour(project):
    project.quiz(size=4)
    first = project.run_here()
    project.write("other.py", "def agent(inputs): return 'no'")
    project.suite("other", agent="../other.py", min_score=1)
    again = project.run_here(f"--arena-answers={first.folder}")
    assert again.code == pytest.ExitCode.USAGE_ERROR


MARKED = """
import pytest

@pytest.mark.arena("quiz")
def test_it(sample, prediction):
    assert {}
"""


def test_a_marked_test_judges_its_suites_answers_or_its_own_afresh(project, first):
    test = project.write("test_it.py", MARKED.format("prediction != 'maybe'"))
    lenient = project.run_here("--arena-answers=outputs/first", target=test)
    assert [name for name, case in lenient.cases.items() if case != "passed"] == ["test_it[4]"]
    project.write("test_it.py", MARKED.format("prediction == sample.label  # stricter"))
    strict = project.run_here(f"--arena-answers={lenient.folder}", target=test)
    report = json.loads((strict.folder / "test_it/report.json").read_text())
    assert (strict.code, report["question_ids_failed"]) == (1, ["3", "4", "5"])


def test_a_suite_does_not_inherit_the_verdicts_of_a_marked_test(project, first):
    test = project.write("test_it.py", MARKED.format("prediction"))
    lenient = project.run_here("--arena-answers=outputs/first", target=test)
    run = evaluate(SUITE, answers=lenient.folder / "test_it")
    assert (lenient.code, run.report["question_ids_failed"]) == (0, ["3", "4"])


@pytest.mark.slow
def test_a_marked_test_judges_each_stored_repeat_under_xdist(project):
    project.quiz(size=2)
    replies = iter(["yes", "no", "no", "no"])
    first = evaluate(SUITE, agent=lambda inputs: next(replies), repeats=2, num_workers=1)
    test = project.write("test_it.py", MARKED.format("prediction == sample.label"))
    again = project.run_here(
        f"--arena-answers={first.folder}", "--arena-repeats=2", "-n2", target=test
    )
    failed = [name for name, case in again.cases.items() if case != "passed"]
    assert (again.code, len(again.cases), failed) == (1, 4, ["test_it[0-repeat2]"])


OWN = """
from pytest_arena import Domain, Record, Sample

class Chat(Domain):
    replay_safe = True

    def samples(self):
        return [Sample(id=str(n), inputs={"text": str(n)}) for n in range(3)]

    def evaluate(self, sample, agent):
        draft = agent(sample.inputs)
        final = agent({"text": draft + " again"})
        return Record(outcome="passed" if final[0] != "1" else "wrong", prediction=final)
"""


@pytest.fixture
def chat(project):
    project.write("chat.py", OWN)
    project.write("evalsuites/chat.yaml", "domain: ../chat.py:Chat\nmin_score: 0")
    return evaluate("evalsuites/chat.yaml", agent=lambda inputs: inputs["text"] + "!")


def test_a_users_domain_is_replayed_call_by_call(project, chat):
    edit(project.path / "chat.py", 'final[0] != "1"', 'final == "1! again!"')
    again = evaluate("evalsuites/chat.yaml", answers=chat)
    assert (chat.report["question_ids_passed"], again.report["question_ids_passed"]) == (
        ["0", "2"],
        ["1"],
    )


@pytest.mark.parametrize(
    "asking",
    [
        'final = agent({"text": draft + " once more"})',
        'final = [agent({"text": draft + " again"}) for _ in "12"][1]',
        'try: final = agent({"text": "else"})\n        except Exception: final = "0"',
    ],
    ids=["another question", "one more call", "swallowed"],
)
def test_a_domain_that_asks_something_else_is_refused(project, chat, asking):
    edit(project.path / "chat.py", 'final = agent({"text": draft + " again"})', asking)
    with pytest.raises(ArenaError, match=r"does not hold.* without answers"):
        evaluate("evalsuites/chat.yaml", answers=chat)
    refused = project.run_here(f"--arena-answers={chat.folder}")
    assert (refused.code, refused.report["gate"]["passed"]) == (pytest.ExitCode.USAGE_ERROR, False)


def test_a_resume_does_not_get_past_that_refusal(project, chat):
    edit(project.path / "chat.py", " again", " once more")
    refused = project.run_here(f"--arena-answers={chat.folder}")
    resumed = project.run_here(f"--arena-answers={chat.folder}", resume=refused)
    assert (resumed.code, resumed.report["complete"]) == (pytest.ExitCode.USAGE_ERROR, False)


def test_a_forced_resume_scores_the_kept_answers_by_the_new_code(project, chat):
    edit(project.path / "chat.py", 'final[0] != "1"', "False")
    settings = {"agent": lambda inputs: inputs["text"] + "!", "resume_from": chat, "max_calls": 0}
    with pytest.raises(ArenaError, match="domain's code"):
        evaluate("evalsuites/chat.yaml", **settings)
    forced = evaluate("evalsuites/chat.yaml", force_resume=True, **settings)
    assert (forced.report["counts"]["wrong"], forced.report["usage"]["calls"]) == (3, 6)


@pytest.mark.parametrize("picked", [(), ("-k", "[0]")], ids=["all", "one"])
def test_a_forced_resume_never_shows_old_scores_under_new_settings(project, picked):
    project.quiz(size=4, agent="return right.upper()", domain="exact_match", min_score=0.5)
    lenient = project.run_here()
    assert (lenient.code, project.take_calls()) == (0, [0, 1, 2, 3])
    project.suite(domain="exact_match", min_score=0.5, case_sensitive=True)
    forced = project.run_here("--arena-force-resume", *picked, resume=lenient)
    assert (forced.code, forced.report["counts"]["passed"]) == (1, 0)
    rest = project.run_here(resume=forced)
    assert (rest.report["counts"]["wrong"], project.take_calls()) == (4, [])


def test_a_forced_resume_scores_a_changed_label_and_asks_a_changed_input(project):
    project.quiz(size=4)
    first = evaluate(SUITE)
    project.take_calls()
    edit(project.path / "quiz.csv", "1 no,no", "1 no,yes")
    edit(project.path / "quiz.csv", "2 yes,yes", "2 no,yes")
    forced = evaluate(SUITE, resume_from=first, force_resume=True)
    assert (forced.report["question_ids_failed"], project.take_calls()) == (["1", "2"], [2])


GRADER = """
def agent(inputs):
    with open("calls.log", "a") as log:
        print(inputs["problem"], file=log)
    return "correct" if inputs["grading_guidelines"] == "lenient" else "incorrect"
"""


@pytest.fixture
def proofs(project):
    texts = {"Solution": "Induct.", "Grading guidelines": "lenient"}
    project.table("proofs.csv", [{"Problem ID": n, "Problem": n} | texts for n in (1, 2)])
    project.write("grader.py", GRADER)
    run = evaluate("proofs.csv", domain="imo_proof", agent=lambda x: "Clear.", grader="grader.py")
    assert (run.score, project.take_calls()) == (1, [1, 2])
    return {"domain": "imo_proof", "answers": run}


def test_proofs_are_graded_again_only_by_another_grader(project, proofs):
    assert evaluate("proofs.csv", **proofs).score == 1
    assert evaluate("proofs.csv", grader="grader.py", **proofs).score == 1
    assert project.take_calls() == []
    edit(project.path / "grader.py", '"correct"', '"partial"')
    assert evaluate("proofs.csv", grader="grader.py", **proofs).score == 1 / 7
    assert project.take_calls() == [1, 2]


def test_a_proof_is_graded_again_under_new_guidelines(project, proofs):
    edit(project.path / "proofs.csv", "2,Induct.,lenient", "2,Induct.,harsh")
    with pytest.raises(ArenaError, match="asks the grader something"):
        evaluate("proofs.csv", **proofs)
    run = evaluate("proofs.csv", grader="grader.py", **proofs)
    assert (run.report["question_ids_failed"], project.take_calls()) == (["2"], [2])


def test_a_forced_resume_grades_a_proof_again_under_new_guidelines(project, proofs):
    edit(project.path / "proofs.csv", "2,Induct.,lenient", "2,Induct.,harsh")
    run = evaluate(
        "proofs.csv",
        domain="imo_proof",
        agent=lambda x: "Clear.",
        grader="grader.py",
        resume_from=proofs["answers"],
        force_resume=True,
    )
    assert (run.report["question_ids_failed"], project.take_calls()) == (["2"], [2])


@pytest.mark.engine
@pytest.mark.filterwarnings("ignore:The agent's code runs with no sandbox")
def test_stored_patches_are_tested_again(project):
    def agent(inputs):
        folder = project.path / inputs["git_tempdir"]
        if code := {"e1": PYTHON.right, "e2": PYTHON.half_right}.get(folder.name):
            (folder / "doubling.py").write_text(code)

    for slug in ("e1", "e2", "e3"):
        PYTHON.write(project.path / "exercises", slug)
    coding = {"domain": "polyglot", "dataset": "exercises", "unsandboxed": True}
    hurried = evaluate(agent=agent, test_timeout=0.001, **coding)
    patient = evaluate(answers=hurried, **coding).report
    assert (hurried.score, patient["usage"]["calls"]) == (0, 3)
    lists = [patient[f"total_{kind}_ids"] for kind in ("resolved", "unresolved", "emptypatch")]
    assert lists == [["python__e1"], ["python__e2"], ["python__e3"]]
