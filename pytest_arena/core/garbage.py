"""Sparing a large run most of the garbage collector's passes."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MANY = 1_000


@contextmanager
def fewer_collections(trials: int = _MANY) -> Iterator[None]:
    """Samples, records and items all live to the end, so looking through them is time lost."""
    before = gc.get_threshold()
    if before[0] and trials >= _MANY:
        gc.set_threshold(max(before[0], 50_000), max(before[1], 20), before[2])
    try:
        yield
    finally:
        gc.set_threshold(*before)


@contextmanager
def no_collections() -> Iterator[None]:
    """For work that runs none of the user's code, and leaves no cycles behind."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def passing_over_what_exists() -> Iterator[None]:
    """Within the block, a collection looks only at what is made after its start."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
