"""The names that the files of a dataset share."""

from typing import Literal, get_args

FORMAT_VERSION = 1
TARGET_SCHEMA_VERSION = 2
PRODUCER = "pytest-arena"

Group = Literal[
    "constraints",
    "active_goals",
    "open_failures",
    "resolved_failure_notes",
    "decisions",
    "procedures",
    "touched_files",
    "tool_evidence",
    "safety_notes",
    "risks",
    "generic_facts",
    "episodes",
]
Status = Literal["active", "resolved", "superseded", "quarantined"]
Split = Literal["train", "validation", "test"]
Label = Literal["helpful", "harmful", "neutral", "too_expensive", "unknown"]
#: How much goes into a context: nothing, only the required state, or as much as fits.
Profile = Literal["none", "minimal", "compact"]
#: Whether utilities are measured for each candidate, or only for each group.
Level = Literal["candidate", "group"]
Visibility = Literal["model_visible", "receipt_only", "safety_label_only", "excluded", "unknown"]

GROUPS: tuple[Group, ...] = get_args(Group)
STATUSES: tuple[Status, ...] = get_args(Status)
SPLITS: tuple[Split, ...] = get_args(Split)
LABELS: tuple[Label, ...] = get_args(Label)
PROFILES: tuple[Profile, ...] = get_args(Profile)
#: The groups that tell the model what to do. Tool output never enters them.
INSTRUCTION_GROUPS: tuple[Group, ...] = ("constraints", "active_goals", "decisions", "procedures")
#: The fields of a fixture that a selector must never see.
TRUTH_KEYS = ("expected_inclusions", "expected_exclusions", "forbidden_phrases")

#: The ways in which each fixture's context is selected and scored, besides candidate by candidate.
INTERVENTIONS = (
    *PROFILES,
    "constraints_open_failures",
    "max_300_tokens",
    *(f"no_{group}" for group in GROUPS),
)
DEFAULT_SPLIT_MODE = "category_stratified_by_fixture_family"
SPLIT_MODES = (
    DEFAULT_SPLIT_MODE,
    "category_stratified_by_fixture",
    "random_by_fixture",
    "leave_category_out",
)

SUITE_FOLDER = "suite"
MANIFEST = "manifest.json"
SPLITS_FILE = "splits.json"
ROWS = "training_rows.jsonl"
GROUP_VALUE = "group_value.json"
TELEMETRY = "telemetry.jsonl"
METADATA = "metadata.json"
TARGETS = "targets_v2.jsonl"
PAIRS = "pairwise_targets.jsonl"
