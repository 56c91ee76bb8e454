"""What an item's report says about its trial. xdist carries it to the controller."""

from typing import NamedTuple

from pytest_arena.core.records import Json
from pytest_arena.schedule.protocol import Job


class Tag(NamedTuple):
    """It travels as the tuple `report.arena`."""

    run: str
    trial_index: int
    #: An outcome, or "skipped", or "subtest" for a failure that the test's own report will repeat.
    outcome: str
    #: A marked test's verdict, as a `Score`.
    score: Json | None = None

    @property
    def job(self) -> Job:
        return Job(self.run, self.trial_index)


def tag_of(report: object) -> Tag | None:
    tag = getattr(report, "arena", None)
    return Tag(*tag) if tag else None
