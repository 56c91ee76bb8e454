"""Setting runs side by side: only those on the same data may be compared or combined."""

from pytest_arena.errors import ArenaError
from pytest_arena.store.identity import changed_scorers, changes, scoring
from pytest_arena.store.run import Run
from pytest_arena.store.stored import changed_samples
from pytest_arena.text import count, first_few


def require_same_data(old: Run, new: Run, names: str) -> None:
    """`names` says which two runs these are, for the message."""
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
            f"or label ({first_few(changed)}). {advice}"
        )
    # A report alone has no samples to check, but it may have a digest of them or of their file.
    digests = [run.header.get("samples_sha256") for run in (old, new)]
    if not all(digests):
        digests = [(run.header.get("dataset") or {}).get("sha256") for run in (old, new)]
    has_no_rows = not (old.samples[shared[0]].row and new.samples[shared[0]].row)
    if has_no_rows and all(digests) and digests[0] != digests[1]:
        raise ArenaError(
            f"{names} are on different dataset files. {advice} "
            "Whole run folders, unlike reports, can be compared on the samples that they share."
        )


def also_changed(old: Run, new: Run) -> list[str]:
    """What differs besides the agent and bears on the scores, as far as both runs tell."""
    before, after = scoring(old.header), scoring(new.header)
    keys = [key for key in before if key in after and not key.startswith("domain")]
    found = changes({key: before[key] for key in keys}, {key: after[key] for key in keys})
    return found + changed_scorers(old.header, new.header)
