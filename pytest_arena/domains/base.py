"""The Domain class."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.protocols import Agent, DomainName, Inputs, Model, Role
from pytest_arena.core.records import Json, Record, Sample
from pytest_arena.core.settings import Settings
from pytest_arena.data.messages import render_input
from pytest_arena.domains.facts import Facts
from pytest_arena.domains.metrics import pass_rate
from pytest_arena.domains.traits import Traits


@dataclass(frozen=True)
class Source:
    """Where the samples come from."""

    path: Path | str | None = None
    demo: bool = False
    #: Shown under the header and kept in the report, such as how to get the real data.
    note: str = ""


class Domain(Traits, ABC):
    """A kind of evaluation. Write `samples` and `evaluate`; the rest has defaults.

    Building one must be cheap and touch nothing: reports are rebuilt from stored runs on
    machines that have neither the data nor the engine.
    """

    name: str = ""
    #: One line for `arena list`.
    description: ClassVar[str] = ""
    facts: ClassVar[Facts] = Facts()
    settings_class: ClassVar[type[Settings]] = Settings
    #: Items are named `<item_noun>[<id>]`.
    item_noun: ClassVar[str] = "sample"
    #: The model that a `TaskAgent` is given when the user names none.
    default_model: ClassVar[str] = "gpt-4o"
    #: The settings that change what a result means. Resuming is refused if they differ.
    result_settings: ClassVar[tuple[str, ...]] = ()
    #: For pairwise questions: each of the two labels, and the input that it stands for.
    sides: Mapping[str, str] = {}
    #: True where `evaluate` goes by the agent's replies alone, and not by anything that the agent
    #: does. Only then may a stored reply stand in for a call.
    replay_safe: ClassVar[bool] = False

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if "evaluate" in vars(cls) and "replay_safe" not in vars(cls):
            cls.replay_safe = False  # what its base class says is of another `evaluate`

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.name = self.name or type(self).__name__

    @abstractmethod
    def samples(self) -> Iterable[Sample]:
        """Every sample, in a fixed order. Raise `Unavailable` if something must be installed."""

    @abstractmethod
    def evaluate(self, sample: Sample, agent: Agent) -> Record:
        """Ask the agent and score its answer. Runs on many threads at once."""

    def summarize(self, records: Sequence[Record]) -> Json:
        """The domain's keys of `report.json`, from the finished trials in dataset order.

        There may be none, errors are among them, and a sample may have several.
        """
        return pass_rate(records, self.facts.score_key, self.facts.scale)

    def source(self) -> Source:
        return Source(self.settings.dataset)

    def first(self, samples: Sequence[Sample], count: int) -> Sequence[Sample]:
        """The samples that `--num_samples` and `--arena-staged` pick."""
        return samples[:count]

    def baseline(self) -> Callable[[Inputs], object] | None:
        """The offline agent that runs when the user names none. Its docstring describes it."""
        return None

    def consult(self, model: Model, inputs: Inputs) -> str:
        """Be the built-in LLM agent: put one call's inputs to the model."""
        return model.write("Reply with the answer alone.", render_inputs(inputs))

    def roles(self) -> Mapping[str, Role]:
        return {}

    def ignored_settings(self) -> set[str]:
        """Those that cannot take effect as the suite stands, which the run's header then names.

        A user's domain need not say: the settings that its source mentions count as used.
        """
        return {
            "subset",
            "split",
            "data_dir",
            "dataset",
            "encoding",
            "seed",
            "grader",
            "selector",
            "bare",
            "explain",
            "unsandboxed",
        }

    def highlights(self, report: Json) -> list[str]:
        """Lines that the summaries show under the score."""
        return []

    def export(self, folder: Path, samples: Mapping[str, Sample], records: list[Record]) -> None:
        """Write the domain's own files into the run folder."""

    def restore(self, folder: Path) -> list[tuple[Sample, Record | None]]:
        """Read a folder that has predictions but no journal. None stands for no answer."""
        raise ArenaError(f"{folder} has no journal, and {self.name} cannot be scored without one.")

    def curate(self, *, source: str | None, data_dir: Path, ids: Path | None, seed: int) -> str:
        """Fetch and prepare the data, for `arena curate`. Returns what to tell the user."""
        raise ArenaError(f"{self.name} has no data to curate. `arena list` shows what it needs.")


def render_inputs(inputs: Inputs) -> str:
    """The inputs as a prompt: each within tags that bear its name."""
    return "\n\n".join(
        f"<{name}>\n{render_input(value)}\n</{name}>"
        for name, value in inputs.items()
        if not isinstance(value, DomainName)
    )
