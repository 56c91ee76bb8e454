"""What `classification` and `exact_match` share: the user's table, with columns that they name."""

from dataclasses import dataclass

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.settings import setting
from pytest_arena.data.formats.headers import folded
from pytest_arena.domains.base import Source
from pytest_arena.domains.facts import Facts
from pytest_arena.domains.tabular import Columns, TableDomain, TableSettings


@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
class OwnTableSettings(TableSettings):
    """Which of the user's columns hold what. It is only derived from, so it needs no methods."""

    id_column: str | None = setting(None, "The column of ids. Default: a digest of the inputs.")
    input_columns: tuple[str, ...] = setting(
        (), "The columns that the agent sees. Default: all but ids, clusters, labels and answers."
    )
    label_column: str = setting("label", "The column that holds the right answer.")


class OwnTable(TableDomain):
    settings: OwnTableSettings
    facts = Facts(can_ensemble=True)

    def __init__(self, settings: OwnTableSettings) -> None:
        super().__init__(settings)
        label = settings.label_column
        if folded(label) in map(folded, settings.input_columns):
            raise ArenaError(
                f"input_columns holds the label column {label!r}, which would give the answer "
                "away. Take it out."
            )
        inputs = {name: name for name in settings.input_columns}
        self.columns = Columns(id=settings.id_column, inputs=inputs, label=label)

    def source(self) -> Source:
        if self.settings.dataset is None:
            raise ArenaError("The suite needs a table. Add `dataset: yours.csv`.")
        return self.named_source(self.settings.dataset)
