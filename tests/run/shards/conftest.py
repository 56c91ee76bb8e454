import json
from xml.etree import ElementTree

import pytest

from tests.project import Ran


@pytest.fixture
def merge(project, arena):
    """Merge some runs or folders, into what looks like a pytest run."""

    def run(*shards):
        project.runs += 1
        out, junit = (project.path / f"merged{project.runs}{end}" for end in ("", ".xml"))
        folders = [getattr(shard, "folder", shard) for shard in shards]
        done = arena("merge", *folders, "--out", out, "--junitxml", junit)
        return Ran(pytest.RunResult(done.exit_code, done.output.splitlines(), [], 0), out, junit)

    return run


@pytest.fixture
def shards(project):
    return lambda among, *args, **options: [
        project.run_here(f"--arena-shard={number}/{among}", *args, **options)
        for number in range(1, among + 1)
    ]


@pytest.fixture
def outcome():
    """All that a merge must share with the unsharded run."""

    def steady(value):
        if isinstance(value, list):
            return list(map(steady, value))
        if isinstance(value, dict):
            return {k: steady(v) for k, v in value.items() if k != "run" and "latency" not in k}
        return value

    def of(ran):
        def each(name):
            return {path.relative_to(ran.folder): path for path in ran.folder.rglob(name)}

        junit = ElementTree.parse(ran.junit_file)
        return {
            "code": ran.code,
            "files": sorted(each("*")),
            "reports": {
                k: steady(json.loads(p.read_text())) for k, p in each("report.json").items()
            },
            "predictions": {key: path.read_text() for key, path in each("*.csv").items()},
            "cases": sorted(
                (case.get("classname"), case.get("name"), [c.tag for c in case if "-" not in c.tag])
                for case in junit.iter("testcase")
            ),
            "properties": {each.get("name"): each.get("value") for each in junit.iter("property")},
        }

    return of
