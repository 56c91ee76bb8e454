from importlib.util import find_spec

import pytest

from pytest_arena.core.errors import ArenaError, Unavailable
from pytest_arena.domain_utils import get_score
from pytest_arena.domains.balrog import MiniHack
from tests.domains.balrog import minihack_reader
from tests.domains.balrog.playing import (
    HARD,
    MEDIUM,
    MEDIUM_SOLUTION,
    Script,
    assert_repeats_amid_threads_and_reseeding,
    build,
    task_agent,
    write_levels,
)
from tests.project import without_timings

pytestmark = pytest.mark.engine


@pytest.fixture(autouse=True)
def minihack(require):
    require(find_spec("minihack"), "the balrog extra")


@pytest.fixture
def levels(tmp_path):
    return str(write_levels(tmp_path / "levels"))


@pytest.fixture
def play(levels):
    def first_episode(task, agent, **settings):
        domain = build(MiniHack, dataset=levels, tasks=(task,), **settings)
        return domain.evaluate(domain.samples()[0], agent)

    return first_episode


def test_every_task_repeats_exactly(levels):
    domain = build(MiniHack, dataset=levels, max_steps=40)
    samples = domain.samples()
    assert len(samples) == 40
    assert_repeats_amid_threads_and_reseeding(domain, domain.first(samples, 2))


@pytest.mark.parametrize(("task", "least"), [("MazeWalk-9x9", 5), ("Quest-Easy", 3)])
def test_the_text_is_enough_to_reach_the_stairs(task, least):
    domain = build(MiniHack, tasks=(task,))
    agents = {sample.id: task_agent(minihack_reader.TaskAgent) for sample in domain.samples()}
    records = [domain.evaluate(sample, agents[sample.id]) for sample in domain.samples()]
    assert sum(record.outcome == "passed" for record in records) >= least


def test_boxoban_is_won_only_with_every_boulder_on_a_fountain(play):
    assert play("Boxoban-Medium", Script(*MEDIUM_SOLUTION)).prediction == "east, south"
    agent = Script("east", "north")
    record = play("Boxoban-Medium", agent)
    assert (record.outcome, record.message) == ("wrong", "unsolved at step 100")
    assert agent.texts[0].endswith("map:\n######\n#@`{.#\n#.`..#\n#.{..#\n######")
    assert "a boulder on a fountain: 1 east\n" in agent.texts[1]
    assert "\nfountain: 2 south\n" in agent.texts[1]
    assert agent.inputs[0]["observation"]["actions"] == ["north", "east", "south", "west"]
    assert agent.inputs[0]["observation"]["text"]["short_term_context"].startswith("inventory:\na:")


def test_a_win_on_the_last_step_counts_and_an_invalid_action_goes_north(play):
    record = play("Boxoban-Hard", Script(*["far east"] * 97, "east"))
    assert (record.outcome, record.prediction) == ("passed", "north, " * 97 + "east, east, east")


def test_our_boxoban_starts_as_minihacks_own(levels, monkeypatch):
    sample = build(MiniHack, dataset=levels, tasks=("Boxoban-Medium",)).samples()[0]
    from minihack.envs import boxohack

    from pytest_arena.domains.balrog.minihack_engine import _Boxoban

    monkeypatch.setattr(boxohack, "LEVELS_PATH", levels)
    stock, ours = boxohack.MiniHackBoxobanMedium(), _Boxoban(sample.inputs["level"])
    assert ours.get_lvl_gen().get_des() == stock.get_lvl_gen().get_des()
    assert ours.actions == stock.actions
    stock.close()
    ours.close()


def test_a_letter_is_an_action_only_while_a_question_offers_it(play):
    agent = Script("y", "pray", "n", "wait")
    record = play("Quest-Medium", agent, max_steps=4)
    assert record.prediction == "north, pray, n, wait"
    assert "Are you sure you want to pray?" in agent.texts[2]
    offered = [inputs["observation"]["actions"][-2:] for inputs in agent.inputs]
    assert offered == [["search", "zap"], ["search", "zap"], ["y", "n"], ["search", "zap"]]


def test_death_ends_the_episode_with_its_cause(play):
    record = play("Quest-Easy", Script("east"))
    assert record.outcome == "wrong"
    assert "You burn to a crisp" in record.message


def test_a_level_that_does_not_compile_is_an_error(play, monkeypatch):
    monkeypatch.setattr("minihack.base.PATCH_SCRIPT", "false")
    with pytest.raises(RuntimeError, match=r"the game failed: .* could not compile the level"):
        play("MazeWalk-9x9", Script("north"))


def test_a_temporary_folder_with_a_space_is_refused(play, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "a b"))
    with pytest.raises(ArenaError, match="Set TMPDIR"):
        play("MazeWalk-9x9", Script("north"))


def test_other_level_files_are_other_samples(levels, tmp_path):
    swapped = str(write_levels(tmp_path / "swapped", hard=MEDIUM, medium=HARD))
    ours, theirs = (build(MiniHack, dataset=folder).samples() for folder in (levels, swapped))
    changed = {a.group for a, b in zip(ours, theirs, strict=True) if a.inputs != b.inputs}
    assert changed == {"Boxoban-Hard", "Boxoban-Medium"}


def test_without_boxobans_levels_nothing_runs_unless_its_tasks_are_left_out(tmp_path):
    with pytest.raises(Unavailable, match="Run `arena curate balrog_minihack --data-dir "):
        build(MiniHack, data_dir=tmp_path).samples()
    assert len(build(MiniHack, data_dir=tmp_path, tasks=("Quest-Easy",)).samples()) == 5


def test_the_shipped_suite_runs_once_curated_and_two_workers_agree(project, arena, levels):
    project.shipped("balrog_minihack")
    assert arena("curate", "balrog_minihack", "--source", levels).exit_code == 0
    alone = project.run("--arena-domain=balrog_minihack", "--arena-staged")
    assert alone.code == 0, alone.text
    assert alone.report["environments"]["minihack"]["episodes_played"] == 8
    assert "warning" not in alone.text
    shared = project.run("--arena-staged", "-n2")
    assert without_timings(shared.report) == without_timings(alone.report)
    score = alone.report["average_progress"] / 100
    alone.folder.rename(project.write("gen_0/x", "").with_name("balrog_minihack_eval"))
    assert get_score("balrog_minihack", project.path, 0) == score > 0
