"""Instant trials go in batches, and nothing that takes time or money waits for one."""

import signal
import threading
import time
from collections import Counter
from contextlib import closing

import pytest

from pytest_arena import evaluate, report_usage
from pytest_arena.core.errors import RunStopped
from pytest_arena.schedule import link
from pytest_arena.schedule.bursts import Bursts
from pytest_arena.schedule.protocol import Job
from pytest_arena.store.journal import JOURNAL, read_journal
from tests.schedule.rig import DEADLINE, Rig

ROWS = [{"number": number, "label": "yes"} for number in range(2_000)]


@pytest.fixture
def in_burst(monkeypatch):
    """However long a trial takes, it counts as an instant one of a burst."""
    monkeypatch.setattr(link, "_INSTANT", DEADLINE)
    monkeypatch.setattr(Bursts, "is_on", True)
    monkeypatch.setattr(Bursts, "is_mine", True)
    monkeypatch.setattr(Bursts, "after_trial", lambda *_: None)


@pytest.fixture
def rig(project, in_burst):
    with closing(Rig(project)) as rig:
        yield rig


def midway(rig, **options):
    """A host whose one thread has answered four of ten trials, and is asking the fifth."""
    host = rig.start(**options)
    for _ in range(4):
        rig.until(rig.unanswered)
        rig.calls[-1].answer()
    rig.until(rig.unanswered)
    rig.settle()
    return host


def answer_the_rest(rig, host, results=10):
    def is_over():
        for call in rig.unanswered():
            if call.host is host:
                call.answer()
        return len(host.outcomes()) == results

    rig.until(is_over)


def test_a_batch_is_handed_in_as_one_and_leaves_the_last_trials_to_all_threads(project, rig):
    project.quiz(num_workers=1)
    host = midway(rig)
    for number in range(4, 9):
        assert list(host.outcomes()) == [0]
        rig.call(number).answer()
        rig.call(number + 1)
        rig.settle()
    assert list(host.outcomes()) == list(range(9))
    answer_the_rest(rig, host)
    report = rig.finish()["quiz"]
    assert (report["total_correct"], report["usage"]["calls"], len(rig.calls)) == (10, 10, 10)


@pytest.mark.parametrize(
    ("settings", "options"),
    [({}, {"max_failures": 1}), ({"early_stop": True, "min_score": 0.5}, {})],
    ids=["-x", "early stopping"],
)
def test_there_is_no_batch_where_a_result_may_stop_the_run(project, rig, settings, options):
    project.quiz(num_workers=1, **settings)
    assert len(midway(rig, **options).outcomes()) == 4


def test_a_lost_batch_is_asked_again_and_only_its_call_in_flight_is_written_off(project, rig):
    project.quiz(num_workers=1)
    assert midway(rig).lose()
    answer_the_rest(rig, rig.join())
    report = rig.finish()["quiz"]
    assert Counter(call.number for call in rig.calls) == Counter([*range(10), 1, 2, 3, 4])
    assert (report["total_correct"], report["usage"]["abandoned"]["calls"]) == (10, 1)


def test_a_lost_batch_is_run_again_side_by_side_and_its_killer_is_still_found(project, rig):
    project.quiz(num_workers=2)
    first = rig.start()
    rig.call(0).answer()
    rig.call(2)
    first.lose()
    second = rig.join()
    assert [rig.call(number, attempt=2).host for number in (1, 2)] == [second, second]
    second.lose()
    third = rig.join()
    rig.call(1, attempt=3)
    third.lose()
    answer_the_rest(rig, last := rig.join())
    assert last.outcomes() == dict.fromkeys(range(10), "passed") | {1: "error"}


def test_a_trial_that_an_item_claims_after_a_burst_comes_without_spares(project, rig):
    project.quiz(num_workers=1)
    host = rig.start()
    first, drained = rig.call(0), rig.in_background(host.worker.drain)
    rig.until(lambda: not host.remote.is_open)
    first.answer()
    rig.until(drained.done)
    for number in (1, 2):
        claimed = rig.in_background(host.worker.claim, job := Job("quiz", number))
        rig.until(claimed.done)
        rig.until(rig.in_background(host.worker.fail_here, job, "no fixture").done)
    assert host.outcomes() == {0: "passed", 1: "error", 2: "error"}


def test_a_stop_keeps_the_batchs_results_and_asks_none_of_its_spares(project, rig):
    project.quiz(num_workers=1)
    host = midway(rig)
    rig.call(4).reply.set_exception(RunStopped("the key is refused"))
    rig.until(lambda: len(host.outcomes()) == 10)
    assert host.outcomes() == {n: "passed" if n < 4 else "not_run" for n in range(10)}
    assert len(rig.calls) == 5


def test_a_spare_that_was_skipped_meanwhile_is_not_taken_back(project, rig, monkeypatch):
    project.quiz(num_workers=1)
    host = midway(rig)
    rig.dispatcher.skip(Job("quiz", 6))
    monkeypatch.setattr(Bursts, "is_mine", False)
    answer_the_rest(rig, host, results=9)
    assert [call.number for call in rig.calls] == [0, 1, 2, 3, 4, 5, 7, 8, 9]
    assert rig.dispatcher.progress.line().startswith("9 of 9 done")


@pytest.mark.parametrize("spent", [{"cost": 0.01}, {"input_tokens": 5}, {"output_tokens": 5}])
def test_a_paid_answer_is_journalled_at_once_however_quick(tmp_path, in_burst, spent):
    stored = []

    def agent(inputs):
        stored.append(len(read_journal(tmp_path / "run" / JOURNAL).records))
        if int(inputs["number"]) in (4, 5):
            report_usage(**spent)
        return "yes"

    settings = {"num_workers": 1, "output_dir": tmp_path, "run_id": "run"}
    assert evaluate(ROWS[:9], agent=agent, scorers="exact", **settings).score == 1
    assert stored == [0, 1, 1, 1, 1, 5, 6, 7, 8]


def test_ctrl_c_keeps_what_a_batch_holds(tmp_path, in_burst):
    is_over = threading.Event()

    def agent(inputs):
        if inputs["number"] == "5":
            signal.raise_signal(signal.SIGINT)
            is_over.wait(DEADLINE)
        return "yes"

    settings = {"num_workers": 1, "output_dir": tmp_path, "run_id": "run"}
    with pytest.raises(KeyboardInterrupt):
        evaluate(ROWS[:9], agent=agent, scorers="exact", **settings)
    is_over.set()
    assert len(read_journal(tmp_path / "run" / JOURNAL).records) == 5


def test_a_call_that_hangs_in_a_burst_holds_up_no_other_trial(tmp_path):
    journal, asked = tmp_path / "run" / JOURNAL, []

    def agent(inputs):
        asked.append(number := int(inputs["number"]))
        deadline = time.monotonic() + DEADLINE
        while number == 1_500 and journal.read_bytes().count(b'"record"') < len(ROWS) - 1:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return "yes"

    assert evaluate(ROWS, agent=agent, scorers="exact", output_dir=tmp_path, run_id="run").passed
    assert sorted(asked) == list(range(len(ROWS)))


def test_spares_never_put_more_calls_in_flight(tmp_path, in_burst):
    places = threading.BoundedSemaphore(3)

    def agent(inputs):
        assert places.acquire(blocking=False)
        time.sleep(0.001)
        places.release()
        return "yes"

    run = evaluate(ROWS[:400], agent=agent, scorers="exact", num_workers=3, output_dir=tmp_path)
    assert run.report["counts"]["passed"] == 400
