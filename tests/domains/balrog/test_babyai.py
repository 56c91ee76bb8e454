from importlib.util import find_spec
from pathlib import Path

import pytest

from pytest_arena.domain_utils import get_score
from pytest_arena.domains.balrog import BabyAI
from pytest_arena.domains.balrog.babyai import ACTIONS
from tests.domains.balrog import babyai_reader
from tests.domains.balrog.playing import (
    Script,
    assert_repeats_amid_threads_and_reseeding,
    build,
    task_agent,
)
from tests.project import without_timings

pytestmark = pytest.mark.engine


@pytest.fixture(autouse=True)
def minigrid(require):
    require(find_spec("minigrid"), "the balrog extra")


def bot(sample):
    """minigrid's bot, which reads the state of a twin of the level that our loop plays."""
    from minigrid.utils.baby_ai_bot import BabyAIBot

    from pytest_arena.domains.balrog.babyai_engine import make_level

    twin = make_level(sample.group, sample.inputs["max_steps"])
    twin.reset(seed=sample.inputs["seed"])
    planner = BabyAIBot(twin)

    def agent(inputs):
        twin.step(action := planner.replan())
        return list(ACTIONS)[action]

    return agent


def score(agent_for, **settings):
    domain = build(BabyAI, **settings)
    samples = domain.samples()
    records = [domain.evaluate(sample, agent_for(sample)) for sample in samples]
    return 100 * sum(record.score for record in records) / len(samples)


def test_minigrids_bot_scores_100():
    assert score(bot) == 100


def test_the_text_is_enough_to_solve_every_task():
    assert score(lambda sample: task_agent(babyai_reader.TaskAgent)) == 100


def test_an_episode_has_its_tasks_steps_and_goes_forward_by_default():
    domain = build(BabyAI)
    episodes = domain.first(domain.samples(), 1)
    records = [domain.evaluate(sample, Script("dance", "drop")) for sample in episodes]
    assert [len(record.details["steps"]) for record in records] == [64, 64, 128, 128, 128]
    assert records[0].prediction.startswith("go forward, drop")


def test_a_win_counts_however_late_it_comes_under_a_raised_limit():
    def dawdler(sample):
        solver = bot(sample)
        return lambda inputs: solver(inputs) if inputs["observation"]["step"] > 100 else "drop"

    assert score(dawdler, tasks=("pickup",), max_steps=130) == 100


def test_the_view_names_what_is_carried_the_nearest_walls_and_each_thing():
    from minigrid.core.world_object import Ball, Box, Door, Key

    from pytest_arena.domains.balrog.babyai_engine import describe, make_level

    level = make_level("goto", 64)
    level.reset(seed=0)
    level.grid.grid = [None] * 64
    level.grid.wall_rect(0, 0, 8, 8)
    level.agent_pos, level.agent_dir, level.carrying = (2, 4), 3, Key("blue")  # facing up
    level.grid.set(1, 2, Ball("red"))
    level.grid.set(2, 5, Box("grey"))  # behind
    level.grid.set(3, 0, Door("blue", is_locked=True))
    level.grid.set(5, 0, Door("green", is_open=True))
    assert describe(level.gen_obs()["image"]).splitlines() == [
        "You carry a blue key",
        "a wall 2 steps left",
        "a wall 4 steps forward",
        "a red ball 1 step left and 2 steps forward",
        "a locked blue door 1 step right and 4 steps forward",
        "an open green door 3 steps right and 4 steps forward",
    ]


def test_episodes_repeat_exactly():
    domain = build(BabyAI, max_steps=30)
    assert_repeats_amid_threads_and_reseeding(domain, domain.first(domain.samples(), 3))


def test_the_shipped_suite_passes_at_random_and_a_reader_is_better(project, arena):
    project.shipped("balrog_babyai")
    chance = project.run("--arena-domain=balrog_babyai")
    assert chance.code == 0, chance.text
    assert chance.report["average_progress"] < 40
    reader = project.run(
        f"--arena-agent={Path(babyai_reader.__file__)}",
        f"--arena-baseline={chance.folder}",
        "--arena-min-score=100",
        "--arena-output-dir=gen_0",
        "--arena-run-id=balrog_babyai_eval",
    )
    assert reader.code == 0, reader.text
    assert get_score("balrog_babyai", project.path, 0) == 1
    folder = project.path / "gen_0/balrog_babyai_eval"
    assert arena("compare", folder, chance.folder).exit_code == 1
    assert "a wall 2 steps forward" in (folder / "report.html").read_text()


def test_a_run_stopped_within_an_episode_resumes_on_two_workers_to_the_same_report(project):
    project.shipped("balrog_babyai")
    whole = project.run("--arena-staged")
    stopped = project.run("--arena-staged", "--arena-max-calls=100", "--arena-num-workers=1")
    usage = stopped.report["usage"]
    assert usage["calls"] + usage["pending"]["calls"] == 100
    assert 0 < stopped.report["counts"]["not_run"] < 5
    resumed = project.run("--arena-staged", "-n2", resume=stopped).report
    assert without_timings(resumed) == without_timings(whole.report)
    assert whole.report["staged"]["fraction"] == 0.1
