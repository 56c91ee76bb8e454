"""Where a benchmark differs from the usual domain. Each of these is set by one or two of them."""

from collections.abc import Sequence
from typing import ClassVar

from pytest_arena.core.records import Json, Record


class Traits:
    #: False where `evaluate` never calls its agent.
    needs_agent: ClassVar[bool] = True
    #: False where `evaluate` only asks the agent, and leaves the verdict to the suite's scorers.
    gives_verdict: ClassVar[bool] = True
    #: False where a label is only a digest of what the sample's columns spell out.
    shows_labels: ClassVar[bool] = True
    #: Keeps all samples on one xdist worker, for domains that share costly state between them.
    single_process: ClassVar[bool] = False
    #: True where a sample takes many calls. The built-in LLM agent then keeps each reply in the
    #: run folder, so that a sample which starts over does not pay for it again.
    multi_step: ClassVar[bool] = False
    #: True where one failure is too many for a gate, whatever the score. Advisory ones aside.
    must_all_pass: ClassVar[bool] = False
    #: Seconds per agent call, unless the user sets `timeout`.
    default_timeout: ClassVar[float | None] = None
    #: False where the samples are no draw from anything larger, so that summaries show no interval.
    interval: ClassVar[bool] = True
    #: The checkpoint that takes the prediction of a `not_run` record from `restore`.
    answer_checkpoint: ClassVar[str] = ""
    #: Keys of a record's `details` that are true where it has a fault. Each is a metric: the share
    #: of trials that have it.
    faults: ClassVar[tuple[str, ...]] = ()
    #: A record whose score is above this, or below 0, is an error.
    max_score: ClassVar[float] = 1.0

    def report_notices(self, records: Sequence[Record]) -> list[str]:
        """What the user should know before trusting the score, each as a clause."""
        return []

    def page_headline(self, figures: Json) -> tuple[str, str] | None:
        """A `verdict` for the page to show in place of the score, and its tone."""
        return None
