"""The journal: a line of JSON per event, appended as it happens. See docs/report.md."""

import json
import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pytest_arena.errors import ArenaError
from pytest_arena.files import display_path
from pytest_arena.records import Json, Record, Sample, Trial, Usage
from pytest_arena.store.run import Run

JOURNAL = "journal.jsonl"
FORMAT_VERSION = 1
# Each line survives the death of the process at once. Against the death of the machine, answers
# that took this many seconds are also synced to the disk, though not more often than this.
_WORTH_SYNCING = 1.0

_encode = json.JSONEncoder(separators=(",", ":")).encode


def read_journal(path: Path) -> Run:
    """A line that a crash cut short is passed over, so its sample is simply not finished."""
    run = Run()
    with path.open("rb") as file:
        for line in file:
            with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                _apply(run, json.loads(line), path)
    return run


def _apply(run: Run, event: Json, path: Path) -> None:
    match event.pop("event"):
        case "start":
            if (version := event.pop("format_version")) > FORMAT_VERSION:
                raise ArenaError(
                    f"{display_path(path)} has format {version}, from a later pytest-arena. "
                    "Upgrade."
                )
            run.start(event["header"])
        case "sample":
            position, fingerprint = event.pop("position"), event.pop("fingerprint")
            run.add_sample(Sample(**event), position, fingerprint)
        case "drop":
            run.drop_samples(event["ids"])
        case "reopen":
            run.reopen()
        case "select":
            run.select([Trial(*trial) for trial in event["trials"]])
        case "skip":
            run.skip(Trial(*event["trial"]))
        case "abandon":
            run.abandon(Trial(*event["trial"]), Usage(**event["usage"]))
        case "record":
            run.add_record(Record.from_json(event))
        case "checkpoint":
            run.add_checkpoint(Trial(*event["trial"]), event["name"], event["state"])
        case "judgement":
            run.add_judgement(Trial(*event["trial"]), event["failure"])
        case "stop":
            run.stopped = event["reason"]


class Journal:
    """The one writer of a run folder. Each method writes its event, then applies it to `run`."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL
        folder.mkdir(parents=True, exist_ok=True)
        self._file = self.path.open("ab", buffering=0)
        if not _lock(self._file.fileno()):
            self._file.close()
            raise ArenaError(
                f"Another run is writing to {display_path(folder)}. Let it end, or use another "
                "--run_id."
            )
        self.run = read_journal(self.path)
        self._mid_line = _ends_mid_line(self.path)
        self._synced = 0.0

    def start(self, header: Json) -> None:
        self._write({"event": "start", "format_version": FORMAT_VERSION, "header": header})
        self.run.start(header)

    def add_sample(self, sample: Sample, position: int, fingerprint: str) -> None:
        place = {
            "event": "sample",
            "id": sample.id,
            "position": position,
            "fingerprint": fingerprint,
        }
        about = {"label": sample.label, "cluster": sample.cluster, "group": sample.group}
        self._write(place | {k: v for k, v in about.items() if v} | {"row": dict(sample.row)})
        self.run.add_sample(sample, position, fingerprint)

    def drop_samples(self, ids: Iterable[str]) -> None:
        if dropped := list(ids):
            self._write({"event": "drop", "ids": dropped})
            self.run.drop_samples(dropped)

    def reopen(self) -> None:
        self._write({"event": "reopen"})
        self.run.reopen()

    def select(self, trials: list[Trial]) -> None:
        self._write({"event": "select", "trials": trials})
        self.run.select(trials)

    def skip(self, trial: Trial) -> None:
        self._write({"event": "skip", "trial": trial})
        self.run.skip(trial)

    def abandon(self, trial: Trial, usage: Usage) -> None:
        self._write({"event": "abandon", "trial": trial, "usage": usage._asdict()})
        self.run.abandon(trial, usage)

    def add_record(self, record: Record) -> None:
        self._write({"event": "record"} | record.to_json())
        self.run.add_record(record)
        if record.seconds > _WORTH_SYNCING and time.monotonic() > self._synced + _WORTH_SYNCING:
            self._synced = time.monotonic()
            os.fsync(self._file.fileno())

    def add_checkpoint(self, trial: Trial, name: str, state: Json) -> None:
        self._write({"event": "checkpoint", "trial": trial, "name": name, "state": state})
        self.run.add_checkpoint(trial, name, state)

    def add_judgement(self, trial: Trial, failure: str | None) -> None:
        self._write({"event": "judgement", "trial": trial, "failure": failure})
        self.run.add_judgement(trial, failure)

    def stop(self, reason: str) -> None:
        self.run.stopped = reason
        with suppress(OSError):  # the reason may be that the disk is full
            self._write({"event": "stop", "reason": reason})

    def close(self) -> None:
        self._file.close()

    def _write(self, event: Json) -> None:
        line = ("\n" * self._mid_line + _encode(event) + "\n").encode()
        self._mid_line = True
        while line:
            line = line[self._file.write(line) :]
        self._mid_line = False


def _ends_mid_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
        return file.read() not in (b"", b"\n")


def _lock(descriptor: int) -> bool:
    """Take a lock that the system releases when the process ends, however it ends."""
    try:
        if sys.platform == "win32":
            import msvcrt

            os.lseek(descriptor, 2**31 - 2, os.SEEK_SET)  # a locked range cannot even be read
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    except OSError:
        pass  # a file system without locks is no reason not to run
    return True
