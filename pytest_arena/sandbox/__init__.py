"""Running code that an agent wrote, with no network, no secrets and limits on what it uses."""

import math
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from types import MappingProxyType

from pytest_arena.core.errors import Unavailable
from pytest_arena.core.text import one_line
from pytest_arena.sandbox.mounts import mount_options
from pytest_arena.sandbox.watch import Finished, follow

__all__ = ["SYSTEM_PATH", "Finished", "Sandbox", "SandboxFailed", "python_folders"]

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
MAX_FILE_BYTES = 1 << 30

_ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
_OPT_OUT = "Or pass --arena-unsandboxed, and that code can do whatever you can."


class SandboxFailed(Exception):
    """The command never ran, so this says nothing about the code."""


class Sandbox:
    """Runs commands under bubblewrap, from any number of threads.

    If it is not `enabled`, the code sees the files and the network, but the limits still hold.
    """

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self._bwrap = shutil.which("bwrap") or ""
        if not enabled:
            return
        if not self._bwrap:
            raise Unavailable(
                "Code that the agent wrote runs in a sandbox, which needs Linux and bubblewrap. "
                f"Install it, as with `apt install bubblewrap`. {_OPT_OUT}"
            )
        try:
            with TemporaryDirectory() as folder:
                self.run(["true"], workdir=Path(folder), timeout=60, memory_mb=None)
        except SandboxFailed as error:
            raise Unavailable(
                f"{error}\nbubblewrap needs user namespaces, which a container or AppArmor may "
                f"forbid. Allow them. {_OPT_OUT}"
            ) from None

    def run(
        self,
        argv: Sequence[str | Path],
        *,
        workdir: Path,
        readable: Sequence[Path] = (),
        writable: Sequence[Path] = (),
        hidden: Sequence[Path] = (),
        env: Mapping[str, str] = MappingProxyType({}),
        timeout: float,
        memory_mb: int | None,
        gpu: bool = False,
    ) -> Finished:
        """Run a command in `workdir`, which it may write to, and end all that it started.

        It sees the system's programs and libraries and the paths named, at the same paths.
        Where those nest, the innermost decides. `HOME` and `TMPDIR` are new and empty.
        """
        command = [str(word) for word in argv]
        with (
            TemporaryDirectory(prefix="arena-sandbox-") as scratch,
            TemporaryFile() as status,
        ):
            for name in ("tmp/home", "shm"):
                Path(scratch, name).mkdir(parents=True)
            tmp = "/tmp" if self.enabled else f"{scratch}/tmp"
            basics = {"PATH": SYSTEM_PATH, "LANG": "C.UTF-8", "USER": "sandbox", "TMPDIR": tmp}
            environment = {**basics, "HOME": f"{tmp}/home", **env}
            if self.enabled:
                mounts = mount_options(Path(scratch), readable, [workdir, *writable], hidden, gpu)
                options = [*_ISOLATION, *mounts, "--json-status-fd", str(status.fileno())]
                command = [self._bwrap, *options, "--chdir", str(workdir.resolve()), "--", *command]
            elif not shutil.which(
                workdir / command[0] if "/" in command[0] else command[0], path=environment["PATH"]
            ):
                raise SandboxFailed(f"The sandbox could not start: there is no {command[0]}")
            try:
                process = subprocess.Popen(
                    _limited(command, timeout),
                    cwd=workdir,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    pass_fds=[status.fileno()] if self.enabled else [],
                    start_new_session=True,
                )
            except OSError as error:
                raise SandboxFailed(f"The sandbox could not start: {error}") from None
            finished = follow(process, timeout, memory_mb)
            status.seek(0)
            # bubblewrap reports an exit code only for a command that it did start.
            if self.enabled and not finished.exceeded and b'"exit-code"' not in status.read():
                cause = one_line(finished.output, 300) or f"exit status {finished.returncode}"
                raise SandboxFailed(f"The sandbox could not start: {cause}")
        return finished


def python_folders() -> list[Path]:
    """What must be readable for `sys.executable` to start and to find its environment."""
    folders = [sys.prefix, sys.base_prefix, sys.base_exec_prefix]
    program = Path(sys.executable)
    while program.is_symlink():  # each link on the way to the real interpreter
        program = Path(os.path.normpath(program.parent / program.readlink()))
        folders.append(str(program.parent))
    return [Path(folder) for folder in dict.fromkeys(folders)]


def _limited(command: list[str], timeout: float) -> list[str]:
    """A shell sets the limits, since `preexec_fn` is not safe among threads.

    The limit on processor time is a last resort, for unsandboxed code that outlives the run.
    """
    seconds = math.ceil(timeout + 10) * (os.cpu_count() or 1)
    limits = f"ulimit -c 0; ulimit -f {MAX_FILE_BYTES // 512}; ulimit -t {seconds}"
    return ["/bin/sh", "-c", f'{{ {limits}; }} 2>/dev/null; exec "$@"', "sh", *command]
