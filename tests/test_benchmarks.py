"""The inputs that the benchmarks make for themselves must be sound, or they would time failures."""

from benchmarks.inputs import generated_package, generated_repository
from tests.samples import last_run


def built(oppflow, root, out):
    assert oppflow("build", root, "--direct", "--out", out).status == 0
    return last_run(out)["vendors"][0]


def test_the_generated_package_has_its_ops_and_kernels(oppflow, tmp_path):
    vendor = built(oppflow, generated_package(tmp_path / "package", 2), tmp_path / "out")
    assert (len(vendor["ops"]), vendor["kernels"]) == (2 * 6, 2 * 12)


def test_the_generated_repository_has_its_ops_and_no_finding(oppflow, tmp_path):
    vendor = built(oppflow, generated_repository(tmp_path / "sources", 2), tmp_path / "out")
    assert {op["name"] for op in vendor["ops"]} == {"Op0", "Op1"}
    assert not vendor.get("findings")
