import pytest

from oppflow.ops.cmake import read_settings
from oppflow.ops.cmake_syntax import commands
from tests.cpp.support import MemoryTree

GENERAL = "add_kernel_sources(SIMPLIFIED_KEY None)\n"
OWN = "add_kernel_sources(\n  KERNEL_SRC arch35/a.cpp\n  COMPUTE_UNITS ascend950 ascend350)\n"


def settings(*texts):
    files = {f"{number}/CMakeLists.txt": text for number, text in enumerate(texts)}
    return read_settings(MemoryTree(files), list(files))[0]


def arguments(text):
    return [command.arguments for command in commands(text, "CMakeLists.txt", {})][-1]


@pytest.mark.parametrize("text", [GENERAL + OWN, OWN + GENERAL])
def test_a_socs_own_call_overrides_the_general_one_in_any_order(text):
    own, other = map(settings(text).kernel_sources, ("ascend950", "ascend910b"))
    assert (own.value("KERNEL_SRC"), own.value("SIMPLIFIED_KEY")) == ("arch35/a.cpp", None)
    assert (other.value("KERNEL_SRC"), other.value("SIMPLIFIED_KEY")) == (None, "None")


def test_a_call_for_other_socs_does_not_apply():
    assert settings(OWN).kernel_sources("ascend910b") is None


def test_a_keyword_knows_its_line():
    assert settings("\n" + OWN).kernel_sources("ascend350").locate("COMPUTE_UNITS").line == 4


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('f(a "b c" "d;e" # not (this\n g)', ["a", "b c", "d", "e", "g"]),
        ('f(a "#b)")', ["a", "#b)"]),
        ("f(a)\n#[[ g(b)\ng(c) ]]", ["a"]),
        ("F (a (b) c)", ["a", "b", "c"]),
        ('set(L "a" b)\nf(${L} x${M})', ["a", "b", "x${M}"]),
        ("set(L a)\nif(X)\nset(L b)\nendif()\nf(${L})", ["${L}"]),
        ("set(L a)\nlist(APPEND L b)\nf(${L})", ["${L}"]),
        ("if(X)\nendif()\nset(L b)\nf(${L})", ["b"]),
    ],
)
def test_arguments(text, expected):
    assert arguments(text) == expected


def test_a_subfolder_sees_the_variables_of_the_ops_folder():
    read = settings("set(UNITS mc62)", "add_kernel_sources(COMPUTE_UNITS ${UNITS})")
    assert read.kernel_sources("mc62")
    assert not read.kernel_sources("ascend950")


def test_each_optype_has_its_own_aclnn_kind():
    read = settings("add(OPTYPE a b ACLNNTYPE aclnn aclnn_exclude DEPENDENCIES c d HOSTCPU TRUE)")
    kinds = [read.aclnn_kind(f"op_host/{name}_def.cpp") for name in "abc"]
    assert (kinds, read.dependencies()) == (["aclnn", "aclnn_exclude", None], ["c", "d"])


def test_variables_that_double_are_refused():
    read = settings("set(A xx)\n" + "set(A ${A}${A})\n" * 40 + GENERAL)
    assert (read.fault.rule, read.fault.line) == ("limit-exceeded", 17)
