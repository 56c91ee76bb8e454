"""A majority vote over several runs' answers to one question."""

from collections import Counter
from collections.abc import Sequence

from pytest_arena.records import Record
from pytest_arena.text import fold


def elect(records: Sequence[Record]) -> Record:
    """A record with the most common valid answer. A tie goes to the answer of the earliest run.

    Whether an answer is right plays no part. With no valid answer, the first record stands.
    """
    valid = [record for record in records if record.outcome not in ("invalid", "error")]
    votes = Counter(fold(record.prediction) for record in valid)
    return max(valid, key=lambda record: votes[fold(record.prediction)], default=records[0])
