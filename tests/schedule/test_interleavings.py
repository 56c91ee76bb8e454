"""The dispatcher, the workers and the wire, with races forced to go each way."""

import random
import threading
from contextlib import closing

import pytest

from pytest_arena import Domain
from pytest_arena.core.errors import OutOfResources, RunStopped
from pytest_arena.metering.meter import Meter
from pytest_arena.schedule.limits import Limits
from pytest_arena.schedule.protocol import Job
from pytest_arena.schedule.worker import Halted
from tests.models.mock_server import failure, right_answer
from tests.schedule.rig import DEADLINE, Rig


@pytest.fixture
def rig(project):
    with closing(Rig(project)) as rig:
        yield rig


def passed(size):
    return dict.fromkeys(range(size), "passed")


def test_a_trial_goes_to_the_least_busy_worker_and_its_result_to_all(project, rig):
    project.quiz(size=3, num_workers=2)
    first, second = rig.start(), rig.join()
    rig.call(1).answer()
    assert [rig.call(n).host for n in range(3)] == [first, first, second]
    rig.call(2).answer()
    rig.call(0).answer()
    rig.until(lambda: first.outcomes() == second.outcomes() == passed(3))
    assert (rig.join().outcomes(), len(rig.calls)) == (passed(3), 3)


def test_calls_of_a_lost_worker_are_tried_alone_and_only_the_killer_is_an_error(project, rig):
    project.quiz(size=3, num_workers=2)
    first = rig.start()
    rig.call(0), rig.call(1)
    assert first.lose()
    second = rig.join()
    rig.call(0, attempt=2)
    assert second.lose()
    third = rig.join()
    rig.call(1, attempt=2).answer()
    rig.call(2).answer()
    rig.until(lambda: len(third.outcomes()) == 3)
    assert third.outcomes() == passed(3) | {0: "error"}
    assert [call.number for call in rig.calls[2:]] == [0, 1, 2]


def test_a_call_is_not_blamed_for_a_worker_that_died_in_a_test(project, rig):
    project.quiz(size=2, num_samples=1)
    host = rig.start()
    for attempt in (1, 2):
        rig.call(0, attempt)
        host.lose(in_a_test=True)
        host = rig.join()
    rig.call(0, attempt=3).answer()
    rig.until(host.outcomes)
    assert host.outcomes() == passed(1)


def test_an_answer_that_got_out_before_its_worker_was_lost_is_not_paid_again(project, rig):
    project.quiz(size=2, num_samples=1)
    first = rig.start()
    first.delay()
    rig.call(0).answer()
    rig.until(lambda: first.has_said("finish"))
    first.delayed.pop()
    first.catch_up()
    first.lose()
    second = rig.join()
    rig.until(second.outcomes)
    assert (second.outcomes(), len(rig.calls)) == (passed(1), 1)


def test_a_lost_workers_last_words_do_not_count_a_trial_twice(project, rig):
    project.quiz(size=2, num_samples=1, max_calls=9)
    first = rig.start()
    call = rig.call(0)
    first.delay()
    call.answer()
    rig.until(lambda: first.has_said("finish"))
    first.lose()
    second = rig.join()
    again = rig.call(0, attempt=2)
    first.catch_up()
    rig.settle()
    assert second.outcomes() == {}
    again.reply.set_result("no")
    rig.until(second.outcomes)
    report = rig.finish()["quiz"]
    assert (report["counts"]["wrong"], report["total"]) == (1, 1)
    # The call that seemed lost was written off at an unknown cost, before its answer was heard.
    assert (report["usage"]["calls"], report["usage"]["abandoned"]["calls"]) == (1, 2)


@pytest.mark.parametrize("asks_late", [False, True], ids=["holds it", "gets it when gone"])
def test_a_lost_worker_gives_its_place_under_the_limits_back(project, rig, asks_late):
    project.quiz(size=2, num_samples=1, num_workers=1, max_calls=9)
    first = rig.start(on_request={Job("quiz", 0)})
    rig.dispatcher.request(Job("quiz", 0), again=False)
    if asks_late:
        first.delay()
        rig.until(lambda: first.has_said("acquire"))
        first.lose()
        first.catch_up()
    else:
        rig.call(0)
        first.lose()
    rig.call(0)
    second = rig.join()
    rig.call(0, attempt=2).answer()
    rig.until(second.outcomes)
    assert second.outcomes() == passed(1)


def test_a_lost_workers_late_release_makes_no_extra_place(project, rig, monkeypatch):
    released, release = [], Limits.release
    monkeypatch.setattr(Limits, "release", lambda *args: released.append(release(*args)))
    project.quiz(size=2, num_samples=1, max_calls=9)
    host = rig.start()
    call = rig.call(0)
    host.delay()
    call.answer()
    rig.until(lambda: host.has_said("release"))
    host.lose()
    host.catch_up()
    assert len(released) == 1


def test_a_domain_that_keeps_to_one_process_moves_only_when_that_is_lost(project, rig, monkeypatch):
    monkeypatch.setattr(Domain, "single_process", True)
    project.quiz(size=3, num_workers=2)
    first, second = rig.start(), rig.join()
    rig.call(1).answer()
    assert rig.call(2).host is first
    first.lose()
    assert rig.call(0, attempt=2).host is second


def test_a_result_after_the_end_changes_nothing(project, rig):
    project.quiz(size=3, num_workers=1)
    host = rig.start()
    rig.call(0).answer()
    late = rig.call(1)
    host.delay()
    late.answer()
    rig.until(lambda: host.has_said("finish"))
    journal = rig.session.top / "journal.jsonl"
    report, written = rig.finish()["quiz"], journal.read_bytes()
    host.catch_up()
    rig.settle()
    assert (report["counts"]["not_run"], report["stopped"]) == (2, "the test ended it")
    assert (journal.read_bytes(), len(rig.calls)) == (written, 2)


def test_the_end_wakes_an_item_that_waits(project, rig):
    project.quiz(size=2)
    host = rig.start()
    host.delay()
    waiting = rig.in_background(host.worker.result, Job("quiz", 1))
    rig.until(lambda: host.has_said("request"))
    rig.finish()
    rig.until(waiting.done)
    assert isinstance(waiting.exception(), Halted)


def test_a_draining_worker_finishes_its_calls_and_takes_no_more(project, rig):
    project.quiz(size=4, num_workers=2)
    first = rig.start()
    first.delay()
    closed = rig.in_background(first.worker.close)
    rig.until(lambda: first.has_said("close"))
    first.catch_up()
    rig.call(0).answer()
    rig.until(first.outcomes)
    rig.settle()
    assert not closed.done()
    rig.call(1).answer()
    rig.until(closed.done)
    assert first.outcomes() == passed(2)
    second = rig.join()
    assert rig.call(2).host is rig.call(3).host is second


def test_a_trial_that_crosses_a_close_on_the_wire_is_waited_for(project, rig):
    project.quiz(size=2, num_workers=1)
    host = rig.start()
    host.delay()
    rig.call(0).answer()
    rig.until(lambda: host.has_said("finish"))
    closed = rig.in_background(host.worker.close)
    rig.until(lambda: host.has_said("close"))
    host.catch_up()
    crossing = rig.call(1)
    assert not closed.done()
    crossing.answer()
    rig.until(closed.done)
    assert host.outcomes() == passed(2)


def test_a_stop_keeps_the_answers_that_are_under_way(project, rig):
    project.quiz(size=4, num_workers=2)
    host = rig.start()
    under_way = rig.call(1)
    rig.call(0).reply.set_exception(RunStopped("the key is refused"))
    rig.until(lambda: len(host.outcomes()) == 3)
    under_way.answer()
    rig.until(lambda: len(host.outcomes()) == 4)
    assert host.outcomes() == {0: "not_run", 1: "passed", 2: "not_run", 3: "not_run"}
    assert rig.finish()["quiz"]["stopped"] == "the key is refused"


@pytest.mark.parametrize("fits_alone", [True, False])
def test_calls_that_crowd_each_other_out_are_tried_alone_before_giving_up(project, rig, fits_alone):
    project.quiz(size=2, num_workers=2)
    host, full = rig.start(), OutOfResources("no room")
    for call in (rig.call(0), rig.call(1)):
        call.reply.set_exception(full)

    def is_over():
        assert len(rig.unanswered()) <= 1
        for call in rig.unanswered():
            call.answer() if fits_alone else call.reply.set_exception(full)
        return len(host.outcomes()) == 2

    rig.until(is_over)
    assert rig.finish()["quiz"].get("stopped") == (
        None if fits_alone else "no room, not even for one call"
    )


@pytest.mark.parametrize(
    ("response", "stopped"),
    [
        (failure(401, "Incorrect API key"), "the server refused the key"),
        (failure(429, "Slow down", retry_after="200"), "the test ended it"),
    ],
    ids=["refused key", "rate limit"],
)
def test_one_endpoints_trouble_leaves_another_suite_running(
    project, rig, server, monkeypatch, response, stopped
):
    paused = []  # the limits still pause
    monkeypatch.setattr(Meter, "pause", lambda meter, seconds: rig.post(paused.append, seconds))
    heard = threading.Event()
    server.respond = lambda request: (
        response if request["model"] == "bad" else heard.wait(DEADLINE) and right_answer(request)
    )
    project.quiz(size=6)
    for name, model, workers in (("quiz", "good", 2), ("blocked", "bad", 1)):
        project.suite(name, agent=None, model=model, base_url=server.url, num_workers=workers)
    host = rig.start()
    rig.until(lambda: host.outcomes("blocked") or paused)
    heard.set()
    rig.until(lambda: len(host.outcomes()) == 6)
    reports = rig.finish()
    assert (reports["quiz"]["total_correct"], reports["blocked"]["counts"]["not_run"]) == (6, 6)
    assert reports["blocked"]["stopped"].startswith(stopped)
    assert [request["model"] for request in server.requests].count("bad") == 1


def asked(rig):
    rig.rest()
    return [call.number for call in rig.unanswered()]


def test_a_trial_that_an_item_waits_for_goes_first(project, rig):
    project.quiz(size=5, num_workers=1)
    host = rig.start()
    host.link.request(Job("quiz", 3), again=False)
    assert asked(rig) == [0]
    rig.call(0).answer()
    assert asked(rig) == [3]


def test_asking_for_a_trial_that_is_under_way_or_done_costs_no_call(project, rig):
    project.quiz(size=2, num_samples=1)
    first, second = rig.start(), rig.join()
    second.link.request(Job("quiz", 0), again=False)
    assert asked(rig) == [0]
    second.delay()
    second.link.request(Job("quiz", 0), again=False)
    rig.call(0).answer()
    rig.until(first.outcomes)
    second.catch_up()
    assert (asked(rig), second.outcomes()) == ([], passed(1))


def test_a_rerun_waits_for_the_new_result_and_not_the_old(project, rig):
    project.quiz(size=2, num_samples=1)
    host = rig.start()
    rig.call(0).reply.set_exception(OSError())
    rig.until(host.outcomes)
    rerun = rig.in_background(lambda: host.worker.result(Job("quiz", 0), again=True))
    rig.call(0, attempt=2).answer()
    rig.until(rerun.done)
    assert (rerun.result().outcome, rig.finish()["quiz"]["total"]) == ("passed", 1)


def test_after_enough_failures_only_what_items_ask_for_is_run(project, rig):
    project.quiz(size=5, num_workers=1)
    host = rig.start(max_failures=1)
    rig.call(0).reply.set_result("no")
    assert asked(rig) == []
    host.link.request(Job("quiz", 2), again=False)
    assert asked(rig) == [2]


def test_max_calls_is_exact_when_two_workers_ask_for_the_last_turn(project, rig):
    project.quiz(size=3, num_workers=2, max_calls=1)
    jobs = [Job("quiz", n) for n in range(3)]
    hosts = rig.start(on_request=jobs), rig.join()
    for host, job in zip(hosts, jobs, strict=False):
        host.delay()
        rig.dispatcher.request(job, again=False)
    rig.until(lambda: all(host.has_said("acquire") for host in hosts))
    hosts[1].catch_up()
    call = rig.call(1)
    hosts[0].catch_up()
    rig.until(hosts[0].outcomes)
    call.answer()
    rig.until(lambda: len(hosts[0].outcomes()) == 2)
    assert (hosts[0].outcomes(), len(rig.calls)) == ({0: "not_run", 1: "passed"}, 1)


def test_a_rate_holds_for_all_workers_together(project, rig):
    project.quiz(size=2, rpm=0.001)
    jobs = [Job("quiz", n) for n in range(2)]
    first, second = rig.start(on_request=jobs), rig.join()
    second.delay()
    rig.dispatcher.request(jobs[0], again=False)
    call = rig.call(0)
    rig.dispatcher.request(jobs[1], again=False)
    rig.until(lambda: second.has_said("acquire"))
    second.catch_up()
    call.answer()
    rig.until(first.outcomes)
    rig.dispatcher.stop("the next turn is hours away")
    rig.until(lambda: len(first.outcomes()) == 2 or len(rig.calls) == 2)
    assert first.outcomes() == {0: "passed", 1: "not_run"}


@pytest.mark.parametrize("order", ["stop, lose", "lose, stop"])
def test_a_lost_workers_calls_are_not_made_again_in_a_stopped_run(project, rig, order):
    project.quiz(size=3, num_workers=2)
    first = rig.start()
    rig.rest()
    for step in order.split(", "):
        first.lose() if step == "lose" else rig.dispatcher.stop("enough")
    second = rig.join()
    rig.rest()
    assert (second.outcomes(), len(rig.calls)) == (dict.fromkeys(range(3), "not_run"), 2)


@pytest.mark.parametrize("order", ["skip, lose", "lose, skip"])
def test_a_lost_workers_call_is_not_made_again_for_a_skipped_item(project, rig, order):
    project.quiz(size=2, num_samples=1)
    first = rig.start()
    rig.rest()
    for step in order.split(", "):
        first.lose() if step == "lose" else rig.dispatcher.skip(Job("quiz", 0))
    rig.join()
    rig.rest()
    assert len(rig.calls) == 1


def test_the_end_of_the_channel_wakes_an_item_that_waits(project, rig):
    project.quiz(size=2)
    host = rig.start()
    host.delay()
    waiting = rig.in_background(host.worker.result, Job("quiz", 1))
    rig.until(lambda: host.has_said("request"))
    host.link.receive(None)
    rig.until(waiting.done)
    assert isinstance(waiting.exception(), Halted)


@pytest.mark.parametrize("seed", range(12))
def test_in_any_order_each_trial_counts_once_and_only_lost_calls_are_repeated(project, rig, seed):
    draw, size = random.Random(seed), 12
    project.quiz(size=size, num_workers=3)
    alive, lost_calls = [rig.start(), rig.join()], 0
    for _ in range(40):
        rig.rest()
        calls = [call for call in rig.unanswered() if call.host in alive]
        assert len({call.number for call in calls}) == len(calls) <= 3
        host, step = draw.choice(alive), draw.choice(["answer"] * 3 + ["slow", "request", "lose"])
        if step == "answer" and rig.unanswered():
            draw.choice(rig.unanswered()).answer()
        elif step == "slow":
            host.delay() if host.delayed is None else host.catch_up()
        elif step == "request":
            host.link.request(Job("quiz", draw.randrange(size)), again=False)
        elif step == "lose":
            unheard = sum(text.startswith('["log"') for text in host.delayed or ())
            lost_calls += host.under_way + unheard
            host.lose(in_a_test=True)
            alive[alive.index(host)] = rig.join()
    for host in alive:
        if host.delayed is not None:
            host.catch_up()
    while asked(rig):
        assert len(rig.calls) <= size + lost_calls
        rig.unanswered()[0].answer()
    assert [host.outcomes() for host in alive] == [passed(size)] * 2
    report = rig.finish()["quiz"]
    assert (report["total_correct"], report["usage"]["calls"]) == (size, size)
    assert len(rig.calls) == size + lost_calls
