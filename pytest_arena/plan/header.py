"""What a run's journal is told of its plan."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path, json_digest, relative
from pytest_arena.core.gates import expand_gates
from pytest_arena.core.records import Trial
from pytest_arena.core.text import as_text
from pytest_arena.domains.base import Domain
from pytest_arena.models.secrets import public_url
from pytest_arena.plan.plan import Plan
from pytest_arena.plan.sampling import first_samples
from pytest_arena.store.header import (
    Dataset,
    Entry,
    GateRules,
    Header,
    Selection,
    ShardInfo,
    Staged,
)
from pytest_arena.store.identity import header_of
from pytest_arena.suites.values import to_json
from pytest_arena.usercode.importing import digests


def header_for(plan: Plan, folder: Path) -> Header:
    settings, suite = plan.settings, plan.suite
    gates = expand_gates(
        suite.gates, settings.min_score, settings.max_drop, has_baseline=bool(settings.baseline)
    )
    header = header_of(plan.domain).replace(
        **msgspec.structs.asdict(plan.setup),
        suite=plan.name,
        settings=to_json(plan.domain.settings, folder),
        dataset=_dataset(plan),
        samples_sha256=plan.data_digest,
        input_columns=plan.input_columns,
        task_columns=plan.task_columns,
        label_columns=plan.label_columns,
        expected_columns=[name for each in plan.suite.scorers for name in each.hidden_columns],
        labels_sha256=plan.labels_digest if plan.label_columns else None,
        images=plan.images,
        selection=_selection(plan),
        gates=gates,
        rules=GateRules(
            max_errors=settings.max_errors,
            early_stop=settings.early_stop,
            strict=settings.strict,
        ),
        slices=suite.slices,
        exempt=_exempt(plan),
        within_items=bool(plan.fixtures.within),
        versus={name: display_path(other.path) for name, other in plan.versus.items()},
        depends=plan.dependencies.now({}),
        entry=Entry(plan.entry, plan.owner, list(suite.among)) if plan.entry else None,
        entry_digests=plan.entry_digests,
    )
    if settings.baseline and (file := plan.test_file or suite.file):
        header.origin = relative(file, settings.baseline.parent)
    if settings.update_baseline and settings.baseline:
        header = header.as_new_baseline(is_file=not plan.suite.follows_latest)
    if settings.base_url:
        header.settings["base_url"] = public_url(settings.base_url)
    if settings.staged:
        size = len({trial.sample_id for trial in plan.trials})
        usual = None if settings.sample else plan.domain.facts.staged_fraction
        header.staged = Staged(size, float(usual or size / len(plan.samples)))
    try:
        return header.masked()
    except msgspec.ValidationError as error:
        raise ArenaError(
            f"The domain {plan.domain.name} has a value of the wrong type: {error}. Correct it."
        ) from None


def shard_info(plan: Plan, picked: Sequence[Trial], folder: Path, runs: list[str]) -> ShardInfo:
    """What a merge needs to know. `picked` is what pytest left of the whole run."""
    assert plan.shard
    cells = [(sample.cluster, sample.group, dict(sample.row)) for sample in plan.samples.values()]
    return ShardInfo(
        index=plan.shard.number,
        count=plan.shard.among,
        folder=relative(folder, Path.cwd()),
        cells_sha256=json_digest(cells),
        trials_sha256=json_digest(plan.trials),
        picked_sha256=json_digest(picked),
        test=digests(str(plan.test_file)) if plan.test_file else None,
        runs=runs,
        trials=len(plan.share.intersection(picked)),
    )


def _selection(plan: Plan) -> Selection:
    settings, samples = plan.settings, list(plan.samples.values())
    limits = ["staged"] if settings.staged else []
    if settings.num_samples > 0:
        limits.append(f"num_samples is {settings.num_samples}")
    if settings.sample:
        limits.append(f"sample is {settings.sample}, with seed {settings.seed}")
    # A domain that picks them in its own way, as a game does, answers for their being fair.
    takes_top = type(plan.domain).first is Domain.first
    first_rows = takes_top and len(first_samples(plan.suite, samples)) < len(samples)
    return Selection(available=len(samples), limited_by=limits, first_rows=first_rows)


def _exempt(plan: Plan) -> dict[str, list[str]]:
    some = set[str]().union(*(scorer.exempt for scorer in plan.scorers))
    return {key: [s.name for s in plan.scorers if key in s.exempt] for key in sorted(some)}


def _dataset(plan: Plan) -> Dataset:
    source = plan.domain.source()
    path = None if source.path is None else display_path(source.path)
    digest = plan.file_digest.result() if plan.file_digest else plan.data_digest
    return Dataset(path, digest, bool(source.demo), as_text(source.note))
