"""The package as users get it, away from the checkout."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.engine
@pytest.mark.parametrize("source", [pytest.param("wheel", marks=pytest.mark.manual), "git"])
def test_it_runs_in_an_empty_folder(tmp_path, monkeypatch, require, source):
    monkeypatch.delenv("PYTHONPATH", raising=False)  # it may lead to the checkout

    def run(*command):
        ran = subprocess.run(
            command, cwd=tmp_path / "empty", capture_output=True, text=True, check=False
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    (tmp_path / "empty").mkdir()
    venv.create(tmp_path / "env")
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    python, pip = scripts / "python", (sys.executable, "-m", "pip")
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        [package] = tmp_path.glob("*.whl")
    else:
        require((ROOT / ".git").exists(), "The git repository")
        package = f"git+{ROOT.as_uri()}"
    run(*pip, "--python", python, "install", "--no-deps", package)
    # The dependencies are borrowed, behind the new install, to save downloading them again.
    site = Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip())
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert str(site) in run(python, "-c", "import pytest_arena; print(pytest_arena.__file__)")

    run(scripts / "arena", "init")
    for domain in ("search_arena", "selector_v1", "tickets", "helpdesk"):
        assert f"arena: {domain}" in run(python, "-m", "pytest", "evalsuites", "--domain", domain)
