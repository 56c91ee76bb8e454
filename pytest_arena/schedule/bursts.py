"""Leaving a burst of instant trials to one thread.

Each line of the journal lets go of the GIL. Threads that have nothing to wait for then pass it from
core to core, which nearly doubles the time of a run from stored answers or a quick function.
"""

import threading
import time
from collections.abc import Callable

#: Among busy threads, an instant trial may take this many seconds. So many in a row start a burst.
_QUICK, _STREAK = 0.1, 100
#: Each trial prolongs a burst by its pace, up to the lull. So one whose trials do wait soon ends.
_PACE, _LULL = 0.002, 0.02
#: So does one of very short waits, in which the process works for less than this share of the time.
_BUSY = 1 / 3


class Bursts:
    def __init__(self, on_end: Callable[[], None]) -> None:
        """Each thread that has sat a burst out calls `on_end`."""
        self._on_end = on_end
        self._streak, self._needed = 0, _STREAK
        self._runner, self._ends = 0, 0.0
        #: Of the threads that sit a burst out, only the one that holds this looks for its end.
        self._watch = threading.Lock()

    @property
    def is_on(self) -> bool:
        return time.monotonic() < self._ends

    @property
    def is_mine(self) -> bool:
        """Whether this thread runs a burst, and another would notice if it were held up."""
        return self._watch.locked() and self._runner == threading.get_ident()

    def after_trial(self, seconds: float) -> None:
        """In a burst, this holds up every thread but the one that began it."""
        if seconds > _QUICK:
            self._streak = 0
            return
        now, thread = time.monotonic(), threading.get_ident()
        if now >= self._ends:
            self._streak += 1
            if self._streak >= self._needed:
                self._streak, self._needed = 0, 2 * self._needed  # in case it comes to nothing
                self._runner, self._ends = thread, now + _LULL
            return
        self._ends = min(self._ends + _PACE, now + _LULL)
        if thread == self._runner:
            self._needed = max(self._needed - 1, _STREAK)
            return
        with self._watch:
            while self.is_on:
                used = time.process_time()
                time.sleep(_LULL)
                if time.process_time() - used < _BUSY * _LULL:
                    self._ends = 0.0
        self._on_end()

    def give_way(self) -> None:
        """Pause briefly if there is a burst."""
        if self.is_on:
            time.sleep(_LULL)
