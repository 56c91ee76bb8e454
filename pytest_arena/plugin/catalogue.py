"""The plans that collection turns up. Once it ends, they are handed to whoever runs them."""

from collections.abc import Generator
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from pytest_arena.domains import registry
from pytest_arena.engine.plan import Plan, make_plan
from pytest_arena.errors import ArenaError, Unavailable
from pytest_arena.files import relative
from pytest_arena.importing import describe_failure
from pytest_arena.plugin import CHANNEL
from pytest_arena.plugin.options import flag, given_options
from pytest_arena.suites import Suite, build_suite, load_suite
from pytest_arena.suites.values import RawValue
from pytest_arena.text import did_you_mean, first_few, printable

_KEY = pytest.StashKey["Catalogue"]()


class Recipe(NamedTuple):
    """How to make a plan. An xdist controller collects nothing, so its workers send it these."""

    name: str
    #: The suite file, relative to where pytest started. None stands for a domain's defaults.
    file: str | None
    #: A marked test's own settings, and the file that they are written in.
    settings: dict[str, Any] | None = None
    test_file: str = ""

    def plan(self, config: pytest.Config) -> Plan:
        home = config.invocation_params.dir
        overrides = {}
        if self.settings is not None:
            # A marked test stands or falls by its assertions, unless it asks for a gate itself.
            own = {"min_score": None, "baseline": None, "early_stop": None} | self.settings
            place = f"the arena marker of {self.name}"
            overrides = {
                k: RawValue(v, place, (home / self.test_file).parent) for k, v in own.items()
            }
        overrides |= {k: RawValue(v, flag(k), home) for k, v in given_options(config).items()}
        try:
            if self.file is None:
                suite = build_suite(self.name, {}, overrides)
            else:
                suite = load_suite(home / self.file, overrides)
            return make_plan(
                Suite(self.name, suite.domain), judged_by_test=self.settings is not None
            )
        except ArenaError:
            raise
        except Exception as error:  # a user's own domain
            raise ArenaError(f"Loading {self.name} failed: {describe_failure(error)}") from None


def catalogue(config: pytest.Config) -> "Catalogue":
    if _KEY not in config.stash:
        config.stash[_KEY] = Catalogue(config)
        config.pluginmanager.register(config.stash[_KEY], "arena-catalogue")
    return config.stash[_KEY]


class Catalogue:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.wanted: list[str] = config.getoption("arena_domain")
        self.plans: dict[str, Plan] = {}
        self.recipes: dict[str, Recipe] = {}
        #: Raised after collection: during it, pytest would show them as failures, with exit 2.
        self.problems: list[str] = []
        #: The suites that cannot run, each with its fix.
        self.skipped: dict[str, str] = {}
        self._names_seen: set[str] = set()
        self._by_origin: dict[str, Plan] = {}

    def selects(self, *names: str) -> bool:
        """Whether --domain lets a suite through that goes by these names."""
        self._names_seen.update(map(registry.canonical, names))
        chosen = set(map(registry.canonical, self.wanted))
        return not chosen or not chosen.isdisjoint(map(registry.canonical, names))

    def domains(self) -> list[str]:
        """The values of the `domain` fixture."""
        for name in self.wanted:
            try:
                registry.facts(name)
            except ValueError:
                continue
            self._names_seen.add(registry.canonical(name))
        known = [name for name in self.wanted if registry.canonical(name) in self._names_seen]
        return list(dict.fromkeys(known)) if self.wanted else list(registry.BENCHMARKS)

    def relative(self, path: Path) -> str:
        return relative(path, self.config.invocation_params.dir)

    def add(self, origin: str, recipe: Recipe, *, insist: bool) -> Plan | None:
        """Make a plan, once per `origin`. Raises `Unavailable` if it is to be skipped instead."""
        if origin in self._by_origin:
            return self._by_origin[origin]
        for name, other in self.recipes.items():
            if name.lower() == recipe.name.lower():
                self.problems.append(
                    f"{other.test_file or other.file} and {recipe.test_file or recipe.file} both "
                    f"make a run called {name}, and resumes and baselines go by that name. "
                    "Rename one, or run them apart."
                )
                return None
        try:
            plan = recipe.plan(self.config)
        except ArenaError as error:
            if isinstance(error, Unavailable) and not (insist or self.wanted):
                self.skipped[recipe.name] = str(error)
                raise
            self.object_to(recipe, error)
            return None
        self.recipes[plan.name] = recipe
        self.plans[plan.name] = self._by_origin[origin] = plan
        return plan

    def object_to(self, recipe: Recipe, error: ArenaError) -> None:
        where = recipe.file or recipe.name
        self.problems.append(printable(str(error) if where in str(error) else f"{where}: {error}"))

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None]:
        from pytest_arena.plugin.items import ItemRunner

        self._check_wanted()
        runner = ItemRunner(session, self)
        self.config.pluginmanager.register(runner, "arena-items")
        if hasattr(self.config, "workerinput"):
            from pytest_arena.plugin.distributed import greet_controller

            greet_controller(self.config.workerinput[CHANNEL], self, runner)
        elif self.problems:
            raise pytest.UsageError(*dict.fromkeys(self.problems))
        else:
            from pytest_arena.plugin.controller import Controller

            controller = Controller(session, self.plans, runner.selection, self.skipped)
            controller.run_in_this_process(runner)
        return (yield)

    def _check_wanted(self) -> None:
        seen = sorted(self._names_seen)
        for name in self.wanted:
            if registry.canonical(name) in seen:
                continue
            if registry.canonical(name) in registry.BENCHMARKS:
                fix = "`arena init` writes the shipped suites; then run `pytest evalsuites`."
            else:
                found = f"The suites here go by {first_few(seen, 20)}." if seen else "None is here."
                fix = f"{did_you_mean(name, [*seen, *registry.BENCHMARKS])} {found}".strip()
            self.problems.append(f"No suite matches --domain {printable(name)}. {fix}")
