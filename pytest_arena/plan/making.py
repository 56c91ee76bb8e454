"""From a suite to its plans. Making them spends nothing, and refuses all that it can."""

import json
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path, json_digest, sha256
from pytest_arena.core.masking import learn_key
from pytest_arena.core.records import TEST, Sample
from pytest_arena.core.roles import JUDGE, MAIN, USER, WORLD, is_judge, judge_name
from pytest_arena.core.settings import JudgeSettings
from pytest_arena.core.text import as_text, one_line
from pytest_arena.domains.labelled import LabelledDomain
from pytest_arena.models.secrets import key_of, server_of
from pytest_arena.plan.checks import check_needs, check_samples, check_settings, check_templates
from pytest_arena.plan.dependencies import Code, Dependencies, Places
from pytest_arena.plan.giveaways import check_default_inputs
from pytest_arena.plan.plan import Plan
from pytest_arena.plan.roles import AgentSpec, WorldSpec, choose_agents, choose_world
from pytest_arena.plan.sampling import trials_of
from pytest_arena.plan.sharding import shard_of
from pytest_arena.plan.versus import OtherRun, read_other_run
from pytest_arena.scorers.scorer import Scorer
from pytest_arena.store.folders import run_name
from pytest_arena.store.header import ScorerInfo, Setup
from pytest_arena.store.identity import DOMAIN, changes, judging, owner_of, scoring
from pytest_arena.suites import Suite
from pytest_arena.usercode.importing import digests, loading
from pytest_arena.usercode.threads import meanwhile


class MarkedTest(NamedTuple):
    name: str
    file: Path
    asks_judge: bool
    #: A digest of its own code.
    code: str


def make_plans(suite: Suite, test: MarkedTest | None = None) -> list[Plan]:
    """One for each entry, or else one alone."""
    asks_judge = bool(test and test.asks_judge)
    with loading(suite.name):
        # A marked test shares its suite's questions, but not its scorers.
        scorers = suite.scorers if not test or "scorers" in suite.overridden else []
        check_settings(suite, scorers, is_marked=bool(test))
        shard, samples = shard_of(suite), _samples(suite)
        check_samples(suite, scorers, list(samples.values()))
        judges = check_needs(suite, scorers, test_asks_judge=asks_judge)
        trials = list(trials_of(suite, list(samples.values())))
        file_digest = _file_digest(suite)
        fingerprints = {key: sample.fingerprint() for key, sample in samples.items()}
        versus = {
            s.name: read_other_run(s.name, s.against, suite, samples) for s in scorers if s.against
        }
        plans = []
        for each in suite.each_entry():
            agents = _agents(each, samples, judges)
            world = choose_world(each)
            setup = _setup(each, agents, world, is_marked=bool(test))
            setup.scorers = {s.name: _described(s, setup, versus.get(s.name)) for s in scorers}
            plan = Plan(
                name=run_name(test.name if test else suite.name, each.entry),
                domain=each.domain,
                settings=each.settings,
                agents=agents,
                samples=samples,
                fingerprints=fingerprints,
                trials=trials,
                setup=setup,
                scorers=scorers,
                versus=versus,
                judges=judges,
                suite=each,
                dependencies=_dependencies(each, agents, world, scorers, versus, test),
                world=world,
                test_file=test and test.file,
                shard=shard,
                file_digest=file_digest,
            )
            plans.append(plan)
        return _side_by_side(plans) if suite.entries else plans


def _file_digest(suite: Suite) -> Future[str] | None:
    """On a second core, since it takes about as long as the fingerprints."""
    path = suite.domain.source().path
    if path is None or not os.path.isfile(path):  # noqa: PTH113 (Path's raises on a long name)
        return None
    return meanwhile(partial(sha256, Path(path)))


def _side_by_side(entries: list[Plan]) -> list[Plan]:
    """Entries must differ in who answers, and in nothing else. Each is told of the others."""
    for plan in entries:
        if found := changes(scoring(entries[0].setup), scoring(plan.setup)):
            raise ArenaError(
                f"The entries {entries[0].entry} and {plan.entry} would be scored differently, by "
                f"the {'; '.join(found)}. Name one grader for them all with --arena-grader."
            )
    shared = [entries[0].data_digest, entries[0].labels_digest]
    digests = {
        plan.entry: json_digest([shared, plan.identity() | {"selection": None}]) for plan in entries
    }
    return [replace(plan, entry_digests=digests) for plan in entries]


def _dependencies(
    suite: Suite,
    agents: Mapping[str, AgentSpec],
    world: WorldSpec | None,
    scorers: Sequence[Scorer],
    versus: Mapping[str, OtherRun],
    test: MarkedTest | None,
) -> Dependencies:
    settings, domain = suite.settings, suite.domain
    outputs = (settings.output_dir, settings.cache, settings.resume_from)
    found = Dependencies(Places(suite.home, list(filter(None, outputs))), suite.variables)
    for role, spec in agents.items():
        if not spec.load:
            continue
        names = ("judge" if is_judge(role) else "user" if role == USER else "TaskAgent", "agent")
        code = Code(spec.code, names) if spec.kind == "user" else None
        found.add(role, None if code else judging(Setup(roles={JUDGE: spec.description})), code)
        model = {**suite.judges.by_role, USER: suite.user}.get(role) or settings
        if spec.kind == "llm" or model.base_url:
            found.digests[role]["server"] = json_digest(server_of(model))[:20]
        if spec.kind == "llm" and role == MAIN and isinstance(domain, LabelledDomain):
            found.digests[role]["list of labels"] = json_digest(list(domain.labels))[:20]
    for scorer in scorers:
        against = versus[scorer.name].content() if scorer.name in versus else None
        code = Code(scorer.code, [scorer.name]) if scorer.code else None
        keys = [scorer.keys_digest, against, *_named_judges(scorer)]
        found.add(owner_of(scorer.name), keys, code)
    if suite.domain_code:
        found.add(DOMAIN, code=Code(suite.domain_code, is_domain=True))
    if test:
        panel = [role for role in suite.judges.default if role != JUDGE and test.asks_judge]
        found.add(TEST, [test.code, *sorted(panel)] if panel else test.code)
    if world and world.code:
        found.add(WORLD, code=Code(world.code, ("setup",)))
    return found


def _agents(
    suite: Suite, samples: Mapping[str, Sample], judges: Mapping[str, JudgeSettings]
) -> dict[str, AgentSpec]:
    """Who is asked, by role."""
    for model in filter(None, (suite.settings, *judges.values(), suite.user)):
        learn_key(key_of(model))
    try:
        agents = choose_agents(suite, samples.values(), judges)
    except ArenaError as error:  # an entry that cannot run is no reason to skip the suite
        raise ArenaError(f"the entry {suite.entry}: {error}") if suite.entry else error from None
    check_templates(suite, agents[MAIN], next(iter(samples.values())))
    check_default_inputs(suite, samples.values())
    return agents


def _setup(
    suite: Suite, agents: dict[str, AgentSpec], world: WorldSpec | None, *, is_marked: bool
) -> Setup:
    domain = suite.domain
    chosen = {name: getattr(domain.settings, name) for name in domain.result_settings}
    setup = Setup(
        domain=domain.name,
        domain_code=digests(suite.domain_code) if suite.domain_code else {},
        result_settings=json.loads(json.dumps(chosen, default=str), parse_constant=str),
        roles={role: spec.description for role, spec in agents.items()},
    )
    if world:
        setup.roles[WORLD] = world.description
    if is_marked:
        setup.decided_by = "test"
    elif not domain.gives_verdict:
        setup.decided_by = "scorers"
    return setup.masked()


def _described(scorer: Scorer, setup: Setup, other: OtherRun | None) -> ScorerInfo:
    digest = scorer.digest
    if scorer.asks_judge:
        digest = json_digest([digest, *(judging(setup, role) for role in sorted(scorer.judges))])
    digest = json_digest([digest, other.content()]) if other else digest
    failed = scorer.failed_results.pattern if scorer.failed_results else None
    return ScorerInfo(digest, scorer.advisory, failed, _named_judges(scorer))


def _named_judges(scorer: Scorer) -> list[str]:
    """Empty if it asks only the suite's one judge, or none."""
    return sorted(filter(None, map(judge_name, scorer.judges))) if scorer.asks_judge else []


def _samples(suite: Suite) -> dict[str, Sample]:
    domain = suite.domain
    samples: dict[str, Sample] = {}
    for sample in suite.samples():
        sample.id, sample.label = as_text(sample.id), as_text(sample.label)
        sample.cluster, sample.group = as_text(sample.cluster), as_text(sample.group)
        if samples.setdefault(sample.id, sample) is not sample:
            raise ArenaError(f"{domain.name} has two samples with the id {one_line(sample.id)!r}.")
        if not sample.row:
            inputs = {name: as_text(value) for name, value in sample.inputs.items()}
            label = {"label": sample.label} if sample.label else {}
            sample.row = {"id": sample.id} | inputs | label
    if not samples:
        where = display_path(path) if (path := domain.source().path) else domain.name
        raise ArenaError(f"{where} has no samples. Add some.")
    return samples
