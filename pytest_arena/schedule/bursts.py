"""Leaving a burst of instant trials to one thread.

Each line of the journal lets go of the GIL. Threads that have nothing to wait for then pass it from
core to core, which nearly doubles the time of a run from stored answers or a quick function.
"""

import threading
import time

#: Among busy threads, an instant trial may take this many seconds. So many in a row start a burst.
_QUICK, _STREAK = 0.1, 50
#: Each trial prolongs a burst by its pace, up to the lull. So one whose trials do wait soon ends.
_PACE, _LULL = 0.002, 0.02


class Bursts:
    def __init__(self) -> None:
        self._streak, self._needed = 0, _STREAK
        self._runner, self._ends = 0, 0.0
        #: Of the threads that sit a burst out, only the one that holds this looks for its end.
        self._watch = threading.Lock()

    def after_trial(self, seconds: float, *, more_are_waiting: bool) -> None:
        """In a burst, this holds up every thread but the one that began it."""
        if seconds > _QUICK or not more_are_waiting:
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
            while self.give_way():
                pass

    def give_way(self) -> bool:
        """Pause briefly if there is a burst, and say whether there was."""
        if (left := self._ends - time.monotonic()) > 0:
            time.sleep(left)
        return left > 0
