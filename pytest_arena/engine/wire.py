"""The dispatcher's conversation with an executor in another process, over any ordered channel.

Messages are ASCII JSON, which carries whatever text an agent comes up with.
"""

import json
import queue
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from pytest_arena.engine.dispatcher import Dispatcher, LocalLink
from pytest_arena.engine.protocol import Job
from pytest_arena.engine.worker import Executor
from pytest_arena.errors import RunStopped
from pytest_arena.records import Json, Record


class _End:
    def __init__(self, send: Callable[[str], None]) -> None:
        self._send = send

    def _say(self, *message: object) -> None:
        with suppress(OSError):  # the other side is gone, which is noticed elsewhere
            self._send(json.dumps(message))


class RemoteExecutor(_End):
    """The dispatcher's end."""

    def __init__(
        self, send: Callable[[str], None], dispatcher: Dispatcher, folders: Mapping[str, str]
    ) -> None:
        super().__init__(send)
        self._dispatcher = dispatcher
        self._lock = threading.Lock()
        self._permits_held = 0
        self._is_lost = False
        self._say("folders", folders)
        self._link = LocalLink(dispatcher, self)

    def start(self, job: Job, checkpoints: Json) -> None:
        self._say("start", job, checkpoints)

    def settle(self, job: Job, record: Record) -> None:
        for_the_item = record.to_json()
        for bulky in ("transcript", "details"):
            for_the_item.pop(bulky, None)
        self._say("settle", job, for_the_item)

    def drained(self) -> None:
        self._say("drained")

    def halt(self) -> None:
        self._say("halt")

    def receive(self, text: str) -> None:
        match json.loads(text):
            case ["finish", job, record]:
                self._link.finish(Job(*job), Record.from_json(record))
            case ["demand", job, again]:
                self._link.demand(Job(*job), again)
            case ["checkpoint", job, name, state]:
                self._link.checkpoint(Job(*job), name, state)
            case ["acquire"]:
                # Waiting here would hold up the releases that it waits for.
                threading.Thread(target=self._acquire, daemon=True).start()
            case ["release", cost, retry_after]:
                with self._lock:
                    self._permits_held -= 1
                self._link.release(cost, retry_after)
            case ["open"]:
                self._link.open()
            case ["close"]:
                self._link.close()

    def lose(self, *, in_a_test: bool) -> bool:
        """The process is gone. Returns whether calls were in flight there."""
        with self._lock:
            self._is_lost = True
            for _ in range(self._permits_held):
                self._link.release(0.0)
        return self._dispatcher.lose(self._link.seat, in_a_test=in_a_test)

    def _acquire(self) -> None:
        try:
            self._link.acquire()
        except RunStopped as stop:
            self._say("permit", str(stop))
            return
        with self._lock:
            self._permits_held += 1
            if self._is_lost:
                self._link.release(0.0)
        self._say("permit", None)


class RemoteDispatcher(_End):
    """The executor's end."""

    def __init__(
        self, send: Callable[[str], None], executor: Executor, *, needs_permits: bool
    ) -> None:
        super().__init__(send)
        self._executor = executor
        #: With no limit to hold, asking would only cost each call a round trip.
        self._needs_permits = needs_permits
        self._refusals: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._home = Path.cwd()

    def open(self) -> None:
        self._say("open")

    def close(self) -> None:
        self._say("close")

    def demand(self, job: Job, again: bool) -> None:
        self._say("demand", job, again)

    def checkpoint(self, job: Job, name: str, state: Json) -> None:
        self._say("checkpoint", job, name, state)

    def finish(self, job: Job, record: Record) -> None:
        self._say("finish", job, record.to_json())

    def acquire(self) -> None:
        if self._needs_permits:
            self._say("acquire")
            if (refusal := self._refusals.get()) is not None:
                raise RunStopped(refusal)

    def release(self, cost: float | None, retry_after: float | None = None) -> None:
        if self._needs_permits:
            self._say("release", cost, retry_after)

    def receive(self, text: str | None) -> None:
        """`None` stands for the end of the channel."""
        match json.loads(text or '["halt"]'):
            case ["settle", job, record]:
                self._executor.settle(Job(*job), Record.from_json(record))
            case ["start", job, checkpoints]:
                self._executor.start(Job(*job), checkpoints)
            case ["permit", refusal]:
                self._refusals.put(refusal)
            case ["drained"]:
                self._executor.drained()
            case ["folders", folders]:
                self._executor.folders = {name: self._home / path for name, path in folders.items()}
            case ["halt"]:
                self._executor.halt()
