"""What users stored with any release still opens whole."""

import json
import shutil

import msgspec
import pytest

from oppflow.pipeline.history import last_record
from oppflow.publish.manifest import manifest_path
from tests.samples import INI, OP_INFO, broken_ini, last_run, op_files
from tests.support import REPOSITORY, write_files

VERSIONS = sorted((REPOSITORY / "tests/stored").iterdir())


def holds_all_of(new, old):
    if isinstance(old, dict):
        return all(holds_all_of(new.get(key), value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds_all_of, new, old))
    return new == old


@pytest.mark.parametrize("stored", VERSIONS, ids=lambda folder: folder.name)
def test_a_build_continues_from_stored_files(oppflow, tmp_path, out, stored):
    record = json.loads((stored / "run.json").read_text())
    for name in ("oppflow.yaml", "baseline.json"):
        shutil.copy(stored / name, tmp_path)
    earlier = {
        "runs/20000101T000000.000000Z/run.json": json.dumps(record),
        manifest_path("acme"): (stored / "published.json").read_text(),
        f"vendors/acme/{OP_INFO}": "{}",
    }
    write_files(out, earlier)
    assert holds_all_of(msgspec.to_builtins(last_record(str(out))), record)

    write_files(tmp_path / "project", op_files("A") | {f"{INI}b.ini": broken_ini("B")})
    assert oppflow("build", "--direct", "-c", tmp_path / "oppflow.yaml").status == 0
    (vendor,) = last_run(out)["vendors"]
    assert (vendor["compared"], vendor["published"], vendor["changes"]) == (True, True, [])
    assert [(f["op"], f["baselined"], f.get("new")) for f in vendor["findings"]] == [
        ("B", True, None)
    ]
