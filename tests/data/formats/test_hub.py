"""Dataset folders, and hub datasets from a loopback server that speaks the hub's protocol."""

import hashlib
import io
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pytest_arena.core.errors import ArenaError
from pytest_arena.data.formats.values import cell_text
from pytest_arena.data.tables import read_table

COMMIT = "a" * 40
FILES = {"train.csv": b"id,label\n007,NA\n7,a\0b\n", "test.csv": b"id,label\n9,None\n"}
TRAIN = [{"id": "007", "label": "NA"}, {"id": "7", "label": "a\0b"}]


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    """`datasets`, with caches of its own, and able to reach this machine alone."""
    import datasets
    from huggingface_hub import constants

    resolve, strays = socket.getaddrinfo, []

    def only_loopback(host, *args, **kwargs):
        if host != "127.0.0.1":
            strays.append(host)
            raise OSError(host)
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache/hub"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache/datasets")
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    monkeypatch.setattr(datasets.config, "USE_PARQUET_EXPORT", False)
    monkeypatch.chdir(tmp_path)
    yield datasets
    assert not strays


@pytest.fixture
def aim(datasets, monkeypatch):
    """Do what HF_ENDPOINT does when the libraries are imported."""
    from huggingface_hub import constants

    def at(port):
        endpoint = f"http://127.0.0.1:{port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(datasets.config, "HF_ENDPOINT", endpoint)

    return at


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path, files = unquote(urlsplit(self.path).path), self.server.files
        self.server.asked.append(path)
        listing = [
            {"type": "file", "path": name, "size": len(content), "oid": COMMIT}
            for name, content in files.items()
        ]
        name = path.rpartition("/")[2]
        if "/acme/tickets" not in path:
            self.reply(404, b"", error="RepoNotFound")
        elif "/revision/" in path and name not in ("main", "v1", COMMIT):
            self.reply(404, b"", error="RevisionNotFound")
        elif "/resolve/" in path and name in self.server.gated:
            self.reply(self.server.refusal, b"", error="GatedRepo")
        elif "/resolve/" in path and name in files:
            self.reply(200, files[name])
        elif "/resolve/" in path or ("/tree/" in path and name != COMMIT):
            self.reply(404, b"", error="EntryNotFound")
        elif "/tree/" in path:
            self.reply(200, json.dumps(listing).encode())
        elif "/paths-info/" in path:
            asked = unquote(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.reply(200, json.dumps([one for one in listing if one["path"] in asked]).encode())
        else:
            self.reply(200, json.dumps({"id": "acme/tickets", "sha": COMMIT}).encode())

    do_HEAD = do_POST = do_GET  # noqa: N815

    def reply(self, status, body, error=""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("X-Error-Code", error)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(aim):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.asked, server.gated = dict(FILES), [], ()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        aim(server.server_port)
        yield server
        server.shutdown()


def folder_of(files):
    for name, content in files.items():
        (path := Path("set", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return "set"


def test_a_hub_dataset_keeps_its_cells_and_only_the_named_split_is_fetched(hub):
    table = read_table("acme/tickets", columns=["id"], split="train")
    assert (table.rows, table.place(1)) == (TRAIN, "acme/tickets/train.csv, line 3")
    assert not [path for path in hub.asked if path.endswith("test.csv")]
    with pytest.raises(ArenaError, match="has the splits train, test"):
        read_table("hf:acme/tickets")


def test_a_hub_dataset_with_several_configurations(hub):
    configs = [{"config_name": name, "data_files": f"{name}.csv"} for name in ("train", "test")]
    hub.files["README.md"] = f"---\nconfigs: {json.dumps(configs)}\n---\n".encode()
    with pytest.raises(ArenaError, match="name one as acme/tickets:NAME"):
        read_table("acme/tickets")
    assert read_table("acme/tickets:test").rows == [{"id": "9", "label": "None"}]


def test_an_unknown_hub_id_is_asked_for_once(hub):
    with pytest.raises(
        ArenaError, match=r"no local file or folder, and the hub .* no such dataset"
    ):
        read_table("acme/other")
    assert hub.asked == ["/api/datasets/acme/other"]


@pytest.mark.parametrize("status", [401, 403])
@pytest.mark.parametrize("gated", [["test.csv"], ["README.md", "test.csv"]])
@pytest.mark.parametrize("source", ["hf:acme/tickets", "hf://datasets/acme/tickets/test.csv"])
def test_a_gated_dataset_is_named(hub, source, gated, status):
    hub.files["README.md"], hub.gated, hub.refusal = b"Tickets.", gated, status
    with pytest.raises(ArenaError, match=r"is gated.*/datasets/acme/tickets, and set HF_TOKEN"):
        read_table(source, split="test")


@pytest.mark.parametrize(
    "source",
    [
        "acme/tickets@v1",
        "hf:acme/tickets@v1:default",
        "hf://datasets/acme/tickets@v1/test.csv",
        "hf://datasets/acme/tickets/test.csv",
    ],
)
def test_a_revision_and_a_single_file(hub, source):
    assert read_table(source, split="test").rows == [{"id": "9", "label": "None"}]
    assert any("/resolve/v1/" in path for path in hub.asked) == ("@" in source)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("acme/tickets@v2", "has no revision 'v2'"),
        ("hf:acme/tick ets", "no hub dataset can have such a name"),
        ("hf:acme/tickets@", "names no hub dataset"),
        ("hf:acme/tickets:other", "name one as acme/tickets:NAME"),
        ("hf://datasets/acme/tickets/other.csv", "other.csv.*Check its page"),
    ],
)
def test_a_wrong_address_is_not_blamed_on_the_network(hub, source, said):
    with pytest.raises(ArenaError, match=said):
        read_table(source)


def test_no_network(aim):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        aim(closed.getsockname()[1])
        with pytest.raises(ArenaError, match=r"cannot be reached .* Check the network"):
            read_table("acme/tickets")


def test_offline_mode_asks_nothing(hub, datasets, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    with pytest.raises(ArenaError, match="Unset HF_HUB_OFFLINE"):
        read_table("acme/tickets")
    assert hub.asked == []


def test_a_folder_of_data_files_keeps_its_cells():
    folder = folder_of(FILES)
    assert read_table(folder, split="train").rows == TRAIN
    with pytest.raises(ArenaError, match=r"no split 'val'\. Choose from train, test"):
        read_table(folder, split="val")


def test_files_named_after_no_split_are_one_table():
    table = read_table(
        folder_of({"a.csv": FILES["train.csv"], "b.csv": b"label,id\nx,1"}), split="test"
    )
    assert table.rows == [*TRAIN, {"id": "1", "label": "x"}]
    assert table.place(2) == "set/b.csv, line 2"


def test_json_files_may_differ_in_keys_that_are_not_used():
    folder = folder_of({"a.json": b'{"id": 1, "by": "x"}', "b.json": b'{"id": 2, "note": "y"}'})
    assert read_table(folder, columns=["id"]).rows == [
        {"id": "1", "by": "x", "note": ""},
        {"id": "2", "by": "", "note": "y"},
    ]
    with pytest.raises(ArenaError, match="holds different tables"):
        read_table(folder, columns=["id"], optional=["note"])


def test_training_files_never_stand_in_for_another_split():
    with pytest.raises(ArenaError, match="no split 'test'"):
        read_table(folder_of({"train.csv": FILES["train.csv"]}), split="test")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": b"id,label\n1,x", "b.csv": b"id,note\n1,x"}, "holds different tables"),
        ({"notes.xyz": b""}, "cannot be loaded.*Name a file in it"),
    ],
)
def test_a_folder_that_is_no_dataset(files, message):
    with pytest.raises(ArenaError, match=message):
        read_table(folder_of(files))


def test_other_formats_go_through_datasets():
    assert read_table(folder_of({"a.txt": b"one\ntwo\n"})).rows == [
        {"text": "one"},
        {"text": "two"},
    ]


def test_saved_datasets_give_the_names_of_their_classes(datasets):
    features = datasets.Features(
        {"id": datasets.Value("string"), "label": datasets.ClassLabel(names=["no", "yes"])}
    )
    data = datasets.Dataset.from_dict({"id": ["007", "NA"], "label": [1, -1]}, features)
    rows = [{"id": "007", "label": "yes"}, {"id": "NA", "label": ""}]
    data.save_to_disk("one")
    datasets.DatasetDict(train=data.select([0]), validation=data).save_to_disk("two")
    data.to_parquet("three/test-00000-of-00001.parquet")
    assert read_table("one", split="test").rows == rows
    assert read_table("two", split="val").rows == rows
    assert read_table("three").rows == rows
    assert read_table("three/test-00000-of-00001.parquet").rows == rows


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def card(file, features=None, **keys):
    config = {"config_name": "default", "data_files": [{"split": "test", "path": file}], **keys}
    about = {"dataset_info": {"features": features}} if features else {}
    return f"---\n{json.dumps({'configs': [config], **about})}\n---\n".encode()


def labelled(*names, kind="dtype"):
    classes = {"class_label": {"names": dict(enumerate(names))}}
    return [{"name": "q", "dtype": "string"}, {"name": "label", kind: classes}]


MOODS, STARS = labelled("neg", "pos"), labelled("1", "2", "3")
TWO = parquet(q=["a", "b"], label=[1, 0], lang=["en", "fr"])
CARDS = [
    ("t.csv", b"q,label\na,1\nb,0\nc,-1", {"features": MOODS}),
    ("t.csv", b"q,label\na,pos\nb,neg", {"features": MOODS}),
    ("t.csv", b"q,label\na,1\nb,2", {"features": STARS}),
    ("t.csv", b"q;label\na,b;1\nc,d;0", {"features": MOODS, "sep": ";"}),
    ("t.csv", b"q^label\na,b^x", {"delimiter": "^"}),
    ("t.csv", b"a,x\nb,y", {"column_names": ["q", "label"]}),
    ("t.csv", b"old,names\na,x", {"names": ["q", "label"], "header": 0}),
    ("t.csv", b"a,x\nb,y", {"header": None}),
    ("t.csv", b"x,y\nq,label\na,x\n#b,y\nc,z\nd,w", {"skiprows": 1, "comment": "#", "nrows": 2}),
    ("t.csv", b"q,label,more\n'a,b',?,c\nd,e,f", {"quotechar": "'", "na_values": ["?"]}),
    ("t.csv", b"q,label,more\na,b,c", {"usecols": ["q", "label"]}),
    ("t.csv", b"q;label\na;1,5", {"sep": ";", "decimal": ","}),
    ("t.csv", "q,label\nда,x".encode("cp1251"), {"encoding": "cp1251"}),  # noqa: RUF001
    ("t.tsv", b'q\tlabel\n"a"\tx\n"b\ty"', {"quoting": 3}),
    ("t.jsonl", b'{"q": "a", "label": 1}\n{"q": "b", "label": null}', {"features": MOODS}),
    ("t.jsonl", b'{"q": "a", "label": 1}', {"features": STARS}),
    ("t.jsonl", b'{"q": "a", "label": "1"}', {"features": STARS}),
    ("t.jsonl", b'{"q": "a", "label": [1, 0]}', {"features": labelled("x", "y", kind="sequence")}),
    ("t.jsonl", '{"q": "да"}'.encode("cp1251"), {"encoding": "cp1251"}),
    ("t.json", b'["a", "b"]', {}),
    ("t.json", b'{"old": [{"q": "a"}], "new": [{"q": "b"}], "v": 1}', {"field": "new"}),
    ("t.json", b'{"new": {"q": ["a", "b"], "label": [1, 0]}}', {"field": "new", "features": MOODS}),
    ("t.parquet", TWO, {"filters": [["lang", "==", "fr"]]}),
    ("t.parquet", TWO, {"columns": ["q", "label"]}),
    ("t.parquet", TWO, {"columns": ["q"], "filters": [["lang", "in", ["en"]]]}),
    ("t.parquet", parquet(q=["a"], label=[[1]]), {"features": labelled("x", "y", kind="sequence")}),
]


def as_datasets_gives(data):
    def text(value, feature):
        classes = getattr(feature, "feature", feature)
        if value is None or not hasattr(classes, "int2str"):
            return cell_text(value)
        return "" if value == -1 else cell_text(classes.int2str(value))

    return [{key: text(row[key], data.features[key]) for key in row} for row in data]


@pytest.mark.parametrize(
    ("name", "content", "keys"), CARDS, ids=[" ".join([name, *keys]) for name, _, keys in CARDS]
)
def test_a_card_gives_the_rows_that_datasets_gives(datasets, name, content, keys):
    folder = folder_of({name: content, "README.md": card(name, **keys)})
    expected = as_datasets_gives(datasets.load_dataset(folder, split="test"))
    assert read_table(folder, split="test").rows == expected != []


def test_features_that_the_builder_is_told_make_a_name_of_a_number(datasets):
    config = {"config_name": "default", "data_files": "t.csv", "features": STARS}
    about = f"---\n{json.dumps({'configs': [config]})}\n---\n".encode()
    folder = folder_of({"t.csv": b"q,label\na,1\nb,3", "README.md": about})
    expected = as_datasets_gives(datasets.load_dataset(folder, split="train"))
    assert (
        read_table(folder).rows == expected == [{"q": "a", "label": "1"}, {"q": "b", "label": "3"}]
    )


def test_a_card_on_the_hub_is_obeyed_and_cells_are_still_kept(hub):
    about = card("t.csv", MOODS, sep=";", names=["q", "label"])
    hub.files = {"t.csv": b"007;1\nNA;0", "README.md": about}
    assert read_table("acme/tickets", columns=["Label"]).rows == [
        {"q": "007", "Label": "pos"},
        {"q": "NA", "Label": "neg"},
    ]


@pytest.mark.parametrize(
    ("name", "content", "keys", "said"),
    [
        ("t.csv", b"q,label\na,1\nb,3", {"features": STARS}, "line 3: there is no class 3"),
        ("t.json", b'{"old": [{"q": "a"}]}', {"field": "new"}, "puts the rows under 'new'"),
        ("t.csv", b"q;label\na;b\nc;d;e", {"sep": ";"}, "does not fit the dataset's card"),
    ],
)
def test_files_that_do_not_fit_their_card(name, content, keys, said):
    with pytest.raises(ArenaError, match=said):
        read_table(folder_of({name: content, "README.md": card(name, **keys)}))


@pytest.mark.parametrize("content", [b"007^x", b"Q^Label\n007^x"])
def test_the_suite_names_the_columns_of_a_file_that_the_card_lays_out(content):
    folder = folder_of({"t.csv": content, "README.md": card("t.csv", sep="^")})
    assert read_table(folder, header=["q", "label"]).rows == [{"q": "007", "label": "x"}]
    with pytest.raises(ArenaError, match="has 2 cells, but `columns` names 1"):
        read_table(folder, header=["q"])


def test_classes_within_lists_and_objects_are_named(datasets):
    kind = datasets.ClassLabel(names=["no", "yes"])
    features = datasets.Features({"spans": [{"at": datasets.Value("int8"), "kind": kind}]})
    data = datasets.Dataset.from_dict({"spans": [[{"at": 0, "kind": 1}]]}, features)
    data.save_to_disk("saved")
    data.to_parquet("t.parquet")
    rows = [{"spans": '[{"at": 0, "kind": "yes"}]'}]
    assert read_table("saved").rows == read_table("t.parquet").rows == rows


def test_a_missing_pillow_is_named(datasets, monkeypatch):
    monkeypatch.setattr(datasets.config, "PIL_AVAILABLE", False)
    with pytest.raises(ArenaError, match=r"Pillow.*Install that package"):
        read_table(folder_of({"cat/1.png": b"", "dog/1.png": b""}))
