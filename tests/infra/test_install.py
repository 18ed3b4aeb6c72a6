"""ugl works away from its checkout. Only ugl itself is installed; its dependencies are those already here."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from commands import reuse_stages

ROOT = Path(__file__).parents[2]
PIP = (sys.executable, "-m", "pip", "--quiet")
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation")


def install(requirement, folder):
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    # A plain path entry does not run that folder's own .pth files, so the editable install stays out of sight.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    subprocess.run(
        [*PIP, f"--python={folder}/bin/python", "install", "--ignore-installed", *OFFLINE, requirement], check=True
    )
    return folder / "bin/ugl"


def run_in(folder, command, *arguments):
    environment = {name: value for name, value in os.environ.items() if name not in ("UGL_HOME", "PYTHONPATH")}
    folder.mkdir(exist_ok=True)
    done = subprocess.run(
        [command, "run", "--json", *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert [path.name for path in folder.iterdir()] == [".ugl"]
    return json.loads(done.stdout)


def test_a_wheel_and_a_git_url_both_run_in_an_empty_folder(tmp_path):
    source = tmp_path / "source"
    for name in ("components", "feature_repo", "pipelines", "src"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("README.md", "pyproject.toml"):
        shutil.copy(ROOT / name, source)
    git = [
        "git",
        "-C",
        source,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "commit.gpgsign=false",
    ]
    for arguments in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=All"]):
        subprocess.run([*git, *arguments], check=True)
    subprocess.run([*PIP, "wheel", *OFFLINE, f"--wheel-dir={tmp_path}", source], check=True)
    from_wheel = install(next(tmp_path.glob("*.whl")), tmp_path / "python3 wheel")
    from_git = install(f"git+{source.as_uri()}", tmp_path / "git")
    shutil.rmtree(source)

    first = run_in(tmp_path / "first", from_wheel, "--config=smoke")
    assert first["promoted"] and Path(first["report"]).is_relative_to(tmp_path / "first")
    reuse_stages(tmp_path / "first/.ugl", tmp_path / "second/.ugl")
    assert run_in(tmp_path / "second", from_git, "--config=smoke")["scorer"] == first["scorer"]
