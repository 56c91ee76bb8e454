import csv
import json
import threading
from collections import Counter
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from pytest_arena.core.errors import ArenaError
from pytest_arena.data.tables import read_table
from pytest_arena.domains.imo_grading import ImoGrading
from pytest_arena.domains.imo_proof import ImoProof
from pytest_arena.domains.paper_review import PaperReview
from pytest_arena.domains.search_arena import SearchArena
from pytest_arena.domains.tabular import TableSettings

SPLITS = ("train", "val", "test")
FOLDER = Path("data/search_arena")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def serve(monkeypatch):
    """`serve(body)` gives the URL of a loopback server that answers with it."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    reply = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(reply["status"])
            self.send_header("Content-Length", str(len(reply["body"]) + reply["withheld"]))
            self.end_headers()
            self.wfile.write(reply["body"])

        def log_message(self, *args):
            pass

    def answer_with(body, status=200, withheld=0):
        reply.update(body=body, status=status, withheld=withheld)
        return f"http://127.0.0.1:{server.server_port}/table.csv"

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield answer_with
        server.shutdown()


def talk(answer):
    return [{"role": "user", "content": "why?"}, {"role": "assistant", "content": answer}]


def pair(number, **changes):
    return {
        "question_id": number,
        "winner": ("model_a", "model_b")[number % 2],
        "language": "English",
        "messages_a": talk(f"one {number}"),
        "messages_b": talk(f"other {number}"),
    } | changes


def papers():
    outcomes = ["Accept", "Reject", "Reject"] * 150
    return [
        {"question_id": f"-p{n}", "paper_text": f"=paper\0\r\n{n}", "outcome": outcome}
        for n, outcome in enumerate(outcomes)
    ]


def table(path, rows):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def samples(cls, **settings):
    return cls(TableSettings(**settings)).samples()


def snapshot(folder=FOLDER):
    return {file.name: file.is_file() and file.read_bytes() for file in folder.iterdir()}


def test_drops_ties_other_languages_and_every_kind_of_repeat(arena):
    unwanted = [
        pair(1000, winner="tie"),
        pair(1001, winner="tie (bothbad)"),
        pair(1002, language="German"),
        pair(1003, winner=""),
        pair(1004, question_id=5),
        pair(0, question_id=1005),
        pair(1006, messages_a=talk("other 1"), messages_b=talk("one 1")),
        pair(2, question_id=1007, messages_a=talk(" one\n\t2\xa0")),
        pair(3, question_id=1008, messages_a=json.dumps(talk("one 3"))),
    ]
    source = table("raw.csv", [*map(pair, range(300)), *unwanted])
    result = arena("curate", "search_arena", "--source", source)
    assert result.exit_code == 0
    assert result.stdout.startswith(
        "Kept 300 of 309 rows; dropped 2 tied, 1 not in English, 1 with no usable label, "
        "1 with an empty or repeated id, 4 repeating an earlier row.\n"
    )
    assert "Filtering 309 rows" in result.stderr
    listed = json.loads((FOLDER / "dataset_filtered_100_ids.json").read_text())
    assert listed == {s: [x.id for x in samples(SearchArena, split=s)] for s in SPLITS}
    assert sorted(int(i) for ids in listed.values() for i in ids) == list(range(300))
    assert Counter(s.label for s in samples(SearchArena)[:10]) == {"model_a": 5, "model_b": 5}

    assert len(read_table(FOLDER / "dataset.csv").rows) == 309
    with pytest.raises(ArenaError, match=r"is 'tie'.*--arena-subset _filtered"):
        samples(SearchArena, subset="")
    assert len(samples(SearchArena, subset="_filtered")) == 300


def test_the_models_names_are_kept_for_ranking_but_reach_no_agent_and_no_draw(arena):
    rows = [*map(pair, range(300)), pair(300, winner="tie"), pair(301, winner="both_bad")]
    arena("curate", "search_arena", "--source", table("bare.csv", rows))
    without_names = [(sample.id, sample.inputs) for sample in samples(SearchArena)]

    named = [row | {"model_a": "sonar", "model_b": "gemini"} for row in rows]
    assert "2 tied" in arena("curate", "search_arena", "--source", table("named.csv", named)).stdout
    assert [(sample.id, sample.inputs) for sample in samples(SearchArena)] == without_names
    for name, votes in (("dataset.csv", 302), ("dataset_filtered_100_val.csv", 100)):
        found = json.loads(arena("rank", "--battles", FOLDER / name, "--json").stdout)
        assert {row["name"]: row["votes"] for row in found["leaderboard"]} == {
            "sonar": votes,
            "gemini": votes,
        }


def test_both_hub_layouts_load_through_datasets(arena, monkeypatch, tmp_path):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")

    def newer(number, languages=("English",), **changes):
        row = pair(number, languages=list(languages), **changes)
        return {key: row[key] for key in row if key not in ("question_id", "language")}

    layouts = {
        "7k": [*map(pair, range(300)), pair(300, language="Polish"), pair(301, winner="tie")],
        "24k": [*map(newer, range(300)), newer(300, ["English", "Thai"]), newer(301, winner=None)],
    }
    for name, rows in layouts.items():
        datasets.Dataset.from_list(rows).to_parquet(f"{name}/data/test-00000-of-00001.parquet")
        datasets.Dataset.from_list(rows[:5]).to_parquet(f"{name}/data/train-00000-of-00001.parquet")
        monkeypatch.setattr(SearchArena, "origin", replace(SearchArena.origin, address=name))
        assert "Kept 300 of 302 rows" in arena("curate", "search_arena").stdout
        found = [sample for split in SPLITS for sample in samples(SearchArena, split=split)]
        answers = {json.loads(sample.inputs["messages_a"])[1]["content"] for sample in found}
        assert answers == {f"one {number}" for number in range(300)}

    datasets.DatasetDict(train=datasets.Dataset.from_list(layouts["7k"])).save_to_disk("copy")
    assert "Kept 300 of 302 rows" in arena("curate", "search_arena", "--source", "copy").stdout


def test_a_seed_or_an_ids_file_gives_the_same_files_again(arena):
    source = table("raw.csv", list(map(pair, range(400))))

    def curate(name, *flags):
        arena("curate", "search_arena", "--source", source, "--data_dir", name, *flags)
        return snapshot(Path(name, "search_arena"))

    first = curate("first", "--seed", 3)
    assert curate("again", "--seed", 3) == first
    assert curate("listed", "--ids", "first/search_arena/dataset_filtered_100_ids.json") == first
    assert curate("other") != first


def test_listed_ids_are_kept_in_order_with_a_warning_for_repeats(arena):
    source = table("raw.csv", [*map(pair, range(4)), pair(0, question_id=4)])
    Path("ids.json").write_text('{"test": [4], "val": [2], "train": [3, 0, 1]}')
    result = arena("curate", "search_arena", "--source", source, "--ids", "ids.json")
    assert [sample.id for sample in samples(SearchArena)] == ["3", "0", "1"]
    assert [sample.id for sample in samples(SearchArena, split="test")] == ["4"]
    assert "repeat the question of another: 4." in result.stdout


def test_a_source_that_lies_in_the_data_folder_is_not_rewritten(arena):
    source = table(FOLDER / "dataset.csv", list(map(pair, range(300))))
    before = source.read_bytes()
    assert arena("curate", "search_arena", "--source", FOLDER).exit_code == 0
    assert source.read_bytes() == before
    assert len(samples(SearchArena)) == 100


def test_every_failure_names_its_cause_and_leaves_the_earlier_files(arena, serve):
    source = table("raw.csv", list(map(pair, range(300))))
    arena("curate", "search_arena", "--source", source)
    (FOLDER / "dataset_filtered_100_val.csv").unlink()
    (FOLDER / "dataset_filtered_100_val.csv").mkdir()
    before = snapshot()

    def refused(source, *flags):
        result = arena("curate", "search_arena", "--source", source, "--seed", 1, *flags)
        assert (result.exit_code, result.stdout, snapshot()) == (2, "", before)
        return result.stderr

    Path("ids.json").write_text('{"train": [1], "val": [2], "test": [777]}')
    assert "150 model_a and 149 model_b" in refused(table("few.csv", list(map(pair, range(299)))))
    assert "messages_a" in refused(table("papers.csv", papers()))
    assert "nowhere.csv" in refused("./nowhere.csv")
    assert "no usable row for 1 listed id: 777" in refused(source, "--ids", "ids.json")
    assert "folder is in the way" in refused(source)
    assert "404" in refused(serve(b"", status=404))
    assert "without sending complete" in refused(serve(source.read_bytes(), withheld=9))
    url = serve(b"<html>Sign in</html>")
    assert f"Error: {url}" in refused(url)


def test_paper_review_downloads_every_character_and_states_its_licence(arena, serve, monkeypatch):
    rows = papers()
    url = serve(table("raw.csv", rows).read_bytes())
    monkeypatch.setattr(PaperReview, "origin", replace(PaperReview.origin, address=url, blob=None))
    result = arena("curate", "paper_review")
    assert f"Downloading {url}" in result.stderr
    assert "CC BY-NC-SA" in result.stdout
    texts = {row["question_id"]: row["paper_text"] for row in rows}
    train = samples(PaperReview)
    assert Counter(sample.label for sample in train) == {"Accept": 50, "Reject": 50}
    assert all(sample.inputs == {"paper_text": texts[sample.id]} for sample in train)


def test_imo_grading_is_stratified_and_found_in_a_checkout(arena):
    marks = [(0, "Incorrect")] * 5 + [(7, "Correct")] * 3 + [(1, "Partial"), (6.0, "Almost")]
    shared = {"Problem": "p", "Solution": "s", "Grading guidelines": "g"}
    rows = [
        {"Grading ID": n, **shared, "Response": n, "Points": points, "Reward": reward}
        for n, (points, reward) in enumerate([*marks, (3, "Partial")] * 40)
    ]
    table("superhuman/imobench/gradingbench.csv", rows)
    result = arena("curate", "imo_grading", "--source", "superhuman")
    assert "dropped 40 not given 0, 1, 6 or 7 points" in result.stdout
    for split in SPLITS:
        found = Counter(sample.label for sample in samples(ImoGrading, split=split))
        assert found == {"Incorrect": 50, "Correct": 30, "Partial": 10, "Almost": 10}


def test_a_download_must_be_the_published_file(arena, serve, monkeypatch, reference_data):
    published = (reference_data / "imo/proofbench.csv").read_bytes()
    url = serve(published.replace(b"integer", b"INTEGER"))
    monkeypatch.setattr(ImoProof, "origin", replace(ImoProof.origin, address=url))
    assert "is not the published file" in arena("curate", "imo_proof").stderr
    assert not Path("data").exists()
    serve(published)
    assert "has 60 problems" in arena("curate", "imo_proof").stdout
    assert samples(ImoProof) == samples(ImoProof, data_dir=reference_data)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["search_arna"], "Did you mean 'search_arena'?"),
        (["imo_proof", "--source", "raw.csv", "--ids", "ids.json"], "no splits to rebuild"),
    ],
)
def test_bad_requests(arena, args, message):
    result = arena("curate", *args)
    assert result.exit_code == 2
    assert message in result.stderr
