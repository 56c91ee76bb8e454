import threading
from types import SimpleNamespace

import pytest

from pytest_arena import evaluate
from pytest_arena.schedule import bursts


@pytest.fixture
def pauses(monkeypatch):
    """The pauses that were made, on a clock that only they move."""
    made = []
    clock = SimpleNamespace(monotonic=lambda: 1 + sum(made), sleep=made.append)
    monkeypatch.setattr(bursts, "time", clock)
    return made


@pytest.mark.parametrize(
    ("seconds", "more_are_waiting", "is_burst"),
    [([0] * 60, True, True), ([0] * 60, False, False), ([0] * 30 + [1] + [0] * 30, True, False)],
    ids=["instant", "one at a time", "a slow one among them"],
)
def test_only_a_burst_holds_up_the_other_threads(pauses, seconds, more_are_waiting, is_burst):
    state = bursts.Bursts()
    for each in seconds:
        state.after_trial(each, more_are_waiting=more_are_waiting)
    assert pauses == []

    other = threading.Thread(target=lambda: state.after_trial(0, more_are_waiting=True))
    other.start()
    other.join()
    assert bool(pauses) == is_burst
    assert not state.give_way()


def test_bursts_that_come_to_nothing_grow_rare(pauses):
    state = bursts.Bursts()
    for _ in range(10_000):
        state.after_trial(0.05, more_are_waiting=True)
        state.give_way()
    assert len(pauses) == 7


def test_all_threads_are_back_when_the_calls_begin_to_wait(tmp_path):
    together = threading.Barrier(8, timeout=60)

    def agent(inputs):
        if int(inputs["number"]) >= 400:
            together.wait()
        return "yes"

    rows = [{"number": number, "label": "yes"} for number in range(408)]
    run = evaluate(rows, agent=agent, scorers="exact", num_workers=8, output_dir=tmp_path)
    assert run.score == 1
