"""The tables of a summary: metrics, slices and labels."""

from collections.abc import Collection, Mapping

from pytest_arena.analysis.report import Change, Measure, Report
from pytest_arena.core.text import one_line

#: A row of headings, then the rows.
Table = list[tuple[str, ...]]
_MAX_ROWS = 12
_MAX_NAME = 30


def digits_for(scale: float) -> int:
    return 3 if scale == 1 else 1


def tables_of(report: Report) -> list[Table]:
    changes = report.comparison or {"metrics": {}, "slices": {}}
    tables = [_measures("metric", _metrics(report), changes["metrics"], 1)]
    for column, parts in report.slices.items():
        compared = changes["slices"].get(column, {})
        names = list(parts)
        if len(names) > _MAX_ROWS:  # those that need a look come first
            verdicts = {name: compared.get(name, {}).get("verdict") for name in names}
            names.sort(key=lambda name: (verdicts[name] != "worse", parts[name]["score"] or 0))
        table = _measures(column, {name: parts[name] for name in names}, compared, report.scale)
        tables.append(_shortened(table, "with higher scores"))
    return [table for table in (*tables, _labels(report)) if len(table) > 1]


def comparison_tables(comparison: Change, scale: float) -> list[Table]:
    """Each metric and slice of two runs."""
    groups = [("metric", comparison["metrics"], 1.0)]
    groups += [(column, parts, scale) for column, parts in comparison["slices"].items()]
    return [
        [
            (one_line(title, _MAX_NAME), "old", "new", "change", "p"),
            *(_compared(name, found, digits_for(scale)) for name, found in members.items()),
        ]
        for title, members, scale in groups
        if members
    ]


def _compared(name: str, found: Change, digits: int) -> tuple[str, ...]:
    scores = (f"{score:.{digits}f}" for score in (found["old_score"], found["new_score"]))
    return (one_line(name, _MAX_NAME), *scores, _change(found, digits), f"{found['p_value']:.3g}")


def listed_metrics(names: Collection[str]) -> list[str]:
    """Of pass@k and pass^k, only those for one try and for all."""
    tries = {n: int(n[5:]) for n in names if n[:5] in ("pass@", "pass^") and n[5:].isdecimal()}
    most = max(tries.values(), default=0)
    return [name for name in names if name == "pass@1" or tries.get(name, most) == most]


def without_empty_columns(table: Table) -> Table:
    filled = [column for column in zip(*table, strict=True) if any(column[1:])]
    return list(zip(*filled, strict=True))


def _metrics(report: Report) -> dict[str, Measure]:
    listed, wanted = {}, listed_metrics(report.metrics)
    for name, found in report.metrics.items():
        if name in wanted:
            listed[name] = found
        fields = sorted(found.get("fields", {}).items(), key=lambda field: field[1]["score"] or 0)
        listed |= {f"{name}: {field}": each for field, each in fields[:_MAX_ROWS]}
    return listed


def _measures(
    title: str, members: Mapping[str, Measure], changes: Mapping[str, Change], scale: float
) -> Table:
    digits = digits_for(scale)
    table: Table = [(one_line(title, _MAX_NAME), "score", "95% interval", "n", "errors", "change")]
    for name, found in members.items():
        low, high = found["confidence_interval"]
        table.append(
            (
                one_line(name, _MAX_NAME) + (" (advisory)" if found.get("advisory") else ""),
                f"{found['score']:.{digits}f}" if found["n"] else "none",
                f"{low:.{digits}f} to {high:.{digits}f}" if found["n"] else "",
                f"{found['n']:,}",
                f"{found['errors']:,}" if found["errors"] else "",
                _change(changes[name], digits) if "delta" in changes.get(name, ()) else "",
            )
        )
    return without_empty_columns(table)


def _change(found: Change, digits: int) -> str:
    return f"{found['delta']:+.{digits}f} {found['verdict']}"


def _labels(report: Report) -> Table:
    labels = report.figures.get("accuracy_by_ground_truth", {})
    rows = [
        (
            one_line(label, _MAX_NAME),
            f"{n['precision']:.3f}",
            f"{n['recall']:.3f}",
            f"{n['correct']}/{n['total']}",
        )
        for label, n in sorted(labels.items(), key=lambda entry: -entry[1]["total"])
    ]
    return _shortened([("label", "precision", "recall", "right"), *rows])


def _shortened(table: Table, rest: str = "") -> Table:
    if (more := len(table) - 1 - _MAX_ROWS) <= 0:
        return table
    return [
        *table[: 1 + _MAX_ROWS],
        (f"and {more:,} more {rest}".strip(), *[""] * (len(table[0]) - 1)),
    ]
