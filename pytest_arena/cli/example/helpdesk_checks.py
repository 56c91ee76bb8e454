"""A scorer of your own is a function of a sample and its answer."""

from pytest_arena import Answer, Sample, Score


def no_promise(sample: Sample, answer: Answer) -> Score:
    """It could also return a plain bool, or a number from 0 to 1."""
    for word in ("guarantee", "promise"):
        if word in answer.text.lower():
            return Score(0, reason=f"it says {word!r}")
    return Score(1)
