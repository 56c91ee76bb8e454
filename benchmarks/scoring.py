"""What scoring costs: `python -m benchmarks.scoring GSM8K_SOLUTIONS`.

Each row has a model's `output` and the `target` number. It exits 1 if a target is missed.
"""

import argparse
import statistics
import sys
import tempfile
import time
import timeit
from functools import partial

from pytest_arena import evaluate
from pytest_arena.scorers.numbers.final import final_number
from pytest_arena.scorers.replies import find_label, find_option

ONE = {"number": "number"}
THREE = ONE | {
    "working": {"type": "regex", "pattern": "<<.+?>>"},
    "brief": {"type": "length", "max_words": 150},
}
#: Each is repeated to fill a reply. Most open something that never closes.
TEXTS = (
    "The sum of the two sides is less than the third. ",
    "Answer: A or B, ",
    "the answer is not ",
    "Final answer: correct\n",
    "- **A**. yes\n",
    "<think>",
    '{"answer": ',
    '"',
    "\\boxed{",
    "(",
    "*",
    "1,",
    " ",
    "\n",
    "a",
    "答案是",
)
READERS = {
    "label": partial(find_label, labels=("incorrect", "partial", "correct"), question="Is it?"),
    "option": partial(find_option, options=("Rome", "Paris", "12", "12.5")),
    "number": final_number,
}


def three_over_one(data):
    def score(scorers):
        with tempfile.TemporaryDirectory() as folder:
            columns = {"label_column": "target", "answer_column": "output"}
            started = time.perf_counter()
            run = evaluate(data, scorers=scorers, output_dir=folder, **columns)
            assert list(run.report["metrics"]) == list(scorers)
            return time.perf_counter() - started

    pairs = [(score(ONE), score(THREE)) for _ in range(7)]
    one, three = map(statistics.median, zip(*pairs, strict=True))
    print(f"one scorer: {one:.2f} s; three: {three:.2f} s; {three / one:.2f} times as long")
    return three / one


def growth(name):
    """The most that a reply of 1 MB takes, over one of a tenth of that."""

    def seconds(text, size):
        reply = text * (size // len(text.encode()))
        return min(timeit.repeat(partial(READERS[name], reply), number=1, repeat=3))

    times = {text: (seconds(text, 100_000), seconds(text, 1_000_000)) for text in TEXTS}
    slowest = max(TEXTS, key=lambda text: times[text][1])
    # Below a few milliseconds, the ratio would be the clock's noise.
    ratio = max(long / max(short, 0.002) for short, long in times.values())
    print(f"{name}: {ratio:.1f} times as long; 1 MB of {slowest!r}: {times[slowest][1]:.2f} s")
    return ratio


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    missed = three_over_one(parser.parse_args().data) > 1.5
    sys.exit(max(map(growth, READERS)) > 20 or missed)
