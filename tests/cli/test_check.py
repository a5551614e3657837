import json
import subprocess
import sys

import pytest

from tests.samples import INI, broken_ini, definition, ini, kernel, tiling
from tests.support import REPOSITORY, read_files

REPO = {
    "build.sh": "",
    "common/sizes.h": "constexpr int N = 2;",
    "math/a/op_host/a_def.cpp": definition("A"),
    "math/a/op_host/a_tiling.h": tiling("A", "N", '#include "common/sizes.h"'),
    "math/b/op_host/b_def.cpp": definition("B"),
    "math/b/op_host/config/ascend910b/b_binary.json": '{"op_type": "B", "op_list": []}',
    "math/c/op_host/c_def.cpp": definition("C", "DT_NONSENSE"),
}


@pytest.fixture
def check(oppflow, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*paths):
        result = oppflow("check", "--format", "json", *paths)
        return result.status, [(f["path"], f["rule"]) for f in json.loads(result.out)["findings"]]

    return run


def test_json_has_the_documented_members_and_nothing_is_written(
    oppflow, project, tmp_path, monkeypatch
):
    project({f"{INI}a.ini": broken_ini("A")})
    monkeypatch.chdir(tmp_path)
    before = read_files(tmp_path)
    result = oppflow("check", "project", "--format", "json")
    document = json.loads(result.out)
    assert (result.status, document["format_version"]) == (1, 1)
    assert {
        "rule": "param-type",
        "severity": "error",
        "vendor": "customize",
        "op": "A",
        "soc": "ascend910b",
        "path": f"project/{INI}a.ini",
        "line": 3,
    }.items() < document["findings"][0].items()
    assert read_files(tmp_path) == before


@pytest.mark.parametrize("path", ["math/a", "math/a/op_host", "math/a/op_host/a_tiling.h"])
def test_one_op_is_judged_alone_but_finds_its_includes(check, project, path):
    project(REPO)
    assert check(f"project/{path}") == (0, [])


def test_only_the_ops_asked_for_are_reported(check, project):
    project(REPO)
    config = "project/math/b/op_host/config/ascend910b/b_binary.json"
    assert check(config) == check("project/math/b") == (0, [(config, "binary-empty-op-list")])
    assert check("project/math/a", "project/math/c")[0] == check("project")[0] == 1


@pytest.mark.parametrize(
    ("name", "content", "rules"),
    [
        ("a.ini", ini("A"), []),
        ("a.ini", "", ["no-ops"]),
        ("a.ini", "[A]\n", ["empty-op"]),
        ("A_1.json", kernel("A_1", "flat"), ["kernel-unknown-dtype"]),
        ("a.json", '{"binFileName": ', ["kernel-json-invalid"]),
        ("a.json", "", ["no-inputs"]),
        ("notes.txt", "hello", ["no-inputs"]),
    ],
)
def test_a_single_file_needs_no_project_or_soc(check, project, name, content, rules):
    project({name: content, "neighbour.ini": broken_ini("B")})
    assert check(f"project/{name}") == (int(bool(rules)), [(f"project/{name}", r) for r in rules])


def test_files_from_a_commit_hook_are_judged_as_a_build_would(check, project):
    idle = ["math/d/op_host/op_api/aclnn_d.cpp", "math/d/op_host/config/d_impl_mode.ini"]
    config = "vendors: [{root: project, exclude: [math/c/]}]"
    project(REPO | dict.fromkeys(idle, "D=high_precision"))
    project({"oppflow.yaml": config}, ".")
    for path in [*idle, "math/c/op_host/c_def.cpp"]:
        assert check(f"project/{path}") == (0, [])
    assert check("project/math/d") == (0, [])


@pytest.mark.parametrize("folder", ["build", "tests", "third_party"])
def test_a_named_file_is_read_where_a_build_would_skip_it(check, project, folder):
    path = f"{folder}/e/op_host/e_def.cpp"
    project(REPO | {path: definition("E", "DT_NONSENSE")})
    found = check("project/math/a", f"project/{path}")
    assert found == (1, [(f"project/{path}", "cpp-unreadable")])


def test_a_configured_vendors_settings_apply_to_its_files(check, project):
    config = "vendors: [{root: v, rules: {param-type: warning}}]"
    project({"oppflow.yaml": config, f"v/{INI}a.ini": broken_ini("A")}, ".")
    assert check(f"v/{INI}a.ini") == (0, [(f"v/{INI}a.ini", "param-type")])


def test_check_loads_neither_prefect_nor_pandas():
    program = (
        "import sys; from oppflow.cli import main; status = main(['check', sys.argv[1]]); "
        "print(status, sorted({'prefect', 'pandas', 'numpy'} & set(sys.modules)))"
    )
    op = REPOSITORY / "examples/nimbus/math/scale_shift"
    printed = subprocess.check_output([sys.executable, "-c", program, op], text=True)
    assert printed.splitlines()[-1] == "0 []"


def test_a_source_line_that_is_cut_says_so(oppflow, project):
    text = broken_ini("A")
    line = next(line for line in text.splitlines() if "paramType" in line)
    root = project({f"{INI}a.ini": text.replace(line, line + "x" * 300)})
    assert f" | {(line + 'x' * 300)[:200]}...\n" in oppflow("check", root).out
