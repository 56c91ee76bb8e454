"""A test that may be looked at after every case."""

from math import fsum

#: The most that each of the two verdicts is given wrongly, however long one keeps looking.
ERROR_RATE = 0.025
_STAKES = (0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8)


class BettingTest:
    """Is the mean of some bounded values above 0, or below?

    One gambler bets on each value being positive, another on its being negative, each with a
    spread of stakes. If a gambler's side is wrong the game is at best fair, and by Ville's
    inequality the chance of ever multiplying the money by 40 is at most 1 in 40.
    See Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting".
    """

    def __init__(self, lowest: float, highest: float) -> None:
        #: True for above, False for below. Once given, it stands.
        self.verdict: bool | None = None
        # Stakes are shares of the worst possible loss, so no gambler can go broke.
        self._worst_loss = {True: max(-lowest, 1e-9), False: max(highest, 1e-9)}
        self._wealth = {side: [1.0] * len(_STAKES) for side in (True, False)}

    def add(self, value: float) -> None:
        if self.verdict is not None:
            return
        for side, wealth in self._wealth.items():
            gain = max((value if side else -value) / self._worst_loss[side], -1.0)
            wealth[:] = [w * (1 + stake * gain) for w, stake in zip(wealth, _STAKES, strict=True)]
            if fsum(wealth) / len(wealth) >= 1 / ERROR_RATE:
                self.verdict = side
