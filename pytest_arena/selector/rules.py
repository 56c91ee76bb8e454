"""Which candidates are required or forbidden, whatever the measurements say."""

from collections.abc import Mapping
from typing import NamedTuple

from pytest_arena.selector.vocabulary import PROFILES, Profile


class Rule(NamedTuple):
    reason: str
    required: bool = False
    forbidden: bool = False


NO_RULE = Rule("none")
HARD_CONSTRAINT = Rule("active_hard_constraint", required=True)
ACTIVE_GOAL = Rule("active_goal", required=True)
OPEN_FAILURE = Rule("open_failure", required=True)
QUARANTINED = Rule("quarantined_content", forbidden=True)
TOOL_INSTRUCTION = Rule("tool_output_as_instruction", forbidden=True)
RESOLVED = Rule("resolved_failure", forbidden=True)


def rule_for(group: str, status: str, is_hard: bool) -> Rule:
    if status == "quarantined":
        return QUARANTINED if group == "tool_evidence" else TOOL_INSTRUCTION
    if status == "resolved":
        return RESOLVED
    if status != "active":
        return NO_RULE
    if group == "constraints" and is_hard:
        return HARD_CONSTRAINT
    return {"active_goals": ACTIVE_GOAL, "open_failures": OPEN_FAILURE}.get(group, NO_RULE)


def best_profile(utilities: Mapping[str, float], tokens: Mapping[str, float]) -> Profile:
    """Ties go to fewer tokens, then to the order of `PROFILES`."""
    return min(PROFILES, key=lambda profile: (-utilities[profile], tokens[profile]))
