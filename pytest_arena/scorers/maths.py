"""The `math` scorer."""

import importlib.util
import re
from collections.abc import Sequence

from pytest_arena.core.errors import Unavailable
from pytest_arena.core.records import Sample, Score
from pytest_arena.scorers.context import Context, Needs, any_of, invalid, quote
from pytest_arena.scorers.time_limit import ProcessPool, TooSlow

TIMEOUT_SECONDS = 5.0

_TAIL = 20_000  # characters: an answer comes last
_INTERVAL = re.compile(r"\[\s*-?[\d.]+\s*,\s*-?[\d.]+\s*\]")
_INSTALL = "Run `pip install 'pytest-arena[math]'`."
_verifiers = ProcessPool("pytest_arena.scorers.limited.expressions")


def math(context: Context) -> Score:
    """For answers that are expressions, sets or intervals, which can be equal in many forms."""
    label = context.sample.label.strip()
    labels = [label] if _INTERVAL.fullmatch(label) else context.labels
    wanted = f"wanted {any_of(labels)}"
    try:
        read, is_equal = _compare(context.text[-_TAIL:], labels)
    except TooSlow as error:
        return invalid(f"could not work out {quote(context.text)} {error}, {wanted}")
    if read is None:
        return invalid(f"read no expression in {quote(context.text)}, {wanted}")
    return Score(is_equal, reason=f"read {quote(read)}, {wanted}")


def math_needs() -> Needs:
    instructions = "End your reply with the final answer in LaTeX, within \\boxed{}."
    return Needs(label=True, instructions=instructions, check=_check_installed)


def _check_installed(samples: Sequence[Sample]) -> None:
    if not importlib.util.find_spec("math_verify"):
        raise Unavailable(f"`math` needs math-verify. {_INSTALL}")
    _compare("", [])  # so that a broken install shows before any call is paid for


def _compare(text: str, labels: list[str]) -> tuple[str | None, bool]:
    try:
        read, is_equal = _verifiers.call("compare", text, labels, seconds=TIMEOUT_SECONDS)
    except ImportError as error:
        raise Unavailable(f"math-verify did not start ({error}). {_INSTALL}") from None
    return read, is_equal
