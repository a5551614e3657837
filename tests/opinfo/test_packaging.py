"""What a package build refuses and leaves out, and a plain conversion does not."""

import json

import pytest

from tests.opinfo.samples import AI_CORE, CPU, convert, edited, output, parsed

SOURCE = "kernelSrc.value=blend/blend"


def verdicts(text, path="ops.ini", **options):
    return {(f.rule, f.fails) for f in convert(text, path, **options)[1]}


@pytest.mark.parametrize(
    ("edit", "rule"),
    [
        ("input0.dtype=flaot16,int32", "unknown-dtype"),
        ("output0.format=ND,NCWH", "unknown-format"),
        ("input1.dtype=float16,", "empty-list-item"),
        ("attr.list=weight,", "empty-list-item"),
        ("dynamicShapeSupport.flag=yes", "flag-not-boolean"),
        ("attr_weight.type=real", "attr-field"),
        ("attr_weight.paramType=dynamic", "attr-field"),
        ("attr_weight.value", "attr-field"),
    ],
)
def test_an_error_only_on_the_way_into_a_package(edit, rule):
    text = edited(AI_CORE, edit)
    assert verdicts(text, package=True) == {(rule, True)}
    assert verdicts(text) == {(rule, False)}
    assert verdicts(output(text), "finished.json", package=True) == {(rule, False)}


@pytest.mark.parametrize(
    "text",
    [
        edited(AI_CORE, "input0.unknownshape_format=ND,NCWH"),
        edited(AI_CORE, "input0.for_bin_dtype=flaot16,int32"),
        edited(AI_CORE, "dynamicCompileStatic.flag=True"),
        edited(AI_CORE, "dynamicShapeSupport.flag=False"),
        edited(AI_CORE, "attr_weight.paramType="),
        edited(AI_CORE, "attr.list=weight,weight"),
        edited(AI_CORE, "attr_unlisted.type=real"),
        edited(CPU, "input0.type=DT_FLAOT", "input0.format=NCWH", "opInfo.flagAsync=no"),
    ],
    ids=range(8),
)
def test_what_the_script_does_not_check_stays_a_warning(text):
    assert {fails for _, fails in verdicts(text, package=True)} == {False}


def test_only_packaging_drops_the_kernel_source():
    text = edited(AI_CORE, SOURCE)
    assert output(text, package=True) == output(AI_CORE)
    assert parsed(text)["Blend"]["kernelSrc"] == {"value": "blend/blend"}
    assert output(output(text), "finished.json", package=True) == output(text)


def test_a_misspelt_dtype_is_not_published(build, oppflow, case, out):
    root = case("dtype-typo")
    for outcome in build(root), oppflow("check", root):
        assert outcome.status == 1
        assert "error[unknown-dtype]" in outcome.out
    assert list(out.rglob("*-ops-info.json")) == []


def test_a_package_has_no_kernel_source(build, case, out):
    assert build(case("kernel-src")).status == 0
    [path] = (out / "vendors").rglob("*-ops-info.json")
    groups = json.loads(path.read_text())["TideBlend"]
    assert ("opFile" in groups, "kernelSrc" in groups) == (True, False)


def test_the_keys_that_the_cpu_engine_reads_are_known(case):
    [path] = case("cpu-keys").rglob("*.ini")
    casts = "input0.srcAutoCastType=DT_INT8", "input0.dstAutoCastType=DT_FLOAT"
    assert verdicts(edited(path.read_text(), *casts)) == set()


def test_convert_passes_over_absent_inputs_of_a_package(oppflow, project, monkeypatch):
    root = project({"a.ini": edited(AI_CORE, SOURCE), "b.ini": edited(AI_CORE, "heavyOp.flag=1")})
    monkeypatch.chdir(root)
    outcome = oppflow("convert", "--package", "a.ini", "inner/a.ini", "out.json")
    assert outcome == (0, "", "inner/a.ini: no such file, skipped\nout.json: 1 op, written\n")
    assert oppflow("convert", "--package", "inner/a.ini", "out.json").status == 0
    assert oppflow("convert", "--package", "b.ini", "out.json").status == 1
    assert oppflow("convert", "--package", "a.ini", "out.jsno").status == 2
    assert (root / "out.json").read_text() == output(AI_CORE)
