"""A suite's own files, saved in another encoding than UTF-8."""

import pytest

from pytest_arena import ArenaError, evaluate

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
def test_each_file_is_refused_before_any_call(project, server, text, settings):
    (project.path / "old.json").write_bytes(f"\n{text}".encode("cp1251"))
    model = {"model": "gpt-4o", "base_url": server.url}
    given = {"scorers": "exact", "judge": model, **model, **settings}
    with pytest.raises(ArenaError, match=r"old\.json, line 2: this is not valid UTF-8\. Save"):
        evaluate([{"q": "Well?", "label": "{}"}], **given)
    assert not server.requests


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_mark_is_obeyed_and_not_sent(project, server, encoding):
    (project.path / "old.json").write_bytes("ответ".encode(encoding))
    given = {"system_prompt": OLD, "model": "m", "base_url": server.url}
    evaluate([{"q": "?", "label": "a"}], scorers="exact", **given)
    assert server.requests[0]["messages"][0]["content"].startswith("ответ")


def test_an_env_file_is_refused_without_its_value(project):
    (project.path / ".env").write_bytes("A=1\nKEY=sésame\n".encode("cp1252"))
    with pytest.raises(ArenaError, match=r"\.env, line 2: this is not valid UTF-8") as error:
        evaluate([{"q": "?", "label": "a"}], agent=str, scorers="exact", env_file=".env")
    assert "same" not in str(error.value)


def test_pytest_refuses_the_suite_file(project):
    project.quiz()
    suite = project.path / "evalsuites/quiz.yaml"
    suite.write_bytes("# ответ\n".encode("cp1251") + suite.read_bytes())
    ran = project.run_here()
    assert ran.code == pytest.ExitCode.USAGE_ERROR
    assert "evalsuites/quiz.yaml, line 1: this is not valid UTF-8" in ran.text


def test_a_yaml_table_in_another_encoding_is_not_taken_for_a_suite(project):
    (project.path / "rows.yaml").write_bytes("- {said: да, label: да}".encode("cp1251"))
    assert evaluate("rows.yaml", encoding="cp1251", answer_column="said", scorers="exact").passed
