"""A narrowed run never publishes damage again, and a refused run writes nothing."""

import json
import shutil

import pytest

from tests.samples import (
    INI,
    KERNELS,
    OP_INFO,
    broken_ini,
    built,
    ini,
    last_run,
    op_files,
    rules_of,
)
from tests.support import read_files, write_files

PACKAGE = "vendors/customize/"
BINARY = f"{PACKAGE}{KERNELS}ascend910b/a/A_float16.o"


DAMAGE = {
    "edited": lambda path: path.write_bytes(path.read_bytes().replace(b"A", b"Z") + b" "),
    "emptied": lambda path: path.write_bytes(b""),
    "deleted": lambda path: path.unlink(),
    "private": lambda path: path.chmod(0o600),
    "added": lambda path: path.with_name("extra").write_text("mine"),
    "folder deleted": lambda path: shutil.rmtree(path.parent),
}


@pytest.fixture
def root(build, project):
    root = project(op_files("A") | op_files("B") | op_files("B", "ascend310p"))
    assert build(root, "--archive").status == 0
    return root


def forget_digests(out):
    path = out / ".oppflow/published/customize.json"
    stored = json.loads(path.read_text())
    files = {name: tag[:3] for name, tag in stored["files"].items()}
    path.write_text(json.dumps({"format_version": 1, "origin": stored["origin"], "files": files}))


def test_damaged_op_info_and_a_deleted_binary_are_restored(build, case, out):
    root = case("narrowed-damage") / "p"
    build(root, "--archive")
    good = built(out)
    (out / PACKAGE / OP_INFO).write_text("{")
    (out / PACKAGE / KERNELS / "ascend910b/foo/Foo_float16.o").unlink()
    assert build(root, "--op", "Bar").status == 0
    assert built(out) == good


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("flags", [["--op", "B"], ["--soc", "ascend310p"]])
def test_any_file_is_restored_if_the_sources_still_give_it(build, root, out, damage, flags):
    good = built(out)
    for number, path in enumerate(good):
        if path.count("/") > 1 or (path.startswith("packages/") and damage != "added"):
            DAMAGE[damage](out / path)
            if number % 2:
                shutil.rmtree(out / "cache")
            assert build(root, *flags).status == 0
            assert built(out) == good, path


@pytest.mark.parametrize("path", [BINARY, BINARY.rpartition("/")[0]])
def test_a_link_in_place_of_a_file_or_folder_is_replaced(build, root, out, tmp_path, path):
    good = built(out)
    (out / path).symlink_to((out / path).rename(tmp_path / "elsewhere"))
    assert build(root, "--op", "B").status == 0
    assert (built(out), (out / path).is_symlink()) == (good, False)


@pytest.mark.parametrize("has_digests", [True, False])
@pytest.mark.parametrize("damage", ["edited", "deleted"])
@pytest.mark.parametrize("path", [BINARY, PACKAGE + OP_INFO])
def test_damage_that_cannot_be_mended_needs_a_full_build(
    build, root, out, path, damage, has_digests
):
    if has_digests:
        write_files(root, op_files("A", dtype="int8") | {"kernels/ascend910b/a/A_float16.o": "2"})
    else:
        forget_digests(out)
    DAMAGE[damage](out / path)
    damaged = built(out)
    for _ in range(2):
        result = build(root, "--op", "B")
        assert (result.status, built(out)) == (1, damaged)
        assert f"{path}: error[output-damaged]" in result.out
    assert build(root).status == build(root, "--op", "B").status == 0


def test_a_damaged_config_that_two_ops_share_loses_no_kernel(build, project, out):
    files = op_files("A") | op_files("B") | {f"{INI}b.ini": ini("B", extra="opFile.value=a\n")}
    root = project({path.replace("/b/", "/a/"): text for path, text in files.items()})
    for op in "AB":
        build(root)
        (out / PACKAGE / KERNELS / "config/ascend910b/a.json").write_text("{}")
        assert build(root, "--op", op).status == 1
        assert "output-damaged" in rules_of(last_run(out)["vendors"][0])


def test_a_list_without_digests_still_allows_a_narrowed_run(build, root, out, tmp_path):
    forget_digests(out)
    write_files(root, op_files("B", dtype="int8"))
    assert build(root, "--op", "B").status == 0
    build(root, "--archive", "--out", "fresh")
    assert built(out) == built(tmp_path / "fresh")


def test_a_refused_run_writes_nothing_but_the_cache(build, case, out):
    def written():
        return {path: x for path, x in read_files(out).items() if not path.startswith("cache/")}

    root = case("refused-run-writes") / "p"
    build(root)
    before = written()
    write_files(root, {"version.info": "custom_opp_compiler_version=7.7\n"} | op_files("New"))
    assert build(root, "--op", "TideBlnd").status == 2
    assert written() == before


@pytest.mark.parametrize("faulty", [b"\xff\xff\xff", broken_ini("B")])
def test_a_mistyped_name_publishes_nothing_while_a_vendor_fails(build, project, out, faulty):
    config = "vendors: [{root: a, name: a}, {root: b, name: b}]"
    files = {f"{op.lower()}/{path}": x for op in "AB" for path, x in op_files(op).items()}
    root = project(files | {"oppflow.yaml": config}, ".")
    build()
    before = built(out)
    write_files(root, {f"b/{INI}b.ini": faulty, "a/op_host/a_tiling.h": ""})
    result = build("--op", "A,B,Typo", "--keep-going")
    assert (result.status, built(out)) == (1, before)
    assert "nothing was published: no vendor has anything for Typo" in result.out
