"""The statistics, by seeded simulation: `python -m benchmarks.simulation`."""

import itertools
import statistics

import numpy as np

from pytest_arena.analysis.early_stop import EarlyStop
from pytest_arena.core.records import Record, Sample, Trial
from pytest_arena.domains.metrics import score_interval
from pytest_arena.stats.comparison import compare
from tests.stats.drift import caught_in_time, false_failures
from tests.stats.judged import Judge, coverage_and_width
from tests.stats.simulated import WEAK_SLICE, Classifier, Table, false_alarms, latency_verdict

RUNS, FEWER_RUNS, POWER_RUNS = 1000, 500, 200
generator = np.random.default_rng(0)


def rates(mean, agreement, size):
    """Each cluster's own success rate. `agreement` is the correlation within a cluster."""
    spread = 1 / agreement - 1
    return generator.beta(mean * spread, (1 - mean) * spread, size)


def clusters_of(count, sizes):
    return np.repeat(np.arange(count), generator.choice(sizes, count))


def right_or_wrong(mean, count, sizes=(1,), agreement=0.3):
    cluster = clusters_of(count, sizes)
    return cluster, (generator.random(len(cluster)) < rates(mean, agreement, count)[cluster]) * 1.0


def graded(mean, count, spread):
    return np.arange(count), rates(mean, spread, count)


def coverage(draw, mean):
    hits = 0
    for _ in range(RUNS):
        records = [
            Record(outcome="wrong", score=score, sample_id=str(n), cluster=str(cluster))
            for n, (cluster, score) in enumerate(zip(*map(np.ndarray.tolist, draw()), strict=True))
        ]
        low, high = score_interval(records)
        hits += low <= mean <= high
    return hits / RUNS


def two_agents(count, sizes, disagreement, gain=0.0, is_graded=False):
    """Where they differ, a whole cluster tends to go the same way."""
    cluster = clusters_of(count, sizes)
    size = len(cluster)
    differs = generator.random(size) < disagreement
    new_wins = generator.random(size) < rates(0.5 + gain / disagreement / 2, 0.3, count)[cluster]
    margin = generator.random(size) if is_graded else np.ones(size)
    old, new = differs * ~new_wins * margin, differs * new_wins * margin
    columns = (old.tolist(), new.tolist(), map(str, cluster))
    return compare(*({str(n): value for n, value in enumerate(column)} for column in columns))


def stop_early(scores, **gate):
    """The early verdict, if any, and the samples used with five calls in flight."""
    samples = {str(n): Sample(id=str(n)) for n in range(len(scores))}
    test = EarlyStop([Trial(key) for key in samples], samples, **gate)
    test.advance(
        lambda t: Record(outcome="wrong", score=scores[int(t.sample_id)], sample_id=t.sample_id)
    )
    return test.verdict, min(test.trials_seen + 2 * 5, len(scores))


def coins(rate):
    return (generator.random(1000) < rate).astype(float).tolist()


def row(about, values):
    values = list(values)
    spread = f"{min(values):.1%} to {max(values):.1%}"
    print(f"| {about} | {len(values)} | {statistics.mean(values):.1%} | {spread} |", flush=True)


def share(happens, runs=FEWER_RUNS):
    return statistics.mean(bool(happens()) for _ in range(runs))


def primary_score():
    means, grid = (0.5, 0.7, 0.9), itertools.product
    row(
        "Interval covers: accuracy",
        (coverage(lambda m=m, n=n: right_or_wrong(m, n), m) for m, n in grid(means, (10, 30, 100))),
    )
    for about, sizes in (("repeats or equal clusters", (5,)), ("unequal clusters", (1, 2, 4, 16))):
        row(
            f"Interval covers: {about}",
            (
                coverage(lambda m=m, n=n, a=a, s=sizes: right_or_wrong(m, n, s, a), m)
                for m, n, a in grid(means, (8, 30), (0.1, 0.5, 0.9))
            ),
        )
    row(
        "Interval covers: graded scores",
        (
            coverage(lambda m=m, n=n, s=s: graded(m, n, s), m)
            for m, n, s in grid(means, (6, 60), (0.05, 0.5))
        ),
    )

    kinds = {
        "pass and fail": [(n, (1,), d) for n, d in grid((20, 100, 300), (0.1, 0.3))],
        "clusters": [(n, s, 0.3) for n, s in grid((8, 30), ((5,), (1, 2, 4, 16)))],
        "graded": [(n, (1,), 0.5, 0.0, True) for n in (10, 25)],
    }
    for about, settings in kinds.items():
        equal = [[two_agents(*setting) for _ in range(RUNS)] for setting in settings]
        row(
            f"Gate fires on equal agents: {about}",
            (statistics.mean(c["verdict"] == "worse" for c in runs) for runs in equal),
        )
        # A graded win is worth a half on average.
        unequal = [
            (0.025 if s[3:] else 0.05, [two_agents(*s[:3], 0.05, *s[4:]) for _ in range(RUNS)])
            for s in settings
        ]
        row(
            f"Difference's interval covers: {about}",
            (
                statistics.mean(
                    low <= truth <= high for low, high in (c["confidence_interval"] for c in runs)
                )
                for truth, runs in unequal
            ),
        )

    wrong = []
    for mark, gap in grid((0.5, 0.8), (-0.01, 0, 0.01)):
        verdicts = [stop_early(coins(mark + gap), min_score=mark)[0] for _ in range(RUNS)]
        wrong.append(verdicts.count(gap < 0) / RUNS)
    row("Early verdict is wrong: score within 1 point of `min_score`", wrong)

    def fails_an_equal_agent():
        old, new = ({str(n): s for n, s in enumerate(coins(0.8))} for _ in range(2))
        verdict, _ = stop_early(list(new.values()), baseline=old)
        return compare(old, new, {})["verdict"] == "worse" if verdict is None else not verdict

    row(
        "Baseline gate with early stopping fires on equal agents",
        [statistics.mean(fails_an_equal_agent() for _ in range(RUNS))],
    )
    row(
        "Median share of 1,000 samples used, 20 points from the gate",
        (
            statistics.median(stop_early(coins(m + gap), min_score=m)[1] for _ in range(RUNS))
            / 1000
            for m, gap in grid((0.3, 0.5, 0.6, 0.7), (-0.2, 0.2))
        ),
    )


def metrics_and_slices():
    tables = [Table(200), Table(150, 5), Table(50, 1, 3), Table(60, 2, 2)]
    alarms = [false_alarms(generator, table, FEWER_RUNS) for table in tables]
    row("Some metric or slice of an equal agent is `worse`", (some for some, _ in alarms))
    row("The same, or its primary score is", (either for _, either in alarms))
    for size, drop in ((50, 0.4), (100, 0.3)):
        table = Table(5 * size)
        found = share(
            lambda t=table, d=drop: t.compare(generator, d)[WEAK_SLICE]["verdict"] == "worse",
            POWER_RUNS,
        )
        row(f"A slice of {size} that fell by {drop * 100:.0f} points is `worse`", [found])


def macro_f1():
    kinds = {
        "3 to 50 classes": [(30, 3, 0), (100, 10, 1), (300, 10, 2), (300, 50, 1)],
        "clusters": [(150, 3, 1, 5), (500, 10, 1, 5), (100, 10, 0, 5)],
        "300 classes, of which 30% are absent": [(1000, 300, 1)],
    }
    for about, settings in kinds.items():
        row(
            f"Interval covers: `macro_f1`, {about}",
            (
                share(lambda s=s, k=k: Classifier(*s).is_covered(generator, k))
                for s, k in itertools.product(settings, (0.5, 0.9))
            ),
        )
    tables = [Classifier(*s) for s in ((30, 3, 0), (100, 10, 1), (150, 3, 1, 5), (100, 10, 0, 5))]
    row(
        "An equal agent's `macro_f1` is `worse`",
        (share(lambda t=t: t.compare(generator, 0.8, 0.8)["verdict"] == "worse") for t in tables),
    )

    def covers(table):
        low, high = table.compare(generator, 0.8, 0.85)["confidence_interval"]
        return low <= table.truth(0.85) - table.truth(0.8) <= high

    row("Difference's interval covers: `macro_f1`", (share(lambda t=t: covers(t)) for t in tables))


def latency():
    for about, sizes, slowdown in (
        ("An equal agent's latency is `worse`", (100, 500), 1.0),
        ("An agent 1.5 times as slow is `worse`: 100 samples", (100,), 1.5),
        ("The same: 500 samples", (500,), 1.5),
    ):
        row(
            about,
            (
                share(lambda n=n, s=slowdown: latency_verdict(generator, n, s) == "worse")
                for n in sizes
            ),
        )


def corrected_score():
    faults = ((0.55, 0.86, 0.1), (0.55, 0.4, 0.01), (0.85, 0.97, 0.4), (0.2, 0.8, 0.05))
    kinds = {
        "pass and fail": [Judge(*each) for each in faults],
        "graded": [Judge(*each, is_graded=True) for each in faults[::2]],
        "clusters": [Judge(*each, cluster_size=size) for each in faults[::2] for size in (4, 30)],
        "a useless judge": [Judge(truth, 0.5, 0.5) for truth in (0.55, 0.85)],
    }
    for about, judges in kinds.items():
        own = np.random.default_rng(0)
        found = [
            coverage_and_width(judge.table, judge.truth, labels, own, RUNS)
            for judge, labels in itertools.product(judges, (20, 50, 150))
        ]
        row(f"Corrected score's interval covers: {about}", (covers for covers, _ in found))
        row("Its width, as a share of that from the labels alone", (width for _, width in found))


def latest():
    own, sizes = np.random.default_rng(0), (30, 50, 100, 300, 1000, 2000)
    for about, rises in (("from its first score", [0]), ("after a rise", [0.06, 0.15, 0.3])):
        settings = itertools.product(sizes, rises)
        caught = (caught_in_time(own, n, rise=rise, histories=RUNS) for n, rise in settings)
        row(f"`latest` catches a slow fall in time, {about}", caught)
    failed = (
        false_failures(own, n, score=score, steadiness=steadiness, histories=POWER_RUNS)
        for n, (score, steadiness) in itertools.product(sizes, [(0.8, 0.5), (0.5, 0)])
    )
    row("`latest` fails a run of an unchanged agent", failed)


if __name__ == "__main__":
    print("| What | Settings | Mean | Range |\n|---|---:|---:|---:|")
    primary_score()
    metrics_and_slices()
    macro_f1()
    latency()
    corrected_score()
    latest()
