"""Folders and hub datasets.

`datasets` finds a split's files. Our own readers read them as the card says, where they can, since
its CSV and JSON loaders change cells (`NA`, `007`, NUL).
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import datasets
from datasets.exceptions import DatasetGenerationError
from huggingface_hub import HfApi
from huggingface_hub.errors import HFValidationError, RevisionNotFoundError
from msgspec.structs import replace

from pytest_arena.core.errors import ArenaError, with_causes
from pytest_arena.core.files import display_path
from pytest_arena.core.text import first_few, one_line
from pytest_arena.data.formats.arrow import read_dataset
from pytest_arena.data.formats.card import card_of
from pytest_arena.data.formats.headers import ExpectedColumns
from pytest_arena.data.formats.local import read_file
from pytest_arena.data.formats.options import Request
from pytest_arena.data.formats.splits import choose_split
from pytest_arena.data.formats.table import Table

HUB_TIMEOUT = 10  # seconds

_HUB_ID = re.compile(
    r"(?P<repository>[^/@:]+(/[^/@:]+)?+)"
    r"(@(?P<revision>refs/(convert|pr)/\w+|[^/:]+))?"
    r"(:(?P<config>.+)|/(?P<file>.+))?"
)
_REFUSED = (401, 403)
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_OWN_SUFFIXES = (".csv", ".tsv", ".parquet", *_JSON_SUFFIXES)


def read_folder(folder: Path, request: Request) -> Table:
    name, path = request.name, str(folder.resolve())
    with _explained(f"{name} is a folder that cannot be loaded", "Name a file in it instead."):
        if (folder / "dataset_dict.json").is_file() or (folder / "state.json").is_file():
            saved = datasets.load_from_disk(path)
            if isinstance(saved, datasets.DatasetDict):
                split = choose_split(list(saved), request.split, name)
                saved, name = saved[split], f"{name}, split {split}"
            return _read_dataset(saved, replace(request, name=name))
        builder = datasets.load_dataset_builder(path)
        files = builder.config.data_files
        # `datasets` calls files `train` when they are named after no split. They have none.
        if list(files) == ["train"] and "train" not in files["train"][0].removeprefix(path):
            request = replace(request, split=None)
        return _read_built(builder, request, lambda file: (file, display_path(file)))


def read_hub(request: Request) -> Table:
    hub_id = request.name
    if not (parts := _HUB_ID.fullmatch(hub_id)):
        raise ArenaError(
            f"{one_line(hub_id)!r} names no hub dataset. Write owner/name, to which you may add "
            "@REVISION, and then :CONFIGURATION or /FILE."
        )
    repository, revision = parts["repository"], parts["revision"] and unquote(parts["revision"])
    if datasets.config.HF_HUB_OFFLINE:
        fix = "Unset HF_HUB_OFFLINE and HF_DATASETS_OFFLINE, or name a local file."
    else:
        _check_reachable(repository, revision)
        fix = "Check its page on the hub, or download one of its files and name that."
    with _explained(f"The hub dataset {hub_id} cannot be loaded", fix, repository):
        download = datasets.DownloadManager().download
        if parts["file"]:
            return read_file(Path(download(f"hf://datasets/{hub_id}")), request)
        builder = datasets.load_dataset_builder(repository, parts["config"], revision=revision)

        def fetch(url: str) -> tuple[str, str]:
            within = url.partition("@")[2].partition("/")[2]
            return download(url), f"{repository}/{within}"

        return _read_built(builder, request, fetch)


def _check_reachable(repository: str, revision: str | None) -> None:
    """Fail at once. `datasets` would retry for a long time before it gave up."""
    endpoint = datasets.config.HF_ENDPOINT
    try:
        HfApi(endpoint).dataset_info(repository, revision=revision, timeout=HUB_TIMEOUT)
    except Exception as error:  # which HTTP library raises it depends on the version
        if isinstance(error, HFValidationError):
            problem = "no hub dataset can have such a name. Check it."
        elif isinstance(error, RevisionNotFoundError):
            problem = (
                f"the hub's dataset has no revision {revision!r}. Name a branch, tag or commit."
            )
        elif _status(error) in (*_REFUSED, 404):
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


def _read_built(builder: Any, request: Request, fetch: Callable[[str], tuple[str, str]]) -> Table:
    """`fetch` gives a data file's local path, and its name in messages."""
    name, wanted = request.name, request.wanted
    files = {str(split): urls for split, urls in (builder.config.data_files or {}).items()}
    split = choose_split(list(files or builder.info.splits), request.split, name)
    urls = files.get(split, [])
    are_ours = urls and all(url.lower().removesuffix(".gz").endswith(_OWN_SUFFIXES) for url in urls)
    if not are_ours or not (card := card_of(builder)):
        builder.download_and_prepare()
        request = replace(request, name=f"{name}, split {split}")
        return _read_dataset(builder.as_dataset(split), request)
    whole = Table(list(wanted.required))
    for url in urls:
        path, file_name = fetch(url)
        part = read_file(Path(path), replace(request, name=file_name), card)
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
    """The columns must be the same, but that JSON may leave out keys that are not wanted."""
    differing = set(whole.columns) ^ set(part.columns)
    is_json = file_name.lower().removesuffix(".gz").endswith(_JSON_SUFFIXES)
    return not differing or bool(is_json and wanted.required and not wanted.matches(differing))


def _read_dataset(dataset: Any, request: Request) -> Table:
    return request.with_notices(read_dataset(dataset, request), "read by `datasets`")


@contextmanager
def _explained(what: str, fix: str, repository: str | None = None) -> Iterator[None]:
    """`datasets` raises every kind of error, and often wraps the cause in one that says nothing."""
    try:
        yield
    except (ArenaError, MemoryError):
        raise
    except Exception as error:
        cause = error.__cause__ if isinstance(error, DatasetGenerationError) else error
        problem = one_line(str(cause or error), 300).rstrip(".")
        if isinstance(cause, ImportError):
            fix = "Install that package with pip."
        elif repository and _is_gated(error):
            problem = "the hub refuses its files, as it does when a dataset is gated"
            fix = (
                f"Ask for access at {datasets.config.HF_ENDPOINT}/datasets/{repository}, "
                "and set HF_TOKEN to a token of that account."
            )
        elif repository and problem.startswith(("Config name is missing", "BuilderConfig")):
            fix = f"Among its configurations, name one as {repository}:NAME."
        raise ArenaError(f"{what}: {problem}. {fix}") from error


def _is_gated(error: Exception) -> bool:
    """The hub shows a gated dataset to anyone, and refuses only its files."""
    is_refused = any(_status(each) in _REFUSED for each in with_causes(error))
    return is_refused or "is a gated dataset" in str(error)  # where `datasets` drops the cause


def _status(error: BaseException) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)
