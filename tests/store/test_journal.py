from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_arena.errors import ArenaError
from pytest_arena.records import OUTCOMES, Record, Sample, Trial, Usage
from pytest_arena.store.journal import JOURNAL, Journal, read_journal

RECORDS = st.lists(
    st.builds(
        Record,
        outcome=st.sampled_from(OUTCOMES[:-1]),
        score=st.floats(0, 1),
        sample_id=st.text(min_size=1),
        prediction=st.text() | st.sampled_from(["None", "NA", "nan", "\ud800", "a\nb\u2028"]),
        details=st.none() | st.dictionaries(st.text(), st.integers()),
        usage=st.builds(Usage, calls=st.integers(0, 9), cost=st.none() | st.floats(0, 9)),
    ),
    unique_by=lambda record: record.sample_id,
    max_size=5,
)


def write(folder, records):
    with closing(Journal(folder)) as journal:
        journal.start({"settings": {}})
        for position, record in enumerate(records):
            journal.add_sample(
                Sample(id=record.sample_id, row={"a": record.prediction}), position, "f"
            )
        journal.select([record.trial for record in records])
        for record in records:
            journal.add_record(record)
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

    with closing(Journal(path.parent)) as journal:
        journal.add_checkpoint(Trial("x"), "next", {"value": 1})
    assert read_journal(path).results() == survivors
    assert read_journal(path).checkpoints == {Trial("x"): {"next": {"value": 1}}}


@given(
    records=RECORDS,
    junk=st.binary() | st.sampled_from([b"[]", b'{"event":"record"}', b"[" * 10**5]),
)
def test_a_damaged_line_costs_no_other(tmp_path_factory, records, junk):
    path = tmp_path_factory.mktemp("run") / JOURNAL
    write(path.parent, records)
    first, rest = path.read_bytes().split(b"\n", 1)
    path.write_bytes(b"\n".join([first, junk, rest]))
    assert read_journal(path).results() == records


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / JOURNAL).write_text('{"event":"start","format_version":99,"header":{}}\n')
    with pytest.raises(ArenaError, match="from a later pytest-arena"):
        read_journal(tmp_path / JOURNAL)
