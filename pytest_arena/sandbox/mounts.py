"""Which files the sandbox shows, as bubblewrap's options."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

# Not all of /etc: it holds keys and passwords, which a sandbox that root starts could read.
_SYSTEM = (
    "usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32",
    "etc/alternatives", "etc/ld.so.*", "etc/localtime", "etc/java*", "etc/crypto-policies",
    "sys/devices/system/cpu", "sys/devices/system/node",
)  # fmt: skip
_GPU_FILES = ("sys/bus/pci", "sys/class/drm", "sys/devices", "sys/module")
_GPU_DEVICES = ("dev/nvidia*", "dev/dri", "dev/kfd", "dev/dxg")
# Container images often keep the project here.
_PROJECTS = Path("/usr/src")


def mount_options(
    scratch: Path,
    readable: Sequence[Path],
    writable: Sequence[Path],
    hidden: Sequence[Path],
    gpu: bool,
) -> list[str]:
    readable = [*_existing(_SYSTEM + _GPU_FILES if gpu else _SYSTEM), *readable]
    binds = {path.resolve(): "--ro-bind" for path in readable}
    binds |= {path.resolve(): "--bind" for path in writable}
    if gpu:
        binds |= dict.fromkeys(_existing(_GPU_DEVICES), "--dev-bind")
    home = Path(os.path.expanduser("~"))  # noqa: PTH111  (Path.home raises for an unknown user)
    secrets = (path.resolve() for path in (home, _PROJECTS, *hidden) if os.path.exists(path))  # noqa: PTH110
    # What is secret and lies within a folder that is shown gets something empty mounted over it.
    covers = [path for path in dict.fromkeys(secrets) if _within(path, binds)]

    options: list[str | Path] = ["--proc", "/proc", "--dev", "/dev"]
    options += ["--bind", scratch / "tmp", "/tmp", "--bind", scratch / "shm", "/dev/shm"]
    for path in sorted({*binds, *covers}):  # a folder sorts before what is in it
        if path not in covers:
            options += [binds[path], path, path]
        else:
            options += ["--tmpfs", path] if path.is_dir() else ["--ro-bind", os.devnull, path]
    # A path that was named through a link, such as /bin, must work under that name too.
    shown = list(binds)
    for path in sorted({Path(os.path.abspath(path)) for path in (*readable, *writable)}):  # noqa: PTH100
        if not _within(path, shown):
            options += ["--symlink", path.resolve(), path]
            shown.append(path)
    # These live in memory, where no limit would count what is written to them.
    for path in (*filter(Path.is_dir, covers), Path("/dev"), Path("/")):
        options += ["--remount-ro", path]
    return [str(option) for option in options]


def _existing(patterns: Iterable[str]) -> list[Path]:
    return [path for pattern in patterns for path in Path("/").glob(pattern) if path.exists()]


def _within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
