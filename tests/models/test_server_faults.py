"""Servers as they really behave: their money, their sham replies and their limits."""

import json
import threading
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
from genai_prices import Usage, calc_price
from openai.types.chat import ChatCompletion

from pytest_arena import ArenaError, evaluate, report_usage
from tests.models.mock_server import completion, failure, right_answer

SUITE = "evalsuites/quiz.yaml"


def using(**usage):
    status, body, headers = completion("yes")
    return status, body | {"usage": usage}, headers


def number_in(request):
    return int(request["messages"][-1]["content"].split()[1])


@pytest.fixture
def run(project, server, pauses):
    def go(size=30, **settings):
        project.quiz(size=size)
        project.suite(agent=None, model="gpt-4o", base_url=server.url, num_workers=1)
        return evaluate(SUITE, **settings)

    return go


def test_reasoning_that_only_the_total_counts_is_paid_for(ask, server):
    details = {"completion_tokens_details": {"reasoning_tokens": 2000}}
    server.answers(using(prompt_tokens=100, completion_tokens=5, total_tokens=2105, **details))
    assert ask().usage[1:4] == (100, 2005, pytest.approx(100 * 2.5e-6 + 2005 * 10e-6))


@pytest.mark.parametrize("model", ["gpt-oss-20b", "deepseek-r1", "openai/gpt-oss-120b"])
def test_a_local_model_is_not_priced_as_its_hosted_namesake(ask, model):
    assert ask(model=model).usage.cost is None


CLAUDE = {"model": "claude-sonnet-4-5", "usage": {"input_tokens": 10, "output_tokens": 0}}
CLAUDE["usage"] |= {"cache_creation_input_tokens": 1000, "cache_read_input_tokens": 1000}
GPT = {"model": "gpt-4o", "usage": {"prompt_tokens": 2010, "completion_tokens": 0}}
GPT["usage"]["prompt_tokens_details"] = {"cached_tokens": 2000}
GEMINI = {"promptTokenCount": 2010, "candidatesTokenCount": 0, "thoughtsTokenCount": 100}
THINKING = calc_price(Usage(input_tokens=2010, output_tokens=100), "gemini-2.5-pro")


@pytest.mark.parametrize(
    ("response", "microdollars"),
    [
        (CLAUDE, 30 + 3750 + 300),
        (json.loads(json.dumps(CLAUDE), object_hook=lambda d: SimpleNamespace(**d)), 4080),
        (ChatCompletion.construct(**GPT), 25 + 2500),
        (
            {"modelVersion": "gemini-2.5-pro", "usageMetadata": GEMINI},
            1e6 * float(THINKING.total_price),
        ),
        (GPT | {"system_fingerprint": "fp_ollama"}, None),
    ],
    ids=["json", "plain object", "openai", "gemini", "ollama"],
)
def test_report_usage_reads_every_kind_of_token(project, response, microdollars):
    project.quiz(size=1)
    usage = evaluate(SUITE, agent=lambda inputs: report_usage(response)).report["usage"]
    cost = microdollars and pytest.approx(microdollars / 1e6)
    assert (usage["input_tokens"], usage["cost"]) == (2010, cost)


@pytest.mark.engine
def test_report_usage_reads_anthropics_own_object(project, require):
    require(find_spec("anthropic"), "The extra `providers`")
    from anthropic.types import Message

    project.quiz(size=1)
    run = evaluate(SUITE, agent=lambda inputs: report_usage(Message.construct(**CLAUDE)))
    assert run.report["usage"]["cost"] == pytest.approx(4080e-6)


@pytest.mark.parametrize("response", ["text", {"usage": None}, {"usage": {"words": 3}}, 7], ids=str)
def test_usage_that_cannot_be_read_is_not_taken_for_free(project, response):
    project.quiz(size=1)
    run = evaluate(SUITE, agent=lambda inputs: report_usage(response, model="gpt-4o") or "yes")
    assert (run.passed, run.report["usage"]["cost"]) == (True, None)
    assert "usage" in run.report["cautions"][0]


SHAMS = {
    "error": (200, {"error": {"code": 502, "message": "Upstream is down"}}, {}),
    "no body": (200, b"", {}),
    "no choice": (200, {"choices": []}, {}),
    "no message": (200, completion("")[1] | {"choices": [{"finish_reason": "stop"}]}, {}),
    "a page": (200, b"<html>", {"content-type": "text/html"}),
    "blank": completion(None, None),
    "failed": completion("yes", "error"),
    "overloaded": completion("Answer: yes. But wait,", "insufficient_system_resource"),
}


@pytest.mark.parametrize("sham", SHAMS.values(), ids=SHAMS)
def test_a_fault_that_looks_like_a_reply_is_retried_and_never_cached(ask, server, sham):
    server.answers(sham, sham, sham)
    settings = {"max_retries": 1, "cache": "cache", "max_cost": 1}
    assert (ask(**settings).outcome, len(server.requests)) == ("error", 2)
    assert (ask(**settings).outcome, len(server.requests)) == ("passed", 4)


def test_a_fault_that_was_cached_earlier_is_asked_again(ask, server, project):
    ask(cache="cache")
    (entry,) = project.path.glob("evalsuites/cache/*/*.json")
    entry.write_text('{"format_version": 1, "text": "no", "finish_reason": "error"}')
    assert (ask(cache="cache").outcome, len(server.requests)) == ("passed", 2)


def test_a_filtered_reply_is_invalid_for_every_check(run, server, project):
    server.respond = lambda request: completion("yes", "content_filter")
    polite = {"type": "contains", "value": "damn", "negate": True}
    first = run(size=1, scorers={"polite": polite})
    for each in (first, evaluate(SUITE, scorers={"polite": polite}, answers=first)):
        assert (each.report["counts"]["invalid"], each.report["metrics"]["polite"]["score"]) == (
            1,
            0,
        )
        assert "content filter" in repr(each) + each.frame()["message"][0]
    test = "@pytest.mark.arena('quiz')\ndef test_it(prediction): assert 'damn' not in prediction"
    project.write("test_it.py", f"import pytest\n{test}")
    assert project.run_here(target="test_it.py").code == 1


@pytest.mark.parametrize("headers", [{}, {"retry_after": "0"}], ids=["silent", "too hopeful"])
def test_a_limit_of_a_minute_is_waited_out_however_it_is_worded(run, server, pauses, headers):
    limit = failure(429, "You exceeded your current quota", **headers)
    server.respond = lambda request: limit if sum(pauses) < 61 else right_answer(request)
    assert run(size=2).passed


def test_a_delay_in_the_body_is_kept_to(ask, server, pauses):
    server.answers((429, [{"error": {"details": [{"retryDelay": "0.041s"}]}}], {}))
    assert (ask().outcome, pauses) == ("passed", [0.041])


def test_a_limit_that_does_not_lift_stops_the_run(run, server):
    server.respond = lambda request: failure(429, "Slow down")
    report = run().report
    assert (report["counts"]["not_run"], "rate limit" in report["stopped"]) == (30, True)


@pytest.mark.parametrize("status", [400, 403, 413, 500])
def test_a_fault_of_a_few_rows_is_their_error(run, server, status):
    refusal = failure(status, "Not this one")
    server.respond = lambda r: refusal if number_in(r) % 10 < 3 else right_answer(r)
    assert run().report["counts"] == {
        "passed": 21,
        "wrong": 0,
        "invalid": 0,
        "error": 9,
        "not_run": 0,
    }


@pytest.mark.parametrize("status", [400, 403, 500])
def test_a_server_that_refuses_row_after_row_alike_stops_the_run(run, server, status):
    server.respond = lambda request: failure(status, f"No. Request r{len(server.requests)}")
    first = run(max_retries=0)
    assert (len(server.requests), first.report["counts"]["not_run"]) == (5, 26)
    server.respond = right_answer
    assert evaluate(SUITE, resume_from=first).passed


def test_each_resume_gets_past_rows_that_are_refused_alike(run, server):
    server.respond = lambda r: failure(400, "No") if number_in(r) < 8 else right_answer(r)
    counts = evaluate(SUITE, resume_from=run()).report["counts"]
    assert (counts["error"], counts["passed"]) == (8, 22)


TOO_LARGE = "Request too large for m on tokens per min (TPM): Limit 8000, Requested 9000."
BESIDE = "'max_tokens' is too large. The maximum context length is 8000, with 7900 input tokens."


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (400, "The maximum context length is 8192 tokens"),
        (400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."),
        (400, "input length and `max_tokens` exceed context limit: 7900 + 500 > 8000"),
        (400, "You uploaded an unsupported image."),
        (400, BESIDE),
        (413, TOO_LARGE),
        (429, TOO_LARGE),
    ],
)
def test_rows_that_are_to_blame_neither_wait_nor_stop_the_run(run, server, pauses, status, said):
    refusal = failure(status, said, retry_after="9000")
    server.respond = lambda r: refusal if number_in(r) < 6 else right_answer(r)
    counts = run(size=8, max_tokens=500).report["counts"]
    assert (counts["error"], counts["passed"], pauses) == (6, 2, [])


def test_a_limit_on_tokens_stops_the_run_only_once_a_second_row_has_met_it(run, server):
    refusal = failure(429, "This request would exceed 20,000 input tokens per minute.")
    server.respond = lambda r: refusal if number_in(r) % 2 == 0 else right_answer(r)
    counts = run(size=4).report["counts"]
    assert (counts["error"], counts["passed"]) == (2, 2)
    server.respond = lambda request: refusal
    report = run(size=4).report
    assert (report["counts"]["not_run"], "rate limit" in report["stopped"]) == (3, True)


@pytest.mark.parametrize(
    ("status", "said", "fix"),
    [
        (400, "max_tokens is too large: 9000. It allows 4096 tokens.", "take this max_tokens"),
        (400, "`max_completion_tokens` must be less than `4096`", "take this max_tokens"),
        (400, BESIDE, "well below 8000"),
        (413, TOO_LARGE, "well below 8000"),
        (400, "Invalid schema for function 'f': 'temperature' has no type", "take these tools"),
    ],
)
def test_a_setting_that_no_row_can_have_stops_the_run_at_once(run, server, status, said, fix):
    server.respond = lambda request: failure(status, said)
    report = run(size=3, max_tokens=9000, temperature=0).report
    assert (report["counts"]["not_run"], len(server.requests)) == (3, 1)
    assert fix in report["stopped"]


@pytest.mark.parametrize(
    ("row", "refusal"),
    [
        (0, failure(400, "No call of get_temperature has that id")),
        (0, (422, {"detail": [{"msg": "No", "input": {"temperature": 0, "max_tokens": 9}}]}, {})),
        (0, failure(404, "No endpoints found that support image input")),
        (1, failure(400, "The temperature of Oslo is not a number")),
    ],
)
def test_one_rows_error_is_not_taken_for_a_refused_setting(run, server, row, refusal):
    server.respond = lambda r: refusal if number_in(r) == row else right_answer(r)
    counts = run(size=3, temperature=0).report["counts"]
    assert (counts["error"], counts["passed"]) == (1, 2)


@pytest.mark.slow
@pytest.mark.parametrize(("answered", "errors"), [(0, 4), (1, 6)])
def test_timeouts_stop_the_run_only_if_nothing_was_answered(run, server, answered, errors):
    over = threading.Event()
    server.respond = lambda r: right_answer(r) if number_in(r) < answered else over.wait()
    report = run(size=7, timeout=1).report
    over.set()
    assert (report["counts"]["error"], report["complete"]) == (errors, bool(answered))


def test_a_server_that_ignores_the_token_limit_gets_it_by_its_older_name(run, server):
    server.respond = lambda r: using(prompt_tokens=9, completion_tokens=r.get("max_tokens", 900))
    report = run(size=3, max_tokens=50).report
    assert (report["usage"]["output_tokens"], len(report["cautions"])) == (1000, 1)


@pytest.mark.parametrize(("tokens", "warnings"), [(4096, 1), (11_000, 0)])
def test_a_prompt_that_the_server_cut_is_told_of(project, server, tokens, warnings):
    server.answers(using(prompt_tokens=tokens, completion_tokens=1))
    rows = [{"q": "the method is sound " * 2500, "label": "yes"}]
    report = evaluate(rows, scorers="exact", model="m", base_url=server.url).report
    assert len(report.get("cautions", ())) == warnings


def test_a_model_that_refuses_a_system_message_gets_it_in_the_first_turn(run, server):
    refusal = failure(400, "System role not supported")
    server.respond = lambda r: refusal if len(r["messages"]) > 1 else completion("yes")
    done = run(size=2)
    assert (done.score, len(server.requests)) == (0.5, 3)
    assert "takes no system message" in done.report["cautions"][0]
    assert "Reply with JSON" in server.requests[-1]["messages"][0]["content"]


def test_a_remedy_that_did_not_help_one_row_is_not_used_for_the_others(run, server):
    refusal = failure(400, "Conversation roles must alternate")
    server.answers(refusal, refusal)
    assert run(size=2).report["counts"]["passed"] == 1
    assert [len(request["messages"]) for request in server.requests] == [2, 1, 2]


def test_a_query_in_the_base_url_stays_a_query_and_its_key_a_secret(run, server):
    server.answers(failure(400, "Who is s3cr3t-0123?"))
    done = run(size=1, base_url=f"{server.url}?api-version=7&key=s3cr3t-0123")
    assert server.paths == ["/v1/chat/completions?api-version=7&key=s3cr3t-0123"]
    assert [file for file in done.folder.iterdir() if b"s3cr3t" in file.read_bytes()] == []


def test_a_model_with_no_price_cannot_be_capped(run):
    with pytest.raises(ArenaError, match="price of gpt-oss-20b is not known"):
        run(model="gpt-oss-20b", max_cost=1)
