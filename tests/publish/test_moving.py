"""Moving a checkout or its output folder changes nothing."""

import json
import os
import shutil

import pytest

from tests.samples import INI, ini, last_run, op_files
from tests.support import write_files

ONLY_A = {"oppflow.yaml": "vendors: [{root: a, name: a}]"}


@pytest.fixture
def checkout(case):
    return case("moved-checkout") / "proj"


@pytest.fixture
def run(oppflow):
    def build(checkout, out, *flags):
        config = checkout / "oppflow.yaml"
        assert oppflow("build", "--direct", "-c", config, "--out", out, *flags).status == 0
        return sorted(set(os.listdir(out / "vendors")) - {"config.ini"})

    return build


@pytest.mark.parametrize("first", [None, [], ["--vendor", "a"]])
@pytest.mark.parametrize("moved", ["checkout", "output", "together", "apart"])
def test_a_vendor_is_retired_after_a_move(run, checkout, tmp_path, out, moved, first):
    out = checkout / "artifacts" if moved == "together" else out
    run(checkout, out)
    if moved != "output":
        checkout = checkout.rename(tmp_path / "moved")
    if moved == "together":
        out = checkout / "artifacts"
    elif moved != "checkout":
        out = out.rename(tmp_path / "moved-checkout/elsewhere")
    if first is not None:
        assert run(checkout, out, *first) == ["a", "old"]
    assert run(write_files(checkout, ONLY_A), out) == ["a"]
    assert (out / "vendors/config.ini").read_text() == "load_priority=a\n"
    (vendor,) = last_run(out)["vendors"]
    assert (vendor["compared"], vendor["changes"], vendor["written"]) == (True, [], 0)


def test_a_copy_of_a_checkout_owns_the_output_in_it(run, checkout, tmp_path):
    run(checkout, checkout / "artifacts")
    copy = write_files(shutil.copytree(checkout, tmp_path / "copy"), ONLY_A)
    assert run(copy, copy / "artifacts") == ["a"]


def test_a_list_of_an_earlier_release_follows_a_move(run, checkout, tmp_path, out):
    run(write_files(checkout, {f"a/{path}": text for path, text in op_files("K").items()}), out)
    for path in out.glob(".oppflow/published/*"):
        stored = json.loads(path.read_text())
        path.write_text(json.dumps({k: stored[k] for k in ("format_version", "origin", "files")}))
    assert run(write_files(checkout.rename(tmp_path / "moved"), ONLY_A), out) == ["a"]


def test_a_second_checkout_retires_nothing_of_the_first(run, checkout, tmp_path, out):
    run(checkout, out)
    assert "old" in run(write_files(shutil.copytree(checkout, tmp_path / "copy"), ONLY_A), out)


def test_another_project_retires_nothing_of_one_that_is_gone(run, build, checkout, project, out):
    run(checkout, out)
    shutil.rmtree(checkout)
    build("-c", project(ONLY_A | {f"a/{INI}z.ini": ini("Z")}) / "oppflow.yaml")
    assert (out / "vendors/old").is_dir()


def test_a_root_does_not_take_over_from_a_deleted_configuration(run, build, checkout, out):
    write_files(checkout, {"oppflow.yaml": "vendors: [{root: a}, {root: old, name: old}]"})
    before = run(checkout, out)
    (checkout / "oppflow.yaml").unlink()
    assert build(checkout / "a").status == 0
    assert sorted(os.listdir(out / "vendors")) == sorted([*before, "config.ini"])
