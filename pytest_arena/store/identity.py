"""What gives a run's results their meaning, under names that are fit for a message.

Who is asked, and how, guards a resume. How the answers are scored can change at no cost, since the
answers are kept apart. Where a file lies is no part of either. What else they depend on, such as
the files that they read, the header has under `depends`.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pytest_arena.core.records import TEST, Json
from pytest_arena.core.roles import JUDGE, MAIN, SURROUNDINGS, USER, title_of
from pytest_arena.core.text import one_line
from pytest_arena.store.header import Digests, Header, Setup

if TYPE_CHECKING:
    from pytest_arena.domains.base import Domain

#: Among a run's dependencies: the owner that is its domain, and the digest of an owner's own code.
DOMAIN, CODE = "domain", "code"
#: The keys of an agent's description that may change without changing an answer.
_INCIDENTAL = ("name", "about", "base_url")
_NAMES = {
    "sha256": "code",
    "imports_sha256": "imported code",
    "answers_sha256": "data",
    "tools_sha256": "tools' code",
    "selector_sha256": "selector data",
    "images_sha256": "image data",
    "cells_sha256": "command's data",
    "request_sha256": "request",
    "rules_sha256": "built-in prompt",
}
_NOT_QUOTED = ("code", "prompt", "data", "selection", "request")


def header_of(domain: "Domain") -> Header:
    """As far as its domain alone decides it."""
    from pytest_arena.domains.labelled import LabelledDomain  # which reading a run does not need

    return Header(
        suite=domain.name,
        domain=domain.name,
        score_key=domain.facts.score_key,
        scale=float(domain.facts.scale),
        can_ensemble=bool(domain.facts.can_ensemble),
        classifies=isinstance(domain, LabelledDomain),
        shows_labels=bool(domain.shows_labels),
        faults=list(domain.faults),
        bounded=bool(domain.max_score <= 1),
        sides=dict(domain.sides),
        settings={"domain": domain.settings.domain},
    )


def identity_of(role: str, setup: Setup) -> Json:
    """Of the agent in a role, under keys such as "judge's model"."""
    return {
        f"{title_of(role)}'s {_NAMES.get(key, key)}": value
        for key, value in setup.roles.get(role, {}).items()
        if key not in _INCIDENTAL
    }


def asking(setup: Setup) -> Json:
    """The identity of the agent, and of the user and the world that it meets."""
    roles = (MAIN, *SURROUNDINGS)
    return {key: value for role in roles for key, value in identity_of(role, setup).items()}


def scoring(setup: Setup) -> Json:
    """The identity of the domain and its graders."""
    found: Json = {
        "domain": setup.domain,
        "domain's code": setup.domain_code.get("sha256"),
        "domain's imported code": setup.domain_code.get("imports_sha256"),
    }
    found |= {f"setting {key}": value for key, value in setup.result_settings.items()}
    for role in setup.graders:
        found |= identity_of(role, setup)
    return found


def whole_identity(setup: Setup) -> Json:
    """What the hosts or the shards of one run must have in common."""
    scorers = {f"scorer {name}'s code": about.to_json() for name, about in setup.scorers.items()}
    judges = {key: each for role in setup.judges for key, each in judging(setup, role).items()}
    return asking(setup) | scoring(setup) | judges | scorers


def judging(setup: Setup, role: str = JUDGE) -> Json:
    """A judge's identity in a fixed order, since the keys of its calls hold a digest of it."""
    return dict(sorted(identity_of(role, setup).items()))


def changes(old: Json, new: Json, unrecorded: Sequence[str] = ()) -> list[str]:
    """Name each entry in which two identities differ, with its values where they are readable."""
    found = []
    for key in old | new:
        if old.get(key) != new.get(key) and not key.endswith(tuple(unrecorded)):
            was, now = one_line(str(old.get(key)), 40), one_line(str(new.get(key)), 40)
            found.append(key if key.endswith(_NOT_QUOTED) else f"{key} ({was} -> {now})")
    return found


def changed_graders(old: Setup, new: Setup) -> set[str]:
    return {
        role
        for role in old.graders | new.graders
        if changes(identity_of(role, old), identity_of(role, new), old.unrecorded)
    }


def owner_of(scorer: str) -> str:
    return f"scorer {scorer}"


def changed_dependencies(old: Digests, new: Digests) -> dict[str, list[str]]:
    """What differs, by owner. What only one of two runs has recorded cannot be compared."""
    found: dict[str, list[str]] = {}
    for owner, digests in new.items():
        for name, now in digests.items():
            was = old.get(owner, {}).get(name)
            if was and now and was != now:
                is_itself = name == CODE and owner not in (DOMAIN, TEST)
                title = title_of(owner)
                found.setdefault(owner, []).append(title if is_itself else f"{title}'s {name}")
    return found


def changed_surroundings(old: Header, new: Header) -> list[str]:
    """How the users and the worlds of two runs differ, as far as both have recorded them."""
    found = changed_dependencies(old.depends, new.depends)
    limits = [each.roles.get(USER, {}).get("max_turns") for each in (old, new)]
    if all(limits) and limits[0] != limits[1]:
        found.setdefault(USER, ["user's max_turns"])
    return [f"the {change}" for role in SURROUNDINGS for change in found.get(role, ())]


def changed_scoring(old: Header, new: Header) -> dict[str, list[str]]:
    """How two runs would score the same answers differently, by the owner of each difference."""
    found = changed_dependencies(old.depends, new.depends)
    for role in (MAIN, *SURROUNDINGS):
        found.pop(role, None)
    # A setup's digests cover whole files, so they count only for an owner that has no finer ones.
    has_finer = old.depends.keys() & new.depends.keys()
    for name in old.scorers | new.scorers:
        if _has_changed(name, old, new, by_digest=owner_of(name) not in has_finer):
            found.setdefault(owner_of(name), [owner_of(name)])
    for role in (old.graders.keys() & new.graders.keys() & changed_graders(old, new)) - has_finer:
        found[role] = [role]
    if own := _of_the_domain(old, new, by_digest=DOMAIN not in has_finer):
        found[DOMAIN] = [*found.get(DOMAIN, ()), *own]
    if old.is_marked != new.is_marked and TEST not in (*old.unrecorded, *new.unrecorded):
        found[TEST] = ["test"]
    return found


def _has_changed(scorer: str, old: Setup, new: Setup, *, by_digest: bool) -> bool:
    was, now = old.scorers.get(scorer), new.scorers.get(scorer)
    if was and now:
        return was.advisory != now.advisory or (by_digest and was.sha256 != now.sha256)
    # One that was added or removed matters only if it decides, and has not just been renamed.
    about = was or new.scorers[scorer]
    is_renamed = about in old.scorers.values() and about in new.scorers.values()
    return new.decided_by == "scorers" and not (about.advisory or is_renamed)


def _of_the_domain(old: Setup, new: Setup, *, by_digest: bool) -> list[str]:
    if old.domain and old.domain != new.domain:
        return [DOMAIN]
    shared = [key for key in old.result_settings if key in new.result_settings]
    found = changes(
        {f"setting {key}": old.result_settings[key] for key in shared},
        {f"setting {key}": new.result_settings[key] for key in shared},
    )
    was, now = old.domain_code.get("sha256"), new.domain_code.get("sha256")
    if by_digest and was and now and was != now:
        found.append("domain's code")
    return found
