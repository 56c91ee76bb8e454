"""Every name that the docs of a release showed still works."""

import importlib
import inspect
import json
from dataclasses import fields
from pathlib import Path

import pytest

from pytest_arena import evaluate
from pytest_arena.domains.registry import domain_class

NAMES = json.loads((Path(__file__).parent / "documented_names.json").read_text())


def find(spec):
    module, name = spec.split(":")
    return getattr(importlib.import_module(module), name)


def test_imports():
    gone = [
        f"{module}:{name}"
        for module, names in NAMES["imports"].items()
        for name in names
        if not hasattr(importlib.import_module(module), name)
    ]
    assert gone == []


def test_members():
    gone = [
        f"{spec}.{name}"
        for spec, names in NAMES["members"].items()
        for name in names
        if not hasattr(find(spec), name)
    ]
    assert gone == []


def test_arguments_keep_their_order_and_new_ones_are_optional():
    for spec, names in NAMES["arguments"].items():
        taken = inspect.signature(find(spec)).parameters
        assert list(taken)[: len(names)] == names, spec
        added = list(taken.values())[len(names) :]
        assert [each.name for each in added if each.default is each.empty] == [], spec


def test_commands_and_their_flags(arena):
    for command, flags in NAMES["commands"].items():
        shown = arena(*command.split(), "--help")
        words = shown.output.replace(",", " ").split()
        assert (shown.exit_code, [flag for flag in flags if flag not in words]) == (0, []), command


def test_options(project):
    """pytest refuses an option that it does not know, even where no suite is run."""
    test = project.write("test_plain.py", "def test_it(domain): assert domain == 'polyglot'")
    flags = ("staged", "swap", "unsandboxed", "early-stop", "force-resume")
    values = dict.fromkeys(flags, "") | {"junit-wrong": "=skipped", "domain": "=polyglot"}
    given = [
        option + values.get(option[2:].removeprefix("arena-"), "=1") for option in NAMES["options"]
    ]
    assert project.pytest_here(test, *given).ret == pytest.ExitCode.OK
    assert project.pytest_here(test, "--arena-gone=1").ret == pytest.ExitCode.USAGE_ERROR


def test_suite_keys():
    for domain, own in NAMES["domain_keys"].items():
        keys = {field.name for field in fields(domain_class(domain).settings_class)}
        assert {*NAMES["suite_keys"], *own} - keys == set(), domain


def test_fixtures(project):
    project.quiz(size=1)
    of_a_domain = [name for name in NAMES["fixtures"] if name not in ("sample", "prediction")]
    test = project.write(
        "test_all.py",
        f"""
        import pytest

        def test_facts({", ".join(of_a_domain)}):
            assert domain_score_key == domain_utils.get_domain_score_key(domain)

        @pytest.mark.arena("quiz")
        def test_marked(sample, prediction):
            assert prediction == sample.label == "yes"
        """,
    )
    ran = project.run_here("-k", "search_arena or marked", target=test)
    assert ran.cases == {"test_facts[search_arena]": "passed", "test_marked[0]": "passed"}


@pytest.mark.filterwarnings("ignore:This is the bundled")
def test_report_keys_and_frame_columns(project):
    settings = {"domain": "search_arena", "staged": True, "repeats": 2, "swap": True}
    run = evaluate(baseline=evaluate(**settings), max_drop=0.01, early_stop=True, **settings)
    nested = {key: value for key, value in run.report.items() if isinstance(value, dict)}
    keys = {*run.report, *(f"{key}.{inner}" for key in nested for inner in nested[key])}
    assert set(NAMES["report_keys"]) - keys == set()
    assert set(NAMES["frame_columns"]) - set(run.frame()) == set()
