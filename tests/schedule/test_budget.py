"""How many trials a cap lets start, and when it is taken to be spent."""

import itertools
import math
import random

import pytest

from pytest_arena.core.records import Answer, Call, Record, Usage
from pytest_arena.schedule.budget import Budget
from pytest_arena.schedule.protocol import Job
from pytest_arena.usercode.context import Charge

PASSED, ERROR = Record(outcome="passed"), Record(outcome="error")
WORKERS = 200


class Runs:
    def __init__(self, cap):
        self.budget, self._numbers = Budget(cap), itertools.count()

    def start_all(self, run="a", kept=(), most=WORKERS):
        jobs = []
        while len(jobs) < most and not self.budget.refusal and self.budget.has_room_in(run):
            jobs.append(Job(run, next(self._numbers)))
            self.budget.start(jobs[-1], list(kept))
        return jobs

    def end(self, job, cost, record=PASSED, kind="answer"):
        self.budget.charge(job, Charge("agent", cost, kind))
        self.budget.finish(job, record)

    def round(self, cost, run="a", **how):
        jobs = self.start_all(run)
        for job in jobs:
            self.end(job, cost, **how)
        return len(jobs)


@pytest.mark.parametrize(
    ("cap", "cost", "sizes"),
    [
        (math.inf, 0.01, [200, 200]),
        (100, 0.01, [1, 4, 16, 64, 200, 200]),
        (1, 0, [1, 4, 16, 64, 200]),
        (0.05, 0.01, [1, 4, 0]),
        (0.095, 0.01, [1, 4, 5, 0]),
    ],
)
def test_as_many_start_as_the_money_left_is_likely_to_pay_for(cap, cost, sizes):
    runs = Runs(cap)
    assert [runs.round(cost) for _ in sizes] == sizes


def test_cheap_trials_that_overtake_slow_ones_make_no_room_for_more():
    runs = Runs(0.05)
    runs.round(0)
    slow, *quick = runs.start_all()
    for job in quick:
        runs.end(job, 0)
    assert [runs.round(0) for _ in range(20)] == [3] * 20
    runs.end(slow, 0.01)
    assert runs.round(0.01) == 4


@pytest.mark.parametrize("record", [ERROR, Record(outcome="passed", usage=Usage(cached_calls=1))])
def test_errors_and_cached_replies_do_not_show_that_trials_are_free(record):
    runs = Runs(1)
    assert [runs.round(0, record=record) for _ in range(9)] == [1] * 9


def test_a_resumed_trial_shows_its_whole_cost_and_is_not_charged_again():
    runs = Runs(0.05)
    for _ in range(50):
        [job] = runs.start_all(kept=[Call("k", Answer(usage=Usage(1, cost=0.01)))], most=1)
        runs.budget.finish(job, PASSED)
    assert runs.round(0.01) == 5


def test_a_free_entry_makes_no_room_for_a_dear_one():
    runs = Runs(0.05)
    assert [runs.round(0, "free") for _ in range(5)][-1] == WORKERS
    assert [runs.round(0.01, "dear") for _ in range(3)] == [1, 4, 0]


def test_runs_that_follow_others_share_their_money_but_not_their_prices():
    runs = Runs(0.05)
    assert [runs.round(0.001) for _ in range(3)] == [1, 4, 16]
    runs.budget.begin({})
    assert [runs.round(0.01) for _ in range(3)] == [1, 2, 0]


def test_a_failure_counts_as_the_dearest_call_even_if_that_comes_later():
    runs = Runs(2)
    runs.round(0, record=ERROR, kind="failure")
    runs.round(1)
    assert "$1 spent, and perhaps $1 on calls that failed" in runs.budget.refusal


def test_what_a_timed_out_call_reports_late_replaces_the_guess():
    runs = Runs(3.5)
    runs.round(1)
    [job] = runs.start_all(most=1)
    runs.end(job, 0, ERROR, "failure")
    runs.budget.charge(job, Charge("agent", 2, "late"))
    assert not runs.budget.refusal
    runs.budget.charge(job, Charge("agent", 0.5, "late"))
    assert "($3.5 spent)" in runs.budget.refusal


def test_one_entrys_answers_do_not_vouch_for_anothers_failures():
    runs = Runs(1)
    runs.round(0, "sound")
    assert [runs.round(0, "broken", record=ERROR, kind="failure") for _ in range(6)][-2:] == [1, 0]
    assert "agent failed on its first 5 calls" in runs.budget.refusal


@pytest.mark.parametrize("seed", range(20))
def test_trials_of_one_price_overshoot_by_less_than_one_in_any_order(seed):
    chance = random.Random(seed)
    cap, under_way, spent = chance.uniform(0.01, 9), [], 0
    runs = Runs(cap)
    while under_way := under_way + runs.start_all(most=WORKERS - len(under_way)):
        runs.end(under_way.pop(chance.randrange(len(under_way))), 0.01)
        spent += 0.01
    assert cap <= spent < cap + 0.01
