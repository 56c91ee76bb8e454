"""Look-ups of each domain's facts, and of scores on disk. An unknown domain raises ValueError."""

import json
import math
import os
from pathlib import Path
from typing import Any

from pytest_arena.domains.registry import facts

__all__ = [
    "can_domain_ensembled",
    "get_domain_eval_subset",
    "get_domain_score_key",
    "get_domain_splits",
    "get_domain_stagedeval_frac",
    "get_domain_stagedeval_samples",
    "get_domain_test_subset",
    "get_saved_score",
    "get_score",
    "has_domain_val_subset",
]

#: The staged fractions of the games that HyperAgents has, and this package has not.
_OTHER_GAMES = {
    "balrog_nle": 1 / 5,
    "balrog_babaisai": 1 / 3,
    "balrog_crafter": 1 / 10,
    "balrog_textworld": 1 / 10,
}
#: By score key: the keys of a report that say what was run. If all are empty, nothing was scored.
_WHAT_RAN = {
    "average_progress": ("environments",),
    "average_fitness": ("environments",),
    "accuracy_score": ("total_resolved_ids", "total_unresolved_ids", "total_emptypatch_ids"),
}


def get_domain_eval_subset(domain: str) -> str:
    """The suffix of the training split's dataset, or "" if the domain has only one."""
    return facts(domain).subset("train")


def get_domain_test_subset(domain: str) -> str:
    """The suffix of the test split's dataset, or "" if the domain has only one."""
    return facts(domain).subset("test")


def has_domain_val_subset(domain: str) -> bool:
    return "val" in facts(domain).splits


def get_domain_splits(domain: str, eval_test: bool = False) -> list[str]:
    """The splits in order. The test split is held back unless `eval_test` asks for it."""
    return [split for split in facts(domain).splits if eval_test or split != "test"]


def get_domain_score_key(domain: str) -> str:
    """The key of the primary score in `report.json`."""
    return facts(domain).score_key


def can_domain_ensembled(domain: str) -> bool:
    return facts(domain).can_ensemble


def get_domain_stagedeval_samples(domain: str) -> int:
    return facts(domain).staged_samples


def get_domain_stagedeval_frac(domain: str) -> float:
    """The share of a full run that a staged run covers."""
    if (fraction := facts(domain).staged_fraction) is not None:
        return fraction
    for game, fraction in _OTHER_GAMES.items():
        if game in domain:
            return fraction
    raise ValueError(f"{domain} has no fixed staged fraction; read `staged` in its report.")


def get_score(
    domain: str, output_dir: str | os.PathLike[str], genid: int | str, split: str = "train"
) -> float | None:
    """A generation's score from 0 to 1, or None if its run is missing, unfinished or empty."""
    folder = f"{domain}_eval" if split == "train" else f"{domain}_eval_{split}"
    return _score(domain, Path(output_dir, f"gen_{genid}", folder, "report.json"))


def get_saved_score(
    domain: str,
    output_dir: str | os.PathLike[str],
    genid: int | str,
    split: str = "train",
    type: str = "agent",
) -> float | None:
    """The agent's score, the ensemble's, or the `max` of the two, scaled if the run was staged.

    Scaling counts the samples that were not run as 0. It gives a lower bound, not an estimate.
    """
    generation = Path(output_dir, f"gen_{genid}")
    agent = get_score(domain, output_dir, genid, split)
    ensemble = _score(domain, generation / f"report_ensemble_{domain}_{split}.json")
    choices = {"agent": [agent], "ensemble": [ensemble], "max": [agent, ensemble]}
    if type not in choices:
        raise ValueError(f"Unknown type {type!r}. Choose from {', '.join(choices)}.")
    score = max((score for score in choices[type] if score is not None), default=None)
    ran_in_full = genid != "initial" and _read(generation / "metadata.json").get("run_full_eval")
    return score if score is None or ran_in_full else score * get_domain_stagedeval_frac(domain)


def _score(domain: str, path: Path) -> float | None:
    known, report = facts(domain), _read(path)
    score = report.get(known.score_key)
    if not isinstance(score, int | float) or math.isnan(score) or report.get("total") == 0:
        return None
    if report.get("complete") is False and not report.get("stopped_early"):
        return None
    what_ran = _WHAT_RAN.get(known.score_key)
    if what_ran and all(key in report and not report[key] for key in what_ran):
        return None
    return score / known.scale


def _read(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}
