"""What is known about a domain without running it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Facts:
    #: The key of the primary score in `report.json`.
    score_key: str = "overall_accuracy"
    #: The primary score of a perfect run.
    scale: float = 1.0
    splits: tuple[str, ...] = ("train",)
    #: The suffix of a split's dataset file, with `{split}` for its name.
    subset_pattern: str = ""
    can_ensemble: bool = False
    staged_samples: int = 10
    #: The staged set's share of a full run. None: whatever share of the dataset it is.
    staged_fraction: float | None = None

    def subset(self, split: str) -> str:
        return self.subset_pattern.format(split=split)
