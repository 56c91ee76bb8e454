from pathlib import Path

import pytest

from pytest_arena.domains.polyglot.editing import files_in
from pytest_arena.domains.polyglot.exercises import read_exercise
from pytest_arena.domains.polyglot.workspace import workspace
from tests.domains.polyglot.doubling import PYTHON
from tests.domains.polyglot.harness import polyglot

RUST, CPP = ["src/lib.rs", "Cargo.toml"], ["a.cpp", "a.h"]


@pytest.mark.parametrize(
    ("reply", "names", "files"),
    [
        (
            "a.h\n```cpp\n1\n```\n### **`a.cpp`**:\n\n```\n2\n```",
            CPP,
            {"a.h": "1\n", "a.cpp": "2\n"},
        ),
        ("a.h\n```\n1\n```\nExample of using a.h:\n```\n2\n```", CPP, {"a.h": "1\n"}),
        ("```cpp a.h\n1\n```", CPP, {"a.h": "1\n"}),
        ("a.h\n```\ndraft\n```\nBetter, in a.h.\n```\n2\n```", CPP, {"a.h": "2\n"}),
        ("lib.rs\n````\n```\n1\n```\n````", RUST, {"src/lib.rs": "```\n1\n```\n"}),
        ("```rust\nthe code\n```\nUse it:\n```\nrun\n```", RUST, {"src/lib.rs": "the code\n"}),
        ("```cpp\nwhich file?\n```", CPP, {}),
        ("../data.h\n```\n1\n```", CPP, {}),
        ("src/lib.rs\n```rust\ncut off", RUST, {}),
        ("I cannot.", RUST, {}),
    ],
)
def test_files_are_found_in_a_reply(reply, names, files):
    assert files_in(reply, names, (".rs", ".cpp", ".h")) == files


def test_the_model_edits_the_folder_and_is_asked_the_same_each_time(tmp_path):
    questions = []

    class Model:
        def write(self, instructions, question):
            questions.append(question)
            return f"doubling.py\n```python\n{PYTHON.right}```"

    source = PYTHON.write(tmp_path)
    (source / "helper.py").write_text("GIVEN = 1")
    domain = polyglot(tmp_path, unsandboxed=True)
    for _ in range(2):
        with workspace(read_exercise(source)) as (folder, commit):
            place = {"git_tempdir": str(folder), "base_commit": commit}
            domain.consult(Model(), domain.samples()[0].inputs | place)
            assert Path(folder, PYTHON.source).read_text() == PYTHON.right
    assert questions[0] == questions[1]
    assert "doubles a number" in questions[0]
    assert "GIVEN = 1" in questions[0]
    assert "assertEqual" not in questions[0]
