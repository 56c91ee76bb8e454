"""Setting runs side by side: only like may be compared with like."""

from collections.abc import Iterable, Iterator
from itertools import chain

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.masking import mask
from pytest_arena.core.records import Json, Sample
from pytest_arena.core.text import count, first_few
from pytest_arena.store.identity import changed_scoring
from pytest_arena.store.run import Run
from pytest_arena.store.stored import changed_samples

#: pytest's options that pick samples by how they did before.
BY_RESULTS = ("--lf", "--sw")
_SCORE_AGAIN = "Score the older run's answers again with --arena-answers, and compare that run."


def is_picked_by_results(header: Json) -> bool:
    """Samples that failed by bad luck do better next time, so such a run shows nothing."""
    chosen = header.get("selection", {})
    pickers = chosen.get("left_out_by", "") if chosen.get("left_out") else ""
    return bool(chosen.get("by_results", any(option in pickers for option in BY_RESULTS)))


def require_comparable(old: Run, new: Run, names: str) -> None:
    """`names` says which two runs these are, for the message."""
    if is_picked_by_results(old.header) or is_picked_by_results(new.header):
        raise ArenaError(
            f"{names} cannot be compared, since --lf or --sw picked the samples of one by their "
            "earlier results. Resume it without that option."
        )
    require_same_data(old, new, names)
    found = list(chain(*changed_scoring(old.header, new.header).values()))
    columns = {*old.header.get("label_columns", ()), *new.header.get("label_columns", ())}
    columns -= {run.header["agent"].get("column") for run in (old, new)}
    if edited := list(edited_rows(old, new.samples.values(), columns)):
        found.append(f"label columns of {count(len(edited), 'sample')} ({first_few(edited)})")
    if found:
        raise ArenaError(
            f"{names} were scored differently, by the {'; '.join(found)}. {_SCORE_AGAIN}"
        )


def require_same_data(old: Run, new: Run, names: str) -> None:
    domains = (old.header["domain"], new.header["domain"])
    if all(domains) and domains[0] != domains[1]:
        raise ArenaError(f"{names} are of different domains: {domains[0]} and {domains[1]}.")
    advice = "Run both agents on the same dataset."
    shared = [key for key in new.samples if key in old.samples]
    if not shared:
        raise ArenaError(f"{names} are on different data: they have no sample in common. {advice}")
    if changed := changed_samples(old, ((new.samples[k], new.fingerprints[k]) for k in shared)):
        raise ArenaError(
            f"{names} are on different data: {count(len(changed), 'sample')} changed in inputs "
            f"or label ({first_few(changed)}). {advice} If only labels changed: {_SCORE_AGAIN}"
        )
    has_no_rows = not (old.samples[shared[0]].row and new.samples[shared[0]].row)
    if has_no_rows and is_on_other_table(old.header, new.header):
        raise ArenaError(
            f"{names} are on different dataset files. {advice} "
            "Whole run folders, unlike reports, can be compared on the samples that they share."
        )


def is_on_other_table(old: Json, new: Json) -> bool:
    """A report alone has no samples to check, but it may have a digest of them or of their file."""
    samples, labels = (
        [h.get(key) for h in (old, new)] for key in ("samples_sha256", "labels_sha256")
    )
    if not all(samples):
        samples = [(header.get("dataset") or {}).get("sha256") for header in (old, new)]
    return any(all(pair) and pair[0] != pair[1] for pair in (samples, labels))


def edited_rows(
    run: Run, samples: Iterable[Sample], columns: Iterable[str] | None = None
) -> Iterator[str]:
    """The samples of which a cell, in these columns or in any, is not as a run stored it."""
    for sample in samples:
        stored = run.samples[sample.id].row if sample.id in run.samples else {}
        for column in stored if columns is None else columns:
            was, now = stored.get(column), sample.row.get(column)
            if was != now and None not in (was, now) and mask(was) != mask(now):
                yield sample.id
                break
