"""The journal: a line of JSON per event, appended as it happens. See docs/report.md."""

import json
import os
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import islice, starmap
from pathlib import Path
from typing import Any, cast

import msgspec

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path, json_bytes
from pytest_arena.core.masking import mask
from pytest_arena.core.records import Call, Json, Record, Sample, Trial, Usage, known_fields
from pytest_arena.core.text import as_json
from pytest_arena.store import migrations
from pytest_arena.store.events import Event, decode, encode
from pytest_arena.store.header import Header
from pytest_arena.store.labels import Draw, Labels
from pytest_arena.store.run import Items, Run

JOURNAL = "journal.jsonl"
LOCK = ".journal.lock"
FORMAT_VERSION = 3
# Each line survives the death of the process at once. Against the death of the machine, answers
# that took this many seconds are also synced to the disk, though not more often than this.
_WORTH_SYNCING = 1.0
#: The longest start of a JSON token that a parser stumbles on, such as `\u00e`.
_LONGEST_STUMP = 6
_SAMPLES_A_WRITE = 32
_LONG_INPUT = 200  # characters


def read_journal(path: Path, table: Mapping[str, Sample] = {}, *, long_inputs: bool = True) -> Run:
    """Keys and events that a later release may add are ignored. Damage is never passed over.

    Text takes most of a run's memory. So a row that `table` has too is shared with it, and
    `long_inputs` can be left out.
    """
    run, version = Run(), FORMAT_VERSION
    with path.open("rb", buffering=2**18) as file:
        for number, line in enumerate(file, 1):
            try:
                if not line.isspace():
                    fields = _parsed(line)
                    if "row" in fields:
                        fields["row"] = _kept_row(fields, run, table, long_inputs)
                    if fields["event"] == "start":
                        version = fields["format_version"]
                        run.start(_header_in(fields, path), fields.get("rescore"))
                    elif version == FORMAT_VERSION or not migrations.apply_old_event(
                        run, fields, version
                    ):
                        _apply(run, fields)
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
                place = f"{display_path(path)}, line {number}"
                if not _is_cut_short(line):
                    is_mistyped = isinstance(error, msgspec.ValidationError)
                    cause = error if is_mistyped else type(error).__name__
                    redo = ", or delete that line, and what it held is done again"
                    fix = f"Restore the file{redo if number > 1 else ''}."
                    raise ArenaError(f"{place} is damaged ({cause}). {fix}") from None
                run.passed_over.append(f"{place} was cut short, as by a crash, and is passed over.")
    if version < FORMAT_VERSION:
        migrations.finish_old_run(run)
    return run


def bare_records(path: Path) -> dict[Trial, Record]:
    """Each trial's last record as it was written, without what its calls add to it."""
    found = {}
    with path.open("rb") as file:
        for line in file:
            with suppress(ValueError):  # `read_journal` has said which lines are cut short
                if b'"record"' in line and (fields := json.loads(line))["event"] == "record":
                    record = Record.from_json(fields)
                    found[record.trial] = record
    return found


def header_in(folder: Path) -> Header:
    """The header of a run's first start. It is blank if the folder has none."""
    with suppress(OSError, ValueError, LookupError), (folder / JOURNAL).open("rb") as file:
        return _header_in(json.loads(file.readline()), folder / JOURNAL)
    return Header()


def _header_in(start: Json, path: Path) -> Header:
    if (version := start["format_version"]) > FORMAT_VERSION:
        raise ArenaError(
            f"{display_path(path)} has format {version}, from a later pytest-arena. "
            f"This one reads up to format {FORMAT_VERSION}. Upgrade it."
        )
    if version < FORMAT_VERSION:
        return migrations.upgrade_header(start["header"], version)
    return Header.from_json(start["header"])


def _parsed(line: bytes) -> Any:
    try:
        return msgspec.json.decode(line)
    except msgspec.DecodeError:  # it is damaged, or holds half a surrogate pair
        return json.loads(line)


def _kept_row(sample: Json, run: Run, table: Mapping[str, Sample], long_inputs: bool) -> object:
    row, known = sample["row"], table.get(sample.get("id", ""))
    if known and list(known.row.items()) == list(row.items()):
        return known.row
    for column in () if long_inputs else run.header.input_columns:
        if isinstance(cell := row.get(column), str) and len(cell) > _LONG_INPUT:
            row[column] = ""
            run.blanked.add(column)
    return row


def _is_cut_short(line: bytes) -> bool:
    text = line.rstrip(b"\0\r\n")  # after a power cut, a file may end in zeros
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        at_end = error.pos >= len(text) - _LONGEST_STUMP or error.msg.startswith("Unterminated")
        return at_end and b'{"event":'.startswith(text[:9])
    except (ValueError, RecursionError):
        pass
    return False


def _apply(run: Run, fields: Json) -> None:
    match name := fields["event"]:
        case "sample":
            sample = Sample(**known_fields(Sample, fields))
            run.add_sample(sample, fields["position"], fields["fingerprint"])
        case "record":
            record = Record.from_json(fields)
            trial = record.trial
            if "prediction" not in fields:
                record.prediction = _last_text(run, trial)
            run.add(trial, record)
        case _ if (event := decode(name, fields)) is not None:
            run.add(Trial(*fields["trial"]), event)
        case "drop":
            run.drop_samples(fields["ids"], keep_answers=fields.get("keep_answers", False))
        case "void":
            run.void(fields["scores"], fields["roles"])
        case "select":
            run.select([Trial(*trial) for trial in fields["trials"]])
        case "skip":
            run.skipped.add(Trial(*fields["trial"]))
        case "xfail":
            run.xfailed.add(Trial(*fields["trial"]))
        case "drop_out":
            run.drop_out(fields["cases"], fields["beaten_by"], fields["trials"])
        case "stop":
            run.stopped = fields["reason"]
        case "teardown":
            run.failed_teardowns += fields["failures"]
        case "end_shard":
            run.items = Items(**known_fields(Items, fields))
        case "write_off":
            run.write_off(fields["role"], Usage(**known_fields(Usage, fields["usage"])))
        case "draw":
            run.draws.append(Draw(**known_fields(Draw, fields)))
        case "labels":
            run.labels[fields["scorer"]] = Labels.from_json(fields)


def _last_text(run: Run, trial: Trial) -> str:
    """What a record's prediction mostly is, and is then not written twice."""
    for call in reversed(run.calls.get(trial, ())):
        if call.is_of_play:
            return call.answer.text
    return ""


class Journal:
    """The one writer of a run folder. Each method writes its event, then applies it to `run`."""

    def __init__(self, folder: Path, table: Mapping[str, Sample] = {}) -> None:
        import filelock

        self.path = folder / JOURNAL
        folder.mkdir(parents=True, exist_ok=True)
        # The system releases it however the process ends, and no child process inherits it.
        self._lock = filelock.FileLock(folder / LOCK, blocking=False, thread_local=False)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise ArenaError(
                f"Another run is writing to {display_path(folder)}. "
                "Let it end, or use another --run_id."
            ) from None
        try:
            self.run = read_journal(self.path, table) if self.path.exists() else Run()
            self._file = self.path.open("ab", buffering=0)
        except BaseException:
            self._lock.release()
            raise
        self._mid_line = _ends_mid_line(self.path)
        self._synced = 0.0

    def start(self, header: Header, rescore: Collection[str] | None = None) -> None:
        # One line, or a crash in between would leave old scores under new settings.
        event = {"event": "start", "format_version": FORMAT_VERSION, "header": header.to_json()}
        self._write(event if rescore is None else event | {"rescore": sorted(rescore)})
        self.run.start(header, rescore)

    def add_sample(self, sample: Sample, position: int, fingerprint: str) -> None:
        self.add_samples([(sample, position, fingerprint)])

    def add_samples(self, samples: Iterable[tuple[Sample, int, str]]) -> None:
        waiting = ((_masked(sample), position, digest) for sample, position, digest in samples)
        while batch := list(islice(waiting, _SAMPLES_A_WRITE)):
            self._write(*starmap(_sample_event, batch))
            for each in batch:
                self.run.add_sample(*each)

    def drop_samples(self, ids: list[str], *, keep_answers: bool = False) -> None:
        if ids:
            self._write({"event": "drop", "ids": ids, "keep_answers": keep_answers})
            self.run.drop_samples(ids, keep_answers=keep_answers)

    def void(self, scores: list[str], roles: list[str]) -> None:
        if scores or roles:
            self._write({"event": "void", "scores": scores, "roles": roles})
            self.run.void(scores, roles)

    def select(self, trials: list[Trial]) -> None:
        self._write({"event": "select", "trials": trials})
        self.run.select(trials)

    def skip(self, trial: Trial) -> None:
        self._write({"event": "skip", "trial": trial})
        self.run.skipped.add(trial)

    def xfail(self, trial: Trial) -> None:
        self._write({"event": "xfail", "trial": trial})
        self.run.xfailed.add(trial)

    def add(self, trial: Trial, *events: Event) -> None:
        self.add_all({trial: events})

    def add_all(self, events: Mapping[Trial, Sequence[Event]]) -> None:
        """They are written at once. Each trial's last counts only if that succeeds."""
        lines = []
        for trial, (*earlier, last) in events.items():
            for event in earlier:
                lines.append(self._fields_of(trial, event))
                self.run.add(trial, event)
            lines.append(self._fields_of(trial, last))
        self._write(*lines)
        is_costly = False
        for trial, (*_, last) in events.items():
            self.run.add(trial, last)
            is_costly |= isinstance(last, Call) and last.answer.seconds > _WORTH_SYNCING
        if is_costly and time.monotonic() > self._synced + _WORTH_SYNCING:
            self._synced = time.monotonic()
            os.fsync(self._file.fileno())

    def add_draw(self, draw: Draw) -> None:
        self._write({"event": "draw"} | msgspec.structs.asdict(draw))
        self.run.draws.append(draw)

    def add_labels(self, labels: Labels) -> None:
        self._write({"event": "labels"} | labels.to_json())
        self.run.labels[labels.scorer] = labels

    def drop_out(self, cases: int, beaten_by: list[str], trials: int) -> None:
        self._write({"event": "drop_out", "cases": cases, "beaten_by": beaten_by, "trials": trials})
        self.run.drop_out(cases, beaten_by, trials)

    def fail_teardowns(self, failures: list[str]) -> None:
        if failures:
            self.run.failed_teardowns += failures
            self._write({"event": "teardown", "failures": failures})

    def end_shard(self, items: Items) -> None:
        self._write({"event": "end_shard"} | asdict(items))
        self.run.items = items

    def write_off(self, role: str, usage: Usage) -> None:
        self._write({"event": "write_off", "role": role, "usage": usage._asdict()})
        self.run.write_off(role, usage)

    def stop(self, reason: str) -> None:
        self.run.stopped = reason
        with suppress(OSError):  # the reason may be that the disk is full
            self._write({"event": "stop", "reason": reason})

    def close(self) -> None:
        self._file.close()
        self._lock.release()

    def _fields_of(self, trial: Trial, event: Event) -> Json:
        name, fields = encode(event)
        fields.pop("original", None)  # which holds a secret
        if not isinstance(event, Record):
            return {"event": name, "trial": trial, **fields}
        if (prediction := fields.pop("prediction", "")) != _last_text(self.run, trial):
            fields["prediction"] = prediction
        return {"event": name, **fields}

    def _write(self, *events: Json) -> None:
        line = b"\n".join([*map(_line, events), b""])
        if self._mid_line:
            line = b"\n" + line
        self._mid_line = True
        while line:
            line = line[self._file.write(line) :]
        self._mid_line = False


def _line(event: Json) -> bytes:
    """In ASCII, so that a line which is cut short is still text."""
    if (line := json_bytes(event)).isascii():
        return line
    from pydantic_core import to_json

    return to_json(event, ensure_ascii=True, inf_nan_mode="null", fallback=as_json)


def _masked(sample: Sample) -> Sample:
    texts = [sample.label, sample.cluster, sample.group, dict(sample.row)]
    if (stored := mask(texts)) == texts:
        return sample
    label, cluster, group, row = cast(list[Any], stored)
    return replace(sample, label=label, cluster=cluster, group=group, row=row)


def _sample_event(sample: Sample, position: int, fingerprint: str) -> Json:
    event = {"event": "sample", "id": sample.id, "position": position, "fingerprint": fingerprint}
    about = {"label": sample.label, "cluster": sample.cluster, "group": sample.group}
    return event | {k: v for k, v in about.items() if v} | {"row": dict(sample.row)}


def _ends_mid_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
        return file.read() not in (b"", b"\n")
