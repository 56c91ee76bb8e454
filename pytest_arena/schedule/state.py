"""What the dispatcher knows of each worker, and of each run."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from pytest_arena.analysis.early_stop import EarlyStop
from pytest_arena.core.roles import MAIN
from pytest_arena.plan.plan import Plan
from pytest_arena.schedule.protocol import Job, ToWorker
from pytest_arena.store.journal import Journal

if TYPE_CHECKING:
    from pytest_arena.schedule.racing import Racing


@dataclass(eq=False)
class WorkerState:
    """One worker, as the dispatcher sees it."""

    worker: ToWorker
    #: The set of fixtures under which it takes trials. None while it takes none.
    stage: str | None = None
    is_draining: bool = False
    #: With its spares, and the results that it has yet to hand in.
    jobs: set[Job] = field(default_factory=set)
    #: How many of them it may run at once, by endpoint.
    threads: Counter[str] = field(default_factory=Counter)
    #: By the name of a run.
    wants_spares: dict[str, bool] = field(default_factory=dict)
    #: Its one job was under way when a worker died, and now runs alone.
    tries_suspect: bool = False


@dataclass
class OpenRun:
    plan: Plan
    journal: Journal
    early_stop: EarlyStop | None
    #: All entries of a race have the same.
    race: "Racing | None" = None
    #: Trials that have a result or are under way.
    begun: int = 0
    #: For a domain that keeps to one process: which.
    home: WorkerState | None = None
    stopped: str = ""
    #: What stopped it was bad input, which could not be known sooner.
    is_refused: bool = False
    #: Its code spends without waiting for a turn, so only stopping the run can stop that.
    is_unmetered: bool = False

    @property
    def keeps_order(self) -> bool:
        return bool(self.early_stop or self.race)

    @cached_property
    def endpoint(self) -> str:
        return self.plan.agents[MAIN].endpoint

    @cached_property
    def stage(self) -> str | None:
        """The set of fixtures under which its trials run ahead. None if they never do."""
        return None if self.plan.fixtures.within else self.plan.fixtures.stage
