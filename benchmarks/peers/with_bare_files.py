"""The floor of `evaluate()`: it reads the table, takes a run's digests and writes its three files.

It checks nothing, times nothing, and has no threads, limits or statistics. It borrows only the
function that splits the table, since the `csv` module is slower.
"""

import hashlib
import os
from pathlib import Path

from msgspec.json import encode
from picker import agent

from pytest_arena.data.formats.csv_rows import tidy_rows


def digest(*texts):
    return hashlib.sha256(b"\0".join(map(str.encode, texts))).hexdigest()


def quoted(cell):
    return b'"%b"' % cell.encode().replace(b'"', b'""')


def in_ascii(event):
    """As the journal's format requires."""
    if (line := encode(event)).isascii():
        return line
    from pydantic_core import to_json

    return to_json(event, ensure_ascii=True)


with (path := Path(os.environ["DATASET"])).open("rb") as table:
    hashlib.file_digest(table, "sha256")
with path.open(newline="\n", encoding="utf-8") as table:
    _, *rows = tidy_rows(table, [], ",")
(folder := Path("outputs")).mkdir()
scores = []
with (
    (folder / "journal.jsonl").open("wb") as journal,
    (folder / "predictions.csv").open("wb") as predictions,
    (folder / "details.js").open("wb") as page,
):
    for key, first, second, label in rows:
        inputs = {"messages_a": first, "messages_b": second}
        line = in_ascii({"id": key, "fingerprint": digest(label, first, second), "row": inputs})
        answer = {"key": digest("", first, second), "output": agent(inputs)}
        scores.append(answer["output"] == label)
        journal.writelines((line, b"\n", encode(answer), b"\n"))
        predictions.write(b",".join(map(quoted, [key, first, second, answer["output"]])) + b"\n")
        page.write(encode([inputs, answer["output"], scores[-1]]))
print("score", sum(scores) / len(scores))
