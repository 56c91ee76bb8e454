"""Importing the user's code from `path.py`, `package.module`, or either with `:name`."""

import ast
import hashlib
import importlib
import importlib.util
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from pytest_arena.errors import ArenaError
from pytest_arena.files import display_path
from pytest_arena.text import clip, did_you_mean, first_few, printable


def split_spec(spec: str) -> tuple[str, str | None]:
    """The file or module, and the name. A Windows drive's colon is part of the path."""
    target, _, name = spec.rpartition(":")
    return (target, name) if target and name.isidentifier() else (spec, None)


def is_path(target: str) -> bool:
    return target.endswith(".py") or "/" in target or "\\" in target


def load_object(spec: str, default_names: Sequence[str] = ()) -> object:
    target, name = split_spec(spec)
    location = source_file(spec)
    try:
        module = _import_file(location) if is_path(target) else importlib.import_module(target)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raise ArenaError(
            f"Importing {display_path(target)} failed: {describe_failure(error)}"
        ) from None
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


def source_file(spec: str) -> Path:
    """The file that a spec stands for. Of a module, only its parent packages are imported."""
    target, _ = split_spec(spec)
    if is_path(target):
        if not Path(target).is_file():
            raise ArenaError(f"There is no file {display_path(target)}. Check the path.")
        return Path(target).resolve()
    # `pytest`, unlike `python -m pytest`, leaves the current folder off the path.
    if not target.startswith(f"{__package__}.") and str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        found = importlib.util.find_spec(target)
    except Exception as error:
        raise ArenaError(f"Importing {target} failed: {describe_failure(error)}") from None
    if found is None or found.origin is None:
        raise ArenaError(f"There is no module {target}. Install it, or give a file as path.py.")
    return Path(found.origin)


def source_digest(spec: str) -> str:
    """A digest of a spec's file and of the neighbours that it imports, however indirectly."""
    return hashlib.sha256(b"\0".join(sorted(_sources(spec)[1].values()))).hexdigest()


def is_function(spec: str) -> bool:
    """Whether an agent's spec plainly names a function. Imports none of its code."""
    source = source_file(spec).read_text(encoding="utf-8", errors="replace")
    name = split_spec(spec)[1] or ("TaskAgent" if "TaskAgent" in source else "agent")
    return re.search(rf"^(async )?def {name}\(", source, re.MULTILINE) is not None


def require_own_neighbours(spec: str) -> None:
    """Python keeps one module of each name, so two folders' `helper.py` cannot both be used."""
    root, sources = _sources(spec)
    own = {file.resolve() for file in sources}
    for file in list(sources)[1:]:
        if not file.is_relative_to(root):
            continue
        name = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
        origin = None
        with suppress(Exception):  # the import itself will say what is wrong
            origin = getattr(importlib.util.find_spec(name), "origin", None)
        is_standard = name.partition(".")[0] in sys.stdlib_module_names
        if origin and not is_standard and Path(origin).resolve() not in own:
            raise ArenaError(
                f"{display_path(spec)} imports {name}, and would get {display_path(origin)} in "
                "place of its "
                f"own {display_path(file)}. Rename one of the two, or run the suites apart."
            )


def _sources(spec: str) -> tuple[Path, dict[Path, bytes]]:
    """The folder that a spec's imports start from; its file, then the neighbours that it uses."""
    target, _ = split_spec(spec)
    entry = source_file(spec)
    depth = 0 if is_path(target) else target.count(".") + (entry.name == "__init__.py")
    root = entry.parents[depth]
    sources: dict[Path, bytes] = {}
    waiting = [entry]
    while waiting:
        file = waiting.pop()
        if file not in sources and file.is_file():
            sources[file] = file.read_bytes().replace(b"\r\n", b"\n")
            waiting += _imported_files(file, sources[file], root)
    return root, sources


def _imported_files(file: Path, source: bytes, root: Path) -> Iterator[Path]:
    try:
        nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):
        return  # importing it will say so
    for node in nodes:
        if isinstance(node, ast.Import):
            base, names = root, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = file.parents[min(node.level, len(file.parents)) - 1] if node.level else root
            module = node.module or ""
            names = [module, *(f"{module}.{alias.name}" for alias in node.names)]
        else:
            continue
        for name in filter(None, names):
            if not name.startswith(str(__package__)):
                stem = base.joinpath(*name.split("."))
                yield from (stem.with_name(f"{stem.name}.py"), stem / "__init__.py")


def _import_file(path: Path) -> ModuleType:
    # Not under its own name: two suites may each have an agent.py.
    name = f"arena_{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}".replace(".", "_")
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a Python file")
    for folder in (str(Path.cwd()), str(path.parent)):
        if folder not in sys.path:
            sys.path.insert(0, folder)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def describe_failure(error: BaseException) -> str:
    """The error, and the last line of the user's code that it came through."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith("<") and frame.filename != __file__
    ]
    place = f" ({display_path(frames[-1].filename)}, line {frames[-1].lineno})" if frames else ""
    return printable(clip(f"{type(error).__name__}: {error}", 1000)) + place
