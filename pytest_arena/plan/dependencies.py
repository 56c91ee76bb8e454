"""What a run's answers and verdicts depend on, beyond the identities in its header.

Each owner, such as the agent or one scorer, has a digest for each thing that it depends on: its
own code, its server, the suite's variables, and the files and the data that it reads.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import NamedTuple

from pytest_arena.core.files import json_digest, relative, sha256
from pytest_arena.core.masking import is_secret
from pytest_arena.core.records import Json
from pytest_arena.core.roles import MAIN
from pytest_arena.store.events import Depends
from pytest_arena.store.identity import CODE
from pytest_arena.usercode.definitions import Definition
from pytest_arena.usercode.importing import files_of
from pytest_arena.usercode.reading import Opened, is_env_file, on_import, variables_in
from pytest_arena.usercode.sources import (
    Inline,
    code_digest,
    data_digests,
    is_installed,
    split_spec,
    texts_of,
)

#: The methods of a domain that have no part in a trial's verdict.
_NOT_GRADING = {
    *("samples", "source", "first", "curate", "restore", "ignored_settings"),
    *("summarize", "highlights", "export", "baseline", "consult"),
}
_FILE, _VALUE = "file ", "value "
#: A larger file, such as a model's weights, is known by its size.
_LARGEST_READ = 64 * 2**20


@dataclass(frozen=True)
class Code:
    """The user's function or class."""

    spec: str
    #: What it is called if the spec does not say.
    usual_names: Sequence[str] = ()
    is_domain: bool = False

    @cached_property
    def definition(self) -> Definition:
        if self._is_inline:
            return Definition((), ())
        names = [name] if (name := split_spec(self.spec)[1]) else self.usual_names
        left_out = _NOT_GRADING if self.is_domain else set()
        return Definition(files_of(self.spec).values(), names, left_out.__contains__)

    def digest(self) -> str:
        return code_digest(self._live) if self._is_inline else self.definition.digest()

    def texts(self) -> set[str]:
        return texts_of(self._live) if self._is_inline else self.definition.texts()

    def values(self) -> dict[str, str]:
        """Digests of the values in memory that an inline object uses. A file has them in source."""
        found = data_digests(self._live) if self._is_inline else {}
        return {_VALUE + name: digest for name, digest in found.items()}

    @property
    def _is_inline(self) -> bool:
        return isinstance(self.spec, Inline)

    @property
    def _live(self) -> object:
        assert isinstance(self.spec, Inline)
        if not self.is_domain:
            return self.spec.value
        classes = (
            c for c in self.spec.value.__mro__ if not c.__module__.startswith("pytest_arena.")
        )
        members = (each for cls in classes for each in vars(cls).items())
        return tuple(
            v for k, v in members if k not in _NOT_GRADING and (callable(v) or k[0] != "_")
        )


class Places(NamedTuple):
    #: The suite's folder, from which files are named.
    home: Path
    #: Where runs and replies are stored.
    outputs: Sequence[Path]


@dataclass
class Dependencies:
    places: Places
    #: The variables of the suite's `env_file`.
    variables: Mapping[str, str]
    #: What is known before the first call, by owner.
    digests: Json = field(default_factory=lambda: defaultdict(dict))
    code: dict[str, Code] = field(default_factory=dict)

    def add(self, owner: str, settings: object = None, code: Code | None = None) -> None:
        """`settings` are all that makes the owner what it is, apart from its code."""
        found = self.digests[owner]
        if owner == MAIN:  # whose code is part of its identity, and may be a program's
            found["env_file"] = _digest_of_variables(self.variables)
        else:
            found[CODE] = json_digest([settings, code and code.digest()])
            named = code.definition.texts() if code and self.variables else ()
            if variables := {k: v for k, v in self.variables.items() if k in named}:
                found["env_file"] = _digest_of_variables(variables)
        if code:
            self.code[owner] = code
            found |= code.values()

    def now(self, earlier: Json) -> Json:
        """With today's digests of the files that an `earlier` start or run has read."""
        found = {owner: dict(digests) for owner, digests in self.digests.items()}
        for owner in found.keys() & earlier.keys():
            for name, digest in earlier[owner].items():
                if digest is None:
                    found[owner][name] = None
                elif name.startswith(_FILE):
                    found[owner][name] = _digest_of(self.places.home / name.removeprefix(_FILE))
        return found

    def counters(self) -> Iterator[Depends]:
        """After a run: the values that its code changed by itself, and so are no settings."""
        for owner, code in self.code.items():
            before = self.digests[owner]
            if changed := [name for name, now in code.values().items() if before.get(name) != now]:
                yield Depends(owner, dict.fromkeys(changed))


class FileWatch:
    """Turns what one process's trials open into events for the journal."""

    def __init__(self, dependencies: Dependencies) -> None:
        self.opened = Opened()
        self._dependencies, self._lock = dependencies, threading.Lock()
        self._told: dict[tuple[str, Path], bool] = {}
        self._looked_at = -1
        self._roots = (dependencies.places.home, Path.cwd())

    def news(self) -> list[Depends]:
        with self._lock:
            size = len(self.opened.read) + len(self.opened.written) + len(on_import.read)
            if size == self._looked_at:
                return []
            self._looked_at, found = size, defaultdict[str, Json](dict)
            for owner, path in [*self.opened.read, *self._read_on_import()]:
                is_written = path in self.opened.written or path in on_import.written
                if self._told.get((owner, path)) != is_written:
                    self._told[owner, path] = is_written
                    if self._is_the_projects(path):
                        name = _FILE + relative(path, self._dependencies.places.home)
                        found[owner][name] = None if is_written else _digest_of(path)
            return [Depends(owner, digests) for owner, digests in found.items()]

    def _read_on_import(self) -> Iterator[tuple[str, Path]]:
        """A module may hold several owners, so each gets the files that its own code names."""
        paths = [path for _, path in list(on_import.read) if self._is_the_projects(path)]
        for path, (owner, code) in product(paths, self._dependencies.code.items()):
            named = {part for text in code.definition.texts() for part in text.split("/")}
            is_named = path.name in named or (path.parent.name in named and owner == MAIN)
            if (is_named and not code.is_domain) or (owner == MAIN and is_env_file(path)):
                yield owner, path

    def _is_the_projects(self, path: Path) -> bool:
        is_ours = any(map(path.is_relative_to, self._dependencies.places.outputs))
        return any(map(path.is_relative_to, self._roots)) and not (is_ours or is_installed(path))


def _digest_of(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():  # and not a pipe, which reading would drain
            if is_env_file(path):
                return _digest_of_variables(variables_in(path))
            size = path.stat().st_size
            return sha256(path)[:20] if size <= _LARGEST_READ else f"{size} bytes"
    return "missing"


def _digest_of_variables(variables: Mapping[str, str]) -> str:
    """A key may be replaced without changing any answer."""
    return json_digest(sorted(each for each in variables.items() if not is_secret(*each)))[:20]
