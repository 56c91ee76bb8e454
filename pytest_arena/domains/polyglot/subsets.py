"""The exercises that HyperAgents runs, and picking a subset from a folder."""

from collections.abc import Collection

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.text import count, did_you_mean, first_few


def _ids(**slugs: str) -> list[str]:
    return [f"{language}__{slug}" for language in slugs for slug in slugs[language].split()]


SMALL = _ids(
    cpp="all-your-base",
    go="book-store dominoes",
    java="sgf-parsing",
    javascript="bottle-song robot-name",
    python="beer-song dominoes",
    rust="bowling variable-length-quantity",
)
MEDIUM = _ids(
    cpp="bank-account diamond gigasecond queen-attack",
    go="connect counter crypto-square error-handling food-chain markdown transpose word-search",
    java=(
        "bowling custom-set forth go-counting ledger mazy-mice react rest-api satellite "
        "wordy zipper"
    ),
    javascript="forth grade-school ocr-numbers queen-attack say simple-linked-list triangle wordy",
    python=(
        "dominoes dot-dsl food-chain grade-school poker scale-generator sgf-parsing "
        "tree-building wordy zipper"
    ),
    rust="accumulate doubly-linked-list gigasecond macros pig-latin poker react say wordy",
)
# One exercise is in both.
FULL = list(dict.fromkeys(SMALL + MEDIUM))
_LISTED = {"small": SMALL, "medium": MEDIUM, "full": FULL}


def pick(subset: str, found: Collection[str], where: str) -> list[str]:
    """A subset's ids. The small ones come first, since a staged run takes the first ten."""
    if subset == "all":
        return [key for key in dict.fromkeys([*FULL, *sorted(found)]) if key in found]
    if subset not in _LISTED:
        names = [*_LISTED, "all"]
        raise ArenaError(
            f"polyglot has no subset {subset!r}.{did_you_mean(subset, names)} It has "
            f"{first_few(names)}."
        )
    if missing := [key for key in _LISTED[subset] if key not in found]:
        raise ArenaError(
            f"{where} lacks {count(len(missing), 'exercise')} of the subset {subset}: "
            f"{first_few(missing)}. Run `arena curate polyglot`, or run what is there with "
            "--subset all."
        )
    return [key for key in FULL if key in _LISTED[subset]]
