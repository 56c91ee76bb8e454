import json
import random
from dataclasses import replace

import pytest

from pytest_arena.analysis.audit import audit
from pytest_arena.analysis.audit.rows import Row
from pytest_arena.analysis.audit.shortcuts import at_least, find_shortcuts
from pytest_arena.data.tables import read_table

SIDES = {"a": "first", "b": "second"}
WORDS = [f"w{n}" for n in range(40)]


def pair(split, id, first, second, label="a"):
    return Row(split=split, id=id, inputs={"first": first, "second": second}, label=label)


def noise(size, labels=("no", "yes"), seed=0, edit=lambda text, label, n: text):
    draw = random.Random(seed)
    cases = []
    for n in range(size):
        label, text = labels[n % len(labels)], " ".join(draw.choices(WORDS, k=draw.randint(8, 16)))
        cases.append(
            Row(split="train", id=str(n), inputs={"text": edit(text, label, n)}, label=label)
        )
    return cases


def found(kind, cases, sides=SIDES):
    return [finding for finding in audit(cases, sides) if finding.kind == kind]


def talk(*turns):
    roles = ["user", "assistant"]
    return [{"role": role, "content": turn} for role, turn in zip(roles, turns, strict=True)]


@pytest.mark.parametrize(
    ("copy", "how"),
    [
        (("x y", "z", "a"), "identical"),
        (("z", "x y", "b"), "sides swapped"),
        ((" x\n\xa0y", "z ", "a"), "white space differs"),
    ],
)
def test_content_in_two_splits_is_a_leak(copy, how):
    cases = [pair("train", "1", "x y", "z"), pair("val", "1", "p", "q"), pair("test", "2", *copy)]
    [finding] = found("shared_content", cases)
    assert finding.severity == "leak"
    assert f"train 1 and test 2 ({how})" in finding.message
    assert finding.details["groups"] == [
        [{"split": "train", "id": "1"}, {"split": "test", "id": "2"}]
    ]
    assert not found("conflicting_labels", cases)


def test_a_conversation_is_the_same_in_any_form():
    one, other = json.dumps(talk("Why?", "So\nit is")), repr(talk("Why? ", "So it is"))
    assert found("shared_content", [pair("train", "1", one, "z"), pair("val", "2", other, "z")])


def test_inputs_that_are_no_sides_do_not_swap():
    assert not found(
        "shared_content", [pair("train", "1", "x", "z"), pair("val", "2", "z", "x")], {}
    )


@pytest.mark.parametrize("copy", [("x", "z", "b"), ("z", "x", "a")])
def test_copies_within_a_split_and_their_conflicts_are_notes(copy):
    findings = audit([pair("train", "1", "x", "z"), pair("train", "2", *copy)], SIDES)
    assert {"conflicting_labels", "duplicates"} <= {finding.kind for finding in findings}
    assert {finding.severity for finding in findings} == {"note"}


def test_one_question_with_other_answers_in_two_splits_is_a_note():
    question = "What is the capital of Burkina Faso?"
    one, other = (repr(talk(question, answer)) for answer in "xy")
    [finding] = found("shared_text", [pair("train", "1", one, "p"), pair("val", "2", other, "q")])
    assert finding.severity == "note"


@pytest.mark.parametrize(("other", "conflicts"), [("yz", False), ("", False), ("pq", True)])
def test_lists_of_answers_conflict_only_if_they_share_none(other, conflicts):
    cases = [
        replace(pair("train", label, "one", "two", label), accepted=frozenset(label))
        for label in ("xy", other)
    ]
    assert bool(found("conflicting_labels", cases, {})) == conflicts


@pytest.mark.parametrize(("around", "leaks"), [(" {} ", ["hint"]), ("It is {}.", [])])
def test_an_input_that_is_the_label_is_a_leak_but_a_passage_is_not(around, leaks):
    cases = [
        replace(case, inputs={**case.inputs, "hint": around.format(case.label.upper())})
        for case in noise(10, WORDS)
    ]
    findings = audit(cases, {}, classifies=False)
    assert [one.details["input"] for one in findings if one.severity == "leak"] == leaks


def test_imbalance():
    [finding] = found("imbalance", noise(40, ("no", "no", "no", "yes")), {})
    assert "no 30, yes 10. Always answering 'no' scores 75%" in finding.message
    assert audit(noise(40), {}) == []


@pytest.mark.parametrize("cases", [noise(8), noise(30, ("",)), noise(30, WORDS)], ids=len)
def test_what_cannot_be_checked_is_said(cases):
    assert found("not_checked", cases, {})


LEAKS = {
    "'refunded' in text": (
        ("no", "yes"),
        lambda text, label, n: text + " Refunded" * (label == "yes"),
    ),
    "'退": (("no", "yes"), lambda text, label, n: f"{text} 请{'退' * (label == 'yes')}款"),
    "a length": (("no", "yes"), lambda text, label, n: text + " " * 99 * (label == "yes")),
    "a phrase for each label": (tuple("pqrs"), lambda text, label, n: f"{text} {label}"),
    "near the start": (
        ("no", "yes"),
        lambda text, label, n: f"{label} {'pad ' * 130}{text} yes pad no pad",
    ),
    "'rare' in text": (
        ("no",) * 9 + ("yes",),
        lambda text, label, n: text + " rare" * (label == "yes"),
    ),
}


@pytest.mark.parametrize("rule", LEAKS, ids=ascii)
def test_a_near_perfect_shortcut_is_a_leak(rule):
    labels, edit = LEAKS[rule]
    findings = find_shortcuts(noise(100, labels, edit=edit), {})
    assert [one for one in findings if one.severity == "leak" and one.details["accuracy"] == 1]
    assert [one for one in findings if one.severity == "leak" and rule in one.message]


def test_a_weak_shortcut_is_a_note():
    cases = noise(
        400, edit=lambda text, label, n: text + " hm" * ((label == "yes") != (n % 5 == 0))
    )
    best = find_shortcuts(cases, {})[0]
    assert (best.severity, best.details["held_out"]) == ("note", 200)
    assert best.details["rule"] == "'hm' in text means 'yes'"


@pytest.mark.parametrize(("every", "severity"), [(4, "note"), (1000, "leak")])
def test_the_longer_answer_wins(every, severity):
    cases = []
    for n in range(200):
        label, size = "ab"[n // 4 % 2], 10 + n
        first_is_longer = (label == "a") != (n % every == 0)
        cases.append(
            pair("train", str(n), "x" * size, "y" * (size + 1 - 2 * first_is_longer), label)
        )
    [finding] = find_shortcuts(cases, SIDES)
    assert (finding.details["rule"], finding.severity) == ("the longer answer wins", severity)


def test_copies_and_clusters_are_not_held_out_evidence():
    def topic(text, label, n):
        return f"{text} topic{n % 6}"

    assert not found(
        "shortcut", [replace(case, id=str(n)) for n, case in enumerate(noise(20) * 9)], {}
    )
    cases = noise(120, edit=topic)
    assert find_shortcuts(cases, {})
    clustered = [replace(case, cluster=str(n % 6)) for n, case in enumerate(cases)]
    assert not found("shortcut", clustered, {})


def test_the_exact_test_agrees_with_scipy():
    from scipy.stats import hypergeom

    for hits, drawn, marked, total in [(0, 3, 0, 9), (25, 25, 25, 50), (530, 1000, 990, 2000)]:
        expected = hypergeom.sf(hits - 1, total, marked, drawn)
        assert at_least(hits, drawn, marked, total) == pytest.approx(expected, rel=1e-9, abs=0)


def alarms_on_shuffled_labels(cases, sides, shuffles):
    """How many shuffles gave any shortcut, and how many gave a leak."""
    severities = []
    for seed in range(shuffles):
        labels = random.Random(seed).sample([case.label for case in cases], len(cases))
        shuffled = [replace(case, label=label) for case, label in zip(cases, labels, strict=True)]
        severities.append({finding.severity for finding in find_shortcuts(shuffled, sides)})
    return sum(map(bool, severities)), sum("leak" in found for found in severities)


def test_shuffled_labels_rarely_raise_an_alarm():
    alarms, leaks = alarms_on_shuffled_labels(noise(60), {}, 100)
    assert (alarms <= 5, leaks) == (True, 0)


@pytest.mark.manual
@pytest.mark.parametrize(
    ("domain", "label", "inputs", "shuffles"),
    [
        ("search_arena", "winner", {"model_a": "messages_a", "model_b": "messages_b"}, 200),
        ("paper_review", "outcome", {"": "paper_text"}, 40),
    ],
)
def test_false_alarms_on_the_reference_data(reference_data, domain, label, inputs, shuffles):
    cases = [
        Row(split="", id="", inputs={name: row[name] for name in inputs.values()}, label=row[label])
        for file in sorted((reference_data / domain).glob("dataset_filtered_100_*.csv"))
        for row in read_table(file).rows
    ]
    alarms, leaks = alarms_on_shuffled_labels(cases, inputs if len(inputs) == 2 else {}, shuffles)
    print(f"{domain}: {alarms} alarms and {leaks} leaks in {shuffles} shuffles")
    assert (alarms <= 0.05 * shuffles + 2 * (0.05 * shuffles) ** 0.5, leaks) == (True, 0)
