import json
import lzma

import pytest

from oppflow.core.findings import Location
from oppflow.kernelplan.derived import derived_entries
from oppflow.opinfo.model import OpInfo

pytestmark = [pytest.mark.conformance, pytest.mark.parametrize("name", ["ops-nn", "ops-math"])]

MEMBERS = ("origin", "folder", "entry", "arguments", "keys", "source", "optional_input_mode")


def expected(corpus, name):
    return json.loads(lzma.decompress((corpus / f"kernel-plan/{name}.json.xz").read_bytes()))


def by_name(kernels):
    """The corpus leaves out `examples/`."""
    return {
        (kernel["op"], kernel["soc"], kernel["bin_filename"]): [kernel.get(m) for m in MEMBERS]
        for kernel in kernels
        if not kernel["source"].startswith("examples/")
    }


def pairs(items):
    return {(item["op"], item["soc"]) for item in items}


def test_the_plan_is_that_of_the_projects_own_scripts(oppflow, corpus, upstream, name):
    outcome = oppflow("plan", upstream / name, "--format", "json", "--no-cache")
    ours, theirs = json.loads(outcome.out), expected(corpus, f"{name}.plan")
    assert outcome.status == 0
    assert by_name(ours["kernels"]) == by_name(theirs["kernels"])
    assert pairs(ours["skipped"]) - pairs(theirs["unjudged"]) == pairs(theirs["skipped"])


def test_derived_entries_are_the_templates(build, out, corpus, upstream, name):
    assert build(upstream / name).status == 0
    files = out.glob("vendors/*/op_impl/ai_core/tbe/config/*/*.json")
    op_info = {path.parent.name: json.loads(path.read_bytes()) for path in files}
    for each in expected(corpus, f"{name}.derived")["lists"]:
        op_type, soc = each["op_type"], each["soc"]
        op = OpInfo(op_type, soc, Location(""), op_info[soc][op_type], {})
        assert json.dumps(derived_entries(op, fold=True)) == json.dumps(each["op_list"]), op_type
