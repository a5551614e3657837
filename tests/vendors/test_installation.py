"""`oppflow vendors`."""

import json

import pytest

from tests.samples import OP_INFO


@pytest.fixture
def opp(project, monkeypatch):
    root = project(
        {
            "vendors/config.ini": "load_priority=b,a\n",
            f"vendors/a/{OP_INFO}": '{"Add": {}, "Own": {}}',
            f"vendors/b/{OP_INFO}": '{"Add": {}}',
            "vendors/b/op_impl/cpu/config/cust_aicpu_kernel.json": '{"Own": {}}',
            "built-in/" + OP_INFO.replace(".json", "-nn.json"): '{"Add": {}}',
            "built-in/" + OP_INFO.replace("910b", "310p"): '{"Add": {}}',
        }
    )
    for path in root.rglob("*"):
        path.chmod(0o755)
    monkeypatch.setenv("ASCEND_OPP_PATH", str(root))
    return root


def faults(oppflow):
    return [f["rule"] for f in json.loads(oppflow("vendors", "--format", "json").out)["findings"]]


def test_order_and_shadowing(oppflow, opp):
    result = oppflow("vendors")
    assert result.status == 0
    assert result.out.replace(str(opp), "OPP").strip().splitlines() == [
        "Lookup order:",
        "  1. b            2 ops  OPP/vendors/b",
        "  2. a            2 ops  OPP/vendors/a",
        "  3. built-in     1 op   OPP/built-in",
        "",
        "Shadowed ops:",
        "  Add on ascend910b: b, which shadows a, built-in",
    ]


def test_who_supplies_one_op(oppflow, opp, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", f"{opp}/vendors/a")
    assert oppflow("vendors", "Add").out.strip().splitlines()[-2:] == [
        "  Add on ascend310p: built-in",
        "  Add on ascend910b: a, which shadows b, built-in",
    ]
    missing = oppflow("vendors", "add")
    assert missing.status == 1
    assert 'did you mean "Add"?' in missing.out


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ("load_priority=b,a", []),
        ("load_priority=b,a,gone\n", ["vendor-missing"]),
        ("load_priority=b\n", ["vendor-unlisted"]),
        ("load_priority=\n", ["load-priority-empty", "vendor-unlisted", "vendor-unlisted"]),
        ("# ours\nload_priority=b,a\n", ["load-priority-misplaced"]),
        ("load_priority = b, a,,b\r\n", ["load-priority-form"]),
        ("\ufeffload_priority=b,a\n", ["load-priority-form"]),
        ("Load_Priority=b,a\n", ["load-priority-form"]),
        ("load_priority=b,a,../..\n", ["load-priority-form"]),
    ],
)
def test_faults_of_the_list(oppflow, opp, text, rules):
    (opp / "vendors/config.ini").write_bytes(text.encode())
    assert faults(oppflow) == rules


def test_files_that_others_cannot_read(oppflow, opp):
    (opp / "vendors/a" / OP_INFO).chmod(0o640)
    assert faults(oppflow) == ["vendor-private-files"]


def test_a_vendor_installed_below_a_custom_path_is_never_loaded(oppflow, opp, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(opp))
    monkeypatch.setenv("ASCEND_OPP_PATH", str(opp / "absent"))
    assert faults(oppflow) == ["vendor-unlisted", "vendor-unlisted"]
