"""Timing whole processes, each tool in a plain environment of its own. It needs a Unix."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
ENVIRONMENTS = Path(tempfile.gettempdir(), "arena-benchmark")
REQUIREMENTS = {
    "arena": [ROOT],
    "arena-beside-timeout": [ROOT, "pytest-timeout"],
    "pytest": ["pytest"],
    "pydantic-evals": ["pydantic-evals", "pydantic-ai-slim[openai]"],
    "inspect-ai": ["inspect-ai", "openai"],
}
#: pytest with the plugins of a plain install, whatever else this environment has.
PLAIN_PYTEST = [
    *(sys.executable, "-m", "pytest", "--disable-plugin-autoload"),
    *("-p", "anyio", "-p", "xdist", "-p", "huggingface_hub"),
]


class Timing(NamedTuple):
    seconds: float
    #: The peak of the largest process, in units of 2**20 bytes.
    megabytes: float
    status: int
    output: str


def environment(name, home=ENVIRONMENTS):
    """The `bin` folder of a tool's environment. Ours is installed afresh from the checkout."""
    folder = home / name
    if name == "promptfoo":
        if not (folder / "installed").exists():
            subprocess.run(["npm", "install", "--prefix", folder, "promptfoo@latest"], check=True)
            (folder / "installed").touch()
        return folder / "node_modules/.bin"
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
    elif ROOT not in REQUIREMENTS[name]:
        return folder / "bin"
    pip = [folder / "bin/python", "-m", "pip", "--quiet"]
    subprocess.run([*pip, "install", *REQUIREMENTS[name]], check=True)
    (folder / "installed").touch()
    return folder / "bin"


def forget_rewritten_modules(bin_folder):
    """Those that pytest has cached, as it cannot where Python may write no bytecode."""
    for cached in bin_folder.parent.rglob("*-pytest-*.pyc"):
        cached.unlink()


def timed(command, folder, variables, *, bytecode=True):
    left_out = ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED")
    env = {name: value for name, value in os.environ.items() if name not in left_out} | variables
    if not bytecode:
        env["PYTHONDONTWRITEBYTECODE"] = "1"
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Timing(seconds, megabytes, process.returncode, output.read())
