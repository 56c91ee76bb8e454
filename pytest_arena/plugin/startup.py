"""Once collection has ended: loading the agents, and setting up this process's part in the run."""

import pytest

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.records import Record
from pytest_arena.core.text import printable
from pytest_arena.plugin.collection import Collection
from pytest_arena.plugin.controller import Controller, Selection
from pytest_arena.plugin.debugging import Debugging
from pytest_arena.plugin.ending import let_go_at_exit
from pytest_arena.plugin.items import ItemRunner, job_of, may_be_skipped
from pytest_arena.plugin.marked import question_of
from pytest_arena.plugin.needs import Needs, needs_of
from pytest_arena.plugin.options import TO_THE_END, left_out_by
from pytest_arena.plugin.rerun import target_of
from pytest_arena.plugin.staging import Staging
from pytest_arena.schedule.worker import Worker
from pytest_arena.trial.loading import load_runners
from pytest_arena.trial.runner import TrialRunner
from pytest_arena.usercode.sigterm import sigterm_as_ctrl_c


def start(session: pytest.Session, collection: Collection) -> None:
    config, option = session.config, session.config.option
    let_go_at_exit(config)
    collection.check_domain_option()
    selection = _select(session, collection)
    plans = {job.run: collection.plans[job.run] for job in selection.jobs}
    items = {job.run: item for item in session.items if (job := job_of(item))}
    _keep_to_the_shard(session, collection)
    worker = None
    if plans and not (option.collectonly or option.setuponly or option.setupplan):
        try:
            is_debugged = getattr(option, "usepdb", False)
            runners = load_runners(
                list(plans.values()), collection.scope, keep_errors=is_debugged, has_fixtures=True
            )
            needs = {name: _needs(items[name], runner) for name, runner in runners.items()}
        except ArenaError as error:
            collection.problems.append(printable(str(error)))
        else:
            for name, runner in runners.items():
                runner.plan = runner.plan.with_fixtures(needs[name].use)
                plans[name] = collection.plans[name] = runner.plan
            is_live = getattr(option, "capture", "no") in ("no", "tee-sys")
            worker = Worker(runners, collection.scope, live_output=is_live)
            config.stash[TO_THE_END].enter_context(sigterm_as_ctrl_c())
            config.pluginmanager.register(staging := Staging(worker, needs), "arena-staging")
            config.pluginmanager.register(ItemRunner(session, worker, staging), "arena-items")
            config.pluginmanager.register(Debugging(config), "arena-debugging")
    elif option.setuponly or option.setupplan:
        for question in filter(None, map(question_of, session.items)):
            question.record = Record(outcome="not_run")
    if hasattr(config, "workerinput"):
        from pytest_arena.plugin.distributed import greet_controller

        greet_controller(collection, selection, worker)
    elif collection.problems:
        raise pytest.UsageError(*dict.fromkeys(collection.problems))
    else:
        Controller(session, plans, selection, collection.scope, worker=worker)


def _needs(item: pytest.Item, runner: TrialRunner) -> Needs:
    try:
        return needs_of(item, runner.plan, runner.fixture_names)
    except ArenaError as error:
        raise ArenaError(f"{runner.plan.name}: {error}") from None


def _select(session: pytest.Session, collection: Collection) -> Selection:
    items = [(job, item) for item in session.items if (job := job_of(item))]
    jobs = [job for job, _ in items]
    if len(set(jobs)) < len(jobs):
        collection.problems.append(
            "A sample would count twice. Give a test that is marked arena no other parameters; "
            "--arena-repeats asks each sample several times."
        )
    picker, running = left_out_by(session.config), {job.run for job in jobs}
    absent = dict(collection.skipped)
    for name, plan in collection.plans.items():
        if name not in running and (plan.is_gated or plan.settings.strict):
            absent[name] = (f"all its samples were left out by {picker}.", plan.settings.strict)
    on_request = [job for job, item in items if may_be_skipped(item)]
    last = {job.run: item for job, item in items}
    targets = {name: target_of(item, collection.plans[name]) for name, item in last.items()}
    return Selection(jobs, on_request, picker, absent, targets)


def _keep_to_the_shard(session: pytest.Session, collection: Collection) -> None:
    """It comes after the selection, which is thus that of the whole run in every shard."""
    kept: list[pytest.Item] = []
    others: list[pytest.Item] = []
    for item in session.items:
        is_due = (job := job_of(item)) is None or collection.plans[job.run].is_due(job.trial_index)
        (kept if is_due else others).append(item)
    if others:
        session.items[:] = kept
        session.config.hook.pytest_deselected(items=others)
