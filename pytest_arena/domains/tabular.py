"""Domains whose samples are the rows of a table."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, NamedTuple, TypeGuard

from msgspec.structs import asdict

from pytest_arena.core.errors import ArenaError, MissingData
from pytest_arena.core.files import PREDICTIONS, display_path, shell_path
from pytest_arena.core.protocols import Agent
from pytest_arena.core.records import Record, Sample, fingerprint
from pytest_arena.core.settings import Settings, setting
from pytest_arena.core.templates import names_in
from pytest_arena.core.text import first_few, one_line
from pytest_arena.data.formats.headers import folded
from pytest_arena.data.formats.options import ReadOptions
from pytest_arena.data.sheets import refuse_error_values
from pytest_arena.data.tables import Table, read_table, table_from
from pytest_arena.domains.base import Domain, Source
from pytest_arena.usercode.sources import Inline

DEFAULT_DATA_DIR = Path("data")
_DEMO_DIR = Path(__file__).with_name("demo")


@dataclass(frozen=True, kw_only=True)
class TableSettings(Settings):
    """How to read a table."""

    cluster_column: str | None = setting(
        None, "Rows with the same value here count as one case in intervals and tests."
    )
    sheet: str | None = setting(None, "Which sheet of an xlsx dataset to read.")
    columns: tuple[str, ...] = setting((), "The names of the columns of a file that has no header.")
    rows: str | None = setting(
        None, "Where nested JSON holds its rows, such as data.paragraphs.qas."
    )


@dataclass(frozen=True, kw_only=True)
class Columns:
    #: None: a row's id is a digest of its inputs.
    id: str | None
    #: Each input's name, and the column that it comes from. Empty: all the other columns.
    inputs: Mapping[str, str]
    label: str | None
    label_is_optional: bool = False


class SuiteColumns(NamedTuple):
    """The columns that the rest of the suite needs from the table."""

    #: They hold answers that are to be scored. The agent is not given them.
    answers: Sequence[str] = ()
    #: Scorers find their own labels there. The agent is not given these either.
    labels: Sequence[str] = ()
    #: The built-in LLM agent sends them as a conversation or as images.
    sent: Sequence[str] = ()
    #: Slices and scorers read them.
    others: Sequence[str] = ()
    #: As `ReadOptions.typed`.
    typed: Sequence[str] = ()
    #: The columns that it names are the simulated user's to tell, so they are no default inputs.
    users_prompt: str = ""
    #: A setup or a user function may read any cell, so rows with the same inputs may differ.
    is_row_read: bool = False


class TableDomain(Domain):
    """Reads a table, and hands each row's input columns to the agent."""

    settings: TableSettings
    settings_class: ClassVar[type[Settings]] = TableSettings
    columns: Columns
    replay_safe = True
    #: Set by whoever loads the suite.
    suite_columns = SuiteColumns()
    #: What there is to say about how the table was read, once it has been.
    _table_notices: Sequence[str] = ()

    @abstractmethod
    def grade(self, sample: Sample, prediction: str) -> Record:
        """Score an answer, whether it is fresh or comes from a `predictions.csv`."""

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
            return self._source_at(found) if found else self.named_source(settings.dataset)
        files = self.data_files(settings.data_dir or DEFAULT_DATA_DIR, self._subset())
        if found := next((file for file in files if file.is_file()), None):
            return self._source_at(found)
        curate = curate_command(self.name, settings)
        demo = _DEMO_DIR / f"{self.name}.jsonl"
        picks = (settings.subset, settings.split, settings.data_dir)
        if demo.is_file() and all(pick is None for pick in picks):
            notice = f"This is the bundled, model-written demo set. For the real data run: {curate}"
            return replace(self._source_at(demo, notice), demo=True)
        subsets = sorted(
            f.stem.removeprefix("dataset") for f in files[0].parent.glob("dataset?*.csv")
        )
        others = f" The subsets there are {first_few(subsets)}." if subsets else ""
        raise MissingData(
            f"There is no {display_path(files[0])}.{others} "
            f"Run `{curate}`, or give pytest a file with --arena-dataset."
        )

    def named_source(self, dataset: str) -> Source:
        """The table that the suite names with `dataset`."""
        path, settings = Path(dataset), self.settings
        has_no_splits = path.is_file() and path.suffix.lower() != ".json"
        if settings.subset is not None or (settings.split is not None and has_no_splits):
            notice = "All its rows run: it has no subsets or splits to pick."
            return self._source_at(dataset, notice)
        return self._source_at(dataset)

    def samples(self) -> list[Sample]:
        return self.read(self.source().path or "")

    def read(self, source: Path | str) -> list[Sample]:
        """The samples of one table."""
        columns, settings, further = self.columns, self.settings, self.suite_columns
        optional = [columns.label] if columns.label and columns.label_is_optional else []
        named = [columns.id, *columns.inputs.values(), None if optional else columns.label]
        named += [settings.cluster_column, *further.answers, *further.sent, *further.others]
        needed = [name for name in named if name]
        options = ReadOptions(
            split=settings.split,
            sheet=settings.sheet,
            encoding=settings.encoding,
            header=settings.columns or None,
            rows=settings.rows,
            typed=further.typed,
        )
        if isinstance(source, Inline):
            data = source.value() if callable(source.value) else source.value
            table = table_from(
                data, columns=needed, optional=optional, split=settings.split, name=str(source)
            )
            table.notices += options.unused(source, "no file")
        else:
            table = read_table(source, columns=needed, optional=optional, **asdict(options))
        labels = [name for name in (columns.label, *further.labels) if name]
        refuse_error_values(table, labels)
        self._table_notices = table.notices
        return self._samples_of(table)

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
        place = "dataset" if self.settings.dataset else "data_dir"
        return super().ignored_settings() - {place, "subset", "split", "encoding"}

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

    def _source_at(self, path: Path | str, *notices: str) -> Source:
        return Source(path, note=" ".join([*notices, *self._table_notices]))

    def _inputs_of(self, table: Table) -> list[tuple[str, str]]:
        """Each input's name, and its column."""
        columns, further = self.columns, self.suite_columns
        secret = [name for name in (columns.label, *further.answers, *further.labels) if name]
        secret += [column for name in secret for column in table.derived.get(name, ())]
        others = (columns.id, self.settings.cluster_column, "prediction", *table.derived)
        told = names_in(further.users_prompt, table.columns)
        reserved = {folded(name) for name in (*secret, *others, *told) if name}
        wanted = columns.inputs or {n: n for n in table.columns if folded(n) not in reserved}
        if given_away := [name for name in further.sent if name in secret]:
            raise ArenaError(
                f"{given_away[0]!r} holds a label or an answer, so the model cannot be sent it. "
                "Name another column."
            )
        wanted = {**wanted, **{n: n for n in further.sent if n not in wanted.values()}}
        return [(name, column) for name, column in wanted.items() if column in table.columns]

    def _samples_of(self, table: Table) -> list[Sample]:
        columns, inputs = self.columns, self._inputs_of(table)
        told = names_in(self.suite_columns.users_prompt, table.columns)
        samples: list[Sample] = []
        rows_by_id: dict[str, list[int]] = {}
        for index, row in enumerate(table.rows):
            sample = Sample(
                id=row[columns.id].strip() if columns.id else str(index + 1),
                inputs={name: row[column] for name, column in inputs},
                row=row,
                cluster=row.get(self.settings.cluster_column or "", "").strip(),
            )
            if (inputs or told) and not columns.id:  # without the label, which may be corrected
                asked = {**sample.inputs, **{c: row[c] for c in told}} if told else sample.inputs
                sample.id = fingerprint(asked)[:12]
            if columns.label:
                sample.label = row.get(columns.label, "")
                if problem := self.check_label(sample.label):
                    raise ArenaError(
                        f"{table.place(index)}: the label in {columns.label!r} {problem}. "
                        f"The columns are {first_few(table.columns, 20)}."
                    )
            if not sample.id:
                raise ArenaError(f"{table.place(index)}: the id in {columns.id!r} is empty.")
            if earlier := rows_by_id.setdefault(sample.id, []):
                if columns.id:
                    raise ArenaError(
                        f"{table.place(earlier[0])} and {table.place(index)} are duplicates: both "
                        f"have the id {one_line(sample.id)!r}. Remove one, or give each row an id "
                        "of its own."
                    )
                sample.id += f"-{len(earlier) + 1}"
                # A question that is asked twice is no further evidence.
                first = samples[earlier[0]]
                if first.row == row or not self.suite_columns.is_row_read:
                    first.cluster = first.cluster or first.id
                    sample.cluster = sample.cluster or first.cluster
            earlier.append(index)
            samples.append(sample)
        return samples


def curate_command(domain: str, settings: Settings) -> str:
    """The command that puts a domain's data where these settings look for it."""
    if settings.data_dir is None:
        return f"arena curate {domain}"
    return f"arena curate {domain} --data-dir {shell_path(settings.data_dir)}"


def is_plain_table(domain: Domain) -> TypeGuard[TableDomain]:
    """Whether it puts each row's inputs to the agent once, and grades the reply."""
    return type(domain).evaluate is TableDomain.evaluate
