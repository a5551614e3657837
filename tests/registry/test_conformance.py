import ast
import hashlib
import json
import re
from functools import cache

import pytest

from oppflow.registry.reader import read_registry_file
from oppflow.registry.rules import contradictions
from oppflow.registry.selection import select
from oppflow.registry.settings import torch_release

pytestmark = pytest.mark.conformance


@pytest.fixture
def folder(corpus):
    return corpus / "torch-registry"


def load(path):
    return json.loads(path.read_bytes())


@pytest.mark.parametrize("number", range(4))
def test_merge_cases(oppflow, folder, tmp_path, number):
    case = load(folder / "cases.json")["merge"][number]
    flags = ["--torch", case["torch_version"], "--out", tmp_path]
    if not case["profile_of_real_build"]:
        flags += ["--profile", case["profile"]]
    assert oppflow("registry", folder / case["native"], folder / case["plugin"], *flags).status == 0
    merged = tmp_path / "npu_native_functions_by_codegen.yaml"
    assert merged.read_bytes() == (folder / case["merged"]).read_bytes()
    assert load(tmp_path / "wrap_names.json") == load(folder / case["wrap_names"])
    exposed = (tmp_path / "exposed_api.py").read_text().removeprefix("public_npu_functions = ")
    assert ast.literal_eval(exposed) == load(folder / case["exposed"])


def test_select_cases(folder):
    @cache
    def read(path):
        return read_registry_file((folder / path).read_text(), path, is_plugin=True)[0]

    cases = load(folder / "cases.json")["select"]
    assert len(cases) == 22
    for case in cases:
        selected, faults = select(read(case["plugin"]), torch_release(case["torch_version"]))
        canonical = json.dumps(selected.value(), sort_keys=True, separators=(",", ":"))
        assert hashlib.sha256(canonical.encode()).hexdigest() == case["canonical_sha256"]
        assert faults == []
        warned = {"registry-duplicate-function": [], "registry-implemented-and-listed": []}
        for finding in contradictions(selected):
            name, section, *_ = re.findall(r'"(.*?)"', finding.message)
            warned[finding.rule].append([section, name])
        expected = [case["duplicate_funcs"], case["implemented_and_listed"]]
        assert list(map(sorted, warned.values())) == expected
