"""What the page says about the run as a whole. Its size does not grow with the run's."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from math import log

from pytest_arena.analysis.gates import leaves_gates
from pytest_arena.analysis.report import LATER_KEYS, counts_by_kind, has_passed
from pytest_arena.core.records import Json, Record
from pytest_arena.core.text import first_few
from pytest_arena.domains.metrics import score_interval
from pytest_arena.domains.scored import ScoredTable
from pytest_arena.render.html.breakdown import metric_row
from pytest_arena.render.html.excerpts import Excerpter, short
from pytest_arena.render.summary import Summary, remarks_on
from pytest_arena.stats.intervals import mean

MAX_LABELS = 12
MAX_GROUPS = 30
_DISAGREEMENTS = 100
_SCORE_BINS = 10
_LATENCY_BINS = 24
_TEXT_LIMIT = 2_000
_ROOM = 20_000

#: Report keys that the page copies as they are.
_COPIED = (
    "independent_cases",
    "random_guess_accuracy",
    "majority_class_accuracy",
    "label_distribution_alignment",
    "usage",
    "judge",
    "judge_usage",
    "run",
    "swap",
    "agent",
    "dataset",
    "domain",
)
#: Those that it shows in some other way. Any further key is the domain's own.
_SHOWN = (
    *_COPIED,
    *("format_version", "suite", "complete", "score_key", "scale", "confidence_interval"),
    *("counts", "total", "total_correct", "gate", "comparison", "repeats", "staged", "stopped"),
    *("stopped_early", "result_settings", "samples_sha256", *LATER_KEYS),
    *("question_ids_passed", "question_ids_failed", "question_ids_errored", "sample_scores"),
)
#: These are charted if they have the usual shape. A user's domain may give them another.
_CHARTED = ("accuracy_by_ground_truth", "label_distribution", "confusion_matrix")


def suite_card(report: Json) -> Json:
    """A suite's entry in a list of several, from its `report.json`."""
    # An older report lacks the later keys, and there a user's domain may have its own instead.
    found: Json = _headline(report | {"exceptions": None}) | {"metrics": []}
    with suppress(LookupError, TypeError, AttributeError):
        found["metrics"] = [metric_row(report, name) for name in report["metrics"]]
    columns = report.get("comparison", {}).get("slices", {}).values()
    found["worse"] = sum(part.get("verdict") == "worse" for c in columns for part in c.values())
    return found | {"passed": has_passed(report), "undecided": leaves_gates(report)}


def skipped_suites(report: Json) -> Json:
    """Why each did not run, and whether that failed the run."""
    with suppress(LookupError, TypeError, AttributeError):
        listed = report["skipped_suites"].items()
        return {name: {"reason": why["reason"], "strict": why["strict"]} for name, why in listed}
    return {}


def _headline(report: Json) -> Json:
    """The score, the verdicts and what qualifies them."""
    counts = counts_by_kind(report)
    scored = sum(counts.values()) > counts["not_run"]
    found = {
        "suite": short(report["suite"], 200),
        "score_key": report["score_key"],
        "score": report[report["score_key"]] if scored else None,
        "scale": report["scale"],
        "counts": counts,
        "gate": report.get("gate"),
        "notices": _notices(report),
        "verdict": _own_verdict(report),
    }
    if (comparison := report.get("comparison")) and comparison["paired"]:
        sizes = {k: len(comparison[k]) for k in ("fixed", "broken", "only_in_old", "only_in_new")}
        primary = {k: v for k, v in comparison.items() if k not in ("metrics", "slices")}
        found["comparison"] = primary | sizes
    return found


def _own_verdict(report: Json) -> tuple[str, str] | None:
    """A dataset is fit to train on or it is not, whatever share of the checks it passes."""
    if report["domain"] != "selector_v1" or not (verdict := report.get("verdict")):
        return None
    tones = {"ready_for_training": "good", "not_ready": "bad"}
    return verdict, tones.get(verdict, "warning")


def overview(
    summary: Summary,
    header: Json,
    records: Sequence[Record],
    highlights: Sequence[str],
    *,
    interval: bool,
) -> Json:
    report, excerpt = summary.report, Excerpter(_TEXT_LIMIT)
    charted = {key: report[key] for key in _CHARTED if _is_table(report.get(key))}
    shown = {*_SHOWN, *charted, report["score_key"], *["verdict"] * bool(_own_verdict(report))}
    own = {
        key: value
        for key, value in summary.published.items()
        if key not in shown or value is not report.get(key)
    }
    found = _headline(report) | {key: excerpt(report.get(key), _ROOM) for key in _COPIED}
    if repeats := report.get("repeats"):
        found["repeats"] = {"count": repeats["count"], "unstable": len(repeats["unstable_ids"])}
    return found | {
        "interval": report["confidence_interval"] if interval and records else None,
        # Without a list of its own, a suite's gates fit in one line.
        "gates": report["gates"] if header.get("gates") else [],
        "scorers_decide": report["domain"] == ScoredTable.name and not header.get("marked"),
        "min_score": header["settings"].get("min_score"),
        "skipped_suites": list(skipped_suites(report).items()),
        "baseline_path": header.get("baseline", {}).get("path"),
        "sides": list(header.get("sides", {}).items()),
        "highlights": excerpt(highlights, _ROOM),
        "matrix": _matrix(charted),
        "distribution": _distribution(charted),
        "versus": list(report.get("versus", {}).items()),
        "calibration": [_calibration(*each) for each in report.get("calibration", {}).items()],
        "groups": _groups(records, report["scale"], interval),
        "scores": _score_histogram(records),
        "latencies": _latency_histogram(records),
        "own": {
            short(str(key)): excerpt(value, _ROOM // 5) for key, value in list(own.items())[:100]
        },
        "settings": excerpt(header["settings"], _ROOM),
    }


def _notices(report: Json) -> list[tuple[str, str, str]]:
    """Why the score is not to be taken at face value: a title, a sentence and a tone."""
    notices = []
    counts = report["counts"]
    total = sum(counts.values())
    finished = f"{total - counts['not_run']:,} of {total:,}"
    if isinstance(dropped := report.get("dropped"), dict) and "beaten_by" in dropped:
        text = "A race dropped it at a bad moment, so its score tends to be too low."
        notices.append(("Dropped", text, "warning"))
    elif report.get("stopped_early"):
        text = f"The gate was decided after {finished}. The score covers only those."
        notices.append(("Stopped early", text, "warning"))
    elif not report["complete"]:
        why = (
            f" Reason: {short(report['stopped'], 500).rstrip('.')}." if "stopped" in report else ""
        )
        text = f"{finished} finished, and the score covers only those.{why}"
        notices.append(("Incomplete", f"{text} Continue it with --resume_from.", "bad"))
    if isinstance(part := report.get("partial"), str):
        notices.append(("Partial", f"These results cover {part}.", "warning"))
    if report["dataset"]["demo"]:
        note = report["dataset"].get("note", "The score says nothing about real data.")
        notices.append(("Demo data", note, "warning"))
    if staged := report.get("staged"):
        text = (
            f"This is {staged['fraction']:.0%} of a full run. If the rest count as 0, the score "
            f"is {staged['scaled_score']:.3f}: a lower bound, not an estimate."
        )
        notices.append(("Staged", text, "warning"))
    if changes := report["agent"].get("changed_on_resume"):
        notices.append(
            ("Mixed", f"It was resumed after a change in the {first_few(changes)}.", "warning")
        )
    if raised := report.get("exceptions"):
        kinds = first_few(f"{times:,} {name}" for name, times in raised.items())
        notices.append(("Exceptions", f"These count as wrong answers: {kinds}.", "warning"))
    for topic, text in remarks_on(report.get("comparison", {})):
        notices.append((topic.capitalize(), f"{text[0].upper()}{text[1:]}.", "warning"))
    if isinstance(cautions := report.get("cautions"), list):
        notices += [("Caution", f"Note that {text}.", "warning") for text in cautions]
    return notices


def _calibration(name: str, found: Json) -> Json:
    listed = found["disagreements"]
    kept = [
        each | {key: short(each[key], 300) for key in ("id", "inputs", "answer", "reason")}
        for each in listed[:_DISAGREEMENTS]
    ]
    return found | {"name": short(name), "disagreements": kept, "more": len(listed) - len(kept)}


def _is_table(value: object) -> bool:
    """Numbers, by the name of their row and then of their column."""
    return isinstance(value, dict) and all(
        isinstance(name, str)
        and isinstance(row, dict)
        and all(isinstance(k, str) and isinstance(cell, int | float) for k, cell in row.items())
        for name, row in value.items()
    )


def _matrix(report: Json) -> Json | None:
    """The most common labels. Answers beyond them share a column, so that each row adds up."""
    if not (matrix := report.get("confusion_matrix")):
        return None
    sizes = Counter({label: sum(row.values()) for label, row in matrix.items()})
    labels = sorted(label for label, _ in sizes.most_common(MAX_LABELS))
    given: Counter[str] = Counter()
    for label in labels:
        given.update(matrix[label])
    failures = [name for name in ("(invalid)", "(error)") if given[name] and name not in labels]
    spare = [name for name, _ in (+given).most_common() if name not in (*labels, *failures)]
    answers = [*labels, *spare[: MAX_LABELS - len(labels)], *failures]
    rates = report.get("accuracy_by_ground_truth", {})
    rows = []
    for label in labels:
        cells = [matrix[label].get(answer, 0) for answer in answers]
        rows.append(
            {
                "label": short(label),
                "cells": cells,
                "other": sizes[label] - sum(cells),
                "precision": rates.get(label, {}).get("precision"),
                "recall": rates.get(label, {}).get("recall"),
            }
        )
    return {"answers": list(map(short, answers)), "rows": rows, "more": len(matrix) - len(labels)}


def _distribution(report: Json) -> Json | None:
    """Each common label's share of the right answers, if known, and of the agent's."""
    shares = report.get("label_distribution", {})
    truth, given = shares.get("ground_truth", {}), shares.get("prediction", {})
    names = list(truth | given)
    if not names:
        return None
    rows = [
        (short(name), truth.get(name, 0) if truth else None, given.get(name, 0))
        for name in sorted(names[:MAX_LABELS], key=lambda name: (name not in truth, name))
    ]
    return {"rows": rows, "more": len(names) - len(rows)}


def _groups(records: Sequence[Record], scale: float, interval: bool) -> Json | None:
    groups = defaultdict(list)
    for record in records:
        groups[record.group].append(record)
    if len(groups) < 2:
        return None
    largest = sorted(groups, key=lambda name: -len(groups[name]))[:MAX_GROUPS]
    rows = [
        {
            "name": short(name),
            "size": len(members),
            "score": mean([record.score for record in members]) * scale,
            "interval": [end * scale for end in score_interval(members)] if interval else None,
        }
        for name, members in groups.items()
        if name in largest
    ]
    return {"rows": rows, "more": len(groups) - len(rows)}


def _score_histogram(records: Sequence[Record]) -> Json | None:
    """Only for graded scores: the counts already tell the rest."""
    scores = [record.score for record in records]
    if set(scores) <= {0, 1}:
        return None
    low, high = min(0, *scores), max(1, *scores)
    return {"low": low, "high": high, "counts": _binned(scores, low, high, _SCORE_BINS)}


def _latency_histogram(records: Sequence[Record]) -> Json | None:
    """On a logarithmic axis, since a few slow calls would squeeze all others into one bin."""
    seconds = [record.seconds for record in records if record.seconds > 0]
    if len(set(seconds)) < 2:
        return None
    low, high = min(seconds), max(seconds)
    counts = _binned(list(map(log, seconds)), log(low), log(high), _LATENCY_BINS)
    return {"low": low, "high": high, "counts": counts}


def _binned(values: Sequence[float], low: float, high: float, bins: int) -> list[int]:
    counts = Counter(int((value - low) * bins / (high - low)) for value in values)
    counts[bins - 1] += counts[bins]  # the highest value closes the last bin
    return [counts[position] for position in range(bins)]
