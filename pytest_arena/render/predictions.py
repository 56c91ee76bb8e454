"""`predictions.csv`: each trial's row of the dataset, with its answer."""

from collections.abc import Iterator
from pathlib import Path

from pytest_arena.analysis.metrics import score_cells
from pytest_arena.data.csv_writer import write_csv
from pytest_arena.store.run import Run


def write_predictions(run: Run, path: Path) -> None:
    trials = run.trials()
    columns = list(dict.fromkeys(name for sample in run.samples.values() for name in sample.row))
    added = [
        *(["repeat"] if any(trial.repeat for trial in trials) else []),
        *(["swapped"] if any(trial.swapped for trial in trials) else []),
        "prediction",
    ]
    verdict = ["outcome", "score"] if run.header.scorers else []
    taken = [*added, *verdict]
    added = [*taken, *score_cells(run.header, None, taken)]
    renamed = {name: f"{name} (dataset)" for name in added if name in columns}

    def rows() -> Iterator[dict[str, str]]:
        for trial in trials:
            row, record = run.samples[trial.sample_id].row, run.records.get(trial)
            own = {
                "repeat": str(trial.repeat + 1),
                "swapped": str(trial.swapped).lower(),
                "prediction": record.prediction if record else "",
            }
            if verdict:
                result = run.result(trial)
                cells = {name: getattr(result, name, None) for name in verdict}
                cells |= score_cells(run.header, result, taken)
                own |= {name: "" if cell is None else str(cell) for name, cell in cells.items()}
            moved = {new: row.get(old, "") for old, new in renamed.items()}
            yield {**row, **moved, **{name: own[name] for name in added}}

    write_csv(path, [*(renamed.get(name, name) for name in columns), *added], rows())
