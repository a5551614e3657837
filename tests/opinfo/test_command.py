import json
from pathlib import Path

import pytest

from tests.opinfo.samples import AI_CORE, CPU, edited, output
from tests.support import read_files


@pytest.fixture
def folder(project, monkeypatch):
    """Writes files and makes their folder the current one."""

    def enter(files):
        monkeypatch.chdir(project(files))
        return Path()

    return enter


@pytest.mark.parametrize(
    ("source", "args", "target"),
    [
        ("tbe_ops_info.ini", [], "tbe_ops_info.json"),
        ("tbe_ops_info.ini", ["out.json"], "out.json"),
        ("X.INI", ["X.INI"], "X.json"),
        ("gemini", ["gemini"], "gemini.json"),
        ("a.ini.d/算 子.ini", ["a.ini.d/算 子.ini"], "a.ini.d/算 子.json"),
        ("a.ini", ["new/folder/OUT.JSON", "a.ini", "a.ini"], "new/folder/OUT.JSON"),
    ],
)
def test_where_the_output_goes(oppflow, folder, source, args, target):
    root = folder({source: AI_CORE})
    assert oppflow("convert", *args) == (0, "", f"{target}: 1 op, written\n")
    assert read_files(root) == {source: AI_CORE.encode(), target: output(AI_CORE).encode()}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_files_as_windows_saves_them(oppflow, folder, encoding):
    text = edited(AI_CORE, "opFile.value=混合")
    folder({"a.ini": text.replace("\n", "\r\n").encode(encoding)})
    assert oppflow("convert", "a.ini").status == 0
    assert Path("a.json").read_text() == output(text)


def test_inputs_merge_and_a_second_run_rewrites_nothing(oppflow, folder):
    folder({"a.ini": CPU, "b.ini": AI_CORE})
    oppflow("convert", "a.ini", "b.ini")
    assert list(json.loads(Path("b.json").read_text())) == ["Blend", "Tally"]
    assert oppflow("convert", "a.ini", "b.ini").err == "b.json: 2 ops, unchanged\n"


def test_every_file_is_checked_and_the_old_output_kept(oppflow, folder):
    faulty = edited(AI_CORE, "input0.name")
    folder({"a.ini": b"\0\0\0", "b.ini": faulty, "out.json": "old"})
    status, out, err = oppflow("convert", "a.ini", "b.ini", "out.json")
    assert (status, err, Path("out.json").read_text()) == (1, "out.json was not written\n", "old")
    assert "a.ini:1: error[unreadable]" in out
    assert "b.ini:2: error[io-name-missing]: input0.name is not set" in out


def test_a_cpu_op_and_an_ai_core_op_cannot_share_a_name_in_one_file(oppflow, folder):
    folder({"a.ini": AI_CORE + CPU.replace("Tally", "Blend")})
    assert "a.ini:20: error[duplicate-op]" in oppflow("convert", "a.ini").out


@pytest.mark.parametrize(("profile", "status"), [("default", 0), ("reference", 0), ("strict", 1)])
def test_only_strict_fails_on_a_warning(oppflow, folder, profile, status):
    folder({"a.ini": edited(AI_CORE, "heavyOp.flag=yes")})
    assert oppflow("convert", "a.ini", "--profile", profile).status == status
    assert Path("a.json").exists() == (status == 0)


def test_a_linked_output_is_written_through(oppflow, folder):
    folder({"a.ini": AI_CORE, "real.json": "old"})
    Path("a.json").symlink_to("real.json")
    oppflow("convert", "a.ini")
    assert Path("real.json").read_text() == output(AI_CORE)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "tbe_ops_info.ini: no such file"),
        (["a.ini", "gone.ini", "out.json"], "gone.ini: no such file"),
        (["a.ini", "out.txt"], "out.txt: no such file (an output's name ends in .json)"),
        (["a.ini", "out.json", "b.json"], "name one output, not both out.json and b.json"),
        (["a.ini", "link.json"], "the output link.json is the input a.ini"),
        (["."], ". is a folder: name its ini files, or use `oppflow build`"),
    ],
)
def test_a_command_that_cannot_run_touches_nothing(oppflow, folder, args, message):
    root = folder({"a.ini": AI_CORE, "out.json": "old"})
    Path("link.json").symlink_to("a.ini")
    before = read_files(root)
    assert oppflow("convert", *args) == (2, "", f"oppflow: {message}\n")
    assert read_files(root) == before
