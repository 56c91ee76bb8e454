"""Scoring a baseline's stored answers as the suite now says, before the agent is asked anything.

That is a run of its own, in a folder within the run's, so that a resume does not pay a judge twice.
"""

import shutil
from dataclasses import replace
from pathlib import Path

from pytest_arena.core.roles import MAIN, USER
from pytest_arena.plan.plan import FixtureUse, Plan
from pytest_arena.run.baseline import Baseline
from pytest_arena.run.start import Occasion, Start
from pytest_arena.schedule.dispatcher import Dispatcher
from pytest_arena.schedule.limits import Limits
from pytest_arena.schedule.local import LocalLink
from pytest_arena.schedule.protocol import Job
from pytest_arena.schedule.state import OpenRun
from pytest_arena.schedule.worker import Worker
from pytest_arena.store.journal import JOURNAL, read_journal
from pytest_arena.store.run import Run
from pytest_arena.trial.loading import load_runners
from pytest_arena.usercode.importing import Scope, current_scope


def score_again(
    baseline: Baseline, of: Plan, folder: Path, occasion: Occasion, limits: Limits
) -> Run:
    """If a limit ends it, the run that is returned is unfinished, and says why."""
    plan = _plan_for(baseline, of, folder)
    start = Start(plan, plan.trials, folder, occasion)
    earlier = folder / JOURNAL
    if earlier.exists() and start.answers and start.answers.at_odds_with(read_journal(earlier)):
        shutil.rmtree(folder)  # it is of a baseline that the run no longer has
    scope = Scope(current_scope().search_path)  # a worker closes what its scope has gathered
    worker = Worker(load_runners([plan], scope), scope)
    with start.checked() as journal:
        start.begin(journal)
    jobs, run = [Job(plan.name, n) for n in range(len(plan.trials))], OpenRun(plan, journal, None)
    dispatcher = Dispatcher({plan.name: run}, jobs, 1, 0, limits)
    worker.dispatcher, worker.folders = LocalLink(dispatcher, worker), {plan.name: folder}
    try:
        while not worker.wait_for(len(jobs), seconds=1):
            pass
        if dispatcher.is_interrupted:
            raise KeyboardInterrupt
        journal.run.stopped = run.stopped
    except BaseException:
        dispatcher.end("interrupted")
        raise
    finally:
        worker.shut_down()
        journal.close()
    return journal.run


def _plan_for(baseline: Baseline, plan: Plan, folder: Path) -> Plan:
    suite = replace(plan.suite, gates=[]).with_settings(
        answers=baseline.path,
        resume_from=folder,
        force_resume=True,
        baseline=None,
        min_score=None,
        early_stop=False,
    )
    stored = replace(plan.agents[MAIN], description={"kind": "stored"}, load=None, code="")
    return replace(
        plan,
        settings=suite.settings,
        suite=suite,
        agents={role: spec for role, spec in plan.agents.items() if role != USER} | {MAIN: stored},
        world=None,
        trials=baseline.to_score,
        shard=None,
        keeps_scores=True,
        fixtures=FixtureUse(),
    )
