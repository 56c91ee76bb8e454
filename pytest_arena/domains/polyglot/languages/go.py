"""Go: `go test`, as a build and then a run."""

import os
from pathlib import Path
from typing import ClassVar

from pytest_arena.core.files import cache_folder
from pytest_arena.domains.polyglot.languages.base import Bench, Language, Toolchain


class Go(Language):
    name = "go"
    suffixes = (".go",)
    test_files = ("*_test.go", "testdata/*")
    tested_with = "`go test`. Use only the standard library"
    install = "Install Go 1.18 or newer: `apt install golang-go`."
    probe: ClassVar = {
        "go.mod": "module probe\ngo 1.18\n",
        "probe_test.go": 'package probe\nimport "testing"\nfunc TestProbe(t *testing.T) {}\n',
    }

    def locate(self) -> Toolchain:
        root = self.reported_path("go", "env", "GOROOT")
        # Some distributions keep the sources elsewhere, behind links.
        homes = [root, *(path.resolve() for path in root.iterdir() if path.is_symlink())]
        env = {"GOROOT": str(root), "GOTOOLCHAIN": "local", "GOPROXY": "off", "CGO_ENABLED": "0"}
        return Toolchain(
            programs=[root / "bin/go"], homes=list(filter(Path.exists, homes)), env=env
        )

    def check(self, bench: Bench) -> None:
        bench.run("go", "list", "-m", "all", failure="its go.mod cannot be met")

    def run_tests(self, bench: Bench) -> tuple[str, bool]:
        # The standard library takes a minute to compile, so builds share a cache. With cgo off, a
        # build runs none of the solution's code, and the step that does cannot see the cache.
        cache, binary = _build_cache() or bench.out, bench.out / "tests"
        build = ("go", "test", "-c", "-o", binary)
        bench.build(*build, env={"GOCACHE": str(cache)}, writable=[cache])
        output = bench.run(binary, "-test.v") if binary.exists() else ""
        return output, "--- PASS: " in output and "PASS" in output.split("\n")


def _build_cache() -> Path | None:
    try:
        (folder := cache_folder("go-build")).mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):
        return None
    return folder.resolve() if os.access(folder, os.W_OK) else None
