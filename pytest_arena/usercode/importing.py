"""Importing the user's code from `path.py`, `package.module`, or either with `:name`."""

import hashlib
import importlib
import importlib.util
import os
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Self

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path
from pytest_arena.core.masking import mask
from pytest_arena.core.text import clip, did_you_mean, first_few, printable
from pytest_arena.usercode.reading import RecordingFiles, on_import
from pytest_arena.usercode.sources import (
    Inline,
    code_digest,
    digest_of,
    home_of,
    is_path,
    neighbours,
    project_files,
    source_file,
    split_spec,
)

_scopes: list["Scope"] = []
#: The user's modules that runs in this process have needed, and their files as they were then.
_loaded_files: dict[str, Path] = {}
_loaded_sources: dict[Path, bytes] = {}


class Scope:
    """What the user's code needs in `sys.path` and the environment, only for as long as it runs.

    It may be entered again and again, so that ordinary tests in between see none of it.
    """

    def __init__(self, search_path: Sequence[str]) -> None:
        #: `sys.path` before collecting tests changed it, so the same in every process of a run.
        self.search_path = list(search_path)
        #: The folders that it puts at the start of `sys.path`, and at the end.
        self.first: list[str] = []
        self.last: list[str] = []
        self.environ: dict[str, str] = {}
        self._replaced: dict[str, str | None] = {}
        self._usual = dict(os.environ)

    def __enter__(self) -> Self:
        if self not in _scopes:
            sys.path[:] = [*self.first, *sys.path, *self.last]
            # What has been set meanwhile, as by a fixture, wins over the suite's.
            names = [name for name in self.environ if os.environ.get(name) == self._usual.get(name)]
            self._replaced = {name: os.environ.get(name) for name in names}
            os.environ.update({name: self.environ[name] for name in names})
        _scopes.append(self)
        return self

    def export(self, name: str, value: str) -> None:
        """Give the environment a variable now, and whenever the scope is entered again."""
        self._replaced.setdefault(name, os.environ.get(name))
        os.environ[name] = self.environ[name] = value

    def __exit__(self, *error: object) -> None:
        _scopes.remove(self)
        if self not in _scopes:
            for folder in {*self.first, *self.last} & set(sys.path):
                sys.path.remove(folder)
            for name, value in self._replaced.items():
                if os.environ.get(name) != self.environ[name]:
                    continue
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value


def current_scope() -> Scope:
    return _scopes[-1]


def search_in(folder: Path, *, first: bool = True) -> None:
    if (place := str(folder)) not in sys.path:
        sys.path.insert(0 if first else len(sys.path), place)
        if _scopes:
            folders = current_scope().first if first else current_scope().last
            folders.insert(0, place)


def load_module(spec: str) -> ModuleType:
    target = split_spec(spec)[0]
    if not target.startswith("pytest_arena."):
        _forget_if_changed(spec)
    try:
        with RecordingFiles(on_import, ""):
            return _import_file(spec) if is_path(target) else importlib.import_module(target)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        failure = describe_failure(error)
        raise ArenaError(f"Importing {display_path(target)} failed: {failure}") from None


def load_object(spec: str, default_names: Sequence[str] = ()) -> object:
    if isinstance(spec, Inline):
        return spec.value
    (target, name), module = split_spec(spec), load_module(spec)
    wanted = [name] if name else default_names
    for candidate in wanted:
        if hasattr(module, candidate):
            return getattr(module, candidate)
    own = [n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__]
    problem = f"has no {' or '.join(wanted)}" if wanted else "needs a name after it"
    raise ArenaError(
        f"{display_path(target)} {problem}.{did_you_mean(name or '', own)} "
        f"Write {display_path(target)}:NAME; it defines {first_few(own) or 'nothing'}."
    )


def files_of(spec: str) -> dict[Path, bytes]:
    """A spec's file, and every file of the user's that it imports."""
    search_in(Path.cwd())  # `pytest`, unlike `python -m pytest`, leaves it off the path
    return project_files(spec, _scopes[-1].search_path if _scopes else sys.path)


def digests(spec: str) -> dict[str, str]:
    """`sha256` covers a spec's file and its neighbours, and `imports_sha256` any other files."""
    if isinstance(spec, Inline):
        return {"sha256": code_digest(spec.value)}
    files, near = files_of(spec), neighbours(spec)
    far = [source for file, source in files.items() if file not in near and source.strip()]
    found = {"sha256": digest_of(near.values())}
    if far:
        found["imports_sha256"] = digest_of(far)
    return found


def is_function(spec: str) -> bool:
    """Whether an agent's spec plainly names a function. Imports none of its code."""
    if isinstance(spec, Inline):
        return not isinstance(spec.value, type)
    source = source_file(spec).read_text(encoding="utf-8", errors="replace")
    name = split_spec(spec)[1] or ("TaskAgent" if "TaskAgent" in source else "agent")
    return re.search(rf"^(async )?def {name}\(", source, re.MULTILINE) is not None


def require_own_neighbours(spec: str) -> None:
    """Python keeps one module of each name, so two folders' `helper.py` cannot both be used."""
    if isinstance(spec, Inline):
        return
    files = list(neighbours(spec))
    own = {file.resolve() for file in files}
    for name, file in _module_names(spec, files[1:]).items():
        origin = None
        with suppress(Exception):  # the import itself will say what is wrong
            origin = getattr(importlib.util.find_spec(name), "origin", None)
        if origin and Path(origin).resolve() not in own:
            raise ArenaError(
                f"{display_path(spec)} imports {name}, and would get {display_path(origin)} in "
                f"place of its own {display_path(file)}. Rename one of the two, or run the "
                "suites apart."
            )


def _module_names(spec: str, files: Sequence[Path]) -> dict[str, Path]:
    home = home_of(spec)
    paths = {file.relative_to(home): file for file in files if file.is_relative_to(home)}
    return {
        ".".join(path.with_suffix("").parts).removesuffix(".__init__"): file
        for path, file in paths.items()
        if path.parts[0].removesuffix(".py") not in sys.stdlib_module_names
    }


def _forget_if_changed(spec: str) -> None:
    """Python would go on with the code that an earlier run in this process imported."""
    files = files_of(spec)
    near = list(neighbours(spec))
    if is_path(split_spec(spec)[0]):
        del near[0]  # a file is not imported under its own name
    names = _module_names(spec, near)
    by_text = {str(file): file for file in files}
    for name, module in list(sys.modules.items()):
        try:  # with plain `getattr`, a lazy module would load itself
            if file := by_text.get(str(object.__getattribute__(module, "__file__"))):
                names[name] = file
        except AttributeError:
            continue
    is_stale = any(_loaded_sources.get(file, now) != now for file, now in files.items())
    if is_stale or any(_loaded_files.get(name, file) != file for name, file in names.items()):
        for name in names.keys() - {"__main__"}:
            sys.modules.pop(name, None)
    _loaded_sources.update(files)
    _loaded_files.update(names)
    importlib.invalidate_caches()
    for file in files:
        # Python checks bytecode by its source's size and whole seconds, so it misses a quick edit.
        with suppress(OSError):
            compiled = Path(importlib.util.cache_from_source(str(file)))
            if compiled.stat().st_mtime_ns <= file.stat().st_mtime_ns:
                compiled.unlink()


def _import_file(spec: str) -> ModuleType:
    path = source_file(spec)
    search_in(path.parent)
    # Not under its own name: two suites may each have an agent.py.
    name = f"arena_{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}".replace(".", "_")
    if name in sys.modules:
        return sys.modules[name]
    found = importlib.util.spec_from_file_location(name, path)
    if found is None or found.loader is None:
        raise ImportError("it is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(found)
    try:
        found.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turns what the user's code raises meanwhile into a message."""
    try:
        yield
    except ArenaError:
        raise
    except (Exception, SystemExit) as error:
        raise ArenaError(f"Loading {name} failed: {describe_failure(error)}") from None


def describe_failure(error: BaseException) -> str:
    """The error, and the last line of the user's code that it came through."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith("<") and frame.filename != __file__
    ]
    place = f" ({display_path(frames[-1].filename)}, line {frames[-1].lineno})" if frames else ""
    return printable(clip(mask(f"{type(error).__name__}: {error}"), 1000)) + place
