"""A suite's history as a table, for the terminal and for the page."""

from pytest_arena.analysis.history import Point
from pytest_arena.core.text import count
from pytest_arena.render.tables import digits_for


def cells_of(point: Point) -> dict[str, str]:
    """By column."""
    run, change, digits = point.run, point.change, digits_for(point.run.scale)
    commit = (run.commit or "")[:7]
    return {
        "run": run.id,
        "started (UTC)": f"{run.started:%Y-%m-%d %H:%M}",
        "commit": f"{commit}+" if run.dirty else commit,
        "score": "none" if run.score is None else f"{run.score:.{digits}f}",
        "95% interval": " to ".join(f"{end:.{digits}f}" for end in run.confidence_interval or ()),
        "change": f"{change['delta']:+.{digits}f}" if change else "",
        "verdict": change.get("verdict", ""),
    }


def remarks_on(point: Point) -> list[str]:
    run = point.run
    remarks = {
        point.news: point.news,
        "unfinished": not run.is_finished,
        f"partial: {run.partial}": run.partial,
        "gate failed": run.passed is False,
        count(run.errors, "error"): run.errors,
        f"no verdict: {point.doubt}": point.doubt,
    }
    return [remark for remark, holds in remarks.items() if holds]
