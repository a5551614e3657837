"""oppflow as users get it: installed somewhere else, from a wheel or from git."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

import oppflow
from tests.samples import built, op_files
from tests.support import REPOSITORY, write_files

SOURCES = ["oppflow", "flows", "tasks", "pyproject.toml", "README.md"]
OFFLINE = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index"]


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "checkout"
    ignored = shutil.ignore_patterns("__pycache__")
    for name in SOURCES[:3]:
        shutil.copytree(REPOSITORY / name, folder / name, symlinks=True, ignore=ignored)
    for name in SOURCES[3:]:
        shutil.copy(REPOSITORY / name, folder)
    return folder


def as_wheel(checkout):
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "-w", checkout.parent, checkout)
    (wheel,) = checkout.parent.glob("*.whl")
    tops = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert tops == {"oppflow", f"oppflow-{oppflow.__version__}.dist-info"}
    return wheel


def as_git_url(checkout):
    identity = ["-c", "user.name=oppflow", "-c", "user.email=oppflow@localhost"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "All"]):
        run("git", *command, cwd=checkout)
    return f"git+file://{checkout}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_an_installed_copy_builds_beside_a_foreign_tasks_module(checkout, tmp_path, package):
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", *OFFLINE, "--target", site, package(checkout))
    foreign = "raise SystemExit('the wrong module')"
    folder = write_files(
        tmp_path / "work", op_files("A") | {"tasks.py": foreign, "flows.py": foreign}
    )
    # Without `site`, the editable install of this checkout is out of reach; the libraries are not.
    path = os.pathsep.join([str(site), sysconfig.get_path("purelib")])
    python = [sys.executable, "-S"]
    options = {
        "cwd": folder,
        "env": os.environ | {"PYTHONPATH": path, "PREFECT_HOME": str(tmp_path)},
    }

    run(*python, "-m", "oppflow", "build", ".", "--direct", **options)
    assert len(built(folder / "artifacts")) == 7
    program = "import oppflow.flows.build as flow; print(flow.__file__)"
    assert run(*python, "-c", program, **options).startswith(str(site))


def test_every_public_name_resolves():
    assert all(getattr(oppflow, name) for name in oppflow.__all__)
    assert not hasattr(oppflow, "Rule")
