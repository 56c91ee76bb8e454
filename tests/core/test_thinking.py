"""Reasoning in tags is kept with an answer, and is no part of what is scored."""

import json

import pytest

from pytest_arena import Answer, evaluate
from pytest_arena.core.thinking import without_thinking

REPLY = "<think>Oslo, perhaps? No.</think>\n\nBergen"


@pytest.mark.parametrize(
    ("reply", "rest"),
    [
        ("<think>A</think> B", "B"),
        ("<think>A</think>\n\n    return B", "    return B"),
        ("Sure. <thinking> A </thinking>B", "Sure. B"),
        ("B <think>or A", "B "),
        ('He said "A"</think>"B"', '"B"'),
        ("It's A, isn't it</think>It's B", "It's B"),
        ("```\nA\n</think>\n```python\nB\n```", "```python\nB\n```"),
        ("<think>```\nA\n```</think>B", "B"),
        ("<think>Close with `</think>`. A</think>B", "B"),
        ("<think><reasoning>A</reasoning>A</think>B", "B"),
        ('{"a": ["<think>A</think>B"], "n": 1}', '{"a": ["B"], "n": 1}'),
    ],
)
def test_reasoning_goes(reply, rest):
    assert without_thinking(reply) == rest


@pytest.mark.parametrize(
    "reply",
    [
        "Put it in a <reasoning> element. The password is swordfish.",
        "Open with <think> and close with </think>.",
        "text = re.sub(r'<think>.*?</think>', '', text)",
        'return text.split("</think>")[-1]',
        "Like so:\n```xml\n<thought>A</thought>\n```\n",
        '{"reason":  "it ends on </think>"}',
    ],
)
def test_a_tag_that_is_only_talked_about_stays(reply):
    assert without_thinking(reply) == reply


def test_a_reply_that_never_stops_reasoning_is_invalid(tmp_path):
    scorers = {"kind": {"type": "contains", "value": "fool", "negate": True}}
    run = evaluate([{"q": "?"}], agent=lambda i: "<think>Hm", scorers=scorers, output_dir=tmp_path)
    assert list(run.frame()["outcome"]) == ["invalid"]


@pytest.mark.parametrize("domain", ["classification", "exact_match"])
def test_a_domain_does_not_see_it(domain, tmp_path):
    rows = [{"q": "?", "said": REPLY, "label": "Bergen"}]
    assert evaluate(rows, domain=domain, answer_column="said", output_dir=tmp_path).score == 1


@pytest.mark.parametrize("output", [REPLY, Answer(REPLY), {"text": REPLY}], ids=type)
def test_no_scorer_or_judge_sees_it_and_the_run_keeps_it(output, tmp_path):
    seen = []

    def own(sample, answer):
        seen.append(answer.text)
        return True

    def judge(inputs):
        seen.append(inputs["answer"])
        return "pass"

    rows = [{"q": "?", "label": "Oslo"}]
    scorers = {"has": "contains", "own": own, "judged": {"type": "judge", "rubric": "Right."}}
    keys = {"scorers": scorers, "judge": judge, "output_dir": tmp_path}
    first = evaluate(rows, agent=lambda inputs: output, **keys)
    again = evaluate(rows, answers=first.folder, **keys)
    assert first.score == again.score == 0
    assert set(seen) == {json.dumps({"text": "Bergen"}) if isinstance(output, dict) else "Bergen"}
    for name in ("journal.jsonl", "report.html"):
        assert "Oslo, perhaps? No." in (again.folder / name).read_text()


def test_a_marked_test_does_not_see_it(project):
    project.write("rows.jsonl", json.dumps({"q": "?", "said": REPLY, "label": "Bergen"}))
    project.write("it.arena.yaml", "domain: exact_match\ndataset: rows.jsonl\nanswer_column: said")
    project.write(
        "test_it.py",
        "import pytest\n"
        "@pytest.mark.arena('it.arena.yaml')\n"
        "def test_it(prediction, answer):\n"
        "    assert prediction == answer.text == 'Bergen' and 'Oslo' in answer.output\n",
    )
    assert list(project.run_here(target="test_it.py").cases.values()) == ["passed"]
