"""Real builds through the wrapper, with the stand-in compiler."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest

from oppflow.compile.results import missing_file
from oppflow.compile.toolkit import environment_after
from oppflow.core.findings import InputError
from tests.compile.building import ops_with
from tests.support import read_files

ALL = ["Clamp", "Scale", "Scale", "ScaleAdd"]
# A file, the text to change, how to change it, and the ops that it reaches.
EDITS = [
    ("clamp/op_kernel/clamp.cpp", r"value (\+ \d+ )?<", "value + {n} <", {"Clamp"}),
    ("scale/op_kernel/detail/rounding.h", r"= [\d.]+f", "= {n}.5f", {"Scale", "ScaleAdd"}),
    ("scale/op_kernel/scale_math.h", r"return ", "return {n} + ", {"Scale", "ScaleAdd"}),
    ("common/bounds.h", r"= \d+", "= {n}", {"Clamp", "ScaleAdd"}),
    (
        "scale/op_host/scale_tiling.h",
        "END_",
        "TILING_DATA_FIELD_DEF(float, f{n});\nEND_",
        {"Scale"},
    ),
    ("scale_add/op_host/CMakeLists.txt", r"-O1[^)]*", "-O1 -Dscale_add=v{n}", {"ScaleAdd"}),
    ("toolkit/version.info", r"=.*", "={n}.0", set(ALL)),
    ("clamp/op_host/clamp_def.cpp", r"\Z", "int unused{n};\n", set()),
]


def kernel_call(forge, op, output="out"):
    """One compiler call for all of an op's kernels, from what a build has staged."""
    paths = sorted(forge.root.glob(f"build/binary/gen/{op}_*_param.json"))
    entries = [json.loads(path.read_text())["op_list"][0] for path in paths]
    (forge.root / "call.json").write_text(json.dumps({"op_type": op, "op_list": entries}))
    forge.environ["ASCEND_CUSTOM_OPP_PATH"] = str(forge.root / "build_out/packages/vendors/forge")
    name = op.lower()
    flags = [f"--main_func={name}", "--input_param", "call.json", f"--output={output}"]
    return ["asc_opc", f"build/binary/tbe/dynamic/{name}.py", *flags, "--soc_version=Ascend910B1"]


def test_a_cached_build_equals_an_uncached_one_under_random_edits(forge):
    assert ops_with("miss", forge.cached()) == ALL
    chance, package = random.Random(1), forge.package()
    edits = chance.sample(EDITS, len(EDITS)) + chance.choices(EDITS, k=2)
    for (path, pattern, new, reached), n in zip(
        edits, chance.sample(range(2, 999), 10), strict=True
    ):
        old = re.search(pattern, text := (forge.root / path).read_text())
        (forge.root / path).write_text(text[: old.start()] + new.format(n=n) + text[old.end() :])
        run = forge.cached()
        assert (run.status, run.problems) == (0, [])
        assert ops_with("miss", run) == [op for op in ALL if op in reached], path
        assert ops_with("hit", run) == [op for op in ALL if op not in reached], path
        before, package = package, forge.package()
        assert package == forge.uncached(), path
        changed = {
            Path(p).name.split("_")[0]
            for p, data in package.items() - before.items()
            if p.endswith(".o")
        }
        assert changed == reached, "the edit must matter, or a stale hit would go unseen"


def test_a_failure_with_exit_0_has_its_error_line_and_is_not_stored(forge):
    forge.edit("clamp/op_kernel/clamp.cpp", "plan.count", "plan.size")
    seen = []
    for _ in range(2):
        run = forge.cached(on_kernel=seen.append)
        [failed] = [outcome for outcome in run.outcomes if outcome.status == "failed"]
        assert (run.status, failed.op, failed.chip) == (0, "Clamp", "Ascend910B1")
        assert re.search(r"clamp.cpp:7:\d+: error: .* no member named .size.", failed.error)
        assert failed.error in Path(failed.log).read_text()
        assert failed.error in (forge.folder / "output").read_text()
    assert seen[4:] == run.outcomes
    assert ops_with("hit", run) == ALL[1:]


def test_verifying_finds_what_the_key_does_not_cover(forge):
    forge.before_gxx('case "$*" in *clamp.cpp*) set -- "$@" $UNKEYED ;; esac')
    forge.cached()
    forge.environ["UNKEYED"] = "-Dclamp=other"
    run = forge.cached(verify=1)
    assert [outcome.verified for outcome in run.outcomes].count(True) == 3
    [mismatch] = [outcome for outcome in run.outcomes if outcome.status == "mismatch"]
    assert mismatch.why == f"{mismatch.name}.json, {mismatch.name}.o"
    assert forge.package() == forge.uncached()
    assert ops_with("hit", forge.cached(verify=1)) == ALL


def test_a_source_edited_during_its_compile_is_not_stored_under_the_old_key(forge):
    forge.before_gxx('case "$*" in *clamp.cpp*) [ -z "$EDIT" ] || echo "int late;" >>"$2" ;; esac')
    forge.environ["EDIT"] = "1"
    forge.cached()
    del forge.environ["EDIT"]
    assert ops_with("miss", forge.cached()) == ["Clamp"]


def test_the_entries_of_one_call_are_kernels_of_their_own(forge):
    forge.uncached()
    assert ops_with("miss", forge.cached(kernel_call(forge, "Scale"))) == ["Scale"] * 2
    assert ops_with("hit", forge.cached(kernel_call(forge, "Scale", output="b"))) == ["Scale"] * 2
    made, restored = read_files(forge.root / "out"), read_files(forge.root / "b")
    assert (len(made), made) == (4, restored)


def test_one_kernel_compiles_for_two_chips_at_once(forge):
    forge.uncached()
    # Each waits for the other, inside the folder that the compiler has locked.
    forge.before_gxx('touch "at$$"; until [ "$(ls at* | wc -l)" = 2 ]; do sleep 0.02; done')
    both = '"$@" & "$@" --soc_version=Ascend310P3 --output=b; wait'
    run = forge.cached(["sh", "-c", both, "sh", *kernel_call(forge, "Clamp")], timeout=30)
    assert {(one.chip, one.status) for one in run.outcomes} == {
        ("Ascend910B1", "miss"),
        ("Ascend310P3", "miss"),
    }


def test_the_compiler_has_the_job_slots_of_its_caller(forge):
    forge.uncached()
    forge.edit("toolkit/bin/asc_opc", "\nmain()", "\nos.write(7, b'slot')\nmain()")
    forge.cached(["sh", "-c", '"$@" 7>slots', "sh", *kernel_call(forge, "Clamp")])
    assert (forge.root / "slots").read_text() == "slot"


def test_other_calls_reach_the_compiler_as_they_are(forge):
    run = forge.cached(["asc_opc", "--help"])
    assert (run.status, run.outcomes, run.problems) == (0, [], [])
    assert "A STAND-IN" in (forge.folder / "output").read_text()
    run = forge.cached(["asc_opc", "--input_param=absent.json"])
    assert (run.status, run.outcomes) == (2, [])
    assert "was not understood" in run.problems[0]
    assert forge.cached(["sh", "-c", "command -v opc"]).status != 0


@pytest.mark.parametrize(
    ("files", "missing"),
    [
        ({"k.json": "{}", "k.o": "x"}, None),
        ({"k.json": "{", "k.o": "x"}, "k.json"),
        ({"k.json": "{}", "k.o": ""}, "k.o"),
        ({"k.json": "{}", "k.o": "x", "k_deterministic.o": "x"}, "k_deterministic.json"),
        ({"k.json": '{"jsonList": [{"jsonFileName": "a.json"}]}', "k.o": "x"}, "a.json"),
    ],
)
def test_a_kernel_is_whole_only_with_all_its_files(project, files, missing):
    assert missing_file(str(project(files)), "k") == missing


@pytest.mark.skipif(bool(shutil.which("asc_opc") or shutil.which("opc")), reason="CANN is on PATH")
@pytest.mark.parametrize(
    ("script", "message"),
    [
        (None, "$(x) y.sh: the set-up script does not exist"),
        ("echo no >&2; return 3", '$(x) y.sh: the set-up script exited with status 3: "no"'),
        ("exit 0", "$(x) y.sh: the set-up script exited with status 0"),
        ("[ $# = 0 ]", "$(x) y.sh: neither asc_opc nor opc is on PATH after this script"),
    ],
)
def test_an_unusable_toolkit_is_one_error(tmp_path, script, message):
    if script:
        (tmp_path / "$(x) y.sh").write_text(script)
    with pytest.raises(InputError) as raised:
        environment_after("$(x) y.sh", str(tmp_path))
    assert (raised.value.finding.rule, str(raised.value)) == ("toolkit-unusable", message)


def test_the_example_compiles_the_kernels_that_are_planned(forge, oppflow):
    planned = json.loads(oppflow("plan", forge.root, "--format", "json").out)["kernels"]
    forge.uncached()
    paths = forge.root.glob("build_out/**/kernel/ascend910b/*/*.json")
    made = {p.stem: json.loads(p.read_text())["supportInfo"]["simplifiedKey"] for p in paths}
    assert len(made) == len(ALL)
    assert made == {k["bin_filename"]: k["keys"] for k in planned if k["soc"] == "ascend910b"}
