"""`oppflow init`, and the schema that it names."""

import json
import re
from pathlib import Path

import jsonschema
import msgspec
import pytest
import yaml

from oppflow.pipeline.config import SCHEMA_FILE, Config, load_config
from oppflow.pipeline.plan import Request, make_plan
from tests.samples import op_files
from tests.support import REPOSITORY

SCHEMA = json.loads(Path(SCHEMA_FILE).read_text())
WRITTEN = Path("oppflow.yaml")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def vendors(*roots):
    plan = make_plan(Request(roots=roots))
    return [(v.name, v.root, v.profile, v.key_format, v.config.exclude) for v in plan.vendors]


@pytest.mark.parametrize("folder", ["examples", "examples/tutorial", "examples/nimbus/kernels"])
def test_the_file_changes_no_default(oppflow, folder):
    root = str(REPOSITORY / folder)
    before = vendors(root)
    assert oppflow("init", root).status == 0
    assert vendors() == before


def test_the_project_is_found_from_inside(oppflow, project, monkeypatch):
    root = project(op_files("A") | {"build.sh": "vendor_name=acme", "docs/notes.md": ""})
    monkeypatch.chdir(root / "docs")
    assert oppflow("init").out.startswith("wrote oppflow.yaml for acme\n")
    assert [vendor.root for vendor in load_config("oppflow.yaml").vendors] == [".."]


@pytest.mark.parametrize("name", ["算子 库", 'a: "b" #c', "~", "2.10", "back\\slash", "{x}"])
def test_any_folder_name_stays_text(oppflow, project, name):
    root = project(op_files("A"), name)
    assert oppflow("init", root).status == 0
    assert [vendor[1] for vendor in vendors()] == [str(root)]


def test_every_commented_setting_is_valid(oppflow):
    roots = [REPOSITORY / "examples" / name for name in ("tutorial", "basalt", "nimbus")]
    outcome = oppflow("init", *roots)
    schema_line, text = WRITTEN.read_text().split("\n", 1)
    assert SCHEMA_FILE in outcome.out
    assert schema_line == f"# yaml-language-server: $schema={Path(SCHEMA_FILE).as_uri()}"
    WRITTEN.write_text(re.sub(r"(?m)^( *)# ", r"\1", text))
    config = load_config("oppflow.yaml")
    assert [(v.name, v.compile and v.compile.command) for v in config.vendors] == [
        ("acme", "bash build.sh --pkg --soc=$OPPFLOW_SOC -j$OPPFLOW_JOBS"),
        ("basalt", "bash build.sh"),
        ("nimbus", None),
    ]
    assert all([config.archive, config.rules, config.alerts, config.schedule.timezone != "UTC"])
    jsonschema.validate(yaml.safe_load(WRITTEN.read_text()), SCHEMA)


def test_nothing_is_replaced(oppflow, project):
    root = project(op_files("A"))
    WRITTEN.write_text("mine: [")
    assert oppflow("init", root).err.startswith("oppflow: oppflow.yaml exists already")
    assert WRITTEN.read_text() == "mine: ["
    WRITTEN.unlink()
    WRITTEN.symlink_to("elsewhere.yaml")
    assert oppflow("init", root).status == 2
    assert not WRITTEN.exists()


@pytest.mark.parametrize(("root", "said"), [(".", "holds no operator"), ("gone", "no such folder")])
def test_without_a_project_nothing_is_written(oppflow, root, said):
    outcome = oppflow("init", root)
    assert (outcome.status, said in outcome.err, WRITTEN.exists()) == (2, True, False)


def test_the_schema_is_current():
    assert json.loads(json.dumps(msgspec.json.schema(Config))) == SCHEMA, "run `make docs`"


@pytest.mark.parametrize("path", sorted(REPOSITORY.glob("configs/*.yaml")), ids=lambda p: p.name)
def test_the_schema_accepts_the_examples_and_no_misspelling(path):
    settings = yaml.safe_load(path.read_text())
    jsonschema.validate(settings, SCHEMA)
    settings["vendors"][0]["exlude"] = []
    with pytest.raises(jsonschema.ValidationError, match="exlude"):
        jsonschema.validate(settings, SCHEMA)
