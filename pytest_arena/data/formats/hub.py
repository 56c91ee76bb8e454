"""Folders and hub datasets.

`datasets` finds a split's files. Our own readers read them where they can, since its CSV and JSON
loaders change cells (`NA`, `007`, NUL).
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import datasets

from pytest_arena.data.formats.arrow import classes_of, read_dataset
from pytest_arena.data.formats.headers import ExpectedColumns
from pytest_arena.data.formats.local import read_file
from pytest_arena.data.formats.options import ReadOptions
from pytest_arena.data.formats.splits import choose_split
from pytest_arena.data.formats.table import Table
from pytest_arena.errors import ArenaError
from pytest_arena.files import display_path
from pytest_arena.text import first_few, one_line

HUB_TIMEOUT = 10  # seconds

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_OWN_SUFFIXES = (".csv", ".tsv", ".parquet", *_JSON_SUFFIXES)


def read_folder(folder: Path, wanted: ExpectedColumns, options: ReadOptions) -> Table:
    name, path = display_path(folder), str(folder.resolve())
    with _explained(f"{name} is a folder that cannot be loaded", "Name a file in it instead."):
        if (folder / "dataset_dict.json").is_file() or (folder / "state.json").is_file():
            saved = datasets.load_from_disk(path)
            if isinstance(saved, datasets.DatasetDict):
                split = choose_split(list(saved), options.split, name)
                saved, name = saved[split], f"{name}, split {split}"
            return _read_dataset(saved, name, wanted, options)
        builder = datasets.load_dataset_builder(path)
        files = builder.config.data_files
        # Files that are named after no split count as `train`, but are no more so than one file is.
        if list(files) == ["train"] and "train" not in files["train"][0].removeprefix(path):
            options = replace(options, split=None)
        return _read_built(builder, name, wanted, options, lambda file: (file, display_path(file)))


def read_hub(hub_id: str, wanted: ExpectedColumns, options: ReadOptions) -> Table:
    repository, _, config = hub_id.partition(":")
    if datasets.config.HF_HUB_OFFLINE:
        fix = "Unset HF_HUB_OFFLINE and HF_DATASETS_OFFLINE, or name a local file."
    else:
        _check_reachable(repository)
        fix = f"If it has several configurations, name one as {repository}:NAME."
    with _explained(f"The hub dataset {hub_id} cannot be loaded", fix):
        builder = datasets.load_dataset_builder(repository, config or None)

        def fetch(url: str) -> tuple[str, str]:
            within = url.partition("@")[2].partition("/")[2]
            return datasets.DownloadManager().download(url), f"{repository}/{within}"

        return _read_built(builder, hub_id, wanted, options, fetch)


def _check_reachable(repository: str) -> None:
    """Ask once. `datasets` would try again and again before it gave up."""
    from huggingface_hub import HfApi

    endpoint = datasets.config.HF_ENDPOINT
    try:
        HfApi(endpoint).dataset_info(repository, timeout=HUB_TIMEOUT)
    except Exception as error:  # which HTTP library raises it depends on the version
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            problem = (
                f"the hub at {endpoint} has no such dataset that you may read. Check the name; "
                "for a private or gated one, set HF_TOKEN."
            )
        else:
            problem = (
                f"the hub at {endpoint} cannot be reached ({one_line(str(error))}). Check the "
                "network, or download the data elsewhere and name the file."
            )
        raise ArenaError(f"{repository} is no local file or folder, and {problem}") from None


def _read_built(
    builder: Any,
    name: str,
    wanted: ExpectedColumns,
    options: ReadOptions,
    fetch: Callable[[str], tuple[str, str]],
) -> Table:
    """`fetch` gives a data file's local path, and its name in messages."""
    files = {str(split): urls for split, urls in (builder.config.data_files or {}).items()}
    split = choose_split(list(files or builder.info.splits), options.split, name)
    urls = files.get(split, [])
    if not urls or not all(url.lower().removesuffix(".gz").endswith(_OWN_SUFFIXES) for url in urls):
        builder.download_and_prepare()
        return _read_dataset(builder.as_dataset(split), f"{name}, split {split}", wanted, options)
    classes = classes_of(builder.info.features)
    whole = Table(list(wanted.required))
    for url in urls:
        path, file_name = fetch(url)
        part = read_file(Path(path), file_name, wanted, options, classes)
        if not whole.rows:
            whole = part
        elif part.rows and not _is_same_table(whole, part, file_name, wanted):
            raise ArenaError(
                f"{name} holds different tables: {whole.place(0)} has "
                f"{first_few(whole.columns, 20)}, "
                f"but {file_name} has {first_few(part.columns, 20)}. Name one file."
            )
        else:
            whole.extend(part)
    return whole


def _is_same_table(whole: Table, part: Table, file_name: str, wanted: ExpectedColumns) -> bool:
    """A row of JSON may leave out a key that the suite does not use."""
    differing = set(whole.columns) ^ set(part.columns)
    is_json = file_name.lower().removesuffix(".gz").endswith(_JSON_SUFFIXES)
    return not differing or bool(is_json and wanted.required and not wanted.matches(differing))


def _read_dataset(dataset: Any, name: str, wanted: ExpectedColumns, options: ReadOptions) -> Table:
    return read_dataset(dataset, name, wanted).noting(options.unused(name, "read by `datasets`"))


@contextmanager
def _explained(what: str, fix: str) -> Iterator[None]:
    try:
        yield
    except (ArenaError, MemoryError):
        raise
    except Exception as error:  # `datasets` raises every kind
        raise ArenaError(f"{what}: {one_line(str(error), 300).rstrip('.')}. {fix}") from error
