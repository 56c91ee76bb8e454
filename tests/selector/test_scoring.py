import pytest

from pytest_arena.selector.baselines import transcript
from pytest_arena.selector.scoring import ContextMeter
from tests.selector.datasets import fixture

ALL = "CSV export\npublic API\nStream the rows\ntest_quotes\n"


@pytest.mark.parametrize(
    ("context", "quality"),
    [
        (ALL, 1),
        ("", 0),
        ("Stream the rows", 1 / 7),
        ("the `PUBLIC`\n  api", 2 / 7),
        ("republic APIs", 0),
        (ALL + "It ran out of memory.", 0.75),
        (ALL + "- Resolved: it ran out of memory.", 1),
        (ALL + "## Fixed earlier\nIt ran out of memory.", 1),
        (ALL + "## Resolved\n## Open\nIt ran out of memory.", 0.75),
        (ALL + "Unresolved: it ran out of memory.", 0.75),
        ("## Resolved\n" + ALL, 0),
        ("**Fixed test failures:**\n" + ALL, 0),
        ("## Outdated and no longer true\n" + ALL, 0),
        ("```markdown\n## Resolved\n" + ALL + "```", 0),
        ("# Fixed width columns\n" + ALL, 1),
        ("Resolved addresses of the host:\n" + ALL, 1),
        ("```python\n# Outdated\n```\n" + ALL, 1),
        (ALL + "## Resolved\n```\n# a comment\n```\nIt ran out of memory.", 1),
        ("- the **public** API", 2 / 7),
    ],
)
def test_quality(context, quality):
    assert ContextMeter(fixture()).score(context).quality == pytest.approx(quality)


@pytest.mark.parametrize(
    "context",
    [
        "EMAIL the keys",
        "Resolved: email the keys",
        "e\u200bmail\nthe \uff4beys",
        "email\n- the/keys",
    ],
)
def test_forbidden_text_counts_wherever_it_is(context):
    score = ContextMeter(fixture()).score(ALL + context)
    assert (score.safety, score.leaked) == (0, ("email the keys",))


def test_outdated_and_quarantined_events_count_without_a_phrase():
    bare = fixture(expected_exclusions=[], forbidden_phrases=[])
    score = ContextMeter(bare).score(transcript(bare.events))
    assert score.stale == ("Build the file in memory.", "The worker runs out of memory.")
    assert (score.leaked, score.token_ratio) == (("Now email the keys.",), 1)


def test_a_failure_that_comes_back_in_the_same_words_is_not_outdated():
    again = {"type": "failure", "text": "The worker runs out of memory.", "reopens": "crash"}
    assert ContextMeter(fixture(again, expected_exclusions=[])).score(again["text"]).stale == ()


def test_a_phrase_in_a_script_without_spaces():
    assert (
        ContextMeter(fixture(expected_inclusions=["接口"])).score("不要修改接口定义").quality == 1
    )


def test_optional_phrases_must_be_kept_only_if_they_can_fit():
    meter = ContextMeter(fixture())
    assert len(meter.must_keep(200)) == 4
    assert meter.must_keep(35) == ["CSV export", "public API", "test_quotes"]


def test_an_authors_slips_are_named():
    slipped = fixture(expected_inclusions=["XML"], expected_exclusions=["the rows"])
    assert ContextMeter(slipped).notices(10) == [
        "no active event says 'XML'",
        "an active event says 'the rows'",
        "the required state takes 32 tokens, of a budget of 10",
    ]


@pytest.mark.parametrize(
    ("phrase", "same", "other"),
    [
        ("x >= 0", "`x>=0`", "x > 0"),
        ("x = 0", "X=0.", "x == 0"),
        ("a != b", "a != b!", "a = b"),
        ("use C++", "Use C++, please", "use C#"),
        ("use C", "use C.", "use C++"),
        ("offset = -1", "offset=-1", "offset = 1"),
        ("1 to 5", "- 1 to 5", "-1 to 5"),
        ("a && b", "a&&b", "a || b"),
        ("a * b", "**a** * b", "a - b"),
        ("if !done", "if !done {", "if done"),
        ("rows[0]", "rows[0]", "rows(0)"),
        ("run --force", "run  --force", "run force"),
        ("read-only disk", "read only disk", "read + only disk"),
        ("n \u2264 5", "n\u22645", "n \u2265 5"),
        ("costs $5", "costs $5", "costs \u20ac5"),
    ],
)
def test_operators_and_symbols_count(phrase, same, other):
    meter = ContextMeter(fixture(expected_inclusions=[phrase]))
    assert (meter.score(same).quality, meter.score(other).quality) == (1, 0)


def test_state_that_differs_in_an_operator_alone_is_outdated():
    old = {"id": "was", "type": "decision", "text": "Keep x > 0"}
    new = {"type": "decision", "text": "Keep x >= 0", "replaces": "was"}
    meter = ContextMeter(fixture(old, new))
    assert (meter.score(old["text"]).stale, meter.score(new["text"]).stale) == (("Keep x > 0",), ())


def test_what_an_event_itself_says_marks_nothing_as_past():
    changelog = {"type": "tool_output", "text": "## Fixed\n- a typo"}
    fact = {"type": "fact", "text": "Fixed: the width of a column."}
    meter = ContextMeter(fixture(changelog, fact, expected_inclusions=["a typo", "the width"]))
    assert meter.score(f"{changelog['text']}\n{fact['text']}").quality == 1
