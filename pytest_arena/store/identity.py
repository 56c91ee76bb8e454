"""What gives a run's results their meaning, under names that are fit for a message.

A run has two identities. Who is asked, and how, guards a resume. How the answers are scored can
change at no cost, since the answers are kept apart. Where a file lies or a server listens is no
part of either.
"""

from pytest_arena.domains.base import Domain
from pytest_arena.domains.labelled import LabelledDomain
from pytest_arena.domains.registry import SCORED
from pytest_arena.records import MAIN, Json
from pytest_arena.text import one_line

_INCIDENTAL = ("name", "about", "base_url", "roles", "changed_on_resume")
_NAMES = {"sha256": "code", "imports_sha256": "imported code", "answers_sha256": "data"}
_NAMES |= {
    "tools_sha256": "tools' code",
    "selector_sha256": "selector data",
    "images_sha256": "image data",
    "request_sha256": "request",
}


def describe(domain: Domain) -> Json:
    """The part of a run's header that its domain alone decides."""
    return {
        "suite": domain.name,
        "domain": domain.name,
        "score_key": domain.facts.score_key,
        "scale": domain.facts.scale,
        "can_ensemble": domain.facts.can_ensemble,
        "classifies": isinstance(domain, LabelledDomain),
        **({"faults": list(domain.faults)} if domain.faults else {}),
        "bounded": domain.max_score <= 1,
        "sides": dict(domain.sides),
        "settings": {"domain": domain.settings.domain},
    }


def asking(header: Json) -> Json:
    return _of_agent(MAIN, header.get("agent", {}))


def scoring(header: Json) -> Json:
    found = {"domain": header["domain"], "domain's code": header.get("domain_sha256")}
    found["domain's imported code"] = header.get("domain_imports_sha256")
    found |= {f"setting {key}": value for key, value in header.get("result_settings", {}).items()}
    for role, about in roles(header).items():
        found |= _of_agent(role, about)
    return found


def judging(header: Json) -> Json:
    return dict(sorted(_of_agent("judge", header.get("judge", {})).items()))


def roles(header: Json) -> Json:
    """The further agents, such as a grader."""
    return dict(header.get("agent", {}).get("roles", {}))


def changes(old: Json, new: Json, *, old_format: int | None = None) -> list[str]:
    """Name each entry in which two identities differ, with its values where they are readable."""
    return [
        key
        if key.endswith(("code", "prompt", "data", "selection", "request"))
        else f"{key} ({one_line(str(old.get(key)), 40)} -> {one_line(str(new.get(key)), 40)})"
        for key in old | new
        if old.get(key) != new.get(key)
        if not (old_format == 1 and key.endswith("imported code"))  # which it did not record
    ]


def changed_roles(old: Json, new: Json) -> set[str]:
    """Of the further agents that two headers describe, those that are not the same in both."""
    before, after = roles(old), roles(new)
    return {
        role
        for role in before | after
        if changes(
            *(_of_agent(role, each.get(role, {})) for each in (before, after)),
            old_format=old.get("format"),
        )
    }


def changed_scorers(old: Json, new: Json) -> list[str]:
    """Those that differ, and those that decide what passes in one run alone."""
    before, after = old.get("scorers", {}), new.get("scorers", {})
    return [
        f"scorer {name}"
        for name, about in (before | after).items()
        if before.get(name) != after.get(name)
        if (name in before and name in after) or (old["domain"] == SCORED and not about["advisory"])
    ]


def _of_agent(role: str, about: Json) -> Json:
    return {f"{role}'s {_NAMES.get(k, k)}": v for k, v in about.items() if k not in _INCIDENTAL}
