"""What a small run loads. Each of these libraries takes longer to import than the run itself."""

import json
import subprocess
import sys

import pytest

HEAVY = {"pydantic", "numpy", "scipy", "pandas", "datasets", "httpx2", "rich", "jsonschema"}
LISTER = """
import json, sys, pytest
status = pytest.main(sys.argv[1:])
print(json.dumps([status, list(sys.modules)]))
"""


@pytest.fixture
def modules_of(project, arena):
    assert arena("init", project.path).exit_code == 0

    def run(*args):
        command = [sys.executable, "-c", LISTER, *args]
        ran = subprocess.run(command, cwd=project.path, capture_output=True, text=True, check=True)
        status, modules = json.loads(ran.stdout.splitlines()[-1])
        assert status == 0, ran.stdout
        return set(modules)

    return run


def test_the_example_loads_no_heavy_library_with_or_without_a_baseline(modules_of):
    assert not HEAVY & modules_of("evalsuites/helpdesk.yaml", "--run_id=old")
    assert not HEAVY & modules_of("evalsuites/helpdesk.yaml", "--arena-baseline=outputs/old")


def test_nor_do_repeats_load_one(modules_of):
    assert not HEAVY & modules_of("evalsuites/helpdesk.yaml", "--arena-repeats=2")


def test_an_ordinary_test_beside_a_suite_loads_none_of_the_engine(project, modules_of):
    (project.path / "evalsuites/test_plain.py").write_text("def test_it(): pass")
    loaded = modules_of("evalsuites/test_plain.py")
    assert not {"yaml", "msgspec", "pytest_arena.plan.plan"} & loaded
