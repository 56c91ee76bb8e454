"""The reports that stand above the folders of a suite's entries."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import fsum
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from pytest_arena.analysis.gates import Finding, conjunction
from pytest_arena.analysis.ranking.leaderboard import build_leaderboard
from pytest_arena.analysis.report import FORMAT_VERSION, has_passed
from pytest_arena.core.files import write_json, write_text
from pytest_arena.core.records import Json
from pytest_arena.core.text import first_few
from pytest_arena.render.html.leaderboard import write_leaderboard_page
from pytest_arena.render.leaderboard_summary import closing_of, findings_of, table_of
from pytest_arena.render.markdown import comment
from pytest_arena.render.publishing import HTML, MARKDOWN, links_of
from pytest_arena.render.summary import ALSO_SPENT, Line, Summary
from pytest_arena.store.folders import REPORT
from pytest_arena.store.identity import changed_scoring
from pytest_arena.store.run import Run

_ERRORS = 3


class Published(NamedTuple):
    run: Run
    summary: Summary


def publish_leaderboard(folder: Path, entries: Mapping[str, Published]) -> Summary:
    """Entries that were last run before the suite became what the first has are left out."""
    header = next(iter(entries.values())).run.header
    stale = [name for name, each in entries.items() if _is_stale(each.run.header, header)]
    entries = {name: entries[name] for name in sorted(entries) if name not in stale}
    reports = {name: each.summary.report for name, each in entries.items()}
    report = {
        "format_version": FORMAT_VERSION,
        "domain": header["domain"],
        "suite": header["entry"]["of"],
        "complete": all(each["complete"] or "dropped" in each for each in reports.values()),
        **build_leaderboard({name: each.run for name, each in entries.items()}),
        "spent": fsum(each for own in reports.values() for each in _costs_in(own)),
        "dataset": header["dataset"],
        "run": min(
            (each.run.header["run"] for each in entries.values()), key=itemgetter("started")
        ),
    }
    for row in report["leaderboard"]:
        own = reports[row["name"]]
        row |= {"gate": own["gate"]} if "gate" in own else {}
        if not (own["complete"] or row["dropped"]):
            row["stopped"] = own.get("stopped", "it did not finish")
    report["cautions"] += _cautions(reports)
    if stale:
        report["cautions"].append(
            f"the suite has changed since {first_few(stale)} ran, which is left out"
        )
    if absent := [name for name in header["entry"]["among"] if name not in entries]:
        listed = len(header["entry"]["among"])
        report["partial"] = (
            f"{listed - len(absent)} of {listed} entries, without {first_few(absent)}"
        )
    if shard := next(iter(reports.values())).get("shard"):
        report["shard"] = shard
    if any("gate" in each for each in reports.values()):
        outdated = [n for n, each in entries.items() if _rules(each.run.header) != _rules(header)]
        outdated += [name for name in stale if name in header["entry"]["among"]]
        report["gate"] = _gate(reports, outdated, is_strict=header["gate"]["strict"])
    summary = Summary(
        report,
        report,
        findings_of(report),
        [table_of(report)],
        _errors(entries),
        closing_of(report),
    )
    write_json(folder / REPORT, report)
    each_passed = all(map(has_passed, reports.values()))
    passed = report["gate"]["passed"] if "gate" in report else each_passed
    write_text(folder / MARKDOWN, comment(summary, passed))
    runs = {name: each.run for name, each in entries.items()}
    write_leaderboard_page(folder / HTML, summary, runs, links_of(folder, report))
    return summary


def _is_stale(entry: Json, newest: Json) -> bool:
    """Whether the data, the scoring or the entry's own agent is no longer what it ran with."""
    if entry["samples_sha256"] != newest["samples_sha256"] or changed_scoring(entry, newest):
        return True
    was, now = (h.get("entry_digests", {}).get(entry["entry"]["name"]) for h in (entry, newest))
    return bool(was and now and was != now)


def _rules(header: Json) -> object:
    return header["gate"], header["gates"], header["settings"].get("baseline")


def _costs_in(report: Json) -> Iterator[float]:
    """Of the agent and the judge, whether or not a score rests on the calls."""
    for usage in (report["usage"], report.get("judge_usage", {})):
        for part in (usage, *(usage.get(key, {}) for key in ALSO_SPENT)):
            yield part.get("cost") or part.get("known_cost", 0)


def _gate(reports: Mapping[str, Json], outdated: Sequence[str], *, is_strict: bool) -> Json:
    """Gates hold for each entry. Those of a dropped one may be left open."""
    gates = {n: own["gate"] for n, own in reports.items() if "gate" in own and n not in outdated}
    passed = [name for name, gate in gates.items() if gate["passed"]]
    failed = {name: gate["reason"] for name, gate in gates.items() if gate["passed"] is False}
    findings: list[Finding] = [(False, f"{name}: {reason}") for name, reason in failed.items()]
    if outdated:
        text = f"the suite has changed since {first_few(outdated, 8)} ran. Resume with every entry"
        findings.append((False, text))
    if passed:
        findings.append((True, f"every gate holds for {first_few(passed, 8)}"))
    if undecided := [name for name, gate in gates.items() if gate["passed"] is None]:
        text = f"the race left those of {first_few(undecided, 8)} undecided"
        if is_strict:
            findings.append((False, f"a strict run must decide every gate, but {text}"))
        else:
            findings.append((True, text) if passed else (False, "no entry passed"))
    return conjunction(findings)


def _cautions(reports: Mapping[str, Json]) -> list[str]:
    """The entries' own, each said once."""
    whose = defaultdict(list)
    for name, report in reports.items():
        own = list(report.get("cautions", ()))
        if changes := report["agent"].get("changed_on_resume"):
            own.append(f"resumed after a change in the {first_few(changes)}")
        if report["dataset"]["demo"]:
            own.append(report["dataset"].get("note", "demo data"))
        own += [
            f"the scorer {scorer} failed at times, which scores 0"
            for scorer in report.get("scorers", ())
            if report["metrics"][scorer]["errors"] > report["counts"]["error"]
        ]
        for text in own:
            whose[text].append(name)
    return [
        text if len(names) == len(reports) else f"{first_few(names)}: {text}"
        for text, names in whose.items()
    ]


def _errors(entries: Mapping[str, Published]) -> list[Line]:
    """The first error of a few entries."""
    return [
        line._replace(text=f"{name}: {line.text}")
        for name, each in entries.items()
        for line in each.summary.examples
        if line.topic == "error"
    ][:_ERRORS]
