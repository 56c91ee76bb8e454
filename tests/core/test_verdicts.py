import json

import pytest

from pytest_arena.core.records import TEST, Record, Score
from pytest_arena.core.verdicts import Play, decide

RIGHT, HALF = Score(1.0, True), Score(0.5, False, "half")
BROKEN, UNREAD = Score(0.0, False, "boom", error=True), Score(0.0, False, "empty", invalid=True)


@pytest.mark.parametrize(
    ("own", "scores", "deciders", "decision"),
    [
        (HALF, {"a": RIGHT}, [], ("wrong", 0.5, "half")),
        (RIGHT, {"a": BROKEN}, [], ("passed", 1.0, "")),
        (BROKEN, {}, ["a"], ("error", 0.0, "boom")),
        (None, {"a": HALF}, ["a"], ("wrong", 0.5, "a: half")),
        (None, {"a": HALF, "b": RIGHT}, ["a", "b"], ("wrong", 0.0, "a: half")),
        (None, {"a": UNREAD, "b": HALF}, ["a", "b"], ("wrong", 0.0, "b: half\na: empty")),
        (None, {"a": BROKEN}, ["a", "b"], ("error", 0.0, "the scorer a failed: boom")),
        (None, {"a": RIGHT}, ["a", "b"], ("passed", 1.0, "")),
        (None, {"advisory": HALF}, [], ("passed", 1.0, "")),
        (None, {"advisory": RIGHT}, ["a"], ("skipped", 0.0, "no scorer applies")),
        (None, {}, [], ("skipped", 0.0, "no scorer applies")),
        (None, {"a": RIGHT}, [TEST], ("pending", 0.0, "")),
        (RIGHT, {TEST: HALF}, [TEST], ("wrong", 0.5, "half")),
    ],
)
def test_the_outcome_that_scores_make(own, scores, deciders, decision):
    assert decide(own, scores, deciders) == decision


@pytest.mark.parametrize("outcome", ["passed", "wrong", "invalid", "error"])
def test_a_domain_s_record_comes_back_whole_from_a_stored_play(outcome):
    record = Record(outcome=outcome, score=0.25, prediction="a", message="why", details={"n": 1})
    stored = Play.from_json(json.loads(json.dumps(Play.of(record).to_json())))
    assert stored.record({}, []) == record
