"""Leaving a burst of instant trials to one thread.

Each line of the journal lets go of the GIL. Threads that have nothing to wait for then pass it from
core to core, which nearly doubles the time of a run from stored answers or a quick function.
"""

import threading
import time

#: A trial that took less than this many seconds has waited for nothing.
_INSTANT = 0.002
#: So many instant trials in a row start a burst, which ends so many seconds after the last one.
_STREAK, _LULL = 50, 0.02


class Bursts:
    def __init__(self) -> None:
        self._streak, self._runner, self._ends = 0, 0, 0.0
        #: Of the threads that sit a burst out, only the one that holds this looks for its end.
        self._watch = threading.Lock()

    def after_trial(self, seconds: float, *, more_are_waiting: bool) -> None:
        """In a burst, this holds up every thread but the one that began it."""
        self._streak = self._streak + 1 if seconds < _INSTANT and more_are_waiting else 0
        if self._streak < _STREAK:
            return
        now, thread = time.monotonic(), threading.get_ident()
        if thread == self._runner or now > self._ends:
            self._runner, self._ends = thread, now + _LULL
            return
        with self._watch:
            while self.give_way():
                pass

    def give_way(self) -> bool:
        """Pause briefly if there is a burst, and say whether there was."""
        if (left := self._ends - time.monotonic()) > 0:
            time.sleep(left)
        return left > 0
