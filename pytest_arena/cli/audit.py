"""`arena audit`: check a dataset for leaks and shortcuts."""

import json
import shutil
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import click

from pytest_arena.data.audit import audit
from pytest_arena.data.audit_cases import Case, Finding
from pytest_arena.domains import registry
from pytest_arena.domains.base import Domain
from pytest_arena.domains.tabular import DEFAULT_DATA_DIR, TableDomain
from pytest_arena.errors import ArenaError
from pytest_arena.files import display_path
from pytest_arena.records import Json, Sample
from pytest_arena.suites import load_suite
from pytest_arena.suites.loading import find_suite_file
from pytest_arena.suites.values import RawValue
from pytest_arena.text import count, fold, printable

FORMAT_VERSION = 1

#: Each split's source, and its samples.
Splits = Mapping[str, tuple[Path | str, Sequence[Sample]]]


@click.command("audit")
@click.argument("domain")
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help=f"Where `arena curate` put the data.  [default: {DEFAULT_DATA_DIR}]",
)
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON, with every id.")
def command(domain: str, data_dir: Path | None, as_json: bool) -> None:
    """Check a dataset for leaks and shortcuts.

    DOMAIN is a domain's name, or a suite. This looks for content that is in more than one
    split, conflicting labels, imbalance, and a phrase or a length that predicts the label.
    Exits with 1 on a leak.
    """
    if registry.canonical(domain) not in registry.BENCHMARKS:
        domain = str(find_suite_file(domain, Path.cwd(), *Path.cwd().parents) or domain)
    built = _build(domain, data_dir)
    splits = ({} if _is_suite(domain) else _curated(built, data_dir)) or _own_samples(built)
    cases = [_case(split, sample) for split, (_, samples) in splits.items() for sample in samples]
    if not cases:
        raise ArenaError(f"{domain} has no samples to audit. Add rows to its dataset.")
    findings = audit(cases, built.sides)
    leak = any(finding.severity == "leak" for finding in findings)
    report: Json = {
        "format_version": FORMAT_VERSION,
        "domain": built.name,
        "splits": {
            split: {"path": display_path(source), "rows": len(samples)}
            for split, (source, samples) in splits.items()
        },
        "leak": leak,
        "findings": list(map(asdict, findings)),
    }
    click.echo(json.dumps(report, indent=2) if as_json else _summary(report["splits"], findings))
    raise SystemExit(int(leak))


def _is_suite(domain: str) -> bool:
    return domain.lower().endswith((".yaml", ".yml"))


def _build(domain: str, data_dir: Path | None) -> Domain:
    if _is_suite(domain):
        overrides = (
            {"data_dir": RawValue(str(data_dir), "--data-dir", Path.cwd())} if data_dir else {}
        )
        return load_suite(Path(domain), overrides).domain
    if domain in registry.GENERIC or (Path(domain).is_file() and not domain.endswith(".py")):
        raise ArenaError(
            "To audit your own table, name its suite file, which says what the columns are: "
            "arena audit evalsuites/NAME.yaml"
        )
    cls = registry.domain_class(domain)
    if registry.canonical(domain) in registry.BENCHMARKS and not issubclass(cls, TableDomain):
        raise ArenaError(f"{domain} has no table to audit. Name a domain such as search_arena.")
    return cls(cls.settings_class(domain=domain, data_dir=data_dir))


def _curated(domain: Domain, data_dir: Path | None) -> Splits:
    """Whichever splits exist; failing that, the table that they would be drawn from."""
    if not isinstance(domain, TableDomain):
        return {}
    for subsets in (
        {split: domain.facts.subset(split) for split in domain.facts.splits},
        {"all": ""},
    ):
        splits = {}
        for split, subset in subsets.items():
            files = domain.data_files(data_dir or DEFAULT_DATA_DIR, subset)
            if file := next(filter(Path.is_file, files), None):
                splits[split] = file, domain.read(file)
        if splits:
            return splits
    return {}


def _own_samples(domain: Domain) -> Splits:
    source = domain.source()
    if source.note:
        click.echo(printable(source.note), err=True)
    split = "demo" if source.demo else domain.settings.split or "dataset"
    return {split: (source.path or domain.name, list(domain.samples()))}


def _case(split: str, sample: Sample) -> Case:
    inputs = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in sample.inputs.items()
    }
    label = fold(sample.label)
    return Case(split=split, id=sample.id, inputs=inputs, label=label, cluster=sample.cluster)


def _summary(splits: Json, findings: Sequence[Finding]) -> str:
    width = max(40, min(shutil.get_terminal_size((100, 24)).columns, 100) - 6)
    lines = [
        printable(f"{split}: {count(about['rows'], 'row')} in {about['path']}")
        for split, about in splits.items()
    ]
    for finding in findings:
        leak = finding.severity == "leak"
        mark = click.style("LEAK", "red", bold=True) if leak else click.style("note", "yellow")
        text = textwrap.wrap(printable(finding.message), width, break_on_hyphens=False)
        lines += ["", f"{mark}  " + "\n      ".join(text)]
    if leaks := sum(finding.severity == "leak" for finding in findings):
        verdict = f"Found {count(leaks, 'leak')}. Fix the data before you trust a score on it."
    elif any(finding.kind == "not_checked" for finding in findings):
        verdict = "No leak found in what could be checked."
    elif len(splits) == 1:
        verdict = "No leak found. There is one split, so none were compared."
    else:
        verdict = "No leak found."
    return "\n".join([*lines, "", verdict])
