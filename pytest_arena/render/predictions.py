"""`predictions.csv`: each trial's row of the dataset, with its answer."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from pytest_arena.analysis.metrics import score_cells
from pytest_arena.data.csv_writer import write_csv
from pytest_arena.store.run import Run


def write_predictions(run: Run, path: Path) -> None:
    trials = run.trials()
    columns = list(
        dict.fromkeys(chain.from_iterable(sample.row for sample in run.samples.values()))
    )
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
            cells = {**row, "prediction": record.prediction if record else ""}
            for name, new_name in renamed.items():
                cells[new_name] = row.get(name, "")
            if "repeat" in added:
                cells["repeat"] = str(trial.repeat + 1)
            if "swapped" in added:
                cells["swapped"] = str(trial.swapped).lower()
            if verdict:
                result = run.result(trial)
                found = {name: getattr(result, name, None) for name in verdict}
                found |= score_cells(run.header, result, taken)
                cells |= {name: "" if cell is None else str(cell) for name, cell in found.items()}
            yield cells

    write_csv(path, [*(renamed.get(name, name) for name in columns), *added], rows())
