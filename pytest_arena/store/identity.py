"""What gives a run's results their meaning, under names that are fit for a message.

A run has two identities. Who is asked, and how, guards a resume. How the answers are scored can
change at no cost, since the answers are kept apart. Where a file lies is no part of
either. What else they depend on, the header has under `depends`.
"""

from pytest_arena.core.records import JUDGE, MAIN, TEST, Json
from pytest_arena.core.text import one_line
from pytest_arena.domains.base import Domain
from pytest_arena.domains.labelled import LabelledDomain
from pytest_arena.domains.registry import SCORED

#: Among a run's dependencies: the owner that is its domain, and the digest of an owner's own code.
DOMAIN, CODE = "domain", "code"
_OWNERS = {JUDGE: "judge", TEST: "test"}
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


def owner_of(scorer: str) -> str:
    return f"scorer {scorer}"


def changed_dependencies(old: Json, new: Json) -> dict[str, list[str]]:
    """What differs, by owner. What only one of two headers has recorded cannot be compared."""
    before, after, found = old.get("depends", {}), new.get("depends", {}), {}
    for owner in (owner for owner in after if owner in before):
        pairs = ((name, before[owner].get(name), now) for name, now in after[owner].items())
        title = _OWNERS.get(owner, owner)
        if names := [name for name, was, now in pairs if was and now and was != now]:
            found[owner] = [
                title if name == CODE and owner not in (DOMAIN, TEST) else f"{title}'s {name}"
                for name in names
            ]
    return found


def changed_scoring(old: Json, new: Json) -> dict[str, list[str]]:
    """How two runs would score the same answers differently, by the owner of each difference."""
    found = changed_dependencies(old, new)
    found.pop(MAIN, None)
    # These digests cover whole files, so they count only where a run has no finer ones.
    recorded = old.get("depends", {}).keys() & new.get("depends", {}).keys()
    before, after = old.get("scorers", {}), new.get("scorers", {})
    for name, about in (before | after).items():
        if name in before and name in after:
            key = "advisory" if owner_of(name) in recorded else "sha256"
            is_changed = any(before[name][k] != about[k] for k in (key, "advisory"))
        else:
            is_renamed = about in before.values() and about in after.values()
            is_changed = new["domain"] == SCORED and not (about["advisory"] or is_renamed)
        if is_changed:
            found.setdefault(owner_of(name), [owner_of(name)])
    for role in roles(old).keys() & roles(new).keys() & changed_roles(old, new) - recorded:
        found[role] = [role]
    was, now = (each.get("result_settings", {}) for each in (old, new))
    settings = ({f"setting {k}": each[k] for k in was if k in now} for each in (was, now))
    own = changes(*settings) if old["domain"] in (None, new["domain"]) else [DOMAIN]
    if DOMAIN not in recorded and old.get("domain_sha256") != new.get("domain_sha256"):
        own += ["domain's code"] if old.get("domain_sha256") and new.get("domain_sha256") else []
    if "marked" in old and "marked" in new and bool(old["marked"]) != bool(new["marked"]):
        found[TEST] = ["test"]
    return found | ({DOMAIN: [*found.get(DOMAIN, ()), *own]} if own else {})


def _of_agent(role: str, about: Json) -> Json:
    return {f"{role}'s {_NAMES.get(k, k)}": v for k, v in about.items() if k not in _INCIDENTAL}
