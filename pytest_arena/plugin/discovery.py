"""Which files are suites, and which folders hold no tests of the user's."""

import os
from contextlib import suppress
from pathlib import Path

import pytest

_SUITES = "evalsuites"


def is_suite_file(path: Path) -> bool:
    return path.suffix in (".yaml", ".yml") and (
        path.parent.name == _SUITES or path.stem.endswith(".arena")
    )


def names_suites(config: pytest.Config) -> bool:
    paths = (Path(arg.partition("::")[0]) for arg in config.args)
    return any(path.name == _SUITES or is_suite_file(path) for path in paths)


def look_for_marked_tests(skipped: pytest.Collector) -> None:
    """--lf passes over a file in which nothing failed, and we must know of its gates."""
    with suppress(Exception, pytest.skip.Exception):  # it is not to run, so it cannot fail
        if isinstance(skipped, pytest.Module) and b"mark.arena" in skipped.path.read_bytes():
            nodes = list(skipped.collect())
            for node in nodes:
                nodes += node.collect() if isinstance(node, pytest.Collector) else ()


def is_ours(path: Path, config: pytest.Config) -> bool:
    """Run folders and coding exercises hold test files, which are none of the user's tests."""
    if not os.path.isdir(path):  # noqa: PTH112 (which, unlike Path.is_dir, never raises)
        return False
    return _holds_journal(path) or _holds_exercises(path, config)


def _holds_exercises(folder: Path, config: pytest.Config) -> bool:
    def is_named(option: str, path: Path) -> bool:
        value = config.getoption(option)
        return bool(value) and path == Path(os.path.normpath(config.invocation_params.dir / value))

    if is_named("arena_dataset", folder):
        return any(folder.glob("*/exercises/practice"))
    project = folder.parent.parent
    return folder.name == "polyglot" and (
        (folder / "curated.json").is_file()
        or is_named("arena_data_dir", folder.parent)
        # In a project that has no suites, `data` is somebody else's.
        or (folder.parent.name == "data" and _has_suites(project))
    )


def _has_suites(folder: Path) -> bool:
    return (folder / _SUITES).is_dir() or any(folder.glob("*.arena.y*ml"))


def _holds_journal(folder: Path) -> bool:
    try:
        with (folder / "journal.jsonl").open("rb") as file:
            return file.read(40).startswith(b'{"event":"start","format_version"')
    except OSError:
        return False
