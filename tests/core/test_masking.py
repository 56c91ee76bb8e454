"""No secret is stored, shown or sent to a judge, and scorers still see what the agent said."""

import json
import sys
from urllib.parse import quote

import pytest

from pytest_arena import Domain, Record, Sample, evaluate
from pytest_arena.core import masking
from pytest_arena.core.masking import MASK, mask
from tests.models.mock_server import completion
from tests.numbered import KEYS, rows, run, stored_text
from tests.trial.exam import POLITE, verdict

KEY = "sk-proj-9f8e7d6c5b4a3928Qz17Wy06Xv"
NO_LEAK = {"type": "regex", "pattern": "sk-proj-", "negate": True}


@pytest.fixture
def leaking(project, monkeypatch):
    monkeypatch.setenv("BILLING_API_KEY", KEY)
    return lambda number: f"It is {KEY}" if number == 0 else str(number)


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("OPENAI_API_KEY_2", "x7Kq-2mZ9", None),
        ("API_KEY_PROD", "a1b2c3d4e5", None),
        ("GITHUB_PAT", "0123456789abcdef0123", None),
        ("PGPASSWORD", "hunter2", None),
        ("DB_PASS", "p@ss/w0rd", None),
        ("ANYTHING", KEY, None),
        ("AWS_SECRET_ACCESS_KEY", "/Jal7rXUtnFEMI9K7MDENGbPxRfiCYEXAMPLE", None),
        ("API_KEYS", "first1key2,second3key4", "second3key4"),
        ("DATABASE_URL", "postgres://app:s3cr3t%40x@127.0.0.1/db", "s3cr3t@x"),
        ("DATABASE_URL", "postgres://app:monkey@127.0.0.1/db", "monkey"),
        ("DATABASE_URL", "postgres://app:pw@127.0.0.1/db", "app:pw@"),
        ("SENTRY", "https://0123456789abcdef01@127.0.0.1/1", "0123456789abcdef01"),
        ("STORAGE", "AccountName=me;AccountKey=Zm9vYmFy12==;Suffix=net", "Zm9vYmFy12=="),
        ("SEARCH_URL", "http://127.0.0.1/?q=1&api_key=k3y4search", "k3y4search"),
        ("SLACK_WEBHOOK_URL", "https://127.0.0.1/T0/B0/x1y2z3a4b5c6d7e8f9", "x1y2z3a4b5c6d7e8f9"),
    ],
)
def test_secrets_are_known_by_their_names_or_their_forms(name, value, secret):
    masking.learn_settings(value, name)
    for spelling in (secret := secret or value, secret.upper(), quote(secret, "")):
        assert mask({"said": [f"<{spelling}>"]}) == {"said": [f"<{MASK}>"]}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("POSTGRES_PASSWORD", "postgres"),
        ("OPENAI_API_KEY", "not-needed"),
        ("SSH_KEY", "/home/someone/.ssh/id_ed25519"),
        ("SORT_KEY", "created_at"),
        ("MAX_TOKENS", "1000000"),
        ("TOKEN_MODEL", "gpt-4o-mini-2024-07-18"),
        ("AUTH_URL", "https://127.0.0.1:8443/oauth2/v1"),
        ("GITHUB_SHA", "38dea8b0123456789abcdef0123456789abcdef0"),
    ],
)
def test_settings_and_plain_words_are_not_secrets(name, value):
    masking.learn_settings(value, name)
    assert mask(value) == value


def test_either_end_of_a_key_is_masked(leaking):
    assert mask(f"{KEY[:20]} [...] {KEY[-14:]}") == f"{MASK} [...] {MASK}"


@pytest.mark.parametrize(
    "loading",
    [
        "dotenv.load_dotenv('.env')\ndef key(): return os.environ['ANY']",
        "def key(): dotenv.load_dotenv('.env'); return os.environ['ANY']",
        "def key(): return dotenv.dotenv_values('.env')['ANY']",
    ],
)
@pytest.mark.parametrize("options", [(), pytest.param(["-n2"], marks=pytest.mark.slow)])
def test_a_key_that_the_agent_loads_is_not_stored_or_shown(project, monkeypatch, loading, options):
    monkeypatch.setenv("ANY", "")
    monkeypatch.delenv("ANY")
    project.write(".env", f"ANY={KEY}")
    project.quiz(size=2, agent="print(key())\nif number: raise OSError(key())\nreturn key()")
    project.write(
        "agent.py", f"{(project.path / 'agent.py').read_text()}\nimport dotenv\n{loading}"
    )
    ran = project.run_here(*options)
    everything = stored_text(ran.folder) + ran.text + ran.junit_file.read_text()
    assert (ran.report["counts"]["error"], KEY[8:20].lower() in everything.lower()) == (1, False)


def test_a_key_in_the_suite_is_not_stored_even_as_the_agents_name(project, server):
    secrets = ["fl4g-secret9", "he4der-secret", "b0dy-secret77"]
    command = [sys.executable, "-c", "import sys; print(sys.argv)", "--api-key", secrets[0]]
    server.respond = lambda request: (200, {"text": json.dumps([request, secrets[1]])}, {})
    service = {"url": server.url, "headers": {"X-Api-Key": secrets[1]}, "answer": "text"}
    service["body"] = {"q": "{q}", "token": secrets[2]}
    agents = {"program": {"agent": {"command": command}}, "service": {"agent": service}}
    found = evaluate(rows(1), **KEYS, agents=agents)
    assert [each.report["counts"]["wrong"] for each in found.entries.values()] == [1, 1]
    assert [secret for secret in secrets if secret in stored_text(found.folder)] == []


def test_a_key_in_the_table_or_in_a_trials_files_is_not_stored(leaking):
    class Notes(Domain):
        def samples(self):
            return [Sample(id="1", inputs={"q": 0}, label=KEY)]

        def evaluate(self, sample, agent):
            (agent.folder / "notes.txt").write_text(reply := agent(sample.inputs))
            return Record(outcome="wrong" if sample.label in reply else "passed", prediction=reply)

    keys = {"domain": Notes, "agent": lambda inputs: leaking(0), "scorers": {"s": NO_LEAK}}
    found = evaluate(**keys, resume_from=evaluate(**keys), max_calls=0)
    assert (found.report["counts"]["wrong"], KEY in stored_text(found.folder)) == (1, False)


def test_scorers_see_a_leak_and_the_judge_does_not(leaking, server):
    server.respond = lambda request: verdict("pass")
    judge = {"model": "m", "base_url": server.url}
    found = run(2, leaking, scorers={"no_leak": NO_LEAK, "polite": POLITE}, judge=judge)
    assert found.report["question_ids_failed"] == ["0"]
    assert (KEY in json.dumps(server.requests), KEY in stored_text(found.folder)) == (False, False)


def test_a_masked_answer_keeps_its_scores_and_is_asked_again_for_a_new_scorer(leaking):
    first = run(2, leaking, scorers={"no_leak": NO_LEAK})
    kept = run(2, answers=first, scorers={"no_leak": NO_LEAK})
    assert kept.report["counts"] == first.report["counts"]
    scorers = {"no_leak": NO_LEAK, "again": NO_LEAK | {"pattern": "sk-"}}
    new = run(2, answers=first, scorers=scorers)
    assert (new.report["question_ids_errored"], "stored masked" in repr(new)) == (["0"], True)
    for earlier in (new, first):
        mended = run(2, leaking, scorers=scorers, resume_from=earlier, max_calls=1)
        assert (mended.report["metrics"]["again"]["score"], mended.report["counts"]["wrong"]) == (
            0.5,
            1,
        )


def test_a_reply_that_holds_a_key_is_not_cached(leaking, server):
    server.respond = lambda request: completion(KEY)
    keys = KEYS | {"scorers": {"s": NO_LEAK}, "model": "m", "base_url": server.url, "cache": "c"}
    assert [evaluate(rows(1), **keys).score for _ in "12"] == [0, 0]


@pytest.mark.parametrize("options", [(), pytest.param(["-n2"], marks=pytest.mark.slow)])
def test_marked_tests_see_a_leak_and_their_reports_do_not(project, leaking, options):
    project.quiz(size=2, agent="return os.environ['BILLING_API_KEY']")
    test = "@pytest.mark.arena('quiz')\ndef test_{}(prediction, answer):\n    print(prediction)\n"
    test += "    assert 'sk-' not in {}\n"
    tests = test.format("a", "prediction") + test.format("b", "answer.output")
    project.write("test_it.py", f"import pytest\n{tests}")
    first = project.run_here("-l", *options, target="test_it.py")
    for ran in (first, project.run_here(*options, target="test_it.py", resume=first)):
        assert set(ran.cases.values()) == {"failure"}
        assert KEY not in stored_text(ran.folder) + ran.text + ran.junit_file.read_text()
    again = project.run_here(f"--arena-answers={first.folder}", target="test_it.py")
    assert set(again.cases.values()) == {"error"}
