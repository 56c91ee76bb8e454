"""What a suite will ask: its samples, their trials and its agents. Making a plan spends nothing."""

import hashlib
import json
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pytest_arena.agents.choice import MAIN, Choice, choose_agents
from pytest_arena.agents.llm.template import fault_in
from pytest_arena.agents.secrets import public_url
from pytest_arena.domains.base import Domain
from pytest_arena.domains.tabular import TableDomain
from pytest_arena.errors import ArenaError
from pytest_arena.files import display_path, sha256
from pytest_arena.importing import source_digest
from pytest_arena.records import Json, Sample, Trial
from pytest_arena.settings import Settings
from pytest_arena.stats.intervals import case_of
from pytest_arena.suites import Suite
from pytest_arena.suites.values import to_json
from pytest_arena.text import as_text, one_line


@dataclass(frozen=True)
class Plan:
    name: str
    domain: Domain
    agents: dict[str, Choice]
    #: The whole dataset, in its order.
    samples: dict[str, Sample]
    trials: list[Trial]
    #: True where a marked test's assertions, not the domain, decide what passes.
    judged_by_test: bool = False

    @property
    def settings(self) -> Settings:
        return self.domain.settings

    @property
    def is_gated(self) -> bool:
        return self.settings.min_score is not None or self.settings.baseline is not None

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        return {key: sample.fingerprint() for key, sample in self.samples.items()}

    @cached_property
    def data_digest(self) -> str:
        return hashlib.sha256(json.dumps(self.fingerprints).encode()).hexdigest()

    def identity(self) -> Json:
        """What two hosts must share for their results to be one run."""
        return {
            "data": self.data_digest,
            "selection": hashlib.sha256(json.dumps(self.trials).encode()).hexdigest(),
            **identity(self._setup()),
        }

    def header(self, folder: Path) -> Json:
        """All that reports need besides the samples and their records."""
        source = self.domain.source()
        is_file = source.path is not None and Path(source.path).is_file()
        dataset = {
            "path": None if source.path is None else display_path(source.path),
            "sha256": sha256(Path(source.path or "")) if is_file else self.data_digest,
            "demo": source.demo,
        }
        settings = replace(self.settings, base_url=public_url(self.settings.base_url))
        header = describe(self.domain) | self._setup()
        header |= {
            "suite": self.name,
            "settings": to_json(settings, folder),
            "dataset": dataset | ({"note": source.note} if source.note else {}),
            "samples_sha256": self.data_digest,
            "judged_by_test": self.judged_by_test,
        }
        if self.settings.staged:
            staged = len({trial.sample_id for trial in self.trials})
            fraction = self.domain.facts.staged_fraction or staged / len(self.samples)
            header["staged"] = {"samples": staged, "fraction": fraction}
        return header

    def _setup(self) -> Json:
        roles = {role: choice.description for role, choice in self.agents.items() if role != MAIN}
        scoring = {name: getattr(self.settings, name) for name in self.domain.result_settings}
        spec = self.settings.domain
        return {
            "domain": self.domain.name,
            **({"domain_sha256": source_digest(spec)} if ":" in spec else {}),
            "agent": self.agents[MAIN].description | ({"roles": roles} if roles else {}),
            "result_settings": json.loads(json.dumps(scoring, default=str)),
        }


def describe(domain: Domain) -> Json:
    """The part of a run's header that its domain alone decides."""
    return {
        "suite": domain.name,
        "domain": domain.name,
        "score_key": domain.facts.score_key,
        "scale": domain.facts.scale,
        "can_ensemble": domain.facts.can_ensemble,
        "sides": dict(domain.sides),
        "settings": {"domain": domain.settings.domain},
    }


def identity(header: Json) -> Json:
    """What gives a run's results their meaning, under names fit for a message.

    Where an agent's file lies or its server listens is no part of that.
    """
    found = {"domain": header["domain"], "domain's code": header.get("domain_sha256")}
    found |= {f"setting {key}": value for key, value in header.get("result_settings", {}).items()}
    agent = header.get("agent", {})
    for role, about in {MAIN: agent, **agent.get("roles", {})}.items():
        for key, value in about.items():
            if key not in ("name", "about", "base_url", "roles", "changed_on_resume"):
                found[f"{role}'s {'code' if key == 'sha256' else key}"] = value
    return found


def differences(old: Json, new: Json) -> list[str]:
    """Name each entry in which two identities differ, with its values where they are readable."""
    return [
        key
        if key.endswith(("code", "prompt", "data", "selection"))
        else f"{key} ({one_line(str(old.get(key)), 40)} -> {one_line(str(new.get(key)), 40)})"
        for key in old | new
        if old.get(key) != new.get(key)
    ]


def make_plan(suite: Suite, *, judged_by_test: bool = False) -> Plan:
    domain = suite.domain
    _check(domain)
    samples = _samples(domain)
    agents = choose_agents(domain)
    if agents[MAIN].kind == "llm":
        _check_prompt(domain, next(iter(samples.values())))
    if domain.settings.swap and not domain.sides:
        raise ArenaError(f"--arena-swap needs pairwise questions, and {suite.name} has no `sides`.")
    trials = list(_trials(domain, list(samples.values())))
    return Plan(suite.name, domain, agents, samples, trials, judged_by_test)


def _check(domain: Domain) -> None:
    settings, scale = domain.settings, domain.facts.scale
    if settings.num_samples == 0:
        raise ArenaError("num_samples is 0, so nothing would run. Use -1 for all samples.")
    if settings.min_score is not None and settings.min_score > scale:
        raise ArenaError(
            f"min_score is {settings.min_score:g}, but {domain.name} scores from 0 to {scale:g}."
        )
    if settings.early_stop and settings.min_score is None and settings.baseline is None:
        raise ArenaError(
            "--arena-early-stop needs a gate to decide. Add --arena-min-score or --arena-baseline."
        )


def _check_prompt(domain: Domain, sample: Sample) -> None:
    """Only a plain table's inputs are known by now. Any other domain stops at its first call."""
    prompt, is_plain = domain.settings.prompt, type(domain).evaluate is TableDomain.evaluate
    if prompt is not None and is_plain and (fault := fault_in(prompt, ["domain", *sample.inputs])):
        raise ArenaError(fault)


def _samples(domain: Domain) -> dict[str, Sample]:
    samples: dict[str, Sample] = {}
    for sample in domain.samples():
        if not isinstance(sample, Sample):
            raise ArenaError(f"{domain.name}.samples() must give Samples, not {type(sample)}.")
        sample.id, sample.label = as_text(sample.id), as_text(sample.label)
        if samples.setdefault(sample.id, sample) is not sample:
            raise ArenaError(f"{domain.name} has two samples with the id {one_line(sample.id)!r}.")
        if not sample.row:
            inputs = {name: as_text(value) for name, value in sample.inputs.items()}
            sample.row = (
                {"id": sample.id} | inputs | ({"label": sample.label} if sample.label else {})
            )
    if not samples:
        where = domain.source().path
        raise ArenaError(
            f"{display_path(where) if where else domain.name} has no samples. Add some."
        )
    return samples


def _trials(domain: Domain, samples: list[Sample]) -> Iterator[Trial]:
    settings = domain.settings
    for limit in (domain.facts.staged_samples if settings.staged else -1, settings.num_samples):
        if limit > 0:
            samples = list(domain.first(samples, limit))
    if settings.early_stop:
        # A cluster stays together, since it is looked at as one case.
        cases = sorted({case_of(sample.id, sample.cluster) for sample in samples})
        random.Random(settings.seed).shuffle(cases)
        rank = {case: position for position, case in enumerate(cases)}
        samples = sorted(samples, key=lambda sample: rank[case_of(sample.id, sample.cluster)])
    for sample in samples:
        for repeat in range(settings.repeats):
            yield Trial(sample.id, repeat)
            if settings.swap:
                yield Trial(sample.id, repeat, swapped=True)
