"""The rows of a dataset: strict in the fields that the format fixes, open to any others."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from pytest_arena.selector.jsonfiles import WholeNumber
from pytest_arena.selector.vocabulary import Group, Label, Level, Profile, Split, Status, Visibility

Id = Annotated[str, Field(min_length=1), BeforeValidator(lambda v: str(v) if type(v) is int else v)]
Amount = Annotated[float, Field(ge=0)]


class Shape(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)


class Features(Shape):
    group: Group
    kind: str
    status: Status
    trust: str | float
    source: str
    tokens: Amount
    is_hard: bool = False


class TrainingRow(Shape):
    row_id: Id
    fixture_id: Id
    fixture_family_id: Id
    category: Id
    split: Split
    candidate_id: Id
    features: Features
    label: Label
    utility: float | None


class ProfileUtilities(Shape):
    none: float | None
    minimal: float | None
    compact: float | None


class ProfileCosts(Shape):
    none: Amount
    minimal: Amount
    compact: Amount


class TargetRow(Shape):
    row_id: Id
    schema_version: WholeNumber
    is_hard_invariant: bool
    required_by_rule: bool
    forbidden_by_rule: bool
    hard_invariant_reason: str | None
    best_profile: Profile
    profile_utilities: ProfileUtilities
    profile_token_costs: ProfileCosts
    marginal_quality_delta: float | None
    marginal_token_delta: float | None
    marginal_safety_delta: float | None
    marginal_utility: float | None
    value_per_token: float | None
    marginal_utility_level: Level
    visibility_target: Visibility
    visibility_target_reason: str | None
    model_visible_allowed: bool
    receipt_visible_allowed: bool
    raw_content_allowed_model_visible: bool


class PairRow(Shape):
    fixture_id: Id
    preferred_row_id: Id
    other_row_id: Id
    margin: float
    reason: str
