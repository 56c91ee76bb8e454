"""Opening a stored run: ours by its journal, any other by its predictions or its report."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pytest_arena.core.errors import ArenaError, BadValue
from pytest_arena.core.files import display_path, read_text, sha256
from pytest_arena.core.masking import mask
from pytest_arena.core.records import (
    CHECKPOINT,
    Answer,
    Call,
    Json,
    Outcome,
    Record,
    Sample,
    Score,
    Trial,
)
from pytest_arena.core.text import first_few, fold
from pytest_arena.domains import registry
from pytest_arena.domains.base import Domain
from pytest_arena.domains.tabular import PREDICTIONS
from pytest_arena.store.events import Event, Scored
from pytest_arena.store.folders import REPORT, find_run, subruns
from pytest_arena.store.identity import describe
from pytest_arena.store.journal import JOURNAL, read_journal
from pytest_arena.store.migrations.format_1 import split
from pytest_arena.store.run import Run

#: The keys under which reports list the ids that passed, and those that did not.
_ID_LISTS = (
    (("question_ids_passed",), ("question_ids_failed",)),
    (("total_resolved_ids",), ("total_unresolved_ids", "total_emptypatch_ids")),
)


def open_run(path: Path, domain: Domain | None = None, *names: str) -> Run:
    """`path` is a run folder or its report. `names` pick one out of a folder of several."""
    if not path.exists():
        raise ArenaError(
            f"There is no run at {display_path(path)}. Name a run folder or its {REPORT}."
        )
    folder = path if path.is_dir() else path.parent
    if path != folder and path.name not in (REPORT, JOURNAL, PREDICTIONS):
        return _from_report(path)
    folder = find_run(folder, names)
    if (folder / JOURNAL).exists() and (run := read_journal(folder / JOURNAL)).header:
        return run
    if (folder / PREDICTIONS).exists():
        if domain is not None:
            return from_predictions(folder, domain)
        for name in _likely_domains(folder):
            try:
                return from_predictions(folder, registry.default_domain(name))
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


def from_predictions(folder: Path, domain: Domain) -> Run:
    """A run that has no journal. A row without a prediction is an invalid answer."""
    file = folder / PREDICTIONS
    rows = domain.restore(folder)
    dataset = {"path": display_path(file), "sha256": sha256(file), "demo": False}
    agent = {"kind": "unknown", "name": "unknown"}
    run = Run(describe(domain) | {"dataset": dataset, "agent": agent})
    for position, (sample, record) in enumerate(rows):
        run.add_sample(sample, position, sample.fingerprint() if sample.inputs else "")
        run.selected.add(Trial(sample.id))
        record = record or Record(outcome="invalid", message="answered nothing")
        for event in events_of(record, sample, domain):
            run.add(Trial(sample.id), event)
    return run


def events_of(record: Record, sample: Sample, domain: Domain) -> list[Event]:
    """What a journal would have held of a record that `Domain.restore` gave."""
    kept = []
    if domain.answer_checkpoint and record.prediction:
        kept.append(Call(CHECKPOINT + domain.answer_checkpoint, Answer(record.prediction)))
    if record.outcome == "not_run":
        return [*kept]
    return [*kept, *split(record.assign(sample, Trial(sample.id)), kept, describe(domain))]


def changed_samples(run: Run, samples: Iterable[tuple[Sample, str]]) -> list[str]:
    """Of these samples, each with its fingerprint, the ids that `run` knows with other content."""
    changed = []
    for sample, fingerprint in samples:
        if (known := run.samples.get(sample.id)) is not None:
            pair = (run.fingerprints[sample.id], fingerprint)
            if not all(pair):  # the labels may still show it
                pair = (fold(known.label), fold(sample.label))
            if all(pair) and pair[0] != pair[1]:
                changed.append(sample.id)
    return changed


def has_same_inputs(run: Run, sample: Sample) -> bool:
    """Whether a sample's inputs are those that a run stored, whatever became of its label."""
    label = run.samples[sample.id].label
    as_labelled_then = sample if label == mask(sample.label) else replace(sample, label=label)
    return run.fingerprints[sample.id] in ("", as_labelled_then.fingerprint())


def _likely_domains(folder: Path) -> list[str]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return [str(json.loads(read_text(folder / REPORT))["domain"])]
    return list(registry.BENCHMARKS)


def _from_report(path: Path) -> Run:
    """A report alone serves as a baseline, if it tells each sample's score."""
    try:
        report = json.loads(read_text(path))
        scores = scores_in(report)
        kept = ("domain", "score_key", "complete", "dataset", "samples_sha256")
        header = {key: report.get(key) for key in kept}
        header |= {
            key: dict(report.get(key, {})) for key in ("agent", "result_settings", "scorers")
        }
        header |= judged_by(report)
        run = Run(header | {"scale": report.get("scale", 1.0), "settings": {}})
        clusters = clusters_in(report)
        errored = set(report.get("question_ids_errored", ()))
        for position, (key, score) in enumerate(scores.items()):
            run.add_sample(Sample(id=key, cluster=clusters.get(key, "")), position, "")
            outcome: Outcome = "error" if key in errored else "passed" if score == 1 else "wrong"
            for name, values in report.get("sample_metrics", {}).items():
                if key in values:
                    run.add(Trial(key), Scored(name, Score(float(values[key]), values[key] >= 1)))
            run.add(Trial(key), Record(outcome=outcome, score=float(score), sample_id=key))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ArenaError(
            f"{display_path(path)} does not tell each sample's score. Name the run's whole folder."
        ) from None
    return run


def judged_by(report: Json) -> Json:
    """What a report tells of its header, for checking that like is compared with like."""
    about = report["run"] if isinstance(report.get("run"), dict) else {}
    part = report["partial"] if isinstance(report.get("partial"), str) else ""
    selection = {"left_out": bool(part), "left_out_by": part}
    if "picked_by_results" in about:
        selection["by_results"] = about["picked_by_results"]
    return {"selection": selection, **about.get("scoring", {})}


def clusters_in(report: Json) -> dict[str, str]:
    """A user's domain may have a key of this name, which then holds something else."""
    found = report.get("clusters")
    listed = found.items() if isinstance(found, dict) else ()
    return {key: cluster for key, cluster in listed if isinstance(cluster, str)}


def scores_in(report: Json) -> dict[str, float]:
    """Each sample's score. Raises `LookupError` if the report does not tell them."""
    if scores := report.get("sample_scores"):
        return dict(scores)
    # HyperAgents' id lists leave partial credit out.
    if "points_percentage" not in report or "format_version" in report:
        for passed, failed in _ID_LISTS:
            if passed[0] in report:
                return {
                    str(key): score
                    for lists, score in ((passed, 1.0), (failed, 0.0))
                    for name in lists
                    for key in report.get(name, ())
                }
    raise LookupError
