import json
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.records import OUTCOMES, Answer, Call, Record, Sample, Trial, Usage
from pytest_arena.store.header import Header
from pytest_arena.store.journal import JOURNAL, Journal, read_journal

RECORDS = st.lists(
    st.builds(
        Record,
        outcome=st.sampled_from(OUTCOMES[:-1]),
        score=st.floats(0, 1),
        sample_id=st.text(min_size=1),
        prediction=st.text() | st.sampled_from(["None", "NA", "nan", "\ud800", "a\nb\u2028"]),
        details=st.none() | st.dictionaries(st.text(), st.integers()),
        usage=st.builds(
            Usage,
            calls=st.integers(0, 9),
            cost=st.none() | st.floats(0, 9),
            known_part=st.floats(0, 9),
        ),
    ),
    unique_by=lambda record: record.sample_id,
    max_size=5,
)


def is_json(text):
    try:
        return bool(json.loads(text.rpartition(b"\n")[2]))
    except ValueError:
        return False


def write(folder, records):
    with closing(Journal(folder)) as journal:
        journal.start(Header())
        for position, record in enumerate(records):
            journal.add_sample(
                Sample(id=record.sample_id, row={"a": record.prediction}), position, "f"
            )
        journal.select([record.trial for record in records])
        for record in records:
            journal.add(record.trial, record)
    return journal.run


@given(records=RECORDS)
def test_reading_gives_back_what_was_written(tmp_path_factory, records):
    folder = tmp_path_factory.mktemp("run")
    written = write(folder, records)
    assert read_journal(folder / JOURNAL) == written
    assert written.results() == records


@given(records=RECORDS, cut=st.floats(0, 1))
def test_a_journal_cut_anywhere_keeps_its_whole_lines_and_takes_more(
    tmp_path_factory, records, cut
):
    path = tmp_path_factory.mktemp("run") / JOURNAL
    write(path.parent, records)
    kept = path.read_bytes()[: int(cut * path.stat().st_size)]
    path.write_bytes(kept)
    whole = sum(line.startswith(b'{"event":"record"') for line in kept.split(b"\n")[:-1])
    survivors = read_journal(path).results()
    assert survivors in (records[:whole], records[: whole + 1])
    assert len(read_journal(path).passed_over) == (kept[-1:] not in b"\n" and not is_json(kept))

    with closing(Journal(path.parent)) as journal:
        journal.add(Trial("x"), Call("next", Answer(1)))
    assert read_journal(path).results() == survivors
    assert read_journal(path).calls == {Trial("x"): [Call("next", Answer(1))]}


@pytest.mark.parametrize(
    "junk",
    [
        b"[]",
        b'{"event":"record"}',
        b"[" * 10**5,
        b"\xff\xfe",
        b'{"event":"stop",,"reason":"why not"}',
    ],
    ids=range(5),
)
def test_any_other_damage_is_refused_with_its_line(tmp_path, junk):
    write(tmp_path, [Record(outcome="passed", sample_id="a")])
    first, rest = (tmp_path / JOURNAL).read_bytes().split(b"\n", 1)
    (tmp_path / JOURNAL).write_bytes(b"\n".join([first, junk, rest]))
    with pytest.raises(ArenaError, match=r"line 2 is damaged.*delete that line"):
        read_journal(tmp_path / JOURNAL)


def test_keys_and_events_of_a_later_release_are_ignored(tmp_path):
    written = write(tmp_path, [Record(outcome="wrong", sample_id="a", usage=Usage(calls=1))])
    with closing(Journal(tmp_path)) as journal:
        journal.add(Trial("b"), call := Call("key", Answer({"city": "Paris"}, usage=Usage(1))))
    lines = (
        (tmp_path / JOURNAL).read_text().replace('"usage":{', '"usage":{"joules":3,').splitlines()
    )
    later = [line[:-1] + ',"added":1}' for line in lines] + ['{"event":"applause"}']
    (tmp_path / JOURNAL).write_text("\n".join(later))
    run = read_journal(tmp_path / JOURNAL)
    assert (run.results(), run.calls, run.passed_over) == (
        written.results(),
        {Trial("b"): [call]},
        [],
    )


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / JOURNAL).write_text('{"event":"start","format_version":99,"header":{}}\n')
    with pytest.raises(ArenaError, match="format 99, from a later pytest-arena"):
        read_journal(tmp_path / JOURNAL)


def test_a_row_is_shared_with_the_table_only_if_it_is_the_same(tmp_path):
    with closing(Journal(tmp_path)) as journal:
        for position, key in enumerate("abc"):
            journal.add_sample(Sample(id=key, row={"x": "1", "y": "2"}), position, "")
    rows = {"a": {"x": "1", "y": "2"}, "b": {"x": "1", "y": "3"}, "c": {"y": "2", "x": "1"}}
    run = read_journal(tmp_path / JOURNAL, {k: Sample(id=k, row=row) for k, row in rows.items()})
    assert [key for key in rows if run.samples[key].row is rows[key]] == ["a"]
    assert all(list(s.row.items()) == [("x", "1"), ("y", "2")] for s in run.samples.values())
