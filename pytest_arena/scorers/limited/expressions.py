"""Comparing the expression that a reply ends on with a label, by math-verify."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import math_verify
import sympy

from pytest_arena.scorers.numbers.latex import readings

#: math-verify's own defaults, which are absolute: they would take any two small numbers for equal.
_DECIMALS, _PRECISION = 6, 15
#: The fewest significant digits that are compared.
_SIGNIFICANT = 5
_MAX_DECIMALS = 5_000
#: What math-verify mistakes for a formula, as in "**18**." or "18 - yes".
_NUMBER_AND_PUNCTUATION = re.compile(r"[-\d.\s*()]+")


def compare(text: str, labels: list[str]) -> tuple[str | None, bool]:
    """The expression that the text ends on, and whether it equals a label."""
    if not (read := _parse(text, is_label=False)):
        return None, False
    wanted = (form for label in labels for form in _parse(label, is_label=True))
    return str(read[-1]), any(_is_equal(form, each) for form in wanted for each in read)


def _parse(text: str, *, is_label: bool) -> list[Any]:
    return [form for latex in readings(text, is_label=is_label) for form in _forms(latex)]


def _forms(text: str) -> list[Any]:
    """Where the final formula does not parse, no part of it and no earlier one may stand for it."""
    forms = list(math_verify.parse(text, extraction_mode="first_match", parsing_timeout=None))
    if len(forms) == 1 and _NUMBER_AND_PUNCTUATION.fullmatch(str(forms[0])):
        return list(math_verify.parse(text, parsing_timeout=None))
    return forms


def _is_equal(wanted: Any, read: Any) -> bool:
    smallest = min([0, *_magnitudes(wanted), *_magnitudes(read)])
    further = min(max(_SIGNIFICANT - 1 - smallest - _DECIMALS, 0), _MAX_DECIMALS)
    precision = {"float_rounding": _DECIMALS + further, "numeric_precision": _PRECISION + further}
    return bool(math_verify.verify(wanted, read, **precision, timeout_seconds=None))


def _magnitudes(expression: Any) -> Iterator[int]:
    """The power of ten of each number within it."""
    parts = expression if isinstance(expression, sympy.MatrixBase) else [expression]
    for whole in (part for part in parts if isinstance(part, sympy.Basic)):
        for part in sympy.preorder_traversal(whole):
            with suppress(Exception):  # 0, infinity, and all else that has none
                if part.is_number and not part.is_Integer:
                    yield math.floor(sympy.log(abs(part.evalf()), 10).evalf())


compare("$x+1$", ["1+x"])  # the slow first use counts against no answer's time
