"""When a run started, and from which code."""

import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from pytest_arena.core.records import Json

_GIT_STATUS = ("git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno")
_COMMIT = "# branch.oid "


def provenance(run_id: str, project: Path) -> Json:
    """`dirty` speaks of tracked files alone, since a run's own folder is seldom tracked."""
    started = datetime.now(UTC).isoformat(timespec="microseconds")
    found: Json = {"id": run_id, "started": started, "version": version("pytest-arena")}
    with suppress(OSError, subprocess.SubprocessError):
        status = subprocess.check_output(
            _GIT_STATUS,
            cwd=project,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=10,
        )
        first, *rest = status.decode(errors="replace").splitlines()
        if (commit := first.removeprefix(_COMMIT)).isalnum():  # not "(initial)"
            return found | {"commit": commit, "dirty": any(line[0] != "#" for line in rest)}
    return found | {"commit": None, "dirty": None}
