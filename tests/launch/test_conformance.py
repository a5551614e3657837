import json

import pytest

from oppflow.launch.sweep import sweep
from tests.launch.kernels import kernel_of, texts
from tests.support import read_files, write_files

pytestmark = pytest.mark.conformance


@pytest.fixture(scope="module")
def cases(corpus):
    cases = list(map(json.loads, (corpus / "launch/cases.jsonl").read_text().splitlines()))
    assert len(cases) == 1513
    return cases


def files_of(case):
    files = {"k.json": case["mapping"], "k_shape_info.json": case["shape_info"]}
    return {name: value for name, value in files.items() if value is not None}


def test_every_case_through_the_command(oppflow, cases, tmp_path):
    for case in cases:
        meta, expected = write_files(tmp_path / case["id"], texts(files_of(case))), case["expect"]
        flags = ["--shapes", json.dumps(case["shapes"]), "--format", "json", "--out", meta / "out"]
        status, out, _ = oppflow("launch", meta, "k", *flags)
        printed = {key: value for key, value in json.loads(out).items() if key != "message"}
        assert (status, printed) == (int("error" in expected), expected), case["id"]
        written = {name: expected.get(name) for name in ("shape_arg", "runtime_arg")}
        assert read_files(meta / "out") == {
            f"k_{name}.txt": text.encode() for name, text in written.items() if text
        }


def test_a_sweep_of_each_case_agrees(cases):
    for case in (case for case in cases if case["origin"] != "broken"):
        kernel = kernel_of(files_of(case))
        extents = {
            symbol: extent
            for host, shape in zip(kernel.host_shapes or (), case["shapes"], strict=False)
            for symbol, extent in zip(host, shape, strict=True)
            if isinstance(symbol, str)
        }
        assert sweep(kernel, extents, keep=0).failed == ("error" in case["expect"]), case["id"]
