"""Setting runs side by side: only like may be compared with like."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import json_digest
from pytest_arena.core.masking import mask
from pytest_arena.core.records import Sample
from pytest_arena.core.text import count, first_few, fold
from pytest_arena.store.header import Header
from pytest_arena.store.identity import changed_scoring
from pytest_arena.store.run import Run

_SCORE_AGAIN = "Score the older run's answers again with --arena-answers, and compare that run."
_SAME_SCORER = "Have the tool score both alike, or pick one scorer with `arena import --scorer`."
_MOST_CHANGED = 0.2


def require_comparable(old: Run, new: Run, names: str) -> None:
    """`names` says which two runs these are, for the message."""
    if old.header.selection.by_results or new.header.selection.by_results:
        raise ArenaError(
            f"{names} cannot be compared, since --lf or --sw picked the samples of one by their "
            "earlier results. Resume it without that option."
        )
    tools = [run.header.imported.title if run.header.imported else "" for run in (old, new)]
    if old.has_answers and new.has_answers and tools[0] != tools[1]:
        makers = " and ".join(tool or "pytest-arena" for tool in tools)
        raise ArenaError(f"{names} were scored by different tools: {makers}. Name runs of one.")
    require_same_data(old, new, names)
    found = list(chain(*changed_scoring(old.header, new.header).values()))
    columns = {*old.header.label_columns, *new.header.label_columns}
    columns -= {run.header.agent.get("column") for run in (old, new)}
    if columns and (edited := list(_edited_between(old, new, columns))):
        found.append(f"label columns of {count(len(edited), 'sample')} ({first_few(edited)})")
    if found:
        fix = _SAME_SCORER if any(tools) else _SCORE_AGAIN
        raise ArenaError(f"{names} were scored differently, by the {'; '.join(found)}. {fix}")


def leave_out_changed(runs: Collection[Run]) -> list[str]:
    """Drop the few samples that other tools' runs know by one id, but with other content.

    Such a run cannot be scored again here. Where there are many, it is of other data.
    """
    if not all(run.header.imported for run in runs):
        return []
    digests = defaultdict(list)
    for run in runs:
        for key, digest in run.fingerprints.items():
            digests[key].append(digest)
    changed = [key for key, each in digests.items() if len(set(each)) > 1]
    if len(changed) > _MOST_CHANGED * sum(len(each) > 1 for each in digests.values()):
        return []
    for run in runs if changed else ():
        run.drop_samples(changed)
    return changed


def require_same_data(old: Run, new: Run, names: str) -> None:
    domains = (old.header.domain, new.header.domain)
    if all(domains) and domains[0] != domains[1]:
        raise ArenaError(f"{names} are of different domains: {domains[0]} and {domains[1]}.")
    advice = "Run both agents on the same dataset."
    shared = [key for key in new.samples if key in old.samples]
    if not shared:
        raise ArenaError(f"{names} are on different data: they have no sample in common. {advice}")
    if changed := changed_samples(old, ((new.samples[k], new.fingerprints[k]) for k in shared)):
        raise ArenaError(
            f"{names} are on different data: {count(len(changed), 'sample')} changed in inputs "
            f"or label ({first_few(changed)}). {advice}"
            + ("" if new.header.imported else f" If only labels changed: {_SCORE_AGAIN}")
        )
    has_no_rows = not (old.samples[shared[0]].row and new.samples[shared[0]].row)
    if has_no_rows and is_on_other_table(old.header, new.header):
        raise ArenaError(
            f"{names} are on different dataset files. {advice} "
            "Whole run folders, unlike reports, can be compared on the samples that they share."
        )


def is_on_other_table(old: Header, new: Header) -> bool:
    """A report alone has no samples to check, but it may have a digest of them or of their file."""
    samples = old.samples_sha256, new.samples_sha256
    if not all(samples):
        samples = old.dataset.sha256, new.dataset.sha256
    labels = old.labels_sha256, new.labels_sha256
    return any(was and now and was != now for was, now in (samples, labels))


def edited_rows(
    run: Run, samples: Iterable[Sample], columns: Iterable[str] | None = None
) -> Iterator[str]:
    """The samples of which a cell, in these columns or in any, is not as a run stored it."""
    for sample in samples:
        stored = run.samples[sample.id].row if sample.id in run.samples else {}
        digests = run.cell_digests.get(sample.id)
        for column in stored if columns is None else columns:
            was, now = stored.get(column), sample.row.get(column)
            if digests and now is not None:
                was, now = digests.get(column), cell_digest(now)
            if was != now and None not in (was, now) and mask(was) != mask(now):
                yield sample.id
                break


def cell_digest(text: str) -> str:
    """Baseline files hold these, so they must not move."""
    return json_digest(mask(text))[:8]


def _edited_between(old: Run, new: Run, columns: Collection[str]) -> Iterable[str]:
    if not new.cell_digests:
        return edited_rows(old, new.samples.values(), columns)
    if not old.cell_digests:
        return edited_rows(new, old.samples.values(), columns)
    pairs = ((key, old.cell_digests.get(key, {}), now) for key, now in new.cell_digests.items())
    return (key for key, was, now in pairs if any(was.get(c, now[c]) != now[c] for c in now))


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
