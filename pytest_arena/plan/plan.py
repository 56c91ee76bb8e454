"""What a suite will ask: its samples, their trials and its agents."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import json_digest
from pytest_arena.core.records import Answer, Json, Sample, Trial
from pytest_arena.core.roles import MAIN, SURROUNDINGS, USER
from pytest_arena.core.settings import JudgeSettings, Settings
from pytest_arena.core.templates import names_in
from pytest_arena.domains.base import Domain
from pytest_arena.domains.tabular import Columns, TableDomain, is_plain_table
from pytest_arena.plan.dependencies import Code, Dependencies
from pytest_arena.plan.roles import AgentSpec, WorldSpec, image_digests
from pytest_arena.plan.sharding import Shard
from pytest_arena.plan.versus import OtherRun
from pytest_arena.scorers.scorer import Scorer
from pytest_arena.store.header import Setup
from pytest_arena.store.identity import judging, whole_identity
from pytest_arena.suites import Suite


class FixtureUse(NamedTuple):
    """How pytest's fixtures bear on a run's calls."""

    #: Names the fixtures of a wider scope than one item. Runs with one stage run ahead together.
    stage: str = ""
    #: A digest of the project's own fixtures that may change an answer.
    code: str = ""
    #: Why each call is made within its own item, as a clause. Empty if calls run ahead.
    within: str = ""
    #: The project's function-scoped ones that apply to its items, but not to its calls.
    missed: Sequence[str] = ()


@dataclass(frozen=True)
class Plan:
    """All that one run will ask, and of whom."""

    #: The run's name: that of its suite or marked test, then perhaps a slash and its entry's.
    name: str
    domain: Domain
    settings: Settings
    agents: dict[str, AgentSpec]
    #: The whole dataset, in its order.
    samples: dict[str, Sample]
    fingerprints: dict[str, str]
    trials: list[Trial]
    setup: Setup
    scorers: Sequence[Scorer]
    #: The other run of each `versus` scorer.
    versus: dict[str, OtherRun]
    #: The judges that are asked, by role.
    judges: Mapping[str, JudgeSettings]
    suite: Suite
    dependencies: Dependencies
    #: None where no trial is to be given a world.
    world: WorldSpec | None = None
    #: The file of its marked test, if it has one.
    test_file: Path | None = None
    #: Even in a shard, `trials` are those of the whole run. See `share`.
    shard: Shard | None = None
    #: Of the dataset, if that is a file.
    file_digest: Future[str] | None = None
    #: A digest of each entry's setup, this one's among them.
    entry_digests: dict[str, str] = field(default_factory=dict)
    #: Of stored answers, keep the scores that nothing has changed, in place of scoring them anew.
    keeps_scores: bool = False
    fixtures: FixtureUse = field(default_factory=FixtureUse)

    def with_fixtures(self, use: FixtureUse) -> "Plan":
        """Fixtures are known only once pytest has collected, and the agent has been loaded."""
        if self.agents[MAIN].kind in ("user", "http", "command", "llm"):
            self.dependencies.digests[MAIN]["fixtures"] = use.code or "none"
        return replace(self, fixtures=use) if any(use) else self

    @cached_property
    def test_asks(self) -> bool:
        """Whether it is of a test that takes `ask`."""
        return self.suite.asked_by is not None

    @property
    def entry(self) -> str:
        return self.suite.entry

    @property
    def owner(self) -> str:
        """The name of its suite or its marked test."""
        return self.name.removesuffix(f"/{self.entry}")

    @property
    def races(self) -> bool:
        return self.settings.race and bool(self.entry)

    def is_due(self, trial_index: int) -> bool:
        """False of a trial that is another shard's."""
        return self.shard is None or self.trials[trial_index] in self.share

    @cached_property
    def share(self) -> set[Trial]:
        return self.shard.share(self.samples, self.trials) if self.shard else set(self.trials)

    @property
    def is_gated(self) -> bool:
        return self.suite.is_gated

    @cached_property
    def is_marked(self) -> bool:
        return self.setup.is_marked

    @cached_property
    def replay_safe(self) -> bool:
        """Whether a stored answer may stand in for a call, as nothing else of a trial is scored."""
        acts = self.suite.has_world or self.suite.converses or self.fixtures.within
        return self.domain.replay_safe and not acts

    @property
    def is_one_call(self) -> bool:
        """Whether a play runs none of the user's code but for one request of their agent."""
        is_ours = is_plain_table(self.domain) and self.domain.__module__.startswith("pytest_arena.")
        has_no_tools = self.agents[MAIN].kind in ("user", "column", "stored")
        return is_ours and has_no_tools and not self.suite.converses

    def answer_against(self, scorer: Scorer, trial: Trial) -> Answer | None:
        """The other run's answer, for a `versus` scorer."""
        other = self.versus.get(scorer.name)
        return other.answer_to(trial) if other else None

    @property
    def answerers(self) -> dict[str, AgentSpec]:
        """The agents that the domain asks, by role."""
        return {
            role: spec for role, spec in self.agents.items() if role not in (*self.judges, USER)
        }

    @cached_property
    def judge_digests(self) -> dict[str, str]:
        return {role: json_digest(judging(self.setup, role)) for role in self.judges}

    @property
    def endpoints(self) -> set[str]:
        return {spec.endpoint for spec in self.agents.values()}

    @property
    def code(self) -> list[str]:
        """The specs of all the user's code that runs."""
        specs = filter(None, (*self.agents.values(), self.world))
        return list(filter(None, (self.suite.domain_code, *(spec.code for spec in specs))))

    @cached_property
    def data_digest(self) -> str:
        return json_digest(self.fingerprints)

    @cached_property
    def has_code_that_scores(self) -> bool:
        """Whether a domain or a scorer of the user's own is part of it."""
        roles = (MAIN, *self.judges, *SURROUNDINGS)
        return any(owner not in roles for owner in self.dependencies.code)

    @cached_property
    def free_scorers(self) -> set[str]:
        """The names of those whose scores take no time or money to work out again."""
        return {each.name for each in self.scorers if each.is_built_in and not each.runs_code}

    @cached_property
    def label_columns(self) -> list[str]:
        """The columns that a verdict may depend on, beside the inputs and the label."""
        if self.is_marked or self.has_code_that_scores or len(self.answerers) > 1:
            columns = list(next(iter(self.samples.values())).row)  # such code may read any cell
        else:
            columns = [column for scorer in self.scorers for column in scorer.columns]
        columns += self.task_columns
        own = getattr(self.domain, "columns", None)
        others: set[str | None] = {*self.input_columns, *self.suite.answer_columns}
        others |= {own.id, own.label} if isinstance(own, Columns) else {"id", "label"}
        return [column for column in dict.fromkeys(columns) if column not in others]

    @cached_property
    def task_columns(self) -> list[str]:
        """The columns that the user's prompt, a user function or the setup names.

        They shape what the agent meets as its inputs do, so an answer holds only while they do.
        """
        user, row = self.suite.user, next(iter(self.samples.values())).row
        named: set[str | None] = set()
        for spec, usual in ((self.settings.setup, "setup"), (user and user.agent, "user")):
            if isinstance(spec, str):
                with suppress(ArenaError, OSError):  # scoring again needs none of their code
                    named |= Code(spec, (usual,)).texts()
        # A label may well be called as a key of the state is, and can be corrected afterwards.
        named -= {column for s in self.scorers for column in (s.label_column, *s.hidden_columns)}
        named.update(names_in(user.prompt, row) if user and user.prompt else ())
        return [column for column in row if column in named]

    @cached_property
    def labels_digest(self) -> str:
        samples = self.samples.values() if self.label_columns else ()
        return json_digest([[s.row.get(name) for name in self.label_columns] for s in samples])

    @cached_property
    def images(self) -> dict[str, str]:
        """A digest of each sample's images and workspace, of which its cells hold only paths."""
        images = image_digests(self.domain, self.settings, self.samples.values())
        folders = self.suite.workspaces.digests if self.suite.workspaces else {}
        return images | {key: images.get(key, "") + each.content for key, each in folders.items()}

    def identity(self) -> Json:
        """What two hosts must share for their results to be one run."""
        own = {"data": self.data_digest, "selection": json_digest(self.trials)}
        return own | {"seed": self.settings.seed} | whole_identity(self.setup)

    @cached_property
    def input_columns(self) -> list[str]:
        """The journal keeps a sample's row, but not which of its cells were asked."""
        columns = self.domain.columns.inputs if isinstance(self.domain, TableDomain) else {}
        return [columns.get(name, name) for name in next(iter(self.samples.values())).inputs]


def by_owner(plans: Iterable[Plan]) -> dict[str, list[Plan]]:
    """The entries of each suite or marked test together."""
    found: dict[str, list[Plan]] = {}
    for plan in plans:
        found.setdefault(plan.owner, []).append(plan)
    return found
