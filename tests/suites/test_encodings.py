"""A suite's own files, saved in an encoding that can only be guessed."""

import json

import pytest

from pytest_arena import evaluate

SAID = "old.json is not UTF-8, and was read as cp1252, which gives 'îòâåò'"
OLD = {"file": "old.json"}
SCHEMA = '{"type": "object", "title": "ответ"}'


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("ответ", {"system_prompt": OLD}),
        ("ответ {q}", {"matrix": {"prompt": ["{q}", OLD]}}),
        ("ответ", {"scorers": {"fine": {"type": "judge", "rubric": OLD}}}),
        (SCHEMA, {"scorers": [{"type": "json", "schema": "old.json"}]}),
        (SCHEMA, {"output_schema": "old.json"}),
        ('[{"name": "ask", "description": "ответ"}]', {"tools": "old.json"}),
    ],
)
def test_each_file_is_named_once(project, server, text, settings):
    (project.path / "old.json").write_bytes(text.encode("cp1251"))
    model = {"model": "gpt-4o", "base_url": server.url}
    given = {"scorers": "exact", "judge": model, **model, **settings}
    with pytest.warns(UserWarning) as warned:  # noqa: PT030
        evaluate([{"q": "Well?", "label": "{}"}], **given)
    assert sum(SAID in str(each.message) for each in warned) == 1


@pytest.mark.filterwarnings("error::UserWarning")
def test_utf_8_and_a_schema_too_long_to_be_a_path_get_no_note(project, server):
    (project.path / "old.json").write_bytes("ответ".encode("utf-8-sig"))
    given = {"system_prompt": OLD, "output_schema": json.dumps({"const": "x" * 5000})}
    evaluate([{"q": "?", "label": "a"}], scorers="exact", model="m", base_url=server.url, **given)
    assert server.requests[0]["messages"][0]["content"].startswith("ответ")


@pytest.mark.parametrize("options", [[], ["-q"]])
def test_pytest_names_the_suite_file(project, options):
    project.quiz()
    suite = project.path / "evalsuites/quiz.yaml"
    suite.write_bytes(suite.read_bytes() + "# ответ\n".encode("cp1251"))
    ran = project.run_here(*options)
    assert ran.code == 0
    assert ran.text.count(SAID.replace("old.json", "evalsuites/quiz.yaml")) == 1
