"""The readers that all checks share."""

import pytest

from oppflow.checks.code_search import closing
from oppflow.checks.kernel_keys import announced_keys
from oppflow.checks.source_file import SourceFile
from oppflow.core.socs import Soc
from oppflow.cpp.scan import KernelBuild
from tests.cpp.support import MemoryTree

BUILDS = [KernelBuild(Soc(name)) for name in ("ascend310p", "ascend910b", "ascend950")]


def source_of(text):
    return SourceFile(MemoryTree({"a.cpp": text}), "a.cpp")


def test_builds_share_a_file_only_if_they_see_the_same():
    source = source_of("#if __CCE_AICORE__ == 200\n#define OLD\nint a;\n#else\nint b;\n#endif\n")
    old, middle, new = map(source.visible, BUILDS)
    assert middle is new
    assert (old.code.split(), list(old.defines)) == (["int", "a;"], ["OLD"])
    assert (new.code.split(), list(new.defines)) == (["int", "b;"], [])
    assert new.locate(new.code.index("b")).line == 5


def test_only_a_whole_statement_announces_a_key():
    text = "{ TILING_KEY_IS(1); TILING_KEY_IS(2);\nbool b = TILING_KEY_IS(3); MY_TILING_KEY_IS(4);"
    file = source_of(text + "\n#if X\nTILING_KEY_IS(5);\n#endif\n}").visible(BUILDS[0])
    assert {key: at.line for key, at in announced_keys(file).items()} == {"1": 1, "2": 1, "5": 4}


@pytest.mark.parametrize(
    ("code", "end"), [("()", 1), ("(a(b)(c))d)", 8), ("{ ( } )", 4), ("((a)", 4), ("{{{}}}}", 5)]
)
def test_a_bracket_closes_at_its_own_depth_or_else_at_the_end(code, end):
    assert closing(code, 0) == end
