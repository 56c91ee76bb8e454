"""Domains whose samples are the rows of a table."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from pytest_arena.data.formats.headers import folded
from pytest_arena.data.tables import Table, read_table
from pytest_arena.domains.base import Agent, Domain, Source
from pytest_arena.errors import ArenaError, MissingData
from pytest_arena.files import display_path
from pytest_arena.records import Record, Sample
from pytest_arena.settings import Settings, setting
from pytest_arena.text import first_few, one_line

DEFAULT_DATA_DIR = Path("data")
PREDICTIONS = "predictions.csv"
_DEMO_DIR = Path(__file__).parents[1] / "benchmarks/demo"


@dataclass(frozen=True, kw_only=True)
class TableSettings(Settings):
    cluster_column: str | None = setting(
        None, "Rows with the same value here count as one case in intervals and tests."
    )
    sheet: str | None = setting(None, "Which sheet of an xlsx dataset to read.")


@dataclass(frozen=True, kw_only=True)
class Columns:
    #: None: a row's id is a digest of its inputs.
    id: str | None
    #: Each input's name, and the column that it comes from. Empty: all the other columns.
    inputs: Mapping[str, str]
    label: str | None


class TableDomain(Domain):
    """Reads a table, and hands each row's input columns to the agent."""

    settings: TableSettings
    settings_class: ClassVar[type[Settings]] = TableSettings
    columns: Columns

    @abstractmethod
    def grade(self, sample: Sample, prediction: str) -> Record:
        """Judge an answer, whether it is fresh or comes from a `predictions.csv`."""

    def evaluate(self, sample: Sample, agent: Agent) -> Record:
        return self.grade(sample, agent(sample.inputs))

    def data_files(self, data_dir: Path, subset: str) -> list[Path]:
        """Where a subset may lie. `arena curate` writes to the first."""
        return [data_dir / self.name / f"dataset{subset}.csv"]

    def source(self) -> Source:
        settings = self.settings
        if settings.dataset is not None:
            named = Path(settings.dataset)
            within = [named / file.name for file in self.data_files(named, self._subset())]
            found = next((file for file in within if file.is_file()), None)
            return Source(found) if found else self.named_source(settings.dataset)
        files = self.data_files(settings.data_dir or DEFAULT_DATA_DIR, self._subset())
        if found := next((file for file in files if file.is_file()), None):
            return Source(found)
        curate = f"arena curate {self.name}"
        demo = _DEMO_DIR / f"{self.name}.jsonl"
        if (settings.subset, settings.split, settings.data_dir) == (None,) * 3 and demo.is_file():
            note = f"This is the bundled, model-written demo set. For the real data run: {curate}"
            return Source(demo, demo=True, note=note)
        if settings.data_dir is not None:
            curate += f" --data-dir {display_path(settings.data_dir)}"
        subsets = sorted(
            f.stem.removeprefix("dataset") for f in files[0].parent.glob("dataset?*.csv")
        )
        others = f" The subsets there are {first_few(subsets)}." if subsets else ""
        raise MissingData(
            f"There is no {display_path(files[0])}.{others} "
            f"Run `{curate}`, or give pytest a file with --arena-dataset."
        )

    def named_source(self, dataset: str) -> Source:
        path, settings = Path(dataset), self.settings
        has_no_splits = path.is_file() and path.suffix.lower() != ".json"
        if settings.subset is not None or (settings.split is not None and has_no_splits):
            return Source(dataset, note="All its rows run: it has no subsets or splits to pick.")
        return Source(dataset)

    def samples(self) -> list[Sample]:
        return self.read(self.source().path or "")

    def read(self, source: Path | str) -> list[Sample]:
        """The samples of one table."""
        columns, settings = self.columns, self.settings
        needed = [columns.id, *columns.inputs.values(), columns.label, settings.cluster_column]
        table = read_table(
            source,
            columns=[name for name in needed if name],
            split=settings.split,
            sheet=settings.sheet,
        )
        return list(self._samples_of(table))

    def restore(self, folder: Path) -> list[tuple[Sample, Record | None]]:
        columns = self.columns
        table = read_table(
            folder / PREDICTIONS,
            columns=[name for name in (columns.id, columns.label, "prediction") if name],
            optional=list(columns.inputs.values()),
        )
        answers = [row.pop("prediction") for row in table.rows]
        return [
            (sample, self.grade(sample, answer) if answer.strip() else None)
            for sample, answer in zip(self._samples_of(table), answers, strict=True)
        ]

    def ignored_settings(self) -> set[str]:
        used = {"subset", "split", "dataset", "encoding"}
        return (
            super().ignored_settings() - used - (set() if self.settings.dataset else {"data_dir"})
        )

    def check_label(self, label: str) -> str | None:
        """What is wrong with a row's label, if anything."""
        return None if label.strip() else "is empty. Fill it in, or remove the row"

    def _subset(self) -> str:
        subset, split, splits = self.settings.subset, self.settings.split, self.facts.splits
        if split is not None and self.settings.dataset is None:
            if split not in splits:
                raise ArenaError(f"{self.name} has no split {split!r}. It has {first_few(splits)}.")
            if subset not in (None, self.facts.subset(split)):
                raise ArenaError(f"The subset {subset!r} is not the {split} split. Name only one.")
        return self.facts.subset(split or splits[0]) if subset is None else subset

    def _samples_of(self, table: Table) -> Iterator[Sample]:
        columns, cluster_column = self.columns, self.settings.cluster_column
        reserved = {
            folded(n) for n in (columns.id, columns.label, cluster_column, "prediction") if n
        }
        wanted = columns.inputs or {n: n for n in table.columns if folded(n) not in reserved}
        inputs = [(name, column) for name, column in wanted.items() if column in table.columns]
        seen: dict[str, int] = {}
        for index, row in enumerate(table.rows):
            sample = Sample(
                id=row[columns.id].strip() if columns.id else "",
                inputs={name: row[column] for name, column in inputs},
                row=row,
                cluster=row.get(cluster_column or "", "").strip(),
            )
            if not columns.id:
                sample.id = sample.fingerprint()[:12]  # before the label, which may be corrected
            if columns.label:
                sample.label = row[columns.label]
                if problem := self.check_label(sample.label):
                    raise ArenaError(
                        f"{table.place(index)}: the label in {columns.label!r} {problem}. "
                        f"The columns are {first_few(table.columns, 20)}."
                    )
            if not sample.id:
                raise ArenaError(f"{table.place(index)}: the id in {columns.id!r} is empty.")
            if (first := seen.setdefault(sample.id, index)) != index:
                what = f"the id {one_line(sample.id)!r}" if columns.id else "the same inputs"
                raise ArenaError(
                    f"{table.place(first)} and {table.place(index)} are duplicates: both have "
                    f"{what}. Remove one, or give each row an id of its own."
                )
            yield sample
