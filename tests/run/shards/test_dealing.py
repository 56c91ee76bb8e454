from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_arena import ArenaError, Sample, evaluate
from pytest_arena.core.records import Trial
from pytest_arena.plan.sharding import Shard


def dealt(clusters, among, repeats=1):
    samples = {str(n): Sample(id=str(n), cluster=cluster) for n, cluster in enumerate(clusters)}
    trials = [Trial(key, repeat) for key in samples for repeat in range(repeats)]
    return trials, [Shard(n + 1, among).share(samples, trials) for n in range(among)]


@given(st.lists(st.sampled_from(["", "", "0", "a", "b"]), min_size=1), st.integers(1, 6))
def test_every_case_goes_whole_to_one_shard_and_the_counts_are_even(clusters, among):
    trials, shares = dealt(clusters, among, repeats=2)
    assert Counter(trial for share in shares for trial in share) == Counter(trials)
    cases = [{clusters[int(t.sample_id)] or int(t.sample_id) for t in share} for share in shares]
    assert sum(map(len, cases)) == len(set().union(*cases))
    assert max(map(len, cases)) - min(map(len, cases)) <= 1


def test_large_clusters_are_spread_and_the_deal_is_fixed():
    _, shares = dealt("aaaabccccdeef", 2)
    ids = [sorted(int(trial.sample_id) for trial in share) for share in shares]
    assert ids == [[0, 1, 2, 3, 10, 11, 12], [4, 5, 6, 7, 8, 9]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        *(
            ({"shard": bad}, "must be I/N")
            for bad in ("0/2", "3/2", "2", "", "1/0", "1/99999", "-1/2")
        ),
        ({"shard": "1/2", "early_stop": True, "min_score": 0.5}, "early_stop decides on all"),
        ({"shard": "1/2", "race": True, "agents": {"a": {}, "b": {}}}, "race decides on all"),
    ],
)
def test_what_a_shard_cannot_do_is_refused(project, settings, message):
    project.quiz()
    project.write("other.py", "def agent(inputs): return 'yes'")
    if "agents" in settings:
        settings = settings | {"agents": {"a": {"agent": "agent.py"}, "b": {"agent": "other.py"}}}
    with pytest.raises(ArenaError, match=message):
        evaluate("evalsuites/quiz.yaml", **settings)
    assert project.take_calls() == []


def test_a_shard_is_partial_and_deliberate_and_leaves_the_gates(project):
    project.quiz(agent="return wrong", min_score=0.5, strict=True)
    ran = project.run_here("--arena-shard=2/3")
    assert (ran.code, project.take_calls()) == (0, [1, 4, 7])
    assert set(ran.cases) == {"sample[1]", "sample[4]", "sample[7]"}
    assert "gate" not in ran.report
    assert ran.report["shard"] == {"index": 2, "count": 3, "gated": True}
    assert ran.report["partial"] == "3 of 10 samples (shard 2/3)"
    assert "left to `arena merge`" in ran.text
    assert (ran.folder / "summary.md").read_text().startswith("### Undecided")
    assert project.run_here("--arena-shard=2/3", "-k", "not 4").code == 1


def test_a_shard_is_resumed_as_that_shard_alone(project):
    project.quiz()
    first = evaluate("evalsuites/quiz.yaml", shard="1/2")
    for other in ("2/2", None):
        with pytest.raises(ArenaError, match="Resume it with shard 1/2"):
            evaluate("evalsuites/quiz.yaml", shard=other, resume_from=first, force_resume=True)


def test_suites_that_run_together_are_of_one_shard(project):
    project.quiz(shard="1/2")
    project.suite("other")
    ran = project.run_here()
    assert (ran.code, project.take_calls()) == (4, [])
    assert "differ in `shard`" in ran.text
