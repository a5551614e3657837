import os

import pytest

from oppflow.vendors.git import GitError, Revision, commit_of, git, revision_of
from tests.repositories import commit, run_git


@pytest.fixture
def repository(tmp_path):
    commit(tmp_path / "r", {"ops/a.ini": "a", "other/b.ini": "b", ".gitignore": "ignored/\n"})
    return tmp_path / "r"


def test_only_changes_below_the_root_are_marked(repository):
    head, root = run_git(repository, "rev-parse", "HEAD"), str(repository / "ops")
    (repository / "other/b.ini").write_text("edited")
    assert revision_of(root) == Revision(head, uncommitted=False)
    (repository / "ops/out").mkdir()
    (repository / "ops/out/new").write_text("")
    assert revision_of(root) == Revision(head, uncommitted=True)
    assert revision_of(root, [f"{root}/out"]) == Revision(head, uncommitted=False)


def test_an_ignored_root_is_not_what_was_committed(repository):
    (repository / "ignored").mkdir()
    (repository / "ignored/a.ini").write_text("")
    assert revision_of(str(repository / "ignored")).uncommitted


def test_an_edit_in_a_submodule_is_marked(repository):
    commit(repository / "inner", {"c.ini": "c"})
    commit(repository, {".gitmodules": ""})
    assert not revision_of(str(repository)).uncommitted
    (repository / "inner/c.ini").write_text("edited")
    assert revision_of(str(repository)).uncommitted


def test_no_revision_without_a_commit(tmp_path):
    assert revision_of(str(tmp_path)) is None
    run_git(tmp_path, "init")
    assert revision_of(str(tmp_path)) is None


def test_reading_runs_nothing_and_changes_nothing(repository, tmp_path):
    commit(repository, {".gitattributes": "*.ini filter=note\n"})
    for key in ("filter.note.clean", "core.fsmonitor"):
        run_git(repository, "config", key, f"touch {tmp_path}/ran; cat")
    run_git(repository, "config", "filter.note.required", "true")
    os.utime(repository / "ops/a.ini", (1, 1))
    index = (repository / ".git/index").read_bytes()
    assert not revision_of(str(repository)).uncommitted
    assert not (tmp_path / "ran").exists()
    assert (repository / ".git/index").read_bytes() == index


def test_the_repository_of_a_calling_hook_is_not_used(repository, tmp_path, monkeypatch):
    head = commit(tmp_path / "another")
    monkeypatch.setenv("GIT_DIR", str(repository / ".git"))
    assert revision_of(str(tmp_path / "another")) == Revision(head)


@pytest.mark.parametrize("ref", ["--all", "missing", "HEAD\nHEAD", ""])
def test_what_names_no_commit(repository, ref):
    assert commit_of(str(repository), ref) is None


def test_the_time_limit_ends_git_and_its_children(repository):
    with pytest.raises(GitError, match="timed out"):
        git(str(repository), "wait", settings={"alias.wait": "!sleep 600"}, seconds=0.1)


def test_a_long_error_keeps_its_start_and_its_end(repository):
    with pytest.raises(GitError, match=r"^1 2 3 4 \.\.\. 997 998 999 1000$"):
        git(str(repository), "fail", settings={"alias.fail": "!seq 1000 >&2; false"})
