"""When a run started, and from which code."""

import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pytest_arena.core.version import VERSION
from pytest_arena.store.header import Provenance

_GIT_STATUS = ("git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno")
_COMMIT = "# branch.oid "


def provenance(run_id: str, project: Path) -> Provenance:
    """`dirty` speaks of tracked files alone, since a run's own folder is seldom tracked."""
    started = datetime.now(UTC).isoformat(timespec="microseconds")
    found = Provenance(id=run_id, started=started, version=VERSION)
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
            found.commit, found.dirty = commit, any(line[0] != "#" for line in rest)
    return found
