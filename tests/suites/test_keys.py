"""The keys of a user's domain, beside ours."""

import json
import re

import pytest

from pytest_arena import ArenaError, evaluate

DOMAIN = """
    from dataclasses import dataclass
    from pytest_arena import *

    @dataclass(frozen=True, kw_only=True)
    class Mine({base}):
        {declaration}

    class Own(Domain):
        settings_class = Mine

        def samples(self):
            return [Sample(id="1", label="yes")]

        def evaluate(self, sample, agent):
            return Record(outcome="passed", prediction=agent({{}}))

        def summarize(self, records):
            return {{"seen": repr(getattr(self.settings, "{key}"))}}

    def agent(inputs):
        return "yes"
"""


@pytest.fixture
def declare(project):
    def write(declaration, base="Settings", key=None):
        key = key or declaration.split(":")[0]
        project.write("own.py", DOMAIN.format(base=base, declaration=declaration, key=key))
        return project.write("own.arena.yaml", "agent: own.py\ndomain: own.py:Own")

    return write


@pytest.mark.parametrize(
    "declaration",
    [
        'judge: str = setting("", "Who decides.")',
        "gates: int = 3",
        'tools: tuple[str, ...] = setting((), "What is in the box.")',
        'seed: str = "abc"',
        'strict: bool = setting(False, "Whether case counts.")',
        'answer_column: str = setting("label", "The column of right answers.")',
        'models: str = "a,b"',
    ],
)
def test_a_key_of_ours_with_another_meaning_is_refused(declare, project, declaration):
    key = declaration.split(":")[0]
    said = f"own.arena.yaml, line 2: Mine declares the key '{key}'.* Rename it .* my_{key}"
    with pytest.raises(ArenaError, match=said):
        evaluate(declare(declaration))
    assert not (project.path / "outputs").exists()


def test_the_keys_of_a_table_are_ours_only_in_a_domain_that_reads_one(declare):
    assert evaluate(declare("rows: int = 8"), rows=9).report["seen"] == "9"
    with pytest.raises(ArenaError, match="declares the key 'rows'"):
        evaluate(declare("rows: int = 8", base="LabelledDomain.settings_class"))


@pytest.mark.parametrize(
    ("declaration", "seen", "total"),
    [
        ("repeats: int = 3", "3", 3),
        ('repeats: int = setting(2, "Luck plays a part.")', "2", 2),
        ("timeout: int = 30", "30", 1),
        ('slices: tuple[str, ...] = ("label",)', "('label',)", 1),
    ],
)
def test_a_key_of_ours_may_get_another_default(declare, declaration, seen, total):
    report = evaluate(declare(declaration)).report
    assert (report["seen"], sum(report["counts"].values())) == (seen, total)


def test_under_another_default_a_key_keeps_our_bounds_and_gains_the_domains(declare):
    suite = declare('repeats: int = setting(2, "Luck plays a part.", maximum=4)')
    for repeats, said in ((0, "at least 1"), (5, "at most 4")):
        with pytest.raises(ArenaError, match=f"repeats must be {said}"):
            evaluate(suite, repeats=repeats)


def test_a_stored_run_opens_although_its_domain_is_now_refused(declare, arena):
    folder = evaluate(declare("my_tools: int = 1"), my_tools=7).folder
    journal = folder / "journal.jsonl"
    journal.write_text(re.sub("my_tools", "tools", journal.read_text()))
    declare("tools: int = 1")
    (folder / "report.json").unlink()
    assert arena("report", "--dname", folder).exit_code == 0
    assert json.loads((folder / "report.json").read_text())["seen"] == "7"
