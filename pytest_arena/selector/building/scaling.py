"""Growing source fixtures into a flat suite, with its manifest and its report."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

from pydantic import BaseModel

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path, sha256, write_json, write_text
from pytest_arena.core.records import Json
from pytest_arena.core.text import count, first_few
from pytest_arena.selector.building.variants import VARIANTS, make_variant
from pytest_arena.selector.candidates import replay
from pytest_arena.selector.fixtures import Fixture, fingerprint, fixture_files, load_fixtures
from pytest_arena.selector.jsonfiles import read_document
from pytest_arena.selector.markdown import FORMATS, escape, table, write_reports
from pytest_arena.selector.scoring import ContextMeter
from pytest_arena.selector.vocabulary import FORMAT_VERSION, GROUPS, MANIFEST
from pytest_arena.selector.wording import digest

_MAX_SOURCE_ID = 140  # leaves room for the variant's suffix


class _Entry(BaseModel):
    file: str
    sha256: str


class _Manifest(BaseModel):
    fixtures: list[_Entry]


def grow(sources: list[Fixture], target: int | None, seed: int) -> list[Fixture]:
    """Up to `target` fixtures. Every source is used once before any is used twice."""
    for source in sources:
        if source.variant_type != "base":
            raise ArenaError(
                f"{source.fixture_id} is already a {source.variant_type} variant. "
                "Scale the source fixtures, not a suite that was made from them."
            )
        if len(source.fixture_id.encode()) > _MAX_SOURCE_ID:
            raise ArenaError(f"Shorten the id {source.fixture_id} to {_MAX_SOURCE_ID} characters.")
    order = _across_categories(sources, seed)
    variants = (make_variant(source, kind, seed) for kind in VARIANTS for source in order)
    return [variant for variant in variants if variant][:target]


def _across_categories(sources: list[Fixture], seed: int) -> list[Fixture]:
    """A seeded order in which the categories take turns, so that a small suite has them all."""
    seen: Counter[str] = Counter()
    turns = {}
    for source in sorted(sources, key=lambda source: digest(seed, source.fixture_id)):
        seen[source.category] += 1
        turns[seen[source.category], source.category] = source
    return [turns[turn] for turn in sorted(turns)]


def scale(
    source: Path,
    suite_dir: Path,
    *,
    manifest: Path,
    report_dir: Path,
    target: int | None = None,
    seed: int = 0,
    formats: Collection[str] = FORMATS,
) -> tuple[list[Fixture], Json]:
    """Write the suite, the manifest and the dataset report; return the suite and the report."""
    sources = load_fixtures(source)
    _check_places(source, suite_dir, manifest, report_dir)
    suite = sorted(grow(sources, target, seed), key=lambda fixture: fixture.fixture_id.casefold())
    texts = {fixture.file_name: fixture.to_text() for fixture in suite}
    hashes = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in texts.items()}
    for path in _replaceable(suite_dir, manifest, hashes):
        path.unlink()
    for name, text in texts.items():
        write_text(suite_dir / name, text)
    entries = [
        {"fixture_id": fixture.fixture_id, "file": name, "sha256": hashes[name]}
        | {"category": fixture.category, **dict(sorted(fixture.metadata.items()))}
        for name, fixture in zip(texts, suite, strict=True)
    ]
    about = {"format_version": FORMAT_VERSION, "seed": seed, "target_fixtures": target}
    write_json(manifest, about | {"source_digest": fingerprint(sources), "fixtures": entries})
    report = about | _describe(sources, suite, target)
    write_reports(report_dir / "dataset_report", report, _markdown(report), formats)
    return suite, report


def _check_places(source: Path, suite_dir: Path, manifest: Path, report_dir: Path) -> None:
    folders = (source.resolve(), suite_dir.resolve())
    if source.resolve() == suite_dir.resolve():
        raise ArenaError(
            f"{display_path(source)} holds the sources. Write the suite to another folder."
        )
    if report_dir.resolve() in folders:
        raise ArenaError("A report among the fixtures would be read as one. Put it elsewhere.")
    if manifest.resolve().parent in folders and manifest.name != MANIFEST:
        raise ArenaError(
            f"{display_path(manifest)} would be read as a fixture. Name it {MANIFEST}."
        )


def _replaceable(suite_dir: Path, manifest: Path, new: dict[str, str]) -> list[Path]:
    """The files of an earlier run. Any other fixture there is the user's, and is refused."""
    old = read_document(_Manifest, manifest).fixtures if manifest.exists() else []
    ours = {(entry.file, entry.sha256) for entry in old} | set(new.items())
    present = fixture_files(suite_dir) if suite_dir.is_dir() else []
    if foreign := [path.name for path in present if (path.name, sha256(path)) not in ours]:
        raise ArenaError(
            f"{display_path(suite_dir)} holds files that were edited, or that "
            f"{display_path(manifest)} does not list: {first_few(foreign)}. "
            "Move them away, or write the suite to another folder."
        )
    return present


def _tally(names: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(names).items()))


def _describe(sources: list[Fixture], suite: list[Fixture], target: int | None) -> Json:
    groups = Counter(c.group for fixture in suite for c in replay(fixture.events))
    notices = [
        f"{source.fixture_id}: {notice}."
        for source in sources
        for notice in ContextMeter(source).notices(source.token_budget)
    ]
    shortfall = max(0, (target or 0) - len(suite))
    if shortfall:
        notices.append(
            f"{count(len(sources), 'source fixture')} can give only {len(suite)} distinct "
            f"fixtures, {shortfall} short of the target of {target}. Write more sources."
        )
    return {
        "source_fixtures": len(sources),
        "fixtures": len(suite),
        "families": len({fixture.family for fixture in suite}),
        "shortfall": shortfall,
        "variant_types": _tally(fixture.variant_type for fixture in suite),
        "categories": _tally(fixture.category for fixture in suite),
        "fixture_sources": _tally(fixture.metadata["fixture_source"] for fixture in suite),
        "groups": {group: groups[group] for group in GROUPS},
        "warnings": notices,
    }


def _markdown(report: Json) -> str:
    parts = [
        "# Selector v1 dataset",
        f"Fixtures: {report['fixtures']}. Families: {report['families']}. Seed: {report['seed']}.",
        "The variants of a family tell one story, so each family counts as one independent case.",
        *(f"**Warning:** {escape(notice)}" for notice in report["warnings"]),
        table(["Variant", "Fixtures"], report["variant_types"].items()),
        table(["Category", "Fixtures"], report["categories"].items()),
        table(["Origin", "Fixtures"], report["fixture_sources"].items()),
        table(["Group", "Candidates"], report["groups"].items()),
    ]
    return "\n\n".join(parts) + "\n"
