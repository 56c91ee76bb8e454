"""Finding the shards of a run, holding them against each other, and joining their journals."""

import shutil
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path
from pytest_arena.core.records import Json, Usage, total
from pytest_arena.core.text import count, first_few, one_line, safe_name
from pytest_arena.store.events import Caution, Scored
from pytest_arena.store.folders import RESCORED, runs_at, subruns
from pytest_arena.store.identity import asking, changed_dependencies, changes, judging, scoring
from pytest_arena.store.journal import JOURNAL, LOCK, Journal, bare_records, read_journal
from pytest_arena.store.run import Run


class StoredShard(NamedTuple):
    folder: Path
    run: Run

    @property
    def about(self) -> Json:
        return dict(self.run.header["shard"])

    def __str__(self) -> str:
        return display_path(self.folder)


def read_shards(paths: Sequence[Path]) -> dict[str, list[StoredShard]]:
    """All the shards of each run, in order, by its name. Anything short of that is refused."""
    runs: dict[str, list[StoredShard]] = {}
    for path in paths:
        if not (folders := runs_at(path, "**")):
            raise ArenaError(
                f"There is no run at {display_path(path)}. Name each shard's folder, which has "
                f"a {JOURNAL} in it or below it."
            )
        for folder in folders:
            shard = StoredShard(folder, read_journal(folder / JOURNAL))
            if not shard.run.header:
                raise ArenaError(f"{shard} is unfinished: its journal is empty. Resume it.")
            if "shard" not in shard.run.header:
                raise ArenaError(f"{shard} is no shard. Merge only runs made with --arena-shard.")
            runs.setdefault(shard.run.header["suite"], []).append(shard)
    for name, shards in runs.items():
        shards.sort(key=lambda shard: shard.about["index"])
        _require_all(name, shards)
        for shard in shards:
            _require_finished(shard)
            _require_alike(shards[0], shard, shards)
            if lacking := [other for other in shard.about["runs"] if other not in runs]:
                raise ArenaError(
                    f"The shards of {first_few(lacking)} are missing, which ran together with "
                    f"{name}. Name each shard's whole folder."
                )
        _require_apart(shards)
    if len(counts := {len(shards) for shards in runs.values()}) > 1:
        raise ArenaError(_of_several_counts(counts))
    for name, shard in product(runs, chain(*runs.values())):  # a resume with -k left it out
        shard.run.header.get("skipped_suites", {}).pop(name, None)
    return dict(sorted(runs.items()))


def places_in(top: Path, runs: dict[str, list[StoredShard]]) -> dict[str, Path]:
    """Each run's folder, as the unsharded run would have laid them out."""
    headers = {name: shards[0].run.header for name, shards in runs.items()}
    entries = {name: h.get("entry", {"of": name, "name": ""}) for name, h in headers.items()}
    suites = {entry["of"] for name, entry in entries.items() if not headers[name]["marked"]}
    return {
        name: top.joinpath(
            "" if suites == {entry["of"]} else safe_name(entry["of"]),
            entry["name"] and safe_name(entry["name"]),
        )
        for name, entry in entries.items()
    }


def join(shards: Sequence[StoredShard], folder: Path, run_id: str, settings: Json) -> Run:
    """Write the journal of the whole run. `settings` have their paths from `folder`."""
    for shard in shards:  # what the agent and the domain wrote
        others = {run.relative_to(shard.folder).parts[0] for run in subruns(shard.folder)}
        ours = shutil.ignore_patterns(JOURNAL, LOCK, RESCORED, "*.xml", *others)
        shutil.copytree(
            shard.folder,
            folder,
            symlinks=True,
            ignore=lambda at, names: ours(at, names) if Path(at) == shard.folder else (),  # noqa: B023
            dirs_exist_ok=True,
        )
    runs = [shard.run for shard in shards]
    with closing(Journal(folder)) as journal:
        journal.start(_header(runs, run_id) | {"settings": settings})
        holders = {key: run for run in runs for key in run.samples}
        for key, run in sorted(holders.items(), key=lambda pair: pair[1].positions[pair[0]]):
            journal.add_sample(run.samples[key], run.positions[key], run.fingerprints[key])
        selected = [trial for run in runs for trial in run.selected if trial.sample_id in holders]
        journal.select(sorted(selected, key=lambda t: (journal.run.positions[t.sample_id], t)))
        for shard in shards:
            _copy_trials(shard, journal)
        if len(commits := {run.header["run"]["commit"] for run in runs} - {None}) > 1:
            text = (
                f"the shards ran on different commits: {first_few(c[:10] for c in sorted(commits))}"
            )
            journal.add(selected[0], Caution(text))
        return journal.run


def _copy_trials(shard: StoredShard, journal: Journal) -> None:
    run, records = shard.run, bare_records(shard.folder / JOURNAL)
    for trial in (trial for trial in sorted(run.selected) if trial.sample_id in run.samples):
        for call in run.calls.get(trial, ()):
            journal.add(trial, call)
        for name, score in run.scores.get(trial, {}).items():
            journal.add(trial, Scored(name, score))
        if trial in run.records:
            journal.add(trial, replace(records[trial], prediction=run.records[trial].prediction))
        if trial in run.skipped:
            journal.skip(trial)
    for text in run.cautions:
        journal.add(journal.run.order[0], Caution(text))
    for role, usage in run.abandoned.items():
        journal.write_off(role, usage)


def _header(runs: Sequence[Run], run_id: str) -> Json:
    headers = [run.header for run in runs]
    header = {key: value for key, value in headers[0].items() if key != "shard"}
    starts = [each["run"] for each in headers]
    header["run"] = starts[0] | {"id": run_id, "started": min(s["started"] for s in starts)}
    if len({start["commit"] for start in starts}) > 1:
        header["run"] |= {"commit": None, "dirty": None}
    elif any(start["dirty"] for start in starts):
        header["run"]["dirty"] = True
    if mixed := {c: None for each in headers for c in each["agent"].get("changed_on_resume", ())}:
        header["agent"] = header["agent"] | {"changed_on_resume": list(mixed)}
    chosen = [each["selection"] for each in headers]
    left_out = {"left_out": sum(each["left_out"] for each in chosen)}
    header["selection"] = max(chosen, key=lambda each: each["left_out"]) | left_out
    if skipped := {k: v for each in headers for k, v in each.get("skipped_suites", {}).items()}:
        header["skipped_suites"] = skipped
    for each in headers[1:] if "depends" in header else ():
        header["depends"] = {k: v | each["depends"][k] for k, v in header["depends"].items()}
    if header.get("baseline", {}).get("scored_again"):
        header["baseline"] = _joined([each["baseline"] for each in headers])
    return header


def _joined(parts: Sequence[Json]) -> Json:
    """Each shard has scored its own share of the baseline again."""

    def union(tables: Iterable[Json]) -> Json:
        return {key: value for table in tables for key, value in table.items()}

    names = union(part["metrics"] for part in parts)
    return union(parts) | {
        "scores": union(part["scores"] for part in parts),
        "trials": union(part["trials"] for part in parts),
        "metrics": {name: union(part["metrics"].get(name, {}) for part in parts) for name in names},
        "errors": sum(part["errors"] for part in parts),
        "usage": total(Usage(**part["usage"]) for part in parts)._asdict(),
    }


def _require_all(name: str, shards: Sequence[StoredShard]) -> None:
    if len(counts := {shard.about["count"] for shard in shards}) > 1:
        raise ArenaError(_of_several_counts(counts))
    among, found = counts.pop(), dict[int, StoredShard]()
    for shard in shards:
        if (first := found.setdefault(shard.about["index"], shard)) is not shard:
            raise ArenaError(
                f"Shard {shard.about['index']}/{among} of {name} is repeated: {first} and {shard}. "
                "Name each shard once."
            )
    if missing := [f"{index}/{among}" for index in range(1, among + 1) if index not in found]:
        raise ArenaError(
            f"{name} is missing {count(len(missing), 'shard')}: {first_few(missing)}. Name every "
            "shard's folder, and see that none of them skipped it or left it out."
        )


def _of_several_counts(counts: set[int]) -> str:
    sizes = " and ".join(map(str, sorted(counts)))
    return f"These are shards of different runs, of {sizes} shards. Name those of one run."


def _require_finished(shard: StoredShard) -> None:
    run = shard.run
    # The header's count holds even if a damaged line was taken out.
    done = sum(trial in run.skipped or run.result(trial) is not None for trial in run.order)
    left = max(len(run.trials()) - len(run.results()), shard.about["trials"] - done)
    if left or run.items is None:
        why = f"{count(left, 'trial')} not run" if left else "it was killed, or is still running"
        raise ArenaError(
            f"{shard} is unfinished: {why}. Run that shard's command again, with --resume_from."
        )


def _require_alike(first: StoredShard, other: StoredShard, shards: Sequence[StoredShard]) -> None:
    old, new = first.run.header, other.run.header
    found = changes(_identity(old), _identity(new))
    # -k and the like make no difference where every trial ran all the same.
    is_part = any(shard.run.header["selection"]["left_out"] for shard in shards)
    before, after = _contents(old, is_part), _contents(new, is_part)
    found += [name for name in before if before[name] != after[name]]
    # Each job may have a server and variables of its own.
    changed = chain(*changed_dependencies(old, new).values())
    found += [name for name in changed if "'s file " in name and not name.endswith(".env")]
    if found:
        raise ArenaError(
            f"{first} and {other} are not shards of one run, because this differs: "
            f"{'; '.join(f'the {each}' for each in found)}. "
            "Run every shard on the same code and data, with the same options."
        )


def _identity(header: Json) -> Json:
    scorers = {f"scorer {name}'s code": about for name, about in header.get("scorers", {}).items()}
    return {
        **asking(header),
        **scoring(header),
        **judging(header),
        **scorers,
        **{f"setting {key}": value for key, value in header["gate"].items()},
        "seed": header["settings"].get("seed", 0),
        "test's code": header["shard"]["test"],
        "version of pytest-arena": header["run"]["version"],
    }


def _contents(header: Json, is_part: bool) -> Json:
    """What is too long to be quoted."""
    shard, baseline = header["shard"], header.get("baseline", {})
    return {
        "data": (header["samples_sha256"], shard["cells_sha256"]),
        "selection of samples and repeats": shard["trials_sha256"],
        "selection by -k, -m or the like": is_part and shard["picked_sha256"],
        "gates": header["gates"],
        "slices": header["slices"],
        "baseline": baseline.get("sha256") or baseline | {"path": None},
        "list of entries": header.get("entry"),
    }


def _require_apart(shards: Sequence[StoredShard]) -> None:
    """Shards that were resumed on a changed selection may have kept what is now another's."""
    holders: dict[str, StoredShard] = {}
    for shard in shards:
        for key in shard.run.samples:
            if (first := holders.setdefault(key, shard)) is not shard:
                raise ArenaError(
                    f"Sample {one_line(key)} is repeated: {first} and {shard} both ran it. "
                    "Run them anew, with the same options."
                )
