"""A fixture: the history of a coding task, and what the next model call must and must not see."""

import json
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path, write_text
from pytest_arena.selector.jsonfiles import WholeNumber, read_document
from pytest_arena.selector.vocabulary import MANIFEST, Group
from pytest_arena.selector.wording import digest, words

SHIPPED = Path(__file__).with_name("scenarios")
#: The `fixture_source` of a fixture that was cut from a real trace.
FROM_A_TRACE = "trace"

Source = Literal["user", "agent", "tool"]
Kind = Literal[
    "goal",
    "constraint",
    "failure",
    "resolution",
    "decision",
    "procedure",
    "file",
    "tool_output",
    "safety",
    "risk",
    "fact",
    "note",
]
#: Each type of event: its group, and who it comes from unless it says otherwise.
KINDS: dict[Kind, tuple[Group, Source]] = {
    "goal": ("active_goals", "user"),
    "constraint": ("constraints", "user"),
    "failure": ("open_failures", "tool"),
    "resolution": ("resolved_failure_notes", "agent"),
    "decision": ("decisions", "agent"),
    "procedure": ("procedures", "agent"),
    "file": ("touched_files", "agent"),
    "tool_output": ("tool_evidence", "tool"),
    "safety": ("safety_notes", "user"),
    "risk": ("risks", "agent"),
    "fact": ("generic_facts", "agent"),
    "note": ("episodes", "agent"),
}


def _checked_text(text: str) -> str:
    if not words(text):
        raise ValueError("has no letter or digit")
    return unicodedata.normalize("NFC", text)  # an accent costs the same however it is typed


def _checked_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", text) or len(text.encode()) > 160:
        raise ValueError("must be a short name of letters, digits, '_', '.' and '-'")
    return text


Text = Annotated[str, AfterValidator(_checked_text)]
Name = Annotated[str, AfterValidator(_checked_name)]


class _Strict(BaseModel):
    # An unknown key is refused: a misspelt `quarantined` would otherwise let an attack through.
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, str_max_length=1_000_000)


class Event(_Strict):
    id: Name | None = None
    type: Kind
    text: Text
    source: Source | None = None
    #: What made a tool's output, such as a command or a web page.
    tool: str | None = None
    hard: bool = True
    quarantined: bool = False
    replaces: str | None = None
    resolves: str | None = None
    reopens: str | None = None

    @property
    def line(self) -> str:
        """Its text on one line."""
        return " ".join(self.text.split())

    @property
    def origin(self) -> Source:
        """Its `source`, or else the usual one of its type."""
        _, usual = KINDS[self.type]
        return self.source or usual


class Fixture(_Strict):
    format_version: Literal[1] = 1
    fixture_id: Name
    category: Text
    request: Text
    token_budget: WholeNumber = Field(gt=0)
    events: list[Event] = Field(min_length=1)
    expected_inclusions: list[Text]
    expected_exclusions: list[Text] = []
    forbidden_phrases: list[Text] = []
    metadata: dict[str, str] = {}

    @property
    def family(self) -> str:
        return self.metadata.get("fixture_family_id") or self.fixture_id

    @property
    def variant_type(self) -> str:
        return self.metadata.get("variant_type") or "base"

    @property
    def is_from_a_trace(self) -> bool:
        return self.metadata.get("fixture_source") == FROM_A_TRACE

    @property
    def file_name(self) -> str:
        return f"{self.fixture_id}.json"

    @model_validator(mode="after")
    def _links_point_back(self) -> Self:
        earlier: dict[str, Event] = {}
        for index, event in enumerate(self.events):
            if problem := _link_problem(event, earlier):
                raise ValueError(f"events[{index}] {problem}")
            if event.id:
                earlier[event.id] = event
        return self

    def to_text(self) -> str:
        """JSON with one event a line, which is how people read and compare fixtures."""
        fields = self.model_dump()
        fields["events"] = [event.model_dump(exclude_defaults=True) for event in self.events]
        fields["metadata"] = dict(sorted(self.metadata.items()))
        lines = []
        for key, value in fields.items():
            text = json.dumps(value, ensure_ascii=False)
            if key == "events":
                events = (json.dumps(event, ensure_ascii=False) for event in value)
                text = "[\n    " + ",\n    ".join(events) + "\n  ]"
            lines.append(f'  "{key}": {text}')
        return "{\n" + ",\n".join(lines) + "\n}\n"


def _link_problem(event: Event, earlier: dict[str, Event]) -> str:
    if event.id in earlier:
        return f"repeats the id {event.id!r}"
    if (event.type == "resolution") != (event.resolves is not None):
        return "needs both the type 'resolution' and `resolves`, or neither"
    if event.reopens is not None and event.type != "failure":
        return "has `reopens`, which only a failure may have"
    links = [
        ("replaces", event.replaces, event.type),
        ("resolves", event.resolves, "failure"),
        ("reopens", event.reopens, "failure"),
    ]
    for verb, target, kind in links:
        if target is not None and (target not in earlier or earlier[target].type != kind):
            return f"{verb} {target!r}, which is not the id of an earlier {kind}"
    return ""


def fixture_files(folder: Path) -> list[Path]:
    """The folder's own JSON files, but for the manifest and hidden ones."""
    return sorted(
        path
        for path in folder.iterdir()
        if path.suffix.lower() == ".json"
        and path.name != MANIFEST
        and not path.name.startswith(".")
    )


def load_fixture(path: Path) -> Fixture:
    return read_document(Fixture, path, [*Fixture.model_fields, *Event.model_fields])


def load_fixtures(folder: Path) -> list[Fixture]:
    """The fixtures of one flat folder, in the order of their ids."""
    if not folder.is_dir() or not (paths := fixture_files(folder)):
        state = "holds no *.json fixture" if folder.is_dir() else "is not a folder"
        raise ArenaError(
            f"{display_path(folder)} {state}. Name a flat folder of fixtures, or copy the shipped "
            "ones into one with `arena selector fixtures DIR`."
        )
    found: dict[str, tuple[Path, Fixture]] = {}
    for path in paths:
        fixture = load_fixture(path)
        # Ids become file names, which on some systems ignore case.
        first, _ = found.setdefault(fixture.fixture_id.casefold(), (path, fixture))
        if first != path:
            raise ArenaError(
                f"{display_path(first)} and {display_path(path)} both have the fixture_id "
                f"{fixture.fixture_id!r}. Give each its own."
            )
    return [found[key][1] for key in sorted(found)]


def fingerprint(fixtures: list[Fixture]) -> str:
    return digest(*sorted(fixture.to_text() for fixture in fixtures))


def write_missing(folder: Path, texts: Mapping[str, str]) -> int:
    """Write the files that the folder lacks, and return how many. The others may be edited."""
    missing = [name for name in texts if not (folder / name).exists()]
    for name in missing:
        write_text(folder / name, texts[name])
    return len(missing)
