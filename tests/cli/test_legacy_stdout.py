"""On Windows, a piped standard output takes only Windows-1252."""

import pytest
from click.testing import CliRunner

from pytest_arena import evaluate
from pytest_arena.cli import main


@pytest.mark.parametrize(
    "command",
    [
        "report --dname outputs/old",
        "compare outputs/old outputs/new",
        "compare outputs/old outputs/new --json",
        "ensemble outputs/old outputs/new --out →",
        "audit evalsuites/quiz.yaml",
        "init →",
    ],
)
def test_commands_spell_out_what_it_cannot_show(project, command):
    project.table(
        "quiz.csv", [{"id": f"→{n}", "text": "→", "label": "→✅"[n % 2]} for n in range(8)]
    )
    project.suite()
    for run_id, answer in (("old", "→"), ("new", "✅")):
        evaluate("evalsuites/quiz.yaml", agent=lambda inputs, it=answer: it, run_id=run_id)
    result = CliRunner(charset="cp1252").invoke(main, command.split(), catch_exceptions=False)
    assert "\\u2192" in result.stdout


def test_pytests_summary_does_too(project, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    project.write("quiz.csv", "id,text,label\n0,a,→\n1,b,✅\n")
    project.write("agent.py", "def agent(inputs): print('→'); return '→'")
    project.suite(min_score=0.5)
    ran = project.run("-s")
    assert (ran.code, ran.report["total_correct"], "\\u2705" in ran.text) == (0, 1, True)
