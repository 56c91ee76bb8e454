import json
from pathlib import Path

import pytest

from pytest_arena.data.csv_writer import write_csv

COLUMNS = ["question_id", "messages_a", "messages_b", "winner"]


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(subset, *rows):
    records = [dict(zip(COLUMNS, row, strict=True)) for row in rows]
    write_csv(Path(f"data/search_arena/dataset{subset}.csv"), COLUMNS, records)


@pytest.mark.slow
def test_it_finds_the_leak_in_the_reference_papers(arena, reference_data):
    result = arena("audit", "paper_review", "--data-dir", reference_data, "--json")
    leaks = [one for one in json.loads(result.stdout)["findings"] if one["severity"] == "leak"]
    assert result.exit_code == 1
    assert "'anonymous authors' in paper_text means 'reject'" in [
        x["details"]["rule"] for x in leaks
    ]


def test_it_finds_no_leak_in_the_reference_preferences(arena, reference_data):
    result = arena("audit", "search_arena", "--data_dir", reference_data)
    assert (result.exit_code, result.stdout.count("100 rows")) == (0, 3)
    assert "note  A weak shortcut: the longer answer wins" in result.stdout
    assert result.stdout.endswith("No leak found.\n")


def test_a_swapped_pair_in_whichever_splits_exist(arena):
    save("_filtered_100_train", ["1\x1b", "x", "y", "model_a"])
    save("_filtered_100_test", ["2", "y", "x", "Model_B"])
    result = arena("audit", "search_arena")
    assert result.exit_code == 1
    assert r"train 1\x1b and test 2 (sides swapped)" in " ".join(result.stdout.split())

    report = json.loads(arena("audit", "search_arena", "--json").stdout)
    assert (report["format_version"], report["domain"], report["leak"]) == (1, "search_arena", True)
    assert report["splits"]["test"] == {
        "path": "data/search_arena/dataset_filtered_100_test.csv",
        "rows": 1,
    }
    assert report["findings"][0]["kind"] == "shared_content"


def test_with_no_splits_it_audits_the_whole_table(arena):
    save("", ["1", "x", "y", "model_a"], ["2", "x", "y", "model_b"])
    result = arena("audit", "search_arena")
    assert result.exit_code == 0
    assert "conflicting labels" in result.stdout
    assert "No leak found in what could be checked." in result.stdout


def test_with_no_data_it_says_that_it_audits_the_demo(arena):
    result = arena("audit", "search_arena", "--json")
    assert list(json.loads(result.stdout)["splits"]) == ["demo"]
    assert "arena curate search_arena" in result.stderr


def test_a_suite_file(arena, project):
    project.quiz(size=40)  # each question holds its answer
    result = arena("audit", project.path / "evalsuites/quiz.yaml")
    assert result.exit_code == 1
    assert "LEAK  A near-perfect shortcut: 'yes' in text means 'yes'" in result.stdout


def findings(arena, name="own"):
    result = arena("audit", name, "--json")
    found = json.loads(result.stdout)["findings"]
    assert result.exit_code == any(one["severity"] == "leak" for one in found)
    return {f"{one['severity']} {one['kind']}": one["message"] for one in reversed(found)}


def own_suite(project, rows, keys="scorers: exact"):
    project.write("rows.json", json.dumps(rows))
    project.write("own.arena.yaml", f"dataset: rows.json\n{keys}")


TELLING = [{"text": f"{n} {word}", "label": word} for n, word in enumerate(["yes", "nay"] * 20)]


def test_a_suite_is_found_by_name_wherever_pytest_would_find_it(arena, project):
    project.write("rows.json", json.dumps(TELLING))
    suite = f"dataset: {project.path / 'rows.json'}\nscorers: exact"
    for place in ("a/b/one.arena.yml", "a/evalsuites/two.yaml", "c/two.arena.yaml", "a/one.yaml"):
        project.write(place, suite)
    project.write(".hidden/one.arena.yaml", suite)
    project.write("env/pyvenv.cfg", "")
    project.write("env/lib/one.arena.yaml", suite)
    assert "leak shortcut" in findings(arena, "one")
    assert "a/evalsuites/two.yaml, c/two.arena.yaml. Name one" in arena("audit", "two").stderr
    assert "The suites here are one, two." in arena("audit", "three").stderr


@pytest.mark.parametrize(
    ("label", "why"),
    [
        (lambda n: None, "there are no labels"),
        (lambda n: ["yes" if n % 4 else "no", "perhaps"], "lists of accepted answers"),
        (lambda n: f"The office is {'open' if n % 4 else 'shut'} on that day.", "free text"),
        (lambda n: n if n < 12 else 0, "hardly repeat"),
    ],
)
def test_labels_that_are_no_classes_are_named_as_not_checked(arena, project, label, why):
    rows = [{"text": f"{n} {label(n)}", "label": label(n)} for n in range(40)]
    own_suite(project, rows, "scorers: {brief: {type: length, max_words: 9}}")
    [(kind, message)] = findings(arena).items()
    assert (kind, why in message) == ("note not_checked", True)


def test_repeated_rows_are_one_case_and_make_no_classes(arena, project):
    own_suite(project, [{"text": f"{n} + 1", "label": n + 1} for n in [*range(30)] * 3 + [0] * 9])
    found = findings(arena)
    assert set(found) == {"note duplicates", "note not_checked"}
    assert "count as one case" in found["note duplicates"]


def test_a_scorers_own_label_is_audited(arena, project):
    rows = [{"text": row["text"], "gold": [row["label"]]} for row in TELLING]
    own_suite(project, rows, "scorers: {right: {type: exact, label_column: gold}}")
    assert "'yes' in text means 'yes'" in findings(arena)["leak shortcut"]


@pytest.mark.parametrize(
    ("inputs", "kind"),
    [("", "note shortcut"), ("[text]", "leak shortcut"), ("[number]", None)],
)
def test_with_stored_answers_only_named_inputs_can_leak(arena, project, inputs, kind):
    rows = [row | {"number": n // 2 + 99, "output": row["label"]} for n, row in enumerate(TELLING)]
    keys = f"input_columns: {inputs}" if inputs else ""
    own_suite(project, rows, f"scorers: exact\nanswer_column: output\n{keys}")
    assert next((one for one in findings(arena) if "shortcut" in one), None) == kind


@pytest.mark.parametrize(
    "keys",
    [
        "dataset: bare.csv\ncolumns: [text, label]",
        "dataset: nested.json\nrows: data.qas\nlabel_column: answers[*].text",
        "dataset: load.py:rows",
    ],
)
def test_data_as_it_is_published(arena, project, keys):
    project.write("bare.csv", "".join(f"{row['text']},{row['label']}\n" for row in TELLING))
    qas = [{"text": row["text"], "answers": [{"text": row["label"]}]} for row in TELLING]
    project.write("nested.json", json.dumps({"data": [{"title": "A", "qas": qas}]}))
    project.write("load.py", f"def rows():\n    yield from {TELLING}")
    project.write("own.arena.yaml", f"{keys}\nscorers: exact")
    assert set(findings(arena)) == {"leak shortcut"}
    assert "answers" not in arena("audit", "own").stdout


def test_the_path_of_an_image_is_no_shortcut(arena, project):
    rows = [{"photo": f"{row['label']}/{row['text']}.png", **row, "text": "?"} for row in TELLING]
    own_suite(project, rows)
    assert "leak shortcut" in findings(arena)
    own_suite(project, rows, "scorers: exact\nimage_columns: [photo]")
    assert findings(arena) == {}


OWN_DOMAIN = """
from pytest_arena import Domain, Sample

class Own(Domain):
    def samples(self):
        return [{sample} for n in range(40)]

    def evaluate(self, sample, agent): ...
"""


@pytest.mark.parametrize(
    ("sample", "kinds"),
    [
        ("Sample(id=n)", {"note not_checked"}),
        ("Sample(id=n, label=int(n < 5))", {"note not_checked", "note imbalance"}),
        ("Sample(id=n, inputs={'ab'[n % 2]: [{n}, b'x']}, label=n % 2)", {"leak shortcut"}),
    ],
)
def test_a_domain_of_the_users(arena, project, sample, kinds):
    project.write("own.py", OWN_DOMAIN.format(sample=sample))
    project.write("own.arena.yaml", "domain: own.py:Own")
    assert set(findings(arena)) == set(findings(arena, "own.py:Own")) == kinds


@pytest.mark.parametrize(
    ("sample", "message"), [("1 / 0", "ZeroDivisionError"), ("{}", "must give Samples")]
)
def test_a_broken_domain_is_bad_input(arena, project, sample, message):
    project.write("own.py", OWN_DOMAIN.format(sample=sample))
    result = arena("audit", "own.py:Own")
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_of_many_weak_shortcuts_only_the_best_are_printed(arena, project):
    rows = [
        {"id": n, "label": n % 2} | dict.fromkeys("abcd", "pq"[(n % 2) ^ (n % 5 == 0)])
        for n in range(200)
    ]
    own_suite(project, rows)
    output = arena("audit", "own").stdout
    assert output.count("A weak shortcut") == 5
    assert "--json also lists 3 weaker shortcuts." in output


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["search_arena", "--data-dir", "elsewhere"], "arena curate search_arena --data-dir"),
        (["search_arena"], "no samples to audit"),
        (["serch_arena"], "Did you mean 'search_arena'?"),
        (["classification"], "name its suite file"),
        (["data/search_arena/dataset.csv"], "name its suite file"),
        (["selector_v1"], "no table to audit"),
        (["nothing.yaml"], "There is no suite file"),
    ],
)
def test_bad_input(arena, args, message):
    save("")
    result = arena("audit", *args)
    assert (result.exit_code, message in result.stderr) == (2, True)
