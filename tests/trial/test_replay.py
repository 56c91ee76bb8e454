"""Replay never changes a verdict."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_arena import Answer, ArenaError, Domain, Record, Sample, evaluate

STEP = st.sampled_from(["call", "checkpoint", "nested"])


def shop(plans, *, is_safe=False):
    """The keys that run a domain whose agent fills a basket, and calls a tool each time."""
    baskets = {}

    def agent(inputs):
        baskets[inputs["basket"]].append(inputs["step"])
        call = {"id": "1", "function": {"name": f"add{inputs['step']}", "arguments": "{}"}}
        return Answer("added", [{"role": "assistant", "tool_calls": [call]}])

    class Shop(Domain):
        replay_safe = is_safe

        def samples(self):
            return [Sample(id=str(n)) for n in range(len(plans))]

        def evaluate(self, sample, agent):
            plan, baskets[sample.id] = plans[int(sample.id)], []
            for step, kind in enumerate(plan):

                def act(step=step):
                    agent({"basket": sample.id, "step": step})
                    return list(baskets[sample.id])

                def nested(step=step, act=act):
                    return agent.checkpoint(f"inner{step}", act)

                compute = nested if kind == "nested" else act
                baskets[sample.id] = (
                    act() if kind == "call" else agent.checkpoint(str(step), compute)
                )
            is_full = baskets[sample.id] == list(range(len(plan)))
            return Record(outcome="passed" if is_full else "wrong", prediction="added")

    return {"domain": Shop, "agent": agent, "num_workers": 1}


def tools(sample, answer, limit=10):
    return sum(int(call.name[3:]) + 1 for call in answer.tool_calls) / limit


def scores(run):
    return run.frame()[["sample_id", "outcome", "score", "tools"]].to_numpy().tolist()


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    plans=st.lists(st.lists(STEP, min_size=1, max_size=4), min_size=1, max_size=3), data=st.data()
)
def test_whole_resumed_and_scored_again_a_run_has_the_same_scores(project, plans, data):
    keys = shop(plans) | {"scorers": {"tools": tools}}
    whole = evaluate(**keys)
    assert [row[1:] for row in scores(whole)] == [
        ["passed", 1, sum(range(len(plan) + 1)) / 10] for plan in plans
    ]
    cut = evaluate(**keys, max_calls=data.draw(st.integers(0, sum(map(len, plans)))))
    cut = evaluate(**keys, max_calls=data.draw(st.integers(0, 3)), resume_from=cut)
    resumed = evaluate(**keys, resume_from=cut)
    del keys["agent"]
    assert scores(resumed) == scores(whole) == scores(evaluate(**keys, answers=resumed))


@pytest.mark.parametrize(("cut", "outcome"), [(0, "passed"), (1, "invalid")])
def test_a_trial_does_not_pass_on_a_last_answer_that_is_invalid(project, cut, outcome):
    class Twice(Domain):
        def samples(self):
            return [Sample(id="1")]

        def evaluate(self, sample, agent):
            said = agent.checkpoint("both", lambda: [agent({"n": n}) for n in range(2)])
            return Record(outcome="wrong" if "rude" in said else "passed")

    run = evaluate(domain=Twice, agent=lambda i: Answer("", invalid="cut" if i["n"] == cut else ""))
    assert run.report["counts"][outcome] == 1


def test_a_changed_scorer_keeps_the_domains_verdict_and_asks_nothing(project):
    keys = shop([["call", "call"]] * 2)
    first = evaluate(**keys)
    again = evaluate(**keys, scorers={"tools": tools}, resume_from=first, max_calls=0)
    assert scores(again) == [["0", "passed", 1, 0.3], ["1", "passed", 1, 0.3]]


def test_a_judge_that_is_cut_off_does_not_cost_the_answers(project):
    keys = shop([["call", "call"]]) | {"judge": lambda question: "pass"}
    keys["scorers"] = {"kind": {"type": "judge", "rubric": "It is kind."}}
    resumed = evaluate(**keys, resume_from=evaluate(**keys, max_calls=2), max_calls=1)
    assert (resumed.score, resumed.report["complete"]) == (1, True)


@pytest.mark.parametrize(("is_safe", "calls"), [(False, 3), (True, 1)])
def test_a_cut_trial_starts_over_unless_replay_is_safe(project, is_safe, calls):
    keys = shop([["call"] * 3], is_safe=is_safe)
    cut = evaluate(**keys, max_calls=2)
    assert not evaluate(**keys, resume_from=cut, max_calls=calls - 1).report["complete"]
    assert evaluate(**keys, resume_from=cut, max_calls=calls).report["complete"]


SHOP = """
from pytest_arena import Domain, Record, Sample

ORDERS = {{}}

class Shop(Domain):
    def samples(self):
        return [Sample(id=str(n), label={label}) for n in range(10)]

    def evaluate(self, sample, agent):
        ORDERS[sample.id] = "open"
        reply = agent({{"order": sample.id}})
        return Record(outcome="passed" if {check} else "wrong", prediction=reply)

def agent(inputs):
    ORDERS[inputs["order"]] = {state!r}
    return "Done."
"""


@pytest.fixture
def orders(project):
    def write(label="'gone'", check="ORDERS[sample.id] == sample.label", state="gone"):
        project.write("shop.py", SHOP.format(label=label, check=check, state=state))
        return project.write("shop.arena.yaml", "domain: shop.py:Shop\nagent: shop.py")

    return write


def test_what_cannot_be_scored_again_is_refused(orders):
    first = evaluate(orders())
    assert evaluate(orders(state="lost"), answers=first).score == 1
    for changed in ({"check": "True"}, {"label": "'open'"}):
        with pytest.raises(ArenaError, match="replay_safe"):
            evaluate(orders(**changed), answers=first)
        with pytest.raises(ArenaError, match="replay_safe"):
            evaluate(orders(**changed), baseline=first)
    with pytest.raises(ArenaError, match="replay_safe"):
        evaluate(orders(check="True"), resume_from=first, force_resume=True)


def test_its_baseline_outlasts_a_new_agent_and_a_corrected_label(orders):
    first = evaluate(orders())
    new = evaluate(orders(state="lost", label="'gone' if n else 'lost'"), baseline=first)
    assert (new.report["comparison"]["paired"], new.passed) == (9, False)


def test_marked_tests_that_share_an_answer_share_its_verdict(project, orders):
    orders()
    test = (
        "@pytest.mark.arena('shop')\ndef test_{}(prediction):\n    assert prediction == 'Done.'\n"
    )
    project.write("test_it.py", "import pytest\n" + test.format("a") + test.format("b"))
    ran = project.run_here("test_it.py", target="shop.arena.yaml")
    assert (ran.code, ran.report["overall_accuracy"]) == (0, 1)
