"""What to do when a server gives no answer: ask again, count one error, or stop the suite."""

import email.utils
import random
import re
import threading
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from pytest_arena.core.errors import EndpointRefused
from pytest_arena.core.text import one_line
from pytest_arena.metering.meter import Fault, Meter
from pytest_arena.usercode.threads import AgentTimeout

T = TypeVar("T")

#: The most that a service or a program may give as one reply.
MAX_REPLY_BYTES = 16 * 2**20
_FIRST_BACKOFF, _MAX_BACKOFF = 0.5, 30.0
#: Seconds to wait for a rate limit to lift, for each of `max_retries`: two minutes by default.
_PATIENCE_PER_RETRY = 24.0
#: While other calls get through, this one's turn will come, so it waits this many times as long.
_IN_LINE = 10
#: Asked to wait longer than this, it is better to stop and resume.
_MAX_RETRY_AFTER = 300.0
#: So many rows that are refused alike stop the suite: at its start, and once it has had an answer.
_ROWS_AT_FIRST, _ROWS_LATER = 5, 20
#: An error that blames what one row sent, and so says nothing of the others.
_ABOUT_THE_ROW = re.compile(
    r"context.(length|window|size)|too (long|large|many tokens)|moderation|flagged|"
    r"content.(filter|policy|management)|input (length|token count)|reduce the length|`inputs`|"
    r"(invalid|unsupported|process|download|decode)\w*\W+(\w+\W+){,2}image",
    re.IGNORECASE,
)
_PARTICULARS = re.compile(r"\S*\d\S*")  # such as the id of the request
_DELAY_IN_BODY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")


class ServerFault(Exception):
    """One request got no answer. Without a status, it broke off or its reply held no message."""

    def __init__(
        self,
        said: str,
        status: int | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        is_unreachable: bool = False,
    ) -> None:
        super().__init__(said if status is None else f"HTTP {status}: {said}")
        self.status, self.is_unreachable = status, is_unreachable
        self.retry_after = _retry_after(headers or {}, said)

    @property
    def is_rate_limit(self) -> bool:
        """A request that is larger than the whole limit gets a 429 too, but waiting is no use."""
        return self.status == 429 and "too large" not in str(self).lower()

    @property
    def is_refusal(self) -> bool:
        """The server did no work, so it charges nothing."""
        status = self.status or 0
        return (
            self.is_unreachable or status in (503, 529) or (300 <= status < 500 and status != 408)
        )

    @property
    def may_pass(self) -> bool:
        """Whether the fault may be a passing one, so that it is worth asking again."""
        return self.status in (None, 408, 409) or self.is_rate_limit or (self.status or 0) >= 500


class NoAnswer(Exception):
    """The server gave none for this sample."""


class Retries:
    """All the requests that one agent makes of its server."""

    def __init__(self, url: str, most: int, diagnose: Callable[[ServerFault], str | None]) -> None:
        """`diagnose` gives the cause and the fix of a fault that every row is sure to meet."""
        self._url, self._most, self._diagnose = url, most, diagnose
        self._lock = threading.Lock()
        self._answers = 0
        #: How the latest rows were refused, and how many of them.
        self._refusal, self._alike = "", 0
        #: One call has used up its retries in vain, so the next ones need not.
        self._has_given_up = False

    @property
    def has_answered(self) -> bool:
        return self._answers > 0

    def call(
        self,
        send: Callable[[], T],
        meter: Meter,
        adapt: Callable[[ServerFault], bool] = lambda fault: False,
    ) -> T:
        """`adapt` may change what is sent next, and says whether it did."""
        # Waiting for a rate limit takes attempts, but uses up no retries.
        attempts, retries, waited, answers_before = 0, 0, 0.0, self._answers
        while True:
            attempts += 1
            try:
                answer: T = meter.request(send, is_retry=attempts > 1, read_fault=_read_fault)
            except AgentTimeout as timeout:
                if self.has_answered or self._count("timeout", meter) < _ROWS_AT_FIRST:
                    raise
                silent = f"{self._url} has answered no sample in time"
                raise self._stop(f"{silent}. Check it, or raise the timeout", timeout) from None
            except ServerFault as fault:
                if adapt(fault):
                    continue
                if cause := self._diagnose(fault) or _asks_too_much(fault):
                    raise self._stop(cause, fault) from None
                others_passed = self._answers > answers_before
                if fault.is_rate_limit:
                    is_patient = waited < self._patience(fault, others_passed)
                else:
                    is_patient = retries < self._most
                    retries += 1
                if self._has_given_up or not (fault.may_pass and is_patient):
                    raise self._final(fault, meter, attempts, others_passed) from None
                pause = self._pause(fault, attempts)
                meter.pause(pause)
                waited += pause
            else:
                with self._lock:
                    self._answers += 1
                    self._alike, self._has_given_up = 0, False
                return answer

    def _patience(self, fault: ServerFault, others_passed: bool) -> float:
        is_in_line = others_passed and not _ABOUT_THE_ROW.search(str(fault))
        return _PATIENCE_PER_RETRY * self._most * (_IN_LINE if is_in_line else 1)

    def _pause(self, fault: ServerFault, attempts: int) -> float:
        backoff = min(_FIRST_BACKOFF * 2.0 ** min(attempts - 1, 9), _MAX_BACKOFF)
        backoff *= random.uniform(0.5, 1)
        if fault.retry_after is None:
            return backoff
        # A pause that has proved too short so often is not believed any more.
        return fault.retry_after if attempts <= self._most else max(fault.retry_after, backoff)

    def _final(
        self, fault: ServerFault, meter: Meter, attempts: int, others_passed: bool
    ) -> BaseException:
        """What to raise once a call is given up: an error of this row, or the suite's stop."""
        if fault.is_unreachable:
            return self._stop(f"{self._url} cannot be reached. Start it, or check the URL", fault)
        if fault.is_rate_limit and self._most and not others_passed:
            # A limit on tokens may be too low for this row alone. The next row will show.
            if "token" not in str(fault).lower() or self._count("tokens", meter) > 1:
                return self._stop("the server's rate limit has not lifted. Wait", fault)
        elif not _ABOUT_THE_ROW.search(str(fault)):
            rows = self._count(f"{fault.status} {_PARTICULARS.sub('', str(fault))}", meter)
            if rows >= (_ROWS_LATER if self._answers else _ROWS_AT_FIRST):
                cause = f"{self._url} refused {rows} samples in a row alike. Mend what it names"
                return self._stop(cause, fault)
        said = one_line(str(fault), 500)
        return NoAnswer(f"{said} ({attempts} tries)" if attempts > 1 else said)

    def _count(self, refusal: str, meter: Meter) -> int:
        """How many rows in succession have now been refused in this way."""
        if meter.erred_before:  # or each resume would stop at the same rows
            return 0
        with self._lock:
            self._alike = self._alike + 1 if refusal == self._refusal else 1
            self._refusal = refusal
            return self._alike

    def _stop(self, cause: str, fault: Exception) -> EndpointRefused:
        self._has_given_up = True
        return EndpointRefused(f"{cause}. ({one_line(str(fault), 300)})")


def _asks_too_much(fault: ServerFault) -> str | None:
    if fault.may_pass and (pause := fault.retry_after or 0) > _MAX_RETRY_AFTER:
        return f"the server asks for a pause of {pause:.0f} s. Wait"
    return None


def _read_fault(error: BaseException) -> Fault:
    if not isinstance(error, ServerFault):
        return Fault()
    if not error.is_rate_limit:
        return Fault(error.is_refusal)
    return Fault(error.is_refusal, 0.0 if _asks_too_much(error) else error.retry_after or 0.0)


def _retry_after(headers: Mapping[str, str], said: str) -> float | None:
    """The pause that the server asks for, in seconds. Headers are looked up in lower case."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    if date := email.utils.parsedate_tz(headers.get("retry-after", "")):
        return max(0.0, email.utils.mktime_tz(date) - time.time())
    return float(found[1]) if (found := _DELAY_IN_BODY.search(said)) else None
