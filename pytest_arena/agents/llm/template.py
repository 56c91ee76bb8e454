"""A suite's own `prompt`, in which {name} stands for an input."""

import re
from collections.abc import Collection

from pytest_arena.data.messages import render_input
from pytest_arena.domains.base import Inputs
from pytest_arena.text import did_you_mean, first_few

_PLACEHOLDER = re.compile(r"\{(\w[\w ]*)\}")


def fault_in(template: str, inputs: Collection[str]) -> str | None:
    names = _PLACEHOLDER.findall(template)
    choices = f" There are {first_few(inputs, 20)}."
    if not names:
        return f"the suite's prompt shows the model no input. Write one as {{name}}.{choices}"
    for name in names:
        if name not in inputs:
            hint = did_you_mean(name, inputs) or choices
            return f"the suite's prompt has {{{name}}}, which is no input.{hint}"
    return None


def fill(template: str, inputs: Inputs) -> str:
    return _PLACEHOLDER.sub(lambda placeholder: render_input(inputs[placeholder[1]]), template)
