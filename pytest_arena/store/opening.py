"""Opening a stored run: by its journal, its predictions or its report, or another tool's."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_arena.core.errors import ArenaError, BadValue
from pytest_arena.core.files import PREDICTIONS, display_path, read_text
from pytest_arena.core.records import Sample
from pytest_arena.core.text import first_few
from pytest_arena.domains import registry
from pytest_arena.store.baselines.file import FIRST_LINE, SUFFIX, is_baseline_file
from pytest_arena.store.folders import (
    OTHER_TOOLS,
    REPORT,
    entries_or_itself,
    find_run,
    holds_one_run,
    subruns,
)
from pytest_arena.store.journal import JOURNAL, read_journal
from pytest_arena.store.migrations import run_of_predictions, run_of_report
from pytest_arena.store.run import Run

if TYPE_CHECKING:
    from pytest_arena.domains.base import Domain


def open_entries(paths: Sequence[Path]) -> list[tuple[Path, Run]]:
    """A leaderboard stands for its entries. An entry of a file has a path as if in a folder."""
    places = [(each, _imported(each)) for path in paths for each in entries_or_itself(path)]
    ours = iter(open_runs([place for place, imported in places if not imported]))
    return [
        (place / name, run)
        for place, imported in places
        for name, run in (imported or {"": next(ours)}).items()
    ]


def open_runs(paths: Sequence[Path]) -> list[Run]:
    """Side by side. A baseline file gives the run of the others' name, and quotes their rows."""
    others = {path: open_run(path) for path in paths if not is_baseline_file(path)}
    names = [run.header.suite for run in others.values() if run.has_answers]
    table = {key: s for run in others.values() for key, s in run.samples.items() if s.row}
    return [others.get(path) or open_run(path, None, *names, table=table) for path in paths]


def open_for_figures(paths: Sequence[Path]) -> list[Run]:
    """As `open_runs`, but without the long inputs that no figure depends on."""
    if not any(map(is_baseline_file, paths)):
        runs = [open_run(path, long_inputs=False) for path in paths]
        read = {name for run in runs for name in (*run.header.slices, *run.header.label_columns)}
        if not any(run.blanked & read for run in runs):
            return runs
    return open_runs(paths)


def open_run(
    path: Path,
    domain: "Domain | None" = None,
    *names: str,
    table: Mapping[str, Sample] = {},
    long_inputs: bool = True,
) -> Run:
    """A run folder, its report, a baseline file or another tool's results.

    `names` pick one out of several. A suite gives its `domain`.
    """
    if is_baseline_file(path):
        from pytest_arena.store.baselines.reading import read_baseline

        return read_baseline(path, names, table)
    read = partial(read_journal, table=table, long_inputs=long_inputs)
    runs = _imported(path) or {"": _stored(path, domain, names, read)}
    run = next(iter(runs.values()))
    if domain is not None and run.header.imported:
        raise ArenaError(
            f"{display_path(path)} has {run.header.imported.title}'s results, whose inputs and "
            "scorers are no suite's. Set it beside another such run with `arena compare`, or "
            "score its answers: `arena import` writes a predictions.csv, for `answer_column`."
        )
    if len(runs) > 1:
        raise ArenaError(
            f"{display_path(path)} holds several runs: {first_few(runs)}. Rank them with "
            f"`arena rank`, or name one, as in {display_path(path / next(iter(runs)))}."
        )
    return run


def _imported(path: Path) -> dict[str, Run]:
    """Another tool's runs, if that is what `path` holds. `FILE/NAME` is one of its entries."""
    if not path.exists():
        is_entry = path.parent.is_file() or (path.parent / "result.json").is_file()  # or of a job
        runs = _imported(path.parent) if is_entry else {}
        if len(runs) > 1 and path.name not in runs:
            raise ArenaError(
                f"{display_path(path.parent)} has no entry {path.name}. "
                f"Choose from {first_few(runs, 20)}."
            )
        return {"": runs[path.name]} if path.name in runs else {}
    folder = path if path.is_dir() else path.parent
    is_of_folder = path == folder or path.name in (REPORT, JOURNAL, PREDICTIONS)
    if (is_of_folder and (holds_one_run(folder) or subruns(folder))) or is_baseline_file(path):
        return {}
    from pytest_arena.store.imports import read_imports

    return {name: each.run() for name, each in read_imports(path).items()}


def _stored(
    path: Path, domain: "Domain | None", names: Sequence[str], read: Callable[[Path], Run]
) -> Run:
    if not path.exists():
        raise ArenaError(
            f"There is no run at {display_path(path)}. Name a run folder or its {REPORT}."
        )
    folder = path if path.is_dir() else path.parent
    if path != folder and path.name not in (REPORT, JOURNAL, PREDICTIONS):
        return _from_report(path)
    folder = find_run(folder, names)
    if (folder / JOURNAL).exists() and (run := read(folder / JOURNAL)).has_answers:
        return run
    if (folder / PREDICTIONS).exists():
        if domain is not None:
            return run_of_predictions(folder, domain)
        for name in _likely_domains(folder):
            try:
                return run_of_predictions(folder, registry.default_domain(name))
            except BadValue:  # the file cannot be decoded, whatever its domain
                raise
            except ArenaError:
                continue
    if held := [sub.relative_to(folder).as_posix() for sub in subruns(folder)]:
        lacks = f", and none of {names[0]}" if names else ""
        raise ArenaError(
            f"{display_path(folder)} holds several runs{lacks}: {first_few(held)}. "
            "Name one's folder."
        )
    if (folder / REPORT).exists():
        return _from_report(folder / REPORT)
    raise ArenaError(
        f"{display_path(folder)} is not a run folder: it has no {JOURNAL}, no {REPORT}, "
        f"and no {PREDICTIONS} of a known domain."
    )


def _likely_domains(folder: Path) -> list[str]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return [str(json.loads(read_text(folder / REPORT))["domain"])]
    return list(registry.BENCHMARKS)


def _from_report(path: Path) -> Run:
    try:
        return run_of_report(json.loads(read_text(path)))
    except (ValueError, LookupError, TypeError, AttributeError):
        fault = "does not tell each sample's score"
        if path.suffix == SUFFIX:
            fault = f"is no baseline file, whose first line is {FIRST_LINE}"
        raise ArenaError(
            f"{display_path(path)} {fault}. Name the run's whole folder, or {OTHER_TOOLS}."
        ) from None
