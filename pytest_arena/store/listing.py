"""The runs in an output folder, as their reports tell them. No journal is read."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import FiniteFloat, TypeAdapter

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path, read_text
from pytest_arena.core.records import Json
from pytest_arena.domains.registry import SCORED
from pytest_arena.stats.comparison import is_sure_gain
from pytest_arena.store.folders import REPORT, RESCORED, holds_one_run, subruns
from pytest_arena.store.identity import owner_of, scoring
from pytest_arena.store.journal import JOURNAL
from pytest_arena.store.stored import scores_in

#: The keys by which a report shows that it only lists the runs below it.
_OF_AN_INDEX = {"suites", "leaderboard"}


@dataclass(frozen=True)
class ListedRun:
    id: str
    folder: Path
    suite: str
    started: datetime
    commit: str | None
    dirty: bool | None
    #: None if no sample finished.
    score: FiniteFloat | None
    confidence_interval: tuple[FiniteFloat, FiniteFloat] | None
    scale: FiniteFloat
    errors: int
    is_finished: bool
    #: Which part of the data it ran, if not all.
    partial: str | None
    #: None where it had no gate.
    passed: bool | None
    #: How many samples finished.
    size: int
    #: Digests of the whole dataset, of what decides the score, and of the finished samples' ids.
    data: str
    scoring: str
    samples: str
    #: The owners of the dependencies of the scorers that decide its score.
    deciding: list[str]
    #: It scored stored answers again, or is a vote of other runs.
    is_derived: bool
    #: Later runs are to be held to it: it was compared with no baseline, or surely beat one.
    sets_the_bar: bool


class Listing(NamedTuple):
    #: The oldest first.
    runs: list[ListedRun]
    #: A sentence for each folder that was passed over.
    notes: list[str]


#: A report is a file that anything may have happened to.
_CHECKED = TypeAdapter(ListedRun)
_SCORES = TypeAdapter(dict[str, FiniteFloat], config={"strict": True})


def list_runs(outputs: Path) -> Listing:
    runs, notes = [], []
    for folder in _run_folders(outputs):
        try:
            if run := _listed(folder, outputs):
                runs.append(run)
        except ArenaError as error:
            notes.append(f"{display_path(folder)} is passed over: {error}")
    runs.sort(key=lambda run: (run.started, run.folder))
    # The first release did not record a selection, but a larger run on the same data shows it.
    largest = {(run.suite, run.data): run.size for run in sorted(runs, key=lambda run: run.size)}
    for position, run in enumerate(runs):
        if (
            run.is_finished
            and not run.partial
            and run.size < (most := largest[run.suite, run.data])
        ):
            runs[position] = replace(run, partial=f"{run.size:,} of at least {most:,} samples")
    return Listing(runs, notes)


def read_report(folder: Path) -> Json:
    report: Json = json.loads(read_text(folder / REPORT))
    return report


def _run_folders(parent: Path, depth: int = 0) -> Iterator[Path]:
    """A run's folder may hold one for each suite, and a suite's one for each entry."""
    for folder in sorted(parent.glob("*/")) if depth < 3 else ():
        if folder.name == RESCORED:
            continue
        if _is_run(folder) or subruns(folder):
            below = list(_run_folders(folder, depth + 1))
            yield from [folder] * _is_run(folder) + below
        elif not depth and not folder.name.startswith("."):
            yield folder


def _is_run(folder: Path) -> bool:
    return holds_one_run(folder) or (folder / REPORT).exists()


def _listed(folder: Path, outputs: Path) -> ListedRun | None:
    """None for a folder whose report only lists other runs."""
    rebuild = f" `arena report --dname {display_path(folder)}` writes it anew."
    fix = rebuild if holds_one_run(folder) else ""
    try:
        report = read_report(folder)
        if "score_key" not in report and _OF_AN_INDEX & report.keys():
            return None
        return _from_report(report, folder, outputs)
    except FileNotFoundError:
        raise ArenaError(f"it has no {REPORT}.{fix}") from None
    except OSError as error:
        raise ArenaError(f"its {REPORT} cannot be read: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise ArenaError(f"its {REPORT} is damaged, or another program's.{fix}") from None


def _from_report(report: Json, folder: Path, outputs: Path) -> ListedRun:
    scores = _SCORES.validate_python(scores_in(report))
    about, way = _ours(report, "run", dict) or {}, folder.relative_to(outputs).parts
    fields = {
        "id": about["id"] if about.get("id") in way else way[0],
        "folder": folder,
        "suite": report["suite"],
        "started": _started(about, folder),
        "commit": about.get("commit"),
        "dirty": about.get("dirty"),
        "score": report[report["score_key"]] if scores else None,
        "confidence_interval": report["confidence_interval"] if scores else None,
        "scale": report["scale"],
        "errors": report["counts"]["error"],
        "is_finished": report["complete"],
        "partial": _part(report),
        "passed": report.get("gate", {}).get("passed"),
        "size": len(scores),
        "data": report.get("samples_sha256") or report["dataset"]["sha256"],
        "scoring": _digest([scoring(report), sorted(_deciding_scorers(report).values())]),
        "samples": _digest(sorted(scores)),
        "deciding": [owner_of(name) for name in _deciding_scorers(report)],
        "is_derived": bool(about.get("answers") and not about.get("is_baseline"))
        or report["agent"]["kind"] == "ensemble",
        "sets_the_bar": is_sure_gain(report["comparison"])
        if "comparison" in report
        else bool(about.get("is_baseline") or not about.get("baseline")),
    }
    return _CHECKED.validate_python(fields)


def _ours(report: Json, key: str, kind: Any) -> Any:
    """A user's domain may have a key of this name, which then holds something else."""
    return report[key] if isinstance(report.get(key), kind) else None


def _part(report: Json) -> str | None:
    if "selection" not in report:  # the first release's
        return "the staged set" if "staged" in report else None
    part: str | None = _ours(report, "partial", str)
    return part or ("a shard" if _ours(report, "shard", dict | list | str) else None)


def _started(about: Json, folder: Path) -> datetime:
    if started := about.get("started"):
        return datetime.fromisoformat(started).astimezone(UTC)
    files = (folder / name for name in (JOURNAL, REPORT))  # the report may have been rebuilt
    return datetime.fromtimestamp(min(f.stat().st_mtime for f in files if f.exists()), UTC)


def _deciding_scorers(report: Json) -> dict[str, str]:
    scorers = report.get("scorers", {}) if report["domain"] == SCORED else {}
    return {name: about["sha256"] for name, about in scorers.items() if not about["advisory"]}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
