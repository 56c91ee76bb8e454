import threading

import pytest

from pytest_arena import evaluate
from pytest_arena.schedule import bursts


class Clock:
    """Only pauses move it, except the first `kept_up`, in which a burst is prolonged as much."""

    def __init__(self):
        self.pauses, self.busy, self.kept_up = [], 1, 0
        self.sleep = self.pauses.append

    def monotonic(self):
        return 1 + sum(self.pauses[self.kept_up :])

    def process_time(self):
        return self.busy * sum(self.pauses)


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(bursts, "time", clock := Clock())
    return clock


def on_another_thread(function, *arguments):
    other = threading.Thread(target=function, args=arguments)
    other.start()
    other.join()


@pytest.mark.parametrize(
    ("seconds", "is_burst"),
    [([0] * 110, True), ([0] * 60 + [1] + [0] * 60, False)],
    ids=["instant", "a slow one among them"],
)
def test_only_a_burst_holds_up_the_other_threads(clock, seconds, is_burst):
    state = bursts.Bursts(on_end=(ended := threading.Event()).set)
    for each in seconds:
        state.after_trial(each)
    assert (clock.pauses, state.is_on, state.is_mine) == ([], is_burst, False)

    on_another_thread(state.after_trial, 0)
    assert (bool(clock.pauses), ended.is_set(), state.is_on) == (is_burst, is_burst, False)


@pytest.mark.parametrize(("busy", "pauses"), [(0.9, 6), (0.1, 1)], ids=["working", "waiting"])
def test_a_burst_ends_if_its_trials_wait_however_briefly(clock, busy, pauses):
    state = bursts.Bursts(on_end=lambda: None)
    for _ in range(110):
        state.after_trial(0)
    clock.busy, clock.kept_up = busy, 5
    on_another_thread(state.after_trial, 0)
    assert len(clock.pauses) == pauses


def test_bursts_that_come_to_nothing_grow_rare(clock):
    state = bursts.Bursts(on_end=lambda: None)
    for _ in range(10_000):
        state.after_trial(0.05)
        state.give_way()
    assert len(clock.pauses) == 6


def test_all_threads_are_back_when_the_calls_begin_to_wait(tmp_path):
    together = threading.Barrier(8, timeout=60)

    def agent(inputs):
        if int(inputs["number"]) >= 1_000:
            together.wait()
        return "yes"

    rows = [{"number": number, "label": "yes"} for number in range(1_008)]
    run = evaluate(rows, agent=agent, scorers="exact", num_workers=8, output_dir=tmp_path)
    assert run.score == 1
