"""The dispatcher's conversation with a worker in another process, over any ordered channel.

Messages are ASCII JSON, which carries whatever text an agent comes up with.
"""

import json
import queue
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import starmap
from pathlib import Path

from pytest_arena.core.errors import OutOfResources, RunStopped
from pytest_arena.core.records import TEST, Call, Json, Record, Score, Usage
from pytest_arena.plan.plan import Plan
from pytest_arena.schedule.dispatcher import Dispatcher
from pytest_arena.schedule.limits import are_limited
from pytest_arena.schedule.local import LocalLink
from pytest_arena.schedule.protocol import Job, JobEvents
from pytest_arena.schedule.worker import Worker
from pytest_arena.store.events import Event, decode, encode
from pytest_arena.usercode.context import Charge
from pytest_arena.usercode.threads import start_thread


class _End:
    def __init__(self, send: Callable[[str], None]) -> None:
        self._send = send

    def _say(self, *message: object) -> None:
        with suppress(OSError):  # the other side is gone, which is noticed elsewhere
            self._send(json.dumps(message))


class RemoteWorker(_End):
    """The dispatcher's end."""

    def __init__(
        self, send: Callable[[str], None], dispatcher: Dispatcher, folders: Mapping[str, str]
    ) -> None:
        super().__init__(send)
        self._dispatcher = dispatcher
        self._lock = threading.Lock()
        #: Its requests in flight, by endpoint.
        self._in_flight: Counter[str] = Counter()
        self._is_lost = False
        self._say("folders", folders)
        self._link = LocalLink(dispatcher, self)

    @property
    def is_open(self) -> bool:
        """Whether its process is on items that have trials."""
        return self._link.state.stage is not None

    def start(self, job: Job, kept: list[Event], spares: Sequence[JobEvents]) -> None:
        self._say("start", job, list(map(encode, kept)), _all_encoded(spares))

    def deliver(self, records: Mapping[Job, Record]) -> None:
        self._say("deliver", list(starmap(self._delivery, records.items())))

    def drained(self) -> None:
        self._say("drained")

    def halt(self) -> None:
        self._say("halt")

    def receive(self, text: str) -> None:
        match json.loads(text):
            case ["log", job, events]:
                self._link.log(Job(*job), *_decoded(events))
            case ["finish", job, events, wants_spares]:
                self._link.finish(Job(*job), _decoded(events), wants_spares)
            case ["hand_in", results, unplayed]:
                self._link.hand_in(_all_decoded(results), list(starmap(Job, unplayed)))
            case ["request", job, again]:
                self._link.request(Job(*job), again)
            case ["claim", job, again]:
                self._link.claim(Job(*job), again)
            case ["confirm", job]:
                self._link.confirm(Job(*job))
            case ["charge", job, charge]:
                self._link.charge(Job(*job), Charge(*charge))
            case ["write_off", job, role, usage]:
                self._link.write_off(Job(*job) if job else None, role, Usage(*usage))
            case ["acquire", endpoint]:
                try:  # waiting here would hold up the releases that it waits for
                    start_thread(partial(self._acquire, endpoint), "arena-acquire")
                except OutOfResources as cause:
                    self._say("turn", endpoint, f"{cause}. Lower --arena-num-workers")
            case ["release", endpoint, retry_after]:
                with self._lock:
                    if not self._is_lost:
                        self._in_flight[endpoint] -= 1
                        self._link.release(endpoint, retry_after)
            case ["open", stage]:
                self._link.open(stage)
            case ["close"]:
                self._link.close()

    def lose(self, *, in_a_test: bool) -> bool:
        """The process is gone. Returns whether trials were under way there."""
        with self._lock:
            self._is_lost = True
            for endpoint in self._in_flight.elements():
                self._link.release(endpoint)
        return self._dispatcher.lose(self._link.state, in_a_test=in_a_test)

    def _delivery(self, job: Job, record: Record) -> tuple[Job, Json, list[Json]]:
        # Only a marked test looks at the answer itself.
        calls = record.calls if self._dispatcher.runs[job.run].plan.is_marked else ()
        verdict = {k: v for k, v in record.to_json().items() if k not in ("transcript", "details")}
        if record.scores and TEST in record.scores:
            verdict[TEST] = record.scores[TEST].to_json()
        return job, verdict, [call.to_json() for call in calls]

    def _acquire(self, endpoint: str) -> None:
        try:
            self._link.acquire(endpoint)
        except RunStopped as stop:
            self._say("turn", endpoint, str(stop))
            return
        with self._lock:
            self._in_flight[endpoint] += 1
            if self._is_lost:
                self._link.release(endpoint)
        self._say("turn", endpoint, None)


class RemoteDispatcher(_End):
    """The worker's end."""

    def __init__(self, send: Callable[[str], None], worker: Worker, plans: Sequence[Plan]) -> None:
        super().__init__(send)
        self._worker = worker
        #: With no limit to hold, asking would only cost each call a round trip.
        self._is_limited = are_limited(plans)
        #: For each endpoint, a refusal or None for every turn that was asked for.
        self._turns: dict[str, queue.SimpleQueue[str | None]] = {
            endpoint: queue.SimpleQueue() for plan in plans for endpoint in plan.endpoints
        }
        self._home = Path.cwd()

    def open(self, stage: str) -> None:
        self._say("open", stage)

    def close(self) -> None:
        self._say("close")

    def request(self, job: Job, again: bool) -> None:
        self._say("request", job, again)

    def claim(self, job: Job, again: bool) -> None:
        self._say("claim", job, again)

    def log(self, job: Job, *events: Event) -> None:
        self._say("log", job, list(map(encode, events)))

    def finish(self, job: Job, events: list[Event], wants_spares: bool = False) -> None:
        self._say("finish", job, list(map(encode, events)), wants_spares)

    def hand_in(self, results: list[JobEvents], unplayed: list[Job]) -> None:
        self._say("hand_in", _all_encoded(results), unplayed)

    def acquire(self, endpoint: str) -> None:
        if self._is_limited:
            self._say("acquire", endpoint)
            if (refusal := self._turns[endpoint].get()) is not None:
                raise RunStopped(refusal)

    def release(self, endpoint: str, retry_after: float | None) -> None:
        if self._is_limited:
            self._say("release", endpoint, retry_after)

    def charge(self, job: Job, charge: Charge) -> None:
        self._say("charge", job, charge)

    def write_off(self, job: Job | None, role: str, usage: Usage) -> None:
        self._say("write_off", job, role, usage)

    def confirm(self, job: Job) -> None:
        self._say("confirm", job)

    def receive(self, text: str | None) -> None:
        """`None` stands for the end of the channel."""
        match json.loads(text or '["halt"]'):
            case ["deliver", deliveries]:
                self._worker.deliver({Job(*job): _delivered(*rest) for job, *rest in deliveries})
            case ["start", job, kept, spares]:
                self._worker.start(Job(*job), _decoded(kept), _all_decoded(spares))
            case ["turn", endpoint, refusal]:
                self._turns[endpoint].put(refusal)
            case ["drained"]:
                self._worker.drained()
            case ["folders", folders]:
                self._worker.folders = {name: self._home / path for name, path in folders.items()}
                self._worker.pass_on_unclaimed()  # even if no item comes its way
            case ["halt"]:
                self._worker.halt()


def _decoded(events: list[tuple[str, Json]]) -> list[Event]:
    return [event for each in events if (event := decode(*each)) is not None]


def _all_encoded(jobs: Sequence[JobEvents]) -> list[tuple[Job, list[tuple[str, Json]]]]:
    return [(job, list(map(encode, events))) for job, events in jobs]


def _all_decoded(jobs: list[tuple[tuple[str, int], list[tuple[str, Json]]]]) -> list[JobEvents]:
    return [(Job(*job), _decoded(events)) for job, events in jobs]


def _delivered(verdict: Json, calls: list[Json]) -> Record:
    record = Record.from_json(verdict)
    record.calls = list(map(Call.from_json, calls))
    if TEST in verdict:
        record.scores = {TEST: Score.from_json(verdict[TEST])}
    return record
