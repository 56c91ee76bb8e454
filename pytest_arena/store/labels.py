"""A person's labels of a run's answers, as the journal keeps them."""

from typing import Self

from msgspec import Struct
from msgspec.structs import asdict

from pytest_arena.core.records import Json, Trial


class Draw(Struct, frozen=True):
    """The answers that `arena label` chose."""

    #: Each one's fingerprint, by its id in the sheet.
    fingerprints: dict[str, str]
    #: How many it chose from.
    among: int


class Labels(Struct, frozen=True):
    """What `arena calibrate` read for one scorer."""

    scorer: str
    #: Whether the person passed each answer.
    human: dict[Trial, bool]
    #: A digest of the scorer, and of all the answers and scores that the run then had.
    basis: str
    #: Why they may not be a random sample.
    cautions: list[str]

    def to_json(self) -> Json:
        return asdict(self) | {"human": list(self.human.items())}

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        human = {Trial(*trial): bool(passed) for trial, passed in fields["human"]}
        return cls(fields["scorer"], human, fields["basis"], fields["cautions"])
