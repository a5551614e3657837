import codecs
import os
import subprocess

import pytest

from oppflow.core.edits import FileChange, Rename, rename, with_text, write
from oppflow.vendors.patch import patch, patch_folder

SAVED = {
    "plain": (b"", "utf-8", "\n"),
    "crlf": (codecs.BOM_UTF8, "utf-8", "\r\n"),
    "cr": (b"", "utf-8", "\r"),
    "gbk": (b"", "gbk", "\r\n"),
    "utf-16-le": (codecs.BOM_LE, "utf-16-le", "\r\n"),
    "utf-16-be": (codecs.BOM_BE, "utf-16-be", "\n"),
}


@pytest.mark.parametrize("name", ["a.ini", 'a "b" 算子.ini'])
@pytest.mark.parametrize("form", SAVED)
def test_git_applies_the_patch_from_a_subfolder(tmp_path, monkeypatch, form, name):
    mark, codec, newline = SAVED[form]
    old, new = (f"# 上面的算子{newline}one{newline}{last}" for last in ("two", "three"))
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    path = tmp_path / "sub" / name
    path.parent.mkdir()
    path.write_bytes(before := mark + old.encode(codec))
    monkeypatch.chdir(path.parent)

    change = FileChange(name, before, with_text(before, name, new))
    text = patch(change, patch_folder(["."]), to=f"moved/{name}")
    text += patch(FileChange("new.ini", None, b"x\n"), patch_folder(["."]))
    subprocess.run(["git", "apply"], input=text, check=True)

    assert (path.parent / "moved" / name).read_bytes() == mark + new.encode(codec)
    assert sorted(os.listdir()) == ["moved", "new.ini"]


def test_writing_keeps_the_link_and_the_mode(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_bytes(b"old")
    real.chmod(0o750)
    link.symlink_to("real")
    write(FileChange(str(link), b"old", b"new"))
    assert (link.is_symlink(), real.read_bytes(), real.stat().st_mode & 0o777) == (
        True,
        b"new",
        0o750,
    )


def test_nothing_of_the_user_is_replaced(tmp_path):
    one, other = tmp_path / "one", tmp_path / "other"
    one.write_bytes(b"edited")
    other.write_bytes(b"other")
    for before in (b"old", None):
        with pytest.raises(OSError, match="changed meanwhile"):
            write(FileChange(str(one), before, b"new"))
    with pytest.raises(OSError, match="exists already"):
        rename(Rename(str(one), str(other)))
    one.chmod(0o444)
    with pytest.raises(OSError, match="read-only"):
        write(FileChange(str(one), b"edited", b"new"))
    assert (one.read_bytes(), other.read_bytes()) == (b"edited", b"other")
