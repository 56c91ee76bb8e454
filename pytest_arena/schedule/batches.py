"""Running a burst's trials in batches, since to dispatch one takes half as long as to run it."""

import threading
from collections import deque
from collections.abc import Iterable

from pytest_arena.schedule.protocol import JobEvents, ToDispatcher


class Batch:
    """One run's spares on one worker, and the results that it has yet to hand in.

    A spare comes with a trial that is started, but has no thread of its own. It runs only in the
    place of a trial that was instant, so no more calls are in flight than without it.
    """

    def __init__(self) -> None:
        self._spares: deque[JobEvents] = deque()
        self._results: list[JobEvents] = []
        self._lock = threading.Lock()

    def add(self, spares: Iterable[JobEvents]) -> None:
        with self._lock:
            self._spares += spares

    def swap(self, result: JobEvents) -> JobEvents | None:
        """The next spare, if there is one. The result is then kept for `hand_in`."""
        with self._lock:
            if not self._spares:
                return None
            self._results.append(result)
            return self._spares.popleft()

    def hand_in(self, dispatcher: ToDispatcher) -> None:
        with self._lock:
            results, unplayed = self._results, [job for job, _ in self._spares]
            self._results, self._spares = [], deque()
        if results or unplayed:
            dispatcher.hand_in(results, unplayed)
