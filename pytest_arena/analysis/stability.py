"""How far answers hold when a question is asked again, or with its sides swapped."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from pytest_arena.analysis.report import Repeats
from pytest_arena.core.records import Json, Record, Sample
from pytest_arena.core.text import fold
from pytest_arena.data.messages import answer_text
from pytest_arena.stats.intervals import mean


def repeat_metrics(records: Sequence[Record]) -> Repeats:
    """A sample is unstable if its repeats did not all get the same score."""
    scores = defaultdict(set)
    for record in records:
        scores[record.sample_id, record.swapped].add(record.score)
    unstable = dict.fromkeys(sample_id for (sample_id, _), seen in scores.items() if len(seen) > 1)
    return {"count": 1 + max(r.repeat for r in records), "unstable_ids": list(unstable)}


def swap_metrics(
    records: Sequence[Record], samples: Mapping[str, Sample], sides: Mapping[str, str]
) -> Json:
    """Predictions name the dataset's sides, whichever way round the question was put."""
    first = next(iter(sides))
    pairs = _in_both_orders(records)
    picks = [record for record in records if fold(record.prediction) in sides]
    first_position_rate = mean([(fold(r.prediction) == first) != r.swapped for r in picks])

    asked = {record.sample_id: samples[record.sample_id] for record in records}
    longer = {key: side for key, sample in asked.items() if (side := _longer_side(sample, sides))}
    voted = [key for key in longer if fold(asked[key].label) in sides]
    return {
        "pairs": len(pairs),
        "consistency": mean([_agree(*pair) for pair in pairs]),
        "first_position_rate": first_position_rate,
        "position_bias": first_position_rate - 0.5 if picks else 0.0,
        "accuracy": mean([record.score for record in records]),
        "accuracy_original": mean([r.score for r in records if not r.swapped]),
        "accuracy_swapped": mean([r.score for r in records if r.swapped]),
        "right_in_both_orders": mean([all(r.outcome == "passed" for r in pair) for pair in pairs]),
        "judge_longer_rate": mean(
            [fold(r.prediction) == longer[r.sample_id] for r in picks if r.sample_id in longer]
        ),
        "human_longer_rate": mean([fold(asked[key].label) == longer[key] for key in voted]),
    }


def inconsistent_ids(records: Iterable[Record]) -> set[str]:
    """The samples that lower `consistency`. An error or an invalid answer agrees with nothing."""
    return {pair[0].sample_id for pair in _in_both_orders(records) if not _agree(*pair)}


def _in_both_orders(records: Iterable[Record]) -> list[list[Record]]:
    orders = defaultdict(list)
    for record in records:
        orders[record.sample_id, record.repeat].append(record)
    return [pair for pair in orders.values() if len(pair) == 2]


def _agree(one: Record, other: Record) -> bool:
    return one.outcome in ("passed", "wrong") and fold(one.prediction) == fold(other.prediction)


def _longer_side(sample: Sample, sides: Mapping[str, str]) -> str | None:
    lengths = {side: len(answer_text(sample.row.get(name, ""))) for side, name in sides.items()}
    return max(lengths, key=lengths.__getitem__) if len(set(lengths.values())) > 1 else None
