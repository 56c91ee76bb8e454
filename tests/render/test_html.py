"""What report.html holds. test_html_browser.py tests what it shows."""

import json
import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_arena.core.records import Record, Sample, Trial
from pytest_arena.core.roles import MAIN
from pytest_arena.core.settings import Gate, Settings
from pytest_arena.domains.base import Domain
from pytest_arena.domains.facts import Facts
from pytest_arena.domains.metrics import classification_metrics
from pytest_arena.render.html import parts
from pytest_arena.render.html.excerpts import Excerpter, exact
from pytest_arena.render.html.page import encode
from pytest_arena.render.publishing import publish
from pytest_arena.store.header import Dataset, GateRules, Staged
from pytest_arena.store.identity import header_of
from pytest_arena.store.run import Run

MARKUP = '</script><script>document.title="ran"</script><img src=x onerror="document.title=1"><!--'
HOSTILE = f"{MARKUP} \x00 \x1b[31m ]]> $data ${{script}} \u202e \ud800"


class Stored(Domain):
    """Its records are made by the test."""

    name = "stored"
    samples = evaluate = None


class Labelled(Stored):
    def summarize(self, records):
        return super().summarize(records) | classification_metrics(records)


class Game(Stored):
    facts = Facts(score_key="average_progress", scale=100.0)
    item_noun = "episode"

    def summarize(self, records):
        return super().summarize(records) | {"rooms_seen": 7}

    def highlights(self, report):
        return [f"{report['rooms_seen']} rooms were seen."]


def publish_page(folder, results, domain=Stored, **header):
    """`results` are pairs of a sample and its record, or None if it was not run."""
    domain = domain(Settings(domain="stored"))
    about = {"dataset": Dataset("data.csv", None, False), "roles": {MAIN: {"name": "agent.py"}}}
    run = Run(header_of(domain).replace(**about | header))
    for position, (sample, record) in enumerate(results):
        run.add_sample(sample, position, "")
        run.selected.add(Trial(sample.id))
        run.order.append(Trial(sample.id))
        if record:
            run.add(Trial(sample.id), record.assign(sample, Trial(sample.id)))
    publish(run, domain, folder, predictions=False)
    return folder / "report.html"


def outcomes(*names, text=""):
    return [
        (Sample(id=str(n), row={"text": text}), Record(outcome=name) if name else None)
        for n, name in enumerate(names)
    ]


def blocks(page):
    """The page's data, with the parts of its rows and details joined, wherever they lie."""
    listed = re.findall(r'json" id="([\w-]+)-data">(.*?)</script>', page.read_text("utf-8"))
    found = {name: json.loads(text) for name, text in listed}

    def read(part):
        if "block" in part:
            return found[part["block"]]
        script = (page.parent / found["parts"]["folder"] / part["file"]).read_text("utf-8")
        return json.loads(script.split("`")[1])

    kinds = ("rows", "details") if "parts" in found else ()
    return found | {k: [item for part in found["parts"][k] for item in read(part)] for k in kinds}


def tags(page):
    parser, found = HTMLParser(), []
    parser.handle_starttag = lambda tag, attributes: found.append(tag)
    parser.feed(page.read_text(encoding="utf-8"))
    return found


def hostile_page(folder, text=HOSTILE):
    sample = Sample(id=text, label=text, group=text, row={text: text, "__proto__": text})
    record = Record(
        outcome="error",
        prediction=text,
        message=text,
        output=text,
        details={text: [text], "steps": [{text: text}]},
        transcript=[{"role": text, "content": text}],
    )
    results = [(sample, record), *outcomes("passed")]
    return publish_page(folder, results, Labelled, suite=text, roles={MAIN: {"name": text}})


def test_hostile_text_adds_no_element_and_comes_back_whole(tmp_path):
    page = hostile_page(tmp_path / "hostile")
    assert tags(page) == tags(hostile_page(tmp_path / "tame", "tame"))
    assert not re.search("[\x00\x1b]", page.read_text(encoding="utf-8"))
    assert blocks(page)["details"][0]["answer"] == HOSTILE


def test_a_megabyte_in_every_field_is_kept_whole_beside_the_page(tmp_path):
    text = f"{HOSTILE} \\` {'x' * 1_000_000}"
    page = hostile_page(tmp_path, text)
    detail = blocks(page)["details"][0]
    assert page.stat().st_size < 300_000
    assert {detail[name] for name in ("id", "label", "answer", "message")} == {text}
    assert detail["details"] == {text: [text], "steps": [{text: text}]}


def test_a_small_run_is_one_file_and_lists_what_was_not_run(tmp_path):
    paper = "word " * 32_000
    found = blocks(publish_page(tmp_path, outcomes("passed", None, "wrong", text=paper)))
    assert [(row[0], row[4]) for row in found["rows"]] == [
        (2, "wrong"),
        (0, "passed"),
        (1, "not_run"),
    ]
    assert [detail["columns"] for detail in found["details"]] == [[["text", paper]]] * 3
    assert not (tmp_path / "report_files").exists()


def test_the_page_s_own_room_goes_to_each_kind_of_failure_first(tmp_path):
    results = outcomes(*["passed"] * 300, *["error"] * 600, "wrong", "invalid", text="é" * 5_000)
    page = publish_page(tmp_path, results)
    found = blocks(page)
    within = sum(part["size"] for part in found["parts"]["details"] if "block" in part)
    assert {row[4] for row in found["rows"][:3]} == {"error", "wrong", "invalid"}
    assert 300 < within < len(found["details"]) == len(found["rows"]) == 902
    assert page.stat().st_size < 1.05 * parts.ROOM


def test_an_earlier_page_s_files_go_and_the_user_s_own_stay(tmp_path, little_room):
    def files_after(size, text):
        publish_page(tmp_path, outcomes(*["wrong"] * size, text=text))
        return {path.name for path in tmp_path.glob("report_files/details*")}

    first = files_after(200, "a" * 100)
    assert first
    assert not first & files_after(200, "b" * 100)
    files_after(2, "c")
    assert not (tmp_path / "report_files").exists()
    files_after(200, "a" * 100)
    (tmp_path / "report_files/details.js").touch()
    assert files_after(2, "c") == {"details.js"}


def test_a_matrix_of_many_labels_keeps_the_common_ones_and_their_totals(tmp_path):
    labels = [*map(str, range(100)), "99", "99"]
    results = [
        (Sample(id=str(n), label=label), Record(outcome="wrong", prediction=str(n // 2)))
        for n, label in enumerate(labels)
    ]
    matrix = blocks(publish_page(tmp_path, results, Labelled))["run"]["matrix"]
    totals = {row["label"]: sum(row["cells"]) + row["other"] for row in matrix["rows"]}
    assert (len(totals), matrix["more"], totals["99"], sum(totals.values())) == (12, 88, 3, 14)


def test_a_domain_s_own_scale_groups_and_keys(tmp_path):
    results = [
        (Sample(id=str(n), group="ab"[n // 2]), Record(outcome="wrong", score=score))
        for n, score in enumerate([0, 0.3, 0.5, 1])
    ]
    run = blocks(publish_page(tmp_path, results, Game))["run"]
    assert [(row["name"], row["score"]) for row in run["groups"]["rows"]] == [("a", 15), ("b", 75)]
    assert run["scores"]["counts"] == [1, 0, 0, 1, 0, 1, 0, 0, 0, 1]
    assert (run["score"], run["own"], run["matrix"]) == (45, {"rooms_seen": 7}, None)


def test_a_familiar_key_in_another_shape_is_shown_as_it_is(tmp_path):
    own = {"confusion_matrix": [[1, 0], [0, 1]], "label_distribution": {"prediction": {"a": "?"}}}

    class Unusual(Stored):
        def summarize(self, records):
            return own

    run = blocks(publish_page(tmp_path, outcomes("passed"), Unusual))["run"]
    assert (run["own"], run["matrix"], run["distribution"]) == (own, None, None)


@pytest.mark.parametrize(
    ("last", "header", "titles"),
    [
        ("wrong", {}, []),
        (None, {}, ["incomplete"]),
        ("wrong", {"dataset": Dataset(None, None, True)}, ["demo"]),
        ("wrong", {"staged": Staged(2, 0.1)}, ["staged"]),
        ("wrong", {"changed_on_resume": ["agent's code"]}, ["mixed"]),
    ],
)
def test_what_qualifies_the_score_is_announced(tmp_path, last, header, titles):
    run = blocks(publish_page(tmp_path, outcomes("passed", last), **header))["run"]
    assert [title for title, _, _ in run["notices"]] == titles


def test_an_early_stop_is_not_called_incomplete(tmp_path):
    settings = {"rules": GateRules(early_stop=True), "gates": [Gate(name="min_score", min=0.3)]}
    page = publish_page(tmp_path, outcomes(*["passed"] * 40, *[None] * 60), **settings)
    [(title, text, _)] = blocks(page)["run"]["notices"]
    assert title == "decided"
    assert "after 40 of 100" in text


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=300),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=10), inner),
    max_leaves=15,
)


@given(VALUES)
def test_any_value_becomes_strict_json_without_markup(value):
    assert "<" not in encode(Excerpter(20)(value, 100))


@pytest.mark.parametrize(
    "value",
    [
        [None] * 50_000,
        dict.fromkeys(range(50_000), ""),
        [[["x" * 500] * 100] * 100] * 100,
        json.loads("[" * 500 + "]" * 500),
    ],
    ids=["long", "wide", "nested", "deep"],
)
def test_an_excerpt_is_bounded_whatever_the_shape(value):
    assert len(encode(Excerpter(100)(value, 1_000))) < 2_500


def test_numbers_that_a_browser_would_change_become_text():
    value = {"a": [2**53, 2**53 - 1, float("nan"), True]}
    assert exact(value) == {"a": [str(2**53), 2**53 - 1, "nan", True]}
