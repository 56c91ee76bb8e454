"""The dispatcher, as one worker sees it. The wire ends here too."""

from pytest_arena.schedule.dispatcher import Dispatcher
from pytest_arena.schedule.protocol import Job, JobEvents, ToWorker
from pytest_arena.store.events import Event


class LocalLink:
    def __init__(self, dispatcher: Dispatcher, worker: ToWorker) -> None:
        self._dispatcher = dispatcher
        self.state = dispatcher.join(worker)
        self.acquire, self.release = dispatcher.limits.acquire, dispatcher.limits.release
        self.request, self.log = dispatcher.request, dispatcher.log
        self.charge, self.write_off = dispatcher.charge, dispatcher.write_off

    def open(self, stage: str) -> None:
        self._dispatcher.set_stage(self.state, stage)

    def close(self) -> None:
        self._dispatcher.set_stage(self.state, None)

    def claim(self, job: Job, again: bool) -> None:
        self._dispatcher.claim(self.state, job, again)

    def confirm(self, job: Job) -> None:
        self._dispatcher.confirm(self.state, job)

    def finish(self, job: Job, events: list[Event], wants_spares: bool = False) -> None:
        self._dispatcher.finish(self.state, job, events, wants_spares)

    def hand_in(self, results: list[JobEvents], unplayed: list[Job]) -> None:
        self._dispatcher.hand_in(self.state, results, unplayed)
