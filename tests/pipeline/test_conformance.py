"""CANN's sample projects, taken through a whole build."""

import json
from collections import defaultdict

import pytest

from tests.samples import last_run
from tests.support import read_files


@pytest.mark.conformance
def test_each_sample_project_gives_its_installed_op_info(build, corpus, tmp_path):
    folder = corpus / "op-info"
    projects = defaultdict(list)
    for case in json.loads((folder / "cases.json").read_text())["cases"]:
        if case["group"] == "package":
            projects[case["project"]].append(case)
    assert projects
    for project, cases in projects.items():
        out = tmp_path / project
        assert build(folder / project, "--out", out).status == 0, project
        expected = {c["installed_as"]: (folder / c["expected"]).read_bytes() for c in cases}
        assert read_files(out / "vendors/customize") == expected, project
        found = {(f["op"], f["rule"]) for f in last_run(out)["vendors"][0]["findings"]}
        assert found == {(f["op"], f["rule"]) for c in cases for f in c["findings"]}, project
