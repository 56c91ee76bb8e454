"""What an audit is given, and what it gives back."""

import hashlib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from pytest_arena.data.curation import squeeze
from pytest_arena.data.messages import render_input

#: For pairwise questions: each of the two labels, and the input that it stands for.
Sides = Mapping[str, str]
#: A leak makes scores on the data meaningless. A note is worth knowing.
Severity = Literal["leak", "note"]


@dataclass(frozen=True, kw_only=True)
class Row:
    split: str
    id: str
    inputs: Mapping[str, str]
    #: Trimmed and in lower case; empty where there is none.
    label: str
    cluster: str = ""
    #: Where the label is a list of accepted answers: each of them, in the same form.
    accepted: frozenset[str] = frozenset()

    @cached_property
    def texts(self) -> dict[str, str]:
        """The inputs, with a message list the same in whichever form it was stored."""
        return {
            name: unicodedata.normalize("NFC", render_input(text))
            for name, text in self.inputs.items()
        }

    @cached_property
    def digests(self) -> dict[str, str]:
        return {name: digest(text) for name, text in self.texts.items()}

    def content(self, sides: Sides) -> str:
        """Equal for rows that differ only in white space, or in the order of their sides."""
        paired = sorted(self.digests[name] for name in sides.values())
        others = [value for name, value in self.digests.items() if name not in sides.values()]
        return digest("".join(paired + others))


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: Severity
    message: str
    details: dict[str, Any] = field(default_factory=dict)


def not_checked(what: str, why: str) -> Finding:
    return Finding("not_checked", "note", f"{what} were not checked: {why}.")


def digest(text: str) -> str:
    """A digest that ignores white space."""
    return hashlib.sha256(squeeze(text).encode(errors="surrogatepass")).hexdigest()[:32]
