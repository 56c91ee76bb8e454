"""What a domain may ask of the agents of one trial."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

T = TypeVar("T")
Inputs = Mapping[str, Any]


class DomainName(str):
    """The `domain` that is added to every call's inputs, as against an input of that name."""


class Agent(Protocol):
    """The agent of one sample, whatever its kind. A `TaskAgent` is built once per sample."""

    def __call__(self, inputs: Inputs) -> str:
        """Make one call, within the timeout and the limits, and return the answer as text.

        `domain` is added to the inputs unless it is there. Let exceptions through: they make
        the sample an error.
        """

    def role(self, name: str) -> "Agent":
        """One of the further agents that `Domain.roles` declares."""

    def checkpoint(self, name: str, compute: Callable[[], T]) -> T:
        """Journal the JSON value of a costly step, so that a resumed sample does not redo it.

        Calls are journalled anyway. Use this where an agent works through side effects, such as
        editing files: the step is then replayed whole or not at all.
        """

    @property
    def folder(self) -> Path:
        """A folder of this sample's own in the run folder, made on first use."""


class Model(Protocol):
    """The language model behind the built-in LLM agent. There is one object per sample."""

    #: Whatever `Domain.consult` wants to keep between the calls of one sample.
    memory: list[str]

    def write(self, instructions: str, question: str) -> str:
        """The model's reply."""

    def choose(self, instructions: str, question: str, labels: Sequence[str]) -> str:
        """The label that the model settles on, or its whole reply if that is not clear.

        The labels and the form of the answer are added to the instructions.
        """


@dataclass(frozen=True)
class Role:
    """A further agent, such as a grader: the user's `spec`, or else `consult` with the model."""

    spec: str | None
    consult: Callable[[Model, Inputs], str]
