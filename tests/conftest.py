import os
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from oppflow.cli import main
from tests.support import REPOSITORY, write_files

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def oppflow(capsys):
    """Runs the command in this process."""

    def run(*args):
        try:
            status = main([str(arg) for arg in args])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def project(tmp_path):
    """Writes {relative path: text or bytes} into a folder, and returns the folder."""
    return lambda files, name="project": write_files(tmp_path / name, files)


@pytest.fixture
def case(tmp_path):
    """Copies one of tests/cases, and returns the copy."""
    return lambda name: Path(shutil.copytree(REPOSITORY / "tests/cases" / name, tmp_path / name))


@pytest.fixture(scope="session")
def corpus():
    folder = Path(os.environ.get("OPPFLOW_CORPUS", REPOSITORY.parent / "shared/corpus"))
    if not folder.is_dir():
        pytest.skip("the corpus is absent: set OPPFLOW_CORPUS")
    return folder


@pytest.fixture(scope="session")
def upstream():
    """The folder that holds checkouts named ops-nn and ops-math."""
    folder = os.environ.get("OPPFLOW_UPSTREAM", "")
    if not folder or not all(Path(folder, name).is_dir() for name in ("ops-nn", "ops-math")):
        pytest.skip("no checkouts of ops-nn and ops-math: set OPPFLOW_UPSTREAM to their folder")
    return Path(folder)


@pytest.fixture(autouse=True)
def no_cann_environment(monkeypatch):
    monkeypatch.delenv("ASCEND_CUSTOM_OPP_PATH", raising=False)
    monkeypatch.delenv("ASCEND_OPP_PATH", raising=False)


@pytest.fixture(autouse=True)
def user_cache(monkeypatch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("user-cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def build(oppflow, out, tmp_path, monkeypatch):
    """Runs `oppflow build --direct` into `out`, from the test's own folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *args: oppflow("build", "--direct", "--out", out, "--jobs", 1, *args)
