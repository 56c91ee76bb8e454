"""Times `arena import` on logs of 10,000 samples, in seconds of CPU.

    python benchmarks/imports.py [--samples N]

Each log repeats a short sample that the real tool wrote. The target is twice the time that parsing
the log takes with `json`, plus that of writing the run's folder: its journal and its reports. The
floor is that of a reader that parses everything: msgspec's time, and that of making each trial's
Answer and digest. Inspect's reader gets below it by passing over most of a log.
"""

import argparse
import gzip
import json
import tempfile
import time
import zipfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import msgspec
import zstandard

from pytest_arena.core.garbage import fewer_collections
from pytest_arena.core.records import Answer, fingerprint
from pytest_arena.domains import registry
from pytest_arena.render.publishing import publish
from pytest_arena.store.imports import read_imports
from pytest_arena.store.imports.files import member_of
from pytest_arena.store.journal import Journal

SAMPLES = Path(__file__).parents[1] / "tests/imports/samples"
ZSTD = 93


def copies(template, size):
    text = json.dumps(template)
    return [json.loads(text.replace("Double ", f"Case {n}. Double ")) for n in range(size)]


def inspect_log(size):
    with zipfile.ZipFile(SAMPLES / "inspect/old.eval") as archive:
        names = ("header.json", "samples/1_epoch_1.json")
        log, sample = (json.loads(member_of(archive, archive.getinfo(name))) for name in names)
    return log, [each | {"id": n} for n, each in enumerate(copies(sample, size))]


def inspect_zip(path, size, packing=zipfile.ZIP_DEFLATED):
    log, samples = inspect_log(size)
    with zipfile.ZipFile(path, "w", packing) as archive:
        archive.writestr("header.json", json.dumps(log))
        for each in samples:
            archive.writestr(f"samples/{each['id']}_epoch_1.json", json.dumps(each))


def inspect_zstd(path, size):
    """zipfile writes no zstd before Python 3.14."""
    packer = SimpleNamespace(compress=zstandard.compress, flush=bytes)
    with patch.multiple(zipfile, _check_compression=bool, _get_compressor=lambda *_: packer):
        inspect_zip(path, size, ZSTD)


def inspect_json(path, size):
    log, samples = inspect_log(size)
    path.write_text(json.dumps(log | {"samples": samples}, indent=2))


def promptfoo(path, size):
    whole = json.loads(gzip.decompress((SAMPLES / "promptfoo/old.json.gz").read_bytes()))
    rows = whole["results"]["results"] = copies(whole["results"]["results"][0], size)
    for n, row in enumerate(rows):
        row["testIdx"], row["testCase"]["description"] = n, f"case {n}"
    path.write_text(json.dumps(whole, indent=2))


def lm_eval(path, size):
    [source] = SAMPLES.glob("lm_eval/old/samples_choose_*")
    rows = copies(json.loads(gzip.decompress(source.read_bytes()).splitlines()[0]), size)
    path.write_text("\n".join(json.dumps(row | {"doc_id": n}) for n, row in enumerate(rows)))


def harbor(path, size):
    files = json.loads(gzip.decompress((SAMPLES / "harbor/jobs.json.gz").read_bytes()))
    trial = {name: text for name, text in files.items() if name.startswith("old/double-1__old0/")}
    for n in range(size):
        for name, text in trial.items():
            file = path / name.removeprefix("old/").replace("double-1", f"double-{n}")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text.replace("double-1", f"double-{n}"))
    (path / "result.json").write_text(files["old/result.json"])


def parse(path, loads):
    if path.is_dir():
        return [loads(file.read_bytes()) for file in path.rglob("*.json")]
    if path.suffix == ".eval":
        with zipfile.ZipFile(path) as archive:
            return [loads(member_of(archive, info)) for info in archive.infolist()]
    data = path.read_bytes()
    return list(map(loads, data.split(b"\n"))) if path.suffix == ".jsonl" else loads(data)


def make_answers(run):
    answers = ((calls[0].answer, run.samples[t.sample_id]) for t, calls in run.calls.items())
    return [(Answer(a.output, a.messages), fingerprint(sample.row)) for a, sample in answers]


def timed(function, *arguments):
    started = time.process_time()
    found = function(*arguments)
    return time.process_time() - started, found


def measure(path, out):
    parsing = timed(parse, path, json.loads)[0]
    reading, imports = timed(read_imports, path)
    with closing(Journal(out)) as journal:
        journalling, _ = timed(imports[""].write, journal)
        reports, _ = timed(publish, journal.run, registry.default_domain(registry.SCORED), out)
    floor = timed(parse, path, msgspec.json.decode)[0] + timed(make_answers, journal.run)[0]
    return parsing, floor, reading, journalling, reports


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=10_000)
    size = parser.parse_args().samples
    makers = {"zip.eval": inspect_zip, "zstd.eval": inspect_zstd, "inspect.json": inspect_json}
    makers |= {"promptfoo.json": promptfoo, "lm_eval.jsonl": lm_eval, "harbor": harbor}
    headings = ("parsing", "floor", "reading", "journal", "reports", "import", "target")
    print(f"{'':15}", *(f"{heading:>8}" for heading in headings))
    is_missed = False
    for name, make in makers.items():
        with tempfile.TemporaryDirectory() as folder, fewer_collections():
            make(path := Path(folder, name), size)
            rounds = [measure(path, Path(folder, f"run{n}")) for n in range(3)]
        parsing, floor, reading, *writing = map(min, zip(*rounds, strict=True))
        totals = (reading + sum(writing), 2 * parsing + sum(writing))
        figures = (parsing, floor, reading, *writing, *totals)
        print(f"{name:15}", *(f"{figure:8.2f}" for figure in figures))
        is_missed |= totals[0] > totals[1]
    raise SystemExit(is_missed)
