"""Fixes in CMake files change the bytes at fault and no others."""

import re

import pytest

from tests.checks.test_cmake_rules import BASE, CMAKE, FUNCTIONS, configured, function, lender, uses

CALL = "add_modules_sources(OPTYPE mix ACLNNTYPE aclnn"
WITH_KEYWORD = uses() | function("x(DEPENDENCIES)")
WITH_FUNCTION = uses() | {
    FUNCTIONS: function("x()")[FUNCTIONS] + "function(add_dependent_ops a)\nendfunction()"
}
NEW_SOC = configured("ascend950")

# In each text, [a|b] stands for what the file holds before the fix, and after it.
CASES = [
    (WITH_KEYWORD, f"# 算子\n{CALL}[| DEPENDENCIES tools])"),
    (WITH_KEYWORD, f"{CALL}[| DEPENDENCIES tools] # why\n)\n"),
    (WITH_KEYWORD, f'{CALL}\n\tDEPENDENCIES "a;b"[| tools]\n\tDISABLE_IN_OPP TRUE)\n'),
    (WITH_KEYWORD, f"{CALL} DEPENDENCIES[| tools])\n"),
    (WITH_FUNCTION, f"{CALL}) # why[|\nadd_dependent_ops(tools)]\n"),
    (uses() | lender(more="DEPENDENCIES a"), f"{CALL}[| DEPENDENCIES tools])"),
    (uses(), f"{CALL})"),
    (
        NEW_SOC,
        '# 旧 ascend910_95\nset(A "mc62;[ascend910_95|ascend950]")\n'
        f"{CALL} COMPUTE_UNIT ${{A}} TILING_DIR a b)\n"
        "add_kernel_sources(COMPUTE_UNITS [Ascend950|ascend950])\n",
    ),
    (NEW_SOC, f"{CALL} COMPUTE_UNIT [acsend950|ascend950] TILING_DIR a)"),
    (NEW_SOC, f"{CALL} COMPUTE_UNIT ascend910_95 ascend950 TILING_DIR a b)"),
    (NEW_SOC, f"{CALL} COMPUTE_UNIT ascend350 TILING_DIR a)"),
    (NEW_SOC, f"{CALL} COMPUTE_UNIT mc62cm12a TILING_DIR a)"),
]
FORMS = [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("gb18030", "\r\n"), ("utf-16", "\n")]


@pytest.mark.parametrize(("number", "case"), list(enumerate(CASES)))
def test_only_an_unsafe_run_makes_the_edit(oppflow, project, number, case):
    files, text = case
    encoding, newline = FORMS[number % len(FORMS)]
    before, after = (
        re.sub(r"\[([^|]*)\|([^\]]*)\]", side, text).replace("\n", newline).encode(encoding)
        for side in (r"\1", r"\2")
    )
    root = project(BASE | files | {CMAKE: before})
    oppflow("fix", root)
    assert (root / CMAKE).read_bytes() == before
    oppflow("fix", root, "--unsafe")
    assert (root / CMAKE).read_bytes() == after
