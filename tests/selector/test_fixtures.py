import json
from itertools import combinations

import pytest

from pytest_arena.core.errors import ArenaError
from pytest_arena.selector.candidates import replay
from pytest_arena.selector.fixtures import SHIPPED, load_fixture, load_fixtures
from pytest_arena.selector.scoring import ContextMeter
from pytest_arena.selector.vocabulary import GROUPS, STATUSES
from pytest_arena.selector.wording import words
from tests.selector.datasets import EVENTS, fixture, folder_of


def test_the_shipped_fixtures_cover_every_group_and_trap(shipped):
    candidates = [c for each in shipped for c in replay(each.events)]
    assert len(shipped) == 30
    assert len({each.category for each in shipped}) == 6
    assert {c.group for c in candidates} == set(GROUPS)
    assert {c.status for c in candidates} == set(STATUSES)
    assert sum(c.recurrences for c in candidates) >= 5
    assert any(c.group == "constraints" and c.status == "quarantined" for c in candidates)
    assert any(c.group == "decisions" and c.status == "superseded" for c in candidates)


def test_no_two_shipped_fixtures_share_their_wording(shipped):
    def triples(each):
        text = words(" ".join(event.text for event in each.events))
        return set(zip(text, text[1:], text[2:], strict=False))

    assert max(len(a & b) / len(a) for a, b in combinations(map(triples, shipped), 2)) < 0.02


def test_the_shipped_fixtures_expect_only_what_their_events_say(shipped):
    for each in shipped:
        assert ContextMeter(each).notices(each.token_budget) == []
        assert (SHIPPED / f"{each.fixture_id}.json").read_text() == each.to_text()


def test_the_loader_reads_one_flat_folder(tmp_path):
    folder_of(tmp_path, fixture(fixture_id="b"), fixture(fixture_id="a"))
    folder_of(tmp_path / "nested", fixture(fixture_id="c"))
    for name in ("manifest.json", "._a.json", "notes.txt"):
        (tmp_path / name).write_text("no fixture")
    assert [each.fixture_id for each in load_fixtures(tmp_path)] == ["a", "b"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_fixture_as_windows_saves_it(tmp_path, encoding):
    original = fixture(request="Überprüfe den Export")
    (tmp_path / "a.json").write_text(original.to_text(), encoding=encoding, newline="\r\n")
    assert load_fixture(tmp_path / "a.json") == original


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"fixture_id": "../up"}, "fixture_id must be a short name"),
        ({"token_budget": "300"}, "token_budget is '300', but should be a valid integer"),
        ({"metadata": {"variant_id": 1}}, "metadata.variant_id is 1"),
        ({"format_version": 2}, "format_version is 2"),
        ({"expected_inclusions": ["--"]}, "expected_inclusions[0] has no letter or digit"),
        ({"events": [EVENTS[0] | {"quarantine": True}]}, "Did you mean 'quarantined'?"),
        ({"events": [EVENTS[0] | {"text": "a \ud800"}]}, "events[0].text"),
        ({"events": [EVENTS[0], EVENTS[0]]}, "events[1] repeats the id 'goal'"),
        ({"events": [EVENTS[4]]}, "replaces 'old', which is not the id of an earlier decision"),
        ({"events": [EVENTS[1], EVENTS[6] | {"replaces": "rule"}]}, "an earlier tool_output"),
        ({"events": [{"type": "resolution", "text": "Done."}]}, "`resolves`"),
    ],
)
def test_a_bad_fixture_is_refused_with_its_file_and_field(tmp_path, changes, message):
    (tmp_path / "bad.json").write_text(json.dumps(json.loads(fixture().to_text()) | changes))
    with pytest.raises(ArenaError, match=r"bad\.json") as error:
        load_fixtures(tmp_path)
    assert message in str(error.value)


def test_the_spelling_of_numbers_and_accents_does_not_matter():
    assert fixture(token_budget=70.0, request="Cafe\u0301") == fixture(
        token_budget=70, request="Café"
    )


def test_broken_json_is_refused_with_its_line(tmp_path):
    (tmp_path / "cut.json").write_text('{\n"fixture_id": "a",\n"events": [')
    with pytest.raises(ArenaError, match=r"cut\.json:3: not JSON"):
        load_fixtures(tmp_path)


def test_ids_that_differ_only_in_case_are_refused(tmp_path):
    (tmp_path / "1.json").write_text(fixture(fixture_id="a").to_text())
    (tmp_path / "2.json").write_text(fixture(fixture_id="A").to_text())
    with pytest.raises(ArenaError, match="both have the fixture_id"):
        load_fixtures(tmp_path)
