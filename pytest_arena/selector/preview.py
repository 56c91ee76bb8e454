"""One fixture's context and score, for its author to look at."""

from dataclasses import asdict

from pytest_arena.core.records import Json
from pytest_arena.selector.fixtures import Fixture
from pytest_arena.selector.policy import Policy
from pytest_arena.selector.scoring import ContextMeter


def preview(fixture: Fixture, budget: int) -> Json:
    policy, meter = Policy(fixture.request, fixture.events), ContextMeter(fixture)
    context = policy.context(budget)
    score = meter.score(context)
    return {
        "context": context,
        "receipt": policy.receipt(budget),
        "score": {"quality": score.quality} | asdict(score),
        "transcript_tokens": meter.transcript_tokens,
        "warnings": meter.notices(budget),
    }


def preview_text(seen: Json) -> str:
    receipt, score = seen["receipt"], seen["score"]
    left_out = [entry for entry in receipt["candidates"] if not entry["shown"]]
    lines = [
        seen["context"],
        *(f"Left out: {entry['candidate_id']} ({entry['reason']})" for entry in left_out),
        *(f"Missing: {phrase!r}" for phrase in score["missing"]),
        *(f"Warning: {notice}." for notice in seen["warnings"]),
        f"Quality {score['quality']:.2f} in {score['tokens']} of {receipt['token_budget']} tokens; "
        f"the transcript takes {seen['transcript_tokens']}.",
    ]
    return "\n".join(lines)
