"""BALROG's report keys. Its scores run from 0 to 100."""

from collections.abc import Sequence
from math import sqrt
from statistics import pstdev

from pytest_arena.core.records import Json, Record
from pytest_arena.core.text import count, first_few
from pytest_arena.domains.metrics import sample_scores
from pytest_arena.domains.text_table import text_table
from pytest_arena.stats.intervals import mean


def summarize(game: str, records: Sequence[Record]) -> Json:
    tasks = dict.fromkeys(record.group for record in records)
    whole = _progress(records) | {
        "failed_action_candidates": [
            answer
            for record in records
            for answer in (record.details or {}).get("failed_action_candidates", ())
        ],
        "tasks": {task: _progress([r for r in records if r.group == task]) for task in tasks},
    }
    return {
        "average_progress": whole["progression_percentage"],
        "standard_error": whole["standard_error"],
        "environments": {game: whole} if records else {},
    }


def highlights(report: Json, tasks: Sequence[str]) -> list[str]:
    lines = []
    for game in report["environments"].values():
        played = game["tasks"]
        rows = (_row(task, scores) for task, scores in played.items())
        lines += text_table(rows, right_aligned=[1])
        if absent := [task for task in tasks if task not in played]:
            lines.append(f"Not played, and not in the score: {first_few(absent, 20)}.")
        if refused := game["failed_action_candidates"]:
            examples = first_few(map(repr, dict.fromkeys(refused)), 3)
            lines.append(f"{count(len(refused), 'invalid action')}: {examples}")
    return lines


def _row(task: str, scores: Json) -> tuple[str, str, str]:
    episodes = count(scores["episodes_played"], "episode")
    return task, f"{scores['progression_percentage']:.1f}", f"in {episodes}"


def _progress(records: Sequence[Record]) -> Json:
    cases = list(sample_scores(records).values())  # an episode's repeats are one case
    return {
        "progression_percentage": 100 * mean([record.score for record in records]),
        "standard_error": 100 * pstdev(cases) / sqrt(len(cases)) if cases else 0.0,
        "episodes_played": len(records),
    }
