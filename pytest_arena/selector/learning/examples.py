"""The fixtures of one split of a built dataset, each with the labels of its candidates."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path
from pytest_arena.selector import vocabulary
from pytest_arena.selector.candidates import Candidate, replay
from pytest_arena.selector.fixtures import Fixture, load_fixture
from pytest_arena.selector.jsonfiles import checked, parse_lines
from pytest_arena.selector.shapes import TrainingRow


class Example(NamedTuple):
    fixture: Fixture
    #: Each candidate, with its label.
    measured: dict[Candidate, vocabulary.Label]

    def labels(self, *, bare: bool) -> list[vocabulary.Label]:
        """Bare events are never quarantined, so they bring no safety labels."""
        return [
            label for c, label in self.measured.items() if not (bare and c.kind == "safety_label")
        ]


def examples_of(dataset: Path, split: str) -> list[Example]:
    """No other split's fixture is opened."""
    file = dataset / vocabulary.ROWS
    labels: dict[str, dict[str, vocabulary.Label]] = defaultdict(dict)
    for parsed in parse_lines(file):
        if parsed.problem or parsed.value.get("split") == split:
            row = checked(TrainingRow, file, parsed)
            labels[row.fixture_id][row.candidate_id] = row.label
    examples = []
    for name, known in sorted(labels.items()):
        fixture = load_fixture(dataset / vocabulary.SUITE_FOLDER / f"{name}.json")
        candidates = replay(fixture.events)
        if {candidate.id for candidate in candidates} != known.keys():
            raise ArenaError(
                f"{display_path(file)} does not match the fixture {name}. Build again."
            )
        examples.append(Example(fixture, {c: known[c.id] for c in candidates}))
    return examples
