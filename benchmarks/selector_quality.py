"""How a trained selector does on held-out tasks: `python -m benchmarks.selector_quality`.

It trains on the first argument's traces, and scores the test split. Any further traces are scored
whole with that selector, and then trained on and tested in the same way.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.selector import from_traces
from pytest_arena import compare, evaluate, selector

BASELINES = (selector.most_recent_first, selector.structured)


def figure(run):
    low, high = run.report["confidence_interval"]
    return f"{run.score:.3f} ({low:.3f} to {high:.3f})"


def show(title, folder, file, **settings):
    settings |= {"domain": "coding_continuation", "dataset": str(folder / "dataset")}
    for bare in (False, True):
        settings |= {"bare": bare, "output_dir": folder / "outputs"}
        trained = evaluate(selector=file, **settings)
        size = f"{trained.report['total']} fixtures of {trained.report['families']} tasks"
        print(f"{title}{', bare' * bare}: {size}\n  {'trained':18} {figure(trained)}")
        for baseline in BASELINES:
            run = evaluate(agent=baseline, **settings)
            found = compare(run, trained)
            verdict = f"trained is {found['delta']:+.3f}, p = {found['p_value']:.2g}"
            print(f"  {baseline.__name__:18} {figure(run)}  {verdict}: {found['verdict']}")


def main(traces, *others):
    with tempfile.TemporaryDirectory() as scratch:
        first, second = Path(scratch, "first"), Path(scratch, "second")
        from_traces(first, [traces])
        show("The test split", first, first / "selector.json", split="test")
        if others:
            from_traces(second, others)
            show("All the other traces", second, first / "selector.json")
            show(
                "Their test split, trained on theirs",
                second,
                second / "selector.json",
                split="test",
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
