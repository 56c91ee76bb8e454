"""`index.html`: each suite's score over time. It has no script."""

from collections.abc import Callable, Iterator, Sequence
from math import ceil, floor, log10
from pathlib import Path
from urllib.parse import quote
from xml.etree.ElementTree import Element, tostring

from pytest_arena.analysis.history import Point, by_suite
from pytest_arena.analysis.listing import ListedRun
from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path, relative
from pytest_arena.core.text import count, printable
from pytest_arena.render.history import cells_of, remarks_on
from pytest_arena.render.html.page import write_static_page
from pytest_arena.store.folders import REPORT

INDEX = "index.html"
_TITLE = "History"
_TONES = {"better": "good", "worse": "bad"}
#: With more runs than this, the dots are small and the intervals merge into a band.
_CROWDED = 60
_DATES = 5

Child = Element | str | None


def write_history_page(outputs: Path, points: Sequence[Point], notices: Sequence[str]) -> None:
    path = outputs / INDEX
    if path.exists() and f"<title>{_TITLE} · pytest-arena".encode() not in path.read_bytes():
        raise ArenaError(f"{display_path(path)} is not ours, so it is left as it is. Move it away.")

    def link(run: ListedRun) -> str:
        page = run.folder / "report.html"
        target = relative(page if page.exists() else run.folder / REPORT, outputs)
        return quote(target, errors="surrogateescape")

    suites = by_suite(points)
    runs = len({point.run.id for point in points})
    main = _el(
        "main",
        _el(
            "header",
            _el("p.brand", "pytest-arena"),
            _el("h1", _TITLE),
            _el("p.quiet", f"{count(runs, 'run')} of {count(len(suites), 'suite')}"),
        ),
        *(_el("p.notice.warning", notice) for notice in notices),
        *(_suite(name, own, link) for name, own in suites.items()),
    )
    body = tostring(main, encoding="unicode", method="html")
    write_static_page(path, title=_TITLE, styles=("base", "history"), body=body)


def _suite(name: str, points: Sequence[Point], link: Callable[[ListedRun], str]) -> Element:
    legend = {"good": "significantly better", "bad": "significantly worse", "hollow": "partial"}
    columns = [*cells_of(points[0]), "notes"]
    table = _el(
        "table",
        _el("thead", _el("tr", *(_el("th", column, scope="col") for column in columns))),
        _el("tbody", *(_row(point, link(point.run)) for point in reversed(points))),
    )
    return _el(
        "section.card",
        _el("h2", name),
        _el("div.plot", _chart(points, link)) if any(point.run.size for point in points) else None,
        _el(
            "p.note",
            *(_el(f"span.outcome.{tone}", meaning) for tone, meaning in legend.items()),
            "Bars are 95% intervals. A line joins each run to the comparable one before it.",
        ),
        _el("div.scroller.bounded", table, tabindex="0"),
    )


def _row(point: Point, href: str) -> Element:
    run, *cells, verdict = cells_of(point).values()
    return _el(
        "tr",
        _el("td", _el("a", run, href=href)),
        *(_el("td", cell) for cell in cells),
        _el("td", _el(f"span.pill.{_TONES.get(verdict, 'neutral')}", verdict) if verdict else None),
        _el("td.quiet", "; ".join(remarks_on(point))),
    )


def _chart(points: Sequence[Point], link: Callable[[ListedRun], str]) -> Element:
    """Every coordinate is a percentage, so that the chart fits any width and its text stays."""
    scored = (point.run for point in points if point.run.size)
    ticks = _ticks(
        [x for run in scored for x in (run.score or 0, *(run.confidence_interval or ()))]
    )
    width = 100 / len(points)
    x = {point.run.folder: (position + 0.5) * width for position, point in enumerate(points)}

    def y(score: float | None) -> float:
        return 100 * (ticks[-1] - (score or 0)) / (ticks[-1] - ticks[0])

    def parts() -> Iterator[Element]:
        for tick in ticks:
            yield _el("line.grid", x1=0, x2=100, y1=y(tick), y2=y(tick))
            yield _el("text.score", f"{tick:g}", x="-8", y=y(tick))
        for position, point in enumerate(points):
            run, at = point.run, x[point.run.folder]
            if point.news:
                yield _el("line.divide", x1=at - width / 2, x2=at - width / 2, y1=0, y2=100)
            if position % ceil(len(points) / _DATES) == 0:
                yield _el("text", f"{run.started:%b} {run.started.day}", x=at, y=100, dy="20")
                yield _el("text", (run.commit or "")[:7], x=at, y=100, dy="35")
            if before := point.before:
                start = {"x1": x[before.folder], "y1": y(before.score)}
                yield _el(f"line.trend.{_tone(point)}", **start, x2=at, y2=y(run.score))
        for point in points:
            run, at = point.run, x[point.run.folder]
            if run.confidence_interval:
                low, high = map(y, run.confidence_interval)
                about = " · ".join(filter(None, [*cells_of(point).values(), *remarks_on(point)]))
                is_part = run.partial or not run.is_finished
                yield _el(
                    f"a.{_tone(point)}.hollow" if is_part else f"a.{_tone(point)}",
                    _el("title", about),
                    _el("rect", x=at - width / 2, y=0, width=width, height=100),
                    _el("line.interval", x1=at, x2=at, y1=low, y2=high),
                    _el("circle", cx=at, cy=y(run.score), r="4"),
                    href=link(run),
                    tabindex="-1",  # the table has the same links
                )

    label = {"aria-label": "The scores of the table below, oldest first"}
    return _el("svg.crowded" if len(points) > _CROWDED else "svg", *parts(), role="img", **label)


def _tone(point: Point) -> str:
    return _TONES.get(point.change.get("verdict", ""), "accent")


def _ticks(values: Sequence[float]) -> list[float]:
    """A few round numbers that enclose these values."""
    low, high = min(values), max(values)
    rough = max(high - low, 0.01) / 5
    step = next(s for n in (1, 2, 5, 10) if (s := n * 10.0 ** floor(log10(rough))) >= rough)
    last = ceil(round(high / step, 6))
    return [round(n * step, 6) for n in range(min(floor(low / step), last - 1), last + 1)]


def _el(selector: str, *children: Child, **attributes: str | float) -> Element:
    """`_el("p.note", "text")`. Text stays text, and a number is a percentage."""
    tag, *classes = selector.split(".")
    given = {k: v if isinstance(v, str) else f"{v:.5g}%" for k, v in attributes.items()}
    element = Element(tag, given | ({"class": " ".join(classes)} if classes else {}))
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = printable(child)
        elif child:
            element.text = printable(child)
    return element
